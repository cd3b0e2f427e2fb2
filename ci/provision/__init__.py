"""What ci/setup does. Standard library only, since it runs before anything is installed."""
