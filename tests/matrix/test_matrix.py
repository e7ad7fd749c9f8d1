import tracemalloc

import h5py
import numpy as np
import pytest
from anndata.io import sparse_dataset, write_elem
from scipy import sparse

from scglean._matrix import storage
from scglean._matrix.matrix import Matrix, with_values
from scglean._matrix.moments import gene_sums, group_sums
from scglean._matrix.summary import summarise
from scglean._scale.checks import require_cells
from scglean._scale.detection import scale_of
from scglean._scale.normalise import log_normalise
from scglean.estimators.selection.candidates import choose_candidates, excess_variance

rng = np.random.default_rng(0)
COUNTS = rng.poisson(rng.lognormal(-1, 1.5, 300) * rng.lognormal(0, 0.4, (200, 1)))
PER_10K = 1e4 * COUNTS / COUNTS.sum(1, keepdims=True)


def untidy(counts):
    """Each entry as two halves in reverse order, with stored zeros and 64-bit indices."""
    n_cells, n_genes = counts.shape
    data = np.hstack([counts // 2, counts - counts // 2])[:, ::-1].ravel()
    indices = np.tile(np.arange(n_genes)[::-1], 2 * n_cells)
    return sparse.csr_array((data, indices, np.arange(n_cells + 1) * 2 * n_genes), shape=counts.shape)


@pytest.mark.parametrize(
    "store", [np.array, np.matrix, np.float16, np.ndarray.tolist, sparse.csc_matrix, sparse.coo_array, untidy]
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_every_storage_and_block_size_reads_alike(monkeypatch, store):
    whole = summarise(Matrix(sparse.csr_array(COUNTS)), np.random.default_rng(0), 50)
    monkeypatch.setattr(storage, "BLOCK_ENTRIES", 7 * 300)
    matrix = Matrix(store(COUNTS))
    summary = summarise(matrix, np.random.default_rng(0), 50)
    np.testing.assert_array_equal(summary.library_sizes, COUNTS.sum(1))
    np.testing.assert_array_equal(summary.sample.toarray(), COUNTS[whole.rows])
    assert summary.sample.nnz == whole.sample.nnz
    np.testing.assert_array_equal(
        matrix.take(np.array([3, 150]), np.array([9, 2])).toarray(), COUNTS[[3, 150]][:, [9, 2]]
    )


def test_reading_does_not_tidy_the_users_matrix():
    stored = untidy(COUNTS)
    Matrix(stored).take()
    np.testing.assert_array_equal(stored.indices, untidy(COUNTS).indices)


def test_arithmetic_on_a_derived_matrix_leaves_its_source_whole():
    unsorted = sparse.csr_array(COUNTS)[:, ::-1]
    with_values(unsorted, unsorted.data + 1).sort_indices()
    np.testing.assert_array_equal(unsorted.toarray(), COUNTS[:, ::-1])


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        (COUNTS, "counts"),
        (COUNTS * rng.uniform(0.8, 1, COUNTS.shape), "counts"),  # SoupX
        (COUNTS + (rng.random(COUNTS.shape) < 0.1) * rng.random(COUNTS.shape), "counts"),  # alevin
        (PER_10K, "normalised"),
        (PER_10K[:, :150], "normalised"),
        (np.log1p(PER_10K), "log-normalised"),
        (np.log1p(COUNTS), "log-normalised"),
        (COUNTS - COUNTS.mean(0), "scaled"),
    ],
)
def test_the_values_tell_the_scale(values, scale):
    assert scale_of(Matrix(values).take()).kind == scale


def test_empty_droplets_are_told_from_shallow_cells():
    with pytest.raises(ValueError, match="Filter the cells"):
        require_cells(np.concatenate([rng.poisson(3000, 100), rng.poisson(10, 5000)]))
    assert require_cells(np.append(rng.lognormal(3, 0.8, 5000), 1e6)) is None


def test_candidates_are_the_variable_genes_whatever_their_columns():
    counts, order = COUNTS.copy(), rng.permutation(300)
    counts[:100, :5], counts[100:, :5], counts[:, 5] = rng.poisson(8, (100, 5)), 0, 2

    def candidates(values):
        block = Matrix(np.log1p(values)).take()
        return choose_candidates(block, excess_variance(block, np.zeros(200, dtype=int)), n_candidates=20)

    assert set(range(5)) <= set(candidates(counts))
    assert 5 not in candidates(counts)
    np.testing.assert_array_equal(order[candidates(counts[:, order])], candidates(counts))


def test_a_block_costs_its_own_size_when_the_index_types_differ(monkeypatch):
    monkeypatch.setattr("scglean._matrix.storage.BLOCK_ENTRIES", 10_000)
    data = sparse.csr_matrix(np.ones((1000, 1000), dtype=np.float32))
    data.indptr = data.indptr.astype(np.int64)  # as anndata reads a file that was appended to
    tracemalloc.start()
    total = sum(Matrix(data).map(lambda _, block: block.nnz))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == data.nnz
    assert peak < data.indices.nbytes / 2


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_a_file_in_either_layout_is_read_right_and_never_whole(monkeypatch, tmp_path, layout):
    monkeypatch.setattr(storage, "BLOCK_ENTRIES", 20_000)
    monkeypatch.setattr(storage, "BAND_ENTRIES", 120_000)
    counts = np.random.default_rng(0).integers(0, 9, (2000, 700), dtype=np.int32)
    group = h5py.File(tmp_path / "x.h5", "w")
    write_elem(group, "X", layout(counts))
    matrix, columns = Matrix(sparse_dataset(group["X"])), np.array([650, 3, 4])
    np.testing.assert_array_equal(matrix.take(columns=columns).toarray(), counts[:, columns])
    tracemalloc.start()
    total = sum(matrix.map(lambda _, block: block.sum(dtype=np.float64)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == counts.sum()
    assert peak < counts.nbytes  # about half of what the sparse matrix takes


def test_threads_keep_the_order_and_stay_near_their_consumer(monkeypatch):
    monkeypatch.setattr(storage, "BLOCK_ENTRIES", 300)
    started = []
    for row, place in enumerate(Matrix(COUNTS).map(lambda span, _: started.append(span) or span.start)):
        assert place == row
        assert len(started) <= row + 5


def test_sums_over_many_parts_equal_those_of_the_dense_matrix(monkeypatch):
    monkeypatch.setattr("scglean._matrix.matrix._PART_ENTRIES", 50)
    rng = np.random.default_rng(0)
    dense = rng.poisson(0.5, (401, 7)).astype(np.float32)
    dense[:60] = 0
    block = sparse.csr_array(dense)
    groups = rng.integers(-1, 3, len(dense))
    factors = rng.uniform(0.5, 2, len(dense)).astype(np.float32)
    np.testing.assert_array_equal(gene_sums(block, block.data), dense.sum(0))
    np.testing.assert_array_equal(gene_sums(block, block.data, squared=True), (dense**2).sum(0))
    np.testing.assert_array_equal(group_sums(block, groups, 3), [dense[groups == g].sum(0) for g in range(3)])
    logs = log_normalise(block, factors).toarray()
    np.testing.assert_allclose(logs, np.log1p(dense / factors[:, None]), rtol=1e-6)
