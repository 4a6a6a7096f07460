"""Workloads of numeric packages, in the form that workloads.py runs.

Each step is one operation, so that a gain can be traced to its loop.
"""

import io


def _in_turn(*operations):
    def work():
        for operation, repeats in operations:
            for _ in range(repeats):
                operation()
            yield

    return work


def pillow(seed, scale):
    """The operations of a thumbnail service, on a noisy gradient."""
    import numpy
    from PIL import Image, ImageChops, ImageEnhance, ImageFilter

    height, width = int(800 * scale), int(1200 * scale)
    rows, columns = numpy.mgrid[:height, :width]
    channels = [rows / 5, columns / 7, (rows + columns) / 11, 220 - rows / 9]
    noise = numpy.random.default_rng(seed).integers(0, 25, (height, width, 4))
    photo = Image.fromarray((numpy.dstack(channels) + noise).astype("uint8"))
    overlay, opaque = photo.transpose(Image.Transpose.ROTATE_180), photo.convert("RGB")

    def save_and_load():
        file = io.BytesIO()
        opaque.save(file, "JPEG")
        Image.open(file).load()

    return _in_turn(
        (lambda: opaque.resize((width // 2, height // 2), Image.Resampling.LANCZOS), 4),
        (lambda: opaque.filter(ImageFilter.GaussianBlur(3)), 2),
        (lambda: opaque.filter(ImageFilter.SHARPEN), 2),
        (lambda: opaque.convert("L"), 50),
        (lambda: Image.alpha_composite(photo, overlay), 8),
        (lambda: ImageEnhance.Contrast(opaque).enhance(1.3), 5),
        (lambda: ImageChops.multiply(photo, overlay), 20),
        (lambda: opaque.rotate(17, Image.Resampling.BILINEAR), 2),
        (save_and_load, 5),
    )


def scikit_learn(seed, scale):
    """Fitting the common estimators, and finding neighbours."""
    import numpy
    from sklearn.cluster import KMeans
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import SGDClassifier
    from sklearn.metrics import pairwise_distances_argmin
    from sklearn.neighbors import KDTree
    from sklearn.svm import SVC

    generator, count = numpy.random.default_rng(seed), int(6000 * scale)
    samples = generator.standard_normal((count, 48))
    labels = samples[:, :4].sum(axis=1) > generator.standard_normal(count)
    few, narrow = count * 3 // 10, samples[:, :8]

    def fitting(estimator):
        return lambda: estimator.set_params(random_state=seed).fit(samples, labels), 1

    return _in_turn(
        fitting(RandomForestClassifier(n_estimators=3)),
        fitting(HistGradientBoostingClassifier(max_iter=8)),
        fitting(KMeans(n_clusters=24, n_init=1, max_iter=40)),
        fitting(SGDClassifier(max_iter=40, tol=None)),
        (lambda: SVC().fit(samples[:few], labels[:few]), 1),
        (lambda: KDTree(narrow).query(narrow[: count // 4], k=5), 1),
        (lambda: pairwise_distances_argmin(samples[: count // 12], samples, metric="manhattan"), 1),
    )


def george(seed, scale):
    """The likelihood of a Gaussian process and its prediction, by the package's own solver."""
    import numpy
    from george import GP, HODLRSolver, kernels

    generator, count = numpy.random.default_rng(seed), int(8000 * scale)
    times = numpy.sort(generator.uniform(0, 100, count))
    values = numpy.sin(times) + 0.1 * generator.standard_normal(count)

    def work():
        for length in (0.5, 1, 2, 4):
            process = GP(kernels.ExpSquaredKernel(length), solver=HODLRSolver, tol=1e-8, seed=seed)
            process.compute(times, 0.1)
            process.log_likelihood(values)
            yield
            process.predict(values, numpy.linspace(0, 100, 100), return_var=True)
            yield

    return work


def aplr(seed, scale):
    """Boosting a piecewise linear regression."""
    import numpy
    from aplr import APLRRegressor

    generator, count = numpy.random.default_rng(seed), int(4000 * scale)
    samples = generator.standard_normal((count, 8))
    values = abs(samples[:, 0]) + samples[:, 1] * samples[:, 2] + generator.standard_normal(count)

    def work():
        for depth in (0, 1, 2):
            model = APLRRegressor(
                m=20, cv_folds=2, n_jobs=1, max_interaction_level=depth, random_state=seed
            )
            model.fit(samples, values)
            model.predict(samples)
            yield

    return work


def chroma_hnswlib(seed, scale):
    """Indexing and searching sentence embeddings, by cosine."""
    import hnswlib
    import numpy

    vectors = numpy.random.default_rng(seed).standard_normal((int(2000 * scale), 384), "float32")

    def work():
        index = hnswlib.Index("cosine", 384)
        index.init_index(len(vectors), ef_construction=100, random_seed=seed)
        for batch in numpy.array_split(vectors, 10):
            index.add_items(batch, num_threads=1)
            yield
        index.set_ef(100)
        index.knn_query(vectors[:500], k=10, num_threads=1)
        yield

    return work
