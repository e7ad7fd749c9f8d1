"""The points that cells are clustered as: their directions from the centre, averaged over neighbours."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from scglean._calls.threads import in_parallel
from scglean._torch.k_means import k_means

#: Each principal axis keeps this power of its spread, or the few that part lineages would hide their types.
_SPREAD_POWER = 0.75
#: The cells are seen from this far above their centre, as a share of a typical cell's distance from it.
#: A rare type without the markers of any common one lies at the centre, and would be seen in all directions.
_HEIGHT = 0.5
#: On a sphere of this radius, a typical cell keeps its distance of 1 from the axis.
_RADIUS = (1 + _HEIGHT**2) ** 0.5
#: A cell is replaced by the mean of its neighbours so many times, which thins the borders between types.
_N_NEIGHBOURS = 10
_N_SMOOTHINGS = 4
#: Among more cells than twice this, neighbours are sought within regions of about so many.
_CELLS_PER_REGION = 2000
_CELLS_AT_ONCE = 256


@dataclass(frozen=True)
class Geometry:
    """Three views of the same cells, each (n_cells, n_dimensions)."""

    points: np.ndarray  #: centred, with the axes evened out. Valleys are measured here
    directions: Tensor  #: on a sphere, since a cell's distance from the centre follows its depth
    smoothed: Tensor  #: the directions, averaged over neighbours. Groups are formed and merged here

    @classmethod
    def of(cls, components: Tensor, rng: np.random.Generator) -> "Geometry":
        """Build the views from any embedding of the cells."""
        axes, spreads, _ = torch.linalg.svd(components - components.mean(0), full_matrices=False)
        points = axes * spreads**_SPREAD_POWER
        height = _HEIGHT * points.norm(dim=1).median()
        directions = _RADIUS * normalize(torch.cat([points, height.expand(len(points), 1)], dim=1))
        neighbours = _nearest_neighbours(directions, rng)
        smoothed = directions
        for _ in range(_N_SMOOTHINGS):
            smoothed = smoothed[neighbours].mean(1)
        return cls(points.double().numpy(), directions, _RADIUS * normalize(smoothed))


def _nearest_neighbours(points: Tensor, rng: np.random.Generator) -> Tensor:
    """Return the (n_cells, n_neighbours) rows of each cell's nearest cells, itself included."""
    n_regions = max(1, len(points) // _CELLS_PER_REGION)
    _, regions = k_means(points, n_regions, rng, n_iterations=5)
    # Small data get fewer neighbours, so that a type of a few cells is not averaged with another.
    n_neighbours = min(_N_NEIGHBOURS, 1 + len(points) // 10)
    neighbours = torch.arange(len(points))[:, None].repeat(1, n_neighbours)

    def fill_region(region: Tensor) -> None:
        rows = torch.nonzero(regions == region)[:, 0]
        n_found = min(n_neighbours, len(rows))
        members = points[rows]
        for some in rows.split(_CELLS_AT_ONCE):
            # All directions have one length, so the nearest have the largest products.
            nearest = (points[some] @ members.T).topk(n_found).indices
            neighbours[some, :n_found] = rows[nearest]

    in_parallel(fill_region, regions.unique())
    return neighbours
