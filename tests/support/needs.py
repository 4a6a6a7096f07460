"""What a test needs from the machine. A lack is a skip for a user, and a failure in CI."""

import os
import shutil

import pytest

from allwheel._cpu.levels import level_named, this_cpu


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and CI must not skip a test", pytrace=False)
    pytest.skip(reason)


def need(program):
    """Returns the program's path."""
    return shutil.which(program) or missing(f"{program} is not installed")


def need_level(name):
    if level_named(name) not in this_cpu().levels:
        pytest.skip(f"this CPU does not run {name}")
