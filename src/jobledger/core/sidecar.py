"""The contract between the post-renderer and the containers that it injects."""

NAME = "jobledger-recorder"
GATE = "jobledger-gate"
CREDENTIALS = "/var/run/secrets/jobledger.dev"

POD_VARIABLE = "JOBLEDGER_POD"
JOB_VARIABLE = "JOBLEDGER_JOB"
"""Holds the Job as JSON, cut down to its stamp and to `JOB_FIELDS`."""

# The fields of a Job's spec that decide whether an attempt is its last.
JOB_FIELDS = ("activeDeadlineSeconds", "backoffLimit", "completions", "parallelism", "podFailurePolicy")
