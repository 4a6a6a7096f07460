"""Workloads for widely used packages that have no vector loops. workloads.py runs them.

With `reshaped`, the data is of another kind than training saw: not only another seed and size.
"""

import json
import random
import string


def _words(generator, reshaped):
    letters = "абвгдежзиклмн東京都大阪" if reshaped else string.ascii_lowercase + "ü'"
    return [
        "".join(generator.choices(letters, k=generator.randint(2, 30 if reshaped else 10)))
        for _ in range(400)
    ]


def _documents(seed, count, reshaped):
    """Orders of a shop, or else a sensor's series with long notes."""
    generator = random.Random(seed)
    words = _words(generator, reshaped)

    def text(length):
        return " ".join(generator.choices(words, k=length))

    def order():
        lines = [
            {"sku": text(1), "count": generator.randint(1, 9), "cents": generator.randrange(50_000)}
            for _ in range(generator.randint(1, 4))
        ]
        paid, weight = generator.random() < 0.8, round(generator.uniform(0, 30), 2)
        return {
            "number": generator.getrandbits(31),
            "buyer": text(2),
            "paid": paid,
            "kg": weight,
            "lines": lines,
        }

    def series():
        return [
            text(6),
            None,
            [generator.gauss(0, 1e6) for _ in range(12)],
            [[-generator.getrandbits(60)]] * 3,
        ]

    return [series() if reshaped else order() for _ in range(count)]


def _steps(step, repeats):
    def work():
        for _ in range(20):
            for _ in range(repeats):
                step()
            yield

    return work


def _encoding(encode, decode, seed, scale, reshaped):
    messages = [_documents(seed * 100 + number, int(30 * scale), reshaped) for number in range(25)]
    return _steps(lambda: [decode(encode(message)) for message in messages], 5)


def msgpack(seed, scale, reshaped=False):
    import msgpack

    return _encoding(msgpack.packb, msgpack.unpackb, seed, scale, reshaped)


def ujson(seed, scale, reshaped=False):
    import ujson

    return _encoding(ujson.dumps, ujson.loads, seed, scale, reshaped)


def simplejson(seed, scale, reshaped=False):
    import simplejson

    return _encoding(simplejson.dumps, simplejson.loads, seed, scale, reshaped)


def lz4(seed, scale, reshaped=False):
    """Archiving a log: mostly fast, now and then small."""
    from lz4 import frame

    log = "\n".join(map(json.dumps, _documents(seed, int(2000 * scale), reshaped))).encode()
    return _steps(
        lambda: [frame.decompress(frame.compress(log, effort)) for effort in (0, 0, 0, 0, 0, 0, 4)],
        1,
    )


def regex(seed, scale, reshaped=False):
    """Splitting text into tokens, and picking fields out of it."""
    import regex

    text = json.dumps(_documents(seed, int(400 * scale), reshaped), ensure_ascii=False)
    patterns = [
        regex.compile(each)
        for each in (r"\p{L}+|\p{N}{1,3}|\S", r'"(\w+)": (\d+)', r"(?i)\b[a-mа-к]\w*\s")  # noqa: RUF001
    ]
    return _steps(lambda: [pattern.findall(text) for pattern in patterns], 1)


def multidict(seed, scale, reshaped=False):
    """A proxy's work on the headers of requests."""
    from multidict import CIMultiDict

    generator = random.Random(seed)
    words, size = _words(generator, reshaped), int((60 if reshaped else 16) * scale)
    requests = [
        [(generator.choice(words).title(), generator.choice(words)) for _ in range(size)]
        for _ in range(50)
    ]

    def forward():
        for fields in requests:
            headers = CIMultiDict(fields)
            headers.popall("connection", None), headers.getone(fields[-1][0].upper())
            headers.add("Via", "proxy")
            list(headers.copy().items())

    return _steps(forward, 80)


def xxhash(seed, scale, reshaped=False):
    """Keys of a cache, and chunks of files."""
    import xxhash

    generator = random.Random(seed)
    sizes = (5, 13, 200, 3000) if reshaped else (40, 700, 30_000, 130_000)
    pieces = [generator.randbytes(int(size * scale)) for size in sizes]
    return _steps(
        lambda: [xxhash.xxh3_64_intdigest(piece) for piece in pieces], 8000 if reshaped else 1500
    )
