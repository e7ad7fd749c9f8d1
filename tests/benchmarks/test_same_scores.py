"""The scores equal those of the project's reference scripts, where these lie beside the checkout."""

import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks import data
from benchmarks.scoring import annotation, bulk, clusters, cohorts, imputation, markers, orders, panels

SHARED = Path(__file__).resolve().parents[3] / "shared"
pytestmark = pytest.mark.skipif(
    not (SHARED / "yardstick.py").exists() or not (SHARED / "transfer.py").exists(),
    reason="needs yardstick.py and transfer.py in ../shared",
)


@pytest.fixture
def yardstick(monkeypatch):
    monkeypatch.syspath_prepend(SHARED)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return import_module("yardstick")


@pytest.fixture
def transfer(yardstick):
    return import_module("transfer")


def test_the_same_cells_and_genes_are_read(yardstick, cells, tmp_path, monkeypatch):
    cells[np.r_[:10, 100:105]].copy().write_h5ad(tmp_path / "few.h5ad")
    monkeypatch.setenv("SCGLEAN_DATA", str(tmp_path))
    ours = data.load_cells("few")
    assert ours.n_vars < cells.n_vars
    assert ours.to_df().equals(yardstick.load_cells(tmp_path / "few.h5ad").to_df())
    assert data.REPORTED == yardstick.REPORTED


def test_clusters_markers_and_panels(yardstick, cells):
    labels = np.arange(cells.n_obs) // 70
    genes = ["g0", "g20", "g30"]
    assert clusters.ari(cells, labels) == yardstick.ari(cells, labels)
    assert clusters.type_recovery(cells, [labels]) == yardstick.type_recovery(cells, [labels])
    assert panels.panel_f1(cells, genes, seed=1) == yardstick.panel_f1(cells, genes, seed=1)
    assert markers.labelled_wilcoxon(cells) == yardstick.labelled_wilcoxon(cells)
    precision = markers.marker_precision(cells, markers.wilcoxon_markers)
    assert precision == yardstick.marker_precision(cells, yardstick.wilcoxon_markers)


@pytest.mark.parametrize("baseline", ["constant_estimate", "neighbours_estimate"])
def test_imputation(yardstick, cells, baseline, monkeypatch):
    scores = []
    for module in (imputation, yardstick):
        monkeypatch.setattr(module, "variable_genes", lambda adata: adata.var_names)  # No scikit-misc.
        seen, hidden = module.split_molecules(cells)
        estimate = getattr(module, baseline)(seen)
        scores.append(module.imputation_scores(seen, hidden, estimate))
    assert scores[0] == scores[1]


def test_bulk(yardstick, study):
    weak = study[:16, 17:].copy()
    assert bulk.bulk_auc(weak, bulk.anova_ranking, 2) == yardstick.bulk_auc(weak, yardstick.anova_ranking, 2)


@pytest.mark.parametrize("how", ["values", "ranks", "cohort"])
def test_cohorts(transfer, study, how):
    weak = study[:, 17:].copy()
    ours = cohorts.cohort_scores(weak, partial(cohorts.anova_signature, how=how))
    assert ours == transfer.cohort_scores(weak, partial(transfer.anova_signature, how=how))


def test_labels_and_panels_on_measured_cells(transfer, pair):
    spatial = pair[0][:, 5:].copy()  # With one marker left to tell a from b, some labels are wrong.
    reference = pair[1][:, 5:].copy()
    ours = annotation.centroid_labels(annotation.as_query(spatial), reference)
    theirs = transfer.centroid_labels(transfer.as_query(spatial), reference)
    assert_array_equal(ours[1], theirs[1])
    scores = annotation.label_scores(spatial, reference, *ours)
    assert scores == transfer.label_scores(spatial, reference, *theirs)
    assert annotation.ceiling_f1(spatial) == transfer.ceiling_f1(spatial)

    def last_genes_first(cells):
        return cells.var_names[::-1]

    measured = panels.measured_f1(spatial, reference, last_genes_first)
    assert measured == transfer.measured_f1(spatial, reference, last_genes_first)


def test_orders(transfer, cells):
    assert_array_equal(orders.wilcoxon_order(cells, 6), transfer.wilcoxon_order(cells, 6))
    f1 = orders.ordered_f1(cells, orders.wilcoxon_order, 6)
    assert f1 == transfer.ordered_f1(cells, transfer.wilcoxon_order, 6)
