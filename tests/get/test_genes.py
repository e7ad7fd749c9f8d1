import pandas as pd
import pytest
import scanpy as sc

import scglean as sg
from scglean._genes.families import family_flags


def test_the_lists_follow_var(clustered):
    by_rank = clustered.var["fssc_rank"].dropna().sort_values().index.tolist()
    assert sg.get.genes(clustered) == by_rank[:12]
    assert sg.get.genes(clustered, n_genes=40) == by_rank[:40]
    with pytest.raises(ValueError, match="more than the"):
        sg.get.genes(clustered, n_genes=500)


def test_markers_are_highest_in_their_cluster(clustered):
    sc.pp.normalize_total(clustered)
    sc.pp.log1p(clustered)
    highest = clustered.to_df().groupby(clustered.obs["fssc"], observed=True).mean().idxmax()
    assert sg.get.ranking(clustered)["group"][:12].to_dict() == highest[sg.get.genes(clustered)].to_dict()
    best = {
        cluster: highest[genes].tolist() for cluster, genes in sg.get.markers(clustered, n_genes=5).items()
    }
    assert best == {cluster: [cluster] * 5 for cluster in "012"}


def test_the_markers_of_a_fit_are_those_of_its_clusters(clustered):
    sg.tl.markers(clustered, "fssc")
    assert sg.get.markers(clustered) == sg.get.markers(clustered, "markers")


def test_subsetting_changes_no_answer_and_renaming_is_followed(clustered):
    ranking = sg.get.ranking(clustered)
    pd.testing.assert_frame_equal(sg.get.ranking(clustered[:50, ::-2]), ranking)
    clustered.var["symbol"] = clustered.var_names.str.replace("gene", "RPL")
    by_symbol = sg.get.ranking(clustered, gene_symbols="symbol")
    assert by_symbol["id"].tolist() == ranking.index.tolist()
    assert set(by_symbol["flags"]) == {"ribosomal"}
    clustered.var_names = clustered.var["symbol"].to_numpy()
    assert sg.get.genes(clustered) == by_symbol.index[:12].tolist()


def test_a_missing_or_newer_result_is_named(clustered):
    with pytest.raises(KeyError, match=r"Pass one of \['fssc'\]"):
        sg.get.genes(clustered, "panel")
    clustered.uns["fssc"]["format_version"] += 1
    with pytest.raises(ValueError, match="newer scglean"):
        sg.get.genes(clustered)


def test_families_spare_their_lookalikes():
    flags = {
        "MT-CO1": "mitochondrial",
        "mt.Nd1": "mitochondrial",
        "Rpl13a": "ribosomal",
        "RPS4Y1": "ribosomal, sex",
        "Hbb-bs": "haemoglobin",
        "HSPA1A": "stress",
        "TRBV20-1": "vdj",
    } | dict.fromkeys(["MT2A", "RPS6KA1", "HBEGF", "FOSL1", "IGHD", "TRAC"], "")
    assert dict(zip(flags, family_flags(pd.Index(list(flags))), strict=True)) == flags
