"""Real pip, imported once. Each run is a fork of that process, so no run affects another."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress


@contextmanager
def forked_pip():
    """Yields a function that runs pip with some arguments, and returns its exit status."""
    clean = {"PATH": "", "PIP_CONFIG_FILE": os.devnull}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-P", __file__], env=clean, **pipes) as server:

        def pip(*arguments):
            print(json.dumps(list(map(str, arguments))), file=server.stdin, flush=True)
            return int(server.stdout.readline())

        yield pip


def _serve():
    import pip._internal.commands.install
    import pip._internal.resolution.resolvelib.resolver  # noqa: F401
    from pip._internal.cli.main import main
    from pip._internal.utils.compatibility_tags import get_supported

    get_supported()
    for line in sys.stdin:
        if not os.fork():
            status = 1
            os.dup2(2, 1)
            with suppress(Exception):
                status = main(json.loads(line))
            os._exit(status)
        print(os.wait()[1], flush=True)


if __name__ == "__main__":
    _serve()
