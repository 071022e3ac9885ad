"""A quaternion as four integers: which component is largest, and the other three at 12 bits.

`w` takes the place of the largest. So a turn about one axis changes only one integer, whichever
component is largest. The first integer is the largest one's index, plus 4 if it is negative.
"""

import math

import numpy as np
from numpy.typing import NDArray

SCALE = 2047 * math.sqrt(2)


def quantise(quaternions: NDArray[np.float64], out: NDArray[np.int64]) -> None:
    """(n, 4) quaternions of any length but zero, to (4, n) integers."""
    parts, count = quaternions.T.copy(), len(quaternions)
    x, y, z, w = parts * parts
    # Ties go to the later component.
    late = np.maximum(z, w) >= np.maximum(x, y)
    odd = (w >= z) & late | (y >= x) & ~late
    which = late.view(np.uint8) * np.uint8(2) + odd.view(np.uint8)
    largest = which * np.intp(count) + np.arange(count)
    out[0] = which + (parts.take(largest) < 0).view(np.uint8) * np.uint8(4)
    parts.reshape(-1)[largest] = parts[3].copy()
    parts[:3] *= SCALE / np.sqrt((x + y) + (z + w))
    out[1:] = np.rint(parts[:3])


def squared_lengths(quaternions: NDArray[np.float64]) -> NDArray[np.float64]:
    squares = np.square(quaternions).reshape(-1)
    pairs = squares[::2] + squares[1::2]
    lengths: NDArray[np.float64] = pairs[::2] + pairs[1::2]
    return lengths


def restore(which: int, a: float, b: float, c: float) -> tuple[float, float, float, float]:
    a, b, c = a / SCALE, b / SCALE, c / SCALE
    rest = 1 - a * a - b * b - c * c
    rest = math.sqrt(rest) if rest > 0 else 0.0
    if which & 4:
        rest = -rest
    if which & 2:
        return (a, b, c, rest) if which & 1 else (a, b, rest, c)
    return (a, rest, c, b) if which & 1 else (rest, b, c, a)
