"""The flags of a profile-guided build.

LLVM's format changes, so each version of it has a folder and a merged file.
"""

from __future__ import annotations

import os

from .arguments import Command
from .files import digest
from .flags import clang_link_flags
from .nvcc import compiles_for_nvcc, is_temporary, original_sources
from .rewrite import Rewrite
from .settings import settings

_CLANG_QUIET = [
    "-Wno-profile-instr-unprofiled",
    "-Wno-profile-instr-out-of-date",
    "-Wno-backend-plugin",
]


def profile_flags(rewrite: Rewrite, command: Command, scratch: str) -> list[str]:
    # With the lever clang, the link has no run-time for the profile of the compiler of nvcc.
    if not settings.profile or (settings.clang and compiles_for_nvcc(command)):
        return []
    flags = _for_clang(rewrite, command) if rewrite.is_clang else _for_gcc(rewrite, command)
    if (
        settings.profile == "generate"
        and command.links_library
        and "-nostdlib" not in command.flags
    ):
        flags += _exit_hook(rewrite, f"{scratch}.hook.o")
    return flags


def _for_gcc(rewrite: Rewrite, command: Command) -> list[str]:
    # A folder for each compile shows whether training reached it.
    names, for_nvcc = command.outputs, []
    if compiles_for_nvcc(command):
        # Its stubs lie in a file whose name changes. If nvcc links too, so does the object's.
        for_nvcc = ["-Wno-coverage-mismatch"]
        if any(map(is_temporary, names)):
            names = original_sources(command)
            for_nvcc += ["-dumpbase", "./nvcc"] if rewrite.macros(["-dumpbase", "./nvcc"]) else []
    folder = os.path.join(settings.folder, "profiles", digest(*map(os.path.abspath, names)))
    if settings.profile == "generate":
        return [f"-fprofile-generate={folder}", *for_nvcc]
    if not command.sources or not os.path.isdir(folder):
        return []
    rewrite.add("-fprofile-use")
    # Partial training keeps code that training missed fast. Correction allows for threads.
    return [
        f"-fprofile-use={folder}",
        "-fprofile-partial-training",
        "-fprofile-correction",
        *for_nvcc,
    ]


def _for_clang(rewrite: Rewrite, command: Command) -> list[str]:
    folder = _llvm_folder(rewrite.macros(settings.flags), "__clang_major__ ")
    if settings.profile == "generate":
        # Its run-time is often a package of its own.
        trial = ["-fprofile-generate", "-shared", "-x", "c", os.devnull, "-o", os.devnull]
        has_run_time = rewrite.ask([*trial, "-Wl,--trace", *clang_link_flags(rewrite)])
        return [f"-fprofile-generate={folder}"] if has_run_time else []
    if not command.sources or not os.path.exists(f"{folder}.profdata"):
        return []
    rewrite.add("-fprofile-use")
    return [f"-fprofile-use={folder}.profdata", *_CLANG_QUIET]


def rust_profile_flags(rewrite: Rewrite, crate: str) -> list[str]:
    if not settings.profile or crate.startswith("build_script_"):
        return []
    folder = _llvm_folder(rewrite.ask(["-vV"]), "LLVM version: ")
    if settings.profile == "generate":
        libraries = os.listdir((rewrite.ask(["--print", "target-libdir"]) or ".").strip())
        has_run_time = any(name.startswith("libprofiler_builtins") for name in libraries)
        return [f"-Cprofile-generate={folder}"] if has_run_time else []
    if not os.path.exists(f"{folder}.profdata"):
        return []
    rewrite.add("-Cprofile-use")
    return [f"-Cprofile-use={folder}.profdata"]


def _llvm_folder(text: str, label: str) -> str:
    version = text.partition(label)[2].partition("\n")[0]
    return os.path.join(settings.folder, "profiles", f"llvm-{version.partition('.')[0]}")


def _exit_hook(rewrite: Rewrite, output: str) -> list[str]:
    """Compiles write_at_exit.c, and returns the flags that link it."""
    import subprocess

    source = f"{settings.toolbox}/profile/write_at_exit.c"
    command = [rewrite.compiler, "-c", "-fPIC", "-x", "c", source, "-o", output]
    if subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).returncode:
        return []
    # rustc links with -nodefaultlibs, so the libraries are named.
    gcov = [] if rewrite.is_clang else ["-Wl,-u,__gcov_dump,-u,__gcov_reset", "-lgcov"]
    return ["-Xlinker", output, *gcov, "-lc"]
