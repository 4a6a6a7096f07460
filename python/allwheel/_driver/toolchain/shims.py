"""Puts the shim in the way of every compiler that a build might call."""

from __future__ import annotations

import marshal
import os
import re
import shlex
import shutil
import sys
import sysconfig
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from ..commands import Variables
from ..environments import Venv, find_tool, first_on_path
from ..output import Step
from ..protocol import BuildPlan, LevelPlan
from ..shim import compile as shim
from ..shim.real_names import LINK_FOLDER, PINNED, SHIM_FOLDER
from .cuda import host_compiler_variables
from .llvm import Clang
from .records import Records

_COMPILER = r"(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|gfortran|f77|f95|flang|flang-new)(-?[\d.]+)?"
_COMPILER_VARIABLES = ("CC", "CXX", "FC", "F77", "F90", "LDSHARED", "LDCXXSHARED")
_MEMORY_PER_COMPILE = 2**30
# A fixed date for __DATE__ and archives: the earliest that a zip file holds in any time zone.
_EPOCH = "315619200"
_CARGO_LTO = {"CARGO_PROFILE_RELEASE_LTO": "fat", "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "1"}


@dataclass(frozen=True)
class BuildMode:
    """What can differ between two builds of one level."""

    levers: tuple[str, ...] = ()
    profile: str = ""
    """In a profile-guided build, "generate" or "use"."""
    deadline: float | None = None
    """Only a candidate of `tune` has one."""

    @property
    def is_candidate(self) -> bool:
        return self.deadline is not None

    @property
    def seconds_left(self) -> float | None:
        return self.deadline and max(self.deadline - time.monotonic(), 0.01)

    def running(self, stage: str, level: LevelPlan) -> AbstractContextManager[Step]:
        """The step to report under. A candidate that fails is no failure of its level."""
        return nullcontext(Step("tune")) if self.is_candidate else Step(stage, level.name).running()


_PLAIN = BuildMode()


class Toolchain:
    """The compilers as one level's build sees them."""

    def __init__(
        self,
        plan: BuildPlan,
        level: LevelPlan,
        folder: Path,
        source: Path,
        mode: BuildMode = _PLAIN,
        clang: Clang | None = None,
    ) -> None:
        self.mode = mode
        self.workspace = workspace = plan.workspace
        self.folder = folder
        self.source = source
        self.shims = folder / SHIM_FOLDER
        self._settings = folder / "shim.settings"
        self._records = folder / "records"
        self._path: list[str] = []
        private = (folder / name for name in (SHIM_FOLDER, LINK_FOLDER, "tmp", "scratch"))
        for each in (*private, *(workspace.work / name for name in ("probes", "slots", "symbols"))):
            each.mkdir(parents=True, exist_ok=True)
        self._records.write_bytes(b"")
        # `shim.settings.Settings` explains them.
        settings = {
            "arch": workspace.arch,
            "folder": str(folder),
            "work": str(workspace.work),
            "toolbox": str(workspace.toolbox),
            "build_folders": (f"{workspace.root}/", f"{workspace.project}/"),
            "flags": level.flags,
            "baseline_flags": plan.baseline_flags,
            "signs": plan.floor_rule.signs if plan.floor_rule else {},
            "rust_flags": level.rust_flags,
            "python_flags": (sysconfig.get_config_var("CFLAGS") or "").split(),
            "drop_flags": set(plan.drop_flags),
            "fp_contract": plan.fp_contract,
            "debug_symbols": plan.debug_symbols,
            "levers": mode.levers,
            "clang": (clang.c, clang.cxx) if clang and "clang" in mode.levers else (),
            "clang_link_flags": clang.link_flags if clang else [],
            "profile": mode.profile,
            "prefixes": [
                (workspace.root, "/allwheel"),
                (str(folder), "/allwheel/level"),
                (str(source), "."),
            ],
            "readelf": shutil.which("readelf") or "readelf",
            "slot_count": _slot_count(),
            "ccache": workspace.cache_folder and find_tool(workspace, "ccache"),
            "ccache_variables": _ccache_variables(plan),
        }
        self._settings.write_bytes(marshal.dumps(settings))

    def records(self) -> Records:
        return Records(self._records, self.source)

    def in_front_of(self, variables: Variables) -> dict[str, str]:
        """`variables`, changed so that every compiler that they lead to is behind the shim."""
        pattern = re.compile(rf"({self.workspace.arch}-[\w.-]+-)?({_COMPILER}|nm)")
        self._path = [
            folder for folder in os.get_exec_path(variables) if Path(folder).name != SHIM_FOLDER
        ]
        found: set[str] = set()
        for folder in self._path:
            with suppress(OSError):
                found.update(filter(pattern.fullmatch, os.listdir(folder)))  # noqa: PTH208
        for name in found:
            self._stand_in(name, name)
        changed = {
            "SOURCE_DATE_EPOCH": _EPOCH,
            "PYTHONHASHSEED": "0",
            **first_on_path(self.shims, variables),
            "TMPDIR": str(self.folder / "tmp"),
            "RUSTC_WRAPPER": str(self._write_shim("rustc-wrapper", "rustc")),
            # A cache in front of the shim would not see the level's flags, and mix the levels up.
            "CCACHE_DISABLE": "1",
            "SCCACHE_RECACHE": "1",
            **(_CARGO_LTO if "lto" in self.mode.levers else {}),
        }
        rust_linker = f"CARGO_TARGET_{self.workspace.arch.upper()}_UNKNOWN_LINUX_GNU_LINKER"
        for name in variables.keys() & {*_COMPILER_VARIABLES, rust_linker}:
            changed[name] = self._by_name(variables[name])
        changed.update(host_compiler_variables(variables, self._by_name))
        self._sysconfig_by_name()
        return changed

    def redirect_sysconfig(self, venv: Venv) -> None:
        """Some Pythons name their compiler by an absolute path, which would bypass the shim."""
        if changed := self._sysconfig_by_name():
            line = f"import sysconfig; sysconfig.get_config_vars().update({changed!r})\n"
            (venv.site_packages / "allwheel-compilers.pth").write_text(line)

    def _sysconfig_by_name(self) -> dict[str, str]:
        """Writes the shims for Python's own compiler commands, and returns those that change."""
        commands = {name: sysconfig.get_config_var(name) or "" for name in _COMPILER_VARIABLES}
        return {name: new for name, old in commands.items() if (new := self._by_name(old)) != old}

    def _by_name(self, command: str) -> str:
        """The command, with a shim in place of each compiler that it gives by its path."""

        def shim_for(word: re.Match[str]) -> str:
            if not shutil.which(word[0]):
                return word[0]
            folder, _, program = word[0].rpartition("/")
            # Build tools go by the ending of a compiler's name, so that stays.
            name = PINNED + re.sub(r"[^\w+.]", "_", folder) + f"-{program}"
            self._stand_in(name, word[0])
            return name

        return re.sub(rf"(?<!\S)/(\S*[/-])?{_COMPILER}(?!\S)", shim_for, command)

    def _stand_in(self, name: str, compiler: str) -> None:
        """Writes a shim, if the compiler exists: a build must find none that it would not have."""
        real = shim.find_compiler(compiler, self._path)
        if not real:
            return
        self._write_shim(name, compiler)
        link = self.folder / LINK_FOLDER / name
        # Other levels may be reading these links.
        fresh = self.folder / "fresh-link"
        fresh.symlink_to(real)
        fresh.replace(link)

    def _write_shim(self, name: str, compiler: str) -> Path:
        script = self.shims / name
        start = (
            f"import sys; sys.path.append({str(self.workspace.toolbox)!r}); "
            f"from {shim.__name__} import main; main()"
        )
        if not script.exists():
            words = [sys.executable, "-I", "-S", "-c", start, str(self._settings), compiler]
            script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
            script.chmod(0o755)
        return script


def _ccache_variables(plan: BuildPlan) -> dict[str, str]:
    return {
        "CCACHE_DIR": f"{plan.workspace.cache_folder}/ccache",
        "CCACHE_MAXSIZE": f"{plan.workspace.cache_limit // 1024}Ki",
        # Only the preprocessor notices a new header that hides another, or that __has_include sees.
        "CCACHE_NODIRECT": "1",
        # Each tree was copied a moment ago, which ccache would take for an edit in progress.
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",
        **({} if plan.read_cache else {"CCACHE_RECACHE": "1"}),
    }


def _slot_count() -> int:
    """How many compiles run at once: as memory allows, one more than the cores, so none idles."""
    memory = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            memory.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return max(1, min(len(os.sched_getaffinity(0)) + 1, min(memory) // _MEMORY_PER_COMPILE))
