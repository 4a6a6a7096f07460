"""What `allwheel serve` makes of its settings, and how commands find it."""

import pytest

from allwheel._client import discovery
from allwheel._errors import InputError, NoAnswerError
from allwheel_service import server
from support.farm import LiveFarm
from support.farm_rig import PlayedWorker


@pytest.mark.slow
def test_a_farm_on_loopback_can_refuse_the_host_runner_and_keeps_to_an_oddly_named_folder(tmp_path):
    data = tmp_path / "parent" / "d?x=%41 #é"
    with LiveFarm(tmp_path, runner=None, data=data, allow_host_runner=0) as farm:
        assert (
            PlayedWorker(farm.http, ["x86_64_v1"], "x86_64", runner="host").registration.status_code
            == 403
        )
        assert PlayedWorker(farm.http, ["x86_64_v1"], "x86_64").registration.is_success
    assert list(data.parent.iterdir()) == [data]
    assert {"allwheel.db", "broker.db"} <= {path.name for path in data.iterdir()}


def test_the_flag_does_not_overrule_a_ban_on_the_host_runner(tmp_path, monkeypatch):
    monkeypatch.setenv("ALLWHEEL_ALLOW_HOST_RUNNER", "0")
    with pytest.raises(InputError, match="forbids --runner host"):
        server.serve(tmp_path, "127.0.0.1", 0, "host", with_worker=True)


def test_a_named_data_folder_never_leads_to_another_folders_farm(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    for name in ("URL", "TOKEN", "DATA_DIR"):
        monkeypatch.delenv(f"ALLWHEEL_{name}", raising=False)
    url = "http://127.0.0.1:1"
    with discovery.advertised(url, tmp_path / "theirs"):
        assert discovery.default_url() == url
        monkeypatch.setenv("ALLWHEEL_DATA_DIR", str(tmp_path / "theirs"))
        assert discovery.default_url() == url
        monkeypatch.setenv("ALLWHEEL_DATA_DIR", str(tmp_path / "mine"))
        assert discovery.default_url() == discovery.DEFAULT_URL
    with (
        discovery.advertised(discovery.DEFAULT_URL, tmp_path / "theirs"),
        pytest.raises(NoAnswerError, match="theirs"),
    ):
        discovery.default_url()
