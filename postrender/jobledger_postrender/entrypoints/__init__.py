"""The programs: each reads its input and settings in its own way, and calls the pipeline."""
