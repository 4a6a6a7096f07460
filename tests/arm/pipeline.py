"""The whole pipeline for aarch64, under emulation. It is slow, so only `make test-arm` runs it."""

import json
import subprocess
import zipfile
from pathlib import Path

import pytest

from allwheel._cpu.levels import levels_of
from support.building import allwheel
from support.projects import script_project

pytestmark = pytest.mark.slow

REPOSITORY = Path(__file__).parents[2]
IMAGE = "localhost/allwheel-arm-test"
LEVELS = [level.name for level in levels_of("aarch64")]
BITARRAY_TESTS = 'python -c "import bitarray, sys; sys.exit(not bitarray.test().wasSuccessful())"'
WORKLOAD = """
import array, hashlib, random, brisk
generator = random.Random(0)
values = array.array("f", [generator.random() for _ in range(1003)])
brisk.polynomial(values, [0.3, -1.1, 0.7, 2.5])
print(brisk.hamming(generator.randbytes(4099), generator.randbytes(4099)),
    hashlib.sha256(values).hexdigest())
"""


@pytest.fixture(scope="module", autouse=True)
def _emulated_builds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALLWHEEL_EMULATED_ARCHS", "aarch64")
        patch.setenv("ALLWHEEL_EMULATION_SECONDS", "900")
        patch.setenv("ALLWHEEL_ENGINE", "podman")
        patch.setenv("ALLWHEEL_IMAGE", IMAGE)
        yield


def build(source, output, *flags):
    done = allwheel(
        "build",
        source,
        "--runner=container",
        "--archs=aarch64",
        "--python=3.11",
        "-o",
        output,
        *flags,
    )
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    (wheel,) = output.glob("*_aarch64.whl")
    report = json.loads(Path(f"{wheel}.report.json").read_text())
    assert report["built_under_emulation"]
    outcomes = [
        (each["name"], each["proof"], each["emulated"]["outcome"]) for each in report["levels"]
    ]
    assert outcomes == [(level, "emulated", "tested") for level in LEVELS]
    return wheel, report


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example's wheel, unpacked."""
    folder = tmp_path_factory.mktemp("example")
    wheel, report = build(
        REPOSITORY / "examples/brisk", folder, "--benchmark-command=python {project}/speed.py"
    )
    assert [level["gain"] for level in report["levels"]] == [None] * len(LEVELS)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def in_image(folder, *command, **variables):
    settings = [f"--env={name}={value}" for name, value in variables.items()]
    run = [
        "podman",
        "run",
        "--rm",
        "--pull=never",
        "--platform=linux/arm64",
        f"--volume={folder}:/here",
        "--workdir=/here",
    ]
    return subprocess.run(
        [*run, *settings, IMAGE, *command], capture_output=True, text=True, check=True
    )


def test_the_example_picks_its_level_and_agrees_at_every_vector_length(example):
    expected = {
        "cortex-a53": "aarch64_v8",
        "a64fx": "aarch64_v8",
        "neoverse-n1": "aarch64_v8_2",
        "max,sve=off": "aarch64_v8_2",
        **{f"max,sve{bits}=on": "aarch64_sve2" for bits in (128, 256, 512)},
    }
    runs = {
        cpu: in_image(example, "python3", "-c", WORKLOAD, QEMU_CPU=cpu, ALLWHEEL_DEBUG=1)
        for cpu in expected
    }
    assert {
        cpu: run.stderr.partition("chose ")[2].partition(",")[0] for cpu, run in runs.items()
    } == expected
    assert len({run.stdout for run in runs.values()}) == 1


def test_bitarray(tmp_path):
    _, report = build("bitarray==3.13.0", tmp_path, f"--test-command={BITARRAY_TESTS}")
    assert (
        len(
            {(level["native"]["passed"], level["emulated"]["passed"]) for level in report["levels"]}
        )
        == 1
    )


def test_check_names_an_unguarded_atomic(tmp_path):
    counted = '__atomic_add_fetch(&calls, 1, __ATOMIC_SEQ_CST) ? "" : ""'
    script = "cc -march=armv8.2-a $SHARED tiny.c -o out/tiny$SUFFIX"
    project = script_project(tmp_path / "tiny", script, code="int calls;", level=counted)
    in_image(project, "python3", "-c", "import backend; backend.build_wheel('.')")
    test = "--test-command=python -c 'import tiny; tiny.level()'"
    done = allwheel("check", *project.glob("*.whl"), "--runner=container", "--json", test)
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"], report["lowest_cpu"]) == (
        1,
        "not portable",
        "neoverse-n1",
    )
    assert "which needs LSE" in report["reason"]
