"""Summaries of many data sets at once, over the occasions at which a `gate` column is not NaN."""

from .runtime import FloatMatrix, Floats, Ints, kernel
from .structures import Sequences, Subsets


@kernel
def cross_products(
    data: Sequences, subsets: Subsets, gate: int, columns: Ints, pivots: FloatMatrix, sums: FloatMatrix
) -> None:
    """sums[g] (p + 1)² += Σ w v v′ in its lower triangle, for v = (1, x - pivot) and p columns x.

    pivots (data sets, p + 1) gets each data set's first x, so that a constant column sums to exactly 0.
    """
    size, x = len(pivots[0]), data.columns
    for g in range(len(pivots)):
        pivot, total = pivots[g], sums[g]
        for member in range(subsets.bounds[g], subsets.bounds[g + 1]):
            s, weight = subsets.members[member], subsets.weights[member]
            for t in range(data.sources[s], data.sources[s] + data.lengths[s]):
                if data.columns[gate, t] != data.columns[gate, t]:
                    continue
                for a in range(1, size):
                    if total[0] == 0.0:
                        pivot[a] = x[columns[a - 1], t]
                    term = weight * (x[columns[a - 1], t] - pivot[a])
                    total[a * size] += term
                    for b in range(1, a + 1):
                        total[a * size + b] += term * (x[columns[b - 1], t] - pivot[b])
                total[0] += weight


@kernel
def thin(data: Sequences, subsets: Subsets, gate: int, counts: Floats, out: FloatMatrix) -> None:
    """out[g] (m) = m values of the gate column, spread evenly over the counts[g] weighted ones that there are."""
    size = len(out[0])
    for g in range(len(out)):
        seen, taken = 0.0, 0
        for member in range(subsets.bounds[g], subsets.bounds[g + 1]):
            s = subsets.members[member]
            for t in range(data.sources[s], data.sources[s] + data.lengths[s]):
                value = data.columns[gate, t]
                seen += subsets.weights[member] if value == value else 0.0
                # The golden ratio varies the place within each stretch, so that no period of the data is matched.
                while taken < size and (taken + 0.618034 * taken % 1.0) * counts[g] < seen * size:
                    out[g, taken] = value
                    taken += 1
