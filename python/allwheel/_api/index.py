"""What installers get from a farm's index, and why."""

from typing import Literal

from pydantic import AwareDatetime, Field

from allwheel._api.builds import IndexState, RequestBody, Resource


class ChoiceQuery(RequestBody):
    """What an installer is asked for."""

    version: str | None = None
    """As in `NAME==VERSION`. Null for no pin."""
    python: str | None = Field(default=None, pattern=r"^3\.\d{1,2}t?$")
    """By default, each that the project was built for."""
    installer: Literal["pip", "uv"] = "pip"
    uploaded_before: AwareDatetime | None = None
    """As in pip's `--uploaded-prior-to` and uv's `--exclude-newer`."""


class Choice(Resource):
    """The file that an installer takes for one Python and architecture, with the newest glibc."""

    project: str
    python: str
    arch: str
    version: str | None
    filename: str | None
    """Null if nothing can be installed."""
    build_id: str | None
    """Set if the file is one of the farm's wheels."""
    code: Literal["ours", "not_built", "outranked"] | IndexState
    """`ours` if it takes a wheel that the farm offers. Otherwise, why not."""
    reason: str
    """The same in sentences, for people."""
