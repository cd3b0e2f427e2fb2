"""Ansible: the AnsibleJob resource, and what the AWX runner and the callback report from their pods."""
