"""`allwheel verify --rebuild`, on wheels that a real farm has built."""

import shutil
from pathlib import Path

import pytest

from allwheel._cpu.levels import this_cpu
from support.farm import LiveFarm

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
