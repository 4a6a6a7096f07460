import compileall
import os
import subprocess

import pytest
from hypothesis import settings

from allwheel import _driver
from allwheel._errors import UnavailableError
from allwheel._model.settings import BuilderSettings
from support.farm_servers import Postgres, Redis
from support.needs import missing
from support.tiers import pytest_collection_modifyitems, pytest_runtest_protocol  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def usual_engine():
    """The name of the container engine that answers."""
    from allwheel._runners.engine import find_engine

    try:
        return find_engine(BuilderSettings()).name
    except UnavailableError:
        missing("neither Docker nor Podman answers")


@pytest.fixture(scope="session")
def engine(usual_engine):
    """A test file may put another in its place."""
    return usual_engine


def _local_image(engine, name, remedy):
    if subprocess.run(
        [engine, "image", "inspect", name], capture_output=True, check=False
    ).returncode:
        missing(f"the image {name} is not here ({remedy})")
    return name


@pytest.fixture(scope="session")
def image(usual_engine):
    """An image whose programs run on glibc 2.28, as the official one's do."""
    name = os.environ.get("ALLWHEEL_IMAGE", "localhost/allwheel-standin:latest")
    return _local_image(usual_engine, name, "make image, or pull one and set ALLWHEEL_IMAGE")


@pytest.fixture(scope="session")
def debian_image(usual_engine):
    """Only for tests that need apt."""
    return _local_image(
        usual_engine, "localhost/allwheel-standin-debian:latest", "make image-debian"
    )


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def object_store():
    from support.object_store import ObjectStore

    with ObjectStore() as server:
        yield server


@pytest.fixture
def bucket_url(object_store, monkeypatch):
    """An empty store on S3.

    This process, and those that it starts, have the variables to reach it.
    """
    return object_store.new_url_for(monkeypatch)


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """No test reads or fills the user's own compiler cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALLWHEEL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


def pytest_sessionstart():
    """Gives the driver the bytecode that pip would, which an editable install lacks."""
    compileall.compile_dir(_driver.__path__[0], quiet=2)
