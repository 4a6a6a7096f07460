"""Building on the published wheel, with a module for each way in which a rebuild can differ."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from allwheel._errors import BuildError
from support.building import CHECK_LEVEL, V1, V3, build
from support.projects import BUILD_TINY, c_module, plain_wheel, script_project

pytestmark = pytest.mark.slow

# The publisher's machine has RELEASE=2, and the builder RELEASE=1.
SCRIPT = """
mkdir -p out/pkg $LIBRARIES; touch out/pkg/__init__.py
echo "import sys; sys.started = 1" > out/tiny.pth
library() { cc $SHARED -DRELEASE=$RELEASE dep.c -o $LIBRARIES/$1 -Wl,-soname,$1; }
module() { name=$1; shift; cc $SHARED -DRELEASE=$RELEASE $name.c -o out/pkg/$name$SUFFIX "$@"; }
library libdep.so.7; mv $LIBRARIES/libdep.so.7 $LIBRARIES/libdep.so.2.$RELEASE
ln -s libdep.so.2.$RELEASE $LIBRARIES/libdep.so.7; module same $LIBRARIES/libdep.so.7
library libmoved.so.$RELEASE; module moved $LIBRARIES/libmoved.so.$RELEASE
for name in constant accepted dated symbol named companion generated listed nested inlined \\
    unloadable rounding; do
    module $name
done
module gaining $LIBRARIES/libdep.so.7
echo "from . import generated; ORDER = $RELEASE" > out/pkg/wrapper.py
echo "from . import dated; WHERE = '$PWD/x'  # $RELEASE" > out/pkg/harmless.py
if [ $RELEASE = 2 ]; then
    module linked_in dep.c; module optional; echo 42 > out/pkg/table.json
else
    library libextra.so.1; module linked_in $LIBRARIES/libextra.so.1
fi
"""
# The .pth file is held back while the tests are set up, and must be there when they run.
TEST_COMMAND = "python -c 'import pkg.same, sys; sys.started'"
DEPENDS = "int release(void); int uses(void) { return release(); }"


def with_constant(name, value):
    create = f"({{ PyObject *m = PyModule_Create2(d, 3); PyModule_AddObject(m, {value}); m; }})"
    return c_module(name, code=f"#undef PyModule_Create\n#define PyModule_Create(d) {create}")


FILES = {
    "dep.c": "int release(void) { return RELEASE; } int extra(void) { return 0; }",
    "gaining.c": c_module(
        "gaining",
        code=f"{DEPENDS}\n#if RELEASE == 1\nint extra(); int f() {{ return extra(); }}\n#endif",
    ),
    "inlined.c": c_module(
        "inlined",
        code='const char *version(void) { return RELEASE == 2 ? "dep 2.14" : "dep 2.9"; }',
    ),
    "listed.c": with_constant("listed", '"TABLE", Py_BuildValue("{s[i]}", "limits", RELEASE)'),
    "nested.c": with_constant(
        "nested",
        '"lib", ({ PyObject *s = PyModule_New("lib"); PyModule_AddIntConstant(s, "N", RELEASE);'
        " s; })",
    ),
    "unloadable.c": c_module(
        "unloadable",
        code='#undef PyModule_Create\n#define PyModule_Create(d) PyImport_ImportModule("absent")',
    ),
    **{f"{name}.c": c_module(name, code=DEPENDS) for name in ("same", "moved", "linked_in")},
    **{
        f"{name}.c": with_constant(name, '"LIMIT", PyLong_FromLong(RELEASE)')
        for name in ("constant", "accepted")
    },
    "dated.c": with_constant("dated", '"BUILT", PyUnicode_FromFormat("2020-01-0%d", RELEASE)'),
    "named.c": with_constant("named", 'RELEASE == 2 ? "stream" : "other", PyList_New(0)'),
    "symbol.c": c_module("symbol", code="#if RELEASE == 2\nint helper(void) { return 1; }\n#endif"),
    "optional.c": c_module(
        "optional", code='void *give(void) { return PyCapsule_New("", NULL, NULL); }'
    ),
    "companion.c": c_module(
        "companion", code='void *take(void) { return PyCapsule_Import("pkg.optional.api", 0); }'
    ),
    "generated.c": c_module("generated"),
    # It is linked without -lm, and only the lowest level calls that library.
    "rounding.c": c_module("rounding", code="double fused(double x) { return fma(x, x, 1); }"),
}
MODULES = [name.removesuffix(".c") for name in FILES if name not in ("dep.c", "unloadable.c")]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("publisher")
    wheel = plain_wheel(
        script_project(folder / "tiny", SCRIPT, FILES), RELEASE="2", LIBRARIES=str(folder)
    )
    variables = {
        **os.environ,
        "LD_LIBRARY_PATH": str(folder),
        "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
    }
    subprocess.run(
        [sys.executable, "-m", "auditwheel", "repair", "-w", folder, wheel],
        env=variables,
        check=True,
    )
    return next(folder.glob("*.whl"))


def rebuild(folder, published, **options):
    environment = f"RELEASE=1 LIBRARIES={folder}/system LD_LIBRARY_PATH={folder}/system"
    project = script_project(folder / "tiny", SCRIPT, FILES)
    return build(project, reference=published, environment=environment, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory, published):
    options = {"accept": ["constant-differs:pkg/accepted.so:*"], "test_command": TEST_COMMAND}
    options |= {"emulate": True, "emulated_tests": False}
    return rebuild(tmp_path_factory.mktemp("builder"), published, **options)


def test_the_wheel_is_the_published_one_with_variants(built, published):
    forwarded = {each.path: each.variants[V1] for each in built.report.binaries if each.variants}
    with zipfile.ZipFile(built.wheel) as ours, zipfile.ZipFile(published) as theirs:
        names = [
            name for name in theirs.namelist() if not name.endswith(("/", "/RECORD", "/WHEEL"))
        ]
        assert [
            name for name in names if ours.read(forwarded.get(name, name)) != theirs.read(name)
        ] == []
    assert [
        event.level for event in built.events if (event.kind, event.stage) == ("started", "compile")
    ] == [V3]
    assert (built.report.verdict, built.report.published.filename) == ("fit", published.name)


def test_only_the_binaries_that_match_are_ours_and_they_use_the_publishers_libraries(built):
    code = f"""
        import ctypes, importlib
        modules = {{name: importlib.import_module("pkg." + name) for name in {MODULES}}}
        print(sorted(name for name, module in modules.items() if module.level() == {V3!r}))
        print(ctypes.CDLL(modules["same"].__file__).uses())
    """
    assert built.install().run(code, ALLWHEEL_LEVEL=V3).splitlines() == [
        "['accepted', 'dated', 'rounding', 'same']",
        "2",
    ]


def test_each_difference_is_caught_by_its_own_code(built):
    found = {
        (each.code, each.subject): (each.effect, each.accepted_by) for each in built.report.findings
    }
    mended = ("note", None)
    assert {
        key: value
        for key, value in found.items()
        if key[0] not in ("kept-baseline", "newer-libc", "undated-tools")
    } == {
        ("library-version", "libmoved.so"): mended,
        ("library-differs", "libextra.so"): mended,
        ("symbol-lost", "pkg/linked_in.so:release"): mended,
        ("symbol-gained", "pkg/linked_in.so:release"): mended,
        ("symbol-lost", "pkg/symbol.so:helper"): mended,
        ("constant-differs", "pkg/constant.so:LIMIT"): mended,
        ("constant-differs", "pkg/accepted.so:LIMIT"): ("refuse", "user"),
        ("symbol-lost", "pkg/linked_in.so:extra"): mended,
        ("symbol-gained", "pkg/gaining.so:extra"): mended,
        ("library-version", "pkg/inlined.so"): mended,
        ("constant-differs", "pkg/listed.so:TABLE"): mended,
        ("constant-differs", "pkg/nested.so:lib.N"): mended,
        ("names-unknown", "pkg/unloadable.so"): mended,
        ("as-the-reference", "pkg.unloadable"): mended,
        ("name-differs", "pkg/named.so:stream"): mended,
        ("name-differs", "pkg/named.so:other"): mended,
        ("missing-file", "pkg/optional.so"): mended,
        ("file-differs", "pkg/wrapper.py"): mended,
    }


def test_from_source_every_difference_refuses_the_wheel(tmp_path, published):
    events = []
    with pytest.raises(
        BuildError, match=re.escape("--accept constant-differs:pkg/accepted.so:LIMIT")
    ) as refusal:
        rebuild(tmp_path, published, from_source=True, levels=[V1], events=events)
    found = set(re.findall(r"(?m)^Found (\S+ \S+):", "\n".join(event.text for event in events)))
    assert refusal.value.code == "keep_published"
    assert found >= {
        "library-version libmoved.so",
        "library-differs libextra.so",
        "symbol-lost pkg/symbol.so:helper",
        "name-differs pkg/named.so:stream",
        "missing-file pkg/optional.so",
        "missing-file pkg/table.json",
        "file-differs pkg/wrapper.py",
    }


def test_with_no_binary_of_ours_left_the_published_wheel_is_kept(tmp_path):
    published = plain_wheel(script_project(tmp_path / "theirs", code="int helper;"))
    project = script_project(tmp_path / "tiny")
    with pytest.raises(
        BuildError, match=re.escape("--accept symbol-lost:tiny.so:helper")
    ) as refusal:
        build(project, reference=published)
    assert refusal.value.code == "keep_published"
    assert not list(tmp_path.glob("tiny-wheels/*"))


@pytest.mark.parametrize(
    "start",
    [
        '__asm__("vzeroupper");',
        pytest.param('if (!__builtin_cpu_supports("avx")) exit(1);', marks=pytest.mark.full),
    ],
)
def test_a_published_binary_that_needs_a_newer_cpu_is_not_our_failure(tmp_path, start):
    code = (
        f"__attribute__((constructor)) static void start(void) {{ __builtin_cpu_init(); {start} }}"
    )
    published = plain_wheel(script_project(tmp_path / "theirs", code=code))
    report = build(
        script_project(tmp_path / "tiny", code=code), emulate=True, reference=published
    ).report
    assert [level.emulated.outcome for level in report.levels] == ["not run", "imported"]


def test_an_abi3_tag_holds_for_the_variants(tmp_path):
    script = "cc $SHARED tiny.c -o out/tiny.abi3.so"
    wheel = plain_wheel(script_project(tmp_path / "theirs", script))
    published = wheel.rename(wheel.with_name("tiny-1.0-cp39-abi3-manylinux_2_17_x86_64.whl"))
    # This function joined the limited API in 3.11.
    project = script_project(
        tmp_path / "tiny", script, code="void *newer(void) { return PyType_GetName(0); }"
    )
    with pytest.raises(BuildError, match=re.escape("--accept tag-differs:tiny.so:PyType_GetName")):
        build(project, reference=published)


@pytest.mark.parametrize(
    ("script", "is_built"), [(BUILD_TINY, True), (f"test -e fetched; {BUILD_TINY}", False)]
)
def test_a_publishers_step_that_fails_is_left_out_whole(tmp_path, script, is_built):
    published = plain_wheel(script_project(tmp_path / "theirs"))
    toml = "[tool.cibuildwheel]\nbefore-build = 'touch fetched; sh ci/missing.sh'"
    project = script_project(tmp_path / "tiny", script, toml=toml)
    options = {"reference": published, "test_command": CHECK_LEVEL}
    if not is_built:
        with pytest.raises(BuildError, match="before-build failed here") as refusal:
            build(project, **options)
        assert refusal.value.code == "keep_published"
        return
    report = build(project, **options).report
    assert [(each.code, each.subject) for each in report.findings if each.stands] == [
        ("step-left-out", "before-build")
    ]
    assert report.verdict == "held"


def test_a_published_wheel_may_have_a_build_tag_data_folders_and_odd_names(tmp_path):
    script = """
        mkdir -p out/tiny-1.0.data/platlib out/tiny-1.0.data/scripts
        cc $SHARED tiny.c -o out/tiny-1.0.data/platlib/tiny$SUFFIX
        echo true > out/tiny-1.0.data/scripts/tool; echo 1 > 'out/a [é].txt'
    """
    wheel = plain_wheel(script_project(tmp_path / "theirs", script))
    published = wheel.rename(wheel.with_name(wheel.name.replace("1.0-", "1.0-2-")))
    project = script_project(tmp_path / "tiny", script)
    assert build(project, reference=published, test_command=CHECK_LEVEL).report.verdict == "fit"
