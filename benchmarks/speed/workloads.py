"""usage: workloads.py PROJECT train|time|reshaped

Single-threaded workloads, each of which yields between its steps. Training and timing use different
seeds and sizes. `train` prints the CPU seconds of the whole. `time` takes a step for each line of
input, and prints that step's. `reshaped` is `time` on another kind of data, for the workloads of
everyday.py.
"""

import itertools
import os
import random
import sys
import time

import everyday
import numeric

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


def bitarray(seed, scale):
    """Similarity search over fingerprints."""
    from bitarray import bitarray, util

    generator = random.Random(seed)
    prints = [bitarray(generator.randbytes(int(60_000 * scale))) for _ in range(4)]

    def work():
        for _ in range(25):
            for other in prints[1:] * 100:
                (
                    util.count_xor(prints[0], other),
                    util.count_and(prints[0], other),
                    (prints[0] | other).count(),
                )
            yield

    return work


def argon2_cffi_bindings(seed, scale):
    """Password hashing."""
    from _argon2_cffi_bindings import ffi, lib

    generator = random.Random(seed)
    digest = ffi.new("uint8_t[]", 32)

    def work():
        for _ in range(16):
            secret, salt = generator.randbytes(20), generator.randbytes(16)
            kind = (lib.Argon2_id, lib.ARGON2_VERSION_NUMBER)
            if lib.argon2_hash(
                4, int(8192 * scale), 1, secret, 20, salt, 16, digest, 32, ffi.NULL, 0, *kind
            ):
                sys.exit("argon2 failed")
            yield

    return work


def annoy(seed, scale):
    """Building and querying a forest."""
    import numpy
    from annoy import AnnoyIndex

    vectors = numpy.random.default_rng(seed).standard_normal((int(4000 * scale), 96)).tolist()

    def work():
        index = AnnoyIndex(96, "angular")
        index.set_seed(seed)
        for number, vector in enumerate(vectors):
            index.add_item(number, vector)
        yield
        index.build(20, n_jobs=1)
        yield
        for first in range(0, 600, 50):
            for number in range(first, first + 50):
                index.get_nns_by_item(number, 10, search_k=2000)
            yield

    return work


def hnswlib(seed, scale):
    """Building and querying a graph."""
    import hnswlib
    import numpy

    vectors = numpy.random.default_rng(seed).random((int(2000 * scale), 160), dtype="float32")

    def work():
        index = hnswlib.Index("l2", 160)
        index.init_index(len(vectors), ef_construction=100, random_seed=seed)
        for batch in numpy.array_split(vectors, 20):
            index.add_items(batch, num_threads=1)
            yield
        index.knn_query(vectors[:500], k=20, num_threads=1)
        yield

    return work


def bottleneck(seed, scale):
    """Statistics over series with gaps."""
    import bottleneck
    import numpy

    generator = numpy.random.default_rng(seed)
    series = generator.standard_normal((120, int(600 * scale)))
    series[generator.random(series.shape) < 0.02] = numpy.nan

    def work():
        for number in range(1, 201):
            (
                bottleneck.nanmean(series, axis=1),
                bottleneck.nanstd(series, axis=1),
                bottleneck.nanmax(series, axis=1),
            )
            (
                bottleneck.move_mean(series, 30, min_count=1),
                bottleneck.move_std(series, 30, min_count=2),
            )
            if number % 10 == 0:
                yield

    return work


def seconds_of_steps(work):
    start = time.process_time()
    for _ in work():
        yield time.process_time() - start
        start = time.process_time()


def main(name, mode):
    workload = (vars(everyday) | vars(numeric) | globals())[name.replace("-", "_")]
    if mode in ("train", "brief"):
        steps = seconds_of_steps(workload(seed=1, scale=0.7))
        print(sum(steps if mode == "train" else itertools.islice(steps, 3)))
        return
    steps = seconds_of_steps(
        workload(seed=2, scale=1, **({"reshaped": True} if mode == "reshaped" else {}))
    )
    print("ready", flush=True)
    for _, seconds in zip(sys.stdin, steps, strict=False):
        print(seconds, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
