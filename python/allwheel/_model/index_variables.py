"""The variables that say where packages come from. In each group, the first that is set wins."""

import os

INDEX_URL = ("ALLWHEEL_INDEX_URL", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL")
EXTRA_INDEX_URL = ("ALLWHEEL_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")
CA_BUNDLE = ("ALLWHEEL_CA_BUNDLE", "PIP_CERT")
PROXY = ("ALLWHEEL_PROXY",)

# A build sees none of the user's variables, so it is handed those that its tools would have read.
BUILD_EXTRA_INDEX_URL = (*EXTRA_INDEX_URL, "UV_EXTRA_INDEX_URL")
BUILD_CA_BUNDLE = (*CA_BUNDLE, "SSL_CERT_FILE")
BUILD_PROXY = (*PROXY, "HTTPS_PROXY")
BUILD_NO_PROXY = ("ALLWHEEL_NO_PROXY", "NO_PROXY")

# In fetching, uv's extra indexes are searched before the others, and pip.conf beats the system's
# certificate authorities.
FIRST_INDEX_URL = ("UV_INDEX", "UV_EXTRA_INDEX_URL")
SYSTEM_CA_BUNDLE = ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")


def first_set(*names: str) -> str:
    return next(filter(None, map(os.environ.get, names)), "")
