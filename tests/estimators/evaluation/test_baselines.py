import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.feature_selection import f_classif

from scglean.estimators.evaluation.baselines import anova, rank_sums, wilcoxon

RNG = np.random.default_rng(0)
CLASSES = RNG.integers(3, size=90)


def test_anova_orders_by_the_f_statistic():
    values = RNG.normal(size=(90, 40)).astype(np.float32)
    expected = np.argsort(-f_classif(values, CLASSES)[0])
    np.testing.assert_array_equal(anova(sparse.csr_array(values), CLASSES, RNG), expected)


def test_rank_sums_equal_scipys_with_ties_zeros_and_negatives():
    values = RNG.integers(-2, 4, (90, 40)).astype(np.float32) / 3
    values[:, 5] = 0
    expected = np.eye(3)[CLASSES].T @ rankdata(values, axis=0)
    np.testing.assert_allclose(rank_sums(sparse.csr_array(values), CLASSES), expected)


def test_wilcoxon_gives_each_class_its_turn():
    values = RNG.normal(size=(90, 40)) + 4 * (CLASSES[:, None] == np.arange(40) - 7)
    assert wilcoxon(sparse.csr_array(values), CLASSES, RNG)[:3].tolist() == [7, 8, 9]
