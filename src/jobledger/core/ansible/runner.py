"""The contract between the AWX runner and the operator that starts it."""

FOLDER = "/var/run/jobledger.dev/awx"
# The files in it.
REQUEST, HOST, TOKEN, PROXY, CA = "request.json", "host", "token", "proxy", "ca.crt"

ATTACH_VARIABLE = "JOBLEDGER_ATTACH"
"""The id of an AWX job to follow, in place of launching one."""
RUN_VARIABLE = "JOBLEDGER_RUN"
"""What the run goes by in the record, if not by its Job's UID. A name outlasts a restore from backup."""

UNSUCCESSFUL = 3
"""The exit code for any outcome but success. Every other failure is the runner's own, and is retried."""
