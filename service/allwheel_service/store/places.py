"""Opens the back end that a setting or a URL names."""

import re
from typing import Literal

from allwheel._errors import InputError
from allwheel_service.settings import ServiceSettings
from allwheel_service.store.backend import Backend
from allwheel_service.store.folder import Folder

_URL = re.compile(
    r"s3://(?P<bucket>[\w.-]{3,255})(?P<prefix>(/(?!\.\.?(/|$))[\w.=!*'()-]+)*)/?", re.ASCII
)


def bucket_at(url: str, part: str = "") -> Backend:
    """The bucket at an s3:// URL, with `part` added to its prefix."""
    if not (found := _URL.fullmatch(url.strip())):
        raise InputError(
            "The store's URL is not valid. Write it, as in ALLWHEEL_STORE_URL, like"
            " s3://BUCKET/PREFIX, and put the server and the keys in AWS_ENDPOINT_URL,"
            " AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    # The library takes a third of a second and 30 MB.
    from allwheel_service.store.bucket import Bucket

    return Bucket(found["bucket"], f"{found['prefix']}/{part}".lstrip("/"))


def backend_for(settings: ServiceSettings, part: Literal["store", "upstream"]) -> Backend:
    """Where the farm keeps its files, or its copies of the upstream's pages."""
    if settings.store_url:
        return bucket_at(settings.store_url, "" if part == "store" else f"{part}/")
    (settings.data_dir / part).mkdir(exist_ok=True)
    return Folder(settings.data_dir / part)
