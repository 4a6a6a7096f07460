"""Everything that crosses between the host and the driver. The host imports no other module of the driver.

The driver trusts the plans. The host validates whatever comes back, since a project's code runs beside the driver.
"""

from __future__ import annotations

import json
import re
import shlex
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

MARKER = "::allwheel::"
"""Starts each `Message`, among whatever else the runner prints."""
NO_EXTENSION = "no_extension"
"""The code of a failure: the project has nothing to compile."""
REFUSED, KEEP_PUBLISHED = "refused", "keep_published"
"""The codes of a job that gives no wheel because of its findings: without a published wheel, and with one."""
REFERENCE_UNUSABLE = "reference_unusable"
"""The driver asks for the job to start again without the published wheel, which it cannot install."""
TESTS_UNUSABLE = "tests_unusable"
"""The driver asks for the tests to be set up again, without those options that `VerifyPlan.fallback` replaces."""
DATED_BUILD_FAILED = "dated_build_failed"
"""The code of a failure: the backend failed with the build requirements of tools-date."""
STAGES = (
    "prepare",
    "compile",
    "train",
    "tune",
    "benchmark",
    "assemble",
    "audit",
    "verify",
    "emulate",
    "compare",
)
FOLLOWED_PIP_VARIABLES = (
    *("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT", "PIP_PRE", "PIP_UPLOADED_PRIOR_TO"),
    *("PIP_NO_BINARY", "PIP_ONLY_BINARY", "PIP_NO_DEPS"),
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"),
    *("PIP_TRUSTED_HOST", "PIP_CERT", "PIP_CLIENT_CERT", "PIP_PROXY"),
)
"""Those of the `environment` option that the driver's installs follow. The host reports the others."""
LEVERS = ("clang", "pgo", "lto", "local-binding", "unroll", "vector-256", "vector-512")
"""What `tune` can change in a build. The option tuning takes them too, but for pgo, which is an option itself."""
WIDTHS = frozenset({"vector-256", "vector-512"})
NVCC = "nvcc"
"""The one name in system-packages that comes from the package index, since distributions seldom have it."""
GPU_DRIVER_LIBRARIES = (
    *("libcuda.so.1", "libnvidia-ml.so.1", "libnvidia-ptxjitcompiler.so.1", "libnvidia-nvvm.so.4"),
    *("libnvcuvid.so.1", "libnvidia-encode.so.1", "libnvidia-opticalflow.so.1", "libnvoptix.so.1"),
)
"""They must match the machine's kernel module, so they are never copied into a wheel."""

CandidateOutcome = Literal[
    "won",
    "not confirmed",
    "lost",
    "no time",
    "no compiler",
    "did not build",
    "did not run",
    "other contents",
    "other results",
    "same code",
]
EventKind = Literal["started", "passed", "failed", "skipped", "log", "note"]
BinaryKind = Literal["module", "library", "executable", "grafted"]
Phase = Literal[
    "build",
    "errand",
    "before-all",
    "set-up-tests",
    "verify",
    "check",
    "install-application",
    "measure-application",
]
ReferenceKind = Literal["published", "ordinary", "lowest level"]
REFERENCES: dict[ReferenceKind, str] = {
    "published": "the published wheel",
    "ordinary": "an ordinary wheel of the lowest level",
    "lowest level": "this wheel's lowest level",
}
"""Each in words. The reference is the first that there is."""
SetAside = Literal[
    "fails on the reference",
    "hangs on the reference",
    "fails only sometimes",
    "fails here, and skips on the reference",
    "fails here, which accept-failure allows",
    "failed once here, with no time left to repeat it",
    "ran out of time here",
    "is skipped only here",
    "skips only sometimes",
]

ELF_EXECUTABLE, _ELF_SHARED = 2, 3
_ELF_MACHINES = {"x86_64": 62, "aarch64": 183}


def is_loadable(header: bytes, arch: str) -> bool:
    """What both sides count as a binary: a program or a shared object of this architecture, by its first 20 bytes."""
    kind, machine = (int.from_bytes(header[start : start + 2], "little") for start in (16, 18))
    return (
        header.startswith(b"\x7fELF\x02")
        and machine == _ELF_MACHINES[arch]
        and kind in (ELF_EXECUTABLE, _ELF_SHARED)
    )


def name_of(requirement: str) -> str:
    """The normalised name of the project that a requirement asks for."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def installed_path(name: str) -> str:
    """Where a wheel's file lies below site-packages."""
    return re.sub(r"^[^/]+\.data/(plat|pure)lib/", "", name)


def part_of(name: str) -> str:
    """A file's name without tags, hashes and versions: pkg/_b.so for a module, and libc.so for a library."""
    name = installed_path(name)
    if module := re.fullmatch(r"(.+)\.(?:cpython-[^./]+|abi3t?)\.so", name):
        return f"{module[1]}.so"
    file = without_graft_hash(name.rpartition("/")[2])
    library = re.fullmatch(r"(lib.+?)(?:[.-]\d+(?:\.\d+)*)?\.so(?:\.\w+)*", file)
    return f"{library[1]}.so" if library else name


def is_grafted(name: str) -> bool:
    """Whether a wheel's file is a library that auditwheel copied in. Only its folder tells."""
    return ".libs/" in name


def without_graft_hash(name: str) -> str:
    """A library's file name as it was before auditwheel copied it into a wheel."""
    return re.sub(r"-[0-9a-f]{8}(?=[.-])", "", name)


def missing_from_source(option: str, name: str) -> str:
    """Either side may be the first to find it."""
    return (
        f"{option} names {name!r}, which is not in the source. Source distributions often leave "
        "tests out: build from the repository, or set the option to something else."
    )


def failure_of(option: str) -> str:
    """The code of a failure: this option's command did not succeed."""
    return f"{option.replace('-', '_')}_failed"


@dataclass(frozen=True)
class Finding:
    """Something that a job noticed about its wheel. The host's table of codes says what follows from it."""

    code: str
    subject: str
    """What it is about, such as a file, a test or FILE:SYMBOL. The patterns of `accept` are for this."""
    message: str
    is_mended: bool = False
    """The binary stays at the baseline because of it, so the wheel does not have the fault."""

    def matches(self, accepted: str) -> bool:
        """Whether an item of `accept`, which is CODE or CODE:PATTERN, names this finding."""
        code, _, pattern = accepted.partition(":")
        return code == self.code and (
            pattern in ("", self.subject) or fnmatchcase(self.subject, pattern)
        )

    @property
    def accept_flag(self) -> str:
        """The flag that lets this finding pass, and no other."""
        return (
            f"--accept {shlex.quote(f'{self.code}:{self.subject}' if self.subject else self.code)}"
        )


@dataclass(frozen=True)
class SystemPackage:
    name: str
    choices: dict[str, list[list[str]]]
    """For apt and for dnf. Of each list, the first that exists is installed."""
    required: bool
    """An option names it, so the job fails without it."""
    module: str = ""
    """What pkg-config calls it."""


@dataclass(frozen=True)
class RustPlan:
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
    """Where the image has none. With CUDA optional, an nvcc that nobody asked for would change the wheel."""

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
        """The wheel to verify, and its `Delivery`."""
        return Path(self.root, "inbox")

    @property
    def guests(self) -> Path:
        """The workload, and an application's wheels. Of a job's containers, only the sealed one has them."""
        return Path(self.root, "guests")

    @property
    def track(self) -> Path:
        """The environments that benchmark-command runs in."""
        return self.work / "track"

    @property
    def workload(self) -> Path:
        return self.guests / "workload"

    @property
    def errand(self) -> Path:
        """A zip of what the build wants run in the sealed container."""
        return Path(self.root, "errand.zip")

    @property
    def answer(self) -> Path:
        """A zip of the times and profiles that come back."""
        return Path(self.root, "answer.zip")

    @property
    def answered(self) -> Path:
        """Appears once the answer is whole."""
        return Path(self.root, "answered")

    @property
    def published(self) -> Path:
        """The folder of the published wheel, if the job has one."""
        return self.inbox / "published"

    @property
    def ordinary(self) -> Path:
        """The folder of the lowest level's wheel as it was before assembling, if the job built it."""
        return Path(self.root, "ordinary")

    def folder_of(self, level: LevelPlan) -> Path:
        # Names of one length, so that a path compiled into a binary does not shift what follows it.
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
    """The fields that a source distribution's cibuildwheel configuration has set, with their values without it."""

    def without_inherited_tests(self) -> VerifyPlan:
        return replace(self, **self.fallback, fallback={})

    def accepts(self, finding: Finding) -> bool:
        return any(map(finding.matches, self.accept))

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> VerifyPlan:
        levels = [LevelPlan(**level) for level in values.pop("levels")]
        packages = [
            SystemPackage(**package) for package in values["workspace"].pop("system_packages")
        ]
        return cls(Workspace(**values.pop("workspace"), system_packages=packages), levels, **values)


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
class Floor:
    """Why a wheel starts above the baseline. Reports and manifests store this."""

    level: str
    flags: list[str]
    levels_below: list[str]
    published_wheel_needs_it: bool


@dataclass(frozen=True)
class BuildPlan:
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
    has_workload: bool = False
    published: str = ""
    """The name of the published wheel, which lies in the toolbox."""
    from_source: bool = False
    tools_date: str = ""
    stable_abi: list[str] = field(default_factory=list)
    """If the published wheel has an abi3 tag, the symbols of Python that this allows."""

    @classmethod
    def load(cls, toolbox: Path) -> BuildPlan:
        values = json.loads((toolbox / cls.FILE).read_bytes())
        values["floor_rule"] = values["floor_rule"] and FloorRule(**values["floor_rule"])
        if rust := values["rust"]:
            values["rust"] = RustPlan(SystemPackage(**rust.pop("package")), **rust)
        return cls(VerifyPlan.from_json(values.pop("verify")), **values)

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
class ApplicationPlan:
    """How to run a benchmark with a whole requirements file installed."""

    FILE = "application-plan.json"

    verify: VerifyPlan
    benchmark_command: str
    requirements: list[str]
    constraints: list[str]
    sides: dict[str, list[str]]
    """The wheels in the guests' folders 'ours' and 'published', to be timed. Without any, the shares are found."""
    has_workload: bool = True

    @classmethod
    def load(cls, toolbox: Path) -> ApplicationPlan:
        values = json.loads((toolbox / cls.FILE).read_bytes())
        return cls(VerifyPlan.from_json(values.pop("verify")), **values)

    @property
    def workspace(self) -> Workspace:
        return self.verify.workspace


@dataclass(frozen=True)
class Binary:
    """One binary of a wheel. The manifest stores these, so a field is only ever added, with a default."""

    path: str
    kind: BinaryKind
    level: str
    """The lowest level that uses it."""
    seen_by_shim: bool = False
    variants: dict[str, str] = field(default_factory=dict)
    guarded_levels: list[str] = field(default_factory=list)
    baseline_reason: str = ""
    """Why it is an ordinary file of the lowest level, where it would otherwise have variants."""


@dataclass(frozen=True)
class Suite:
    """Tests that were found, as the options test-command, test-sources and test-requires would give them."""

    command: str
    """It ends with pytest's arguments."""
    sources: list[str]
    requires: list[str]


@dataclass(frozen=True)
class Delivery:
    """A wheel for the phases that test. Its binaries' paths are relative to site-packages."""

    FILE = "delivery.json"

    plan: VerifyPlan
    wheel: str
    binaries: list[Binary]
    doubted: dict[str, str] = field(default_factory=dict)
    """The files in which the audit found instructions above their level, with that level."""
    suite: Suite | None = None
    lowest_is_published: bool = False

    @classmethod
    def load(cls, inbox: Path) -> Delivery:
        values = json.loads((inbox / cls.FILE).read_bytes())
        binaries = [Binary(**binary) for binary in values.pop("binaries")]
        found = values.pop("suite")
        suite = Suite(**found) if found else None
        return cls(
            VerifyPlan.from_json(values.pop("plan")), binaries=binaries, suite=suite, **values
        )


@dataclass(frozen=True)
class FlagChange:
    action: Literal["added", "replaced", "raised", "dropped", "kept above the level"]
    flag: str
    files: list[str]
    """At most twenty; `count` has their number."""
    count: int


@dataclass(frozen=True)
class Gain:
    """Speed on benchmark-command, as a multiple of another wheel's: the median and its 90% interval."""

    ratio: float
    low: float
    high: float
    rounds: int


@dataclass(frozen=True)
class Candidate:
    levers: list[str]
    outcome: CandidateOutcome
    gain: Gain | None = None
    against: list[str] = field(default_factory=list)
    """The levers of the build that `gain` is over."""


@dataclass(frozen=True)
class Tuning:
    """What the search of `tune` found."""

    level: str
    shipped: list[str]
    """The levers, which repeat the build without a search."""
    gain: Gain | None
    """Of those over the untuned build, on fresh timings. None if that one is shipped."""
    candidates: list[Candidate]
    seconds: float
    budget: float


@dataclass(frozen=True)
class Facts:
    """What the build phase learned."""

    FILE = "facts.json"

    wheel_name: str
    glibc: int
    flags: dict[str, list[FlagChange]]
    """For each level that is shipped."""
    binaries: list[Binary]
    compilers: list[str]
    build_requirements: list[str]
    gains: dict[str, Gain]
    """Over the lowest level."""
    floor: Floor | None = None
    system_packages: list[str] = field(default_factory=list)
    gain_over_published: Gain | None = None
    tuning: Tuning | None = None


@dataclass(frozen=True)
class ApplicationFacts:
    """The result of the phase measure-application. Names are normalised."""

    versions: dict[str, str] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)
    gain: Gain | None = None


@dataclass(frozen=True)
class Run:
    """One level's run on one CPU. A run that fails stops the build, so no report has one."""

    outcome: Literal["tested", "imported", "loaded", "not run"]
    cpu: str = ""
    note: str = ""
    seconds: float = 0
    passed: int | None = None
    skipped: int | None = None


@dataclass(frozen=True)
class Witness:
    """A run of the tests that passed on an emulated CPU."""

    level: str
    """Whose variants it used."""
    cpu_level: str
    loaded: list[str]
    restored: list[str] = field(default_factory=list)
    """Features beyond its level that the CPU kept, since Python or a dependency needs one."""


@dataclass(frozen=True)
class Sightings:
    """Which files the tests loaded, and where: what the audit's findings are weighed against."""

    witnesses: list[Witness] = field(default_factory=list)
    loaded_natively: list[str] = field(default_factory=list)
    """The paths of binaries, whichever variant it was."""


@dataclass(frozen=True)
class Judgement:
    """How a found suite fared beside the reference. Reports store it, so a field is only ever added, with a default."""

    reference: ReferenceKind
    passed_on_reference: int
    beyond_budget: int
    set_aside: dict[str, SetAside]
    """By the test's name. At most 200 for each reason."""
    counts_set_aside: dict[SetAside, int]
    not_installed: list[str]
    obstacle: str
    """Why no test counts, if none does."""
    total: int = 0
    """How many tests the reference has. A file that fails or skips as a whole counts as one."""


@dataclass(frozen=True)
class Verification:
    """The result of the phase verify, by level."""

    native: dict[str, Run]
    emulated: dict[str, Run]
    sightings: Sightings = field(default_factory=Sightings)
    judgement: Judgement | None = None
    gpus: list[str] = field(default_factory=list)
    """Those that the tests could reach, if the project may use CUDA."""
    installed: list[str] = field(default_factory=list)
    """What the tests' environment holds."""


@dataclass(frozen=True)
class Trial:
    """How far any wheel got on one emulated CPU."""

    level: str
    cpu: str
    outcome: Literal["tested", "imported", "not run", "failed"]
    note: str = ""
    instruction: str = ""
    needs_newer_cpu: bool = False
    """Python or a dependency does not run on this CPU, whatever the wheel does."""


@dataclass(frozen=True)
class Portability:
    """The result of the phase check."""

    trials: list[Trial] = field(default_factory=list)
    sightings: Sightings = field(default_factory=Sightings)


@dataclass(frozen=True)
class Event:
    """A stage's change of state, one line of its `log`, or a `note` that the user should see."""

    kind: EventKind
    stage: str
    level: str | None = None
    text: str = ""


@dataclass(frozen=True)
class Stop:
    """Why the driver ended the job."""

    cause: str
    stage: str | None = None
    level: str | None = None
    log_tail: str = ""
    bad_input: bool = False
    """The request is to blame, and not the project's build or tests."""
    code: str | None = None
    instruction: str = ""
    """The bytes at an illegal instruction, in hex, for the host to decode."""


@dataclass(frozen=True)
class Message:
    """One line of the driver's output. With no event, finding, stop or errand, it is the last, and has the result."""

    event: Event | None = None
    stop: Stop | None = None
    result: object = None
    finding: Finding | None = None
    errand: bool = False
    """The driver waits until the host has had `Workspace.errand` run."""
