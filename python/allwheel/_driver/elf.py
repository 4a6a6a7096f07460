"""What assembling needs to know about a binary, as binutils' readelf tells it.

pyelftools cannot serve here: it needs Python 3.10, and the driver runs under 3.9 too.
"""

from __future__ import annotations

import hashlib
import mmap
import os
import re
from dataclasses import dataclass
from pathlib import Path

from .commands import output_of
from .protocol import ELF_EXECUTABLE, is_loadable

_DEFINED_SYMBOL = re.compile(
    r"(?m)^ *\d+: \w+ +\w+ (FUNC|IFUNC|OBJECT|NOTYPE) +(GLOBAL|WEAK|UNIQUE) +(?:DEFAULT|PROTECTED) +(?:\[.*?\] +)?"
    r"\d+ ([\w.$]+)(?:@@\S+)?$"
)
_FROM_THE_LINKER = re.compile(r"_init|_fini|_+(bss_start|bss_end|edata|etext|end)_*")
_HOOK = re.compile(r"Py(Init|ModExport)U?_\w+")


@dataclass(frozen=True)
class Elf:
    path: Path
    is_executable: bool
    build_id: str
    soname: str
    needed: tuple[str, ...]
    hooks: frozenset[str]
    strong_exports: frozenset[str]
    weak_exports: frozenset[str]
    defines_versions: bool
    glibc: int
    """The newest minor version whose symbols it uses."""

    def fingerprint(self, build_folder: Path) -> str:
        """A hash that ignores the build id and the folder that it was built in."""
        ignored = [os.fsencode(build_folder), *([bytes.fromhex(self.build_id)] if self.build_id else [])]
        digest = hashlib.sha256()
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            gaps = sorted((start, start + len(text)) for text in ignored for start in _places(content, text))
            position = 0
            for start, end in [*gaps, (len(content), len(content))]:
                with memoryview(content) as view:
                    digest.update(view[position:start])
                position = end
        return digest.hexdigest()


def _places(content: mmap.mmap, text: bytes) -> list[int]:
    places = [content.find(text, 0)]
    while places[-1] >= 0:
        places.append(content.find(text, places[-1] + len(text)))
    return places[:-1]


def read_elf(path: Path, arch: str) -> Elf | None:
    with path.open("rb") as file:
        header = file.read(20)
    if not is_loadable(header, arch):
        return None
    text = output_of(["readelf", "-W", "--program-headers", "--dynamic", "--notes", "--dyn-syms", path], os.environ)
    symbols = [(binding, name) for _, binding, name in _DEFINED_SYMBOL.findall(text)]
    hooks = frozenset(name for _, name in symbols if _HOOK.fullmatch(name))
    others = [
        (binding, name) for binding, name in symbols if name not in hooks and not _FROM_THE_LINKER.fullmatch(name)
    ]
    is_program = "Requesting program interpreter" in text or re.search(r"\(FLAGS_1\).* PIE", text)
    return Elf(
        path=path,
        is_executable=header[16] == ELF_EXECUTABLE or bool(is_program and ".so" not in path.name),
        build_id="".join(re.findall(r"Build ID: (\w+)", text)[:1]),
        soname="".join(re.findall(r"\(SONAME\).*?\[(.*)\]", text)),
        needed=tuple(re.findall(r"\(NEEDED\).*?\[(.*)\]", text)),
        hooks=hooks,
        strong_exports=frozenset(name for binding, name in others if binding == "GLOBAL"),
        weak_exports=frozenset(name for binding, name in others if binding != "GLOBAL"),
        defines_versions="(VERDEF)" in text,
        glibc=max(map(int, re.findall(r"@GLIBC_2\.(\d+)", text)), default=0),
    )
