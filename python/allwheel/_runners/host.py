"""Runs the driver directly on this machine, with its compilers. Nothing is isolated."""

import itertools
import os
import shlex
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Literal

import uv

from allwheel._driver.protocol import ApplicationFacts, ApplicationPlan, BuildPlan, Phase, Workspace
from allwheel._errors import InputError, UnavailableError
from allwheel._file_locks import try_lock
from allwheel._model.options import Configuration
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target, this_libc_minor
from allwheel._runners.base import Request, Result
from allwheel._runners.disk.caches import WORK_PREFIX, Folders, remove_tree
from allwheel._runners.disk.disk_limit import DiskUse
from allwheel._runners.disk.disk_usage import bytes_deleted_but_open, bytes_in
from allwheel._runners.disk.manager import CacheManager
from allwheel._runners.monitor import Monitor
from allwheel._runners.process import variables_matching
from allwheel._runners.pythons import find_on_host
from allwheel._runners.toolbox import add_launcher, add_private_wheels, find_qemu, write_toolbox

_COMPILING_VARIABLES = (
    "CC|CXX|FC|(C|CXX|CPP|F|LD|RUST)FLAGS|CPATH|LIBRARY_PATH|PKG_CONFIG_PATH|CMAKE_PREFIX_PATH"
    "|RUSTUP_TOOLCHAIN|CUDA(_HOME|_PATH|CXX|HOSTCXX|ARCHS|FLAGS)"
    "|NVCC_(CCBIN|PREPEND_FLAGS|APPEND_FLAGS)|TORCH_CUDA_ARCH_LIST"
)
# What finds and configures a toolchain. The rest, tokens above all, stays out of the build.
_PASSED_ON = (
    r"PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|XDG_CACHE_HOME|UV_CACHE_DIR|PYENV_\w+|SOURCE_DATE_EPOCH"
    f"|{_COMPILING_VARIABLES}|LD_LIBRARY_PATH|CARGO_HOME|RUSTUP_HOME|QEMU_LD_PREFIX"
    "|CUDA_VISIBLE_DEVICES"
)
_JOB_LOCK = ".job.lock"


class HostRunner:
    """A `Runner` whose jobs are ordinary processes of this user."""

    name: Literal["host"] = "host"
    description = "the host runner, which isolates nothing"
    is_isolated = False

    def __init__(self, settings: BuilderSettings) -> None:
        self._settings = settings
        self._caches = CacheManager(settings)
        self._folders = Folders(settings.cache_dir)

    def image_for(self, configuration: Configuration, arch: str) -> str:
        return ""

    def libc_minor(self, configuration: Configuration, arch: str) -> int:
        return this_libc_minor()

    def inherited_variables(self) -> dict[str, str]:
        return variables_matching(_COMPILING_VARIABLES)

    def require_target(self, target: Target) -> None:
        if target.is_emulated:
            raise InputError(
                f"The host runner cannot build for {target.arch} here. Use --runner container."
            )

    @contextmanager
    def session(self, request: Request) -> Iterator["_HostSession"]:
        self.require_target(request.target)
        python = find_on_host(request.target.python)
        project, monitor, cache = request.project_name, request.monitor, None
        with ExitStack() as held:
            if project:
                held.enter_context(self._caches.filling(self._folders, project, monitor))
                cache = self._folders.make(project)
            root = held.enter_context(_work_folder(cache))
            temporary = held.enter_context(_temporary_folder())
            monitor.limit_disk(partial(_disk_use, [root, temporary, request.workdir], cache))
            yield _HostSession(
                self._settings,
                monitor,
                request.private_wheels,
                python,
                str(temporary),
                str(root),
                str(root / "project"),
                str(cache or ""),
            )

    def remove_leftovers(self) -> None:
        for lock in self._settings.cache_dir.glob(f"projects/*/{WORK_PREFIX}*.lock"):
            _remove_if_abandoned(lock.with_suffix(""), lock)
        for folder in Path(tempfile.gettempdir()).glob("allwheel-*"):
            _remove_if_abandoned(folder, folder / _JOB_LOCK)

    def trim_caches(self) -> Iterator[str]:
        return self._caches.trim([self._folders])


def _remove_if_abandoned(folder: Path, lock: Path) -> None:
    """Removes a folder of this user's whose job has died, and so let go of its lock."""
    # It may be no job's folder at all, or another worker may be removing it.
    with suppress(OSError):
        if folder.lstat().st_uid == os.getuid():
            with lock.open("r+b") as file:
                if try_lock(file):
                    remove_tree(folder)


def _disk_use(folders: list[Path], cache: Path | None) -> DiskUse:
    own = bytes_in(*folders) + bytes_deleted_but_open(*folders)
    if not cache:
        return DiskUse(own)
    return DiskUse(own, bytes_in(cache, leaving_out=WORK_PREFIX), f"the cache in {cache}")


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    """One that `remove_leftovers` finds if this process is killed."""
    folder = Path(tempfile.mkdtemp(prefix="allwheel-")).resolve()
    try:
        with (unnamed := folder / "lock").open("wb") as lock:
            # Locked before it has its name, or a starting worker would take it for a dead job's.
            try_lock(lock)
            unnamed.rename(folder / _JOB_LOCK)
            yield folder
    finally:
        remove_tree(folder)


@contextmanager
def _work_folder(cache: Path | None) -> Iterator[Path]:
    """The same path each time where possible, since the compiler cache goes by paths."""
    # {project} goes into commands unquoted, as in cibuildwheel.
    if not cache or shlex.quote(str(cache)) != str(cache):
        with _temporary_folder() as folder:
            yield folder
        return
    cache.mkdir(parents=True, exist_ok=True)
    for root in (cache / f"{WORK_PREFIX}{number}" for number in itertools.count()):
        with root.with_suffix(".lock").open("wb") as lock:
            if not try_lock(lock):
                continue
            remove_tree(root)
            if root.exists():
                continue
            root.mkdir(mode=0o700)
            try:
                yield root
            finally:
                remove_tree(root)
            return


@dataclass
class _HostSession:
    """A `Session` in a work folder of this machine."""

    _settings: BuilderSettings
    _monitor: Monitor
    _private_wheels: Mapping[str, Path | None]
    _python: str
    _temporary: str
    root: str
    project_folder: str
    cache_folder: str
    image: str | None = None
    image_id: str = ""
    _has_run_before_all: bool = False

    def stage(self, source: Path, workspace: Workspace) -> None:
        self._workspace = workspace
        shutil.move(source, workspace.project)
        write_toolbox(workspace.toolbox, workspace.arch, self._settings)
        add_private_wheels(workspace.toolbox, workspace.toolbox, self._private_wheels)
        add_launcher(workspace.toolbox, "auditwheel", [sys.executable, "-I", "-m", "auditwheel"])
        scripts = sysconfig.get_path("scripts")
        programs = {
            "uv": uv.find_uv_bin(),
            "patchelf": shutil.which("patchelf", path=scripts) or shutil.which("patchelf"),
            f"qemu-{workspace.arch}": find_qemu(workspace.arch),
        }
        for name, program in programs.items():
            if program:
                (workspace.toolbox / "tools" / name).symlink_to(program)

    def build(self, plan: BuildPlan, sealed_inputs: Path, published: Path | None) -> Path:
        if not shutil.which("readelf"):
            raise UnavailableError(
                "The host runner needs a C compiler and binutils. "
                "Install them, or Docker or Podman."
            )
        plan.save(self._workspace.toolbox)
        if published:
            shutil.copy(published, self._workspace.toolbox)
        shutil.move(sealed_inputs, self._workspace.sealed_inputs)
        self._drive(["build"], NoneType)
        shutil.rmtree(self._workspace.sealed_inputs, ignore_errors=True)
        self._has_run_before_all = True
        return self._workspace.handover

    def set_up_tests(self, inbox: Path) -> None:
        shutil.copytree(inbox, self._workspace.inbox, dirs_exist_ok=True)
        if not self._has_run_before_all:
            self._drive(["before-all"], NoneType)
            self._has_run_before_all = True
        self._drive(["set-up-tests"], NoneType)

    def test(self, phase: Phase, result: type[Result]) -> Result:
        return self._drive([phase], result)

    def measure(self, plan: ApplicationPlan, sealed_inputs: Path) -> ApplicationFacts:
        plan.save(self._workspace.toolbox)
        shutil.move(sealed_inputs, self._workspace.sealed_inputs)
        return self._drive(["install-application", "measure-application"], ApplicationFacts)

    def _drive(self, phases: list[Phase], result: type[Result]) -> Result:
        # So that temporary files count, and go with the job. Inside the work folder, the path
        # of a socket would be too long.
        variables = variables_matching(_PASSED_ON) | {"TMPDIR": self._temporary}
        command = [self._python, "-I", str(self._workspace.toolbox / "run.py"), *phases]
        return self._monitor.drive(command, result, variables=variables, folder=Path(self.root))
