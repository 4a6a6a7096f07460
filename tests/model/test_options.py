"""Options, their precedence, and what is read from a project without running it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allwheel._errors import InputError
from allwheel._model.options import SPECS, Configuration, Options, check_given
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target, wheel_covers
from allwheel._runners.redaction import Redactor
from allwheel._source.planner import choose_pythons
from allwheel._source.project import read_project
from support.projects import pyproject, write_files

CONFIG = """
requires-python = ">=3.11"
[tool.cibuildwheel]
before-build = "top"
before-test = "top"
test-command = "top"
test-requires = ["top"]
container-engine = "docker; create_args: --privileged"
[tool.cibuildwheel.linux]
before-build = "linux"
[[tool.cibuildwheel.overrides]]
select = "cp3{12,13}-*"
inherit.before-build = "append"
before-build = "override"
[tool.allwheel]
test-command = "own"
test-requires = ["own"]
"""


@pytest.mark.parametrize(
    ("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["clean", "BOM and CRLF"]
)
def test_precedence(tmp_path, start, newline):
    (tmp_path / "pyproject.toml").write_text(start + pyproject(more=CONFIG), newline=newline)
    project = read_project(tmp_path, {"test-requires": ["given"]})
    configuration = project.configuration(Target("3.12", "x86_64"))
    options = configuration.options
    assert (options.before_test, options.before_build, options.test_command) == (
        "top",
        "linux && override",
        "own",
    )
    assert options.test_requires == ("given",)
    assert configuration.ignored_cibuildwheel_keys == ("container-engine",)
    assert project.configuration(Target("3.11", "x86_64")).options.before_build == "linux"


def test_requires_python_is_honoured(tmp_path):
    project = read_project(write_files(tmp_path, {"pyproject.toml": pyproject(more=CONFIG)}), {})
    assert choose_pythons(project, Options(python=("3.13", "3.9", "3.11")), []) == ["3.11", "3.13"]
    with pytest.raises(InputError, match="requires Python"):
        choose_pythons(project, Options(), ["3.10"])


def test_an_abi3_wheel_covers_later_pythons_only():
    covered = [
        each
        for each in ("3.9", "3.10", "3.13", "3.13t")
        if wheel_covers("a-1-cp310-abi3-linux_x86_64.whl", each)
    ]
    assert covered == ["3.10", "3.13"]


@pytest.mark.parametrize(
    ("given_options", "message"),
    [
        ({"test_command": "x"}, "Did you mean 'test-command'"),
        ({"python": [3.1]}, "Put it in quotes"),
        ({"pgo": "yes"}, "true or false"),
        ({"test-sources": ["../secret"]}, "outside the source"),
        ({"image": "--privileged"}, "not an image"),
        ({"before-all-was-given": True}, "Unknown option"),
    ],
)
def test_a_wrong_option_is_explained(given_options, message):
    with pytest.raises(InputError, match=message):
        check_given(given_options)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(sorted(SPECS)), JSON, max_size=2))
def test_any_json_is_refused_or_survives_being_stored(values):
    try:
        checked = check_given(values)
    except InputError:
        assert values
    else:
        options = Options.from_json(checked)
        assert Configuration.from_json(Configuration(options).to_json()).options == options


WORDS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)
# For the options that take only certain words.
ALLOWED_WORDS = {
    "accept": ["no-tests", "test-fails:test_a*"],
    "archs": ["x86_64", "aarch64"],
    "benchmark-requires": ["numpy", "a>1"],
    "config-settings": ["a=b", "a='b c' d=e"],
    "drop-flags": ["-maes", "-march=native"],
    "system-packages": ["libyaml", "g++"],
    "image": ["manylinux_2_28", "registry.test/image:1"],
    "include": ["data", "keys/*.pem"],
    "levels": ["x86_64_v1", "aarch64_sve"],
    "name": ["a", "My_own.project-2"],
    "package-dir": [".", "src/a..b"],
    "pins": ["numpy==2.1.0"],
    "python": ["3.9", "3.13t"],
    "tools-date": ["2024-05-31T12:00:00Z"],
    "tune-percent": ["1", "100"],
    "tuning": ["clang", "vector-256"],
    "test-sources": ["tests", "data/ü.txt"],
}


def valid_values(spec):
    words = (
        st.sampled_from(ALLOWED_WORDS[spec.key])
        if spec.key in ALLOWED_WORDS or spec.check
        else WORDS
    )
    return {"switch": st.booleans(), "list": st.lists(words, min_size=1, max_size=3)}.get(
        spec.shape, words
    )


@given(st.fixed_dictionaries({key: valid_values(spec) for key, spec in SPECS.items()}))
def test_valid_values_are_accepted_and_stored_unchanged(values):
    options = Options.from_json(check_given(values))
    stored = json.loads(json.dumps(Configuration(options).to_json()))
    assert {key: stored[key] for key in values} == values
    assert Configuration.from_json(stored).options == options


def test_credentials_are_redacted_in_every_form():
    redact = Redactor.of_builder(
        BuilderSettings(
            index_url="https://me:s%40cret@index.test/simple", proxy="http://token@proxy.test"
        )
    )
    text = (
        "https://me:s%40cret@index.test s@cret Basic bWU6c0BjcmV0 token"
        " git+https://other:pass@host.test/x@main"
    )
    assert (
        redact(text)
        == "https://****@index.test **** Basic **** **** git+https://****@host.test/x@main"
    )
