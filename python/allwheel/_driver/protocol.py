"""What the driver is told to do, and where things lie in the runner."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class LevelPlan:
    name: str
    index: int
    """Its place among its architecture's levels."""
    flags: list[str]
    rust_flags: list[str]
    runs: bool
    named: bool
    """Asked for by name, so never left out."""
    qemu_cpu: str | None
    force_under_qemu: bool
    """Its emulated CPU runs a higher level too."""


@dataclass(frozen=True)
class Plan:
    root: str
    project_folder: str
    arch: str
    identifier: str
    levels: list[LevelPlan]
    level_count: int
    baseline_flags: list[str]
    emulated_machine: bool = False
    emulation_seconds: float = 0
    variables: dict[str, str] = field(default_factory=dict)
    """The operator's index and proxy."""
    cache_folder: str = ""
    cache_limit: int = 0
    cache_downloads: bool = False
    build_key: str = ""
    """Stands for the source, the options and the image. Empty if an earlier build must not be reused."""
    read_cache: bool = True

    package_dir: str = ""
    build_requires: list[str] = field(default_factory=list)
    build_backend: str = ""
    backend_path: list[str] = field(default_factory=list)
    config_settings: list[str] = field(default_factory=list)
    environment: str = ""
    before_all: str = ""
    before_build: str = ""
    drop_flags: list[str] = field(default_factory=list)
    fp_contract: bool = False
    debug_symbols: bool = False
    pgo: bool = False

    before_test: str = ""
    test_command: str = ""
    compare_command: str = ""
    benchmark_command: str = ""
    test_requires: list[str] = field(default_factory=list)
    test_extras: list[str] = field(default_factory=list)
    test_sources: list[str] = field(default_factory=list)
    emulated_tests: bool = True

    @classmethod
    def load(cls, path: Path) -> Plan:
        values = json.loads(path.read_bytes())
        return cls(**{**values, "levels": [LevelPlan(**level) for level in values["levels"]]})

    @property
    def kit(self) -> Path:
        """The driver, the plan, the forwarder's sources and the tools that were copied in."""
        return Path(self.root, "kit")

    @property
    def project(self) -> Path:
        return Path(self.project_folder)

    @property
    def work(self) -> Path:
        """Removed when the build ends."""
        return Path(self.root, "work")

    @property
    def bundle(self) -> Path:
        return Path(self.root, "bundle.zip")

    @property
    def inbox(self) -> Path:
        """The wheel to verify, with a list of its binaries."""
        return Path(self.root, "inbox")

    def folder_of(self, level: LevelPlan) -> Path:
        # Names of one length, so that a path compiled into a binary does not shift what follows it.
        return self.work / f"level{level.index}"

    def expand(self, text: str, project: Path | None = None, wheel: Path | None = None) -> str:
        project = project or self.project
        values = {"project": project, "package": project / self.package_dir, "wheel": wheel}
        return re.sub(r"(?<!\$)\{(project|package|wheel)\}", lambda found: str(values[found[1]] or found[0]), text)
