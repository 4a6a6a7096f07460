"""What a statement says of a build, and reading one. It is SLSA provenance in in-toto's form."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from allwheel._errors import AllwheelError, InputError
from allwheel._model.origin import Origin

BUILD_TYPE = "urn:allwheel:build:1"


class Parameters(BaseModel):
    """A statement's `externalParameters`: the job, as the service gave it to a worker.

    Users keep statements, so a field is only ever added, with a default.
    """

    python: str
    arch: str
    levels: dict[str, list[str]]
    """The fields of a `LevelChoice`."""
    build_tag: str | None
    files: dict[str, str]
    """The SHA-256 of the `source`, and of any `published` wheel and `workload`."""
    options: dict[str, Any]
    """Those that are set, with a mask in place of whatever may be secret."""
    given: dict[str, Any]
    """Likewise, those that do not follow from the source."""
    environment: list[str]
    """The names that the option `environment` sets. A mask stands for those that are unclear."""
    origin: Origin | None


def descriptor(name: str, sha256: str) -> dict[str, Any]:
    """A file, as in-toto names it."""
    return {"name": name, "digest": {"sha256": sha256}}


def read_statement(statement: dict[str, Any], wheel: Path) -> tuple[Parameters, dict[str, Any]]:
    """The job's parameters and what its worker reported, if the statement is about this wheel."""
    definition = statement["predicate"].get("buildDefinition", {})
    if definition.get("buildType") != BUILD_TYPE:
        raise InputError("This version of Allwheel cannot read the statement. Use the farm's.")
    with wheel.open("rb") as file:
        subject = descriptor(wheel.name, hashlib.file_digest(file, "sha256").hexdigest())
    if subject not in statement["subject"]:
        raise AllwheelError(f"{wheel.name} is not the file that was signed. Download it again.")
    return Parameters(**definition["externalParameters"]), definition["internalParameters"]
