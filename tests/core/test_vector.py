"""Each build of the array loops against NumPy, called through the table that Cython code uses."""

import ctypes
from importlib import import_module
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from cbandit.core.native.vector import uses_avx2

Array = NDArray[np.float64]
ARRAY, SIZE, DOUBLE = np.ctypeslib.ndpointer(np.float64), ctypes.c_ssize_t, ctypes.c_double
LENGTHS = [0, 1, 3, 4, 7, 16, 1001]


class Kernels(ctypes.Structure):
    _fields_ = (
        ("exp", ctypes.CFUNCTYPE(None, ARRAY, SIZE)),
        ("expm1", ctypes.CFUNCTYPE(None, ARRAY, SIZE)),
        ("log1p", ctypes.CFUNCTYPE(None, ARRAY, SIZE)),
        ("exp_sum", ctypes.CFUNCTYPE(DOUBLE, ARRAY, SIZE, DOUBLE, DOUBLE, ARRAY)),
        ("inverse_sums", ctypes.CFUNCTYPE(None, ARRAY, SIZE, DOUBLE, ARRAY, ARRAY)),
        ("multiply_rows", ctypes.CFUNCTYPE(None, ARRAY, SIZE, ARRAY, ARRAY)),
    )


def load(module: str) -> Kernels:
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    get_pointer = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    capsule = import_module(f"cbandit.core.native.{module}").capsule
    return Kernels.from_address(get_pointer(capsule, b"cbandit.Kernels"))


def run(name: str, *arguments: Any) -> Any:
    """Call a kernel in the baseline build, and check that the AVX2 build gives the same bits."""
    twins = [np.copy(value) if isinstance(value, np.ndarray) else value for value in arguments]
    result = getattr(load("vector_kernels"), name)(*arguments)
    if uses_avx2:
        assert getattr(load("_vector_kernels_avx2"), name)(*twins) == result
        for value, twin in zip(arguments, twins, strict=True):
            assert np.asarray(value).tobytes() == np.asarray(twin).tobytes()
    return result


def signed_range(lowest: float, highest: float) -> Array:
    below, above = np.geomspace(1e-300, [-lowest, highest], 50_001).T
    return np.concatenate([-below, above, np.linspace(lowest, min(highest, 709), 100_001)])


@pytest.mark.parametrize(
    ("name", "lowest", "highest"),
    [("exp", -708, 709), ("expm1", -708, 709), ("expm1", -2, 2), ("log1p", -1 + 1e-15, 1e300)],
)
def test_elementary_functions(name: str, lowest: float, highest: float) -> None:
    values = signed_range(lowest, highest)
    expected = getattr(np, name)(values)
    run(name, values, len(values))
    np.testing.assert_array_max_ulp(values, expected, 5)


def test_exp_at_the_edges() -> None:
    values = np.array([0, -0.0, -709, -1e300, -np.inf, np.nan] * 3)
    run("exp", values, len(values))
    np.testing.assert_array_equal(values, [1, 1, 0, 0, 0, np.nan] * 3)


@pytest.mark.parametrize("n", LENGTHS)
def test_exp_sum(n: int) -> None:
    values, out = np.random.default_rng(n).uniform(-50, 3, n), np.full(n + 1, 7.0)
    total = run("exp_sum", values, n, 0.3, 3.0, out)
    expected = np.exp(0.3 * (values - 3))
    np.testing.assert_allclose(out, [*expected, 7], rtol=1e-15)
    assert total == pytest.approx(expected.sum(), rel=1e-14, abs=0)
    assert load("vector_kernels").exp_sum(values, n, 0.3, 3.0, values) == total
    np.testing.assert_array_equal(values, out[:n])


@pytest.mark.parametrize("n", LENGTHS)
def test_inverse_sums(n: int) -> None:
    values, out, sums = np.random.default_rng(n).uniform(0, 9, n), np.full(n + 1, 7.0), np.ones(2)
    run("inverse_sums", values, n, -0.5, out, sums)
    expected = 1 / (values + 0.5)
    np.testing.assert_array_equal(out, [*expected, 7])
    np.testing.assert_allclose(sums, [np.sum(expected**2), np.sum(expected**3)], rtol=1e-14)


@pytest.mark.parametrize("n", LENGTHS)
def test_multiply_rows(n: int) -> None:
    rng = np.random.default_rng(n)
    rows, matrix, out = rng.random((n, 16)), rng.random((16, 16)), np.empty((n, 16))
    run("multiply_rows", rows, n, matrix, out)
    np.testing.assert_allclose(out, np.einsum("ij,jk", rows, matrix), rtol=1e-14)
