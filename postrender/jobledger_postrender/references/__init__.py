"""Finding what names a Job, so that it can follow the Job's new name."""
