"""Projects that call nvcc themselves."""

import os
import subprocess
import zipfile

import pytest

from allwheel._driver.verify.gpus import reachable_gpus
from allwheel._errors import UnavailableError
from allwheel._model.report import remarks
from allwheel._pipeline.product import lost_device_code
from allwheel._wheel.device_code import device_code_in
from support.building import CHECK_LEVEL, V1, V3, build
from support.cuda import ARCHITECTURE, LINK, NVCC, cuda_project, gpus, has_driver
from support.needs import need
from support.projects import script_project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """With a library that links to the driver's."""
    need("nvcc")
    script = f"""
        {NVCC} -c kernel.cu
        mkdir driver
        echo 'int cuInit(int x) {{ return 0; }}' | cc $SHARED -xc - -Wl,-soname,libcuda.so.1 -o driver/libcuda.so.1
        cc $SHARED direct.c $PWD/driver/libcuda.so.1 -Wl,-rpath,$PWD/driver -o out/libdirect.so
        {LINK}
    """
    files = {"direct.c": "int cuInit(int);\nint start(void) { return cuInit(0); }"}
    project = cuda_project(tmp_path_factory.mktemp("cuda") / "project", script, files)
    return build(project, test_command=CHECK_LEVEL)


def test_host_code_gets_each_level_and_the_audit_passes_over_device_code(built):
    assert [(each.name, each.native.outcome) for each in built.report.levels] == [
        (V1, "tested"),
        (V3, "tested"),
    ]
    assert not [warning for warning in built.report.warnings if "instructions" in warning]
    assert any(compiler.startswith("nvcc ") for compiler in built.report.compilers)
    marches = [
        change for change in built.report.levels[1].flags if change.flag.startswith("-march")
    ]
    assert "kernel.cu" in marches[0].files


def test_the_drivers_library_is_never_copied_in(built):
    assert not [name for name in built.names if "libcuda" in name]
    (warning,) = (each for each in built.report.warnings if "NVIDIA's driver" in each)
    assert "libdirect.so" in warning
    assert "tiny" not in warning
    assert ("stand-in" in warning) != has_driver()


def test_the_report_has_the_size_of_device_code_and_the_gpus_of_the_tests(built):
    code = built.report.device_code
    assert code.architectures == [f"sm_{ARCHITECTURE}", f"compute_{ARCHITECTURE}"]
    assert 1000 < code.size < built.wheel.stat().st_size / 10
    assert code.size_of_repeats == pytest.approx(code.size / 2, rel=0.1)
    assert code.gpus == gpus()
    said = " ".join(remarks(built.report))
    assert f"Device code for sm_{ARCHITECTURE}, compute_{ARCHITECTURE} takes" in said
    assert ("No GPU ran the tests" in said) != bool(gpus())
    assert "had a GPU to run it on: A, B." in " ".join(
        code.model_copy(update={"gpus": ["A", "A", "B"]}).remarks()
    )


def test_device_code_that_only_the_published_wheel_has_is_a_finding(built):
    ours = built.report.device_code
    assert list(lost_device_code(ours, ours)) == []
    assert [each.code for each in lost_device_code(None, ours)] == ["device-code-lost"]
    more = ours.model_copy(update={"architectures": [*ours.architectures, "sm_90"]})
    assert [each.subject for each in lost_device_code(ours, more)] == ["sm_90"]


@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
def test_damaged_device_code_is_measured_without_its_architectures(built, tmp_path, filler):
    with (
        zipfile.ZipFile(built.wheel) as wheel,
        zipfile.ZipFile(tmp_path / "damaged.whl", "w") as damaged,
    ):
        parts = max((wheel.read(name) for name in built.names), key=len).split(b"\x50\xed\x55\xba")
        data = b"\x50\xed\x55\xba".join(
            [parts[0], *(filler * 60 + part[60:] for part in parts[1:])]
        )
        damaged.writestr("whole.so", data)
        damaged.writestr("cut.so", data[:5000])
    code = device_code_in(tmp_path / "damaged.whl", "x86_64", {}, lambda: None)
    assert code.size > 0
    assert code.architectures == []


def test_a_gpu_that_the_engine_cannot_give_stops_the_job_before_it_compiles(
    image, tmp_path, monkeypatch
):
    monkeypatch.setenv("ALLWHEEL_GPU", "99")
    events = []
    with pytest.raises(
        UnavailableError, match="cannot give a container the GPU that ALLWHEEL_GPU names"
    ):
        build(cuda_project(tmp_path / "project"), runner="container", image=image, events=events)
    assert "compile" not in {event.stage for event in events}


def test_a_module_with_no_cu_file_that_links_to_the_driver_is_imported_and_named(tmp_path):
    script = """
        echo 'int cuInit(int x) { return 0; }' | cc $SHARED -xc - -Wl,-soname,libcuda.so.1 -o libcuda.so.1
        cc $SHARED tiny.c libcuda.so.1 -o out/tiny$SUFFIX
    """
    project = script_project(
        tmp_path / "project", script, code="int cuInit(int); int go(void) { return cuInit(0); }"
    )
    (warning,) = build(project, levels=[V1]).report.warnings
    assert warning.startswith("These link to NVIDIA's driver (libcuda.so.1)")


def test_the_probe_names_the_gpus_that_a_driver_offers(tmp_path):
    driver = """
        int cuInit(unsigned flags) { return 0; }
        int cuDeviceGetCount(int *count) { *count = 2; return 0; }
        int cuDeviceGet(int *device, int number) { *device = number; return 0; }
        int cuDeviceGetName(char *name, int size, int device) { *name = 'A' + device; return 0; }
    """
    subprocess.run(
        ["cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"],
        input=driver.encode(),
        check=True,
    )
    assert reachable_gpus({**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}) == ["A", "B"]
