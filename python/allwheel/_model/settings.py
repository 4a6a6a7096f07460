"""The settings of the machine that builds, which all come from the environment."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import (
    AliasChoices,
    ByteSize,
    DirectoryPath,
    Field,
    FilePath,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from allwheel._errors import InputError
from allwheel._model import index_variables
from allwheel._model.options import Configuration
from allwheel._model.target import DEFAULT_IMAGE


@dataclass(frozen=True)
class SourceLimits:
    """The most that a source may unpack to."""

    unpacked_bytes: int = 4 * 2**30
    files: int = 200_000


def _from(variables: tuple[str, ...], default: object = "") -> Any:
    return Field(default=default, validation_alias=AliasChoices(*variables), repr=False)


class BuilderSettings(BaseSettings):
    """What whoever runs the builder decides, as opposed to the project."""

    model_config = SettingsConfigDict(
        env_prefix="ALLWHEEL_",
        env_ignore_empty=True,
        frozen=True,
        validate_by_name=True,
        hide_input_in_errors=True,
    )

    image: str = ""
    engine: Literal["docker", "podman"] | None = None
    container_network: str = ""
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("allwheel"))

    index_url: str = _from(index_variables.INDEX_URL)
    extra_index_url: str = _from(index_variables.BUILD_EXTRA_INDEX_URL)
    proxy: str = _from(index_variables.BUILD_PROXY)
    no_proxy: str = _from(index_variables.BUILD_NO_PROXY)
    ca_bundle: FilePath | None = _from(index_variables.BUILD_CA_BUNDLE, default=None)
    dnf_mirror: str = Field(default="", pattern=r"^(https?://\S+)?$", repr=False)
    constraints: FilePath | None = None
    recipes: DirectoryPath | None = None

    memory_limit: ByteSize = ByteSize(8 * 2**30)
    process_limit: PositiveInt = 2048
    time_limit: PositiveFloat = 4 * 3600
    log_limit: ByteSize = ByteSize(50 * 2**20)
    cache_limit: ByteSize = ByteSize(2 * 2**30)
    total_cache_limit: ByteSize = ByteSize(30 * 2**30)
    disk_limit: ByteSize = ByteSize(50 * 2**30)
    wheel_limit: ByteSize = ByteSize(4 * 2**30)
    max_unpacked_bytes: ByteSize = ByteSize(SourceLimits.unpacked_bytes)
    max_unpacked_files: PositiveInt = SourceLimits.files
    test_network: bool = False
    gpu: str = Field(default="", pattern=r"^[\w:-]*$")
    emulation_seconds: float = Field(default=60, ge=0)
    found_test_seconds: PositiveFloat = 180
    tune_seconds: PositiveFloat = 900
    emulated_archs: str = ""

    @property
    def source_limits(self) -> SourceLimits:
        return SourceLimits(self.max_unpacked_bytes, self.max_unpacked_files)

    @property
    def project_cache_limit(self) -> int:
        """`cache_limit` each for ccache and downloads, and as much again, as trimming lags."""
        return 4 * self.cache_limit

    def image_for(self, configuration: Configuration, arch: str) -> str:
        """As in cibuildwheel, the environment beats the project's cibuildwheel configuration."""
        image = (
            configuration.options.image
            or self.image
            or configuration.cibuildwheel_image
            or DEFAULT_IMAGE
        )
        return image.replace("{arch}", arch)


def load_settings() -> BuilderSettings:
    try:
        return BuilderSettings()
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        variable = name if name.isupper() else f"ALLWHEEL_{name.upper()}"
        raise InputError(
            f"The variable {variable} is not valid: {problem['msg']}. Correct or unset it."
        ) from None
