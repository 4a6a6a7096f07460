import tomllib
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging.pylock import Pylock

from allwheel._errors import InputError
from allwheel._fetch.indexes import Indexes
from allwheel._fetch.pages import ListedFile
from allwheel._lockfiles.entries import Replacement
from allwheel._lockfiles.preparing import Preparer
from allwheel._lockfiles.reading import PackageOptions, open_lock_file, read_package_options
from allwheel._lockfiles.rebuilding import is_displaced
from allwheel._model.target import Target
from support.package_index import sha256_of
from support.projects import write_files

A, B, OURS = "a" * 64, "b" * 64, "c" * 64
FARM = "https://farm.example/simple/"
WHEEL = SimpleNamespace(
    filename="fast-1.0-7-cp311-cp311-manylinux_2_28_x86_64.whl",
    url="https://farm.example/f.whl",
    size=1,
    sha256=OURS,
)
HASHED = f"""\
# café
--index-url https://user:${{SECRET}}@example.org/simple
--extra-index-url=https://more.example/simple
Fast[b,a]==1.0 ; python_version >= "3.9" \\
    --hash=sha256:{A} \\
    --hash sha256:{B.upper()}
    # via -r in.txt \\
pure==2 --hash=sha256:{A}  # stays
"""


def opened(tmp_path, text, name="requirements.txt", **others):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    write_files(tmp_path, others)
    return open_lock_file(tmp_path / name)


@pytest.mark.parametrize(
    "saved", [HASHED, f"\ufeff{HASHED}", HASHED.replace("\n", "\r\n"), HASHED.rstrip()]
)
def test_the_copy_changes_only_what_was_rebuilt(tmp_path, monkeypatch, saved):
    monkeypatch.setenv("SECRET", "hidden")
    lock = opened(tmp_path, saved)
    assert lock.index_settings.index_url == "https://user:hidden@example.org/simple"
    assert [(each.name, len(each.hashes)) for each in lock.entries] == [("fast", 2), ("pure", 1)]
    displaced = [ListedFile(filename="linux.whl", url="", hashes={"sha256": A})]
    copy = lock.copy({lock.entries[0]: Replacement("1.0", [WHEEL], displaced)}, FARM)
    assert copy.splitlines()[1:] == [
        *HASHED.splitlines()[:2],
        f"--extra-index-url {FARM}",
        "--extra-index-url=https://more.example/simple",
        'Fast[a,b]==1.0 ; python_version >= "3.9" \\',
        f"    --hash=sha256:{OURS} \\",
        f"    --hash=sha256:{B}",
        *HASHED.splitlines()[-2:],
    ]


@pytest.mark.parametrize(
    ("tags", "stays"),
    [
        ("cp311-cp311-manylinux_2_28_x86_64", False),
        ("cp311-cp311-manylinux_2_34_x86_64", False),
        ("cp311-cp311-manylinux2014_x86_64", True),
        ("9-cp311-cp311-manylinux2014_x86_64.manylinux_2_28_x86_64", False),
        ("cp312-cp312-manylinux_2_28_x86_64", True),
        ("cp39-abi3-manylinux_2_34_x86_64", True),
        ("cp311-cp311-manylinux_2_28_aarch64", True),
        ("cp311-cp311-musllinux_1_2_x86_64", True),
        ("py3-none-any", True),
    ],
)
def test_a_published_wheel_stays_where_ours_does_not_install_unless_it_would_win(tags, stays):
    assert is_displaced(f"fast-1.0-{tags}.whl", WHEEL.filename, Target("3.11", "x86_64")) != stays


def test_a_lines_settings_reach_the_build_and_stay_in_the_copy(index, tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "hidden")
    index.add_sdist("fast")
    text = "fast>=1 --config-settings=blas=mkl -C '--key=a ${KEY}' -C jobs=1  # why"
    (rebuild,) = prepared(tmp_path, text, {"config-settings": "jobs=2"})
    assert rebuild.options["config-settings"] == "blas=mkl '--key=a hidden' jobs=2"
    lock = opened(tmp_path, text)
    assert lock.copy({lock.entries[0]: Replacement("1.0", [WHEEL], [])}, FARM).splitlines()[-1] == (
        "fast==1.0 --config-settings=blas=mkl --config-settings='--key=a ${KEY}'"
        " --config-settings=jobs=1  # why"
    )


def test_included_files_are_written_into_the_copy(tmp_path):
    others = {"more/base.txt": "fast>=1\n-c limits.txt\n-e ../tool", "more/limits.txt": "fast<2"}
    lock = opened(tmp_path, "-rmore/base.txt\nother", **others)
    copy = lock.copy({lock.entries[0]: Replacement("1.5", [WHEEL], [])}, FARM).splitlines()
    assert copy[1:] == [
        f"--extra-index-url {FARM}",
        "fast==1.5",
        "-c more/limits.txt",
        "-e ../tool",
        "other",
    ]
    assert lock.copy_path == tmp_path / "requirements.allwheel.txt"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\nfast=1.0", r"line 2: 'fast=1.0' is not a requirement"),
        ("fast --hash=sha256:12", "is not a hash"),
        (f"fast==1\n  --hash=sha256:{A}", "line 2: this --hash belongs to no requirement"),
        (f"fast==1 \\ \n  --hash=sha256:{A}", "Remove the spaces after it"),
        (f"fast==1 --hash=sha256:{A} \\ \n  --hash=sha256:{B}", "Remove the spaces after it"),
        ("--indx https://me:secret@example.org", "no such option: --indx"),
        (
            "-i a https://me:secret@example.org",
            r"'https://\*\*\*@example.org' belongs to no option",
        ),
        ("fast --global-option=x", "no such option"),
        ("fast -C blas", "KEY=VALUE"),
        ("-r requirements.txt", "includes itself"),
        ("-r absent.txt", "line 1: Cannot read"),
        ("-c hashed.txt", "would keep the old wheels"),
        ("# café".encode("latin-1"), "Save it as UTF-8"),
    ],
)
def test_a_wrong_line_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, text, **{"hashed.txt": f"fast==1 --hash=sha256:{A}"})


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.sampled_from(
            [*"\n \\#;'@[=-", "fast", "==1", "-r", "-f", "-e", "-i", "--hash", f"sha256:{A}"]
        )
    )
)
def test_any_text_is_refused_or_survives_a_copy(tmp_path, pieces):
    try:
        lock = opened(tmp_path, "".join(pieces))
    except InputError:
        return
    again = opened(tmp_path, lock.copy({}, FARM), "again.txt")
    assert [(each.name, each.hashes) for each in again.entries] == [
        (each.name, each.hashes) for each in lock.entries
    ]


PYLOCK = f"""
lock-version = "1.0"
created-by = "test"
extras = ["speed"]
[[packages]]
name = "fast"
marker = "'speed' in extras"
sdist = {{ path = "fast-1.0.tar.gz", hashes = {{ sha256 = "{A}" }} }}
wheels = [
  {{ path = "fast-1.0-cp311-cp311-manylinux2014_x86_64.whl", hashes = {{ sha256 = "{A}" }} }},
  {{ path = "fast-1.0-cp311-cp311-win_amd64.whl", hashes = {{ sha256 = "{B}" }} }},
]
[[packages]]
name = "own"
directory = {{ path = "." }}
"""


def test_a_pylocks_copy_is_a_valid_pylock(tmp_path):
    lock = opened(tmp_path, f"\ufeff{PYLOCK}".replace("\n", "\r\n"), "pylock.web.toml")
    fast, own = lock.entries
    assert fast.applies(Target("3.11", "x86_64"))
    assert (fast.release.version, fast.hashes, own.requirement) == ("1.0", {f"sha256:{A}"}, None)
    copy = lock.copy({fast: Replacement("1.0", [WHEEL], fast.release.wheels[:1])}, FARM)
    rebuilt, untouched = Pylock.from_dict(tomllib.loads(copy)).packages
    assert ([wheel.hashes["sha256"] for wheel in rebuilt.wheels], rebuilt.sdist.path) == (
        [OURS, B],
        "fast-1.0.tar.gz",
    )
    assert untouched.directory.path == "."
    assert lock.copy_path.name == "pylock.web-allwheel.toml"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", "[project]"),
        ("PYLOCK.TOML", "= ="),
        ("pdm.lock", ""),
        ("pylock.toml", "lock-version = '2'"),
    ],
)
def test_another_kind_of_file_is_refused(tmp_path, name, text):
    with pytest.raises(InputError, match=r"pylock\.toml"):
        opened(tmp_path, text, name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fsat]", r"Did you mean \[fast\]"),
        ("pgo = true", "outside any table"),
        ("[fast]\ntest-comand = 'x'", r"in \[fast\].*Did you mean 'test-command'"),
        ("[fast]\nskip = 'yes'", "true or false"),
        ("[fast]\n[Fast]", "two tables"),
        ("[fast", "not valid TOML"),
    ],
)
def test_wrong_package_options_are_named(tmp_path, text, message):
    (tmp_path / "options.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_package_options(tmp_path / "options.toml", ["fast"])


def prepared(tmp_path, text, options=None, by_package=None, **others):
    lock = opened(tmp_path, text, **others)
    with Indexes(lock.index_settings) as indexes:
        preparer = Preparer(lock, indexes, options or {}, by_package or {}, ["x86_64"])
        return [
            preparer.prepare(entry, tmp_path / str(number))
            for number, entry in enumerate(lock.entries)
        ]


def test_each_skip_and_failure_has_its_reason(index, tmp_path):
    index.add_wheel("pure", tag="py3-none-any")
    index.add_sdist(
        "old", make=lambda folder, *_: write_files(folder, {"setup.py": "", "old.py": ""})
    )
    index.add_wheel("closed")
    index.add_sdist("changed")
    wheel = index.add_wheel("changed")
    expected = {
        "pure": ("skipped", "pure Python"),
        "old": ("skipped", "pure Python"),
        "closed": ("skipped", "no source distribution"),
        "windows ; sys_platform == 'win32'": ("skipped", "marker rules out"),
        "huge": ("skipped", "options say skip"),
        "-e .": ("skipped", "not come from an index"),
        "own @ git+https://example.invalid/own": ("skipped", "not come from an index"),
        "absent": ("failed", "No usable release"),
        f"changed==1.0 --hash=sha256:{sha256_of(wheel)}": (
            "failed",
            "not among the requirement's hashes",
        ),
    }
    rebuilds = prepared(
        tmp_path, "\n".join(expected), by_package={"huge": PackageOptions(skip=True)}
    )
    for rebuild, (result, reason) in zip(rebuilds, expected.values(), strict=True):
        assert rebuild.result == result
        assert reason in rebuild.reason


def test_markers_and_constraints_choose_each_pythons_version(index, tmp_path):
    for version in ("1.0", "2.0", "3.0"):
        index.add_sdist("fast", version)
    text = "-c limits.txt\nfast<2 ; python_version < '3.12'\nfast>=2 ; python_version >= '3.12'"
    options = {"python": ["3.11", "3.12", "3.13t"], "test-command": "all", "pgo": True}
    own = {"fast": PackageOptions({"test-command": "own"})}
    old, new = prepared(tmp_path, text, options, own, **{"limits.txt": "fast<3"})
    assert (old.sdist.name, old.options["python"]) == ("fast-1.0.tar.gz", ["3.11"])
    assert (new.sdist.name, new.options["python"]) == ("fast-2.0.tar.gz", ["3.12", "3.13t"])
    assert (new.options["test-command"], new.options["pgo"]) == ("own", True)
