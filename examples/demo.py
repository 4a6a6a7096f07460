"""Starts a farm, has it build the example, installs the wheel with pip, and measures the gain."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

EXAMPLE = Path(__file__).resolve().with_name("brisk")
ALLWHEEL = [sys.executable, "-m", "allwheel"]


@contextmanager
def farm(folder):
    """Yields the variables that lead a client to it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, token = f"http://127.0.0.1:{port}", secrets.token_urlsafe()
    command = [
        *ALLWHEEL,
        "serve",
        "--data",
        folder / "data",
        "--port",
        str(port),
        "--runner",
        "host",
    ]
    own = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith(("_BROKER_URL", "_DATABASE_URL"))
    }
    with (folder / "farm.log").open("wb") as log:
        service = subprocess.Popen(
            command, env={**own, "ALLWHEEL_ADMIN_TOKEN": token}, stdout=log, stderr=log
        )
    try:
        while not has_worker(url):
            if service.poll() is not None:
                sys.exit(f"The farm did not start:\n{(folder / 'farm.log').read_text()}")
            time.sleep(0.2)
        yield {**own, "ALLWHEEL_URL": url, "ALLWHEEL_TOKEN": token}
    finally:
        service.send_signal(signal.SIGINT)
        service.wait()


def has_worker(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/healthz", trust_env=False).json()["workers_online"]
    return False


def seconds(python, ceiling):
    variables = {**os.environ, "ALLWHEEL_LEVEL": ceiling}
    return float(subprocess.check_output([python, EXAMPLE / "speed.py"], env=variables))


def main():
    with tempfile.TemporaryDirectory(prefix="allwheel-demo-") as name:
        folder = Path(name)
        python = folder / "environment/bin/python"
        with farm(folder) as variables:
            url = variables["ALLWHEEL_URL"]
            print(f"== A farm is running at {url}. Uploading {EXAMPLE.name}.", flush=True)
            subprocess.run(
                [*ALLWHEEL, "submit", EXAMPLE, "--wait"], env=variables, cwd=folder, check=True
            )
            print(f"\n== pip install --index-url {url}/simple/ brisk", flush=True)
            venv.create(folder / "environment", with_pip=True)
            pip = [
                python,
                "-m",
                "pip",
                "--isolated",
                "--disable-pip-version-check",
                "install",
                "--no-cache-dir",
            ]
            subprocess.run([*pip, "--index-url", f"{url}/simple/", "brisk"], check=True)

        print("\n== ALLWHEEL_DEBUG=1 python -c 'import brisk'", flush=True)
        subprocess.run(
            [python, "-c", "import brisk"],
            env={"ALLWHEEL_DEBUG": "1"},
            stderr=sys.stdout,
            check=True,
        )
        baseline = {"x86_64": "x86_64_v1", "aarch64": "aarch64_v8"}[os.uname().machine]
        rounds = [(seconds(python, baseline), seconds(python, "")) for _ in range(3)]
        slow, fast = map(min, zip(*rounds, strict=True))
        print(f"\n== The chosen level is {slow / fast:.1f} times as fast as {baseline}.")


if __name__ == "__main__":
    main()
