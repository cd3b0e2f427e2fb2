"""What users can ask for, and how it is spelt. The post-renderer loads this, so it needs no pydantic."""
