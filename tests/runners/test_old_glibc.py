"""Builds in an image whose C library is older than that of the ccache that is copied in."""

import shutil
from pathlib import Path

import pytest

from allwheel._errors import BuildError
from support.building import V1, V3, build
from support.needs import need
from support.projects import script_project, write_files

# The date is fixed, since ccache takes a compiler with another for a new one.
INSTALL_COUNTER = "install counter /usr/local/bin/cc && touch -d @0 /usr/local/bin/cc"
FILES = {
    "counter": """\
        #!/bin/sh
        case " $* " in
            *" -E "*) ;;
            *" -c "*) for word; do echo "$word"; done | grep '[.]c$' >> compiled ;;
        esac
        exec gcc "$@"
    """,
    "avx2.c": (
        "#include <immintrin.h>\n__m256i twice(__m256i x) { return _mm256_add_epi32(x, x); }\n"
    ),
    "other.c": "int other = 1;\n",
    "preloaded.c": "int preloaded;\n",
}
SCRIPT = """
getconf GNU_LIBC_VERSION
if cc -c avx2.c 2> /dev/null; then path=fast; else path=slow; rm compiled; fi
cc $SHARED -DPATH=\\"$path\\" -c tiny.c
LD_PRELOAD=libdl.so.2 cc $SHARED -c preloaded.c
trap 'echo compiled: $(cat compiled)' EXIT
LD_LIBRARY_PATH=/usr/lib64 cc $SHARED -c other.c
cc $SHARED tiny.o other.o preloaded.o -o out/tiny$SUFFIX
"""


@pytest.fixture(autouse=True)
def in_the_image(image, monkeypatch):
    need("ccache")
    monkeypatch.setenv("ALLWHEEL_IMAGE", image)
    monkeypatch.setenv("ALLWHEEL_CONTAINER_NETWORK", "host")


def compiled(events, level):
    (line,) = (
        each.text for each in events if each.level == level and each.text.startswith("compiled:")
    )
    return line.split()[1:]


def test_ccache_changes_no_answer_and_serves_the_next_build(tmp_path):
    project = script_project(tmp_path / "tiny", SCRIPT, FILES, level="PATH")
    options = {"runner": "container", "before_all": INSTALL_COUNTER}
    built = build(project, rebuild=True, **options)
    assert "glibc 2.28" in built.log
    assert compiled(built.events, V1) == ["tiny.c", "preloaded.c", "other.c"]
    assert compiled(built.events, V3) == ["avx2.c", "tiny.c", "preloaded.c", "other.c"]
    installed = built.install()
    paths = [
        installed.run("import tiny; print(tiny.level())", ALLWHEEL_LEVEL=level)
        for level in (V1, V3)
    ]
    assert paths == ["slow", "fast"]

    write_files(project, {"other.c": "#include <absent.h>\n"})
    events = []
    with pytest.raises(BuildError, match=r"absent\.h: No such file"):
        build(project, events=events, **options)
    # A failed compile runs once more, as the project wrote it.
    assert compiled(events, V3) == ["preloaded.c", "other.c", "other.c"]


def test_the_example_passes_its_tests(tmp_path):
    project = shutil.copytree(Path(__file__).parents[2] / "examples/brisk", tmp_path / "brisk")
    report = build(project, runner="container", levels=[V3]).report
    assert [level.native.outcome for level in report.levels] == ["tested"]
    assert "-w" not in {change.flag for level in report.levels for change in level.flags}
