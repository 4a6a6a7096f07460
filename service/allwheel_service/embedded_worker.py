"""The one worker that `allwheel serve` runs beside the API, as a process of its own."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import threading

from allwheel._api.workers import PARENT_VARIABLE
from allwheel_service.auth import tokens
from allwheel_service.farm import Farm

_SERVICE_SECRETS = ("ALLWHEEL_ADMIN_TOKEN", "ALLWHEEL_WORKER_TOKEN", "ALLWHEEL_DATABASE_URL")
_STORE_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_log = logging.getLogger("allwheel.service")


class EmbeddedWorker:
    """Starts the worker's process with a token of its own, and again if it dies."""

    def __init__(self, farm: Farm, url: str, runner: str) -> None:
        secret = tokens.new_secret()
        # A new token revokes the last of its purpose, which must not be that of another service's
        # worker.
        purpose = (
            "embedded worker"
            if farm.registry.lacks
            else f"embedded worker at {farm.registry.place}"
        )
        with farm.database.writing() as session:
            tokens.install_own_token(session, secret, purpose, "worker")
        self._command = [sys.executable, "-P", "-m", "allwheel", "worker", "--runner", runner]
        withheld = _SERVICE_SECRETS + (_STORE_SECRETS if farm.settings.store_url else ())
        self._environment = {
            **{name: value for name, value in os.environ.items() if name not in withheld},
            "ALLWHEEL_URL": url,
            "ALLWHEEL_TOKEN": secret,
            "ALLWHEEL_BROKER_URL": farm.settings.broker,
            "ALLWHEEL_WORK_DIR": (
                os.environ.get("ALLWHEEL_WORK_DIR")
                or str(farm.settings.data_dir.resolve() / "work")
            ),
            PARENT_VARIABLE: str(os.getpid()),
        }
        self._stopping = threading.Event()
        self._thread = threading.Thread(
            target=self._keep_running, name="embedded worker", daemon=True
        )

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Stops the worker. Its job runs again after the next start."""
        self._stopping.set()
        self._thread.join()

    def _keep_running(self) -> None:
        while status := self._run_once():
            _log.warning("The embedded worker ended with status %s, and starts again", status)
            if self._stopping.wait(5):
                return

    def _run_once(self) -> int:
        """Returns the worker's exit status, or 0 if it was stopped from here."""
        # In a session of its own, it gets Ctrl-C only from here, while the API still answers.
        worker = subprocess.Popen(
            self._command, env=self._environment, stdin=subprocess.DEVNULL, start_new_session=True
        )
        while not self._stopping.wait(0.2):
            if worker.poll() is not None:
                return worker.returncode
        worker.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.wait(20)
        worker.kill()
        worker.wait()
        return 0
