"""ClearF++ on the six bulk sets: against ANOVA, against the paper's Table 1, and taken apart.

python -m benchmarks.clearf_bulk [anova] [table1] [ablations] [few] [together] [null]
"""

import sys

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler

import scglean as sg
from benchmarks.harness import BULK_SETS, SHARED, save, yardstick
from scglean._matrix.matrix import Matrix
from scglean._scale.preparation import Preparation, read_rows
from scglean.estimators.clearf.order import class_means, covering_order
from scglean.estimators.clearf.z_scores import z_score
from scglean.estimators.evaluation.network import TanhNetwork


def load_bulk(name):
    return ad.read_h5ad(SHARED / "data" / "bulk" / f"{name}.h5ad")


def clearf(**settings):
    return lambda x, y: sg.ClearF(**settings).fit(x, y).ranking_


def anova_covered(x, y):
    """ClearF++'s preparation and covering step, on the sums of squares between the classes."""
    sample, method = read_rows(Matrix(x), np.arange(len(x)))
    prepared = sparse.csr_array(Preparation.fit(sample, method)(sample))
    z, deviations = z_score(prepared, np.arange(x.shape[1]), y, np.zeros(len(y)))
    return covering_order(z, deviations, y, np.bincount(y) @ class_means(z, y) ** 2)


MAIN = {
    "ANOVA": yardstick.anova_ranking,
    "ANOVA, covering": anova_covered,
    "ClearF, 5 components": clearf(clustering=None, n_components=5, order="score"),
    "ClearF-one": clearf(clustering=None, order="score"),
    "k-means, 5": clearf(clustering="kmeans", n_feature_clusters=5, order="score"),
    "DEC, auto": clearf(order="score"),
    "default": clearf(),
}
OTHERS = {
    "k-means, 20": clearf(clustering="kmeans", n_feature_clusters=20, order="score"),
    **{f"DEC, {k}": clearf(n_feature_clusters=k, order="score") for k in (5, 10, 15, 20)},
    "linear, k-means": clearf(clustering="kmeans", embedding="linear", order="score"),
}


def aucs(rankers, repeats, sets=BULK_SETS):
    for name in sets:
        for method, rank in rankers.items():
            for size, auc in yardstick.bulk_auc(load_bulk(name), rank, repeats).items():
                yield {"method": method, "data": name, "genes": size, "auc": auc}


def on_few(rank, n_samples=20):
    """The selector sees 20 of the training samples. The classifier still sees all."""

    def ranked(x, y):
        rows, _ = next(StratifiedShuffleSplit(1, train_size=n_samples, random_state=0).split(x, y))
        return rank(x[rows], y[rows])

    return ranked


def table1():
    """The paper's protocol: its network, and the mean of ten folds' AUCs. Three deals of the folds."""
    for name in ("alon_colon", "allaml"):
        adata = load_bulk(name)
        x, y = np.asarray(adata.X), adata.obs["label"].cat.codes.to_numpy()
        for train, test in RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=0).split(x, y):
            for order in ("cover", "score"):
                model = sg.ClearF(order=order).fit(x[train], y[train])
                prepared = model.preparation_(Matrix(x).take()).toarray()
                for size in yardstick.BULK_SIZES:
                    genes = prepared[:, model.ranking_[:size]]
                    genes = StandardScaler().fit(genes[train]).transform(genes)
                    scores = TanhNetwork().fit(genes[train], y[train]).predict_proba(genes[test])[:, 1]
                    yield {"method": f"{name}, {order}", "genes": size, "auc": roc_auc_score(y[test], scores)}


def together():
    """Twenty of 1,000 genes share one factor. In one class half of them follow it with the other sign."""
    rankers = {
        "ANOVA": yardstick.anova_ranking,
        "default": clearf(),
        "gamma=0.005": clearf(gamma=0.005),
        "linear": clearf(embedding="linear"),
        "linear, one cluster": clearf(embedding="linear", clustering=None),
        "one cluster": clearf(clustering=None),
    }
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(200, 1000)), np.arange(200) % 2
        x[:, :20] = 0.5 * x[:, :20] + rng.normal(size=(200, 1)) * (1 - 2 * np.outer(y, np.arange(20) % 2))
        for method, rank in rankers.items():
            yield {"method": method, "genes": 20, "planted": np.mean(rank(x, y)[:20] < 20)}


def null():
    """Labels that mean nothing, 60 samples by 5,000 genes: how often does the interval hold one half?"""
    for seed in range(100):
        obs = pd.DataFrame({"label": np.arange(60) % 2}).rename(index=str)
        adata = ad.AnnData(np.random.default_rng(seed).normal(size=(60, 5000)), obs=obs)
        sg.tl.evaluate(adata, "label", selectors="anova", n_genes=30, evidence=False, progress=False)
        row = adata.uns["evaluation"]["scores"].iloc[0]
        yield {
            "method": "ANOVA",
            "genes": 30,
            "auc": row["auc"],
            "covered": row["auc_low"] < 0.5 < row["auc_high"],
        }


PARTS = {
    "anova": lambda: aucs({name: MAIN[name] for name in ("ANOVA", "default")}, 10),
    "table1": table1,
    "ablations": lambda: aucs(MAIN | OTHERS, 1),
    "few": lambda: aucs({name: on_few(rank) for name, rank in MAIN.items()}, 1),
    "together": together,
    "null": null,
}


def show(table):
    for score in table.columns.difference(["method", "data", "genes"]):
        for across in table.columns.intersection(["data", "genes"]):
            means = table.pivot_table(score, "method", across, sort=False)
            print(score, means.assign(mean=means.mean(axis=1)).round(3).to_string(), flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n{part}")
        show(save(f"clearf_{part}", PARTS[part]()))
