"""A stream of manifests as bytes: split without parsing, parsed on demand, rewritten only where changed."""
