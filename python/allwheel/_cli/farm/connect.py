"""How a command reaches the farm."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from allwheel._client.client import Client


def connect() -> "Client":
    """A client of the farm at ALLWHEEL_URL, or of this machine's. It closes with the command."""
    from allwheel._client.client import Client

    return click.get_current_context().with_resource(Client())
