"""Real services behind nginx, which share a database, a broker and a bucket, and no folder."""

import sys
from contextlib import ExitStack
from pathlib import Path

from support.farm import LiveFarm, end
from support.nginx import nginx_before_several

SCRIPTED = [sys.executable, "-P", str(Path(__file__).with_name("scripted_worker.py"))]


class SeveralServices(LiveFarm):
    """Its clients and workers go through nginx.

    Each of `services` is a LiveFarm, and they start together.
    """

    def __init__(self, folder, count=2, *, variables=(), nginx_settings="", **settings):
        super().__init__(folder, runner=None, **settings)
        settings |= {"runner": None, "public_url": self.url, "private": 0, "allow_host_runner": 1}
        self.services = [
            LiveFarm(folder / f"service-{number}", **settings) for number in range(count)
        ]
        for each in self.services:
            each.environment |= dict(variables)
        self._nginx_settings = nginx_settings
        self._parts = ExitStack()

    def launch(self):
        for each in self.services:
            each.launch()
            self._parts.callback(end, each.service)
        for each in self.services:
            self._parts.enter_context(each)
        nginx = nginx_before_several(
            [each.url for each in self.services],
            self.url,
            self.folder / "nginx",
            self._nginx_settings,
        )
        self.service = self._parts.enter_context(nginx)

    def __exit__(self, *_):
        with self._parts:
            if self.service:
                super().__exit__()

    def add_worker(self, *arguments, **settings):
        return super().add_worker(*arguments, program=SCRIPTED, **settings)

    def log(self):
        return "\n".join([super().log(), *(each.log() for each in self.services)])
