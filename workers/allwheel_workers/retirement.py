"""Staying retired. A worker that starts registers again, and a restart policy starts every worker that exits."""

import logging
import signal
import time
from pathlib import Path

_log = logging.getLogger("allwheel.worker")


def mark_retired(file: Path | None) -> None:
    try:
        if file:
            file.touch()
    except OSError as error:
        _log.warning(
            "Cannot write ALLWHEEL_RETIRED_FILE (%s), so a restart will undo the retirement", error
        )


def wait_while_retired(file: Path | None) -> None:
    if file and file.exists():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        _log.info("This worker is retired. To bring it back, remove %s", file)
        while file.exists():
            time.sleep(1)
