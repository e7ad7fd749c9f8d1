import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import scglean as sg


def ari(adata, truth="cell_type"):
    return adjusted_rand_score(adata.obs[truth], adata.obs["fssc"])


def auc(adata):
    return roc_auc_score(adata.var["informative"], -adata.var["fssc_rank"].fillna(np.inf).rank())


def test_planted_types_and_genes_are_found(clustered):
    assert list(clustered.obs["fssc"].cat.categories) == ["0", "1", "2"]
    assert ari(clustered) > 0.9
    assert auc(clustered) > 0.9
    assert clustered.var["fssc_selected"].sum() == 12


def test_the_result_keeps_the_contract(clustered, three_types):
    ranks, result = clustered.var["fssc_rank"].dropna(), clustered.uns["fssc"]
    assert sorted(ranks) == list(range(1, len(ranks) + 1))
    assert ranks.index.equals(clustered.var_names[clustered.X.getnnz(0) > 0])
    assert clustered.obs["fssc"].value_counts(sort=False).is_monotonic_decreasing
    assert clustered.obs["fssc_confidence"].between(0, 1).all()
    assert result["path"]["n_genes"].is_monotonic_decreasing
    assert result["path"]["n_genes"].iloc[-1] == 1
    assert (result["path"]["lambda"].iloc[1:] > 0).all()
    assert len(result["model"]["genes"]) == result["path"]["n_genes"].iloc[result["round"]]
    assert (clustered.X != three_types.X).nnz == 0
    assert "fssc" not in three_types.obs


def test_n_genes_changes_neither_clusters_nor_ranking(clustered, three_types):
    sg.tl.fssc(three_types)
    assert three_types.obs["fssc"].equals(clustered.obs["fssc"])
    assert three_types.var["fssc_rank"].equals(clustered.var["fssc_rank"])
    assert set(sg.get.genes(three_types)) == set(three_types.uns["fssc"]["model"]["genes"])


def test_real_counts_go_on_through_scanpy():
    adata = sg.datasets.pbmc_counts()
    sg.tl.fssc(adata, n_clusters=7, n_genes=30)
    assert adata.obs["fssc"].nunique() == 7
    own = {"CD19+ B": "B", "CD34+": "progenitor", "CD14+ Monocyte": "myeloid", "Dendritic": "myeloid"}
    lineage = adata.obs["cell_type"].astype(str).map(own).fillna("T or NK")
    table = pd.crosstab(lineage, adata.obs["fssc"])
    assert table.max().sum() > 0.95 * adata.n_obs  # a cluster holds one lineage
    assert set(table.idxmax()) == set(lineage)  # and each lineage has a cluster
    assert {"CD79A", "MS4A1", "CD79B"} & set(sg.get.genes(adata))
    assert {"NKG7", "GNLY"} & set(sg.get.genes(adata))
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    plot = sc.pl.dotplot(adata, sg.get.markers(adata), groupby="fssc", return_fig=True)
    assert plot.dot_color_df.shape == (7, 7 * 10)  # each cluster's own markers


def test_real_cells_are_clustered_by_their_published_types():
    adata = sg.datasets.pbmc_counts()
    sg.tl.fssc(adata)
    assert ari(adata) > 0.45


def test_one_population_is_one_cluster_and_says_so():
    adata = sg.datasets.simulate(300, 100, n_types=1)
    with pytest.warns(UserWarning, match="no structure"):
        sg.tl.fssc(adata)
    assert adata.obs["fssc"].nunique() == 1
    with pytest.warns(UserWarning, match="no structure"):
        sg.tl.fssc(adata, 3)
    assert adata.obs["fssc_confidence"].max() < 0.4


def test_a_rare_type_gets_its_cluster_and_a_marker():
    adata = sg.datasets.simulate(3000, 300, n_types=3, informative=0.2, signal=2.5, rare=[0.005])
    sg.tl.fssc(adata)
    rare, last = adata.obs["cell_type"] == "type3", adata.obs["fssc"] == "3"
    assert (rare & last).sum() / (rare | last).sum() > 0.8
    assert "type3" in set(adata.var.loc[sg.get.genes(adata), "marker_of"])


def test_weak_signal_is_found_and_doubt_follows_error():
    adata = sg.datasets.simulate(3000, 600, signal=0.33)
    sg.tl.fssc(adata, 4)
    assert ari(adata) > 0.45
    assert auc(adata) > 0.9
    majority = adata.obs.groupby("fssc", observed=True)["cell_type"].transform(lambda t: t.mode()[0])
    assert roc_auc_score(majority == adata.obs["cell_type"], adata.obs["fssc_confidence"]) > 0.72


def test_resolution_asks_for_fewer_or_more_clusters():
    adata, found = sg.datasets.pbmc_counts()[:400, :300].copy(), []
    for resolution in (0.4, 3):
        sg.tl.fssc(adata, resolution=resolution)
        found.append(adata.obs["fssc"].nunique())
    assert found[0] < found[1]
    evidence = adata.uns["fssc"]["cluster_evidence"]
    assert found[0] == 1 + (evidence["resolution"] <= 0.4).sum()
    assert found[1] not in adata.uns["fssc"]["runners_up"]


def test_batches_stay_out_of_clusters_and_genes():
    adata = sg.datasets.simulate(900, 300, n_types=3, signal=1.5, n_batches=2, batch_effect=2)
    adata = adata[(adata.obs["cell_type"] != "type0") | (adata.obs["batch"] == "batch0")].copy()
    adata.obs["donor"] = ["alone", *adata.obs["batch"].iloc[1:]]
    assert ari(sg.tl.fssc(adata, copy=True)) < 0.8
    sg.tl.fssc(adata, batch_key="donor", n_genes=20)
    assert ari(adata) > 0.9
    assert not (adata.var["batch_gene"] & adata.var["fssc_selected"]).any()
    assert adata.uns["fssc"]["corrected_batches"] == ["batch0", "batch1"]
    assert adata.uns["fssc"]["uncorrected_batches"] == ["alone"]


def test_include_exclude_and_the_mask_are_honoured(clustered):
    best, noise = sg.get.genes(clustered, n_genes=2), sg.get.ranking(clustered).index[[-1, -5]].tolist()
    clustered.var["highly_variable"] = clustered.var["informative"]
    clustered.uns["fssc_colors"] = ["red"] * 3
    sg.tl.fssc(clustered, 2, n_genes=5, include=noise, exclude=best, likelihood="nb")
    assert sg.get.genes(clustered)[:2] == noise
    candidates = set(clustered.var_names[clustered.var["informative"]]) - set(best) | set(noise)
    assert set(sg.get.ranking(clustered).index) == candidates
    assert "fssc_colors" not in clustered.uns


def test_storage_and_gene_order_change_nothing(clustered, three_types):
    view = three_types[:, np.random.default_rng(0).permutation(120)]
    view = ad.AnnData(view.X.toarray().astype(float), obs=view.obs, var=view.var)[:, :]
    sg.tl.fssc(view, n_genes=12)
    pd.testing.assert_frame_equal(sg.get.ranking(view), sg.get.ranking(clustered))
    np.testing.assert_array_equal(view.obsm["X_fssc"], clustered.obsm["X_fssc"])


def test_counts_in_raw_give_genes_that_var_lacks(clustered, three_types):
    three_types.raw = three_types
    sc.pp.log1p(three_types)
    narrow = three_types[:, ~clustered.var["fssc_selected"].to_numpy()].copy()
    with pytest.raises(ValueError, match=r"looks log-normalised.*use_raw=True"):
        sg.tl.fssc(narrow)
    sg.tl.fssc(narrow, n_genes=12, use_raw=True)
    assert sg.get.genes(narrow) == sg.get.genes(clustered)
    assert not narrow.var["fssc_selected"].any()


def test_odd_cells_get_finite_results(three_types):
    counts = three_types.X.toarray()
    counts[:2], counts[1, 7], counts[2, 9], counts[3:10], counts[:, 11] = 0, 1, 10**6, counts[10], 0
    adata = ad.AnnData(counts, obs=three_types.obs)
    sg.tl.fssc(adata, 3)
    assert np.isfinite(adata.obsm["X_fssc"]).all()
    assert np.isfinite(adata.uns["fssc"]["path"]["reconstruction_loss"]).all()
    assert (adata.obs["fssc_confidence"].iloc[:2] <= 0.5).all()
    assert np.isnan(adata.var["fssc_rank"].iloc[11])
    assert ari(adata[10:]) > 0.85


def test_thirty_cells_and_twenty_genes():
    adata = sg.datasets.simulate(30, 20, n_types=2, informative=0.5, signal=3)
    sg.tl.fssc(adata)
    assert ari(adata) > 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_genes": 500}, "more than the .* candidate genes"),
        ({"n_genes": 0}, "at least 1"),
        ({"n_clusters": 301}, "more than the 300 cells"),
        ({"n_clusters": 2.5}, "whole number"),
        ({"resolution": 0}, "above 0"),
        ({"likelihood": "poisson"}, "'zinb', 'nb'"),
        ({"schedule": "slow"}, "'fast', 'paper'"),
        ({"device": "tpu"}, "not available"),
        ({"include": ["GENE7"]}, "Nearest: 'gene7'"),
        ({"include": "gene7", "exclude": "gene7"}, "both"),
        ({"include": ["gene1", "gene2"], "n_genes": 1}, "more than n_genes"),
        ({"include": ["gene0"]}, "'gene0' is included, but is the same in every cell"),
        ({"mask_var": np.zeros(120, dtype=bool)}, "No gene is left"),
        ({"batch_key": "donor"}, "missing for 1 cells, first 'cell0'"),
        (
            {"layer": "log"},
            r"fssc needs raw counts, but layers\[\"log\"\] looks log-normalised .*adata.X holds",
        ),
        ({"layer": "nan"}, "NaN .* cell 'cell5', gene 'gene3'"),
        ({"layer": "negative"}, "negative .* cell 'cell5', gene 'gene3'"),
        ({"key_added": "a/b"}, "key_added"),
    ],
)
def test_mistakes_are_named_and_change_nothing(three_types, arguments, message):
    counts = three_types.X.toarray().astype(float)
    counts[:, 0] = 0
    layers = {"log": np.log1p(counts), "nan": counts.copy(), "negative": counts.copy()}
    layers["nan"][5, 3], layers["negative"][5, 3] = np.nan, -1
    adata = ad.AnnData(
        counts, obs=three_types.obs.assign(donor=[None] + ["a"] * 299), var=three_types.var, layers=layers
    )
    before = repr(adata)
    with pytest.raises(ValueError, match=message):
        sg.tl.fssc(adata, **arguments)
    assert repr(adata) == before


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_a_stored_model_reproduces_its_labels(clustered, tmp_path, suffix):
    getattr(clustered, f"write_{suffix}")(tmp_path / "result")
    stored = getattr(ad, f"read_{suffix}")(tmp_path / "result")
    pd.testing.assert_frame_equal(sg.get.ranking(stored), sg.get.ranking(clustered))
    query = stored[:, ::-1]
    model = sg.FSSC.from_arrays(stored.uns["fssc"]["model"])
    np.testing.assert_array_equal(
        model.predict(query.X, gene_names=query.var_names), stored.obs["fssc"].cat.codes
    )
    np.testing.assert_allclose(model.transform(query.to_df()), stored.obsm["X_fssc"], atol=1e-5)


def test_only_the_fits_genes_make_a_library(clustered):
    stored, table = clustered.uns["fssc"]["model"], clustered.to_df()
    model = sg.FSSC.from_arrays(stored)
    with pytest.raises(ValueError, match=r"not library sizes.*sg\.tl\.annotate"):
        model.predict(table[stored["genes"]])
    with pytest.raises(ValueError, match=r"unmeasured is not zero.*sg\.tl\.annotate"):
        model.predict(table.drop(columns=stored["genes"][0]))
    np.testing.assert_array_equal(model.transform(table.assign(other=10**4)), clustered.obsm["X_fssc"])
