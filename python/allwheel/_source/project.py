"""What can be learned about a project without running any of its code."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups

from allwheel._driver.protocol import RustPlan
from allwheel._errors import InputError
from allwheel._model.options import Configuration, Options, check_given
from allwheel._model.target import Target
from allwheel._source.archive.unpacking import is_project
from allwheel._source.bare_sources import is_bare, packaging_for
from allwheel._source.config import cibuildwheel_config, cibuildwheel_targets
from allwheel._source.config.config_files import read_toml, subtable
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
    root: Path
    package_dir: str
    name: str | None
    """Normalised. None where only running setup.py would tell."""
    version: str | None
    requires_python: str | None
    missing_files: Mapping[str, str]
    """For bare sources, the packaging to write into the package's folder before it is built."""
    unread_tables: tuple[str, ...]
    """Configuration at the source's root that does not apply to the package in `package_dir`."""
    rust: RustPlan | None
    is_sdist: bool
    _pyproject: Mapping[str, Any]
    _cibuildwheel: object
    _own_options: Mapping[str, Any]
    _before_all_was_given: bool
    _find_tests_was_given: bool
    _recipe: Recipe | None
    _overruled: Mapping[str, str]

    @property
    def common_options(self) -> Options:
        """Those that do not depend on the target, and so choose the targets."""
        return self.configuration(Target(python="", arch="")).options

    def configuration(self, target: Target) -> Configuration:
        """The given options beat `[tool.allwheel]`, then come the recipe and the cibuildwheel configuration."""
        inherited = cibuildwheel_config.read_config(self._cibuildwheel, target)
        own, recipe = self._own_options, self._recipe
        from_recipe, below = recipe.options if recipe else {}, inherited.options
        options = Options.from_json(recipe.between(below, own) if recipe else {**below, **own})
        if own.get("test-command") == "" and not self._find_tests_was_given:
            options = replace(options, find_tests=False)
        elif own.get("test-command") == "":
            # Tests are looked for, as the user asked, and may be absent.
            options = replace(options, accept=(*options.accept, "no-tests"))
        self.group_requirements(options.test_groups)
        if options.pgo and not (options.benchmark_command or options.test_command):
            raise InputError(
                "Option 'pgo' needs a workload to learn from. Add benchmark-command or"
                " test-command."
            )
        if options.tune and not options.benchmark_command:
            raise InputError(
                "Option 'tune' needs something to time. Add benchmark-command, or drop tune."
            )
        if options.workload and not options.benchmark_command:
            raise InputError(
                "Option 'workload' is only used by benchmark-command. Add that, or drop the"
                " workload."
            )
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
            self._before_all_was_given,
            applied_recipe=recipe.as_applied(own) if recipe else None,
            inherited_commands=tuple(
                key for key in _TRACED_TO_ORIGIN if below.get(key) and key not in above
            ),
            found_system_packages=tuple(sorted({*found})),
            cleared=tuple(
                key for key in ("system-packages", "exclude-libraries") if above.get(key) == []
            ),
            not_followed={**unread, **self._overruled},
            may_find_tests_on_host=self._find_tests_was_given,
        )

    def cibuildwheel_image(self, target: Target) -> str:
        return cibuildwheel_config.read_config(self._cibuildwheel, target).image

    def targets_not_built(self, built: Collection[Target]) -> list[str]:
        return cibuildwheel_targets.targets_not_built(
            self._cibuildwheel, self.requires_python, built
        )

    @property
    def build_system(self) -> dict[str, Any]:
        """`[build-system]`, with the defaults that pip applies."""
        table = {**_LEGACY_BUILD_SYSTEM, **subtable(self._pyproject, "build-system")}
        lists = (table["requires"], table["backend-path"])
        texts = [
            table["build-backend"],
            *(item for each in lists if isinstance(each, list) for item in each),
        ]
        if not all(isinstance(each, list) for each in lists) or not all(
            isinstance(text, str) for text in texts
        ):
            raise InputError(
                "In [build-system] of pyproject.toml, requires and backend-path must be lists of"
                " strings, and build-backend a string. Correct them and try again."
            )
        return table

    def group_requirements(self, groups: tuple[str, ...]) -> tuple[str, ...]:
        if not groups:
            return ()
        try:
            return resolve_dependency_groups(self._pyproject.get("dependency-groups", {}), *groups)
        except (ExceptionGroup, TypeError, AttributeError) as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            raise InputError(
                f"Option 'test-groups': {cause}. Check [dependency-groups] in pyproject.toml."
            ) from None


def read_project(root: Path, given: Mapping[str, object], recipes: Path | None = None) -> Project:
    """`recipes` is the operator's folder of them."""
    options = check_given(given)
    at_root = _root_pyproject(root, options.get("package-dir"))
    root_table = subtable(at_root, "tool", "allwheel")
    package_dir = options.get("package-dir")
    if package_dir is None:
        package_dir = check_given(root_table, "[tool.allwheel]").get("package-dir", "")
    package = root / package_dir
    is_for_package = package != root and root_table_is_for(package, root, at_root)
    from_root = check_given(root_table, "[tool.allwheel]") if is_for_package else {}
    missing_files = {}
    if is_bare(package):
        stated = {**from_root, **options}
        if not (stated.get("name") and stated.get("version")):
            raise InputError(
                "The source has C or C++ files but no pyproject.toml or setup.py. To build it as"
                " bare sources, give the options name and version, or give one source file."
            )
        missing_files = packaging_for(package, stated["name"], stated["version"])
    elif not is_project(package):
        raise InputError(_no_project_message(root, package_dir))

    pyproject = (
        tomllib.loads(missing_files["pyproject.toml"])
        if missing_files
        else read_toml(package / "pyproject.toml")
    )
    stated = {
        **from_root,
        **check_given(subtable(pyproject, "tool", "allwheel"), "[tool.allwheel]"),
    }
    # Only a rebuild of a release that has a published wheel is given all three.
    is_rebuild = all(map(options.get, ("name", "version", "must-contain")))
    overruled = [key for key in stated if is_rebuild and _lowers_the_bar(key, stated[key])]
    own_options = (
        {key: stated[key] for key in stated if key not in overruled}
        | options
        | {"package-dir": package_dir}
    )
    facts = static_metadata(package, pyproject)
    tools = subtable(at_root, "tool") if package != root else {}
    unread = filter(tools.get, ["cibuildwheel"] if from_root else ["allwheel", "cibuildwheel"])
    name, version = (
        agreed(key, facts.get(key), own_options.get(key)) for key in ("name", "version")
    )
    recipe, is_packed = None, is_sdist(root)
    if name and own_options.get("recipe", True):
        # Whoever fetches a release holds its source distribution to the name and version. So a farm can tell too.
        is_release = is_packed and bool(options.get("name") and options.get("version"))
        recipe = find_recipe(name, version, recipes, from_index=is_release)
    return Project(
        root=root,
        package_dir=package_dir,
        name=name,
        version=version,
        requires_python=valid_specifier(facts.get("requires_python")),
        missing_files=missing_files,
        unread_tables=tuple(f"the root's [tool.{name}]" for name in unread),
        rust=rust_plan(root, package, subtable(pyproject, "build-system").get("requires")),
        _pyproject=pyproject,
        _cibuildwheel=_cibuildwheel_table(package, pyproject),
        _own_options=own_options,
        _before_all_was_given="before-all" in options,
        _find_tests_was_given=options.get("find-tests", False),
        is_sdist=is_packed,
        _recipe=recipe,
        _overruled={
            f"[tool.allwheel] {key}": "in a rebuild, only the user or a recipe sets it"
            for key in overruled
        },
    )


def _lowers_the_bar(key: str, value: object) -> bool:
    """Whether, with this option, a rebuild could pass that is untested or differs from the published wheel."""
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
        # It may be another package's, or a template, and the user has said where to look instead.
        if given_package_dir:
            return {}
        raise
    return pyproject


def root_table_is_for(package: Path, root: Path, at_root: Mapping[str, Any]) -> bool:
    """It is for the package that it names or, if it names none, for the root's own package or else for any."""
    named = subtable(at_root, "tool", "allwheel").get("package-dir")
    if named is not None:
        return root / str(named) == package
    return not (at_root.keys() & {"project", "build-system"} or (root / "setup.py").exists())


def _no_project_message(root: Path, package_dir: str) -> str:
    place = f"the folder {package_dir!r} of the source" if package_dir else "the source"
    nearby = [
        folder
        for pattern in ("*/", "*/*/")
        for folder in sorted(root.glob(pattern))
        if is_project(folder)
    ]
    names = " or ".join(repr(str(folder.relative_to(root))) for folder in nearby[:5])
    advice = (
        f"Set package-dir to {names}."
        if names
        else "Send a source distribution or the project's folder."
    )
    return f"There is no Python project in {place}: it has no pyproject.toml or setup.py. {advice}"


def _cibuildwheel_table(package: Path, pyproject: Mapping[str, Any]) -> object:
    for name in ("cibuildwheel.toml", ".cibuildwheel.toml"):
        if (package / name).is_file():
            config = read_toml(package / name)
            return subtable(config, "tool", "cibuildwheel") or config
    return subtable(pyproject, "tool", "cibuildwheel")
