from pathlib import Path

import numpy as np
import pytest

from kit.arrays import floats

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/beside_numpy.cpp"


@pytest.mark.full
def test_the_example_agrees_with_numpy(builds):
    module, (x, y) = builds.load("beside_numpy", EXAMPLE), floats(2, 1000)
    assert module.dot(x, y) == pytest.approx(x.astype("float64") @ y, abs=1e-4)
    assert module.dot([1, 2], (3, 4)) == 11
    with pytest.raises(ValueError, match="one length"):
        module.dot(x, y[1:])
    np.testing.assert_allclose(
        module.exp(x.reshape(10, 100).T), np.exp(x.reshape(10, 100).T), rtol=1e-6, strict=True
    )
    np.testing.assert_allclose(module.sinc([0, 1, 2]), np.sinc(np.arange(3) / np.pi))
