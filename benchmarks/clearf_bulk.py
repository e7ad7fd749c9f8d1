"""ClearF++ on the bulk sets: against ANOVA, against the paper's Table 1, and taken apart.

python -m benchmarks.clearf_bulk [anova] [table1] [ablations] [few] [together]

A ranker takes the (n_samples, n_genes) values and their labels, and gives the columns, best first.
"""

import sys

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler

import scglean as sg
from benchmarks.data import bulk_sets, load_bulk
from benchmarks.harness import chosen_parts, save, show
from benchmarks.scoring.bulk import BULK_SIZES, anova_ranking, bulk_auc


def clearf(**settings):
    """Make a ranker of ``sg.ClearF`` with these settings."""
    return lambda values, labels: sg.ClearF(**settings).fit(values, labels).ranking_


def anova_with_covering(values, labels):
    """Rank by ClearF++'s preparation and covering step, with the sums of squares between the classes."""
    # No public call takes another score than ClearF's own.
    from scglean._matrix.matrix import Matrix
    from scglean._scale.preparation import Preparation, read_rows
    from scglean.estimators.clearf.order import class_means, covering_order
    from scglean.estimators.clearf.z_scores import z_score

    n_samples, n_genes = values.shape
    sample, method = read_rows(Matrix(values), np.arange(n_samples))
    preparation = Preparation.fit(sample, method)
    prepared = sparse.csr_array(preparation(sample))
    one_batch = np.zeros(n_samples)
    z_scores, deviations = z_score(prepared, np.arange(n_genes), labels, one_batch)
    sums_of_squares = np.bincount(labels) @ class_means(z_scores, labels) ** 2
    return covering_order(z_scores, deviations, labels, sums_of_squares)


MAIN_RANKERS = {
    "ANOVA": anova_ranking,
    "ANOVA, covering": anova_with_covering,
    "ClearF, 5 components": clearf(clustering=None, n_components=5, order="score"),
    "ClearF-one": clearf(clustering=None, order="score"),
    "k-means, 5": clearf(clustering="kmeans", n_feature_clusters=5, order="score"),
    "DEC, auto": clearf(order="score"),
    "default": clearf(),
}
FURTHER_RANKERS = {
    "k-means, 20": clearf(clustering="kmeans", n_feature_clusters=20, order="score"),
    **{f"DEC, {k}": clearf(n_feature_clusters=k, order="score") for k in (5, 10, 15, 20)},
    "linear, k-means": clearf(clustering="kmeans", embedding="linear", order="score"),
}


def auc_rows(rankers, repeats, names=()):
    """Score each ranker on the named bulk sets, by default on all."""
    for name in names or bulk_sets():
        adata = load_bulk(name)
        for method, rank in rankers.items():
            for size, auc in bulk_auc(adata, rank, repeats).items():
                yield {"method": method, "data": name, "genes": size, "auc": auc}


def on_few_samples(rank, n_samples=20):
    """Make a ranker that sees only some of the training samples. The classifier still sees all."""

    def rank_few(values, labels):
        splitter = StratifiedShuffleSplit(1, train_size=n_samples, random_state=0)
        rows, _ = next(splitter.split(values, labels))
        return rank(values[rows], labels[rows])

    return rank_few


def anova():
    """Compare the default with ANOVA, over ten repeats of the folds."""
    return auc_rows({"ANOVA": anova_ranking, "default": clearf()}, repeats=10)


def ablations():
    """Score every variant of the method."""
    return auc_rows(MAIN_RANKERS | FURTHER_RANKERS, repeats=1)


def few():
    """Score the main variants when they select from 20 samples."""
    rankers = {method: on_few_samples(rank) for method, rank in MAIN_RANKERS.items()}
    return auc_rows(rankers, repeats=1)


def network_aucs(values, labels, train, test, order):
    """Give one fold's AUC at each size, with the paper's network as the classifier."""
    # ``tl.evaluate`` has this network too, but does not give the AUC of each fold, as the paper does.
    from scglean.estimators.evaluation.classifiers import TanhNetwork

    selector = sg.ClearF(max(BULK_SIZES), order=order, prepared_output=True)
    selector.fit(values[train], labels[train])
    prepared = pd.DataFrame(selector.transform(values), columns=selector.get_support(indices=True))
    aucs = {}
    for size in BULK_SIZES:
        panel = prepared[selector.ranking_[:size]].to_numpy()
        panel = StandardScaler().fit(panel[train]).transform(panel)
        network = TanhNetwork().fit(panel[train], labels[train])
        aucs[size] = roc_auc_score(labels[test], network.predict_proba(panel[test])[:, 1])
    return aucs


def table1():
    """Follow the paper's protocol, the mean of ten folds' AUCs, with three repeats of the folds."""
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=0)
    for name in ("alon_colon", "allaml"):
        adata = load_bulk(name)
        values = np.asarray(adata.X)
        labels = adata.obs["label"].cat.codes.to_numpy()
        for train, test in folds.split(values, labels):
            for order in ("cover", "score"):
                for size, auc in network_aucs(values, labels, train, test, order).items():
                    yield {"method": f"{name}, {order}", "genes": size, "auc": auc}


def together():
    """Plant 20 of 1,000 genes that share a factor, which half of them follow reversed in one class."""
    rankers = {
        "ANOVA": anova_ranking,
        "default": clearf(),
        "gamma=0.005": clearf(gamma=0.005),
        "linear": clearf(embedding="linear"),
        "linear, one cluster": clearf(embedding="linear", clustering=None),
        "one cluster": clearf(clustering=None),
    }
    n_samples = 200
    n_planted = 20
    labels = np.arange(n_samples) % 2
    signs = 1 - 2 * np.outer(labels, np.arange(n_planted) % 2)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        values = rng.normal(size=(n_samples, 1000))
        factor = rng.normal(size=(n_samples, 1))
        values[:, :n_planted] = 0.5 * values[:, :n_planted] + factor * signs
        for method, rank in rankers.items():
            top_genes = rank(values, labels)[:n_planted]
            yield {"method": method, "genes": n_planted, "planted": np.mean(top_genes < n_planted)}


def show_method_means(table, title):
    """Print each score's means for each method, by data set and by number of genes."""
    for score in table.columns.difference(["method", "data", "genes"]):
        for across in table.columns.intersection(["data", "genes"]):
            means = table.pivot_table(values=score, index="method", columns=across, sort=False)
            means["mean"] = means.mean(axis=1)
            show(means, f"{title}: {score}")


PARTS = {part.__name__: part for part in (anova, table1, ablations, few, together)}

if __name__ == "__main__":
    for part in chosen_parts(sys.argv[1:], PARTS):
        table = save(f"clearf_{part}", PARTS[part]())
        show_method_means(table, part)
