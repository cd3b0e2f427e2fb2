"""Kubernetes' own objects, cut down to what decisions need."""
