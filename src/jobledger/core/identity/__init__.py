"""What makes one version of a Job, and how two versions differ."""
