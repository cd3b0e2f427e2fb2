"""Reading and patching manifests as plain mappings."""
