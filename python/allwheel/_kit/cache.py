"""The `load()` cache.

Each compilation has a folder, named by all that is known before compiling. Which headers matter is
known only afterwards, so the folder holds lists of input files, and each library is named by the
contents of the files on its list. Files appear by rename and never change, so a reader needs no
lock, and a killed writer leaves nothing half done.
"""

import fcntl
import hashlib
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from allwheel._cpu.levels import this_cpu
from allwheel._errors import UnavailableError
from allwheel._kit.compiler import Compilation, build, compiler_identity, nvcc_identity

# What GCC and Clang read from the environment that can change their output.
_COMPILER_VARIABLES = (
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "LD_RUN_PATH",
)


def library_for(compilation: Compilation) -> Path:
    """The compiled module: from the cache, or compiled now."""
    name = f"{compilation.name}-{compilation.level.name}-{_key(compilation)}"
    folder = _cache_root() / "load" / name
    try:
        if library := _find(compilation, folder):
            return library
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return _find(compilation, folder) or _add(compilation, folder)
    except OSError as error:
        raise UnavailableError(
            f"The cache in {folder.parent} cannot be used: {error}."
            " Set ALLWHEEL_CACHE_DIR to a writable folder."
        ) from None


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _cache_root() -> Path:
    """As BuilderSettings.cache_dir, whose imports alone take longer than a cached load may."""
    if chosen := os.environ.get("ALLWHEEL_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "allwheel").absolute()


def _key(compilation: Compilation) -> str:
    """A digest of all that decides the library, except the contents of its input files."""
    nvcc = compilation.nvcc
    command = (compilation.compiler, compilation.compile_flags, compilation.link_flags)
    is_native = any(re.search(r"=native($|\+)", word) for words in command for word in words)
    cpu = this_cpu() if is_native else None
    # Flags can hold relative paths.
    has_flags = compilation.flags or compilation.link_flags or (nvcc and nvcc.cuda_flags)
    return _digest(
        compilation.sources,
        command,
        compiler_identity(compilation.compiler),
        nvcc and (nvcc_identity(nvcc), nvcc.link_flags),
        [os.environ.get(name) for name in _COMPILER_VARIABLES],
        (sys.version, sys.abiflags, os.confstr("CS_GNU_LIBC_VERSION")),
        cpu and (cpu.model, sorted(cpu.flags)),
        Path.cwd() if has_flags else None,
    )


def _library_path(compilation: Compilation, folder: Path, inputs: list[str]) -> Path:
    """Where the library is kept that these input files give, as they are now."""
    contents = hashlib.sha256()
    for path in inputs:
        # pathlib would double the time for these hundreds of small files.
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            content = file.read()
        contents.update(b"%d:" % len(content))
        contents.update(content)
    # A new header in the user's folders can hide one of that name further along the search path.
    names = {path.rpartition("/")[2] for path in inputs}
    searched = sorted(
        {*compilation.include_dirs, *(str(Path(source).parent) for source in compilation.sources)}
    )
    rivals = [sorted(names.intersection(os.listdir(each))) for each in searched]  # noqa: PTH208
    return folder / f"{_digest(inputs, contents.hexdigest(), rivals)}.so"


def _find(compilation: Compilation, folder: Path) -> Path | None:
    for listing in folder.glob("*.inputs"):
        # A list that names a file which is gone belongs to an older source or to another machine.
        with suppress(OSError):
            library = _library_path(
                compilation, folder, os.fsdecode(listing.read_bytes()).split("\0")
            )
            if library.is_file():
                return library
    return None


def _add(compilation: Compilation, folder: Path) -> Path:
    """Compiles the library into the cache. The caller holds the folder's lock."""
    import shutil  # a cached load does without

    for abandoned in folder.glob("scratch-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    # A new name, since the compiler of a killed process may still be writing to the old one.
    scratch = folder / f"scratch-{os.urandom(8).hex()}"
    scratch.mkdir()
    try:
        started = scratch.stat().st_ctime_ns
        built, listing = scratch / "module.so", scratch / "inputs"
        inputs = build(compilation, built)
        library = _settled_path(compilation, folder, inputs, started)
        library = library or folder / f"unsettled-{os.urandom(8).hex()}.so"
        listing.write_bytes(os.fsencode("\0".join(inputs)))
        _publish(built, library)
        _publish(listing, folder / f"{_digest(inputs)}.inputs")
        return library
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _settled_path(
    compilation: Compilation, folder: Path, inputs: list[str], started: int
) -> Path | None:
    """The library's path. None if an input changed during the compile, and so may not match it."""
    with suppress(FileNotFoundError):
        library = _library_path(compilation, folder, inputs)
        if all(Path(path).stat().st_ctime_ns <= started for path in inputs):
            return library
    return None


def _publish(written: Path, final: Path) -> None:
    with written.open("rb") as file:
        os.fsync(file.fileno())
    written.replace(final)
