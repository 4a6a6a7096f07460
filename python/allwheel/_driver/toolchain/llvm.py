"""Finds Clang and llvm-profdata. A container installs them, but only when a build needs them."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..commands import Variables, output_of, run
from ..environments import base_variables
from ..output import Step
from ..protocol import SystemPackage, Workspace
from ..shim.compile import find_compiler
from ..system_packages import install_system_packages

# Debian's plain name stays at one version for years, and newer ones come beside it.
_NEWEST_FIRST = [*(f"-{version}" for version in range(40, 13, -1)), ""]
_CLANG = SystemPackage(
    "Clang",
    {
        "apt": [
            [name.format(each) for each in _NEWEST_FIRST]
            for name in ("clang{}", "libclang-rt{}-dev", "llvm{}")
        ],
        "dnf": [["clang"], ["compiler-rt"], ["llvm"]],
    },
    required=False,
)


@dataclass(frozen=True)
class Clang:
    """Scripts that run Clang with GCC's headers and libraries, so that the platform tag holds."""

    c: str
    cxx: str
    link_flags: list[str]


class Llvm:
    """The runner's Clang and its tools."""

    def __init__(self, workspace: Workspace, system_packages: list[str]) -> None:
        """What it installs is added to `system_packages`."""
        self._workspace = workspace
        self._system_packages = system_packages
        self.clang: Clang | None = None

    def provide_clang(self, step: Step, variables: Variables) -> bool:
        if not self.clang:
            # An operator's image may have its own. The official image's one cannot profile.
            if not (_programs("clang", variables) and _programs("llvm-profdata", variables)):
                self._install(step, _CLANG)
            found = _programs("clang", variables)
            with_profiles = [each for each in found if each.with_name("llvm-profdata").exists()]
            if found:
                self.clang = self._beside_gcc(
                    max(with_profiles or found, key=_version_of), variables
                )
        return bool(self.clang)

    def merge(self, step: Step, raw: Path, compilers: Iterable[str], variables: Variables) -> bool:
        """Makes RAW.profdata from a folder that is named for its version of LLVM."""
        version = int(raw.name.partition("-")[2] or 0)
        roots = [Path(each).resolve().parent.parent for each in compilers if os.sep in each]

        def attempt() -> bool:
            found = _programs("llvm-profdata", variables)
            rusts = (
                tool for root in roots for tool in root.glob("lib/rustlib/*/bin/llvm-profdata")
            )
            tools = {tool: _version_of(tool, "merge") for tool in (*rusts, *found)}
            for tool in sorted(tools, key=tools.__getitem__, reverse=True):
                # --sparse keeps untrained code from being cold.
                command = [str(tool), "merge", "--sparse", f"--output={raw}.profdata", str(raw)]
                # A newer tool writes what the compiler may not read.
                if tools[tool] <= version and run(step, command, variables, raw).status == 0:
                    return True
            Path(f"{raw}.profdata").unlink(missing_ok=True)
            return False

        if attempt():
            return True
        if not self._workspace.in_container:
            return False
        if rustup := shutil.which("rustup", path=variables["PATH"]):
            run(
                step, [rustup, "component", "add", "llvm-tools"], variables, self._workspace.project
            )
            if attempt():
                return True
        older = [f"llvm-{each}" for each in range(version, 13, -1)]
        self._install(
            step,
            SystemPackage("llvm-profdata", {"apt": [[*older, "llvm"]], "dnf": [["llvm"]]}, False),
        )
        return attempt()

    def _install(self, step: Step, package: SystemPackage) -> None:
        if self._workspace.in_container:
            installed = install_system_packages(step, self._workspace, [package])
            self._system_packages += [
                each for each in installed if each not in self._system_packages
            ]

    def _beside_gcc(self, clang: Path, variables: Variables) -> Clang:
        folders = os.get_exec_path(variables)
        program = find_compiler("g++", folders) or find_compiler("gcc", folders)
        # Without a GCC, Clang keeps its defaults.
        flags, link_flags = [], []
        if program:
            gcc = _Gcc(program, {**base_variables(self._workspace), "PATH": variables["PATH"]})
            flags, link_flags = gcc.flags_for_clang(), gcc.link_flags()
        folder = self._workspace.work / "clang"
        folder.mkdir()
        # Clang does not warn of the flags in such a file that a command leaves unused.
        config = folder / "clang.cfg"
        config.write_text(shlex.join(flags))
        for name, more in (("clang", []), ("clang++", ["--driver-mode=g++"])):
            words = [str(clang), *more, "--config", str(config)]
            (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
            (folder / name).chmod(0o755)
        return Clang(str(folder / "clang"), str(folder / "clang++"), link_flags)


@dataclass(frozen=True)
class _Gcc:
    """What the runner's GCC says of its own headers and libraries."""

    program: str
    variables: Variables

    def flags_for_clang(self) -> list[str]:
        own, sysroot = self._ask("-print-file-name=include"), self._ask("-print-sysroot")
        for_c = self._header_folders("c")
        flags = [f"--sysroot={sysroot}"] if sysroot else []
        flags += [
            f"-stdlib++-isystem{each}" for each in self._header_folders("c++") if each not in for_c
        ]
        # GCC's own headers are for its built-in functions. Those before them precede libc's.
        first = for_c.index(own) if own in for_c else 0
        flags += [f"-isystem{each}" for each in for_c[:first]]
        flags += [f"-idirafter{each}" for each in for_c[first:] if not each.startswith(own)]
        flags += [
            f"-B{Path(self._ask(f'-print-file-name={name}')).parent}"
            for name in ("crtbeginS.o", "crti.o")
        ]
        linker = shutil.which(self._ask("-print-prog-name=ld"), path=self.variables["PATH"])
        return [*flags, f"--ld-path={linker}"]

    def link_flags(self) -> list[str]:
        lines = self._ask("-###", "-shared", os.devnull).splitlines()
        words = shlex.split(next((line for line in lines if "crtn.o" in line), ""))
        flags = [word for word in words if word.startswith("-L") and word != "-L"]
        flags += [f"-Wl,{word}" for word in words if word.startswith("--exclude-libs=")]
        flags += ["-static-libstdc++"] if "-Bstatic -lstdc++" in " ".join(words) else []
        return flags + ([] if "-lgcc_s" in words else ["-static-libgcc"])

    def _header_folders(self, language: str) -> list[str]:
        lines = self._ask("-E", "-Wp,-v", "-x", language, os.devnull).splitlines()
        return [line.strip() for line in lines if line.startswith(" /")]

    def _ask(self, *arguments: str) -> str:
        done = subprocess.run(
            [self.program, *arguments],
            env={**self.variables, "LC_ALL": "C"},
            capture_output=True,
            check=False,
        )
        return os.fsdecode(done.stdout + done.stderr).strip("\n")


def _programs(name: str, variables: Variables) -> list[Path]:
    """Every version on PATH, by its real path."""
    found = []
    for folder in os.get_exec_path(variables):
        with suppress(OSError):
            found += [
                each.resolve()
                for each in Path(folder).iterdir()
                if re.fullmatch(rf"{name}(-\d+)?", each.name)
            ]
    return [each for each in dict.fromkeys(found) if each.is_file() and each.name != "ccache"]


def _version_of(program: Path, *command: str) -> int:
    found = re.search(r"version (\d+)", output_of([program, *command, "--version"], os.environ))
    return int(found[1]) if found else 0
