"""The Config Management Plugin. Argo CD has no post-renderers, so it makes the manifests as well as rendering them."""
