"""What a list of genes keeps of the data, and what it says twice."""

import numpy as np
from sklearn.metrics import euclidean_distances


def neighbour_graph(points: np.ndarray, n_neighbours: int) -> np.ndarray:
    """(n_points, n_points) flags of each point's nearest others."""
    distances = euclidean_distances(points, squared=True)
    np.fill_diagonal(distances, np.inf)
    graph = np.zeros(distances.shape, dtype=bool)
    np.put_along_axis(graph, np.argpartition(distances, n_neighbours - 1)[:, :n_neighbours], True, axis=1)
    return graph


def neighbours_kept(graph: np.ndarray, points: np.ndarray) -> float:
    """The share of the neighbours in ``graph`` that are also neighbours among ``points``."""
    return float((graph & neighbour_graph(points, int(graph[0].sum()))).sum() / graph.sum())


def correlations(values: np.ndarray) -> np.ndarray:
    """Between columns; 0 for a constant one."""
    centred = values - values.mean(0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    return unit.T @ unit


def redundancy(values: np.ndarray) -> float:
    """The mean, over genes, of the largest absolute correlation with another of them."""
    between = np.abs(correlations(values))
    np.fill_diagonal(between, 0)
    return float(between.max(0).mean())
