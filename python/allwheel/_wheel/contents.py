"""Compares a rebuild with the published wheel: an optional library that is missing seldom fails a build."""

import re
import shlex
import zipfile
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from allwheel._cpu.levels import ARCHS, LEVELS
from allwheel._errors import BuildError
from allwheel._model.manifest import installed_path
from allwheel._model.options import Options
from allwheel._model.wording import listed

# Earlier releases named their variants lib-LEVEL.NAME.
_NOT_A_FEATURE = re.compile(r"(^|/)(tests?/|lib-(x86_64|aarch64)_\w+\.)|^[^/]+\.(dist-info|data)/")
_VARIANT_ENDINGS = tuple(f".{level.name}" for level in LEVELS)
_MODULE = re.compile(r"(.+)\.(?:cpython-[^./]+|abi3t?)\.so")
_LIBRARY = re.compile(r"(lib.+?)(?:[.-]\d+(?:\.\d+)*)?\.so(?:\.\w+)*")
_AUDITWHEELS_HASH = re.compile(r"-[0-9a-f]{8}(?=[.-])")
_NAMED_IN_A_MESSAGE = 20


def contents_of(wheel: Path) -> set[str]:
    with zipfile.ZipFile(wheel) as archive:
        return parts_among(archive.namelist())


def parts_among(names: Iterable[str]) -> set[str]:
    """Modules as pkg/a.py or pkg/_b.so, and libraries as libc.so: without tags, hashes and versions."""
    parts = set()
    for name in map(installed_path, names):
        if _NOT_A_FEATURE.search(name) or name.endswith(_VARIANT_ENDINGS):
            continue
        if module := _MODULE.fullmatch(name):
            parts.add(f"{module[1]}.so")
        elif library := _LIBRARY.fullmatch(_AUDITWHEELS_HASH.sub("", PurePosixPath(name).name)):
            parts.add(f"{library[1]}.so")
        elif name.endswith((".py", ".so")):
            parts.add(name)
    return parts


def as_option(by_arch: Mapping[str, set[str]]) -> list[str]:
    """The value of must-contain. A part that not every architecture has is written ARCH:PART."""
    common = set.intersection(*by_arch.values())
    return [*sorted(common), *(f"{arch}:{part}" for arch, parts in by_arch.items() for part in sorted(parts - common))]


def check_contents(wheel: Path, options: Options, arch: str) -> list[str]:
    """Raises BuildError for a loss that the user has not accepted. Returns a warning for those accepted."""
    wanted = {part.removeprefix(f"{arch}:") for part in options.must_contain}
    wanted = {part for part in wanted if part.partition(":")[0] not in ARCHS}
    present = contents_of(wheel)
    present |= {f"{part.removesuffix('.so')}.py" for part in present}
    lost = sorted(wanted - present, key=lambda part: (part.endswith(".py"), part))
    refused = [part for part in lost if not any(fnmatchcase(part, pattern) for pattern in options.accept_loss)]
    if refused:
        lacking = listed(refused, _NAMED_IN_A_MESSAGE)
        raise BuildError(
            f"the rebuild lacks what the published wheel has: {lacking}. A library was probably missing "
            "or too old when it was built: install it with system-packages or before-all. To do without them, "
            f"accept each by name or pattern, as in --accept-loss {shlex.quote(refused[0])}.",
            stage="audit",
        )
    accepted = f"As accepted, the wheel lacks what the published one has: {listed(lost, _NAMED_IN_A_MESSAGE)}."
    return [accepted] if lost else []
