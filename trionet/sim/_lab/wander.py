"""The reference movement, shared by the built-in world and the benchmarks."""

import numpy as np
from numpy.typing import NDArray


class Wander:
    """Bodies that cross a flat square at one speed and reflect off its edges.

    Each draws a new turn rate from -1..1 rad/s once a second. After `step`, `position` (n, 3) holds
    metres in 0..size on x and z, and `rotation` (n, 4) the heading as a quaternion about y.
    Only the first `moving` share of the bodies move.
    """

    def __init__(
        self, count: int, size: float, *, seed: int, speed: float = 5.0, moving: float = 1.0
    ) -> None:
        self._random = np.random.default_rng(seed)
        self._size = size
        self._speed = speed
        self._until_turn = 0.0
        self.position: NDArray[np.float64] = np.zeros((count, 3))
        self.rotation: NDArray[np.float64] = np.zeros((count, 4))
        self.position[:, ::2] = self._random.uniform(0, size, (count, 2))
        heading = self._random.uniform(-np.pi, np.pi, count)
        self.rotation[:, 1] = np.sin(heading / 2)
        self.rotation[:, 3] = np.cos(heading / 2)
        self._movers = round(count * moving)
        # Half of each angle, as a unit complex number: turning is then a product, with no sines.
        self._heading = np.exp(0.5j * heading[: self._movers])
        self._turn = np.ones(self._movers, complex)  # for one step
        self._x, self._z = self.position[: self._movers, ::2].T
        self._sin_half, self._cos_half = self.rotation[: self._movers, 1::2].T

    def step(self, dt: float) -> None:
        """Advance by `dt` seconds, the same each time."""
        if not self._movers:
            return
        heading = self._heading
        if self._until_turn < dt / 2:
            self._until_turn += 1.0
            self._turn = np.exp(0.5j * dt * self._random.uniform(-1, 1, self._movers))
            heading /= np.abs(heading)
        self._until_turn -= dt
        heading *= self._turn
        stride = heading * heading * (self._speed * dt)
        for axis, along, mirror in ((self._x, stride.imag, 1), (self._z, stride.real, 1j)):
            axis += along
            for row in ((axis < 0) | (axis > self._size)).nonzero()[0].tolist():
                axis[row] = self._size - abs(self._size - abs(axis[row]))
                heading[row] = mirror * heading[row].conjugate()
        self._sin_half[:], self._cos_half[:] = heading.imag, heading.real
