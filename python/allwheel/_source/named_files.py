"""Reads, without running it, which files of the source a shell command needs. In doubt, it needs none."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|`[^`]*`"""
_STEP = re.compile(rf"#[^\n]*|&&|(?:{_QUOTED}|(?!&&|(?<=\s)#)[^;\n])+", re.S)
_ASSIGNMENT = re.compile(rf"(\w+)=(?:{_QUOTED}|[^\s;])*", re.S)
_BRANCHES = re.compile(r"\|\||<<|(?<![^\s;(])(if|case|for|while|until|\{|\[\[?)\s|(^|&&|[;\n])\s*(test\s|\()")
_PLACE = re.compile(r"(?<![#$])\{(?:project|package)\}[^\s\"';&|)]*")
_INTERPRETER = re.compile(r"(ba|da|z)?sh|source|\.|python[\d.]*|perl")
_FETCHES = re.compile(r"\b(git|curl|wget|tar|unzip|svn|hg)\s")
_MAKES_NOTHING_UNNAMED = re.compile(r"(chmod|cd|pushd|popd|echo|export|set|rm|mkdir|ls)\b")
_WRITTEN_BY_HAND = re.compile(r"\.github/.*|(\.?ci|(build_)?tools|scripts)/.*\.(sh|py|txt)|.*requirements.*\.txt")
FILE_FLAGS = ("-r", "-c", "--requirement", "--constraint")
_TEST_RUNNERS = {"pytest", "py.test", "unittest", "nose2", "nosetests"}
_NEED_NO_FILE = re.compile(r">+|--(ignore|deselect|junit|basetemp|cov|rootdir|log|html|out|report)[\w-]*")
_UNKNOWABLE = re.compile(r"^[/~-]|[$`{=:<>]|\.\.")


@dataclass(frozen=True)
class SourceFiles:
    root: Path
    package_dir: str

    def lacks(self, word: str, folder: str | None = ".") -> str:
        """The path in the source that `word` names, if nothing is there. `folder` is None outside the source."""
        path = self._path(word, folder)
        if not path or os.path.lexists(self.root / path):
            return ""
        is_pattern = re.search(r"[*?[]", path)
        return "" if is_pattern and ("**" in path or any(self.root.glob(path))) else path

    def _path(self, word: str, folder: str | None) -> str | None:
        word = word.partition("::")[0]
        for mark, place in (("{project}", "."), ("{package}", self.package_dir or ".")):
            if word.startswith(mark):
                word, folder = f".{word.removeprefix(mark)}", place
        return None if folder is None or _UNKNOWABLE.search(word) else os.path.normpath(f"{folder}/{word}")

    def first_lack(
        self, command: str, earlier: str, folder: str | None = ".", *, for_wheel: bool = False
    ) -> tuple[int, str] | None:
        """The first of the command's `steps` that needs a missing path, and that path. `earlier` ran before it.

        `for_wheel` is for a command whose loss would change the wheel, and not only how it is tested.
        """
        if _BRANCHES.search(command):
            return None
        for position, step in enumerate(steps(command)):
            words = _words(step)
            for path in filter(None, (self.lacks(word, folder) for word in _inputs(words))):
                if not may_make(earlier, path) and not (for_wheel and _may_generate(earlier, path)):
                    return position, path
            if words[:1] in (["cd"], ["pushd"], ["popd"]):
                folder = self._path(words[1], folder) if words[1:] else None
            earlier += f"\n{step}"
        return None


def may_make(commands: str, path: str) -> bool:
    """Whether the commands download something, or name the path or one of its folders."""
    parts = PurePosixPath(path).parts
    makers = [step for step in steps(commands) if not re.match(r"chmod\s|cd\s", step) and not is_install(step)]
    named = re.compile(rf"(?<![\w.-])({'|'.join(map(re.escape, parts))})/?(?![\w./-])")
    return any(_FETCHES.search(step) or named.search(step) for step in makers)


def _may_generate(commands: str, path: str) -> bool:
    """Whether they run a script or a build tool, which can make any file without naming it."""
    runs_program = any(not _MAKES_NOTHING_UNNAMED.match(step) and not is_install(step) for step in steps(commands))
    return runs_program and not _WRITTEN_BY_HAND.fullmatch(path)


def is_install(step: str) -> bool:
    return bool(re.match(r"(sudo |python[\d.]* -m |uv )?(yum|dnf|apt|apt-get|apk|pip3?)\s", step))


def steps(command: str) -> list[str]:
    found = (step.strip() for step in _STEP.findall(command.replace("\\\n", " ")))
    return [step for step in found if step and not step.startswith(("#", "&&"))]


def assignments(environment: str) -> Iterator[re.Match[str]]:
    """Each match is one assignment, and its first group the name."""
    return _ASSIGNMENT.finditer(environment)


def _words(step: str) -> list[str]:
    try:
        words = shlex.split(step, comments=True)
    except ValueError:
        return []
    while words and re.fullmatch(r"\w+=.*|env|exec|sudo|time", words[0], re.S):
        del words[0]
    return words


def _inputs(words: Sequence[str]) -> Iterator[str]:
    if not words:
        return
    program, arguments = words[0], words[1:]
    if "/" in program:
        yield program
    if _INTERPRETER.fullmatch(program) and not {"-c", "-m", "-"} & {*arguments[:2]}:
        yield from [word for word in arguments if word[:1] != "-" and re.search(r"/|\.(sh|py|pl)$", word)][:1]
    runs_tests = not _TEST_RUNNERS.isdisjoint(words) and not {"--pyargs", "install"} & {*words}
    for before, word in zip(words, arguments, strict=False):
        if _NEED_NO_FILE.fullmatch(before) or word.startswith(("-", ">")):
            continue
        is_test = re.search(r"/|\.py$|^\{", word) or (word in ("test", "tests") and before not in ("-k", "-m"))
        is_copied = program == "cp" and word != words[-1] and "/" in word
        is_read = before in ("cd", "pushd") or (before in FILE_FLAGS and "install" in words)
        if is_copied or is_read or (runs_tests and is_test):
            yield word
        elif before == "-c":
            yield from _PLACE.findall(word)
