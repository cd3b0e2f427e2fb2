"""`jobledger-krm`: the post-renderer as a KRM function, for Kustomize."""
