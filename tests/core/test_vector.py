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
INDICES = np.ctypeslib.ndpointer(np.intp)
LENGTHS = [0, 1, 3, 4, 7, 16, 1001]
ORDERS = [1, 2, 3, 4, 5, 8, 17, 66]


class Kernels(ctypes.Structure):
    _fields_ = (
        ("exp", ctypes.CFUNCTYPE(None, ARRAY, SIZE)),
        ("expm1", ctypes.CFUNCTYPE(None, ARRAY, SIZE)),
        ("log1p", ctypes.CFUNCTYPE(None, ARRAY, SIZE)),
        ("exp_sum", ctypes.CFUNCTYPE(DOUBLE, ARRAY, SIZE, DOUBLE, DOUBLE, ARRAY)),
        ("inverse_sums", ctypes.CFUNCTYPE(None, ARRAY, SIZE, DOUBLE, ARRAY, ARRAY)),
        ("multiply_rows", ctypes.CFUNCTYPE(None, ARRAY, SIZE, ARRAY, ARRAY)),
        ("square", ctypes.CFUNCTYPE(None, ARRAY, SIZE, ARRAY)),
        ("multiply", ctypes.CFUNCTYPE(None, ARRAY, ARRAY, SIZE, ARRAY)),
        ("add_square", ctypes.CFUNCTYPE(None, ARRAY, ARRAY, SIZE, DOUBLE)),
        ("dots", ctypes.CFUNCTYPE(None, ARRAY, SIZE, INDICES, SIZE, ARRAY, ARRAY)),
        ("dots_by_four", ctypes.CFUNCTYPE(None, ARRAY, SIZE, INDICES, SIZE, ARRAY, ARRAY)),
        ("add_products", ctypes.CFUNCTYPE(None, ARRAY, ARRAY, SIZE, DOUBLE)),
        ("sweep", ctypes.CFUNCTYPE(None, ARRAY, SIZE, ARRAY, ARRAY)),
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


def padded(cells: Array) -> Array:
    """With zeros after each row, up to a multiple of four cells."""
    return np.pad(cells, [(0, 0)] * (cells.ndim - 1) + [(0, -cells.shape[-1] % 4)])


def triangle(matrix: Array) -> Array:
    return np.concatenate([row[: i // 4 * 4 + 4] for i, row in enumerate(padded(matrix))])


def matrix_and_vector(n: int) -> tuple[Array, Array]:
    """The matrix is positive definite, and the vector has some zeros."""
    rng = np.random.default_rng(n)
    rows = rng.normal(size=(2 * n + 3, n))
    return rows.T @ rows, rng.normal(size=n) * (np.arange(n) % 3 != 1)


@pytest.mark.parametrize("n", ORDERS)
def test_square(n: int) -> None:
    matrix, z = matrix_and_vector(n)
    out = np.full(len(triangle(matrix)) + 1, 7.0)
    run("square", padded(z), n, out)
    assert out[:-1] @ triangle(matrix) == pytest.approx(z @ matrix @ z, rel=1e-13)
    assert out[-1] == 7


@pytest.mark.parametrize("n", ORDERS)
def test_multiply(n: int) -> None:
    matrix, z = matrix_and_vector(n)
    out = np.full(len(padded(z)) + 1, 7.0)
    run("multiply", triangle(matrix), padded(z), n, out)
    np.testing.assert_allclose(out, [*padded(matrix @ z), 7], atol=1e-12)


@pytest.mark.parametrize("n", ORDERS)
def test_add_square(n: int) -> None:
    matrix, u = matrix_and_vector(n)
    cells = np.append(triangle(matrix), 7)
    run("add_square", cells, padded(u), n, -0.3)
    np.testing.assert_allclose(cells, [*triangle(matrix - 0.3 * np.outer(u, u)), 7], atol=1e-13)


@pytest.mark.parametrize("width", [4, 12, 16, 20, 1000])
@pytest.mark.parametrize("listed", [[], [9], [7, 0, 3, 2, 8], list(range(10))], ids=len)
def test_dots(width: int, listed: list[int]) -> None:
    rng, rows = np.random.default_rng(width), np.array(listed, np.intp)
    matrix, vector, out = rng.random((10, width)), rng.random(width), np.full(11, 7.0)
    expected = out.copy()
    expected[rows] = matrix[rows] @ vector
    run("dots", matrix, width, rows, len(rows), vector, out)
    np.testing.assert_allclose(out, expected, rtol=1e-14)
    four = np.full((11, 4), 7.0)
    run("dots_by_four", matrix, width, rows, len(rows), np.outer([1, 2, 4, 8], vector), four)
    assert (four[rows] == np.outer(out[rows], [1, 2, 4, 8])).all()
    assert (np.delete(four, rows, 0) == 7).all()


@pytest.mark.parametrize("n", ORDERS)
def test_add_products(n: int) -> None:
    (matrix, y), lower = matrix_and_vector(n), np.tril_indices(n)
    sums = np.append(matrix[lower], 7)
    run("add_products", sums, padded(y), n, -0.3)
    np.testing.assert_allclose(sums, [*(matrix - 0.3 * np.outer(y, y))[lower], 7], atol=1e-13)


@pytest.mark.parametrize("n", ORDERS)
def test_sweep(n: int) -> None:
    matrix = matrix_and_vector(n + 1)[0]
    cells, inverse, b = triangle(matrix), np.linalg.inv(matrix[:n, :n]), matrix[n, :n]
    run("sweep", cells, n + 1, np.zeros(n), np.zeros(n + 4))
    swept = np.block([[-inverse, (inverse @ b)[:, None]], [inverse @ b, matrix[n, n]]])
    swept[n, n] -= b @ inverse @ b
    np.testing.assert_allclose(cells, triangle(swept), rtol=1e-12, atol=1e-13)


def test_sweep_raises_a_pivot_that_is_too_small() -> None:
    cells = padded(np.diag([4.0, 0.0, 1.0]))
    run("sweep", cells, 3, np.full(2, 0.25), np.zeros(4))
    assert cells.diagonal().tolist() == [-0.25, -4, 1]
