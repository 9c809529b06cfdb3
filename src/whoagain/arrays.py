"""Names for NumPy arrays. They are not in `records`, which `--help` imports without NumPy."""

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
