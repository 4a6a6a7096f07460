"""What assembling needs to know about a binary, as binutils' readelf tells it.

pyelftools cannot serve here: it needs Python 3.10, and the driver runs under 3.9 too.
"""

from __future__ import annotations

import ctypes
import hashlib
import mmap
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .commands import output_of
from .protocol import ELF_EXECUTABLE, is_loadable

# In a stripped file, readelf may not know the GNU extensions IFUNC and UNIQUE by name.
_GNU = "<OS specific>: 10"
_SYMBOL = re.compile(
    rf"(?m)^ *\d+: (?P<value>\w+) +\w+ (?P<type>\w+|{_GNU}) +(?P<binding>GLOBAL|WEAK|UNIQUE|{_GNU})"
    r" +(?:DEFAULT|PROTECTED) +(?:\[.*?\] +)?(?P<section>\w+) (?P<name>[^@\s]+)(?P<version>@\S+)?"
)
_FROM_THE_LINKER = re.compile(r"_init|_fini|_+(bss_start|bss_end|edata|etext|end)_*")
_HOOK = re.compile(r"Py(Init|ModExport)U?_\w+")
_VERSION_OF_A_RUNTIME = re.compile(r"@(GLIBC|GLIBCXX|CXXABI|GCC|LIBATOMIC)_")
# What the C++ runtime defines, or every user of its templates. manylinux's compilers link a part
# of it into each binary. As an IFUNC, such a symbol would be asked for by libstdc++ itself, before
# the forwarder can run.
_OF_THE_CXX_RUNTIME = re.compile(
    r"_Z(T[A-Z]|G[VR]|GTt|Thn\d+_|Tv\d+_n\d+_|Z|P|K)*(N[KVRO]*)?(S[tabsiod]|\d+__gnu_|10__cxxabiv1)"
    r"|_ZT[IS][PK]*([a-z]|D[a-z])$|_Z(nw|na|dl|da)"
    r"|__cxa_|__gxx_|_Unwind_|__dynamic_cast$|__once_proxy$"
)


@dataclass(frozen=True)
class Elf:
    """A binary's dynamic section and symbols."""

    path: Path
    is_executable: bool
    has_interpreter: bool
    """It can be run, whatever else it is."""
    has_constructors: bool
    build_id: str
    soname: str
    needed: tuple[str, ...]
    search_path: str
    search_path_is_inherited: bool
    """It is an RPATH, which serves the dependencies' dependencies too, and not a RUNPATH."""
    hooks: frozenset[str]
    strong_exports: frozenset[str]
    weak_exports: frozenset[str]
    variables: frozenset[str]
    thread_locals: frozenset[str]
    """Those of the exports that are variables of each thread."""
    imports: frozenset[str]
    unversioned_imports: frozenset[str]
    """Those that it cannot load without, and that name no library's version."""
    library_imports: frozenset[str]
    """Those that it cannot load without, and that the C and C++ runtimes do not provide."""
    defines_versions: bool
    glibc: int
    """The newest minor version whose symbols it uses."""

    @property
    def exports(self) -> frozenset[str]:
        return self.strong_exports | self.weak_exports

    def version_texts(self) -> set[str]:
        """Its short texts with a dotted number, such as the version of a library inside it."""
        dump = output_of(["readelf", "-W", "--string-dump=.rodata", self.path], os.environ)
        return set(re.findall(r"(?m)^ +\[ *\w+\]  ([ -~]{0,60}\d\.\d[ -~]{0,60})$", dump))

    def fingerprint(self, build_folder: Path) -> str:
        """A hash that ignores the build id and the folder that it was built in."""
        ignored = filter(None, [os.fsencode(build_folder), bytes.fromhex(self.build_id)])
        digest, content, position = hashlib.sha256(), memoryview(_mapped(self.path)), 0
        for gap in re.finditer(b"|".join(map(re.escape, ignored)), content):
            digest.update(content[position : gap.start()])
            position = gap.end()
        digest.update(content[position:])
        return digest.hexdigest()


@cache
def of_the_c_library(symbol: str) -> bool:
    try:
        # libm's handle has libc too.
        ctypes.CDLL("libm.so.6")[symbol]
    except (AttributeError, UnicodeError):
        return False
    return True


def of_the_cxx_runtime(symbol: str) -> bool:
    return bool(_OF_THE_CXX_RUNTIME.match(symbol))


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def holds_any(path: Path, texts: Iterable[bytes]) -> bool:
    """Whether the path is a file with one of these texts in it."""
    if not path.is_file() or not path.stat().st_size:
        return False
    content = _mapped(path)
    return any(content.find(text, 0) >= 0 for text in texts)


def _mapped(path: Path) -> mmap.mmap:
    """A binary can be too large to read into memory."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


def _is_from_a_library(symbol: re.Match[str]) -> bool:
    if version := symbol["version"]:
        return not _VERSION_OF_A_RUNTIME.match(version)
    # Linked without -lm, a function such as fma has no version. A higher level inlines it.
    return not of_the_c_library(symbol["name"])


def _names(symbols: Iterable[re.Match[str]]) -> frozenset[str]:
    return frozenset(each["name"] for each in symbols)


def read_elf(path: Path, arch: str) -> Elf | None:
    """None unless the file is a program or a shared object of this architecture."""
    with path.open("rb") as file:
        header = file.read(20)
    if not is_loadable(header, arch):
        return None
    text = output_of(
        ["readelf", "-W", "--program-headers", "--dynamic", "--notes", "--dyn-syms", path],
        os.environ,
    )
    symbols = list(_SYMBOL.finditer(text))
    imports = [each for each in symbols if each["section"] == "UND"]
    required = [each for each in imports if each["binding"] == "GLOBAL"]
    # With one @, the version is an old one, which no search by name finds.
    # A version's own name has the value 0.
    defined = [
        each
        for each in symbols
        if each["section"] != "UND"
        and (each["version"] or "@@").startswith("@@")
        and (each["section"] != "ABS" or int(each["value"], 16))
    ]
    hooks = _names(each for each in defined if _HOOK.fullmatch(each["name"]))
    exports = [
        each
        for each in defined
        if each["name"] not in hooks and not _FROM_THE_LINKER.fullmatch(each["name"])
    ]
    search_paths = dict(re.findall(r"\((RPATH|RUNPATH)\).*?\[(.*)\]", text))
    # Older linkers do not mark a PIE, but give every program the debugger's entry.
    is_program = header[16] == ELF_EXECUTABLE or re.search(r"\(FLAGS_1\).* PIE|\(DEBUG\)", text)
    return Elf(
        path=path,
        is_executable=bool(is_program),
        has_interpreter="Requesting program interpreter" in text,
        # The compiler's start-up files have one of their own.
        has_constructors=any(
            int(size) > 8 for size in re.findall(r"\(INIT_ARRAYSZ\) +(\d+)", text)
        ),
        build_id="".join(re.findall(r"Build ID: (\w+)", text)[:1]),
        soname="".join(re.findall(r"\(SONAME\).*?\[(.*)\]", text)),
        needed=tuple(re.findall(r"\(NEEDED\).*?\[(.*)\]", text)),
        search_path=search_paths.get("RUNPATH") or search_paths.get("RPATH", ""),
        search_path_is_inherited=list(search_paths) == ["RPATH"],
        hooks=hooks,
        strong_exports=_names(each for each in exports if each["binding"] == "GLOBAL"),
        weak_exports=_names(each for each in exports if each["binding"] != "GLOBAL"),
        variables=_names(each for each in exports if each["type"] in ("OBJECT", "TLS")),
        thread_locals=_names(each for each in exports if each["type"] == "TLS"),
        imports=_names(imports),
        unversioned_imports=_names(
            each for each in required if each["type"] != "TLS" and not each["version"]
        ),
        library_imports=_names(filter(_is_from_a_library, required)),
        # The first definition is the file's own name, which gold writes into every library.
        defines_versions=bool(re.search(r"\(VERDEFNUM\) +(?!1$)\d", text, re.MULTILINE)),
        glibc=max(map(int, re.findall(r"@GLIBC_2\.(\d+)", text)), default=0),
    )
