"""Has the dynamic loader tell which files a command's processes load, whatever loads them."""

from __future__ import annotations

import re
from pathlib import Path


class LoaderLog:
    """The logs of LD_DEBUG, whose names start with `stem`."""

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def start(self) -> dict[str, str]:
        """Forgets the last run, and returns the variables for the next."""
        self.clear()
        return {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(self._stem)}

    def clear(self) -> None:
        for log in self._logs():
            log.unlink()

    def files(self) -> set[str]:
        """The paths of all that the last run loaded."""
        logs = (log.read_text(errors="surrogateescape") for log in self._logs())
        return {file for log in logs for file in re.findall(r"calling init: (.*)", log)}

    def _logs(self) -> list[Path]:
        """One for each process."""
        return list(self._stem.parent.glob(f"{self._stem.name}.*"))
