"""The container tests again, on Docker. They are in one file so that one daemon and one copy of the image serve all."""

# ruff: noqa: F401, F403
import pytest

from runners.test_container import *
from runners.test_engine import *
from runners.test_engine_disk import *
from service.test_container_farm import (
    test_an_abi3_wheel_is_tested_on_each_python_and_a_cancel_removes_the_container,
)
from support.dockerd import copy_from_podman, private_docker


@pytest.fixture(scope="module")
def engine(usual_engine, image):
    if usual_engine == "docker":
        pytest.skip("the other container tests already run on this machine's Docker")
    with private_docker() as host, pytest.MonkeyPatch.context() as patch:
        copy_from_podman(image, host)
        patch.setenv("DOCKER_HOST", host)
        patch.setenv("ALLWHEEL_ENGINE", "docker")
        yield "docker"
