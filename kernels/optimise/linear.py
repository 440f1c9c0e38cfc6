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
def _short_dot(n: int, a: Floats, b: Floats) -> float:
    result = 0.0
    for i in range(n):
        result += a[i] * b[i]
    return result


@kernel
def cholesky(n: int, matrix: Floats, negligible: Floats) -> None:
    """L L′ = matrix, in place, with reciprocals on the diagonal. A row with a negligible pivot is left out."""
    for i in range(n):
        row = matrix[i * n :]
        for j in range(i):
            row[j] = (row[j] - _short_dot(j, row, matrix[j * n :])) * matrix[j * n + j]
        pivot = row[i] - _short_dot(i, row, row)
        row[i] = 1.0 / math.sqrt(pivot) if pivot > negligible[i] else 0.0


@kernel
def solve(n: int, factor: Floats, x: Floats) -> None:
    """x ← (L L′)⁻¹ x, for the result of `cholesky`."""
    for i in range(n):
        x[i] = (x[i] - _short_dot(i, factor[i * n :], x)) * factor[i * n + i]
    for i in range(n - 1, -1, -1):
        x[i] *= factor[i * n + i]
        for j in range(i):
            x[j] -= factor[i * n + j] * x[i]
