from contextlib import closing

import pytest

from support.farm import LiveFarm
from support.farm_rig import Rig


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database_url(request):
    """Empty for the embedded default."""
    return (
        request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else ""
    )


@pytest.fixture
def rig(tmp_path, database_url):
    with closing(Rig(tmp_path / "data", database_url=database_url)) as rig:
        yield rig


@pytest.fixture(scope="session")
def farm(tmp_path_factory):
    """The embedded default with the host runner, shared: give each test's project a name of its own."""
    with LiveFarm(tmp_path_factory.mktemp("farm"), admin_token="") as farm:
        yield farm
