"""Everything that talks to the Kubernetes API. Failures leave here as jobledger's own errors."""
