"""Reads a command line of GCC or Clang."""

from __future__ import annotations

import os

from .files import read, write

_TAKES_A_VALUE = {
    "-o", "-x", "-I", "-L", "-l", "-D", "-U", "-B", "-T", "-J", "-u", "-z", "-e", "-A",
    "-MF", "-MT", "-MQ", "-MJ",
    "-include", "-include-pch", "-imacros", "-isystem", "-iquote", "-idirafter", "-iprefix",
    "-iwithprefix", "-iwithprefixbefore", "-imultilib", "-isysroot", "--sysroot",
    "-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang", "-mllvm",
    "-target", "--param", "-aux-info", "-specs", "-wrapper", "-rpath", "--output", "--language",
    "-dumpbase", "-dumpbase-ext", "-dumpdir",
}  # fmt: skip
_JOINED = {
    "-o": "-o",
    "--output=": "-o",
    "-x": "-x",
    "--language=": "-x",
    "--target=": "-target",
    "-MF": "-MF",
}
_SPELLED_OUT = {"--output": "-o", "--language": "-x"}
_MAKES_NO_CODE = {
    "-E",
    "-M",
    "-MM",
    "-fsyntax-only",
    "-###",
    "--version",
    "--help",
    "-dumpversion",
    "-dumpmachine",
}
_HEADER_ENDINGS = (".h", ".hh", ".hp", ".hpp", ".hxx", ".h++", ".tcc")
FORTRAN_ENDINGS = (".f", ".for", ".fpp", ".f77", ".f90", ".f95", ".f03", ".f08")
_SOURCE_ENDINGS = (
    *(".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".cppm", ".i", ".ii", ".m", ".mm", ".s", ".sx"),
    *FORTRAN_ENDINGS,
)
_LONGEST_COMMAND = 100_000


def expand_response_files(arguments: list[str], depth: int = 0) -> list[str]:
    expanded: list[str] = []
    for argument in arguments:
        if argument.startswith("@") and depth < 20 and os.path.isfile(argument[1:]):
            import shlex

            lexer = shlex.shlex(os.fsdecode(read(argument[1:])), posix=True)
            lexer.whitespace_split, lexer.commenters = True, ""
            try:
                expanded += expand_response_files(list(lexer), depth + 1)
            except ValueError:
                # Compilers forgive a quote that is left open.
                expanded.append(argument)
        else:
            expanded.append(argument)
    return expanded


def fitted(arguments: list[str], response_file: str) -> list[str]:
    """The arguments themselves, or a response file if they are too long for one command."""
    if sum(map(len, arguments)) < _LONGEST_COMMAND:
        return arguments
    import re

    escaped = (re.sub(r"""([\s'"\\])""", r"\\\1", each) or "''" for each in arguments)
    write(response_file, os.fsencode("\n".join(escaped)))
    return [f"@{response_file}"]


class Command:
    """One command line: its flags, its inputs, and what it makes."""

    def __init__(self, arguments: list[str]) -> None:
        self.arguments = arguments
        self.options: dict[int, str] = {}
        """By position, without their values: in `-Xlinker -march=x`, the second is no flag."""
        self.inputs: list[str] = []
        self.sources: list[str] = []
        self._headers: list[str] = []
        self._values: dict[str, str] = {}
        owner = ""
        for position, argument in enumerate(arguments):
            if owner:
                self._values[_SPELLED_OUT.get(owner, owner)] = argument
                owner = ""
            elif argument.startswith("-") and argument != "-":
                self.options[position] = argument
                owner = argument if argument in _TAKES_A_VALUE else ""
                for start, option in _JOINED.items():
                    if not owner and argument.startswith(start):
                        self._values[option] = argument[len(start) :]
            else:
                self._take_input(argument)
        self.output, self.target, self.dependency_file = (
            self._values.get(key, "") for key in ("-o", "-target", "-MF")
        )
        self.flags = set(self.options.values())
        has_libraries = any(flag.startswith(("-l", "-Wl,", "-Xlinker")) for flag in self.flags)
        has_input = self.inputs or (self.output and has_libraries)
        self.generates_code = bool(has_input) and not self.flags & _MAKES_NO_CODE
        only_headers = self._headers and self._headers == self.inputs
        stops_early = only_headers or self.flags & {"-c", "-S", "--precompile"}
        self.links = self.generates_code and not stops_early
        self.links_library = self.links and "-shared" in self.flags

    def _take_input(self, name: str) -> None:
        self.inputs.append(name)
        language = self._values.get("-x", "none")
        is_header = (
            name.lower().endswith(_HEADER_ENDINGS)
            if language == "none"
            else language.endswith("-header")
        )
        if is_header:
            self._headers.append(name)
        if is_header or language != "none" or name.lower().endswith(_SOURCE_ENDINGS):
            self.sources.append(name)

    @property
    def linker_flags(self) -> set[str]:
        passed = [flag[4:] for flag in self.flags if flag.startswith("-Wl,")]
        passed += [
            value
            for option, value in zip(self.arguments, self.arguments[1:])
            if option == "-Xlinker"
        ]
        return {flag.partition("=")[0] for group in passed for flag in group.split(",")}

    @property
    def outputs(self) -> list[str]:
        if self.output or self.links:
            return [self.output or "a.out"]
        ending = ".s" if "-S" in self.flags else ".o"
        return [
            (
                f"{source}.gch"
                if source in self._headers
                else os.path.splitext(os.path.basename(source))[0] + ending
            )
            for source in self.sources
        ]
