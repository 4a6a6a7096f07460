"""Reads a requirements file as pip does, and writes its copy. Unchanged lines keep their text.

pip's own parser is private, and no maintained library has its grammar. A test compares the two.
"""

import optparse
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from unearth import Link

from allwheel._errors import InputError
from allwheel._fetch.git import without_credentials
from allwheel._fetch.index_settings import IndexSettings
from allwheel._lockfiles.copies import heading, relative_path, write_links
from allwheel._lockfiles.entries import Entry, LocalWheel, Replacement, read_text
from allwheel._model.options import split_words

_COMMENT = re.compile(r"(^|\s)#.*")
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_HASH = re.compile(r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}")
_NO_BINARY = re.compile(r"--no-binary[=\s\\]+(\S+)")
_FIND_LINKS = re.compile(r"""(?<!\S)(-f|--f[a-z-]*=?)(\s|\\\n)*('.*?'|".*?"|\\.|[^\s\\])+""")
# What pip takes for a folder, a URL or an archive. The last may have extras and a marker.
_PATH_OR_URL = re.compile(
    r"(?i)[.~]|file:|[^@;]*[/\\]|[^@;]*\.(whl|zip|t[bglx]z|tar(\.\w+)?)(\[.*\])?\s*(;|$)"
)
_WITH_A_VALUE = (
    "-r,--requirement -c,--constraint -e,--editable -i,--index-url,--pypi-url --extra-index-url"
    " -f,--find-links --trusted-host --hash -C,--config-settings --no-binary --only-binary"
    " --use-feature --all-releases --only-final"
)
_SWITCHES = "--no-index --pre --prefer-binary --require-hashes --no-require-hashes"


class _OptionParser(optparse.OptionParser):
    """pip's options. It uses optparse, which splits them otherwise than argparse does."""

    def __init__(self) -> None:
        super().__init__(add_help_option=False)
        for names in _WITH_A_VALUE.split():
            self.add_option(*names.split(","), action="append", default=[])
        for name in _SWITCHES.split():
            self.add_option(name, action="store_true", default=False)

    def error(self, msg: str) -> NoReturn:
        raise InputError(f"{msg}. Use pip's options for requirements files.")


@dataclass(frozen=True)
class _Line:
    """A logical line."""

    text: str
    """As written, with its continuations."""
    content: str = ""
    """Joined, and without its comment. Variables are not yet expanded."""
    comment: str = ""
    entry: Entry | None = None
    resets_indexes: bool = False


class RequirementsFile:
    def __init__(self, path: Path, settings: IndexSettings, text: str | None = None) -> None:
        """`text` stands for the file's own."""
        self.entries: list[Entry] = []
        self.constraints: list[Entry] = []
        self.index_settings = settings
        self.copy_path = path.with_name(f"{path.stem}.allwheel{path.suffix or '.txt'}")
        self._path = path
        self._no_binary: set[str] = set()
        self._lines = list(self._read(path, (), self.entries, text))

    def _read(
        self, path: Path, including: tuple[str, ...], entries: list[Entry], whole: str | None = None
    ) -> Iterator[_Line]:
        if os.path.realpath(path) in including:
            raise InputError(f"{path} includes itself. Remove that line.")
        for number, line in _logical_lines(read_text(path) if whole is None else whole):
            try:
                yield from self._take(line, path, (*including, os.path.realpath(path)), entries)
            except InputError as error:
                # The user never sees the text that stands for a tool's lock.
                place = f"line {number}" if whole is None else f"at {line.content.split()[0]}"
                raise InputError(without_credentials(f"{path}, {place}: {error}")) from None

    def _take(
        self, line: _Line, path: Path, including: tuple[str, ...], entries: list[Entry]
    ) -> Iterator[_Line]:
        """Reads a line of the file at `path`, and gives what the copy has in its place."""
        named, options = _parse(
            _VARIABLE.sub(lambda match: os.environ.get(match[1]) or match[0], line.content)
        )
        # The copy holds the lines of included files, which may lie in other folders.
        is_moved = path.parent != self._path.parent
        if named or options.editable:
            entries.append(_entry(named, options))
            yield replace(line, entry=entries[-1])
        elif options.hash:
            raise InputError(
                "this --hash belongs to no requirement. End the line before it with a backslash."
            )
        elif options.requirement:
            yield from self._read(_included(path, options.requirement[0]), including, entries)
        elif options.constraint:
            constraints = _included(path, options.constraint[0])
            inner = list(self._read(constraints, including, self.constraints))
            if any(entry.hashes for entry in self.constraints):
                raise InputError(
                    f"the hashes in {constraints} would keep the old wheels. Rebuild that file"
                    " with -r."
                )
            text = f"-c {self._word_for(constraints)}{line.comment}" if is_moved else line.text
            yield _Line(text, resets_indexes=any(each.resets_indexes for each in inner))
        else:
            # pip takes only the first of a line, and looks for it beside the file.
            links, text = options.find_links[:1], line.text
            if (
                links
                and not Path(links[0]).is_absolute()
                and os.path.lexists(path.parent / links[0])
            ):
                local = path.parent / links.pop()
                links.append(str(local))
                if is_moved:
                    text = _FIND_LINKS.sub(lambda _: f"-f {self._word_for(local)}", text, count=1)
            self._take_index_options(options, links)
            self._no_binary |= {
                canonicalize_name(name) for names in options.no_binary for name in names.split(",")
            }
            yield replace(line, text=text, resets_indexes=bool(options.index_url))

    def _word_for(self, target: Path) -> str:
        """How the copy names a file or a folder."""
        relative = relative_path(target, self._path.parent)
        # No quotes hide a comment or a variable from an installer.
        return target.resolve().as_uri() if re.search("[#$\n]", relative) else shlex.quote(relative)

    def _take_index_options(self, options: optparse.Values, find_links: list[str]) -> None:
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
                texts.append(_rewritten(line, replacements[line.entry]))
            elif line.content.startswith("-"):
                texts.append(_allowing_wheels(line.text, rebuilt))
            else:
                texts.append(line.text)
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
            return [f"--find-links {self._word_for(links)}"]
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


def _logical_lines(text: str) -> Iterator[tuple[int, _Line]]:
    """Each with the number of its first line."""
    lines = text.splitlines()
    # In the copy, the last line must not continue into whatever follows it.
    if lines and lines[-1].endswith("\\"):
        lines.append("")
    start = 0
    for end, line in enumerate(lines, 1):
        if line.endswith("\\") and not line.lstrip().startswith("#"):
            continue
        joined = "".join(
            f" {each}" if each.startswith("#") else each.rstrip("\\") for each in lines[start:end]
        )
        content = _COMMENT.sub("", joined).rstrip()
        comment = joined.removeprefix(content).rstrip()
        yield start + 1, _Line("\n".join(lines[start:end]), content.lstrip(), comment)
        start = end


def _split(content: str) -> tuple[str, list[str]]:
    """A line's requirement, if it has one, and the words of its options."""
    named, *rest = re.split(r"(?:^|\s)(?=-)", content, maxsplit=1)
    return named.strip(), split_words("".join(rest))


def _parse(content: str) -> tuple[str, optparse.Values]:
    if content.endswith("\\"):
        raise InputError(
            "a backslash continues a line only as its last character. Remove the spaces after it."
        )
    named, words = _split(content)
    # A parser's lists keep what it has read, so each line needs a new one.
    options, stray = _OptionParser().parse_args(words)
    if stray:
        # pip passes over it, and uv takes it for a part of the value.
        raise InputError(f"{stray[0]!r} belongs to no option. Quote a value that has spaces.")
    return named, options


def _included(path: Path, name: str) -> Path:
    if name.startswith("file:"):
        return Link(name).file_path
    if "://" in name:
        raise InputError("it includes a URL. Download that file, and include it by its path.")
    return path.parent / name


def _entry(text: str, options: optparse.Values) -> Entry:
    for each in options.hash:
        if not _HASH.fullmatch(each.lower()):
            raise InputError(
                f"{each!r} is not a hash. Write sha256: and 64 hex digits, as 'pip hash' prints"
                " them."
            )
    if not all("=" in each for each in options.config_settings):
        raise InputError("--config-settings has no value. Write it as KEY=VALUE.")
    if not text or _PATH_OR_URL.match(text):
        return Entry(without_credentials(text or options.editable[0]), None)
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{text[:100]!r} is not a requirement ({reason}). Write it like hnswlib==0.8.0."
        ) from None
    return Entry(
        canonicalize_name(requirement.name),
        None if requirement.url else requirement,
        requirement.marker,
        frozenset(map(str.lower, options.hash)),
        config_settings=shlex.join(options.config_settings),
    )


def _rewritten(line: _Line, replacement: Replacement) -> str:
    """A rebuilt package's line. It keeps its comment, and its settings for other machines."""
    entry = line.entry
    assert entry
    assert entry.requirement
    # From the text as written, since a variable may hold a secret.
    written, _ = _OptionParser().parse_args(_split(line.content)[1])
    settings = "".join(
        f" --config-settings={shlex.quote(each)}" for each in written.config_settings
    )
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
        return "\n".join([*lines, _marked(pin, [*markers, *elsewhere]) + settings + line.comment])
    kept = entry.hashes.difference(*(file.stated_hashes for file in replacement.displaced))
    hashes = [*(f"sha256:{wheel.sha256}" for wheel in replacement.wheels), *sorted(kept)]
    parts = [_marked(pin, markers) + settings, *(f"--hash={each}" for each in hashes)]
    return " \\\n    ".join(parts) + line.comment


def _marked(requirement: str, markers: list[str]) -> str:
    """For the machines where all of the markers hold."""
    grouped = [f"({each})" if " or " in each and len(markers) > 1 else each for each in markers]
    return f"{requirement} ; {' and '.join(grouped)}" if markers else requirement
