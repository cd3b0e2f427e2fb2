"""Delegation's front door: the mutating webhook, which every replica serves, and the status of JobPolicies."""
