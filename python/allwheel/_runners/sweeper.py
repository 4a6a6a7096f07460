"""A script that waits until its input closes, then removes a label's containers and images.

Arguments: the engine and the label. The status is 0 if nothing is left.
"""

import signal
import subprocess
import sys
from contextlib import suppress

_ANSWER_SECONDS = 120
# These delete whole file systems, and Podman stops halfway if its client is killed.
_SLOW_CALLS = {"rm": 900, "rmi": 900}
_REMOVALS = {
    # Killed first, since Podman's rm waits ten seconds for a polite stop.
    "ps": [["kill"], ["rm", "--force", "--volumes"]],
    "images": [["rmi", "--force"]],
}


def _sweep(engine: str, label: str) -> bool:
    def call(*arguments: str) -> subprocess.CompletedProcess[str]:
        seconds = _SLOW_CALLS.get(arguments[0], _ANSWER_SECONDS)
        return subprocess.run(
            [engine, *arguments], stdout=subprocess.PIPE, text=True, timeout=seconds, check=False
        )

    is_clean = True
    for kind, removals in _REMOVALS.items():
        # Without --all, Docker 29 leaves out untagged images, such as our snapshots.
        listing = (kind, "--all", "--quiet", f"--filter=label={label}")
        found = call(*listing)
        # Twice, since Podman keeps a network's holder until those that joined it have gone.
        for _ in range(2):
            if not found.stdout:
                break
            for removal in removals:
                with suppress(subprocess.TimeoutExpired):
                    call(*removal, *dict.fromkeys(found.stdout.split()))
            found = call(*listing)
        is_clean = is_clean and not found.returncode and not found.stdout
    return is_clean


def main() -> None:
    # A service manager signals every process of the service at once.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.stdin.buffer.read()
    sys.exit(0 if _sweep(*sys.argv[1:]) else 1)


if __name__ == "__main__":
    main()
