"""What the pictures share."""

from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct with colour blindness.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    if ax is None:
        ax = plt.subplots(figsize=size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def colours(count: int) -> list[Any]:
    return list(
        _COLOURS[:count] if count <= len(_COLOURS) else matplotlib.colormaps["turbo"].resampled(count)(range(count))
    )


def nudges(count: int) -> np.ndarray:
    """Offsets that keep several series at one tick apart."""
    return (np.arange(count) - (count - 1) / 2) * min(0.12, 0.6 / count)


def legend(ax: Axes, **options: Any) -> None:
    ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, **options)


def text(value: Any) -> str:
    """A name from the data, which matplotlib must not take for mathematics."""
    return str(value).replace("$", r"\$")
