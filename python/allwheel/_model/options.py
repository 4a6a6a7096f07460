"""The build options. Each has one name as a flag, in `[tool.allwheel]` and in an upload's JSON."""

import difflib
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any, Literal, Self

from allwheel._cpu.levels import ARCHS, level_named
from allwheel._driver.protocol import LEVERS
from allwheel._errors import InputError
from allwheel._model.findings import EFFECTS, Acceptor
from allwheel._model.system_packages import NAME as _PACKAGE_NAME

Shape = Literal["text", "command", "environment", "settings", "list", "switch"]
_LEVERS = [lever for lever in LEVERS if lever != "pgo"]


def _must_match(pattern: str, expected: str) -> Callable[[str], None]:
    def check(value: str) -> None:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise InputError(f"{value!r} is not {expected}.")

    return check


def _must_be_inside(value: str) -> None:
    path = PurePosixPath(value)
    if path.is_absolute() or ".." in path.parts:
        raise InputError(
            f"{value!r} is outside the source. Give a path relative to its root, without '..'."
        )


def _must_be_a_time(value: str) -> None:
    _must_match(
        r"\d{4}-\d\d-\d\d(T[\d:.]{8,}Z)?", "a date such as 2024-05-31 or 2024-05-31T12:00:00Z"
    )(value)
    try:
        datetime.fromisoformat(value)
    except ValueError as error:
        raise InputError(f"{value!r} is not a date: {error}.") from None


def _did_you_mean(word: str, known: Iterable[str]) -> str:
    """Empty if nothing is near."""
    nearest = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else ""


def _must_name_a_finding(value: str) -> None:
    code = value.partition(":")[0]
    if code not in EFFECTS:
        advice = _did_you_mean(code, EFFECTS) or "Copy the flag that the build printed."
        raise InputError(f"{code!r} is not the code of a finding. {advice}")


def _option(
    shape: Shape, meaning: str, *, check: Callable[[str], object] | None = None, on: bool = False
) -> Any:
    default = {"list": (), "switch": on}.get(shape, "")
    return field(default=default, metadata={"shape": shape, "meaning": meaning, "check": check})


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a user can ask of a build. A field's flag, key and documentation follow from it."""

    system_packages: tuple[str, ...] = _option(
        "list",
        "Library or tool to install in the container, by one name for dnf and apt.",
        check=_must_match(_PACKAGE_NAME, "the name of one system package, such as libyaml"),
    )
    before_all: str = _option(
        "command", "Shell command run once before anything is built, for system libraries."
    )
    before_build: str = _option("command", "Shell command run before the wheel is built.")
    before_test: str = _option(
        "command", "Shell command run in the test environment before the wheel is installed."
    )
    environment: str = _option(
        "environment", "Variables for the build and the tests, as shell assignments."
    )
    config_settings: str = _option("settings", "Settings for the build backend, as KEY=VALUE.")
    tools_date: str = _option(
        "text",
        "Resolve the build requirements as of this date. "
        "For a package from an index, the default is its published wheel's upload time.",
        check=_must_be_a_time,
    )
    pins: tuple[str, ...] = _option(
        "list",
        "Version that binds the build's and the tests' requirements, as NAME==VERSION. "
        "With -r, the file's are added.",
        check=_must_match(
            r"\w[\w.-]* *[<>=!~][ -~]+", "a name with a version, such as numpy==2.1.0"
        ),
    )
    test_command: str = _option(
        "command", "Shell command that tests the installed wheel. It runs on every level."
    )
    test_requires: tuple[str, ...] = _option("list", "Requirement to install for the tests.")
    test_extras: tuple[str, ...] = _option("list", "Extra of the project to install for the tests.")
    test_groups: tuple[str, ...] = _option("list", "Dependency group to install for the tests.")
    test_sources: tuple[str, ...] = _option(
        "list",
        "File or folder of the source to copy to where the tests run.",
        check=_must_be_inside,
    )
    find_tests: bool = _option(
        "switch", "With no test-command, find the project's tests and run them.", on=True
    )
    accept_failure: tuple[str, ...] = _option(
        "list", "Name or pattern of a found test that may fail."
    )
    package_dir: str = _option(
        "text", "The project's folder within the source.", check=_must_be_inside
    )
    include: tuple[str, ...] = _option(
        "list",
        "Pattern of a folder's files to upload although git does not track them.",
        check=_must_be_inside,
    )
    python: tuple[str, ...] = _option(
        "list",
        "CPython version to build for.",
        check=_must_match(r"3\.(9|[1-9]\d)t?", "a CPython version from 3.9 on, such as 3.12"),
    )
    levels: tuple[str, ...] = _option(
        "list", "CPU level to ship. By default, all that can be run.", check=level_named
    )
    archs: tuple[str, ...] = _option(
        "list",
        "Architecture to build for. By default, the machine's.",
        check=_must_match(
            "|".join(ARCHS), f"an architecture that can be built: {', '.join(ARCHS)}"
        ),
    )
    image: str = _option(
        "text", "The manylinux image to build in.", check=_must_match(r"\w[\w./:@{}-]*", "an image")
    )
    compare_command: str = _option(
        "command", "Shell command whose standard output must be the same on every level."
    )
    benchmark_command: str = _option(
        "command",
        "Shell command to time on each level. A level that is clearly no faster is left out.",
    )
    benchmark_requires: tuple[str, ...] = _option(
        "list",
        "Requirement to install for benchmark-command, beside those of the tests.",
        check=_must_match(r"[^-].*", "a requirement"),
    )
    workload: str = _option(
        "text", "Folder of your own files, in a copy of which benchmark-command runs."
    )
    drop_flags: tuple[str, ...] = _option(
        "list",
        "Compiler flag to remove from every compile.",
        check=_must_match(r"-\S+", "one flag, such as -maes"),
    )
    keep_baseline: tuple[str, ...] = _option(
        "list",
        "Pattern of binaries, by path in the wheel, "
        "to ship once as ordinary files of the lowest level.",
    )
    exclude_libraries: tuple[str, ...] = _option(
        "list", "Name or pattern of a library that auditwheel must not copy into the wheel."
    )
    must_contain: tuple[str, ...] = _option(
        "list",
        "Module or library that the wheel must have. "
        "For a package from an index, those of its published wheel are added.",
    )
    accept_loss: tuple[str, ...] = _option(
        "list", "Name or pattern from must-contain that the wheel may lack."
    )
    accept: tuple[str, ...] = _option(
        "list", "Finding to let pass, as CODE or CODE:PATTERN.", check=_must_name_a_finding
    )
    from_source: bool = _option(
        "switch", "Compile every level, and take nothing from the published wheel."
    )
    name: str = _option(
        "text",
        "The project's name, which the wheel must have.",
        check=_must_match(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", "a project name"),
    )
    version: str = _option("text", "The project's version, which the wheel must have.")
    pgo: bool = _option(
        "switch", "Optimise with a profile of benchmark-command, or else of the tests."
    )
    tune: bool = _option(
        "switch", "Try compilers, flags and pgo on benchmark-command, and ship the fastest."
    )
    tune_percent: str = _option(
        "text",
        "The part of its time limit that tune may use. "
        "With -r and a workload, the default follows the package's share of the benchmark's time.",
        check=_must_match(r"[1-9]\d?|100", "a whole number from 1 to 100"),
    )
    tuning: tuple[str, ...] = _option(
        "list",
        "Optimisation from tune to apply without a search, such as clang or lto.",
        check=_must_match("|".join(_LEVERS), f"one of {', '.join(_LEVERS)}"),
    )
    reorder_math: bool = _option(
        "switch", "Let tune try reordering floating-point sums. Last digits can then differ."
    )
    fp_contract: bool = _option(
        "switch", "Let the compiler fuse multiply and add. Results can then differ by level."
    )
    debug_symbols: bool = _option("switch", "Also give an archive of debug symbols, for gdb.")
    emulated_tests: bool = _option(
        "switch", "Run the tests on emulated old CPUs too, not only the import.", on=True
    )
    ship_untested: bool = _option(
        "switch", "Ship levels that no machine here can run, marked as not run."
    )
    recipe: bool = _option("switch", "Use the recipe for this project, if there is one.", on=True)
    rebuild: bool = _option("switch", "Build again even if the same build exists.")

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Reads what `check_given` made."""
        return cls(**_as_fields(stored))

    @property
    def accepted(self) -> list[str]:
        """The items of `accept`, with those that other options stand for."""
        losses = [f"missing-file:{pattern}" for pattern in self.accept_loss]
        failures = [f"test-fails:{pattern}" for pattern in self.accept_failure]
        turned_off = [] if self.find_tests or self.test_command else ["no-tests"]
        return [*self.accept, *losses, *failures, *turned_off]


@dataclass(frozen=True)
class AppliedRecipe:
    """The recipe that gave a job some of its options."""

    file: str
    origin: Literal["allwheel", "operator"]
    reason: str
    sha256: str
    """Of the options that it sets for this version."""
    replaced: list[str]
    """Those of its options that the user or the project set otherwise."""
    accepts: list[str] = field(default_factory=list)
    """The findings that it lets pass."""


@dataclass(frozen=True)
class Configuration:
    """One job's options, and what was found while reading them. JSON has both in one table."""

    options: Options
    cibuildwheel_image: str = ""
    ignored_cibuildwheel_keys: tuple[str, ...] = ()
    before_all_was_given: bool = False
    applied_recipe: AppliedRecipe | None = None
    inherited_commands: tuple[str, ...] = ()
    """The options whose command is the cibuildwheel configuration's."""
    found_system_packages: tuple[str, ...] = ()
    cleared: tuple[str, ...] = ()
    """The options that were set to nothing, so that nothing is found for them either."""
    not_followed: dict[str, str] = field(default_factory=dict)
    """What the project's files ask for in vain, each with its reason."""
    may_find_tests_on_host: bool = False
    """The user asked for it or owns the source, or the machine is disposable."""

    @property
    def acceptances(self) -> dict[str, Acceptor]:
        """Each item that the options accept, and whose it is."""
        from_recipe = self.applied_recipe.accepts if self.applied_recipe else []
        return {item: "recipe" if item in from_recipe else "user" for item in self.options.accepted}

    def to_json(self) -> dict[str, Any]:
        found = asdict(self)
        values = found.pop("options") | found
        return {
            key_of(name): list(value) if isinstance(value, tuple) else value
            for name, value in values.items()
        }

    def set_values(self) -> dict[str, Any]:
        """`to_json` without the defaults, so that a new option leaves other jobs' hashes alone."""
        unset = Configuration(Options()).to_json()
        return {key: value for key, value in self.to_json().items() if value != unset[key]}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        found = _as_fields(stored)
        options = Options(
            **{each.name: found.pop(each.name, each.default) for each in fields(Options)}
        )
        if found.get("applied_recipe"):
            found["applied_recipe"] = AppliedRecipe(**found["applied_recipe"])
        return cls(options, **found)


def _as_fields(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key.replace("-", "_"): tuple(value) if isinstance(value, list) else value
        for key, value in stored.items()
    }


def key_of(field_name: str) -> str:
    return field_name.replace("_", "-")


@dataclass(frozen=True)
class OptionSpec:
    """A field of `Options`, as flags, forms and documentation need it."""

    key: str
    shape: Shape
    meaning: str
    check: Callable[[str], object] | None
    default: object


SPECS = {
    key_of(each.name): OptionSpec(key_of(each.name), default=each.default, **each.metadata)
    for each in fields(Options)
}


def check_given(given: Mapping[str, object], origin: str = "") -> dict[str, Any]:
    """Validates options from one place, and gives each value its one canonical form."""
    place = f" in {origin}" if origin else ""
    checked: dict[str, Any] = {}
    for key, value in given.items():
        if key not in SPECS:
            advice = _did_you_mean(key, SPECS) or f"The options are: {', '.join(SPECS)}."
            raise InputError(f"Unknown option {key!r}{place}. {advice}")
        try:
            checked[key] = _canonical(SPECS[key], value)
        except InputError as error:
            raise InputError(f"Option {key!r}{place}: {error}") from None
    return checked


def _canonical(spec: OptionSpec, value: object) -> str | bool | list[str]:
    """The value as JSON stores it. A command or settings may be given as a list or a table."""
    if spec.shape == "switch":
        if not isinstance(value, bool):
            raise InputError(f"expected true or false, not {value!r}.")
        return value
    if spec.shape == "environment" and isinstance(value, Mapping):
        # As cibuildwheel does it: in double quotes, so that $NAME and $(command) are expanded.
        value = " ".join(f'{name}="{_scalar(text)}"' for name, text in value.items())
    elif spec.shape == "settings" and isinstance(value, Mapping):
        listed = {name: each if isinstance(each, list) else [each] for name, each in value.items()}
        value = shlex.join(
            f"{name}={_scalar(text)}" for name, texts in listed.items() for text in texts
        )

    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or (spec.shape == "text" and not isinstance(value, str)):
        expected = "a list of strings" if spec.shape == "list" else "a string"
        hint = " Put it in quotes." if isinstance(value, int | float) else ""
        raise InputError(f"expected {expected}, not {value!r}.{hint}")
    for text in texts:
        _check_text(spec, text)
    if spec.shape == "list":
        return list(filter(None, texts))
    return (" && " if spec.shape == "command" else " ").join(texts)


def _scalar(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise InputError(f"expected a string in the table, not {value!r}.")
    return str(value)


def _check_text(spec: OptionSpec, text: object) -> None:
    if not isinstance(text, str):
        raise InputError(f"expected a string, not {text!r}. Put it in quotes.")
    if re.search("[\0\ud800-\udfff]", text):
        raise InputError("it holds a NUL or invalid Unicode. Remove that character.")
    if spec.shape == "settings":
        split_words(text)
    if spec.check and text:
        spec.check(text)


def split_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot split {text!r} into words ({error}). Check its quotes.") from None
