"""Sums of products, kept about an origin so that large values such as timestamps keep their spread.

With x the columns of a context and a those of an arm's attributes, each starting with a 1, a row is
y = (x - its origin) kron (a - its origin), followed by the reward less its origin. Moving to
another origin is the linear map y -> M y, so sums of y and of y y' move exactly.
"""

from typing import Any, NamedTuple

import numpy as np


class Origin(NamedTuple):
    """NaN stands for a column that has had no value yet, whose sums fit any origin."""

    context: tuple[float, ...]
    attributes: tuple[float, ...]
    reward: float
    products: str  # The field whose cells are lower triangles of sums of y y', row by row.
    sums: str  # The field whose cells are sums of rows without the attributes.

    def same(self, other: Origin) -> bool:
        return self is other or np.array_equal(_point(self), _point(other), equal_nan=True)

    def completed(self, other: Origin) -> Origin:
        """With the other's values where this has none."""
        ours = _point(self)
        *rest, reward = np.where(np.isnan(ours), _point(other), ours).tolist()
        n = len(self.context)
        return self._replace(context=tuple(rest[:n]), attributes=tuple(rest[n:]), reward=reward)

    def moved(self, fields: dict[str, Any], new: Origin) -> dict[str, Any]:
        """The fields, with any sums among them moved from this origin to the new one."""
        *shifts, reward = np.nan_to_num(_point(self) - _point(new))
        context = _shear(shifts[: len(self.context)])
        fields = dict(fields)
        if self.sums in fields:
            cells, move = fields[self.sums], _with_reward(context, reward)
            fields[self.sums] = (cells.reshape(-1, len(move)) @ move.T).reshape(cells.shape)
        if self.products in fields:
            move = _with_reward(np.kron(context, _shear(shifts[len(self.context) :])), reward)
            fields[self.products] = _moved_triangles(fields[self.products], move)
        return fields

    def record(self) -> list[Any]:
        points = self.context, self.attributes, [self.reward]
        return [*map(np.array, points), self.products, self.sums]


def read_origin(record: list[Any]) -> Origin:
    context, attributes, (reward,) = (tuple(map(float, cells)) for cells in record[:3])
    origin = Origin(context, attributes, reward, *map(str, record[3:]))
    if np.isinf(_point(origin)).any():
        raise ValueError("an origin is not finite")
    return origin


def _point(origin: Origin) -> Any:
    return np.array([*origin.context, *origin.attributes, origin.reward])


def _shear(shifts: list[float]) -> Any:
    """The map that adds its shift to each column, as a multiple of the first column's 1."""
    move = np.eye(len(shifts))
    move[1:, 0] = shifts[1:]
    return move


def _with_reward(move: Any, shift: float) -> Any:
    move = np.pad(move, (0, 1))
    move[-1, 0], move[-1, -1] = shift, 1.0
    return move


def _moved_triangles(cells: Any, move: Any) -> Any:
    rows, columns = np.tril_indices(len(move))
    triangles = cells.reshape(-1, len(rows)).copy()
    square = np.empty_like(move)
    for triangle in triangles:
        if triangle.any():
            square[rows, columns] = square[columns, rows] = triangle
            triangle[:] = (move @ square @ move.T)[rows, columns]
    return triangles.reshape(cells.shape)
