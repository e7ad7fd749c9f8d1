"""The statistics pass: one read of a matrix, for what every method needs to know of it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scglean._matrix.errors import EntryError
from scglean._matrix.matrix import Matrix, among
from scglean._matrix.moments import row_totals
from scglean._matrix.sampling import uniform_sample

#: Cells that a model is trained on. More would never be drawn in a bounded number of steps.
TRAINING_CELLS = 30_000
#: A row needs so many non-zero values to show its scale, and so many rows of each kind are kept as examples.
MIN_ENTRIES = 5
_N_EXAMPLES = 20


@dataclass(frozen=True)
class Summary:
    """What one pass learns of a matrix."""

    library_sizes: np.ndarray  #: (n_cells,) totals over all genes
    rows: np.ndarray  #: the sampled cells, ascending
    sample: sparse.csr_array  #: (len(rows), n_genes)
    faults: dict[str, tuple[int, int]]  #: the row and column of the first "negative" and "NaN" value
    #: The first rows of whole numbers and the first of fractions, either of which a sample could miss.
    example_rows: np.ndarray
    examples: sparse.csr_array

    @property
    def median_library(self) -> float:
        """The median total of the cells that are not empty."""
        return float(np.median(self.library_sizes[self.library_sizes > 0]))

    def refuse(self, fault: str) -> None:
        """Raise if the matrix holds such a value."""
        if fault in self.faults:
            raise EntryError(f"holds {fault} values", *self.faults[fault])


def summarise(matrix: Matrix, rng: np.random.Generator, n_sampled: int = TRAINING_CELLS) -> Summary:
    """Check that every value is finite, total each cell, and keep a uniform sample of the cells.

    The sample depends on ``rng`` alone, not on the storage or the size of a block.
    """
    return scan(matrix, uniform_sample(matrix.shape[0], n_sampled, rng))


def scan(matrix: Matrix, rows: np.ndarray, *, allow_nan: bool = False) -> Summary:
    """The same, keeping the given ``rows``, which ascend."""

    def of_block(span: slice, block: sparse.csr_array) -> tuple:
        totals, flags = row_totals(block), {"negative": block.data < 0}
        if not np.isfinite(totals).all():
            flags |= {"infinite": np.isinf(block.data), "NaN": np.isnan(block.data)}
        found = {name: _first_entry(block, flag, span) for name, flag in flags.items() if flag.any()}
        examples = [(span.start + of_kind, block[of_kind]) for of_kind in _whole_and_fractional_rows(block)]
        return found, totals, among(rows, span, block), examples

    library_sizes, parts = [], []
    examples: list[tuple[np.ndarray, sparse.csr_array]] = []
    faults: dict[str, tuple[int, int]] = {}
    n_examples = [0, 0]
    for found, totals, part, by_kind in matrix.map(of_block):
        for name in ("infinite",) if allow_nan else ("NaN", "infinite"):
            if name in found:
                raise EntryError(f"holds {name} values", *found[name])
        faults = found | faults
        library_sizes.append(totals)
        parts.append(part)
        for kind, (places, values) in enumerate(by_kind):
            n_wanted = min(_N_EXAMPLES - n_examples[kind], len(places))
            if n_wanted or not examples:
                examples.append((places[:n_wanted], values[:n_wanted]))
                n_examples[kind] += n_wanted
    return Summary(
        np.concatenate(library_sizes),
        rows,
        sparse.vstack(parts, format="csr"),
        faults,
        np.concatenate([places for places, _ in examples]),
        sparse.vstack([values for _, values in examples], format="csr"),
    )


def _whole_and_fractional_rows(block: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The first rows of a block that hold only whole numbers, and the first that hold mostly fractions."""
    n_entries = np.diff(block.indptr)
    is_fraction = block.data > np.floor(block.data)
    n_fractions = row_totals(block, is_fraction) if is_fraction.any() else np.zeros(len(n_entries))
    whole = np.flatnonzero((n_entries >= MIN_ENTRIES) & (n_fractions == 0))
    fractional = np.flatnonzero((n_entries >= MIN_ENTRIES) & (n_fractions > n_entries / 2))
    return whole[:_N_EXAMPLES], fractional[:_N_EXAMPLES]


def _first_entry(block: sparse.csr_array, flagged: np.ndarray, span: slice) -> tuple[int, int]:
    """The row, in the whole matrix, and the column of a block's first flagged entry."""
    position = int(flagged.argmax())
    row = int(np.searchsorted(block.indptr, position, side="right")) - 1
    return span.start + row, int(block.indices[position])
