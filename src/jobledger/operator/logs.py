"""Logs as one JSON object a line."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **{name: value for name, value in getattr(record, "fields", {}).items() if value},
        }
        if record.exc_info and record.exc_info[0]:
            # The place, but not the exception's text, which could quote a template.
            entry |= {"error": record.exc_info[0].__name__, "stack": "".join(traceback.format_tb(record.exc_info[2]))}
        return json.dumps(entry)


def configure(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("jobledger").setLevel(level.upper())
