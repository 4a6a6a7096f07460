"""`allwheel plan`, on small wheels whose binaries are really compiled."""

import json
import shlex
from functools import partial

import pytest

from allwheel._advice.source_code import file_choosing_vectors, may_compile
from cli.test_application import BURN
from support.farm_projects import quick_project
from support.machine_code import ASKING, COUNTING, GUARDED, SCALING, compiled, padding
from support.package_index import MACHINE, SUFFIX
from support.projects import write_files

pytestmark = pytest.mark.skipif(MACHINE != "x86_64", reason="The C is for x86-64.")

VECTOR_SOURCE = {"src/fast.h": "#if defined(__AVX2__)\n#include <immintrin.h>\n#endif\n"}


def publish(index, name, code, *flags, source=(), library=""):
    files = {f"{name}{SUFFIX}": compiled(code, *flags)}
    if library:
        files[f"{name}.libs/{library}-0123abcd.so.1"] = compiled(padding(50_000))
    index.add_wheel(name, files=files)
    index.add_sdist(name, make=partial(quick_project, files=source))


def with_a_link_outside(folder, *name_and_version):
    project = quick_project(folder, *name_and_version)
    (project / "outside.h").symlink_to("../../../outside.h")
    return project


@pytest.fixture
def plan(allwheel, tmp_path):
    def run(lines, *flags, status=0):
        (tmp_path / "r.txt").write_text("\n".join(lines))
        ending, out, err = allwheel("plan", "-r", "r.txt", "--json", *flags)
        assert ending == status, out + err
        return json.loads(out)

    return run


def advice_in(result):
    return {each["name"]: (each["advice"], each["code"]) for each in result["packages"]}


def test_each_kind_of_package_gets_its_advice(index, plan):
    index.add_wheel("pure", tag="py3-none-any")
    index.add_sdist("script", make=lambda folder, *_: write_files(folder, {"setup.py": ""}))
    index.add_wheel("closed")
    index.add_sdist("wheelless")
    index.add_sdist("fallback")
    index.add_wheel("fallback", tag="py3-none-any")
    index.add_wheel("fallback", tag="cp38-cp38-manylinux_2_17_x86_64")
    index.add_sdist("damaged")
    index.add_wheel("damaged", files={f"damaged{SUFFIX}": compiled(COUNTING)[:200]})
    publish(index, "counting", COUNTING)
    index.add_wheel("escaping", files={f"escaping{SUFFIX}": compiled(COUNTING)})
    index.add_sdist("escaping", make=with_a_link_outside)
    publish(index, "unguarded", SCALING, "-mavx2")
    publish(index, "native", ASKING + padding(8000, "vzeroupper"))
    publish(index, "dispatching", GUARDED, source=VECTOR_SOURCE)
    publish(index, "borrowing", GUARDED + padding(50_000))
    publish(index, "baseline", SCALING, source=VECTOR_SOURCE)
    publish(index, "asking", ASKING + SCALING, source=VECTOR_SOURCE)
    publish(index, "wrapper", COUNTING, library="libgeometry")
    publish(index, "computing", SCALING, library="libcodec")
    publish(index, "threaded", COUNTING, library="libgomp")
    expected = {
        "pure": ("keep", "pure"),
        "script": ("keep", "pure"),
        "closed": ("keep", "no-source"),
        "wheelless": ("build", "no-wheel"),
        "fallback": ("measure", "pure-fallback"),
        "damaged": ("measure", "unread"),
        "escaping": ("measure", "unread"),
        "counting": ("measure", "plain-code"),
        "unguarded": ("build", "unportable"),
        # It asks the CPU, but all of its code needs AVX.
        "native": ("build", "unportable"),
        "dispatching": ("keep", "dispatches"),
        "borrowing": ("measure", "partly-dispatches"),
        "baseline": ("build", "vector-code"),
        # It asks the CPU for something else, such as the size of its cache.
        "asking": ("build", "vector-code"),
        "wrapper": ("keep", "wrapper"),
        "computing": ("measure", "plain-code"),
        "threaded": ("measure", "plain-code"),
    }
    assert advice_in(plan(expected)) == expected
    # The target with most to gain decides.
    both = plan(["dispatching"], "--archs", "x86_64", "--archs", "aarch64")
    assert advice_in(both) == {"dispatching": ("build", "no-wheel")}


@pytest.mark.parametrize(
    ("name", "text", "archs"),
    [
        ("a.cpp", "#include <immintrin.h>\n  # elif A && __AVX512F__", ["x86_64"]),
        ("a.h", "#ifdef __ARM_FEATURE_SVE\n#include <arm_sve.h>", ["aarch64"]),
        ("a.c", "#ifdef __SSE2__\n#include <emmintrin.h>", []),
        ("a.c", "#include <immintrin.h>\n// Without __AVX2__, this is chosen at run time.", []),
        ("a.c", '#ifdef __AVX2__\nchar *built_with = "AVX2";', []),
        ("tests/a.c", "#ifdef __AVX2__\n#include <immintrin.h>", []),
    ],
)
def test_only_a_condition_on_wide_vectors_in_shipped_code_counts(tmp_path, name, text, archs):
    root = write_files(tmp_path / "source", {name: text})
    assert [arch for arch in ("x86_64", "aarch64") if file_choosing_vectors(root, arch)] == archs


@pytest.mark.parametrize("name", ["CMakeLists.txt", "src/loops.pyx.tp", "build.py"])
def test_a_source_that_fetches_or_writes_its_code_is_not_pure(tmp_path, name):
    assert may_compile(write_files(tmp_path / "source", {name: "mypycify(modules)"}))


def test_it_runs_nothing_of_a_package_and_ends_with_the_next_command(index, allwheel, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    index.add_sdist(
        "fast", make=partial(quick_project, during_build=trap, files={"setup.py": trap})
    )
    index.add_wheel("pure", tag="py3-none-any")
    write_files(tmp_path, {"my lock.txt": "fast\npure", "pure.txt": "pure"})
    arguments = ["-r", "my lock.txt", "--python", "3.12", "--no-emulated-tests"]
    status, out, _ = allwheel("plan", *arguments)
    assert status == 0
    assert ["fast", "1.0", "build"] in [line.split()[:3] for line in out.splitlines()]
    assert shlex.split(out.splitlines()[-1]) == ["allwheel", "build", *arguments]
    assert not (tmp_path / "ran").exists()
    assert "Nothing is worth building" in allwheel("plan", "-r", "pure.txt")[1]


def test_a_package_that_cannot_be_read_fails_the_command_but_not_the_others(index, plan):
    index.add_sdist("fast")
    result = plan(["absent", "fast", "windows; os_name == 'nt'"], status=1)
    assert advice_in(result) == {
        "absent": ("measure", "failed"),
        "fast": ("build", "no-wheel"),
        "windows": ("keep", "skipped"),
    }


@pytest.mark.slow
def test_a_benchmark_adds_each_share_and_rules_out_what_takes_no_time(index, plan, tmp_path):
    for name in ("hot", "idle"):
        index.add_sdist(name)
        index.add_built_wheel(name, code=BURN)
    index.add_sdist("wheelless")
    publish(index, "dispatching", GUARDED)
    app = write_files(
        tmp_path / "app", {"bench.py": "import ctypes, hot\nctypes.CDLL(hot.__file__).burn(90)"}
    )
    flags = ["--runner", "host", "--benchmark-command", "python bench.py", "--workload", app]
    result = plan(["hot", "idle", "dispatching", "wheelless"], *flags)
    assert advice_in(result) == {
        "hot": ("measure", "plain-code"),
        "idle": ("keep", "small-share"),
        "dispatching": ("keep", "small-share"),
        "wheelless": ("build", "no-wheel"),
    }
    assert [each["share"] > 0.3 for each in result["packages"]] == [True, False, False, False]


def test_a_rebuild_leaves_what_is_to_be_kept_unless_the_user_says_otherwise(
    index, allwheel, tmp_path, monkeypatch
):
    publish(index, "dispatching", GUARDED)
    write_files(tmp_path, {"r.txt": "dispatching", "p.toml": "[dispatching]"})
    monkeypatch.setattr(
        "allwheel._lockfiles.builders.LocalBuilder.finish",
        lambda _self, rebuild, _heading: rebuild.keep("its build was reached"),
    )

    def result(*flags):
        out = allwheel("build", "-r", "r.txt", "--runner", "host", "--json", *flags)[1]
        return json.loads(out)["packages"][0]["result"]

    assert result() == "skipped"
    assert result("--package-options", "p.toml") == result("--from-source") == "kept"

    index.add_sdist("script", make=lambda folder, *_: write_files(folder, {"setup.py": ""}))
    write_files(tmp_path, {"r.txt": "script", "p.toml": "[script]"})
    assert result("--from-source") == "skipped"
    assert result("--package-options", "p.toml") == "kept"
