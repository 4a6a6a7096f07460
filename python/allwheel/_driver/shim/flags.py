"""The flags that the shim gives GCC and Clang."""

from __future__ import annotations

import os

from .arguments import Command
from .machine_flags import cancelling, level_asked_for, level_flags_beside, reconcile
from .rewrite import Rewrite, digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FREE_CONTRACTION = ("-ffp-contract=", "-ffast-math", "-Ofast", "-ffp-model=")
_NEEDS_SYMBOLS = {"-q", "--emit-relocs", "--retain-symbols-file"}
_QUIET_START, _QUIET_END = "--start-no-unused-arguments", "--end-no-unused-arguments"


def is_clang(rewrite: Rewrite) -> bool:
    return "__clang__" in (rewrite.macros(rewrite.config["flags"]) or "")


def unremarked(rewrite: Rewrite, flags: list[str]) -> list[str]:
    """Clang warns of flags that a command does not use. It should go on doing so for the project's own."""
    if not flags or not is_clang(rewrite):
        return flags
    return (
        [_QUIET_START, *flags, _QUIET_END]
        if rewrite.macros([_QUIET_START])
        else ["-Qunused-arguments", *flags]
    )


def machine_arguments(rewrite: Rewrite, command: Command) -> tuple[list[str], list[str]]:
    """The level's flags, and what stays of the project's arguments."""
    config = rewrite.config
    arguments: list[str] = []
    passed_on: list[str] = []
    for position, argument in enumerate(command.arguments):
        if position not in command.options:
            arguments.append(argument)
            continue
        if argument.startswith("-march=") and argument in config["python_flags"]:
            # It describes the machine that Python was built for, and not what the project needs.
            kept = rewrite.apply(argument, "replaced", None)
        elif config["debug_symbols"] and argument in (
            "-s",
            "-Wl,-s",
            "-Wl,--strip-all",
            "-Wl,--strip-debug",
        ):
            kept = rewrite.apply(argument, "dropped", None)
        else:
            kept = rewrite.apply(
                argument, *reconcile(argument, config["flags"], rewrite.c_features)
            )
        arguments += kept
        passed_on += kept
    # They go first, so that the project's own -mno-... still wins.
    level = rewrite.add(*level_flags_beside(passed_on, config["flags"]))
    if command.sources:
        machine = [
            *level,
            *(flag for flag in passed_on if flag.startswith("-m") and flag != "-mllvm"),
        ]
        rewrite.cancelling = cancelling(
            machine, config["flags"], config["baseline_flags"], rewrite.c_features
        )
        own = rewrite.meant(
            [
                flag
                for flag in command.options.values()
                if flag.startswith("-m") and flag != "-mllvm"
            ]
        )
        rewrite.asks_for = level_asked_for(
            own, config["baseline_flags"], config["signs"], rewrite.c_features
        )
    return level, arguments


def prefix_maps(config: dict[str, Any]) -> list[str]:
    return [f"-ffile-prefix-map={old}={new}" for old, new in config["prefixes"]]


def leading_flags(rewrite: Rewrite, command: Command) -> list[str]:
    flags = prefix_maps(rewrite.config)
    stated = command.flags - set(rewrite.config["drop_flags"])
    if not rewrite.config["fp_contract"] and not any(
        flag.startswith(_FREE_CONTRACTION) for flag in stated
    ):
        flags += rewrite.add("-ffp-contract=off")
    return flags


def kit_headers(config: dict[str, Any], command: Command) -> list[str]:
    is_cxx = any(
        source.endswith((".cpp", ".cc", ".cxx", ".C", ".c++", ".cu")) for source in command.sources
    )
    return ["-idirafter", config["include"]] if is_cxx else []


def _project_wants_debug(config: dict[str, Any], command: Command) -> bool:
    if command.links and not command.sources:
        return any(os.path.exists(_debug_mark(config, name)) for name in command.inputs)
    flags = [flag for flag in command.options.values() if flag not in config["drop_flags"]]
    asked = list(filter(_asks_for_debug, flags))
    # setuptools passes on the -g that Python itself was built with.
    inherited = list(filter(_asks_for_debug, config["python_flags"]))
    from_python = command.flags.issuperset(
        flag for flag in config["python_flags"] if flag[:2] in ("-g", "-O", "-D")
    )
    last = next((flag for flag in reversed(flags) if flag == "-g0" or _asks_for_debug(flag)), "")
    wanted = last != "-g0" and len(asked) > (len(inherited) if from_python else 0)
    for output in command.outputs if wanted else []:
        os.close(os.open(_debug_mark(config, output), os.O_CREAT))
    return wanted


def _asks_for_debug(flag: str) -> bool:
    return flag in ("-g", "-g1", "-g2", "-g3", "-gline-tables-only") or flag.startswith(
        ("-ggdb", "-gdwarf")
    )


def _debug_mark(config: dict[str, Any], name: str) -> str:
    return os.path.join(config["scratch"], digest(os.path.abspath(name)))


def debug_flags(rewrite: Rewrite, command: Command) -> list[str]:
    if rewrite.config["debug_symbols"]:
        return rewrite.add("-g")
    if _project_wants_debug(rewrite.config, command):
        return []
    strips = (
        command.links and "-shared" in command.flags and not command.linker_flags & _NEEDS_SYMBOLS
    )
    return rewrite.add("-g0", *(["-s"] if strips else []))
