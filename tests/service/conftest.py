from contextlib import closing

import pytest

from support.farm import LiveFarm
from support.farm_rig import Rig


def pytest_generate_tests(metafunc):
    """Repeats a test on PostgreSQL. CI does so only where a mark says that it differs there."""
    if "database" in metafunc.fixturenames:
        differs = metafunc.definition.get_closest_marker("differs_on_postgresql")
        marks = [pytest.mark.slow] if differs else [pytest.mark.slow, pytest.mark.full]
        metafunc.parametrize("database", ["sqlite", pytest.param("postgresql", marks=marks)])


@pytest.fixture
def database_url(request, database):
    """Empty for the embedded default."""
    return request.getfixturevalue("postgres").new_database() if database == "postgresql" else ""


@pytest.fixture
def rig(tmp_path, database_url):
    with closing(Rig(tmp_path / "data", database_url=database_url)) as rig:
        yield rig


@pytest.fixture(scope="session")
def farm(tmp_path_factory):
    """The embedded default with the host runner, shared: give each test's project a name of its
    own.
    """
    with LiveFarm(tmp_path_factory.mktemp("farm"), admin_token="") as farm:
        yield farm
