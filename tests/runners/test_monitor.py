"""The monitor, on a real process that plays the driver."""

import json
import sys
import threading
from types import NoneType

import pytest

from allwheel._driver.protocol import MARKER, Event, Message, Run, Stop
from allwheel._errors import BuildError, CancelledError, InputError
from allwheel._model.settings import BuilderSettings
from allwheel._runners.monitor import Monitor

STARTED = Event("started", "compile", "x86_64_v3")


@pytest.fixture
def drive(tmp_path):
    def run(*lines, result=NoneType, then="", cancel=None, **settings):
        texts = [
            line if isinstance(line, str) else MARKER + json.dumps(line, default=vars)
            for line in lines
        ]
        script = f"print(*{texts!r}, sep=chr(10), flush=True); import time; {then}"
        monitor = Monitor(
            run.events.append, BuilderSettings(**settings), cancel or threading.Event(), "x86_64"
        )
        return monitor.drive(
            [sys.executable, "-S", "-c", script], result, variables={}, folder=tmp_path
        )

    run.events = []
    return run


def test_events_arrive_once_and_the_result_has_its_type(drive):
    assert drive(
        Message(STARTED), "noise", Message(STARTED), Message(result=Run("tested")), result=Run
    ) == Run("tested")
    assert drive.events == [STARTED]


@pytest.mark.parametrize(
    "forged", [Event("log", "publish"), Event("log", "compile", "../v9"), Event("x", "compile")]
)
def test_an_event_that_the_driver_could_not_have_sent_is_dropped(drive, forged):
    drive(Message(forged), f"{MARKER}{{", Message())
    assert drive.events == []


def test_a_result_of_the_wrong_shape_proves_nothing(drive):
    with pytest.raises(BuildError, match="nothing is proven"):
        drive(Message(result={"outcome": "perfect"}), result=Run)


def test_a_stop_keeps_its_place_and_names_the_instruction(drive):
    with pytest.raises(BuildError, match="it died on 'vzeroupper', which needs AVX") as failure:
        drive(Message(stop=Stop("it died", "emulate", "x86_64_v1", "tail", instruction="c5f877")))
    assert (failure.value.stage, failure.value.level, failure.value.log_tail) == (
        "emulate",
        "x86_64_v1",
        "tail",
    )


def test_bad_input_keeps_its_code(drive):
    with pytest.raises(InputError, match=r"^Nothing here") as failure:
        drive(Message(stop=Stop("nothing here", bad_input=True, code="no_extension")))
    assert failure.value.code == "no_extension"


def test_a_runner_that_dies_shows_its_last_lines_without_credentials(drive):
    with pytest.raises(BuildError, match="status 7") as failure:
        drive(
            Message(STARTED),
            "sent hunter2",
            then="raise SystemExit(7)",
            index_url="https://me:hunter2@index.test",
        )
    assert (failure.value.stage, failure.value.log_tail) == ("compile", "sent ****")


def test_the_limits_end_the_job(drive):
    with pytest.raises(BuildError, match="ALLWHEEL_LOG_LIMIT"):
        drive(
            Message(Event("log", "compile", text="x" * 200)), then="time.sleep(600)", log_limit=100
        )
    with pytest.raises(BuildError, match="ALLWHEEL_TIME_LIMIT"):
        drive(then="time.sleep(600)", time_limit=0.1)


def test_a_cancelled_job_ends(drive):
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(CancelledError):
        drive(then="time.sleep(600)", cancel=cancel)
