"""The compose file, as Compose itself reads it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from allwheel._model.settings import BuilderSettings
from allwheel_service.settings import ServiceSettings
from allwheel_workers.settings import WorkerSettings
from support.needs import missing

FILE = Path(__file__).parents[2] / "docker-compose.yml"
SECRETS = {
    name: f"{name.lower()}-value"
    for name in (
        "POSTGRES_PASSWORD",
        "REDIS_PASSWORD",
        "ALLWHEEL_ADMIN_TOKEN",
        "ALLWHEEL_WORKER_TOKEN",
    )
}
MODELS = {"service": [ServiceSettings], "worker": [WorkerSettings, BuilderSettings]}
# The stack's own wiring, which .env does not change.
FIXED = {
    "service": {"ALLWHEEL_DATABASE_URL", "ALLWHEEL_BROKER_URL", "ALLWHEEL_TOKEN"},
    "worker": {"ALLWHEEL_URL", "ALLWHEEL_TOKEN", "ALLWHEEL_BROKER_URL", "ALLWHEEL_RETIRED_FILE"},
}
LEFT_OUT = {
    "service": {"ALLWHEEL_DATA_DIR": "it is the volume"},
    "worker": {
        "ALLWHEEL_WORK_DIR": "it is the volume",
        "ALLWHEEL_ENGINE": "the image has only Docker's client",
        "ALLWHEEL_CACHE_DIR": "it is in the volume, so the workers share one ledger",
        "ALLWHEEL_DISPOSABLE": "it is for the host runner",
        "ALLWHEEL_RECIPES": "the service applies them",
    },
}


def config(variables):
    for compose in (["docker", "compose"], ["docker-compose"]):
        version = [*compose, "version", "--short"]
        if shutil.which(compose[0]) and subprocess.run(version, capture_output=True).stdout[
            :2
        ] not in (b"", b"1."):
            command = [
                *compose,
                "--env-file",
                os.devnull,
                "--file",
                FILE,
                "config",
                "--format",
                "json",
            ]
            return subprocess.run(
                command,
                env={"PATH": os.environ["PATH"], **variables},
                capture_output=True,
                text=True,
            )
    return missing("Docker Compose 2 or newer is not installed")


def test_only_the_service_is_published_and_only_on_loopback():
    services = json.loads(config(SECRETS).stdout)["services"]
    ports = {
        name: [port["host_ip"] for port in each["ports"]]
        for name, each in services.items()
        if "ports" in each
    }
    assert ports == {"service": ["127.0.0.1"]}
    assert all("healthcheck" in each and "volumes" in each for each in services.values())

    worker = services["worker"]
    assert not worker["networks"].keys() & services["postgres"]["networks"].keys()
    assert not [
        name
        for name in ("POSTGRES_PASSWORD", "ALLWHEEL_ADMIN_TOKEN")
        if SECRETS[name] in json.dumps(worker)
    ]


@pytest.mark.parametrize("name", MODELS)
def test_every_setting_is_passed_on_or_left_out_for_a_reason(name):
    known = {f"ALLWHEEL_{field.upper()}" for model in MODELS[name] for field in model.model_fields}
    given = {variable: f"{variable}-given" for variable in known | FIXED[name]}
    environment = json.loads(config(given | SECRETS).stdout)["services"][name]["environment"]

    passed = {variable for variable in environment if variable.startswith("ALLWHEEL_")}
    assert passed == (known | FIXED[name]) - LEFT_OUT[name].keys()
    assert {
        variable for variable in passed if environment[variable] != (given | SECRETS)[variable]
    } == FIXED[name]


def test_the_service_alone_gets_every_variable_that_the_manual_names_for_a_bucket():
    manual = "".join(page.read_text() for page in FILE.parent.glob("docs/*.md"))
    given = dict.fromkeys(re.findall(r"\bAWS_[A-Z0-9_]+", manual), "for-the-bucket")
    assert "AWS_SECRET_ACCESS_KEY" in given
    services = json.loads(config(given | SECRETS).stdout)["services"]
    assert given.items() <= services.pop("service")["environment"].items()
    assert "for-the-bucket" not in json.dumps(services)


def test_no_secret_has_a_default():
    for name in SECRETS:
        refused = config({other: value for other, value in SECRETS.items() if other != name})
        assert refused.returncode
        assert name in refused.stderr
