"""What is done in the cluster before Helm deploys, and while it does."""
