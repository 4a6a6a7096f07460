"""What a command that needs Linux says on Windows and macOS."""

import sys

from allwheel._errors import InputError


def require_linux(
    command: str, instead: str = "Run it in WSL 2, in a Linux container or on another machine."
) -> None:
    if sys.platform != "linux":
        raise InputError(f"'allwheel {command}' needs Linux. {instead}")
