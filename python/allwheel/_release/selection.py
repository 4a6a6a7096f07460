"""Asks cibuildwheel what it would build, and has it build the wheels that are not ours."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path

from cibuildwheel.__main__ import _compute_platform, detect_errors, detect_warnings
from cibuildwheel.errors import FatalError
from cibuildwheel.options import CommandLineArguments, Options
from cibuildwheel.platforms import ALL_PLATFORM_MODULES, get_build_identifiers

from allwheel._cpu.levels import ARCHS
from allwheel._errors import AllwheelError, InputError
from allwheel._model.target import Target


@dataclass(frozen=True)
class Selection:
    """What a project's configuration and the CIBW_* variables select on this machine."""

    root: Path
    options: Options
    identifiers: list[str]
    warnings: list[str]

    @property
    def ours(self) -> list[Target]:
        """The CPython manylinux targets of this machine's architecture, the oldest first."""
        arch = platform.machine()
        if sys.platform != "linux" or arch not in ARCHS:
            return []
        minors = re.findall(rf"cp3(\w+)-manylinux_{arch}", " ".join(self.identifiers))
        return [Target(f"3.{minor}", arch) for minor in minors]

    @property
    def theirs(self) -> Iterable[list[str]]:
        """The other identifiers, in groups that share a before-all and any abi3 wheel.

        On Linux, that is each platform's container. Elsewhere it is the whole machine.
        """
        ours = [target.identifier for target in self.ours]
        groups: dict[str, list[str]] = {}
        for each in self.identifiers:
            if each not in ours:
                container = each.partition("-")[2] if "linux" in each else ""
                groups.setdefault(container, []).append(each)
        return groups.values()

    def settings_of(self, identifier: str) -> list[object]:
        """All that cibuildwheel is told about one target. Which others it builds is left out."""
        settings = self.options.build_options(identifier)
        return [identifier, vars(settings) | {"globals": settings.test_selector(identifier)}]

    def inputs_of(self, group: list[str]) -> object:
        """All that decides the wheels of one of `theirs`, apart from the project's files."""
        settings = [[self.settings_of(each), self._surroundings_of(each)] for each in group]
        return [self.options.package_dir.relative_to(self.root), settings]

    def _surroundings_of(self, identifier: str) -> object:
        """What else reaches its build: the image as it is now, or this machine's variables."""
        if self.options.platform != "linux":
            return sorted(os.environ.items())
        settings = self.options.build_options(identifier)
        policy, _, arch = identifier.partition("-")[2].partition("_")
        image = getattr(settings, f"{policy}_images")[arch]
        engine = settings.container_engine.name
        try:
            command = [engine, "image", "inspect", "--format={{.Id}}", image]
            return subprocess.run(command, capture_output=True, check=False).stdout
        except FileNotFoundError:
            raise InputError(
                f"cibuildwheel needs {engine} for {identifier}."
                " Install it, or name another engine in CIBW_CONTAINER_ENGINE."
            ) from None

    def build(self, group: list[str], output: Path) -> None:
        """Runs cibuildwheel as the user would, with the other targets skipped."""
        arguments = self.options.command_line_arguments
        command = [sys.executable, "-P", "-m", "cibuildwheel", str(arguments.package_dir)]
        command += [f"--output-dir={output}", f"--config-file={arguments.config_file}"]
        command += [f"--only={arguments.only}"] if arguments.only else []
        others = (each for each in self.identifiers if each not in group)
        skip = " ".join([self.options.globals.build_selector.skip_config, *others])
        variables = {**os.environ, "CIBW_SKIP": skip}
        process = subprocess.Popen(command, cwd=self.root, env=variables, stdout=sys.stderr)
        try:
            # After Ctrl-C, subprocess.call would kill it before it has removed its container.
            process.wait()
        except SystemExit:
            process.terminate()
            raise
        if process.returncode:
            raise AllwheelError(
                f"cibuildwheel failed on {', '.join(group)}; its log is above."
                " Run the release again to go on from there, or leave them out with CIBW_SKIP."
            )


def select(root: Path, package_dir: str, config_file: str, only: str) -> Selection:
    """`config_file` and `only` are cibuildwheel's flags of those names, and may be empty."""
    if config_file and not config_file.startswith("{package}"):
        config_file = str(Path(config_file).absolute())
    arguments = replace(
        CommandLineArguments.defaults(),
        platform=None,
        package_dir=root / package_dir,
        config_file=config_file,
        only=only,
    )
    try:
        with chdir(root):
            options = Options(_compute_platform(arguments), arguments, os.environ)
            chosen = options.globals
            identifiers = get_build_identifiers(
                ALL_PLATFORM_MODULES[options.platform], chosen.build_selector, chosen.architectures
            )
            # Reading them checks them. It keeps them too, with their paths from this folder.
            options.defaults.build_options(None)
            for identifier in identifiers:
                options.build_options(identifier)
            # This raises for a selector in `build` that matches nothing, such as an old Python.
            warnings = list(detect_warnings(options=options))
            if errors := list(detect_errors(options=options, identifiers=identifiers)):
                raise ValueError(" ".join(errors))
    except (FatalError, ValueError) as error:
        raise InputError(f"cibuildwheel refuses the configuration: {error}") from None
    if not (identifiers or chosen.allow_empty):
        raise InputError(
            "cibuildwheel selects nothing to build on this machine."
            " Check build, skip, archs and --only, or set CIBW_ALLOW_EMPTY=1."
        )
    return Selection(root, options, identifiers, warnings)
