"""`allwheel verify --rebuild`, on wheels that a real farm has built."""

import shutil
import sysconfig
from pathlib import Path

import pytest

from allwheel._cpu.levels import this_cpu
from support.farm import LiveFarm
from support.farm_projects import quick_project
from support.projects import write_files

EXAMPLE = Path(__file__).parents[2] / "examples/brisk"
ENDS = [f"--levels={this_cpu().levels[index].name}" for index in (0, -1)]


def built_by(farm, *arguments):
    done = farm.cli("submit", *arguments, "--no-emulated-tests", "--wait", "-o", "got")
    assert done.returncode == 0, done.stdout + done.stderr
    return next((farm.folder / "got").glob(f"{Path(arguments[0]).name.partition('=')[0]}-*.whl"))


@pytest.mark.full
@pytest.mark.slow
@pytest.mark.parametrize("name", ["the example", "bitarray==3.8.0"])
def test_a_wheel_from_a_container_comes_out_identical(name, image, tmp_path):
    with LiveFarm(tmp_path, runner="container", image=image) as farm:
        source = shutil.copytree(EXAMPLE, tmp_path / "brisk") if name == "the example" else name
        wheel = built_by(farm, source, *ENDS)
        flags = ["--source", EXAMPLE] if name == "the example" else []
        (tmp_path / "farm.pub").write_text(farm.cli("key").stdout)
    # The farm has stopped, and its caches must not supply the result.
    flags += ["--key", "farm.pub", "--rebuild"]
    done = farm.cli("verify", wheel, *flags, cache_dir=tmp_path / "other")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "identical" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("value", ["2", pytest.param("1", marks=pytest.mark.full)])
def test_a_rebuild_lists_the_files_that_differ(value, farm, tmp_path):
    name = f"again{value}"
    code = "pathlib.Path('module.c').open('a').write('int given = %s;' % os.environ['GIVEN'])"
    project = quick_project(tmp_path / name, name, during_build=code)
    (built,) = farm.wait(farm.submit(project, environment="GIVEN=1")).wheels
    wheel = farm.client.download(built, tmp_path)
    flags = ["--runner", "host", "--source", project, "--environment", f"GIVEN={value}"]
    done = farm.cli("verify", wheel, "--rebuild", *flags)
    listed = done.stderr.partition("differ:")[2].split()
    binary = f"{name}{sysconfig.get_config_var('EXT_SUFFIX')}.{this_cpu().levels[0].name}"
    expected = (0, []) if value == "1" else (1, [f"{name}-1.0.dist-info/RECORD", binary])
    assert (done.returncode, listed) == expected, done.stderr


@pytest.mark.full
@pytest.mark.slow
def test_a_profile_is_made_again_from_the_same_workload_only(farm, tmp_path):
    project = quick_project(tmp_path / "project", "profiled")
    load = write_files(tmp_path / "load", {"bench.py": "import profiled\nprint(1.0)"})
    command = "python bench.py"
    build = farm.submit(project, pgo=True, workload=str(load), benchmark_command=command)
    wheel = farm.client.download(farm.wait(build).wheels[0], tmp_path)
    verify = ["verify", wheel, "--rebuild", "--runner", "host", "--source", project]
    assert farm.cli(*verify).returncode == 2
    done = farm.cli(*verify, "--workload", load)
    assert done.returncode == 0, done.stderr
    write_files(load, {"bench.py": "print(2.0)"})
    assert farm.cli(*verify, "--workload", load).returncode == 2
