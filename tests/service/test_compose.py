"""The compose file, as Compose itself reads it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from allwheel._model.settings import BuilderSettings
from allwheel_service.settings import ServiceSettings
from allwheel_workers.settings import WorkerSettings
from support.needs import missing

FILE = Path(__file__).parents[2] / "docker-compose.yml"
SECRETS = {
    name: f"{name.lower()}-value"
    for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "ALLWHEEL_ADMIN_TOKEN", "ALLWHEEL_WORKER_TOKEN")
}


def config(variables):
    for compose in (["docker", "compose"], ["docker-compose"]):
        version = [*compose, "version", "--short"]
        if shutil.which(compose[0]) and subprocess.run(version, capture_output=True).stdout[:2] not in (b"", b"1."):
            command = [*compose, "--env-file", os.devnull, "--file", FILE, "config", "--format", "json"]
            return subprocess.run(
                command, env={"PATH": os.environ["PATH"], **variables}, capture_output=True, text=True
            )
    return missing("Docker Compose 2 or newer is not installed")


def test_only_the_service_is_published_and_only_on_loopback():
    services = json.loads(config(SECRETS).stdout)["services"]
    ports = {name: [port["host_ip"] for port in each["ports"]] for name, each in services.items() if "ports" in each}
    assert ports == {"service": ["127.0.0.1"]}
    assert all("healthcheck" in each and "volumes" in each for each in services.values())

    worker = services["worker"]
    assert not worker["networks"].keys() & services["postgres"]["networks"].keys()
    assert not [name for name in ("POSTGRES_PASSWORD", "ALLWHEEL_ADMIN_TOKEN") if SECRETS[name] in json.dumps(worker)]
    for name, models in (("service", [ServiceSettings]), ("worker", [WorkerSettings, BuilderSettings])):
        known = {f"ALLWHEEL_{field.upper()}" for model in models for field in model.model_fields}
        assert services[name]["environment"].keys() <= known


def test_no_secret_has_a_default():
    for name in SECRETS:
        refused = config({other: value for other, value in SECRETS.items() if other != name})
        assert refused.returncode
        assert name in refused.stderr
