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
    """The settings of whoever builds: `allwheel build`, or a worker."""

    model_config = SettingsConfigDict(
        env_prefix="ALLWHEEL_",
        env_ignore_empty=True,
        frozen=True,
        validate_by_name=True,
        hide_input_in_errors=True,
    )

    image: str = ""
    """The build image, by default manylinux_2_28. It may hold `{arch}`. It overrides a project's
    cibuildwheel image, and the option `image` overrides it."""
    engine: Literal["docker", "podman"] | None = None
    """`docker` or `podman`. By default, the first that answers."""
    container_network: str = ""
    """The network of build containers. By default, the engine's."""
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("allwheel"))
    """The folder for caches, by default `~/.cache/allwheel`."""

    index_url: str = _from(index_variables.INDEX_URL)
    """The package index for build and test requirements."""
    extra_index_url: str = _from(index_variables.BUILD_EXTRA_INDEX_URL)
    """More indexes, separated by spaces. They are searched first."""
    proxy: str = _from(index_variables.BUILD_PROXY)
    """The HTTP proxy for builds."""
    no_proxy: str = _from(index_variables.BUILD_NO_PROXY)
    """Hosts that are reached without the proxy."""
    ca_bundle: FilePath | None = _from(index_variables.BUILD_CA_BUNDLE, default=None)
    """A file of certificate authorities to trust beside the system's."""
    dnf_mirror: str = Field(default="", pattern=r"^(https?://\S+)?$", repr=False)
    """The URL of a mirror for dnf or yum. It replaces the server in each repository's `baseurl`,
    and the path is kept."""
    constraints: FilePath | None = None
    """A constraints file for all build and test requirements."""
    recipes: DirectoryPath | None = None
    """A folder of your own recipes, for local builds."""

    memory_limit: ByteSize = ByteSize(8 * 2**30)
    """The memory of each container."""
    process_limit: PositiveInt = 2048
    """The processes and threads of each container."""
    time_limit: PositiveFloat = 4 * 3600
    """The seconds that a job may take."""
    log_limit: ByteSize = ByteSize(50 * 2**20)
    """The size of a job's log."""
    cache_limit: ByteSize = ByteSize(2 * 2**30)
    """The size of each project's compiler cache, and that of its download cache."""
    total_cache_limit: ByteSize = ByteSize(30 * 2**30)
    """On a worker, the size of all caches and pulled images together."""
    disk_limit: ByteSize = ByteSize(50 * 2**30)
    """The size of a job's files."""
    wheel_limit: ByteSize = ByteSize(4 * 2**30)
    """The size of a job's output, unpacked."""
    max_unpacked_bytes: ByteSize = ByteSize(SourceLimits.unpacked_bytes)
    """The size of a source, unpacked."""
    max_unpacked_files: PositiveInt = SourceLimits.files
    """The number of files in a source."""
    test_network: bool = False
    """Lets tests in a container use the network."""
    gpu: str = Field(default="", pattern=r"^[\w:-]*$")
    """The GPU that a container gets for a CUDA project's tests: `all`, an index or a UUID."""
    emulation_seconds: float = Field(default=60, ge=0)
    """The time for each level's emulated tests. With 0, the modules are only imported."""
    found_test_seconds: PositiveFloat = 180
    """The time for found tests on the reference wheel. Each level may take three times as long."""
    tune_seconds: PositiveFloat = 900
    """The time for the search of `tune`, in each job."""
    emulated_archs: str = ""
    """Architectures that this machine may build under emulation, such as `aarch64`."""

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
