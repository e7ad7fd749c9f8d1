"""How often the 95% intervals of ``evaluate`` hold the truth, in simulated bulk samples, cells and donors.

python -m benchmarks.coverage [bulk] [cells] [donors]

The truth is the mean score, in fresh data, of ANOVA's genes and a logistic regression that were fitted with
scikit-learn on as many samples as a fold trains on. Without signal, the true AUC is 0.5.
"""

import sys

import anndata as ad
import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

import scglean as sg
from benchmarks.harness import chosen_parts, save, show
from benchmarks.scoring.bulk import anova_ranking
from benchmarks.scoring.classifier import logistic_regression

N_STUDIES = 300
N_SELECTED = 20
N_GENES = 200
N_PLANTED = 12
TRAINING_SHARE = 0.8
LEVELS = np.random.default_rng(0).lognormal(0, 0.7, N_GENES)


def shifts(labels, effect):
    """Give each class but the first its own planted genes."""
    owners = np.where(np.arange(N_GENES) < N_PLANTED, np.arange(N_GENES) % labels.max() + 1, -1)
    return effect * (labels[:, None] == owners)


def bulk(rng, effect, scale):
    """Give 60 samples in two classes, with genes that share five factors."""
    labels = np.arange(round(60 * scale)) % 2
    shared = rng.normal(size=(len(labels), 5)) @ np.random.default_rng(0).normal(0, 0.25, (5, N_GENES))
    return rng.normal(size=shared.shape) + shared + shifts(labels, effect), {"label": labels}


def cells(rng, effect, scale):
    """Give the counts of 800 cells of four types, of which the rarest has 4%."""
    labels = np.repeat(np.arange(4), np.round(scale * np.array([400, 250, 118, 32])).astype(int))
    depths = rng.lognormal(0, 0.2, (len(labels), 1))
    return rng.poisson(LEVELS * depths * np.exp(shifts(labels, effect))), {"label": labels}


def donors(rng, effect, scale):
    """Give the counts of 20 donors, half of them cases, with 30 cells each."""
    donor = np.repeat(np.arange(round(20 * scale)), 30)
    of_donor = rng.normal(0, 0.3, (donor.max() + 1, N_GENES))
    means = LEVELS * np.exp(of_donor[donor] + shifts(donor % 2, effect))
    return rng.poisson(means), {"label": donor % 2, "donor": donor}


#: Each kind of data, with its effects: none, a weak one and a strong one.
PARTS = {"bulk": (bulk, (0, 0.7, 1.1)), "cells": (cells, (0, 0.6, 1.2)), "donors": (donors, (0, 0.3, 0.55))}


def true_scores(simulate, effect, n_fits=300):
    """Train on fresh data of a fold's size, and test on three times a study's."""
    rng = np.random.default_rng(1)
    scores = []
    for _ in range(n_fits):
        (train, obs), (test, test_obs) = simulate(rng, effect, TRAINING_SHARE), simulate(rng, effect, 3)
        ranked = train
        if train.dtype.kind == "i":
            totals = train.sum(axis=1, keepdims=True)
            ranked = np.log1p(train / totals * np.median(totals))
            train = np.log1p(train)
            test = np.log1p(test)
        genes = anova_ranking(ranked, obs["label"])[:N_SELECTED]
        probabilities = logistic_regression().fit(train[:, genes], obs["label"]).predict_proba(test[:, genes])
        truth = test_obs["label"]
        aucs = [roc_auc_score(truth == code, column) for code, column in enumerate(probabilities.T)]
        scores.append({"auc": np.mean(aucs), "f1": f1_score(truth, probabilities.argmax(1), average="macro")})
    means = pd.DataFrame(scores).mean()
    return {"auc": means["auc"] if effect else 0.5, "f1": means["f1"]}


def studies(part, n_studies=N_STUDIES):
    """Evaluate many simulated studies, and say of each whether its intervals hold the truth."""
    simulate, effects = PARTS[part]
    for effect in effects:
        truth = true_scores(simulate, effect)
        for seed in range(n_studies):
            values, obs = simulate(np.random.default_rng([4, seed]), effect, 1)
            adata = ad.AnnData(values.astype(np.float32), obs=pd.DataFrame(obs).rename(index=str))
            options = {"n_genes": N_SELECTED, "equal_depth": False, "evidence": False, "progress": False}
            sg.tl.evaluate(adata, "label", selectors="anova", **options)
            found = adata.uns["evaluation"]["scores"].iloc[0]
            row = {"effect": effect}
            for metric, value in truth.items():
                row[f"true {metric}"] = value
                row[metric] = found[metric]
                row[f"{metric} covered"] = found[f"{metric}_low"] <= value <= found[f"{metric}_high"]
                row[f"{metric} width"] = found[f"{metric}_high"] - found[f"{metric}_low"]
            yield row


if __name__ == "__main__":
    for name in chosen_parts(sys.argv[1:], PARTS):
        show(save(f"coverage_{name}", list(studies(name))).groupby("effect").mean(), name)
