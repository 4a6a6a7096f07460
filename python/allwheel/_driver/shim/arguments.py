"""Reads a command line of GCC or Clang. The shim imports this for every compile, so it stays light."""

from __future__ import annotations

import os

_TAKES_A_VALUE = frozenset(
    {
        *("-o", "-x", "-I", "-L", "-l", "-D", "-U", "-B", "-T", "-J", "-u", "-z", "-e", "-MF", "-MT", "-MQ"),
        *("-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-iprefix", "-isysroot", "--sysroot"),
        *("-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang", "-mllvm", "-target", "--param", "-aux-info"),
    }
)
_SOURCE_ENDINGS = (
    *(".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".i", ".ii", ".m", ".mm", ".s", ".sx"),
    *(".f", ".for", ".fpp", ".f77", ".f90", ".f95", ".f03", ".f08"),
)
_LONGEST_COMMAND = 100_000


def expand_response_files(arguments: list[str], depth: int = 0) -> list[str]:
    expanded: list[str] = []
    for argument in arguments:
        if argument.startswith("@") and depth < 20 and os.path.isfile(argument[1:]):
            import shlex

            with open(argument[1:], "rb") as file:
                lexer = shlex.shlex(os.fsdecode(file.read()), posix=True)
            lexer.whitespace_split, lexer.commenters = True, ""
            expanded += expand_response_files(list(lexer), depth + 1)
        else:
            expanded.append(argument)
    return expanded


def fitted(arguments: list[str], response_file: str) -> list[str]:
    """The arguments themselves, or a response file if they are too long for one command."""
    if sum(map(len, arguments)) < _LONGEST_COMMAND:
        return arguments
    import re

    with open(response_file, "wb") as file:
        file.write(os.fsencode("\n".join(re.sub(r"""([\s'"\\])""", r"\\\1", each) or "''" for each in arguments)))
    return [f"@{response_file}"]


class Command:
    def __init__(self, arguments: list[str]) -> None:
        self.arguments = arguments
        self.options: dict[int, str] = {}
        """By position. Values of other options are left out: in `-Xlinker -march=x`, the second word is no flag."""
        self.inputs: list[str] = []
        self.output = ""
        self.target = ""
        owner = ""
        for position, argument in enumerate(arguments):
            if owner:
                self._take(owner, argument)
                owner = ""
            elif argument.startswith("-") and argument != "-":
                self.options[position] = argument
                owner = argument if argument in _TAKES_A_VALUE else ""
                if not owner and argument.startswith(("-o", "--target=")):
                    self._take(*(("-o", argument[2:]) if argument[1] == "o" else ("-target", argument[9:])))
            else:
                self.inputs.append(argument)
        self.flags = set(self.options.values())
        stated_language = any(flag.startswith("-x") for flag in self.flags)
        self.sources = [name for name in self.inputs if stated_language or name.lower().endswith(_SOURCE_ENDINGS)]
        self.generates_code = bool(self.inputs) and not self.flags & {"-E", "-M", "-MM", "-fsyntax-only", "-###"}
        self.links = self.generates_code and not self.flags & {"-c", "-S"}

    def _take(self, option: str, value: str) -> None:
        if option == "-o":
            self.output = value
        elif option == "-target":
            self.target = value

    @property
    def outputs(self) -> list[str]:
        if self.output or self.links:
            return [self.output or "a.out"]
        return [os.path.splitext(os.path.basename(source))[0] + ".o" for source in self.sources]
