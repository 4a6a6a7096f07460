from contextlib import ExitStack, closing

import pytest

from allwheel._model.target import this_python
from support.farm_rig import Rig
from support.installers import INSTALLERS, run
from support.upstream_index import UpstreamIndex


@pytest.fixture
def upstream():
    with UpstreamIndex() as index:
        yield index


@pytest.fixture
def start_farm(tmp_path):
    """Each farm replaces the one before it, on the same data.

    By default it asks the upstream every time.
    """
    with ExitStack() as stack:

        def start(upstream, **settings):
            usual = {
                "pythons": (this_python(),),
                "upstream_cache_seconds": 0,
                "upstream_timeout_seconds": 400,
            }
            usual |= {"upstream_url": upstream and upstream.url, "lease_seconds": 3600}
            return stack.enter_context(closing(Rig(tmp_path / "data", **(usual | settings))))

        yield start


@pytest.fixture
def rig(start_farm, upstream):
    return start_farm(upstream)


@pytest.fixture
def install(tmp_path_factory):
    def install(installer, farm_url, *requirements, flags=()):
        """What was installed with only --index-url, each as in 'farm tiny-1.0'."""
        folder = tmp_path_factory.mktemp("site")
        (folder / "requirements.txt").write_text("\n".join(requirements))
        arguments = [
            "--target",
            "site",
            "--index-url",
            f"{farm_url}/simple/",
            "-r",
            "requirements.txt",
            *flags,
        ]
        done = run([*INSTALLERS[installer], *arguments], folder)
        assert done.returncode == 0, done.stdout + done.stderr
        return {path.read_text() for path in folder.glob("site/*.dist-info/origin")}

    return install
