"""The scores are independent of scglean, and tell planted truth from noise."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import anndata as ad
import numpy as np
import pytest

from benchmarks.scoring import annotation, bulk, clusters, cohorts, imputation, markers, orders, panels

MARKERS = [f"g{gene}" for gene in range(9)]
NOISE = [f"g{gene}" for gene in range(9, 18)]
IMPORT_ALL = """
import importlib, pkgutil, sys
import benchmarks.baselines, benchmarks.scoring
for module in pkgutil.iter_modules(benchmarks.scoring.__path__):
    importlib.import_module(f"benchmarks.scoring.{module.name}")
assert "scglean" not in sys.modules
"""


def test_the_scoring_does_not_import_scglean():
    checkout = Path(__file__).resolve().parents[2]
    subprocess.run([sys.executable, "-c", IMPORT_ALL], cwd=checkout, check=True)
    for path in (checkout / "benchmarks" / "scoring").glob("*.py"):  # This finds imports in functions too.
        source = path.read_text(encoding="utf-8")
        assert "import scglean" not in source
        assert "from scglean" not in source


def test_planted_markers_tell_the_types_apart_and_other_genes_do_not(cells):
    assert panels.panel_f1(cells, MARKERS) == 1
    assert panels.panel_f1(cells, NOISE) < 0.5


def test_a_selector_sees_only_training_cells_and_must_give_enough_genes(cells):
    def select(train, n_genes):
        assert train.n_obs == 210
        return MARKERS[:n_genes]

    assert panels.selector_f1(cells, select, 9) == 1
    with pytest.raises(ValueError, match="asked for 10 genes, got 9"):
        panels.selector_f1(cells, select, 10)


def test_merging_two_of_three_types_recovers_half_of_each(cells):
    merged = cells.obs["cell_type"] == "a"
    assert clusters.type_recovery(cells, [merged]) == pytest.approx(2 / 3)
    assert clusters.type_recovery(cells, [merged, cells.obs["cell_type"]]) == 1
    assert clusters.matching_cells([0, 0, 1, 1, 1], ["x", "x", "x", "y", "y"]).tolist() == [1, 1, 0, 1, 1]


def test_a_missing_marker_scores_zero(cells):
    only_one_type = {"a": MARKERS[:3]}
    assert markers.marker_precision(cells, lambda _: only_one_type) == pytest.approx(1 / 3, abs=0.01)


def test_the_average_cell_gains_nothing_and_the_types_means_do(cells, monkeypatch):
    monkeypatch.setattr(imputation, "variable_genes", lambda adata: adata.var_names)  # No scikit-misc.
    seen, hidden = imputation.split_molecules(cells)
    assert (seen.X + hidden != cells.X).nnz == 0
    counts = seen.to_df()
    average = np.tile(counts.mean(), (seen.n_obs, 1))
    type_means = counts.groupby(seen.obs["cell_type"], observed=True).transform("mean").to_numpy()
    assert imputation.likelihood_gain(seen, hidden, average) == pytest.approx(0, abs=1e-9)
    assert imputation.likelihood_gain(seen, hidden, type_means) > 0.2


def test_the_baseline_order_keeps_to_its_load(cells):
    genes, probe_shares = orders.wilcoxon_order(cells, 6, max_load=500)
    assert len(genes) == 6
    assert orders.panel_load(cells, genes).max() > 500
    assert orders.panel_load(cells, genes, probe_shares).max() <= 500


def test_unknown_is_right_only_for_a_type_that_the_reference_lacks(pair):
    spatial, reference = pair
    labels = spatial.obs["cell_type"].astype(str).replace("c", "unknown")
    scores = annotation.label_scores(spatial, reference, labels, foreignness=labels == "unknown")
    assert scores["f1"] == scores["absent_called_unknown"] == scores["absent_auc"] == 1
    assert annotation.label_scores(spatial, reference, ["unknown"] * spatial.n_obs)["f1"] == 0


def test_genes_chosen_among_noise_give_an_auc_near_one_half(study):
    noise = ad.AnnData(np.random.default_rng(0).normal(size=(60, 2000)), obs=study.obs)
    aucs = bulk.bulk_auc(noise, bulk.anova_ranking, repeats=1)
    assert max(aucs.values()) < 0.75  # Genes chosen on all samples would give nearly 1.


def test_a_shifted_cohort_keeps_its_auc_but_needs_rescaling_for_its_threshold(study):
    as_they_are = cohorts.cohort_scores(study, partial(cohorts.anova_signature, how="values"))
    rescaled = cohorts.cohort_scores(study, partial(cohorts.anova_signature, how="cohort"))
    assert as_they_are["balanced_accuracy"] == 0.5
    assert rescaled["auc"] > 0.95
    assert rescaled["balanced_accuracy"] > 0.9
