"""How a command reaches the farm: through ALLWHEEL_URL and ALLWHEEL_TOKEN, or a service on this machine."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from allwheel._client.client import Client


def connect() -> "Client":
    """It is closed when the command ends."""
    from allwheel._client.client import Client

    return click.get_current_context().with_resource(Client())
