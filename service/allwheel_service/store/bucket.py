"""The store in an S3 bucket.

The address and the credentials come from the usual AWS_ variables and files.
"""

import os
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from typing import Any

import boto3
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError
from urllib3.exceptions import HTTPError

from allwheel._errors import InputError
from allwheel_service.store.backend import (
    CHUNK,
    Entry,
    Incoming,
    LostFileError,
    StoreUnavailableError,
)

# Amazon takes 5 GB in one request, and 10,000 parts of 5 MiB to 5 GiB. The library enlarges the
# parts as needed.
_PART = 64 * 2**20
_TRANSFER = TransferConfig(
    multipart_threshold=_PART,
    multipart_chunksize=_PART,
    use_threads=False,
    preferred_transfer_client="classic",
)
_PAUSE_SECONDS = 1
_ADVICE = "Check ALLWHEEL_STORE_URL, the AWS_ variables and the bucket's policy."


class Bucket:
    """A `Backend` that keeps each file as an object under one prefix."""

    def __init__(self, name: str, prefix: str) -> None:
        """`prefix` is empty or ends in a slash."""
        self._name = name
        self._prefix = prefix
        # Three tries of a silent server end well within a lease.
        retries: Any = {"mode": os.environ.get("AWS_RETRY_MODE") or "standard"}
        config = Config(
            connect_timeout=5,
            read_timeout=10,
            retries=retries,
            max_pool_connections=64,
            # We check each hash ourselves. The library's error would make a damaged file look like
            # an outage.
            response_checksum_validation="when_required",
        )
        try:
            # The library itself reads only AWS_DEFAULT_REGION, unlike Amazon's other tools.
            self._client = boto3.Session(region_name=os.environ.get("AWS_REGION") or None).client(
                "s3", config=config
            )
        except (BotoCoreError, ValueError) as error:
            raise InputError(f"Cannot use the store at {self}: {error}. {_ADVICE}") from None
        self._silence: tuple[float, str] | None = None
        self._probing = threading.Lock()

    def __str__(self) -> str:
        return f"s3://{self._name}/{self._prefix}".rstrip("/")

    def put(self, key: str, incoming: Incoming) -> None:
        # By name, since from an open file the library would hold whole parts in memory.
        with self._asking():
            try:
                self._client.upload_file(
                    str(incoming.path), self._name, self._prefix + key, Config=_TRANSFER
                )
            except boto3.exceptions.S3UploadFailedError as error:
                raise StoreUnavailableError(
                    f"The store at {self} refuses a file: {error}. {_ADVICE}"
                ) from None

    def find(self, key: str) -> Entry | None:
        with self._asking():
            try:
                found = self._client.head_object(Bucket=self._name, Key=self._prefix + key)
            except ClientError as error:
                if _status(error) != HTTPStatus.NOT_FOUND:
                    raise
                # The reply has no body, so it is the same when the whole bucket is away.
                self._list_one()
                return None
        return Entry(key, found["ContentLength"], found["LastModified"].timestamp(), found["ETag"])

    def read(self, key: str, start: int = 0, stop: int | None = None) -> Generator[bytes]:
        part: dict[str, Any] = (
            {"Range": f"bytes={start}-{stop - 1 if stop else ''}"} if start or stop else {}
        )
        with self._asking():
            try:
                body = self._client.get_object(Bucket=self._name, Key=self._prefix + key, **part)[
                    "Body"
                ]
            except self._client.exceptions.NoSuchKey:
                raise LostFileError(key, "missing") from None
        try:
            with closing(body):
                yield from body.iter_chunks(CHUNK)
        except (BotoCoreError, HTTPError) as error:
            # This is no silence: a server also hangs up on one slow reader.
            raise StoreUnavailableError(f"The store at {self} broke off {key}: {error}") from None

    def delete(self, key: str) -> None:
        # Google, unlike Amazon, minds that the file is already gone.
        with self._asking(), suppress(self._client.exceptions.NoSuchKey):
            self._client.delete_object(Bucket=self._name, Key=self._prefix + key)

    def entries(self) -> Iterator[Entry]:
        with self._asking():
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._name, Prefix=self._prefix):
                for each in page.get("Contents", []):
                    key = each["Key"].removeprefix(self._prefix)
                    yield Entry(key, each["Size"], each["LastModified"].timestamp(), each["ETag"])

    def check(self) -> None:
        """Needs the right to list, without which Amazon answers 403 for a missing file."""
        with self._asking():
            self._list_one()

    def _list_one(self) -> None:
        self._client.list_objects_v2(Bucket=self._name, Prefix=self._prefix, MaxKeys=1)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Turns the library's errors into StoreUnavailableError."""
        try:
            self._end_silence()
            yield
        except (ClientError, NoCredentialsError, ParamValidationError) as error:
            is_refusal = (
                not isinstance(error, ClientError) or _status(error) < HTTPStatus.TOO_MANY_REQUESTS
            )
            detail = f"Cannot use the store at {self}: {error}. {_ADVICE}"
            raise StoreUnavailableError(detail, is_refusal=is_refusal) from None
        except (BotoCoreError, HTTPError) as error:
            detail = f"The store at {self} does not answer: {error}"
            self._silence = (time.monotonic(), detail)
            raise StoreUnavailableError(detail) from None

    def _end_silence(self) -> None:
        """Raises unless a server that has failed to answer is back.

        Only one thread waits to find out.
        """
        if not (silence := self._silence):
            return
        since, detail = silence
        if time.monotonic() - since < _PAUSE_SECONDS or not self._probing.acquire(blocking=False):
            raise StoreUnavailableError(detail)
        try:
            self._list_one()
            self._silence = None
        finally:
            self._probing.release()


def _status(error: ClientError) -> int:
    return error.response["ResponseMetadata"]["HTTPStatusCode"]
