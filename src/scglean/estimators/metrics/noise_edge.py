"""How large an eigenvalue of a correlation matrix must be to show structure."""

import numpy as np


def noise_edge(n_rows: int, n_columns: float) -> float:
    """Return the level that the eigenvalues of the correlation matrix of independent columns stay below.

    It is the Marchenko–Pastur edge plus three units of the Tracy–Widom scale, on which the largest
    eigenvalue varies around that edge. ``n_columns`` may be an effective number that is not whole.
    """
    root_rows = np.sqrt(n_rows)
    root_columns = np.sqrt(max(n_columns, 1))
    root_sum = root_rows + root_columns
    margin = 3 * root_sum * (1 / root_rows + 1 / root_columns) ** (1 / 3)
    return (root_sum**2 + margin) / n_rows
