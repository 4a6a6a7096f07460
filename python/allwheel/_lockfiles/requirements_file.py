"""Reads a requirements file as pip does, and writes its copy. Unchanged lines keep their text."""

import argparse
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from allwheel._errors import InputError
from allwheel._fetch.git import without_credentials
from allwheel._fetch.index_settings import IndexSettings
from allwheel._fetch.pages import is_archive_name
from allwheel._lockfiles.copies import heading, relative_path, write_links
from allwheel._lockfiles.entries import Entry, LocalWheel, Replacement, read_text
from allwheel._model.options import split_words

_COMMENT = re.compile(r"(^|\s)#.*")
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_HASH = re.compile(r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}")
_NO_BINARY = re.compile(r"--no-binary[=\s\\]+(\S+)")
_PATH_OR_URL = re.compile(r"[./~]|[\w+]+://|file:|[\w.-]+/")


class _OptionParser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        used = (
            "-r,--requirement -c,--constraint -e,--editable -i,--index-url,--pypi-url"
            " --extra-index-url"
        )
        used += " -f,--find-links --trusted-host --hash"
        unused = (
            "--no-binary --only-binary --use-feature -C,--config-settings --global-option"
            " --install-option"
        )
        unused += " --all-releases --only-final"
        for names in f"{used} {unused}".split():
            self.add_argument(*names.split(","), action="append", default=[])
        for name in (
            "--no-index",
            "--pre",
            "--prefer-binary",
            "--require-hashes",
            "--no-require-hashes",
        ):
            self.add_argument(name, action="store_true")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. Use pip's options for requirements files.")


@dataclass(frozen=True)
class _Line:
    text: str
    """As written, with its continuations."""
    entry: Entry | None = None
    resets_indexes: bool = False
    has_no_binary: bool = False


class RequirementsFile:
    def __init__(self, path: Path, settings: IndexSettings, text: str | None = None) -> None:
        """`text` stands for the file's own."""
        self.entries: list[Entry] = []
        self.constraints: list[Entry] = []
        self.index_settings = settings
        self.copy_path = path.with_name(f"{path.stem}.allwheel{path.suffix or '.txt'}")
        self._path = path
        self._parser = _OptionParser()
        self._no_binary: set[str] = set()
        self._lines = list(self._read(path, (), self.entries, text))

    def _read(
        self, path: Path, including: tuple[str, ...], entries: list[Entry], whole: str | None = None
    ) -> Iterator[_Line]:
        if os.path.realpath(path) in including:
            raise InputError(f"{path} includes itself. Remove that line.")
        for number, text, content in _logical_lines(read_text(path) if whole is None else whole):
            try:
                yield from self._take(
                    text, content, path, (*including, os.path.realpath(path)), entries
                )
            except InputError as error:
                raise InputError(
                    f"{path}, line {number}: {without_credentials(str(error))}"
                ) from None

    def _take(
        self, text: str, content: str, path: Path, including: tuple[str, ...], entries: list[Entry]
    ) -> Iterator[_Line]:
        if content.endswith("\\"):
            raise InputError(
                "a backslash continues a line only as its last character. "
                "Remove the spaces after it."
            )
        named, *rest = re.split(r"(?:^|\s)(?=-)", content, maxsplit=1)
        options = self._parser.parse_args(split_words(rest[0]) if rest else [])
        if named or options.editable:
            entries.append(
                _entry(named.strip() or options.editable[0], options.hash, is_editable=not named)
            )
            yield _Line(text, entries[-1])
        elif options.hash:
            raise InputError(
                "this --hash belongs to no requirement. End the line before it with a backslash."
            )
        elif options.requirement:
            yield from self._read(_included(path, options.requirement[0]), including, entries)
        elif options.constraint:
            constraints = _included(path, options.constraint[0])
            list(self._read(constraints, including, self.constraints))
            if any(entry.hashes for entry in self.constraints):
                raise InputError(
                    f"the hashes in {constraints} would keep the old wheels. Rebuild that file"
                    " with -r."
                )
            yield self._pointing_at("-c", constraints)
        else:
            local = [
                path.parent / link
                for link in options.find_links
                if os.path.lexists(path.parent / link)
            ]
            self._take_index_options(options, list(map(str, local)) or options.find_links)
            self._no_binary |= {
                canonicalize_name(name) for names in options.no_binary for name in names.split(",")
            }
            line = _Line(
                text, resets_indexes=bool(options.index_url), has_no_binary=bool(options.no_binary)
            )
            yield self._pointing_at("-f", local[0]) if local else line

    def _pointing_at(self, option: str, target: Path) -> _Line:
        """An included file may lie in another folder than the copy."""
        return _Line(
            f"{option} {shlex.quote(Path(os.path.relpath(target, self._path.parent)).as_posix())}"
        )

    def _take_index_options(self, options: argparse.Namespace, find_links: list[str]) -> None:
        settings = self.index_settings
        if options.index_url:
            settings = replace(
                settings, index_url=options.index_url[-1], extra_index_urls=(), first_index_urls=()
            )
        self.index_settings = replace(
            settings,
            extra_index_urls=(*settings.extra_index_urls, *options.extra_index_url),
            find_links=(*settings.find_links, *find_links),
            trusted_hosts=(*settings.trusted_hosts, *options.trusted_host),
            no_index=settings.no_index or options.no_index,
        )

    def copy(self, replacements: Mapping[Entry, Replacement], index_url: str | None) -> str:
        rebuilt = {entry.name for entry in replacements}
        texts = []
        for line in self._lines:
            if line.entry and line.entry in replacements:
                texts.append(_rewritten(line.entry, replacements[line.entry]))
            else:
                texts.append(
                    _allowing_wheels(line.text, rebuilt) if line.has_no_binary else line.text
                )
        # This outweighs what cannot be taken out: ':all:', and a constraints file's --no-binary.
        texts += [
            f"--only-binary {name}" for name in sorted(rebuilt) if self._no_binary & {name, ":all:"}
        ]
        ours = self._finding(replacements, index_url) if replacements else []
        # pip forgets extra indexes at an --index-url, and uv asks the first extra index first.
        place = max(
            (number for number, line in enumerate(self._lines, 1) if line.resets_indexes), default=0
        )
        return "\n".join([heading(self._path), *texts[:place], *ours, *texts[place:], ""])

    def _finding(
        self, replacements: Mapping[Entry, Replacement], index_url: str | None
    ) -> list[str]:
        """The lines that lead an installer to our wheels."""
        if not index_url:
            links = write_links(wheel for each in replacements.values() for wheel in each.wheels)
            return [f"--find-links {shlex.quote(relative_path(links, self.copy_path.parent))}"]
        if all(each.links_url for each in replacements.values()):
            return sorted({f"--find-links {each.links_url}" for each in replacements.values()})
        if self.index_settings.no_index:
            return sorted({f"--find-links {index_url}{entry.name}/" for entry in replacements})
        return [f"--extra-index-url {index_url}"]


def _allowing_wheels(text: str, rebuilt: Collection[str]) -> str:
    """A line of options, without the rebuilt packages in its --no-binary."""

    def others(option: re.Match[str]) -> str:
        names = option[1].strip("'\"").split(",")
        kept = [name for name in names if canonicalize_name(name) not in rebuilt]
        return option[0] if kept == names else f"--no-binary {','.join(kept)}" if kept else ""

    return _NO_BINARY.sub(others, text)


def _logical_lines(text: str) -> Iterator[tuple[int, str, str]]:
    """The number of each, its text as written, and its content."""
    lines = text.splitlines()
    start = 0
    for end, line in enumerate(lines, 1):
        if line.endswith("\\") and not line.lstrip().startswith("#") and end < len(lines):
            continue
        joined = "".join(
            f" {each}" if each.startswith("#") else each.rstrip("\\") for each in lines[start:end]
        )
        content = _VARIABLE.sub(
            lambda match: os.environ.get(match[1]) or match[0], _COMMENT.sub("", joined)
        )
        yield start + 1, "\n".join(lines[start:end]), content.strip()
        start = end


def _included(path: Path, name: str) -> Path:
    if "://" in name:
        raise InputError("it includes a URL. Download that file, and include it by its path.")
    return path.parent / name


def _entry(text: str, hashes: list[str], *, is_editable: bool) -> Entry:
    for each in hashes:
        if not _HASH.fullmatch(each.lower()):
            raise InputError(
                f"{each!r} is not a hash. Write sha256: and 64 hex digits, as 'pip hash' prints"
                " them."
            )
    if is_editable or _PATH_OR_URL.match(text) or ("@" not in text and is_archive_name(text)):
        return Entry(without_credentials(text), None)
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{text[:100]!r} is not a requirement ({reason}). Write it like hnswlib==0.8.0."
        ) from None
    name, allowed = canonicalize_name(requirement.name), frozenset(map(str.lower, hashes))
    return Entry(name, None if requirement.url else requirement, requirement.marker, allowed)


def _rewritten(entry: Entry, replacement: Replacement) -> str:
    assert entry.requirement
    extras = f"[{','.join(sorted(entry.requirement.extras))}]" if entry.requirement.extras else ""
    name = f"{entry.requirement.name}{extras}"
    pin, markers = f"{name}=={replacement.version}", [str(entry.marker)] if entry.marker else []
    # One hash would make pip ask for one on every line. Without any, only its URL makes an
    # outranked wheel win.
    if not entry.hashes:
        lines, elsewhere = [], []
        for target, wheel in replacement.outranked.items():
            url = wheel.path.resolve().as_uri() if isinstance(wheel, LocalWheel) else wheel.url
            python = target.python.removesuffix("t")
            facts = {
                "sys_platform": target.system,
                "platform_machine": target.arch,
                "python_version": python,
            }
            lines.append(
                _marked(
                    f"{name} @ {url}", [*markers, *(f'{key} == "{facts[key]}"' for key in facts)]
                )
            )
            elsewhere.append(" or ".join(f'{key} != "{facts[key]}"' for key in facts))
        return "\n".join([*lines, _marked(pin, [*markers, *elsewhere])])
    kept = entry.hashes.difference(*(file.stated_hashes for file in replacement.displaced))
    hashes = [*(f"sha256:{wheel.sha256}" for wheel in replacement.wheels), *sorted(kept)]
    return " \\\n    ".join([_marked(pin, markers), *(f"--hash={each}" for each in hashes)])


def _marked(requirement: str, markers: list[str]) -> str:
    """For the machines where all of the markers hold."""
    grouped = [f"({each})" if " or " in each and len(markers) > 1 else each for each in markers]
    return f"{requirement} ; {' and '.join(grouped)}" if markers else requirement
