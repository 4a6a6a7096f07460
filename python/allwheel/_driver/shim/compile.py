"""Stands in for a compiler: gives the command its level's flags, runs it, and records what happened.

It starts once for each compile. Importing re, json, shutil, hashlib and subprocess would triple its cost, so a plain
compile does without them.
"""

from __future__ import annotations

import marshal
import os
import sys
import time

from .arguments import Command, expand_response_files, fitted
from .flags import (
    debug_flags,
    kit_headers,
    leading_flags,
    machine_arguments,
    prefix_maps,
    unremarked,
)
from .levers import chosen_compiler, clang_link_flags, clang_math_flags, lever_flags
from .nvcc import calling_nvcc, compiles_for_nvcc, original_sources
from .object_cache import ccache_variables, may_be_ccaches_failure
from .optimisation import lacks_optimisation, python_flags
from .profiles import profile_flags
from .real_names import LINK_FOLDER, SHIM_FOLDER, with_real_names
from .rewrite import Rewrite
from .running import Attempts, Outcome
from .rust import run_rustc
from .sources import header_listing, must_compile_again
from .symbols import finish_link, nm_flags

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OTHER_MACHINES = {"-m16", "-m32", "-mx32"}
_NOT_A_FINAL_ELF_FILE = {"-r", "-i", "-Ur", "--relocatable", "--oformat"}


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        config = marshal.load(file)
    name, arguments = sys.argv[2], sys.argv[3:]
    sys.exit(
        run_rustc(config, arguments) if name == "rustc" else run_compiler(config, name, arguments)
    )


def run_compiler(config: dict[str, Any], name: str, given: list[str]) -> int:
    # A compiler that is itself a script may call another by name; that call is not the project's.
    folders = [folder for folder in os.get_exec_path() if os.path.basename(folder) != SHIM_FOLDER]
    os.environ["PATH"] = os.pathsep.join(folders)
    compiler = find_compiler(name, folders) or _found_at_the_start(config, name)
    if not compiler:
        print(f"{name}: command not found", file=sys.stderr)
        return 127
    if name.rpartition("-")[2] == "nm":
        os.execv(compiler, [compiler, *nm_flags(config, given), *given])
    words = expand_response_files(given)
    command = Command(
        [os.fsdecode(with_real_names(os.fsencode(word), config["work"])) for word in words]
    )
    if command.flags & _OTHER_MACHINES or not command.target.startswith(
        config["arch"] if command.target else ""
    ):
        os.execv(compiler, [compiler, *given])

    # nvcc knows only some versions of each compiler, so it keeps its own.
    compiler = compiler if compiles_for_nvcc(command) else chosen_compiler(config, compiler)
    rewrite = Rewrite(config, compiler)
    level, own = machine_arguments(rewrite, command)
    if not command.inputs and not command.generates_code:
        os.execv(compiler, [compiler, *unremarked(rewrite, level), *own])
    attempts = Attempts(
        rewrite, command.inputs, command.outputs if command.generates_code else [command.output]
    )
    if command.generates_code:
        return _make_code(attempts, command, level, own)
    # For nvcc, this is where __FILE__ gets its value.
    level += prefix_maps(config) if compiles_for_nvcc(command) else []
    arguments = [
        *unremarked(rewrite, level),
        *own,
        *unremarked(rewrite, kit_headers(config, command)),
    ]
    outcome = attempts.run([compiler, *fitted(arguments, f"{attempts.scratch}.rsp")])
    return (
        _overcome(attempts, command, outcome, [arguments])[0] if outcome.status else outcome
    ).show()


def _make_code(attempts: Attempts, command: Command, level: list[str], own: list[str]) -> int:
    rewrite, config = attempts.rewrite, attempts.rewrite.config
    essential = [
        *unremarked(
            rewrite, [*leading_flags(rewrite, command), *level, *lever_flags(rewrite, command)]
        ),
        *own,
    ]
    linking = clang_link_flags(rewrite) if command.links else []
    essential += unremarked(rewrite, [*clang_math_flags(rewrite, command), *linking])
    profile = profile_flags(rewrite, command, attempts.scratch)
    listing, listing_flags = header_listing(command, attempts.scratch)
    extras = [
        *kit_headers(config, command),
        *debug_flags(rewrite, command),
        *profile,
        *listing_flags,
    ]
    if command.links and not _NOT_A_FINAL_ELF_FILE & {
        *command.linker_flags,
        *command.flags & {"-r"},
    }:
        extras.append("-Wl,--build-id=sha1")
    had_no_level = lacks_optimisation(rewrite, command)
    restored = python_flags(rewrite, command) if had_no_level else []
    arguments = [*unremarked(rewrite, restored), *essential, *unremarked(rewrite, extras)]
    variables = ccache_variables(rewrite, command, listing) if attempts.can_repeat else None
    # -MMD would leave the system's headers out of the listing.
    arguments = ["-MD" if word == "-MMD" and variables else word for word in arguments]
    direct = [rewrite.compiler, *fitted(arguments, f"{attempts.scratch}.rsp")]

    attempts.take_slot()
    started = time.time()
    outcome = attempts.run([config["ccache"], *direct] if variables else direct, variables)
    cached = bool(variables)
    if cached and may_be_ccaches_failure(outcome):
        outcome, cached = attempts.run(direct), False
    if attempts.can_repeat and must_compile_again(config, command, listing, started, cached=cached):
        outcome = attempts.run(direct)
    uses_profile = any(flag.startswith("-fprofile-use") for flag in profile)
    profiled = uses_profile and b"count data file not found" not in outcome.diagnostics
    if outcome.status:
        # Some code refuses to compile with NDEBUG, and can still be optimised.
        choices = [arguments, [*restored[:1], *essential], *([essential] if restored else [])]
        outcome, remedy = _overcome(attempts, command, outcome, choices)
        if remedy:
            profiled = False
            restored = restored[:1] if remedy == 1 else []
            rewrite.changes = [
                each for each in rewrite.changes if each[1] not in (*extras, "-fprofile-use")
            ]
    rewrite.add(*restored)
    stripped = ("added", "-s") in rewrite.changes
    rewrite.record(
        outcome.status,
        original_sources(command),
        inputs=[os.path.abspath(each) for each in command.inputs] if command.links else [],
        outputs=[os.path.abspath(each) for each in command.outputs],
        build_id=(
            finish_link(config, command, stripped=stripped)
            if command.links and not outcome.status
            else ""
        ),
        profiled=profiled,
        restored=restored,
        unoptimised=had_no_level and not restored,
        nvcc=calling_nvcc(),
    )
    return outcome.show()


def _overcome(
    attempts: Attempts, command: Command, failure: Outcome, choices: list[list[str]]
) -> tuple[Outcome, int | None]:
    """Tries each of `choices` with no warnings, if the project's own command shows that they are not its own."""
    rewrite = attempts.rewrite
    plain = [word for word in command.arguments if word not in rewrite.config["drop_flags"]]
    # The assembler and the linker have switches of their own.
    quiet = [["-w", *(_without_fatal_warnings(word) for word in choice)] for choice in choices]
    first, *remedies = (
        [rewrite.compiler, *fitted(words, f"{attempts.scratch}.{number}.rsp")]
        for number, words in enumerate([plain, *quiet])
    )
    outcome, remedy = attempts.overcome(failure, first, remedies)
    rewrite.add(*([] if remedy is None else ["-w"]))
    return outcome, remedy


def _without_fatal_warnings(word: str) -> str:
    return word.replace(
        "--fatal-warnings", "--no-warn" if word.startswith("-Wa,") else "--no-fatal-warnings"
    )


def find_compiler(name: str, folders: list[str]) -> str | None:
    """Passes over ccache's links, which would cache the compile under the wrong flags."""
    paths = (
        os.path.join(folder, each)
        for each in (name, os.path.basename(name))
        for folder in folders or [""]
    )
    programs = (path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK))
    return next(
        (path for path in programs if os.path.basename(os.path.realpath(path)) != "ccache"), None
    )


def _found_at_the_start(config: dict[str, Any], name: str) -> str | None:
    """For a build that kept the shim's path, and calls it with another PATH."""
    link = os.path.join(config["folder"], LINK_FOLDER, name)
    return os.readlink(link) if os.path.islink(link) else None
