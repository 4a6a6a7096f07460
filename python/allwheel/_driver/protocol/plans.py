"""What the host asks of the driver. A plan travels as a file of JSON, which the driver trusts."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

from .events import Finding
from .stored import Binary

Phase = Literal[
    "build",
    "sealed-task",
    "before-all",
    "set-up-tests",
    "verify",
    "check",
    "install-application",
    "measure-application",
]
_Plan = TypeVar("_Plan", bound="PlanFile")
# No variable, level or file that a plan names can be called this.
_CLASS_KEY = "=class"


def to_json(value: object) -> str:
    """JSON in which each dataclass carries the name of its class."""
    return json.dumps(value, default=lambda each: {_CLASS_KEY: type(each).__name__, **vars(each)})


def from_json(text: bytes, classes: dict[str, Any]) -> Any:
    """The reverse of `to_json`. `classes` has the dataclasses by name."""

    def revive(values: dict[str, Any]) -> Any:
        return classes[values.pop(_CLASS_KEY)](**values) if _CLASS_KEY in values else values

    return json.loads(text, object_hook=revive)


class PlanFile:
    """A plan with a file of its own."""

    FILE: ClassVar[str]

    def save(self, folder: Path) -> None:
        (folder / self.FILE).write_text(to_json(self))

    @classmethod
    def load(cls: type[_Plan], folder: Path) -> _Plan:
        plan: _Plan = from_json((folder / cls.FILE).read_bytes(), globals())
        return plan


@dataclass(frozen=True)
class SystemPackage:
    """A library or tool to install with the image's package manager."""

    name: str
    choices: dict[str, list[list[str]]]
    """For apt and for dnf. Of each list, the first that exists is installed."""
    required: bool
    """An option names it, so the job fails without it."""
    module: str = ""
    """What pkg-config calls it."""


@dataclass(frozen=True)
class RustPlan:
    """The Rust toolchain that a project needs."""

    package: SystemPackage
    oldest: list[int]
    """The version that the crates in the source need."""
    is_pinned: bool


@dataclass(frozen=True)
class Workspace:
    """Where things lie in the runner, and what holds for every command there."""

    root: str
    project_folder: str
    package_dir: str
    arch: str
    identifier: str
    """cibuildwheel's name for the target."""
    environment: str
    before_all: str
    variables: dict[str, str]
    """The operator's index and proxy."""
    cache_folder: str
    cache_limit: int
    cache_downloads: bool
    in_container: bool = False
    system_packages: list[SystemPackage] = field(default_factory=list)
    """Always empty on the host."""
    pins: list[str] = field(default_factory=list)
    """Constraints on every install."""
    may_use_cuda: bool = False
    install_nvcc: bool = False
    """Only on request: with CUDA optional, an nvcc that nobody asked for would change the wheel."""

    @property
    def toolbox(self) -> Path:
        """The driver, the C sources and the programs that were copied in."""
        return Path(self.root, "toolbox")

    @property
    def project(self) -> Path:
        return Path(self.project_folder)

    @property
    def work(self) -> Path:
        """Removed when the build phase ends."""
        return Path(self.root, "work")

    @property
    def handover(self) -> Path:
        """The build phase's result: an uncompressed zip of facts.json, wheel/ and symbols/."""
        return Path(self.root, "handover.zip")

    @property
    def inbox(self) -> Path:
        """The wheel to verify, and its `VerifyInput`."""
        return Path(self.root, "inbox")

    @property
    def sealed_inputs(self) -> Path:
        """The workload, and an application's wheels. Only the sealed container has them."""
        return Path(self.root, "sealed_inputs")

    @property
    def benchmark_environments(self) -> Path:
        """The environments that benchmark-command runs in."""
        return self.work / "benchmark"

    @property
    def workload(self) -> Path:
        return self.sealed_inputs / "workload"

    @property
    def task_archive(self) -> Path:
        """A zip of what the build wants run in the sealed container."""
        return Path(self.root, "task.zip")

    @property
    def reply_archive(self) -> Path:
        """A zip of the times and profiles that come back."""
        return Path(self.root, "reply.zip")

    @property
    def reply_marker(self) -> Path:
        """Appears once the reply is whole."""
        return Path(self.root, "replied")

    @property
    def published(self) -> Path:
        """The folder of the published wheel, if the job has one."""
        return self.inbox / "published"

    @property
    def ordinary(self) -> Path:
        """The folder of the lowest level's wheel before assembling, if the job built it."""
        return Path(self.root, "ordinary")

    def folder_of(self, level: LevelPlan) -> Path:
        # Names of one length, so that a path compiled into a binary shifts nothing after it.
        return self.work / f"level{level.index}"

    def expand(self, text: str, project: Path | None = None, wheel: Path | None = None) -> str:
        """As in cibuildwheel, #{project} stands for the text {project}."""
        project = project or self.project
        values = {"project": project, "package": project / self.package_dir, "wheel": wheel}

        def value_of(found: re.Match[str]) -> str:
            escape, value = found[1], values[found[2]]
            return found[0] if not value else found[0][1:] if escape else str(value)

        return re.sub(r"(#?)(?<!\$)\{(project|package|wheel)\}", value_of, text)


@dataclass(frozen=True)
class LevelPlan:
    """How to compile for one CPU level, and where to run the result."""

    name: str
    index: int
    """Its place among its architecture's levels."""
    flags: list[str]
    rust_flags: list[str]
    macros: list[str]
    """What a C compiler defines for its features."""
    runs: bool
    named: bool
    """Asked for by name, so never left out."""
    qemu_cpu: str | None
    force_under_qemu: bool
    """Its emulated CPU runs a higher level too."""
    newer_cpus: dict[str, str] = field(default_factory=dict)
    """The emulated CPUs of the levels above it, shipped or not, by level."""


@dataclass(frozen=True)
class VerifyPlan:
    """How a wheel is installed and run."""

    workspace: Workspace
    levels: list[LevelPlan]
    before_test: str
    test_command: str
    compare_command: str
    test_requires: list[str]
    benchmark_requires: list[str]
    test_extras: list[str]
    test_sources: list[str]
    emulated_tests: bool
    emulation_seconds: float
    found_test_seconds: float
    accept: list[str]
    """As the option has it, with all that the other options accept."""
    fallback: dict[str, Any] = field(default_factory=dict)
    """The fields that an sdist's cibuildwheel configuration set, with their values without it."""

    def without_inherited_tests(self) -> VerifyPlan:
        return replace(self, **self.fallback, fallback={})

    @property
    def named_levels(self) -> list[str]:
        return [level.name for level in self.levels if level.named]

    def accepts(self, finding: Finding) -> bool:
        return any(map(finding.matches, self.accept))


@dataclass(frozen=True)
class FloorRule:
    """Lets a wheel start above the baseline, if the project's own flags ask for that."""

    highest: str
    """The highest level to start at."""
    is_published: bool
    """The published wheel needs that level. Otherwise our own ordinary wheel is the reference."""
    signs: dict[str, list[str]]
    """By level, lowest first: the C macros and Rust features which show that flags ask for it."""


@dataclass(frozen=True)
class Suite:
    """Tests that were found, in the terms of test-command, test-sources and test-requires."""

    command: str
    """It ends with pytest's arguments."""
    sources: list[str]
    requires: list[str]


@dataclass(frozen=True)
class BuildPlan(PlanFile):
    """How to build the levels and assemble them."""

    FILE = "build-plan.json"

    verify: VerifyPlan
    """Timing and training install each level's wheel as the tests will."""
    requires: list[str]
    backend: str
    backend_path: list[str]
    config_settings: list[str]
    before_build: str
    benchmark_command: str
    drop_flags: list[str]
    keep_baseline: list[str]
    exclude_libraries: list[str]
    fp_contract: bool
    debug_symbols: bool
    pgo: bool
    platform_tag: str
    """With {} for the C library's minor version."""
    level_count: int
    baseline_flags: list[str]
    emulated_machine: bool
    read_cache: bool
    floor_rule: FloorRule | None = None
    rust: RustPlan | None = None
    """Only for a Rust project in a container."""
    tuning: list[str] = field(default_factory=list)
    """The levers of every build."""
    tune_seconds: float = 0
    """The budget of the search, if there is to be one."""
    reorder_math: bool = False
    has_workload: bool = False
    published: str = ""
    """The name of the published wheel, which lies in the toolbox."""
    from_source: bool = False
    tools_date: str = ""
    stable_abi: list[str] = field(default_factory=list)
    """If the published wheel has an abi3 tag, the symbols of Python that this allows."""

    @property
    def workspace(self) -> Workspace:
        return self.verify.workspace

    @property
    def builds_on_published(self) -> bool:
        return bool(self.published) and not self.from_source

    @property
    def levels(self) -> list[LevelPlan]:
        return self.verify.levels


@dataclass(frozen=True)
class ApplicationPlan(PlanFile):
    """How to run a benchmark with a whole requirements file installed."""

    FILE = "application-plan.json"

    verify: VerifyPlan
    benchmark_command: str
    requirements: list[str]
    constraints: list[str]
    sides: dict[str, list[str]]
    """The wheels to time, by their folder in `Workspace.sealed_inputs`: 'ours' and 'published'.

    Without any, each package's share of the time is measured instead.
    """
    has_workload: bool = True

    @property
    def workspace(self) -> Workspace:
        return self.verify.workspace


@dataclass(frozen=True)
class VerifyInput(PlanFile):
    """A wheel for the phases that test. Its binaries' paths are relative to site-packages."""

    FILE = "verify-input.json"

    plan: VerifyPlan
    wheel: str
    binaries: list[Binary]
    doubted: dict[str, str] = field(default_factory=dict)
    """The files in which the audit found instructions above their level, with that level."""
    suite: Suite | None = None
    lowest_is_published: bool = False
