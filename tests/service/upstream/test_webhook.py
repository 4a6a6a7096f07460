"""The message at each build's end."""

import time

import pytest

from allwheel._errors import InputError
from allwheel_service.settings import load_service_settings
from allwheel_service.store import DAY
from allwheel_service.webhook import deliver_due
from support.farm_rig import source
from support.webhook_receiver import WebhookReceiver, is_from_the_farm


@pytest.fixture
def receiver():
    with WebhookReceiver() as receiver:
        yield receiver


def deliver(rig, days_later=0):
    deliver_due(rig.farm, rig.url, time.time() + days_later * DAY)


def test_each_end_is_reported_once_signed_and_also_after_a_restart(
    start_farm, receiver, database_url
):
    rig = start_farm(None, database_url=database_url)
    rig.publish("from-before")
    deliver(rig)
    rig = start_farm(None, database_url=database_url, **receiver.settings)
    rig.publish()
    worker = rig.worker()
    failed, cancelled, _ = (
        rig.submit(source(name), {"python": ["3.11", "3.12"]}) for name in ("a", "b", "c")
    )
    worker.claim(failed["jobs"][0]).fail("it broke")
    for _ in range(2):
        rig.http.post(f"/api/v1/builds/{cancelled['id']}/cancel")

    rig = start_farm(None, database_url=database_url, **receiver.settings)
    deliver(rig)
    deliver(rig, 1)
    assert [each["state"] for each in receiver.builds()] == ["succeeded", "failed", "cancelled"]
    assert receiver.builds() == [rig.get(each) for each in receiver.builds()]
    headers, body = receiver.requests[0]
    assert not is_from_the_farm(headers, body + b" ")
    assert not is_from_the_farm(headers, body, "another secret")


@pytest.mark.parametrize("status", [500, 307])
def test_retries_are_spaced_and_bounded(start_farm, receiver, status, caplog):
    rig = start_farm(None, **receiver.settings)
    receiver.status = status
    job = rig.get({"id": rig.publish()["build_id"]})["jobs"][0]
    deliver(rig, 1)
    deliver(rig, 1)
    assert len(receiver.requests) == 1
    for day in range(2, 10):
        deliver(rig, day)
    assert len(receiver.builds()) == 6
    assert f"answered {status} at attempt 6, the last" in rig.events(job)[-1]["text"]
    assert "hunter2" not in caplog.text


def test_a_receiver_that_was_away_gets_the_message_later(start_farm, receiver):
    with WebhookReceiver() as gone:
        rig = start_farm(None, **gone.settings)
    rig.publish()
    deliver(rig)
    deliver(start_farm(None, **receiver.settings), 1)
    assert len(receiver.builds()) == 1


def test_a_webhook_needs_a_secret(monkeypatch, receiver):
    monkeypatch.setenv("ALLWHEEL_WEBHOOK_URL", receiver.settings["webhook_url"])
    with pytest.raises(InputError, match="ALLWHEEL_WEBHOOK_SECRET"):
        load_service_settings()
