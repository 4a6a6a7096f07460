"""The shapes that the service shares with its clients and workers, and what all derive from them.

Programs rely on the REST API's shapes, so their fields are only ever added.
"""

VERSION_HEADER = "Allwheel-Version"
# Raise it when a client or worker of the last release would do wrong here, or the reverse.
PROTOCOL_VERSION = "3"
