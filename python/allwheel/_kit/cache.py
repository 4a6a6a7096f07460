"""The `load()` cache.

Each recipe has a folder, named by all that is known before compiling. Which headers matter is known only afterwards,
so the folder holds lists of input files, and each library is named by the contents of the files on its list.
Files appear by rename and never change, so a reader needs no lock and a killed writer leaves nothing half done.
"""

import fcntl
import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from allwheel._cpu.levels import this_cpu
from allwheel._errors import UnavailableError
from allwheel._kit.compiler import Recipe, build, compiler_identity, nvcc_identity

# What GCC and Clang read from the environment that can change their output.
_COMPILER_VARIABLES = (
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "LD_RUN_PATH",
)


def library_for(recipe: Recipe) -> Path:
    """The compiled module: from the cache, or compiled now."""
    folder = _cache_root() / "load" / f"{recipe.name}-{recipe.level.name}-{_recipe_key(recipe)}"
    try:
        if library := _find(recipe, folder):
            return library
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return _find(recipe, folder) or _add(recipe, folder)
    except OSError as error:
        raise UnavailableError(
            f"The cache in {folder.parent} cannot be used: {error}. Set ALLWHEEL_CACHE_DIR to a"
            " writable folder."
        ) from None


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _cache_root() -> Path:
    """As BuilderSettings.cache_dir, whose imports alone take longer than a cached load may."""
    if chosen := os.environ.get("ALLWHEEL_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "allwheel").absolute()


def _recipe_key(recipe: Recipe) -> str:
    words = (*recipe.compiler, *recipe.compile_flags, *recipe.link_flags)
    cpu = (
        this_cpu()
        if any(word.endswith("=native") or "=native+" in word for word in words)
        else None
    )
    return _digest(
        recipe.sources,
        (recipe.compiler, recipe.compile_flags, recipe.link_flags),
        compiler_identity(recipe.compiler),
        recipe.nvcc and (nvcc_identity(recipe.nvcc), recipe.nvcc.link_flags),
        [os.environ.get(name) for name in _COMPILER_VARIABLES],
        (sys.version, sys.abiflags, os.confstr("CS_GNU_LIBC_VERSION")),
        cpu and (cpu.model, sorted(cpu.flags)),
        # Flags can hold relative paths.
        (
            Path.cwd()
            if recipe.flags or recipe.link_flags or (recipe.nvcc and recipe.nvcc.cuda_flags)
            else None
        ),
    )


def _library_path(recipe: Recipe, folder: Path, inputs: list[str]) -> Path:
    contents = hashlib.sha256()
    for path in inputs:
        # pathlib would double the time for these hundreds of small files.
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            content = file.read()
        contents.update(b"%d:" % len(content))
        contents.update(content)
    # A new header in the user's folders can hide one of the same name that was found further along the path.
    names = {path.rpartition("/")[2] for path in inputs}
    searched = sorted(
        {*recipe.include_dirs, *(str(Path(source).parent) for source in recipe.sources)}
    )
    rivals = [sorted(names.intersection(os.listdir(each))) for each in searched]  # noqa: PTH208
    return folder / f"{_digest(inputs, contents.hexdigest(), rivals)}.so"


def _find(recipe: Recipe, folder: Path) -> Path | None:
    for listing in folder.glob("*.inputs"):
        # A list that names a file which is gone belongs to an older source or to another machine.
        with suppress(OSError):
            library = _library_path(recipe, folder, os.fsdecode(listing.read_bytes()).split("\0"))
            if library.is_file():
                return library
    return None


def _add(recipe: Recipe, folder: Path) -> Path:
    import shutil  # a cached load does without

    for abandoned in folder.glob("scratch-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    # A new name, since the compiler of a killed process may still be writing to the old one.
    scratch = folder / f"scratch-{os.urandom(8).hex()}"
    scratch.mkdir()
    try:
        started = scratch.stat().st_ctime_ns
        built, listing = scratch / "module.so", scratch / "inputs"
        inputs = build(recipe, built)
        library = (
            _settled_path(recipe, folder, inputs, started)
            or folder / f"unsettled-{os.urandom(8).hex()}.so"
        )
        listing.write_bytes(os.fsencode("\0".join(inputs)))
        _publish(built, library)
        _publish(listing, folder / f"{_digest(inputs)}.inputs")
        return library
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _settled_path(recipe: Recipe, folder: Path, inputs: list[str], started: int) -> Path | None:
    """None if an input changed during the compile: the library may then not match what the files now hold."""
    with suppress(FileNotFoundError):
        library = _library_path(recipe, folder, inputs)
        if all(Path(path).stat().st_ctime_ns <= started for path in inputs):
            return library
    return None


def _publish(written: Path, final: Path) -> None:
    with written.open("rb") as file:
        os.fsync(file.fileno())
    written.replace(final)
