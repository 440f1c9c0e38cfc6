"""Drawing paths of the hidden chain."""

from .runtime import FloatGrid, Floats, Ints, kernel


@kernel
def draw_paths(
    sources: Ints, lengths: Ints, initial: FloatGrid, transitions: FloatGrid, uniforms: Floats, states: Ints
) -> None:
    """Invert each step's distribution at its uniform number.

    initial is (sequences, k); transitions is (occasions, k²), the move into each occasion, or (1, k²).
    """
    k = len(initial[0])
    for s in range(len(sources)):
        for t in range(sources[s], sources[s] + lengths[s]):
            row = initial[s] if t == sources[s] else transitions[t if len(transitions) > 1 else 0][states[t - 1] * k :]
            left = uniforms[t]
            for u in range(k):
                if row[u] > 0.0:  # so that rounding never reaches a forbidden state
                    states[t], left = u, left - row[u]
                    if left < 0.0:
                        break
