"""Projects that call nvcc themselves."""

import shlex
import subprocess
import zipfile

import pytest

from allwheel._errors import BuildError, UnavailableError
from allwheel._model.remarks import remarks
from allwheel._wheel.device_code import device_code_in
from support.building import CHECK_LEVEL, V1, V3, build
from support.cuda import ARCHITECTURE, LINK, NVCC, cuda_project, gpus, has_driver, kernel
from support.needs import need
from support.projects import plain_wheel, script_project

pytestmark = pytest.mark.slow

DRIVER = """
    int cuInit(unsigned flags) { return 0; }
    int cuDeviceGetCount(int *count) { *count = 2; return 0; }
    int cuDeviceGet(int *device, int number) { *device = number; return 0; }
    int cuDeviceGetName(char *name, int size, int device) { *name = 'A' + device; return 0; }
"""
USES_DRIVER = "int cuInit(int); int start(void) { return cuInit(0); }"
DRIVER_CODE = "needs-gpu-driver" if has_driver() else "no-gpu-driver"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """A library that stands for the driver of a machine with the GPUs A and B."""
    library = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    command = [*shlex.split("cc -shared -fPIC -xc - -Wl,-soname,libcuda.so.1 -o"), library]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    return library


@pytest.fixture(scope="module")
def built(tmp_path_factory, driver):
    """With a library that links to the driver's."""
    need("nvcc")
    script = f"""
        {NVCC} -c kernel.cu
        cc $SHARED direct.c {driver} -Wl,-rpath,{driver.parent} -o out/libdirect.so
        {LINK}
    """
    folder = tmp_path_factory.mktemp("cuda") / "project"
    return build(cuda_project(folder, script, {"direct.c": USES_DRIVER}), test_command=CHECK_LEVEL)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """With device code for one more architecture than ours."""
    need("nvcc")
    script = f"{NVCC} -gencode arch=compute_90,code=sm_90 -c kernel.cu\n{LINK}"
    return plain_wheel(cuda_project(tmp_path_factory.mktemp("published"), script))


def test_host_code_gets_each_level_and_the_audit_passes_over_device_code(built):
    assert [(each.name, each.native.outcome) for each in built.report.levels] == [
        (V1, "tested"),
        (V3, "tested"),
    ]
    assert not [code for code in built.codes if code.endswith("-instructions")]
    assert any(compiler.startswith("nvcc ") for compiler in built.report.compilers)
    marches = [
        change for change in built.report.levels[1].flags if change.flag.startswith("-march")
    ]
    assert "kernel.cu" in marches[0].files


def test_the_drivers_library_is_never_copied_in(built):
    assert not [name for name in built.names if "libcuda" in name]
    (finding,) = (each for each in built.report.findings if each.code.endswith("-gpu-driver"))
    assert finding.code == DRIVER_CODE
    assert ("libdirect.so" in finding.message, "tiny" in finding.message) == (True, False)


def test_the_report_has_the_size_of_device_code_and_the_gpus_of_the_tests(built):
    code = built.report.device_code
    assert code.architectures == [f"sm_{ARCHITECTURE}", f"compute_{ARCHITECTURE}"]
    assert 1000 < code.size < built.wheel.stat().st_size / 10
    assert code.size_of_repeats == pytest.approx(code.size / 2, rel=0.1)
    assert code.gpus == gpus()
    assert ("No GPU" in " ".join(remarks(built.report))) != bool(gpus())


@pytest.mark.full
def test_a_lost_architecture_is_a_finding_and_the_gpus_are_the_drivers(tmp_path, published, driver):
    built = build(
        cuda_project(tmp_path / "project"),
        levels=[V1],
        reference=published,
        from_source=True,
        accept=["device-code-lost:sm_90"],
        environment=f"LD_LIBRARY_PATH={driver.parent}",
        test_command="python -c 'import tiny'",
    )
    assert [each.subject for each in built.findings("device-code-lost")] == ["sm_90"]
    assert built.report.device_code.gpus == ["A", "B"]
    assert "A, B" in " ".join(remarks(built.report))


def test_a_build_that_leaves_out_its_device_code_is_refused(tmp_path, published):
    project = script_project(tmp_path / "project", files={"kernel.cu": kernel()})
    with pytest.raises(BuildError, match="--accept device-code-lost") as refusal:
        build(project, levels=[V1], reference=published, from_source=True, accept=["symbol-lost"])
    assert refusal.value.code == "keep_published"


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
    with pytest.raises(UnavailableError, match="ALLWHEEL_GPU"):
        build(cuda_project(tmp_path / "project"), runner="container", image=image, events=events)
    assert "compile" not in {event.stage for event in events}


def test_a_module_with_no_cu_file_that_links_to_the_driver_is_imported_and_named(tmp_path, driver):
    script = f"cc $SHARED tiny.c {driver} -o out/tiny$SUFFIX"
    built = build(script_project(tmp_path / "project", script, code=USES_DRIVER), levels=[V1])
    assert built.codes == {DRIVER_CODE, "no-tests"}
