"""Every container test again, on Docker."""

# ruff: noqa: F401, F403
import pytest

from runners.test_container import *
from runners.test_docker import engine
from runners.test_engine import *
from runners.test_engine_disk import *
from service.test_container_farm import (
    test_an_abi3_wheel_is_tested_on_each_python_and_a_cancel_removes_the_container,
)

pytestmark = pytest.mark.full
