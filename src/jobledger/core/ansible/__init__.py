"""What the AWX runner is asked, and what it and the playbook callback report."""
