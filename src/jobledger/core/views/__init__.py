"""What the commands show of a cluster."""
