"""Compiles and links one module for `load()`, and learns which files the compiler read."""

import os
import re
import shlex
import sysconfig
from collections.abc import Sequence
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
    from allwheel._kit.nvcc import Nvcc

_COMMON_FLAGS = ("-O3", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off")


class CompileError(AllwheelError):
    """The sources did not compile, link or import. The message holds the compiler's own words."""


class Compilation(NamedTuple):
    """One module, and all that it is compiled with."""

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
        """The flags for every source. The user's come last, so that they win."""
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
    """The command in CXX, or else c++, with the program's path."""
    program, *arguments = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    # Not shutil.which: importing shutil, with its compressors, would slow every cached load.
    for folder in [""] if os.sep in program else os.get_exec_path():
        path = os.path.join(folder, program)  # noqa: PTH118 (pathlib would drop a leading ./)
        if os.access(path, os.X_OK) and not Path(path).is_dir():
            return (path, *arguments)
    raise UnavailableError(
        f"There is no C++ compiler {program!r}. Install g++ or clang++, or name one in CXX."
    )


def find_nvcc(compiler: tuple[str, ...], cuda_flags: tuple[str, ...]) -> "Nvcc":
    from allwheel._kit.nvcc import Nvcc

    try:
        return Nvcc(compiler, cuda_flags)
    except OSError as error:
        raise UnavailableError(str(error)) from None
    except ValueError as error:
        raise InputError(str(error)) from None


def nvcc_identity(nvcc: "Nvcc") -> str:
    """The commands that nvcc would run, without what differs from run to run.

    They name its version, its host compiler's, every flag, and the GPU that `native` stands for.
    """
    return re.sub(r'(?m)^#\$ \w+=.*|[^\s"=]*tmpxft_[0-9a-f]+', "", nvcc.dry_run)


def compiler_identity(compiler: tuple[str, ...]) -> str:
    """What the compiler says its version is. The file may be a wrapper that outlasts upgrades."""
    # Every load() comes here, and importing subprocess takes longer than the compiler's answer.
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


def build(compilation: Compilation, library: Path) -> list[str]:
    """Writes `library`, with scratch files beside it, and returns every file that went into it."""
    from concurrent.futures import ThreadPoolExecutor

    # pybind11 refuses to bind a class twice. With a registry for each build, an edit can be loaded.
    own_registry = f'-DPYBIND11_COMPILER_TYPE="_allwheel_{os.urandom(8).hex()}"'
    objects = [library.with_name(f"{number}.o") for number in range(len(compilation.sources))]

    def compile_source(source: str, output: Path) -> list[str]:
        is_c = source.endswith(C_SUFFIX)
        flags = ["-x", "c"] if is_c else ["-std=c++17", own_registry]
        for flag in compilation.compile_flags:
            is_for_other_language = flag.startswith("-std=") and ("++" in flag) == is_c
            if not is_for_other_language:
                flags.append(flag)
        rule = output.with_suffix(".d")
        command = _compile_command(compilation, flags, source, str(output))
        _run(f"compile {source}", [*command, "-MD", "-MT", "_", "-MF", rule])
        return _prerequisites(os.fsdecode(rule.read_bytes()))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        inputs = list(pool.map(compile_source, compilation.sources, objects))
    link: list[str | Path] = [
        *compilation.compiler,
        "-shared",
        *compilation.flags,
        *objects,
        *compilation.link_flags,
    ]
    _run(f"link {compilation.name}", [*link, *_link_cuda(compilation, objects), "-o", library])
    return sorted(set(filter(os.path.isfile, compilation.link_flags)).union(*inputs))


def _compile_command(
    compilation: Compilation, flags: list[str], source: str, output: str
) -> list[str]:
    nvcc = compilation.nvcc
    if not (nvcc and source.endswith(CUDA_SUFFIX)):
        cuda_headers = nvcc.include_flags if nvcc else []
        return [*compilation.compiler, *flags, *cuda_headers, "-c", source, "-o", output]
    try:
        return [*nvcc.compile_command(flags, source, output), "--threads=0"]
    except ValueError as error:
        raise InputError(str(error)) from None


def _link_cuda(compilation: Compilation, objects: list[Path]) -> list[str]:
    """Links device code, if it needs that. Returns the flags that the module's own link needs."""
    if not (nvcc := compilation.nvcc):
        return []
    flags = list(nvcc.link_flags)
    # So that a library such as cuBLAS is found at import. The driver's stub must never be.
    for flag in nvcc.link_flags:
        if flag.startswith("-L") and not flag.endswith("stubs"):
            flags += ["-Xlinker", f"-rpath={flag[2:]}"]
    if not nvcc.links_device_code:
        return flags
    linked = str(objects[0].with_name("device.o"))
    command = nvcc.device_link_command(list(map(str, objects)), linked)
    _run(f"link the device code of {compilation.name}", command)
    return [linked, *flags]


def _run(action: str, command: Sequence[str | Path]) -> None:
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
        silence = f"The compiler ended with status {done.returncode} and said nothing."
        raise CompileError(f"Could not {action}:\n{done.stdout.strip() or silence}")


def _prerequisites(rule: str) -> list[str]:
    """The file names in a make rule, without make's escapes."""
    listed = rule.replace("\\\n", " ").partition("\n")[0].partition(":")[2]
    names = re.findall(r"(?:\\ |[^ \n])+", listed)
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in names]
