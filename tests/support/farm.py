"""A real farm: `allwheel serve` and `allwheel worker`, each in its own process."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import httpx2

from allwheel import Client
from allwheel._client.connection import PROTOCOL_VERSION, VERSION_HEADER
from allwheel._cpu.levels import this_cpu
from support.farm_servers import eventually, free_port
from support.tiers import only_in_slow_tests

ALLWHEEL = [sys.executable, "-m", "allwheel"]
ADMIN_TOKEN = "the-admin-token-of-the-tests"
# The options of a build that only has to happen.
QUICK = {"levels": [this_cpu().levels[0].name], "emulated-tests": False}


def end(process, how=signal.SIGINT):
    """Returns its exit status."""
    process.send_signal(signal.SIGCONT)
    process.send_signal(how)
    try:
        return process.wait(60)
    finally:
        process.kill()
        process.wait()


class LiveFarm:
    """Use it in a `with` block.

    `settings` are ALLWHEEL_ variables, in lower case and without the prefix.

    With `runner` set, the service has its embedded worker. `add_worker` starts others.
    """

    def __init__(self, folder, *, runner="host", data=None, **settings):
        only_in_slow_tests("A live farm")
        self.folder = folder
        self.data = data or folder / "data"
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        worker = ["--runner", runner] if runner else ["--no-worker"]
        self._command = [*ALLWHEEL, "serve", "--data", self.data, "--port", str(port), *worker]
        self._has_worker = bool(runner)
        self.environment = {
            **os.environ,
            # A farm starts many processes.
            "PYTHONDONTWRITEBYTECODE": "",
            "XDG_STATE_HOME": str(folder / "state"),
            **_variables({"admin_token": ADMIN_TOKEN, "cache_dir": folder / "cache", **settings}),
        }
        self.token = ADMIN_TOKEN
        self.service = None
        self.workers = []

    def __enter__(self):
        self.client = self.http = None
        try:
            if not self.service:
                self.launch()
            self.wait_until_it_answers()
            if not self.environment["ALLWHEEL_ADMIN_TOKEN"]:
                self.token = (self.data / "admin-token").read_text().strip()
            self.client = Client(self.url, self.token)
            headers = {"Authorization": f"Bearer {self.token}", VERSION_HEADER: PROTOCOL_VERSION}
            self.http = httpx2.Client(
                base_url=self.url, headers=headers, timeout=120, trust_env=False
            )
            self.wait_for_workers(int(self._has_worker))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.send_signal(signal.SIGINT)
        for process in (*self.workers, self.service):
            end(process)
        for client in filter(None, (self.client, self.http)):
            client.close()

    def start(self):
        """Starts the service, or starts it again after `end(farm.service)`."""
        self.launch()
        self.wait_until_it_answers()

    def launch(self):
        if self.service:
            self.service.wait()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.service = self._spawn(self._command, self.environment, "service")

    def wait_until_it_answers(self):
        def answers():
            assert self.service.poll() is None, self.log()
            with suppress(httpx2.TransportError):
                return httpx2.get(f"{self.url}/healthz", trust_env=False).is_success

        eventually(answers, "the service")

    def add_worker(self, *arguments, runner="host", program=ALLWHEEL, **settings):
        """Returns its process at once.

        It has a worker's token and none of the service's secrets.
        """
        own = {
            "url": self.url,
            "work_dir": self.folder / "work",
            "worker_name": "worker",
            **settings,
        }
        if "token" not in own:
            own["token"] = self.new_token("worker")
        environment = {
            **self.environment,
            **_variables({"admin_token": "", "database_url": "", **own}),
        }
        self.workers.append(
            self._spawn(
                [*program, "worker", "--runner", runner, *arguments], environment, "workers"
            )
        )
        return self.workers[-1]

    def wait_for_workers(self, count):
        def online():
            assert self.service.poll() is None, self.log()
            return self.http.get("/healthz").json()["workers_online"] >= count

        eventually(online, f"{count} workers")

    def new_token(self, role, projects=()):
        made = self.http.post(
            "/api/v1/tokens", json={"name": role, "role": role, "projects": list(projects)}
        )
        return made.raise_for_status().json()["secret"]

    def submit(self, source, **options):
        """With the QUICK options, and others in Python's spelling."""
        return self.client.submit(
            source, QUICK | {key.replace("_", "-"): value for key, value in options.items()}
        )

    def wait(self, build, expected="succeeded"):
        build = self.client.wait(build.id, timeout=600)
        assert build.state == expected, f"{build.failure}\n{self.log()}"
        return build

    def cli(self, *arguments, **settings):
        environment = {
            **self.environment,
            **_variables({"url": self.url, "token": self.token, **settings}),
        }
        command = [*ALLWHEEL, *map(str, arguments)]
        return subprocess.run(
            command, env=environment, cwd=self.folder, capture_output=True, text=True, check=False
        )

    def log(self):
        return "\n".join(path.read_text() for path in sorted(self.folder.glob("*.log")))

    def _spawn(self, command, environment, name):
        with (self.folder / f"{name}.log").open("a") as log:
            return subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )


def _variables(settings):
    return {f"ALLWHEEL_{name.upper()}": str(value) for name, value in settings.items()}
