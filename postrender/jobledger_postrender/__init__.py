"""The post-renderer: manifests in, manifests out, no cluster access."""
