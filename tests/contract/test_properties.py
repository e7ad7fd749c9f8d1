"""What holds for any input, tried on seeded random ones."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import scglean as sg
from scglean._matrix import storage
from scglean._torch.likelihood import count_loss

SELECTORS = ["fssc", "clearf_pp", "design_panel"]
#: A network takes a second or two to train, and so gets one draw.
NETWORKS = ("fssc", "scsdae_impute")
seeded = settings(derandomize=True, deadline=None, database=None)


def untidy(counts):
    """Each entry as two halves, in reverse order, with stored zeros and 64-bit indices."""
    n_cells, n_genes = counts.shape
    indices = np.tile(np.arange(n_genes)[::-1].repeat(2), n_cells)
    stored = sparse.csr_array((counts[:, ::-1].repeat(2) / 2, indices, np.arange(n_cells + 1) * 2 * n_genes))
    stored.indices, stored.indptr = stored.indices.astype(np.int64), stored.indptr.astype(np.int64)
    return stored


def read_only(counts):
    counts.flags.writeable = False
    return counts


STORES = [untidy, read_only, np.asfortranarray, sparse.csc_matrix, sparse.csr_array, sparse.csc_array]
DTYPES = [np.uint8, np.int16, np.int64, np.uint64, np.float32, np.float64]


def test_gene_order_and_storage_change_nothing_and_the_input_is_not_modified(
    tool, cells, result_of, snapshot
):
    expected = tool.outcome(result_of(tool))
    for seed in range(1 if tool.name in NETWORKS else len(STORES)):
        rng = np.random.default_rng(seed)
        order = rng.permutation(cells.n_vars)
        stored = STORES[seed](cells.X.toarray()[:, order].astype(rng.choice(DTYPES)))
        adata = ad.AnnData(stored, cells.obs.copy(), cells.var.iloc[order].copy())
        before = snapshot(adata)[1]
        tool(adata)
        pd.testing.assert_frame_equal(tool.outcome(adata), expected, atol=1e-5)
        assert snapshot(adata)[1] == before
        assert all(name.split("_")[0] == "k" for name in [*adata.obs.columns[1:], *adata.var, *adata.uns])


@pytest.mark.parametrize("tool", [*SELECTORS, "markers", "evaluate", "annotate"], indirect=True)
def test_a_copy_of_a_backed_file_read_in_small_blocks(tool, cells, result_of, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "BLOCK_ENTRIES", 40 * 13)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    backed = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    pd.testing.assert_frame_equal(
        tool.outcome(tool(backed, copy=True)), tool.outcome(result_of(tool)), atol=1e-5
    )
    assert not backed.uns


@pytest.mark.parametrize("tool", SELECTORS, indirect=True)
def test_exactly_n_genes(tool, make_cells, result_of):
    for seed in range(1 if tool.name in NETWORKS else 5):
        cells, n_genes = make_cells(seed), int(np.random.default_rng(seed).integers(1, 40))
        cells.X = cells.X.multiply(np.arange(40) != 39).tocsr()
        tool(cells, n_genes=n_genes)
        genes = sg.get.genes(cells, "k")
        assert len(set(genes)) == len(genes) == cells.var["k_selected"].sum() == n_genes
        assert genes == cells.var["k_rank"].nsmallest(n_genes).index.tolist()
        assert np.isnan(cells.var["k_rank"]["g39"])
    ranked = sg.get.ranking(result := result_of(tool), "k").index.tolist()
    assert all(sg.get.genes(result, "k", n) == ranked[:n] for n in (1, 7, len(ranked)))


@pytest.mark.parametrize("form", ["h5ad", "zarr"])
@pytest.mark.parametrize(
    "tool", [*SELECTORS, "markers", "scsdae_impute", "evaluate", "annotate"], indirect=True
)
def test_every_result_survives_a_file(tool, result_of, tmp_path, form):
    getattr(result := result_of(tool), f"write_{form}")(tmp_path / f"result.{form}")
    back = getattr(ad, f"read_{form}")(tmp_path / f"result.{form}")
    pd.testing.assert_frame_equal(tool.outcome(back), tool.outcome(result))
    assert_same(back.uns["k"], result.uns["k"])


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert set(found) == set(expected)
        for name in expected:
            assert_same(found[name], expected[name])
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found.astype(object), expected.astype(object), check_index_type=False)
    else:
        np.testing.assert_equal(np.asarray(found).tolist(), np.asarray(expected).tolist())


@pytest.mark.parametrize("tool", SELECTORS, indirect=True)
def test_readers_give_the_same_after_subsetting(tool, result_of, tmp_path):
    result = result_of(tool)
    genes, sets = sg.get.genes(result, "k"), {"markers": [f"g{i}" for i in range(12)]}
    subset = result[::2, result.var_names != genes[0]][:, ::-1].copy()
    assert sg.get.markers(subset, "k") == sg.get.markers(result, "k")
    pd.testing.assert_frame_equal(sg.tl.enrich(subset, sets), sg.tl.enrich(result, sets))
    sg.report(subset, tmp_path / "report.html")
    assert f"led by {genes[0]}, {genes[1]} and {genes[2]}" in (tmp_path / "report.html").read_text(
        encoding="utf-8"
    )


def heads(bound):
    return arrays(np.float32, (3, 5), elements=st.floats(-bound, bound, width=32))


@settings(seeded, max_examples=60)
@given(
    counts=arrays(np.float32, (3, 5), elements=st.sampled_from([0, 0, 1, 0.25, 7, 1e3, 1e6])),
    size_factors=arrays(np.float32, 3, elements=st.sampled_from([2**-13, 1, 2**13])),
    log_rate=heads(1e3),
    dispersion=heads(2.0**40),
    dropout=st.none() | heads(1e3),
)
def test_each_likelihood_and_its_gradient_is_finite(counts, size_factors, log_rate, dispersion, dropout):
    given_heads = [head for head in (log_rate, np.abs(dispersion), dropout) if head is not None]
    tensors = [torch.tensor(head, requires_grad=True) for head in given_heads]
    loss = count_loss(sparse.csr_array(counts), size_factors, *tensors)
    loss.backward()
    assert loss.isfinite()
    assert all(tensor.grad.isfinite().all() for tensor in tensors)


NAMES = st.text("abXY019 ,;\"'/.-=<µ", min_size=1, max_size=6).map(lambda name: f"n{name}".strip())


@settings(seeded, max_examples=40)
@given(
    genes=st.lists(NAMES, min_size=2, max_size=6, unique_by=lambda name: name.replace(" ", "")),
    n_samples=st.integers(2, 6),
    style=st.sampled_from([",.", "\t.", ";,", "\t,", ";."]),
    transposed=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_table_reads_back(tmp_path_factory, genes, n_samples, style, transposed, seed):
    values = np.random.default_rng(seed).integers(1, 4000, (n_samples, len(genes))) / 4
    table = pd.DataFrame(values, [f"{i:03}" for i in range(n_samples)], [" ".join(g.split()) for g in genes])
    path = tmp_path_factory.getbasetemp() / "any.csv"
    (table.T if transposed else table).to_csv(path, sep=style[0], decimal=style[1])
    adata = sg.read_table(path, pd.DataFrame({"id": table.index[::-1]}))
    pd.testing.assert_frame_equal(adata.to_df(), table, check_dtype=False)
