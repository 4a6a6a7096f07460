"""The shapes that the service shares with its clients and workers, and what all derive from them.

Programs rely on the REST API's shapes, so their fields are only ever added.
"""
