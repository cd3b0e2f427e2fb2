"""ManagedJob and AnsibleJob: what they ask for, and the status that they get."""
