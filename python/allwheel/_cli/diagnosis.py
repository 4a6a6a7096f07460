"""Tries each thing that a build or an upload needs."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from allwheel._client.client import Client
from allwheel._client.connection import RefusalError
from allwheel._client.discovery import DEFAULT_URL, data_folder_of
from allwheel._cpu.levels import ARCHS, levels_of
from allwheel._errors import AllwheelError, NoAnswerError, UnavailableError
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import BuilderSettings, load_settings
from allwheel._runners.container.network import SHARED, JobNetwork, guard_network
from allwheel._runners.container.runner import resolve_image
from allwheel._runners.container.starting import try_container
from allwheel._runners.engine import Engine, find_engine
from allwheel._runners.pythons import LIST_IN_IMAGE, versions_in
from allwheel._runners.toolbox import find_qemu

_INSTALL_COMPILER = "apt install build-essential python3-dev, or dnf install gcc-c++ python3-devel"
_INSTALL_QEMU = "apt install qemu-user, or dnf install qemu-user-static"


@dataclass(frozen=True)
class Check:
    """One line of `allwheel doctor`."""

    name: str
    state: Literal["ok", "warning", "problem", "skipped"]
    """With a warning, builds work but do less."""
    detail: str
    fix: str = ""


def diagnose() -> list[Check]:
    """One check for each need. Those of building are skipped where nothing can be built."""
    settings, arch = load_settings(), platform.machine()
    if sys.platform != "linux" or arch not in ARCHS:
        why = "Wheels are built on x86_64 and aarch64 Linux. From here, send them to a farm."
        local = [
            Check(name, "skipped", why)
            for name in ("compiler", "engine", "image", "emulator", "ccache")
        ]
        return [*local, _service()]
    compiler = _compiler(arch)
    try:
        engine = find_engine(settings)
        runs = Check("engine", "ok", f"{engine.name} answers, so builds run in containers.")
        of_engine = list(_image_and_network(engine, settings, arch))
    except NoAnswerError as error:
        fix = (
            "Start Docker and join the group docker, or apt install podman. "
            "Until then, no build is isolated."
        )
        is_needed = settings.engine or compiler.state != "ok"
        runs = Check("engine", "problem" if is_needed else "warning", error.cause, fix)
        of_engine = [Check("image", "skipped", "There is no engine to hold one.")]
        compiler = compiler if compiler.state == "ok" else replace(compiler, state="problem")
    return [compiler, runs, *of_engine, _emulator(arch), _ccache(), _service()]


def _try(*command: str | Path) -> tuple[bool, str]:
    """Runs a command. Returns whether it succeeded, and the line that says most."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
            check=False,
        )
    except FileNotFoundError:
        return False, f"{command[0]} is not installed"
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    lines = (done.stderr if done.returncode else done.stdout).splitlines() or [
        f"status {done.returncode}"
    ]
    return not done.returncode, next((line for line in lines if "error" in line), lines[0])


def _compiler(arch: str) -> Check:
    """Only the host runner and load() use it: an image has its own."""
    c_compiler = os.environ.get("CC") or "cc"
    with tempfile.TemporaryDirectory(prefix="allwheel-") as folder:
        flags = ["-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-o", f"{folder}/a.so"]

        def compile_probe(compiler: str, name: str, *more: str) -> tuple[bool, str]:
            source = Path(folder, name)
            source.write_text("#include <Python.h>\nint probe(void) { return 0; }\n")
            return _try(*shlex.split(compiler), *flags, *more, source)

        for compiler, name in ((c_compiler, "a.c"), (os.environ.get("CXX") or "c++", "a.cpp")):
            works, said = compile_probe(compiler, name)
            if not works:
                detail = f"The host runner cannot compile an extension: {said}."
                return Check("compiler", "warning", detail, _INSTALL_COMPILER)
        for level in levels_of(arch):
            if not compile_probe(c_compiler, "a.c", "-fsyntax-only", *level.flags)[0]:
                return Check(
                    "compiler",
                    "warning",
                    f"{c_compiler} does not know the flags of {level.name}.",
                    "Install GCC 10 or newer, and name it in CC and CXX.",
                )
    if not shutil.which("readelf"):
        return Check(
            "compiler", "warning", "The host runner needs readelf.", "apt install binutils"
        )
    return Check("compiler", "ok", _try(*shlex.split(c_compiler), "--version")[1])


def _image_and_network(engine: Engine, settings: BuilderSettings, arch: str) -> Iterator[Check]:
    """The network can only be tried with an image that starts."""
    image = resolve_image(settings.image_for(Configuration(Options()), arch), arch)
    if engine.ask("image", "inspect", image).returncode:
        yield Check(
            "image",
            "warning",
            f"{image} is not on this machine. The first build will try to pull it.",
            f"{engine.name} pull {image}, or set ALLWHEEL_IMAGE to an image that this machine has.",
        )
        return
    script = f"command -v cc >/dev/null && command -v auditwheel >/dev/null && {LIST_IN_IMAGE}"
    try:
        start = try_container(engine, settings, image, script)
    except NoAnswerError as error:
        yield Check("image", "problem", error.cause, error.advice)
        return
    if not (pythons := versions_in(start.output)):
        yield Check(
            "image",
            "problem",
            f"{image} is not usable: it lacks cc, auditwheel or /opt/python",
            "Set ALLWHEEL_IMAGE to a manylinux image.",
        )
        return
    detail = f"{image} starts, and has Python {pythons}."
    yield Check("image", "warning" if start.unreachable else "ok", detail, start.unreachable)
    if problem := SHARED if start.shares_network else _network_problem(engine, settings, image):
        yield Check(
            "network",
            "warning",
            JobNetwork(problem=problem).warning,
            "On a cloud machine, set ALLWHEEL_CONTAINER_NETWORK to a bridge or a filtered network.",
        )
    else:
        yield Check(
            "network", "ok", "A job's network has no route to link-local addresses, except for DNS."
        )


def _network_problem(engine: Engine, settings: BuilderSettings, image: str) -> str:
    engine = engine.for_job()
    try:
        return guard_network(engine, settings, image).problem
    except UnavailableError as error:
        return str(error).partition("\n")[0]
    finally:
        engine.sweep()


def _emulator(arch: str) -> Check:
    qemu, lowest = find_qemu(arch), levels_of(arch)[0]
    loss = "No wheel will be run on an old CPU"
    if not qemu:
        return Check("emulator", "warning", f"{loss}: qemu-{arch} is not installed.", _INSTALL_QEMU)
    # The newest model, since this system's own programs may need more than the baseline.
    works, said = _try(qemu, "-cpu", "max", "/bin/sh", "-c", ":")
    if not works:
        return Check("emulator", "warning", f"{loss}: {qemu} fails ({said}).", _INSTALL_QEMU)
    return Check(
        "emulator", "ok", f"{_try(qemu, '--version')[1]}, to run wheels down to {lowest.name}."
    )


def _ccache() -> Check:
    works, said = _try("ccache", "--version")
    if works:
        return Check("ccache", "ok", said)
    return Check(
        "ccache", "warning", f"A changed project is compiled afresh: {said}.", "apt install ccache"
    )


def _service() -> Check:
    is_wanted = bool(os.environ.get("ALLWHEEL_URL"))
    try:
        with Client(timeout=10) as client:
            is_wanted = is_wanted or client.url != DEFAULT_URL
            return _farm(client)
    except AllwheelError as error:
        fix = "Start one with 'allwheel serve', or set ALLWHEEL_URL to a running one."
        if not is_wanted:
            return Check(
                "service", "skipped", "No farm is set up, and 'allwheel build' needs none.", fix
            )
        return Check(
            "service",
            "problem",
            error.cause if isinstance(error, NoAnswerError) else str(error),
            fix,
        )


def _farm(client: Client) -> Check:
    health, folder = client.health(), data_folder_of(client.url)
    url = f"{client.url}, with its data in {folder}," if folder else client.url
    if not health.broker_answers:
        fix = "Start Redis, and check the service's ALLWHEEL_BROKER_URL."
        return Check("service", "problem", f"{url} answers, but its broker does not.", fix)
    try:
        client.check_upload()
    except RefusalError as error:
        if error.code == "other_version":
            return Check(
                "service",
                "problem",
                str(error),
                "Install one version of Allwheel here and on the farm.",
            )
        fix = (
            "Set ALLWHEEL_TOKEN to a token that may upload. "
            "An admin makes one with 'allwheel token create'."
        )
        return Check(
            "service", "warning", f"{url} answers, but would refuse an upload: {error}", fix
        )
    if not health.workers_online:
        return Check(
            "service",
            "warning",
            f"{url} answers, but no worker is online.",
            "Run 'allwheel worker'.",
        )
    return Check("service", "ok", f"{url} takes uploads. Workers online: {health.workers_online}.")
