"""Looks into the files that a compile read, for the two things that make it worth repeating."""

from __future__ import annotations

import os

from .arguments import Command
from .files import digest, read
from .real_names import correct_source
from .settings import settings

_PREPROCESSED = (".c", ".cpp", ".cc", ".cxx", ".C", ".c++", ".S")
_ASSEMBLER_READS = (b"incbin", b".include ", b".include\t", b".include\\", b'.include"')


def header_listing(command: Command, scratch: str) -> tuple[str, list[str]]:
    """The file in which the compiler will list the headers, if it can, and the flags for that."""
    if not command.sources or not all(source.endswith(_PREPROCESSED) for source in command.sources):
        return "", []
    if command.flags & {"-MD", "-MMD"}:
        return command.dependency_file or os.path.splitext(command.outputs[0])[0] + ".d", []
    if (
        any(flag.startswith(("-M", "-Wp,-M")) for flag in command.flags)
        or "DEPENDENCIES_OUTPUT" in os.environ
    ):
        return "", []
    return f"{scratch}.d", ["-MD", "-MF", f"{scratch}.d"]


def must_compile_again(command: Command, listing: str, started: float, *, cached: bool) -> bool:
    """Whether a generated file named the shim, or the assembler reads a file unseen by ccache."""
    again = cached and _makes_assembler_read(os.fsencode(" ".join(command.arguments)))
    for name in {*command.sources, *_listed(listing)}:
        path = os.path.abspath(name)
        may_be_generated = path.startswith(settings.build_folders)
        if not (cached or may_be_generated) or not os.path.isfile(path):
            continue
        data = read(path)
        again = again or (cached and _makes_assembler_read(data))
        if may_be_generated:
            mark = os.path.join(settings.folder, "scratch", f"{digest(path)}.corrected")
            if correct_source(path, data, settings.work, mark):
                again = True
            # A compile that runs beside this one may have corrected it meanwhile.
            again = again or (os.path.exists(mark) and os.stat(path).st_ctime >= started - 1)
    return again


def _makes_assembler_read(text: bytes) -> bool:
    lowered = text.lower()
    return any(directive in lowered for directive in _ASSEMBLER_READS)


def _listed(listing: str) -> list[str]:
    """The words of a rule for make."""
    if not os.path.isfile(listing):
        return []
    rule = os.fsdecode(read(listing))
    for escaped, plain in (("\\\n", " "), ("\\ ", "\0"), ("\\#", "#"), ("$$", "$")):
        rule = rule.replace(escaped, plain)
    return [word.replace("\0", " ") for word in rule.partition(": ")[2].split()]
