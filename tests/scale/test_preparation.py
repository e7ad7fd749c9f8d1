import numpy as np
import pytest
from scipy import sparse

from scglean._labels.classes import Classes, as_classes
from scglean._matrix.matrix import Matrix
from scglean._matrix.sampling import stratified_sample
from scglean._scale.preparation import Preparation, read_rows

RNG = np.random.default_rng(0)
LEVELS = RNG.lognormal(4, 2.5, 600)
BULK = RNG.poisson(LEVELS * RNG.uniform(0.5, 2, (30, 1)) * RNG.gamma(10, 0.1, (30, 600)))
CELLS = RNG.poisson(LEVELS / 2000 * RNG.gamma(2, 0.5, (30, 600)))
DEEP_CELLS = BULK * (RNG.random(BULK.shape) < 0.4)


def per_million(counts):
    return 1e6 * counts / counts.sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("values", "method"),
    [
        (CELLS, "cells"),
        (DEEP_CELLS, "cells"),
        (per_million(CELLS), "log"),
        (np.log1p(per_million(CELLS)), "none"),
        (BULK, "bulk_counts"),
        (BULK * RNG.uniform(5, 6, BULK.shape), "bulk_counts"),
        (per_million(BULK), "log"),
        (BULK + RNG.uniform(20, 30, BULK.shape), "log"),
        (np.log2(1 + BULK), "none"),
        (np.array([RNG.permutation(np.log2(50 + LEVELS)) for _ in range(30)]), "none"),
        (RNG.normal(size=(30, 600)), "none"),
    ],
)
def test_the_values_tell_what_they_need(values, method):
    assert read_rows(Matrix(values), np.arange(30))[1] == method


def test_median_of_ratios_is_deseqs_against_the_training_reference():
    train, test = BULK[:20], BULK[20:]
    fitted = Preparation.fit(sparse.csr_array(train.astype(np.float32)), "bulk_counts")
    kept = (train >= 10).sum(0) >= 3
    steady = kept & (train > 0).all(0)
    ratios = np.where(test > 0, test, np.nan)[:, steady] / np.exp(np.log(train[:, steady]).mean(0))
    expected = np.log1p(test / np.nanmedian(ratios, axis=1, keepdims=True))
    np.testing.assert_allclose(
        fitted(sparse.csr_array(test.astype(np.float32))).toarray(), expected, atol=1e-3
    )
    np.testing.assert_array_equal(fitted.usable, kept)


def test_a_missing_value_becomes_the_training_mean():
    train = np.array([[1, np.nan, 1], [3, np.nan, np.nan], [5, 2, 4]], dtype=np.float32)
    fitted = Preparation.fit(sparse.csr_array(train), "none")
    np.testing.assert_allclose(fitted(sparse.csr_array([[np.nan, 7, np.nan]])).toarray(), [[3, 7, 2.5]])
    assert fitted.usable.tolist() == [True, False, True]


def test_a_sample_cuts_the_largest_classes_only():
    classes = Classes(np.repeat([0, -1, 1, 2, 3], [5000, 100, 20, 900, 180]), list("abcd"))
    assert classes[stratified_sample(classes.codes, 1000, np.random.default_rng(0))].sizes.tolist() == [
        400,
        20,
        400,
        180,
    ]


def test_numbers_are_classes_only_if_they_repeat():
    assert as_classes(np.repeat([0.5, 1.0, 2.5], 4)).names == ["0.5", "1.0", "2.5"]
    assert len(as_classes(np.arange(3000) % 100).names) == 100
    for measured in (RNG.normal(size=60), RNG.integers(30, 80, 60), RNG.integers(500, 5000, 50_000)):
        with pytest.raises(ValueError, match="looks continuous"):
            as_classes(measured)
