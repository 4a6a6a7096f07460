"""Real builds, and real installs of what they make."""

import os
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace
from unittest import mock

import uv

from allwheel._model.report import Report
from allwheel._pipeline.local_build import build_locally
from support.needs import need, need_level
from support.tiers import only_in_slow_tests

V1, V2, V3 = "x86_64_v1", "x86_64_v2", "x86_64_v3"
# Passes only if the module says that it was compiled for the level under test.
CHECK_LEVEL = (
    "python -c \"import os, tiny; assert tiny.level() == (os.environ['ALLWHEEL_LEVEL'] or"
    ' tiny.level())"'
)
AVX2 = '__asm__ volatile("vpaddd %%ymm0, %%ymm0, %%ymm0" ::: "xmm0")'


@dataclass
class Built:
    wheel: Path
    report: Report
    events: list

    @property
    def log(self):
        return "\n".join(event.text for event in self.events)

    @property
    def names(self):
        with zipfile.ZipFile(self.wheel) as archive:
            return archive.namelist()

    def findings(self, code):
        return [each for each in self.report.findings if each.code == code]

    def message(self, code):
        """Of the one finding with this code."""
        (finding,) = self.findings(code)
        return finding.message

    @property
    def codes(self):
        return {each.code for each in self.report.findings}

    def install(self):
        return Installed(self.wheel)


@contextmanager
def without_qemu():
    """As on a machine that lacks it. Even imports under emulation double a small build's time."""
    which = shutil.which

    def find(name, *arguments, **keywords):
        return None if str(name).startswith("qemu-") else which(name, *arguments, **keywords)

    with mock.patch("shutil.which", find):
        yield


def build(
    source, *, runner="host", levels=(V1, V3), emulate=False, events=None, reference=None, **options
):
    """Options are in Python's spelling. With `levels` empty, the default levels are built.

    `reference` is a wheel that stands for the published one.
    """
    only_in_slow_tests("A real build")
    for level in () if options.get("ship_untested") else levels:
        need_level(level)
    if emulate:
        need("qemu-x86_64-static")
    events = [] if events is None else events
    output = source.with_name(f"{source.name}-wheels")
    given = {key.replace("_", "-"): value for key, value in options.items()}
    given = {"levels": list(levels), "emulated-tests": emulate, **given}
    published = reference and SimpleNamespace(reference_for=lambda *_: reference)
    with nullcontext() if emulate else without_qemu():
        *_, report = build_locally(
            str(source), given, runner, output, events.append, published=published
        )
    return Built(output / report.wheel.filename, report, events)


class Installed:
    """A wheel in a new environment."""

    def __init__(self, wheel, *requirements, folder=None):
        self.folder = folder or wheel.with_name("environment")
        self.python = self.folder / "bin" / "python"
        self.uv("venv", "--clear", "--python", sys.executable, self.folder)
        self.uv("pip", "install", "--python", self.python, wheel, *requirements)
        self.site = next(self.folder.glob("lib/*/site-packages"))

    def uv(self, *arguments):
        subprocess.run([uv.find_uv_bin(), "-q", *arguments], check=True)

    def attempt(self, code, *, cpu=None, **variables):
        emulator = [need("qemu-x86_64-static"), "-cpu", f"{cpu},check=off"] if cpu else []
        command = [*emulator, self.python, "-B", "-c", dedent(code)]
        environment = {**os.environ, **variables}
        return subprocess.run(
            command, env=environment, cwd=self.folder, capture_output=True, text=True, check=False
        )

    def run(self, code, **settings):
        """What the code prints."""
        done = self.attempt(code, **settings)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


def allwheel(*arguments, cwd=None):
    command = [sys.executable, "-m", "allwheel", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert "Traceback" not in done.stderr.partition("The log ends")[0], done.stderr
    return done
