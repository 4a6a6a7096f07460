"""`allwheel.load()`: from source files to an imported module."""

import importlib.machinery
import importlib.util
import os
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from allwheel._cpu.levels import LEVELS, Level, this_cpu
from allwheel._csrc import CUDA_SUFFIX, SOURCE_SUFFIXES
from allwheel._errors import InputError, UnavailableError
from allwheel._kit.compiler import Compilation, CompileError, find_compiler, find_nvcc

_Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# A library cannot be unloaded, and is initialised only once. So each one's module and submodules
# are kept here, by name.
_loaded: dict[Path, dict[str, ModuleType]] = {}
_import_lock = threading.RLock()


def load(
    name: str,
    sources: _Paths,
    *,
    include_dirs: _Paths = (),
    flags: Iterable[str] = (),
    link_flags: Iterable[str] = (),
    cuda_flags: Iterable[str] = (),
) -> ModuleType:
    """Compiles C++, C and CUDA sources for this CPU's level, and imports the module `name`.

    Nothing is compiled if the cache has the result. `flags` go to the compiler and the linker,
    `link_flags` to the linker only, and `cuda_flags` to nvcc. Raises `CompileError` with the
    compiler's words if the sources are wrong, and another `AllwheelError` if anything else is.
    """
    if sys.platform != "linux":
        raise UnavailableError(
            "allwheel.load() needs Linux, such as WSL 2. On this system, make a project and install"
            " it: 'allwheel init FOLDER --from FILE', then 'pip install ./FOLDER'."
        )
    from allwheel._kit.cache import library_for  # needs fcntl

    if not (name.isidentifier() and name.isascii() and len(name) <= 150):
        raise InputError(
            f"{name!r} cannot name a module. Use the name in the source's PYBIND11_MODULE(name, m)."
        )
    files, cuda_flags = _source_files(sources), _words("cuda_flags", cuda_flags)
    has_cuda = any(file.endswith(CUDA_SUFFIX) for file in files)
    if cuda_flags and not has_cuda:
        raise InputError(
            "cuda_flags are for .cu files, and there is none among the sources. Use flags instead."
        )
    compiler = find_compiler()
    compilation = Compilation(
        name=name,
        sources=files,
        include_dirs=_include_folders(include_dirs),
        flags=_words("flags", flags),
        link_flags=_words("link_flags", link_flags),
        level=_level(),
        compiler=compiler,
        nvcc=find_nvcc(compiler, cuda_flags) if has_cuda else None,
    )
    return _import(name, library_for(compilation))


def _absolute(paths: _Paths) -> tuple[Path, ...]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return tuple(dict.fromkeys(Path(path).absolute() for path in listed))


def _source_files(sources: _Paths) -> tuple[str, ...]:
    paths = _absolute(sources)
    if not paths:
        raise InputError("There are no sources. Give at least one C++ or C file.")
    for path in paths:
        # Path.is_file raises for a long name, such as source text given in place of a path.
        if not os.path.isfile(path):  # noqa: PTH113
            raise InputError(
                f"There is no source file {str(path)[:300]!r}. Give the path of a C++ or C file."
            )
        if path.suffix not in SOURCE_SUFFIXES:
            raise InputError(
                f"{path.name!r} is not a source ({', '.join(SOURCE_SUFFIXES)})."
                " Leave headers out; link_flags takes objects."
            )
    return tuple(map(str, paths))


def _include_folders(include_dirs: _Paths) -> tuple[str, ...]:
    paths = _absolute(include_dirs)
    for path in paths:
        if not path.is_dir():
            raise InputError(f"There is no folder {str(path)!r}. Correct include_dirs.")
    return tuple(map(str, paths))


def _words(argument: str, words: Iterable[str]) -> tuple[str, ...]:
    if isinstance(words, str):
        raise InputError(
            f"{argument} is a list with one item for each flag. Write it as {words.split()!r}."
        )
    return tuple(map(str, words))


def _level() -> Level:
    """This CPU's best level. ALLWHEEL_LEVEL is a ceiling, as it is when a wheel is imported."""
    levels = this_cpu().levels
    if not levels:
        raise UnavailableError(
            "allwheel.load() works on x86_64 and aarch64 only. Build with setuptools instead."
        )
    ceiling = os.environ.get("ALLWHEEL_LEVEL")
    if ceiling and all(level.name != ceiling for level in LEVELS):
        print(
            f"allwheel: ALLWHEEL_LEVEL={ceiling!r} names no level and is ignored.", file=sys.stderr
        )
    return next((level for level in levels if level.name == ceiling), levels[-1])


def _import(name: str, library: Path) -> ModuleType:
    """The library's module, which goes into sys.modules so that pickle finds its classes.

    A module of that name that was imported in the usual way keeps its place there.
    """
    with _import_lock:
        # Set aside, or pybind11 would add the new functions to the old submodules.
        before = _take_from_sys_modules(name)
        try:
            if library not in _loaded:
                module = _initialise(name, library)
                _loaded[library] = {**_take_from_sys_modules(name), name: module}
        finally:
            is_ours = name not in before or any(
                before[name] is modules.get(name) for modules in _loaded.values()
            )
            sys.modules.update(_loaded.get(library, before) if is_ours else before)
        return _loaded[library][name]


def _take_from_sys_modules(name: str) -> dict[str, ModuleType]:
    return {
        each: sys.modules.pop(each) for each in list(sys.modules) if each.partition(".")[0] == name
    }


def _initialise(name: str, library: Path) -> ModuleType:
    # pybind11 hands back the first module that it made for a name, so each library gets its own.
    loader = importlib.machinery.ExtensionFileLoader(
        f"_allwheel_{library.parent.name}_{library.stem}.{name}", str(library)
    )
    spec = importlib.util.spec_from_file_location(loader.name, library, loader=loader)
    assert spec is not None
    try:
        module = importlib.util.module_from_spec(spec)
        module.__name__, module.__package__ = name, ""
        loader.exec_module(module)
    except ImportError as error:
        advice = ""
        if f"PyInit_{name}" in str(error):
            advice = (
                " The name given to load() must be the one in the source:"
                f" PYBIND11_MODULE({name}, m)."
            )
        elif "undefined symbol" in str(error):
            advice = " Add the source that defines it, or its library to link_flags."
        raise CompileError(
            f"{name} compiled, but importing it failed: {str(error).rstrip('.')}.{advice}"
        ) from error
    module.__spec__ = importlib.util.spec_from_file_location(name, library)
    return module
