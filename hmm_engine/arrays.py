"""Names for the kinds of array that pass between layers. They are for readers: NumPy's types lose track of dtypes."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]  # float64
Indices: TypeAlias = NDArray[Any]  # int64
Mask: TypeAlias = NDArray[Any]  # bool
