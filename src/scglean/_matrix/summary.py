"""The statistics pass: one read of a matrix, for what every method needs to know of it."""

from dataclasses import dataclass, replace
from functools import partial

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
    """Check every value, total each cell, and keep the given ``rows``, which ascend."""
    refused = ("infinite",) if allow_nan else ("NaN", "infinite")
    parts = []
    examples = sparse.csr_array((0, matrix.shape[1]), dtype=np.float32)
    example_rows = np.empty(0, dtype=np.int64)
    for part in matrix.map(partial(_summarise_block, rows)):
        for fault in refused:
            part.refuse(fault)
        examples = sparse.vstack([examples, part.examples], format="csr")
        kept = np.concatenate(_whole_and_fractional_rows(examples))
        examples = examples[kept]
        example_rows = np.concatenate([example_rows, part.example_rows])[kept]
        parts.append(replace(part, examples=examples[:0]))
    return Summary(
        library_sizes=np.concatenate([part.library_sizes for part in parts]),
        rows=rows,
        sample=sparse.vstack([part.sample for part in parts], format="csr"),
        faults={fault: place for part in reversed(parts) for fault, place in part.faults.items()},
        example_rows=example_rows,
        examples=examples,
    )


def _summarise_block(rows: np.ndarray, span: slice, block: sparse.csr_array) -> Summary:
    totals = row_totals(block)
    is_faulty = {"negative": block.data < 0}
    if not np.isfinite(totals).all():
        is_faulty |= {"infinite": np.isinf(block.data), "NaN": np.isnan(block.data)}
    faults = {fault: _first_entry(block, flags, span) for fault, flags in is_faulty.items() if flags.any()}
    examples = np.concatenate(_whole_and_fractional_rows(block))
    return Summary(totals, rows[:0], among(rows, span, block), faults, span.start + examples, block[examples])


def _whole_and_fractional_rows(block: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Find the first rows that hold only whole numbers, and the first that hold mostly fractions."""
    n_entries = np.diff(block.indptr)
    is_fraction = block.data > np.floor(block.data)
    n_fractions = row_totals(block, is_fraction) if is_fraction.any() else np.zeros(len(n_entries))
    whole = np.flatnonzero((n_entries >= MIN_ENTRIES) & (n_fractions == 0))
    fractional = np.flatnonzero((n_entries >= MIN_ENTRIES) & (n_fractions > n_entries / 2))
    return whole[:_N_EXAMPLES], fractional[:_N_EXAMPLES]


def _first_entry(block: sparse.csr_array, flagged: np.ndarray, span: slice) -> tuple[int, int]:
    """Return the row, in the whole matrix, and the column of a block's first flagged entry."""
    position = int(flagged.argmax())
    row = int(np.searchsorted(block.indptr, position, side="right")) - 1
    return span.start + row, int(block.indices[position])
