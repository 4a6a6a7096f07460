"""Counts the requests for each project's page in memory, so that no installer waits for the
database.
"""

import threading

from allwheel._fetch.pages import ProjectPage


class Demand:
    """The pages that installers have asked for, each with its count."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._asked: dict[str, tuple[ProjectPage, int]] = {}

    def count(self, page: ProjectPage) -> None:
        with self._lock:
            _, before = self._asked.get(page.name, (page, 0))
            self._asked[page.name] = page, before + 1

    def take(self) -> list[tuple[ProjectPage, int]]:
        """Each page that was served since the last call, and how often."""
        with self._lock:
            asked, self._asked = self._asked, {}
        return list(asked.values())
