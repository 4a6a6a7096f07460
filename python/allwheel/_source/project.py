"""What can be learned about a project without running any of its code."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups

from allwheel._driver.protocol import RustPlan
from allwheel._errors import InputError
from allwheel._kit.bare_sources import packaging_for, sources_in
from allwheel._model.options import Configuration, Options, check_given
from allwheel._model.target import Target
from allwheel._source.build_files import is_project
from allwheel._source.config import cibuildwheel_config
from allwheel._source.config.config_files import read_toml, root_table_is_for, subtable
from allwheel._source.config.metadata import agreed, static_metadata, valid_specifier
from allwheel._source.config.recipes import Recipe, find_recipe
from allwheel._source.config.scm import is_sdist
from allwheel._source.system_needs import bundled_packages, external_packages, rust_plan

TEST_OPTIONS = (
    "before-test",
    "test-command",
    "test-sources",
    "test-requires",
    "test-extras",
    "test-groups",
)
_TRACED_TO_ORIGIN = ("environment", "before-all", "before-build", *TEST_OPTIONS)
_LEGACY_BUILD_SYSTEM = {
    "requires": ["setuptools>=40.8.0"],
    "build-backend": "setuptools.build_meta:__legacy__",
    "backend-path": [],
}


@dataclass(frozen=True, kw_only=True)
class Project:
    """An unpacked source, with the options that were given for it. `read_project` makes one."""

    root: Path
    package_dir: str
    name: str | None
    """Normalised. None where only running setup.py would tell."""
    version: str | None
    requires_python: str | None
    missing_files: Mapping[str, str]
    """For bare sources, the packaging to write into the package's folder before the build."""
    unread_tables: tuple[str, ...]
    """Configuration at the source's root that does not hold for the package in `package_dir`."""
    rust: RustPlan | None
    is_sdist: bool
    _pyproject: Mapping[str, Any]
    _cibuildwheel: Mapping[str, Any]
    _own_options: Mapping[str, Any]
    """The given options, on top of `[tool.allwheel]`."""
    _given: Mapping[str, Any]
    _recipe: Recipe | None
    _overruled: Mapping[str, str]

    @property
    def common_options(self) -> Options:
        """The options that do not depend on the target, and so choose the targets."""
        return self.configuration(Target(python="", arch="")).options

    def configuration(self, target: Target) -> Configuration:
        """The options for one target, and where they came from.

        The given ones win, then `[tool.allwheel]`, the recipe and the cibuildwheel configuration.
        """
        inherited = cibuildwheel_config.read_config(self._cibuildwheel, target)
        own, recipe = self._own_options, self._recipe
        from_recipe, below = recipe.options if recipe else {}, inherited.options
        options = Options.from_json(recipe.between(below, own) if recipe else {**below, **own})
        asked_for_tests = self._given.get("find-tests", False)
        if own.get("test-command") == "":
            # An empty command turns tests off. If the user has them looked for, none may be found.
            if asked_for_tests:
                options = replace(options, accept=(*options.accept, "no-tests"))
            else:
                options = replace(options, find_tests=False)
        self.group_requirements(options.test_groups)
        _check_benchmark_options(options)
        above = {**from_recipe, **own}
        found, unread = list[str](), dict[str, str]()
        if target.python and "system-packages" not in above:
            found, unread = external_packages(self._pyproject.get("external"), target)
            # A project's own before-all knows best where its libraries come from.
            if not options.before_all:
                found += bundled_packages(options.must_contain, target.arch)
        return Configuration(
            options,
            inherited.image,
            inherited.ignored_keys,
            "before-all" in self._given,
            applied_recipe=recipe.as_applied(own) if recipe else None,
            inherited_commands=tuple(
                key for key in _TRACED_TO_ORIGIN if below.get(key) and key not in above
            ),
            found_system_packages=tuple(sorted({*found})),
            cleared=tuple(
                key for key in ("system-packages", "exclude-libraries") if above.get(key) == []
            ),
            not_followed={**unread, **self._overruled},
            may_find_tests_on_host=asked_for_tests,
        )

    def cibuildwheel_image(self, target: Target) -> str:
        return cibuildwheel_config.read_config(self._cibuildwheel, target).image

    def targets_not_built(self, built: Collection[Target]) -> list[str]:
        return cibuildwheel_config.targets_not_built(
            self._cibuildwheel, self.requires_python, built
        )

    @property
    def build_system(self) -> dict[str, Any]:
        """`[build-system]`, with the defaults that pip applies."""
        table = {**_LEGACY_BUILD_SYSTEM, **subtable(self._pyproject, "build-system")}
        lists = (table["requires"], table["backend-path"], [table["build-backend"]])
        if not all(map(_is_list_of_strings, lists)):
            raise InputError(
                "In [build-system] of pyproject.toml, requires and backend-path must be lists of"
                " strings, and build-backend a string. Correct them and try again."
            )
        return table

    def group_requirements(self, groups: tuple[str, ...]) -> tuple[str, ...]:
        """The requirements in these of the project's dependency groups."""
        if not groups:
            return ()
        try:
            return resolve_dependency_groups(self._pyproject.get("dependency-groups", {}), *groups)
        except (ExceptionGroup, TypeError, AttributeError) as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            raise InputError(
                f"Option 'test-groups': {cause}. Check [dependency-groups] in pyproject.toml."
            ) from None


def read_project(
    root: Path,
    given: Mapping[str, object],
    recipes: Path | None = None,
    cibuildwheel: Mapping[str, Any] | None = None,
) -> Project:
    """Reads the source that is unpacked in `root`. `recipes` is the operator's folder of them.

    `cibuildwheel` is a table to take in place of the project's cibuildwheel configuration.
    """
    options = check_given(given)
    at_root = _root_pyproject(root, options.get("package-dir"))
    package_dir = options.get("package-dir")
    if package_dir is None:
        package_dir = _stated_options(at_root).get("package-dir", "")
    package = root / package_dir
    is_for_package = package != root and root_table_is_for(package, root, at_root)
    from_root = _stated_options(at_root) if is_for_package else {}
    missing_files = _missing_files(root, package_dir, from_root | options)

    pyproject = (
        tomllib.loads(missing_files["pyproject.toml"])
        if missing_files
        else read_toml(package / "pyproject.toml")
    )
    stated = from_root | _stated_options(pyproject)
    # Only a rebuild of a release that has a published wheel is given all three.
    is_rebuild = all(map(options.get, ("name", "version", "must-contain")))
    overruled = [key for key in stated if is_rebuild and _lowers_the_bar(key, stated[key])]
    own_options = {key: stated[key] for key in stated if key not in overruled}
    own_options |= {**options, "package-dir": package_dir}
    facts = static_metadata(package, pyproject)
    tools = subtable(at_root, "tool") if package != root else {}
    unread = [] if from_root else ["allwheel"]
    if cibuildwheel is None:
        cibuildwheel = _cibuildwheel_table(package, pyproject)
        unread.append("cibuildwheel")
    name, version = (
        agreed(key, facts.get(key), own_options.get(key)) for key in ("name", "version")
    )
    recipe, is_packed = None, is_sdist(root)
    if name and own_options.get("recipe", True):
        # Whoever fetches a release gives its name and version as options, so a farm can tell too.
        is_release = is_packed and bool(options.get("name") and options.get("version"))
        recipe = find_recipe(name, version, recipes, from_index=is_release)
    return Project(
        root=root,
        package_dir=package_dir,
        name=name,
        version=version,
        requires_python=valid_specifier(facts.get("requires_python")),
        missing_files=missing_files,
        unread_tables=tuple(f"the root's [tool.{name}]" for name in unread if tools.get(name)),
        rust=rust_plan(root, package, subtable(pyproject, "build-system").get("requires")),
        _pyproject=pyproject,
        _cibuildwheel=cibuildwheel,
        _own_options=own_options,
        _given=options,
        is_sdist=is_packed,
        _recipe=recipe,
        _overruled={
            f"[tool.allwheel] {key}": "in a rebuild, only the user or a recipe sets it"
            for key in overruled
        },
    )


def is_bare(folder: Path) -> bool:
    """Whether it has C or C++ files and no packaging, not even in a folder just below."""
    return not (is_project(folder) or _projects_below(folder)) and bool(sources_in(folder))


def _projects_below(folder: Path) -> list[Path]:
    return list(filter(is_project, [*sorted(folder.glob("*/")), *sorted(folder.glob("*/*/"))]))


def _missing_files(root: Path, package_dir: str, options: Mapping[str, Any]) -> dict[str, str]:
    """The packaging that bare sources lack. Refuses a folder that has no project at all."""
    package = root / package_dir
    if is_project(package):
        return {}
    if not is_bare(package):
        raise InputError(_no_project_message(root, package_dir))
    if not (options.get("name") and options.get("version")):
        raise InputError(
            "The source has C or C++ files but no pyproject.toml or setup.py. To build it as"
            " bare sources, give the options name and version."
        )
    return packaging_for(package, options["name"], options["version"])


def _stated_options(pyproject: Mapping[str, Any]) -> dict[str, Any]:
    return check_given(subtable(pyproject, "tool", "allwheel"), "[tool.allwheel]")


def _check_benchmark_options(options: Options) -> None:
    """Refuses an option that lacks the benchmark or the tests that it needs."""
    if options.tune and options.reorder_math and not (options.test_command or options.find_tests):
        raise InputError(
            "reorder-math changes results, so the project's tests must pass on it. "
            "Turn the tests on, or drop reorder-math."
        )
    if options.benchmark_command:
        return
    if options.pgo and not options.test_command:
        raise InputError(
            "Option 'pgo' needs a workload to learn from. Add benchmark-command or test-command."
        )
    if options.tune:
        raise InputError(
            "Option 'tune' needs something to time. Add benchmark-command, or drop tune."
        )
    if options.workload:
        raise InputError(
            "Option 'workload' is only used by benchmark-command. Add that, or drop the workload."
        )


def _is_list_of_strings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _lowers_the_bar(key: str, value: object) -> bool:
    """Whether this option lets a rebuild pass that is untested, or unlike the published wheel."""
    return key.startswith("accept") or (key, value) in (
        ("from-source", True),
        ("find-tests", False),
        ("test-command", ""),
    )


def _root_pyproject(root: Path, given_package_dir: str | None) -> dict[str, Any]:
    try:
        pyproject = read_toml(root / "pyproject.toml")
        subtable(pyproject, "tool", "allwheel")
    except InputError:
        # It may be another package's, or a template, and the user has said where to look.
        if given_package_dir:
            return {}
        raise
    return pyproject


def _no_project_message(root: Path, package_dir: str) -> str:
    place = f"the folder {package_dir!r} of the source" if package_dir else "the source"
    names = " or ".join(repr(str(each.relative_to(root))) for each in _projects_below(root)[:5])
    advice = (
        f"Set package-dir to {names}."
        if names
        else "Send a source distribution or the project's folder."
    )
    return f"There is no Python project in {place}: it has no pyproject.toml or setup.py. {advice}"


def _cibuildwheel_table(package: Path, pyproject: Mapping[str, Any]) -> Mapping[str, Any]:
    for name in ("cibuildwheel.toml", ".cibuildwheel.toml"):
        if (package / name).is_file():
            config = read_toml(package / name)
            return subtable(config, "tool", "cibuildwheel") or config
    return subtable(pyproject, "tool", "cibuildwheel")
