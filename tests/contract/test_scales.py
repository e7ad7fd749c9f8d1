"""Whatever scale the values are on, a planted fourfold change is reported as one, or the doubt is named."""

import logging

import anndata as ad
import numpy as np
import pytest
from scipy import sparse

import scglean as sg

RNG = np.random.default_rng(0)
SICK = np.arange(40) % 2
UP = 4.0 ** np.outer(SICK, np.arange(400) < 5)
LEVELS = np.append(np.full(5, 800), RNG.lognormal(5, 1.8, 395))
INTENSITIES = LEVELS * UP * RNG.lognormal(0, 0.25, UP.shape)
BULK = RNG.poisson(INTENSITIES * RNG.uniform(0.7, 1.4, (40, 1)))
RATES = np.append(np.full(5, 0.5), RNG.lognormal(-0.5, 1.5, 395))
CELLS = RNG.poisson(RATES * np.tile(UP, (15, 1)) * RNG.lognormal(0, 0.3, (600, 1)))


def per(total, counts):
    return total * counts / counts.sum(1, keepdims=True)


def labelled(values):
    adata = ad.AnnData(np.array(values, dtype=np.float32))
    adata.obs["sick"] = np.arange(len(values)) % 2
    return adata


def fold_changes(values, **options):
    adata = sg.tl.clearf_pp(labelled(values), "sick", n_genes=5, clustering=None, copy=True, **options)
    return sg.get.ranking(adata, "clearf")["log2_fold_change"][list("01234")]


SCALES = {
    "bulk counts": BULK,
    "intensities": INTENSITIES,
    "intensities less a background": INTENSITIES + RNG.normal(0, 60, UP.shape),
    "the same, as integers": np.rint(INTENSITIES + RNG.normal(0, 60, UP.shape)),
    "the same, rarely negative": INTENSITIES + RNG.normal(0, 2, UP.shape),
    "the same, in a small unit": (INTENSITIES + RNG.normal(0, 60, UP.shape)) / 1e4,
    "ratios": UP * RNG.lognormal(0, 0.45, UP.shape),
    "log2 ratios": np.log2(INTENSITIES / LEVELS),
    "log2 intensities": np.log2(INTENSITIES + 20),
    "log2 of proteins": np.log2(INTENSITIES * 1e6),
    "the same, with 0 for missing": np.log2(INTENSITIES * 1e6) * (RNG.random(UP.shape) > 0.03),
    "log2 counts above 21": np.log2(BULK * np.where(LEVELS > 5000, 1e3, 1) + 1),
    "ln of bulk counts": np.log1p(BULK),
    "log10 of TPM": np.log10(per(1e6, INTENSITIES) + 1),
    "cells": CELLS,
    "cells per 10,000": per(1e4, CELLS),
    "proportions": per(1, CELLS),
    "small normalised values": per(700, CELLS)[:, RATES < 3],
    "ln of cells": np.log1p(per(1e4, CELLS)),
    "log2 of cells": np.log2(per(1e4, CELLS) + 1),
    "log2 of cells, some genes": np.log2(per(1e4, CELLS) + 1)[:, :200],
    "log2 of cells, rounded": np.log2(per(1e4, CELLS) + 1).round(2),
    "log2 CPM, rounded": np.log2(per(1e6, CELLS) + 1).round(1),
    "log2 of cells, not normalised": np.log2(CELLS + 1),
    "log10 of cells": np.log10(per(1e6, CELLS) + 1),
    "log2 of fractional counts": np.log2(per(1e4, CELLS * RNG.uniform(0.5, 1, CELLS.shape)) + 1),
}


@pytest.mark.parametrize("scale", SCALES)
def test_a_fourfold_change_is_reported_as_one(scale):
    assert fold_changes(SCALES[scale]).median() == pytest.approx(2, abs=0.25)


def test_an_overruled_preparation_cannot_inflate_a_fold_change():
    assert fold_changes(INTENSITIES, prepare="none").median() == pytest.approx(2, abs=0.25)
    assert fold_changes(np.log(INTENSITIES + 20), log_base=np.e).median() == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize("values", [INTENSITIES, CELLS], ids=["intensities", "counts"])
def test_a_base_is_refused_for_values_that_cannot_be_logarithms(values):
    with pytest.raises(ValueError, match="cannot hold logarithms to base 2"):
        fold_changes(values, prepare="none", log_base=2)


@pytest.mark.parametrize("values", [np.log2(INTENSITIES), np.log1p(CELLS)], ids=["bulk", "cells"])
def test_z_scores_have_no_fold_change(values):
    assert fold_changes((values - values.mean(0)) / (values.std(0) + 1e-9)).isna().all()


def test_the_decision_is_logged(caplog):
    with caplog.at_level(logging.INFO, "scglean"):
        fold_changes(SCALES["log2 of cells"])
    assert "logarithms to base 2" in caplog.text


@pytest.mark.parametrize("n_logged", [1, 50, 100])
def test_counts_among_logged_cells_are_refused(tool, cells, n_logged):
    counts = cells.X.toarray()
    counts[-n_logged:] = np.log1p(per(1e4, counts[-n_logged:]))
    cells.X = counts
    with pytest.raises(
        ValueError,
        match=rf"counts, such as cell 'c0', and others logarithms, such as cell 'c{105 - n_logged}'",
    ):
        tool(cells)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("intensities", "log2 intensities"),
        ("bulk counts", "log2 intensities"),
        ("bulk counts", "log2 ratios"),
        ("intensities less a background", "log2 ratios"),
        ("cells", "cells per 10,000"),
        ("cells per 10,000", "ln of cells"),
        ("ln of cells", "log2 of cells"),
    ],
)
def test_other_mixtures_are_refused(one, other):
    half = len(SCALES[one]) // 2
    with pytest.raises(ValueError, match="mixes two scales"):
        fold_changes(np.vstack([SCALES[one][:half], SCALES[other][half:]]))


def test_logged_cells_are_found_outside_the_sample():
    counts = np.tile(CELLS[:, :60], (40, 1)).astype(np.float32)
    counts[-3:] = np.log1p(per(1e4, counts[-3:]))
    adata = labelled(counts)
    adata.X = sparse.csr_matrix(adata.X)
    with pytest.raises(ValueError, match="mixes two scales"):
        sg.tl.design_panel(adata, 5, groupby="sick")


def test_counts_that_were_corrected_in_some_samples_only_are_one_scale():
    corrected = CELLS * RNG.uniform(0.85, 1, CELLS.shape)
    assert fold_changes(np.vstack([CELLS[:300], corrected[300:]])).median() == pytest.approx(2, abs=0.25)


def test_a_model_refuses_logarithms_to_another_base():
    model = sg.SDAE(fallback=False).fit(SCALES["ln of cells"][:100, :80])
    with pytest.raises(ValueError, match="another base"):
        model.transform(SCALES["log2 of cells"][:100, :80])
