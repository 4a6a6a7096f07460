"""Stands in for a compiler: gives the command its level's flags, runs it, and records what happened.

It starts once for each compile. Importing re, json, shutil, hashlib and subprocess would triple its cost, so a plain
compile does without them.
"""

from __future__ import annotations

import fcntl
import itertools
import marshal
import os
import sys
import time
from _blake2 import blake2b

from .arguments import Command, expand_response_files, fitted
from .machine_flags import KEPT, features_in_macros, level_flags_beside, reconcile, reconcile_rust

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHIM_FOLDER = "allwheel-shims"
_FREE_CONTRACTION = ("-ffp-contract=", "-ffast-math", "-Ofast", "-ffp-model=")
# Set while a compiler runs. rustc calls cc to link, which must not wait for a second slot.
_ABOVE_IN_PARENT = "_ALLWHEEL_SHIM_ABOVE"


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        config = marshal.load(file)
    name, arguments = sys.argv[2], sys.argv[3:]
    sys.exit(run_rustc(config, arguments) if name == "rustc" else run_compiler(config, name, arguments))


class Rewrite:
    """One compile's flags, and the list of what was changed."""

    def __init__(self, config: dict[str, Any], compiler: str) -> None:
        self.config = config
        self.compiler = compiler
        self.changes: list[tuple[str, str]] = []

    def add(self, *flags: str) -> list[str]:
        self.changes += [("added", flag) for flag in flags]
        return list(flags)

    def apply(self, flag: str, action: str, replacement: str | None) -> list[str]:
        if flag in self.config["drop_flags"]:
            action, replacement = "dropped", None
        if action:
            self.changes.append((action, flag))
        return [replacement] if replacement else []

    @property
    def above(self) -> list[str]:
        return [flag for action, flag in self.changes if action == KEPT]

    def ask(self, arguments: list[str]) -> str | None:
        """The compiler's answer, remembered for the whole build."""
        note = os.path.join(self.config["probes"], _digest(self.compiler, *arguments))
        if not os.path.exists(note):
            import subprocess

            done = subprocess.run([self.compiler, *arguments], capture_output=True, stdin=subprocess.DEVNULL)
            with open(f"{note}.{os.getpid()}", "wb") as file:
                file.write(b"" if done.returncode else done.stdout)
            os.replace(file.name, note)
        with open(note, errors="replace") as text:
            return text.read() or None

    def macros(self, flags: list[str]) -> str | None:
        return self.ask([*flags, "-dM", "-E", "-x", "c", os.devnull])

    def c_features(self, flags: list[str]) -> frozenset[str] | None:
        definitions = self.macros(flags)
        return features_in_macros(definitions) if definitions else None

    def rust_features(self, flags: list[str]) -> frozenset[str] | None:
        settings = self.ask([*flags, "--print", "cfg"]) or ""
        return frozenset(line.split('"')[1] for line in settings.split() if line.startswith("target_feature=")) or None


def run_compiler(config: dict[str, Any], name: str, given: list[str]) -> int:
    # A compiler that is itself a script may call another by name; that call is not the project's.
    folders = [folder for folder in os.get_exec_path() if os.path.basename(folder) != SHIM_FOLDER]
    os.environ["PATH"] = os.pathsep.join(folders)
    compiler = _find(name, folders)
    if not compiler:
        print(f"{name}: command not found", file=sys.stderr)
        return 127
    command = Command(expand_response_files(given))
    if "-m32" in command.flags or not command.target.startswith(config["arch"] if command.target else ""):
        os.execv(compiler, [compiler, *given])

    rewrite = Rewrite(config, compiler)
    arguments = _machine_arguments(rewrite, command)
    if not command.generates_code:
        os.execv(compiler, [compiler, *arguments, *_kit_headers(config, command)])

    is_clang = "__clang__" in (rewrite.macros(config["flags"]) or "")
    debug = _project_wants_debug(config, command)
    profile = [] if is_clang else _profile_flags(rewrite, command)
    arguments = [*_leading_flags(rewrite, command, is_clang), *arguments, *_kit_headers(config, command)]
    arguments += [*_debug_flags(rewrite, command, debug), *profile]
    arguments += ["-Wl,--build-id=sha1"] if command.links and "-r" not in command.flags else []

    scratch = os.path.join(config["scratch"], str(os.getpid()))
    launcher = _cache_launcher(config, command, arguments, scratch)
    status = _run_in_slot(config, [*launcher, compiler, *fitted(arguments, f"{scratch}.rsp")], rewrite.above)
    build_id = _finish_link(config, command) if command.links and not status else ""
    _record(
        rewrite,
        status,
        command.sources,
        inputs=[os.path.abspath(each) for each in command.inputs] if command.links else [],
        outputs=[os.path.abspath(each) for each in command.outputs],
        build_id=build_id,
        profiled=any(flag.startswith("-fprofile-use") for flag in profile),
    )
    return status


def _find(name: str, folders: list[str]) -> str | None:
    """Passes over ccache's links, which would cache the compile under the wrong flags."""
    paths = (os.path.join(folder, name) for folder in folders)
    programs = (path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK))
    return next((path for path in programs if os.path.basename(os.path.realpath(path)) != "ccache"), None)


def _machine_arguments(rewrite: Rewrite, command: Command) -> list[str]:
    config = rewrite.config
    arguments: list[str] = []
    passed_on: list[str] = []
    for position, argument in enumerate(command.arguments):
        if position not in command.options:
            arguments.append(argument)
            continue
        if argument.startswith("-march=") and argument in config["python_flags"]:
            # It describes the machine that Python was built for, and not what the project needs.
            kept = rewrite.apply(argument, "replaced", None)
        elif config["debug_symbols"] and argument in ("-s", "-Wl,-s", "-Wl,--strip-all", "-Wl,--strip-debug"):
            kept = rewrite.apply(argument, "dropped", None)
        else:
            kept = rewrite.apply(argument, *reconcile(argument, config["flags"], rewrite.c_features))
        arguments += kept
        passed_on += kept
    # First, so that the project's own -mno-... still wins.
    return [*rewrite.add(*level_flags_beside(passed_on, config["flags"])), *arguments]


def _leading_flags(rewrite: Rewrite, command: Command, is_clang: bool) -> list[str]:
    flags = ["-Qunused-arguments"] if is_clang else []
    flags += [f"-ffile-prefix-map={old}={new}" for old, new in rewrite.config["prefixes"]]
    stated = command.flags - set(rewrite.config["drop_flags"])
    if not rewrite.config["fp_contract"] and not any(flag.startswith(_FREE_CONTRACTION) for flag in stated):
        flags += rewrite.add("-ffp-contract=off")
    return flags


def _kit_headers(config: dict[str, Any], command: Command) -> list[str]:
    is_cxx = any(source.endswith((".cpp", ".cc", ".cxx", ".C", ".c++")) for source in command.sources)
    return ["-idirafter", config["include"]] if is_cxx else []


def _project_wants_debug(config: dict[str, Any], command: Command) -> bool:
    if command.links and not command.sources:
        return any(os.path.exists(_debug_mark(config, name)) for name in command.inputs)
    flags = [flag for flag in command.options.values() if flag not in config["drop_flags"]]
    asked = list(filter(_asks_for_debug, flags))
    # setuptools passes on the -g that Python itself was built with.
    inherited = list(filter(_asks_for_debug, config["python_flags"]))
    from_python = command.flags.issuperset(flag for flag in config["python_flags"] if flag[:2] in ("-g", "-O", "-D"))
    last = next((flag for flag in reversed(flags) if flag == "-g0" or _asks_for_debug(flag)), "")
    wanted = last != "-g0" and len(asked) > (len(inherited) if from_python else 0)
    for output in command.outputs if wanted else []:
        os.close(os.open(_debug_mark(config, output), os.O_CREAT))
    return wanted


def _asks_for_debug(flag: str) -> bool:
    return flag in ("-g", "-g1", "-g2", "-g3", "-gline-tables-only") or flag.startswith(("-ggdb", "-gdwarf"))


def _debug_mark(config: dict[str, Any], name: str) -> str:
    return os.path.join(config["scratch"], _digest(os.path.abspath(name)))


def _debug_flags(rewrite: Rewrite, command: Command, project_wants_debug: bool) -> list[str]:
    if rewrite.config["debug_symbols"]:
        return rewrite.add("-g")
    if project_wants_debug:
        return []
    return rewrite.add("-g0", *(["-s"] if command.links and "-shared" in command.flags else []))


def _profile_flags(rewrite: Rewrite, command: Command) -> list[str]:
    phase = rewrite.config["profile"]
    # A folder for each compile shows whether training reached it.
    folder = os.path.join(rewrite.config["profiles"], _digest(*map(os.path.abspath, command.outputs)))
    if phase == "generate":
        return [f"-fprofile-generate={folder}"]
    if phase != "use" or not command.sources or not os.path.isdir(folder):
        return []
    rewrite.add("-fprofile-use")
    # Partial training keeps code that training missed optimised for speed. Correction allows for threads.
    return [f"-fprofile-use={folder}", "-fprofile-partial-training", "-fprofile-correction", "-Werror=missing-profile"]


def _cache_launcher(config: dict[str, Any], command: Command, arguments: list[str], scratch: str) -> list[str]:
    if not config["ccache"] or config["profile"] or command.links:
        return []
    for name in [name for name in os.environ if name.startswith("CCACHE_")]:
        del os.environ[name]
    os.environ.update(config["ccache_variables"])
    if not any(flag.startswith(("-M", "-Wp,-M")) for flag in command.flags):
        # With a list of headers from the compile itself, a miss needs no extra run of the preprocessor.
        arguments += ["-MD", "-MF", f"{scratch}.d"] if all(_is_c(source) for source in command.sources) else []
    return [config["ccache"]]


def _is_c(source: str) -> bool:
    return source.endswith((".c", ".cpp", ".cc", ".cxx"))


def _finish_link(config: dict[str, Any], command: Command) -> str:
    """Returns the build id, which identifies the file however it is later renamed, stripped or patched."""
    import subprocess

    output = command.outputs[0]
    if not os.path.isfile(output):
        return ""
    notes = subprocess.run(["readelf", "-n", output], capture_output=True, env={**os.environ, "LC_ALL": "C"}).stdout
    build_id = notes.partition(b"Build ID: ")[2].partition(b"\n")[0].decode()
    if build_id and config["debug_symbols"] and "-shared" in command.flags:
        # Now, because binutils can damage a file that patchelf has changed.
        subprocess.run(["objcopy", "--only-keep-debug", output, os.path.join(config["symbols"], build_id)], check=True)
        subprocess.run(["strip", output], check=True)
    return build_id


def run_rustc(config: dict[str, Any], given: list[str]) -> int:
    compiler = given[0]
    arguments: list[str] = []
    for argument in expand_response_files(given[1:]):
        if arguments and arguments[-1] in ("-C", "--codegen"):
            arguments[-1] = f"-C{argument}"
        else:
            arguments.append(argument)
    if "--crate-name" not in arguments:
        os.execvp(compiler, given)

    rewrite = Rewrite(config, compiler)
    flags = config["rust_flags"]
    kept = [new for old in arguments for new in rewrite.apply(old, *reconcile_rust(old, flags, rewrite.rust_features))]
    kept += [f"--remap-path-prefix={old}={new}" for old, new in config["prefixes"]]
    kept += rewrite.add("-Cdebuginfo=2", "-Cstrip=none") if config["debug_symbols"] else []
    status = _run_in_slot(config, [compiler, *rewrite.add(*flags), *kept], rewrite.above)
    sources = [argument for argument in arguments if argument.endswith(".rs")]
    if sources:
        _record(rewrite, status, sources)
    return status


def _run_in_slot(config: dict[str, Any], command: list[str], above: list[str]) -> int:
    """All levels' builds share a few slots, so together they fill the cores without exhausting the memory."""
    if _ABOVE_IN_PARENT not in os.environ:
        _take_slot(config["slots"], config["slot_count"])
    # Inherited descriptors stay open: make and cargo pass their job servers that way.
    status = os.spawnvpe(os.P_WAIT, command[0], command, {**os.environ, _ABOVE_IN_PARENT: " ".join(above)})
    return status if status >= 0 else 128 - status


def _take_slot(folder: str, count: int) -> None:
    """The lock lasts until this process ends. Only the head of the queue polls."""
    with open(os.path.join(folder, "queue"), "wb") as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        slots = [os.open(os.path.join(folder, str(number)), os.O_CREAT | os.O_WRONLY) for number in range(count)]
        for attempt in itertools.count(1):
            for slot in slots:
                try:
                    fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return
                except BlockingIOError:
                    continue
            time.sleep(min(attempt / 1000, 0.1))


def _record(rewrite: Rewrite, status: int, sources: list[str], **more: object) -> None:
    record = {
        "compiler": rewrite.compiler,
        "ok": not status,
        "sources": [os.path.abspath(source) for source in sources],
        "changes": rewrite.changes,
        "above": rewrite.above if sources else os.environ.get(_ABOVE_IN_PARENT, "").split(),
        **more,
    }
    with open(rewrite.config["records"], "ab", buffering=0) as file:
        file.write(marshal.dumps(record))


def _digest(*texts: str) -> str:
    return blake2b(os.fsencode("\0".join(texts)), digest_size=10).hexdigest()
