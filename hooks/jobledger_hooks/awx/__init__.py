"""The AWX runner: it launches an AnsibleJob's template at most once, and follows the job to its end."""
