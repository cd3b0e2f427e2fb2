"""Kubeconfig files, read as client-go reads them. The hooks in pods never load this package."""
