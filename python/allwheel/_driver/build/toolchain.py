"""Puts the shim in the way of every compiler that a build might call."""

from __future__ import annotations

import marshal
import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..environments import Venv, find_tool, first_on_path
from ..protocol import BuildPlan, LevelPlan
from ..shim import compile as shim
from ..shim.real_names import LINK_FOLDER, PINNED, SHIM_FOLDER
from .cuda import host_compiler_variables
from .llvm import Clang
from .manner import Manner
from .records import Records

_COMPILER = r"(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|gfortran|f77|f95|flang|flang-new)(-?[\d.]+)?"
_COMPILER_VARIABLES = (
    "CC",
    "CXX",
    "FC",
    "F77",
    "F90",
    "LDSHARED",
    "LDCXXSHARED",
    "CARGO_TARGET_{}_LINKER",
)
_MEMORY_PER_COMPILE = 2**30
# A fixed date for __DATE__ and for archives: the earliest that a zip file can hold in any time zone.
_EPOCH = "315619200"
_PLAIN = Manner()
_CARGO_LTO = {"CARGO_PROFILE_RELEASE_LTO": "fat", "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "1"}


class Toolchain:
    """The compilers as one level's build sees them."""

    def __init__(
        self,
        plan: BuildPlan,
        level: LevelPlan,
        folder: Path,
        source: Path,
        manner: Manner = _PLAIN,
        clang: Clang | None = None,
    ) -> None:
        self.manner = manner
        self.plan = plan
        self.workspace = plan.workspace
        self.folder = folder
        self.source = source
        self.shims = folder / SHIM_FOLDER
        self.profiles = folder / "profiles"
        self._config = folder / "shim.settings"
        self._records = folder / "records"
        self._path: list[str] = []
        shared = {name: plan.workspace.work / name for name in ("probes", "slots", "symbols")}
        for each in (
            self.shims,
            folder / LINK_FOLDER,
            folder / "tmp",
            folder / "scratch",
            *shared.values(),
        ):
            each.mkdir(parents=True, exist_ok=True)
        self._records.write_bytes(b"")
        config = {
            **{name: str(path) for name, path in shared.items()},
            "arch": plan.workspace.arch,
            "folder": str(folder),
            "work": str(plan.workspace.work),
            "build_folders": (f"{plan.workspace.root}/", f"{plan.workspace.project}/"),
            "flags": level.flags,
            "baseline_flags": plan.baseline_flags,
            "signs": plan.floor_rule.signs if plan.floor_rule else {},
            "rust_flags": level.rust_flags,
            "python_flags": (sysconfig.get_config_var("CFLAGS") or "").split(),
            "drop_flags": plan.drop_flags,
            "fp_contract": plan.fp_contract,
            "debug_symbols": plan.debug_symbols,
            "levers": manner.levers,
            "clang": vars(clang) if clang and "clang" in manner.levers else None,
            "exit_hook": str(plan.workspace.toolbox / "profile" / "write_at_exit.c"),
            "profile": manner.profile,
            "profiles": str(self.profiles),
            # The last match wins. No binary names the folder that it was built in.
            "prefixes": [
                (plan.workspace.root, "/allwheel"),
                (str(folder), "/allwheel/level"),
                (str(source), "."),
            ],
            "include": str(plan.workspace.toolbox / "include"),
            "records": str(self._records),
            "scratch": str(folder / "scratch"),
            "readelf": shutil.which("readelf") or "readelf",
            "slot_count": _slot_count(),
            "ccache": find_tool(plan.workspace, "ccache") if plan.workspace.cache_folder else None,
            "ccache_variables": _ccache_variables(plan),
        }
        self._config.write_bytes(marshal.dumps(config))

    def records(self) -> Records:
        return Records(self._records, self.source)

    def in_front_of(self, variables: Mapping[str, str]) -> dict[str, str]:
        """`variables`, changed so that every compiler that they lead to is reached through the shim."""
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
            # A cache in front of the shim would not see the level's flags, and would mix the levels up.
            "CCACHE_DISABLE": "1",
            "SCCACHE_RECACHE": "1",
            **(_CARGO_LTO if "lto" in self.manner.levers else {}),
        }
        names = [
            name.format(f"{self.workspace.arch.upper()}_UNKNOWN_LINUX_GNU")
            for name in _COMPILER_VARIABLES
        ]
        changed.update(
            {name: self._by_name(variables[name]) for name in names if name in variables}
        )
        changed.update(host_compiler_variables(variables, self._by_name))
        for command in _absolute_in_sysconfig().values():
            self._by_name(command)
        return changed

    def _by_name(self, command: str) -> str:
        for path in _absolute_compilers(command):
            self._stand_in(_pinned_name(path), path)
        return _with_pinned_names(command)

    def _stand_in(self, name: str, compiler: str) -> None:
        """A build that looks for a compiler must find only those that it would find without us."""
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
            f"import sys; sys.path.append({str(self.workspace.toolbox)!r}); from {shim.__name__}"
            " import main; main()"
        )
        if not script.exists():
            words = [sys.executable, "-I", "-S", "-c", start, str(self._config), compiler]
            script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
            script.chmod(0o755)
        return script


def redirect_sysconfig(venv: Venv) -> None:
    """Some Pythons name their compiler by an absolute path, which would bypass the shim."""
    changed = {
        name: _with_pinned_names(command) for name, command in _absolute_in_sysconfig().items()
    }
    if changed:
        line = f"import sysconfig; sysconfig.get_config_vars().update({changed!r})\n"
        (venv.site_packages / "allwheel-compilers.pth").write_text(line)


def _absolute_in_sysconfig() -> dict[str, str]:
    commands = {name: str(sysconfig.get_config_var(name) or "") for name in _COMPILER_VARIABLES}
    return {name: command for name, command in commands.items() if _absolute_compilers(command)}


def _absolute_compilers(command: str) -> list[str]:
    return [
        word
        for word in command.split()
        if re.fullmatch(rf"/(.*[/-])?{_COMPILER}", word) and shutil.which(word)
    ]


def _pinned_name(path: str) -> str:
    """It ends as the compiler's own name does, since build tools go by that."""
    return PINNED + re.sub(r"[^\w+.]", "_", str(Path(path).parent)) + "-" + Path(path).name


def _with_pinned_names(command: str) -> str:
    compilers = _absolute_compilers(command)
    return re.sub(
        r"\S+", lambda word: _pinned_name(word[0]) if word[0] in compilers else word[0], command
    )


def _ccache_variables(plan: BuildPlan) -> dict[str, str]:
    return {
        "CCACHE_DIR": f"{plan.workspace.cache_folder}/ccache",
        "CCACHE_MAXSIZE": f"{plan.workspace.cache_limit // 1024}Ki",
        # Only the preprocessor notices a new header that hides an old one, or that __has_include now finds.
        "CCACHE_NODIRECT": "1",
        # Each tree was copied a moment ago, which ccache would take for an edit in progress.
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",
        **({} if plan.read_cache else {"CCACHE_RECACHE": "1"}),
    }


def _slot_count() -> int:
    """One more than the cores, so that none idles while a level starts or links."""
    memory = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            memory.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return max(1, min(len(os.sched_getaffinity(0)) + 1, min(memory) // _MEMORY_PER_COMPILE))
