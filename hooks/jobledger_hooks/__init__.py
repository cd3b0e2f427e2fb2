"""Programs that run inside a Job's pod."""
