"""From one source file to the files and flags of a project: those of its last `load()`, and the headers included."""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pybind11

from allwheel._csrc import SOURCE_SUFFIXES
from allwheel._errors import InputError
from allwheel._source.bare_sources import modules_in, read_source
from allwheel._source.kit_project import Setup, dependencies_of
from allwheel._source.load_notes import Note, all_flags, note_on, nvcc_flags

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"(?P<near>[^"\n]+)"|<(?P<far>[^>\n]+)>)', re.M)
# They suit one machine or a debugging session, and would spoil a wheel.
_NOT_FOR_A_WHEEL = re.compile(
    r"(-Xcompiler=|--compiler-options=|-Xptxas=)?(-m(arch|cpu|tune)=native[^,\s]*|-fsanitize.*|-O[0g]|--coverage|-Werror)"
    r"|(-arch|--gpu-architecture)=native|-G|--device-debug"
)
_FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
_FILE_FLAGS = ("-include", "-imacros")


@dataclass(frozen=True)
class Gathered:
    files: Mapping[str, Path]
    """By path in the project."""
    setup: Setup


@dataclass
class _Inputs:
    sources: list[Path]
    include_dirs: list[Path]
    flags: list[str | Path]
    """A Path is a file that goes into the project."""
    link_flags: list[str | Path]
    cuda_flags: list[str | Path] = field(default_factory=list)


def gather(given: Sequence[Path], say: Callable[[str], object], home: Path | None = None) -> Gathered:
    """Sources below `home` keep their place in it."""
    for path in given:
        if not path.is_file() or path.suffix not in SOURCE_SUFFIXES:
            raise InputError(f"{str(path)!r} is not a source file ({', '.join(SOURCE_SUFFIXES)}). Give one.")
    inputs = _Inputs([path.resolve() for path in given], [], [], [])
    # A helper's note may be missing, or be of another module's load().
    main = next((path for path in given if modules_in(path.parent, Path(path.name))), given[0])
    if note := note_on(main):
        _take_note(inputs, note, main, say)
    modules = [module for source in inputs.sources for module in modules_in(source.parent, Path(source.name))]
    if len(set(modules)) != 1:
        found = f"the modules {', '.join(modules)}" if modules else "no Python module"
        raise InputError(
            f"{main.name} defines {found}. It needs one PYBIND11_MODULE(name, m) {{ ... }}; "
            "'allwheel init' writes an example."
        )
    forced = [each for each in (*inputs.flags, *inputs.cuda_flags) if isinstance(each, Path)]
    named = [*forced, *(each for each in inputs.link_flags if isinstance(each, Path))]
    files, reached = _with_headers([*inputs.sources, *forced], inputs.include_dirs)
    include_dirs = [each for each in inputs.include_dirs if any(file.is_relative_to(each) for file in files)]
    root = Path(os.path.commonpath([source.parent for source in inputs.sources]))
    place = _placer(home if home and root.is_relative_to(home) else root, [*include_dirs, *reached], named)

    def words(flags: Sequence[str | Path]) -> list[str]:
        return [place(each) if isinstance(each, Path) else each for each in flags]

    folders = list(dict.fromkeys([*map(place, include_dirs), "include"]))
    flags, link_flags, cuda_flags = map(words, (inputs.flags, inputs.link_flags, inputs.cuda_flags))
    setup = Setup({modules[0]: words(inputs.sources)}, folders, flags, link_flags, cuda_flags, dependencies_of(files))
    return Gathered({place(path): path for path in sorted({*files, *named})}, setup)


def _take_note(inputs: _Inputs, note: Note, source: Path, say: Callable[[str], object]) -> None:
    others = [Path(each) for each in note["sources"] if Path(each) not in inputs.sources]
    if gone := [str(each) for each in others if not each.is_file()]:
        raise InputError(f"{source.name} was last loaded with {gone[0]}, which is gone. Load it as it is now, first.")
    inputs.sources += others
    inputs.include_dirs += (Path(each).resolve() for each in note["include_dirs"])
    folder = Path(*note["folder"])
    for given, kept in ((note["flags"], inputs.flags), (nvcc_flags(note), inputs.cuda_flags)):
        flags = iter(for_a_wheel(given))
        for flag in flags:
            if prefix := next((each for each in _FOLDER_FLAGS if flag.startswith(each)), None):
                named = flag.removeprefix(prefix).removeprefix("=") or next(flags, "")
                inputs.include_dirs.append((folder / named).resolve())
            else:
                is_file = kept and kept[-1] in _FILE_FLAGS and os.path.isfile(folder / flag)  # noqa: PTH113
                kept.append((folder / flag).resolve() if is_file else flag)
    for flag in for_a_wheel(note["link_flags"]):
        inputs.link_flags.append((folder / flag).resolve() if os.path.isfile(folder / flag) else flag)  # noqa: PTH113
    if taken := [*(each.name for each in others), *_arguments(note)]:
        say(f"Taken from the last load() of {source.name}: {shlex.join(taken)}")
    if left := [flag for flag in all_flags(note) if _NOT_FOR_A_WHEEL.fullmatch(flag)]:
        say(f"Left out, as not meant for a wheel: {shlex.join(left)}")
    if supplied := [each for each in inputs.include_dirs if _is_supplied(each)]:
        inputs.include_dirs = [each for each in inputs.include_dirs if each not in supplied]
        say(f"Not copied, as each build has its own: the headers in {shlex.join(map(str, supplied))}")


def _is_supplied(folder: Path) -> bool:
    """A copy would hide the build's own, and compile every wheel for this machine's Python and C library."""
    standard = (Path("/usr/include"), Path(pybind11.get_include()).resolve())
    return folder in standard or os.path.isfile(folder / "Python.h")  # noqa: PTH113


def for_a_wheel(flags: Sequence[str]) -> list[str]:
    return [flag for flag in flags if not _NOT_FOR_A_WHEEL.fullmatch(flag)]


def _arguments(note: Note) -> list[str]:
    return [*(f"-I{each}" for each in note["include_dirs"]), *for_a_wheel(all_flags(note))]


def _with_headers(sources: Sequence[Path], include_dirs: Sequence[Path]) -> tuple[set[Path], set[Path]]:
    """Every branch of an #if counts. The folders returned hold both ends of each include, which may use '..'."""
    files, reached, unread = set(sources), set[Path](), list(sources)
    while unread:
        file = unread.pop()
        for match in _INCLUDE.finditer(read_source(file.parent, Path(file.name))):
            name = match["near"] or match["far"]
            folders = [file.parent, *include_dirs] if match["near"] else include_dirs
            base = next((each for each in folders if os.path.isfile(each / name)), None)  # noqa: PTH113
            if base is None or Path(name).is_absolute() or name.startswith("allwheel/"):
                continue
            header = Path(os.path.normpath(base / name))
            reached.add(Path(os.path.commonpath([base, header.parent])))
            if header not in files:
                files.add(header)
                unread.append(header)
    return files, reached


def _placer(root: Path, folders: Sequence[Path], named: Sequence[Path]) -> Callable[[Path], str]:
    """What lies apart from the sources goes below external/, so that the project holds no path of this machine."""
    top = min((each for each in (root, *folders) if root.is_relative_to(each)), key=lambda each: len(each.parts))
    places = {top: Path()}
    for folder in sorted({*folders, *(file.parent for file in named)}):
        if not any(map(folder.is_relative_to, places)):
            places[folder] = Path("external", str(len(places)))

    def place(path: Path) -> str:
        outer = next(filter(path.is_relative_to, places))
        return (places[outer] / path.relative_to(outer)).as_posix()

    return place
