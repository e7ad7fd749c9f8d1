import numpy as np
import pytest
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.decomposition import PCA, KernelPCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from scglean import ClearF


def modules(n_samples, n_classes=3, n_modules=4, size=25, seed=0):
    """Co-expressed modules, with a class effect of its own on every gene."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_samples) % n_classes
    x = rng.normal(size=(n_samples, n_modules)).repeat(size, axis=1)
    return x + 0.7 * rng.normal(size=x.shape) + 0.3 * rng.normal(size=(n_classes, x.shape[1]))[y], y


def direct_scores(x, y, clusters, embedding):
    def error(part):
        return ((part - embedding.inverse_transform(embedding.fit_transform(part))) ** 2).sum(0)

    z, scores = StandardScaler().fit_transform(x), np.zeros(x.shape[1])
    for cluster in np.unique(clusters):
        part = z[:, clusters == cluster]
        scores[clusters == cluster] = error(part) - sum(error(part[y == label]) for label in np.unique(y))
    return scores


def kernel_pca(n_components, gamma):
    return KernelPCA(n_components, kernel="rbf", gamma=gamma, fit_inverse_transform=True, random_state=0)


@pytest.mark.parametrize(
    ("n_samples", "n_components", "gamma"), [(60, 1, None), (60, 1, 0.1), (90, 3, 0.1), (400, 1, 0.05)]
)
def test_scores_equal_scikit_learns_kernel_pca(n_samples, n_components, gamma):
    x, y = modules(n_samples)
    model = ClearF(n_feature_clusters=4, clustering="kmeans", n_components=n_components, gamma=gamma).fit(
        x, y
    )
    expected = direct_scores(x, y, model.clusters_, kernel_pca(n_components, gamma))
    np.testing.assert_allclose(model.scores_, expected, atol=1e-3)
    if gamma:  # the kernel is not flat
        flat = direct_scores(x, y, model.clusters_, kernel_pca(n_components, 1e-6))
        assert np.abs(expected - flat).max() > 1


@pytest.mark.parametrize("n_samples", [60, 330])
def test_linear_scores_equal_pca(n_samples):
    x, y = modules(n_samples)
    model = ClearF(clustering=None, embedding="linear", n_components=2).fit(x, y)
    np.testing.assert_allclose(model.scores_, direct_scores(x, y, model.clusters_, PCA(2)), atol=0.02)


def test_landmarks_keep_the_order_of_the_exact_scores():
    x, y = modules(1300, n_classes=2)
    model = ClearF(n_feature_clusters=3, clustering="kmeans", gamma=0.03).fit(x, y)
    assert spearmanr(model.scores_, direct_scores(x, y, model.clusters_, kernel_pca(1, 0.03)))[0] > 0.99


@pytest.mark.parametrize("embedding", ["rbf", "linear"])
def test_sparse_cells_with_batches_score_as_their_dense_residuals(embedding):
    rng = np.random.default_rng(0)
    x, y = modules(120)
    batches = rng.random(120) < 0.3 + 0.2 * y
    counts = rng.poisson(0.25 * np.exp(0.6 * x + np.outer(batches, rng.normal(0, 0.5, 100))))
    model = ClearF(clustering=None, embedding=embedding, gamma=0.02).fit(sparse.csr_array(counts), y, batches)
    totals = counts.sum(1, keepdims=True)
    logs = np.log1p(counts / totals * np.median(totals))
    effect = np.linalg.lstsq(np.column_stack([batches, np.eye(3)[y]]), logs)[0][0]
    oracle = kernel_pca(1, 0.02) if embedding == "rbf" else PCA(1)
    expected = direct_scores(logs - np.outer(batches, effect), y, model.clusters_, oracle)
    np.testing.assert_allclose(model.scores_, expected, atol=0.01)


@pytest.mark.parametrize("clustering", ["dec", "kmeans"])
def test_gene_clusters_are_the_planted_modules_and_count_themselves(clustering):
    model = ClearF(clustering=clustering).fit(*modules(200, n_classes=2, n_modules=7, size=40))
    assert model.clusters_.max() + 1 in (7, 8)  # the class effect is a component too
    assert adjusted_rand_score(np.arange(280) // 40, model.clusters_) > 0.9


def test_the_linear_embedding_finds_genes_that_matter_only_together():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 200)), np.arange(200) % 2
    signs = np.where(y[:, None] & (np.arange(10) % 2), -1, 1)
    x[:, :10] = 0.3 * x[:, :10] + rng.normal(size=(200, 1)) * signs
    assert set(ClearF(embedding="linear", clustering=None).fit(x, y).ranking_[:5]) < set(range(10))


def test_the_rank_covers_classes_and_the_papers_order_does_not():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(120, 400)), np.arange(120) % 4
    x[:, :10] = (x[:, 0] + 6 * (y == 0))[:, None] + 0.1 * x[:, 10:20]
    x[:, 10:13] += 2.5 * (y[:, None] == [1, 2, 3])
    plain = ClearF(order="score", clustering=None).fit(x, y)
    np.testing.assert_array_equal(plain.ranking_, np.argsort(-plain.scores_))
    assert set(plain.ranking_[:10]) == set(range(10))
    assert set(ClearF(clustering=None).fit(x, y).ranking_[:4]) > {10, 11, 12}


def test_a_frozen_pipeline_scores_a_cohort_of_another_depth():
    rng = np.random.default_rng(0)
    y, levels = np.arange(40) % 2, rng.lognormal(5, 1, 200)

    def cohort(depth):
        return rng.poisson(
            depth * levels * rng.gamma(20, 0.05, (40, 200)) * (1 + np.outer(y, np.arange(200) < 5))
        )

    selector = ClearF(5, prepared_output=True, clustering=None)
    model = make_pipeline(selector, StandardScaler(), LogisticRegression()).fit(cohort(1), y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]
    assert model.score(cohort(8), y) > 0.95


@pytest.mark.filterwarnings("ignore:.*set aside")
@parametrize_with_checks([ClearF()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_scores_do_not_depend_on_how_many_threads_share_the_gene_clusters(monkeypatch):
    (x, y), scores = modules(1200, n_classes=2), []
    for n_threads in (1, 3):
        monkeypatch.setattr("scglean._calls.threads.n_threads", lambda n=n_threads: n)
        scores.append(ClearF(clustering="kmeans").fit(x, y).scores_)
    np.testing.assert_array_equal(*scores)
