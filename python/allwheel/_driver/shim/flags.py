"""The flags that the shim gives GCC and Clang. Only reorder-math changes any arithmetic."""

from __future__ import annotations

import os

from .arguments import Command
from .files import digest, write
from .machine_flags import Change, level_flags_beside, reconcile
from .nvcc import compiles_for_nvcc
from .rewrite import Rewrite
from .settings import settings

_FREE_CONTRACTION = ("-ffp-contract=", "-ffast-math", "-Ofast", "-ffp-model=")
_FINITE_MATH = {"-ffast-math", "-Ofast", "-ffinite-math-only"}
_STRIPPING = ("-s", "-Wl,-s", "-Wl,--strip-all", "-Wl,--strip-debug")
_NEEDS_SYMBOLS = {"-q", "--emit-relocs", "--retain-symbols-file"}
_LEVER_FLAGS = {
    "local-binding": ["-fno-plt", "-fno-semantic-interposition"],
    "unroll": ["-funroll-loops"],
    "vector-256": ["-mprefer-vector-width=256"],
    "vector-512": ["-mprefer-vector-width=512"],
    # Not -ffast-math, which assumes that there is no NaN or infinity, and flushes subnormals.
    "reorder-math": [
        *("-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math", "-fno-math-errno"),
        "-ffp-contract=fast",
    ],
}
_FORTRAN = ("gfortran", "f77", "f95", "flang")
_QUIET_START, _QUIET_END = "--start-no-unused-arguments", "--end-no-unused-arguments"


def quietly(rewrite: Rewrite, flags: list[str]) -> list[str]:
    """Our flags, with no warning from Clang if they go unused. The project's own keep theirs."""
    if not flags or not rewrite.is_clang:
        return flags
    return (
        [_QUIET_START, *flags, _QUIET_END]
        if rewrite.macros([_QUIET_START])
        else ["-Qunused-arguments", *flags]
    )


def machine_arguments(rewrite: Rewrite, command: Command) -> tuple[list[str], list[str]]:
    """The level's flags, and what stays of the project's arguments."""
    arguments: list[str] = []
    passed_on: list[str] = []
    for position, argument in enumerate(command.arguments):
        if position not in command.options:
            arguments.append(argument)
            continue
        if argument.startswith("-march=") and argument in settings.python_flags:
            # It describes the machine that Python was built for, and not what the project needs.
            change: Change = ("replaced", None)
        elif settings.debug_symbols and argument in _STRIPPING:
            change = ("dropped", None)
        else:
            change = reconcile(argument, settings.flags, rewrite.c_features)
        kept = rewrite.apply(argument, *change)
        arguments += kept
        passed_on += kept
    # They go first, so that the project's own -mno-... still wins.
    level = rewrite.add(*level_flags_beside(passed_on, settings.flags))
    if command.sources:
        used = [*level, *filter(_is_machine_flag, passed_on)]
        own = filter(_is_machine_flag, command.options.values())
        rewrite.weigh(used, list(own), settings.flags, settings.baseline_flags, rewrite.c_features)
    return level, arguments


def _is_machine_flag(flag: str) -> bool:
    return flag.startswith("-m") and flag != "-mllvm"


def prefix_maps() -> list[str]:
    return [f"-ffile-prefix-map={old}={new}" for old, new in settings.prefixes]


def leading_flags(rewrite: Rewrite, command: Command) -> list[str]:
    """What goes first, so that the project's own flags can overrule it."""
    stated = command.flags - settings.drop_flags
    is_allowed = settings.fp_contract or "reorder-math" in settings.levers
    may_contract = is_allowed or any(flag.startswith(_FREE_CONTRACTION) for flag in stated)
    return prefix_maps() + ([] if may_contract else rewrite.add("-ffp-contract=off"))


def kit_headers(command: Command) -> list[str]:
    """Lets C++ find the extension kit's headers, after all others."""
    is_cxx = any(
        source.endswith((".cpp", ".cc", ".cxx", ".C", ".c++", ".cu")) for source in command.sources
    )
    return ["-idirafter", f"{settings.toolbox}/include"] if is_cxx else []


def _project_wants_debug(command: Command) -> bool:
    """Whether it asked for debug information. A compile leaves a mark of that for the link."""
    if command.links and not command.sources:
        return any(os.path.exists(_debug_mark(name)) for name in command.inputs)
    flags = [flag for flag in command.options.values() if flag not in settings.drop_flags]
    asked = list(filter(_asks_for_debug, flags))
    # setuptools passes on the -g that Python itself was built with.
    inherited = list(filter(_asks_for_debug, settings.python_flags))
    from_python = command.flags.issuperset(
        flag for flag in settings.python_flags if flag[:2] in ("-g", "-O", "-D")
    )
    last = next((flag for flag in reversed(flags) if flag == "-g0" or _asks_for_debug(flag)), "")
    wanted = last != "-g0" and len(asked) > (len(inherited) if from_python else 0)
    for output in command.outputs if wanted else []:
        write(_debug_mark(output))
    return wanted


def _asks_for_debug(flag: str) -> bool:
    return flag in ("-g", "-g1", "-g2", "-g3", "-gline-tables-only") or flag.startswith(
        ("-ggdb", "-gdwarf")
    )


def _debug_mark(name: str) -> str:
    return os.path.join(settings.folder, "scratch", digest(os.path.abspath(name)))


def debug_flags(rewrite: Rewrite, command: Command) -> list[str]:
    """Debug information is kept only if the option or the project asks for it."""
    if settings.debug_symbols:
        return rewrite.add("-g")
    if _project_wants_debug(command):
        return []
    strips = command.links_library and not command.linker_flags & _NEEDS_SYMBOLS
    return rewrite.add("-g0", *(["-s"] if strips else []))


def chosen_compiler(compiler: str) -> str:
    """With the lever clang, Clang takes the place of a compiler for C or C++."""
    name = os.path.basename(compiler)
    if not settings.clang or any(each in name for each in _FORTRAN):
        return compiler
    return settings.clang["++" in name]


def clang_link_flags(rewrite: Rewrite) -> list[str]:
    return settings.clang_link_flags if rewrite.compiler in settings.clang else []


def clang_math_flags(rewrite: Rewrite, command: Command) -> list[str]:
    """Under -ffast-math, GCC lets code keep an infinity as a marker, and Clang gives garbage."""
    is_needed = rewrite.compiler in settings.clang and command.flags & _FINITE_MATH
    return rewrite.add("-fno-finite-math-only") if is_needed else []


def is_at_o2(command: Command) -> bool:
    levels = [flag for flag in command.options.values() if flag.startswith("-O")]
    return [flag for flag in levels if flag not in settings.drop_flags][-1:] == ["-O2"]


def lever_flags(rewrite: Rewrite, command: Command) -> list[str]:
    """What the levers add. It goes before the project's own flags, which can turn each off."""
    levers = settings.levers
    flags = [flag for lever in levers for flag in _LEVER_FLAGS.get(lever, [])]
    if "always-vectorise" in levers and not rewrite.is_clang:
        flags.append("-fvect-cost-model=unlimited")
    if "local-binding" in levers and command.links_library:
        flags.append("-Wl,-Bsymbolic-functions")
    # The assembly that holds device code has the same labels in every file, so cannot be merged.
    if "lto" in levers and not compiles_for_nvcc(command):
        flags.append("-flto" if rewrite.is_clang else "-flto=auto")
        # Objects keep their machine code too: ar, nm and configure may not know the other form.
        if rewrite.macros(["-Werror", "-flto", "-ffat-lto-objects"]):
            flags.append("-ffat-lto-objects")
        # GCC remembers how each object was to be optimised, and Clang goes by the link's flags.
        flags += ["-O3"] if rewrite.is_clang and not command.sources else []
    return rewrite.add(*flags)
