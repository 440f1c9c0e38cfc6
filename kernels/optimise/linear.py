"""Small dense linear algebra. Matrices are flat and square, and only their lower triangles are used."""

import math

from ..runtime import Floats, inline, kernel, summing_kernel


@summing_kernel
def dot(n: int, a: Floats, b: Floats) -> float:
    result = 0.0
    for i in range(n):
        result += a[i] * b[i]
    return result


@summing_kernel
def add_multiple(n: int, factor: float, source: Floats, target: Floats) -> None:
    for i in range(n):
        target[i] += factor * source[i]


@kernel
def copy(n: int, source: Floats, target: Floats) -> None:
    for i in range(n):
        target[i] = source[i]


@inline
def _border(n: int, matrix: Floats) -> int:
    """The number of columns beyond which the matrix is tridiagonal."""
    border = 0
    for i in range(n - 1, 1, -1):
        for j in range(i - 2, border - 1, -1):
            if matrix[i * n + j] != 0.0:
                border = j + 1
                break
    return border


@inline
def _subtract(n: int, factor: float, source: Floats, target: Floats) -> None:
    for i in range(n):
        target[i] -= factor * source[i]


@kernel
def cholesky(n: int, matrix: Floats, negligible: Floats) -> int:
    """L′ L = matrix, in place, with reciprocals on the diagonal. A row with a negligible pivot is left out.

    Going up from the last row keeps the zeros of a matrix that is tridiagonal but for its first columns, as the
    information of slopes and many thresholds is. Returns the number of those columns.
    """
    border = _border(n, matrix)
    for i in range(n - 1, -1, -1):
        row, full = matrix[i * n :], min(border, i)
        row[i] = 1.0 / math.sqrt(row[i]) if row[i] > negligible[i] else 0.0
        for j in range(full):
            row[j] *= row[i]
            _subtract(j + 1, row[j], row, matrix[j * n :])
        if i > full:
            above = matrix[(i - 1) * n :]
            row[i - 1] *= row[i]
            _subtract(full, row[i - 1], row, above)
            above[i - 1] -= row[i - 1] * row[i - 1]
    return border


@kernel
def solve(n: int, border: int, factor: Floats, x: Floats) -> None:
    """x ← (L′ L)⁻¹ x, for the results of `cholesky`."""
    for i in range(n - 1, -1, -1):
        row = factor[i * n :]
        x[i] *= row[i]
        _subtract(min(border, i), x[i], row, x)
        if i > border:
            x[i - 1] -= row[i - 1] * x[i]
    for i in range(n):
        row = factor[i * n :]
        rest = x[i] - (row[i - 1] * x[i - 1] if i > border else 0.0)
        for j in range(min(border, i)):
            rest -= row[j] * x[j]
        x[i] = rest * row[i]
