"""Second, the version that is asked for is enqueued, and then skipped, held back or let through."""
