"""Compiles and links one module for `load()`, and learns from the compiler which files it read."""

import os
import re
import shlex
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pybind11

from allwheel._cpu.levels import Level
from allwheel._csrc import C_SUFFIX, CUDA_SUFFIX
from allwheel._errors import AllwheelError, InputError, UnavailableError
from allwheel._kit import get_include

TYPE_CHECKING = False
if TYPE_CHECKING:
    from allwheel._source.nvcc import Nvcc

_COMMON_FLAGS = ("-O3", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off")


class CompileError(AllwheelError):
    """The sources did not compile, link or import. The message holds the compiler's own words."""


class Recipe(NamedTuple):
    name: str
    sources: tuple[str, ...]
    include_dirs: tuple[str, ...]
    flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    level: Level
    compiler: tuple[str, ...]
    nvcc: "Nvcc | None" = None

    @property
    def compile_flags(self) -> tuple[str, ...]:
        """The user's come last, so that they win."""
        python = (sysconfig.get_path("include"), sysconfig.get_path("platinclude"))
        folders = dict.fromkeys(
            (*self.include_dirs, get_include(), pybind11.get_include(), *python)
        )
        return (
            *_COMMON_FLAGS,
            *self.level.flags,
            *(f"-I{folder}" for folder in folders),
            *self.flags,
        )


def find_compiler() -> tuple[str, ...]:
    program, *arguments = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    # Not shutil.which: importing shutil, with its compressors, would slow every cached load.
    places = (
        [program]
        if os.sep in program
        else [str(Path(folder, program)) for folder in os.get_exec_path()]
    )
    path = next(
        (each for each in places if os.access(each, os.X_OK) and not Path(each).is_dir()), None
    )
    if not path:
        raise UnavailableError(
            f"There is no C++ compiler {program!r}. Install g++ or clang++, or name one in CXX."
        )
    return (path, *arguments)


def find_nvcc(compiler: tuple[str, ...], cuda_flags: tuple[str, ...]) -> "Nvcc":
    from allwheel._source.nvcc import Nvcc

    try:
        return Nvcc(compiler, cuda_flags)
    except OSError as error:
        raise UnavailableError(str(error)) from None
    except ValueError as error:
        raise InputError(str(error)) from None


def nvcc_identity(nvcc: "Nvcc") -> str:
    """What it would run names its version, its host compiler's, every flag, and the GPU that `native` stands for."""
    return re.sub(r'(?m)^#\$ \w+=.*|[^\s"=]*tmpxft_[0-9a-f]+', "", nvcc.dry_run)


def compiler_identity(compiler: tuple[str, ...]) -> str:
    """Its own words, since the program on PATH may be a wrapper that stays the same across upgrades."""
    # Every load() comes here, and importing subprocess takes longer than the compiler does to answer.
    reading, writing = os.pipe()
    with os.fdopen(reading, errors="replace") as output:
        with os.fdopen(writing, "wb"):
            streams = [(os.POSIX_SPAWN_DUP2, writing, 1), (os.POSIX_SPAWN_DUP2, writing, 2)]
            no_input = (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)
            command, environment = [*compiler, "--version"], {**os.environ, "LC_ALL": "C"}
            child = os.posix_spawn(
                compiler[0], command, environment, file_actions=[*streams, no_input]
            )
        said = output.read()
    # A process that ignores SIGCHLD gets no status.
    with suppress(ChildProcessError):
        if os.waitpid(child, 0)[1]:
            raise UnavailableError(
                f"{shlex.join(compiler)} does not run. Repair it or change CXX. It said:\n{said}"
            )
    return said


def build(recipe: Recipe, library: Path) -> list[str]:
    """Writes `library`, with scratch files beside it, and returns every file that went into it."""
    from concurrent.futures import ThreadPoolExecutor

    # pybind11 refuses to bind a class twice, so each build gets a registry of its own and an edit can be loaded.
    own_registry = f'-DPYBIND11_COMPILER_TYPE="_allwheel_{os.urandom(8).hex()}"'
    objects = [library.with_name(f"{number}.o") for number in range(len(recipe.sources))]

    def compile_source(source: str, output: Path) -> list[str]:
        is_c = source.endswith(C_SUFFIX)
        flags = ["-x", "c"] if is_c else ["-std=c++17", own_registry]
        flags += (
            flag
            for flag in recipe.compile_flags
            if not (flag.startswith("-std=") and ("++" in flag) == is_c)
        )
        rule = output.with_suffix(".d")
        _check(
            f"compile {source}",
            [*_compile_command(recipe, flags, source, output), "-MD", "-MT", "_", "-MF", rule],
        )
        return _prerequisites(os.fsdecode(rule.read_bytes()))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        inputs = [
            path for paths in pool.map(compile_source, recipe.sources, objects) for path in paths
        ]
    link_flags = [*recipe.link_flags, *_link_cuda(recipe, objects)]
    _check(
        f"link {recipe.name}",
        [*recipe.compiler, "-shared", *recipe.flags, *objects, *link_flags, "-o", library],
    )
    return sorted({*inputs, *filter(os.path.isfile, recipe.link_flags)})


def _compile_command(recipe: Recipe, flags: list[str], source: str, output: Path) -> list[str]:
    nvcc = recipe.nvcc
    if not (nvcc and source.endswith(CUDA_SUFFIX)):
        return [
            *recipe.compiler,
            *flags,
            *(nvcc.include_flags if nvcc else ()),
            "-c",
            source,
            "-o",
            str(output),
        ]
    try:
        return [*nvcc.compile_command(flags, source, str(output)), "--threads=0"]
    except ValueError as error:
        raise InputError(str(error)) from None


def _link_cuda(recipe: Recipe, objects: list[Path]) -> list[str]:
    """Returns what the module's own link needs."""
    if not (nvcc := recipe.nvcc):
        return []
    # So that a library of the toolkit's, such as cuBLAS, is found at import. The driver's stub must never be.
    folders = [
        flag[2:] for flag in nvcc.link_flags if flag.startswith("-L") and not flag.endswith("stubs")
    ]
    flags = [
        *nvcc.link_flags,
        *(word for folder in folders for word in ("-Xlinker", f"-rpath={folder}")),
    ]
    if not nvcc.links_device_code:
        return flags
    linked = str(objects[0].with_name("device.o"))
    _check(
        f"link the device code of {recipe.name}",
        [*nvcc.device_link_command(list(map(str, objects)), linked)],
    )
    return [linked, *flags]


def _check(action: str, command: list[str | Path]) -> None:
    import subprocess

    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        words = (
            done.stdout.strip()
            or f"The compiler ended with status {done.returncode} and said nothing."
        )
        raise CompileError(f"Could not {action}:\n{words}")


def _prerequisites(rule: str) -> list[str]:
    """The file names in a make rule, without make's escapes."""
    names = re.findall(
        r"(?:\\ |[^ \n])+", rule.replace("\\\n", " ").partition("\n")[0].partition(":")[2]
    )
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in names]
