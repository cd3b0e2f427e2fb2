"""What a deploy would do, and when to cut one short."""
