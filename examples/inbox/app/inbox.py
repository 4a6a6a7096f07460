"""Takes in support messages: masks personal data, indexes the words, and packs it for a queue."""

from collections import Counter

import lz4.frame
import msgpack
import regex
import ujson
import xxhash
from multidict import CIMultiDict

_PERSONAL = regex.compile(r"(?P<mail>[\w.+-]+@[\w-]+\.\w+)|(?P<phone>\+?\d[\d -]{7,}\d)")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}']*|\p{N}+")
_SHARDS = 16


def take_in(header_pairs: list[tuple[str, str]], body: bytes) -> tuple[int, bytes]:
    """Returns the shard of one request's messages, and their packed documents."""
    headers = CIMultiDict(header_pairs)
    if headers.get("content-type") != "application/json":
        raise ValueError("The body is not JSON.")
    documents = [_document(message) for message in ujson.loads(body)]
    shard = xxhash.xxh3_64_intdigest(headers["x-tenant"].encode()) % _SHARDS
    return shard, lz4.frame.compress(msgpack.packb(documents), compression_level=4)


def read_back(packed: bytes) -> str:
    """The documents as the search page gets them."""
    return ujson.dumps(msgpack.unpackb(lz4.frame.decompress(packed)))


def _document(message: dict) -> dict:
    text = _PERSONAL.sub(lambda found: f"<{found.lastgroup}>", message["text"])
    return {**message, "text": text, "words": Counter(_WORD.findall(text.lower()))}
