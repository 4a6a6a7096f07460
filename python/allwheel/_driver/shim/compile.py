"""Stands in for a compiler: gives the command its level's flags, runs it, and records the run.

It starts once for each compile. Importing re, json, shutil, hashlib and subprocess would triple its
cost, so a plain compile does without them.
"""

from __future__ import annotations

import marshal
import os
import sys
import time

from .arguments import Command, expand_response_files
from .files import read
from .flags import (
    chosen_compiler,
    clang_link_flags,
    clang_math_flags,
    debug_flags,
    is_at_o2,
    kit_headers,
    leading_flags,
    lever_flags,
    machine_arguments,
    prefix_maps,
    quietly,
)
from .nvcc import calling_nvcc, compiles_for_nvcc, original_sources
from .object_cache import ccache_variables, may_be_ccaches_failure
from .optimisation import lacks_optimisation, python_flags
from .profiles import profile_flags
from .real_names import LINK_FOLDER, SHIM_FOLDER, with_real_names
from .rewrite import Rewrite
from .running import CompilerRun, Invocation, take_slot
from .rust import run_rustc
from .settings import settings
from .sources import header_listing, must_compile_again
from .symbols import finish_link, nm_flags

_OTHER_MACHINES = {"-m16", "-m32", "-mx32"}
_NOT_A_FINAL_ELF_FILE = {"-r", "-i", "-Ur", "--relocatable", "--oformat"}


def main() -> None:
    """Arguments: the file of settings, the compiler's name, and its own arguments."""
    vars(settings).update(marshal.loads(read(sys.argv[1])))
    name, arguments = sys.argv[2], sys.argv[3:]
    sys.exit(run_rustc(arguments) if name == "rustc" else run_compiler(name, arguments))


def run_compiler(name: str, given: list[str]) -> int:
    # A compiler that is itself a script may call another by name; that call is not the project's.
    folders = [folder for folder in os.get_exec_path() if os.path.basename(folder) != SHIM_FOLDER]
    os.environ["PATH"] = os.pathsep.join(folders)
    compiler = find_compiler(name, folders) or _found_at_the_start(name)
    if not compiler:
        print(f"{name}: command not found", file=sys.stderr)
        return 127
    if name.rpartition("-")[2] == "nm":
        os.execv(compiler, [compiler, *nm_flags(given), *given])
    words = expand_response_files(given)
    command = Command(
        [os.fsdecode(with_real_names(os.fsencode(word), settings.work)) for word in words]
    )
    if command.flags & _OTHER_MACHINES or not (command.target or settings.arch).startswith(
        settings.arch
    ):
        os.execv(compiler, [compiler, *given])

    # nvcc knows only some versions of each compiler, so it keeps its own.
    compiler = compiler if compiles_for_nvcc(command) else chosen_compiler(compiler)
    rewrite = Rewrite(compiler)
    level, own = machine_arguments(rewrite, command)
    if not command.inputs and not command.generates_code:
        os.execv(compiler, [compiler, *quietly(rewrite, level), *own])
    invocation = Invocation(
        rewrite, command.inputs, command.outputs if command.generates_code else [command.output]
    )
    if command.generates_code:
        return _make_code(invocation, command, level, own)
    # For nvcc, this is where __FILE__ gets its value.
    level += prefix_maps() if compiles_for_nvcc(command) else []
    arguments = [
        *quietly(rewrite, level),
        *own,
        *quietly(rewrite, kit_headers(command)),
    ]
    done = invocation.run(invocation.with_arguments(arguments))
    if done.status:
        done, _ = _overcome(invocation, command, done, [arguments])
    return done.show()


def _make_code(invocation: Invocation, command: Command, level: list[str], own: list[str]) -> int:
    """Compiles or links. The `essential` flags make the level, and a retry drops the `extras`."""
    rewrite = invocation.rewrite
    before = [*leading_flags(rewrite, command), *level, *lever_flags(rewrite, command)]
    after = clang_math_flags(rewrite, command) + (
        clang_link_flags(rewrite) if command.links else []
    )
    after += rewrite.add("-O3") if "O3" in settings.levers and is_at_o2(command) else []
    essential = [*quietly(rewrite, before), *own, *quietly(rewrite, after)]
    profile = profile_flags(rewrite, command, invocation.scratch)
    listing, listing_flags = header_listing(command, invocation.scratch)
    extras = [
        *kit_headers(command),
        *debug_flags(rewrite, command),
        *profile,
        *listing_flags,
    ]
    is_partial = "-r" in command.flags or _NOT_A_FINAL_ELF_FILE & command.linker_flags
    if command.links and not is_partial:
        extras.append("-Wl,--build-id=sha1")
    had_no_level = lacks_optimisation(rewrite, command)
    restored = python_flags(command) if had_no_level else []
    arguments = [*quietly(rewrite, restored), *essential, *quietly(rewrite, extras)]
    variables = ccache_variables(rewrite, command, listing) if invocation.can_repeat else None
    # -MMD would leave the system's headers out of the listing.
    arguments = ["-MD" if word == "-MMD" and variables else word for word in arguments]
    direct = invocation.with_arguments(arguments)

    take_slot()
    started = time.time()
    done = invocation.run([settings.ccache, *direct] if variables else direct, variables)
    cached = bool(variables)
    if cached and may_be_ccaches_failure(done):
        done, cached = invocation.run(direct), False
    if invocation.can_repeat and must_compile_again(command, listing, started, cached=cached):
        done = invocation.run(direct)
    uses_profile = any(flag.startswith("-fprofile-use") for flag in profile)
    profiled = uses_profile and b"count data file not found" not in done.diagnostics
    if done.status:
        # Some code refuses to compile with NDEBUG, and can still be optimised.
        choices = [arguments, [*restored[:1], *essential], *([essential] if restored else [])]
        done, remedy = _overcome(invocation, command, done, choices)
        if remedy:
            profiled = False
            restored = restored[:1] if remedy == 1 else []
            rewrite.changes = [
                each for each in rewrite.changes if each[1] not in (*extras, "-fprofile-use")
            ]
    rewrite.add(*restored)
    stripped, has_linked = ("added", "-s") in rewrite.changes, command.links and not done.status
    rewrite.record(
        done.status,
        original_sources(command),
        inputs=list(map(os.path.abspath, command.inputs)) if command.links else [],
        outputs=list(map(os.path.abspath, command.outputs)),
        build_id=finish_link(command, stripped=stripped) if has_linked else "",
        profiled=profiled,
        restored=restored,
        unoptimised=had_no_level and not restored,
        at_o2=is_at_o2(command),
        nvcc=calling_nvcc(),
    )
    return done.show()


def _overcome(
    invocation: Invocation, command: Command, failure: CompilerRun, choices: list[list[str]]
) -> tuple[CompilerRun, int | None]:
    """Tries each of `choices` with warnings off, if the project's own command works."""
    rewrite = invocation.rewrite
    plain = [word for word in command.arguments if word not in settings.drop_flags]
    # The assembler and the linker have switches of their own.
    quiet = [["-w", *(_without_fatal_warnings(word) for word in choice)] for choice in choices]
    first, *remedies = (
        invocation.with_arguments(words, str(number))
        for number, words in enumerate([plain, *quiet])
    )
    done, remedy = invocation.overcome(failure, first, remedies)
    rewrite.add(*([] if remedy is None else ["-w"]))
    return done, remedy


def _without_fatal_warnings(word: str) -> str:
    return word.replace(
        "--fatal-warnings", "--no-warn" if word.startswith("-Wa,") else "--no-fatal-warnings"
    )


def find_compiler(name: str, folders: list[str]) -> str | None:
    """Its path. ccache's links are passed over: they would cache under the wrong flags."""
    paths = (
        os.path.join(folder, each)
        for each in (name, os.path.basename(name))
        for folder in folders or [""]
    )
    programs = (path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK))
    return next(
        (path for path in programs if os.path.basename(os.path.realpath(path)) != "ccache"), None
    )


def _found_at_the_start(name: str) -> str | None:
    """For a build that kept the shim's path, and calls it with another PATH."""
    link = os.path.join(settings.folder, LINK_FOLDER, name)
    return os.readlink(link) if os.path.islink(link) else None
