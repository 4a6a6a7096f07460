"""What the farm's operator decides. All of it comes from the environment."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

import httpx2
import platformdirs
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    DirectoryPath,
    Field,
    FilePath,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from allwheel._api.workers import EMBEDDED_BROKER
from allwheel._errors import InputError
from allwheel._model.options import check_given
from allwheel._model.settings import SourceLimits
from allwheel._source.config.recipes import check_recipes

LONGEST_DELAY_HOURS = 365 * 24


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _check_address(address: SecretStr) -> SecretStr:
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(address.get_secret_value().strip())
        if url.scheme in ("http", "https") and url.host and not url.fragment:
            return SecretStr(str(url))
    raise PydanticCustomError(
        "address", "it must be an http:// or https:// URL, with a password's marks %-encoded"
    )


_Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
# It may hold credentials.
_Address = Annotated[SecretStr, AfterValidator(_check_address)]


class ServiceSettings(BaseSettings):
    """The settings of `allwheel serve`. Lists are separated by spaces or commas."""

    model_config = SettingsConfigDict(
        env_prefix="ALLWHEEL_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("allwheel"))
    """The folder for the store and the SQLite files, by default `~/.local/share/allwheel`."""
    database_url: str = Field(default="", repr=False)
    """A `postgresql://` URL. By default, SQLite is used."""
    broker_url: str = Field(default="", repr=False)
    """A `redis://` URL for the queue of jobs. By default, SQLite is used."""
    store_url: str = Field(default="", repr=False)
    """`s3://BUCKET/PREFIX`, to keep the store in a bucket."""
    public_url: str = ""
    """The farm's address as users see it. Always set it behind a proxy."""

    admin_token: SecretStr | None = None
    """The first admin token. By default one is generated, in `admin-token` in the data folder. To
    replace that one, delete the file and restart."""
    worker_token: SecretStr | None = None
    """A token for workers."""
    # Unless the operator sets these two, they follow from whether the farm, or a request, is
    # exposed.
    private: bool | None = None
    """Whether reading needs a token, apart from `/healthz` and `/docs`. By default, it does where
    the farm is exposed."""
    allow_host_runner: bool | None = None
    """Whether to accept workers that use no containers. By default, not where the farm is
    exposed."""

    pythons: _Words = (f"3.{sys.version_info.minor}",)
    """The Python versions for a build that names none. By default, the service's own."""
    image: str = ""
    """The build image, which may hold `{arch}`. By default, each worker chooses."""
    allowed_images: _Words = ()
    """Other images that an upload may name."""
    recipes: DirectoryPath | None = None
    """A folder of your own recipes."""

    upstream_url: _Address | None = None
    """A package index whose files are listed beside the farm's wheels."""
    upstream_password_file: FilePath | None = None
    """Holds the password of the user in the upstream's URL. It is read for each request."""
    upstream_cache_seconds: NonNegativeFloat = 5
    """How long an upstream page is served before it is fetched again."""
    upstream_timeout_seconds: PositiveFloat = 10
    """How long the upstream may be silent. A reply may take 12 times that, and 10 s per MB."""
    reserved_names: _Words = ()
    """Patterns, such as `acme-*`, of names that are never taken from the upstream."""
    follow_seconds: PositiveFloat = 300
    """How often each followed package is checked for new releases."""
    follow_delay_hours: float = Field(default=0, ge=0, le=LONGEST_DELAY_HOURS)
    """How old a release must be before it is built, unless `follow` was given `--delay`."""
    webhook_url: _Address | None = None
    """Where to report the end of each build."""
    webhook_secret: SecretStr | None = None
    """The key that signs the webhook's messages."""

    max_upload_bytes: ByteSize = ByteSize(500 * 2**20)
    """The size of an upload, with its published wheels and workload."""
    max_unpacked_bytes: ByteSize = ByteSize(SourceLimits.unpacked_bytes)
    """The size of each archive in an upload, unpacked."""
    max_unpacked_files: PositiveInt = SourceLimits.files
    """The number of files in each archive."""
    max_queued_builds: PositiveInt = 500
    """The number of builds that one token may have queued."""
    wheel_limit: ByteSize = ByteSize(4 * 2**30)
    """The size of a job's output."""
    log_limit: ByteSize = ByteSize(50 * 2**20)
    """The size of a job's log."""

    lease_seconds: PositiveFloat = 45
    """How long a silent worker keeps its job."""
    max_attempts: PositiveInt = 3
    """How often a job is started before it fails."""
    keep_files_days: PositiveFloat = 30
    """How long uploads and unpublished wheels are kept. A retry needs the upload."""
    keep_logs_days: PositiveFloat = 180
    """How long logs are kept."""

    @property
    def source_limits(self) -> SourceLimits:
        return SourceLimits(self.max_unpacked_bytes, self.max_unpacked_files)

    def when_exposed(self) -> Self:
        """The settings that hold where other machines can reach the farm."""
        safe = {
            "private": self.private is not False,
            "allow_host_runner": self.allow_host_runner is True,
        }
        return self.model_copy(update=safe)

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self._in_url('allwheel.db')}"

    @property
    def broker(self) -> str:
        return self.broker_url or f"{EMBEDDED_BROKER}{self._in_url('broker.db')}"

    def _in_url(self, name: str) -> str:
        # Only what a URL would misread.
        return str(self.data_dir.resolve() / name).replace("%", "%25").replace("?", "%3F")


def load_service_settings(**flags: Any) -> ServiceSettings:
    """Reads and checks the settings. A flag that is not None wins over its variable."""
    try:
        settings = ServiceSettings(
            **{name: value for name, value in flags.items() if value is not None}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        variable = f"ALLWHEEL_{str(problem['loc'][0]).upper()}"
        raise InputError(
            f"The variable {variable} is not valid: {problem['msg']}. Correct or unset it."
        ) from None
    check_given({"python": settings.pythons}, "ALLWHEEL_PYTHONS")
    settings = _with_checked_upstream(settings)
    if settings.webhook_url and not settings.webhook_secret:
        raise InputError(
            "ALLWHEEL_WEBHOOK_URL needs ALLWHEEL_WEBHOOK_SECRET. Make one with"
            " 'openssl rand -hex 32'."
        )
    if settings.recipes:
        check_recipes(settings.recipes)
    return settings


def _with_checked_upstream(settings: ServiceSettings) -> ServiceSettings:
    """Makes a farm private whose upstream needs credentials."""
    url = httpx2.URL(settings.upstream_url.get_secret_value() if settings.upstream_url else "")
    if url.query:
        raise InputError(
            "ALLWHEEL_UPSTREAM_URL has a query, which no index's URL has. Give the one that pip"
            " uses."
        )
    if settings.upstream_password_file and not url.username:
        raise InputError(
            "ALLWHEEL_UPSTREAM_PASSWORD_FILE needs a user. Write it into ALLWHEEL_UPSTREAM_URL, as"
            " in https://USER@HOST/simple/."
        )
    if url.userinfo and settings.private is False:
        raise InputError(
            "ALLWHEEL_UPSTREAM_URL has credentials, and a public farm would pass its files on to"
            " anyone. Set ALLWHEEL_PRIVATE=1."
        )
    return settings.model_copy(update={"private": True}) if url.userinfo else settings
