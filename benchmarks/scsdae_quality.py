"""The imputation scores of scSDAE's default call, and what each departure from the paper buys.

python -m benchmarks.scsdae_quality [defaults] [ablation] [paper]
"""

import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np

import scglean as sg
from benchmarks.data import cell_sets, group_of, load_cells
from benchmarks.harness import chosen_parts, save, show, show_set_means
from benchmarks.scoring.cells import unlabelled
from benchmarks.scoring.imputation import imputation_scores, split_molecules

SCORES = ["gain", "corr", "knn"]
ABLATION_SETS = ("pbmc3k", "worm_neuron")
#: The number of seeds for each value of ``replace``.
N_SEEDS = {"zeros": 3, "all": 1}


def scores_of_call(seen, hidden, **arguments):
    """Score ``pp.scsdae_impute``, and add what it decided by itself."""
    adata = unlabelled(seen)
    sg.pp.scsdae_impute(adata, progress=False, **arguments)
    scores = imputation_scores(seen, hidden, np.expm1(adata.layers["scsdae"].toarray()))
    for key in ("alpha", "stopped_at", "passed"):
        scores[key] = adata.uns["scsdae"][key]
    return scores


def scores_of_estimator(seen, hidden, **arguments):
    """Score the network of ``SDAE``, even where it fails its self-check."""
    imputed = sg.SDAE(fallback=False, progress=False, **arguments).fit_transform(seen.X)
    return imputation_scores(seen, hidden, np.expm1(imputed.toarray()))


def defaults():
    """Score every set with the default settings, and with ``replace="all"``."""
    rows = []
    for name in cell_sets():
        seen, hidden = split_molecules(load_cells(name))
        for mode, n_seeds in N_SEEDS.items():
            for seed in range(n_seeds):
                scores = scores_of_call(seen, hidden, replace=mode, random_state=seed)
                rows.append({"data": name, "replace": mode, "seed": seed, **scores})
    table = save("scsdae_defaults", rows)
    show_set_means(table.drop(columns="seed"), by="replace", decimals=4)
    table["group"] = table["data"].map(group_of)
    show(table.groupby(["replace", "group", "seed"])[SCORES].mean(), "Each seed", decimals=4)


def ablation():
    """Undo one departure from the paper at a time."""
    # No public argument changes a single setting of the schedule, or the floor of the posterior.
    from scglean.estimators.sdae import posterior
    from scglean.estimators.sdae.schedule import SCHEDULES

    fast = SCHEDULES["fast"]
    unregularised = replace(fast, weight_decay=0.0, hidden_dropout=0.0)
    pretrained = replace(fast, principal_start=False, pretraining_steps=100)
    variants = {
        "default": {},
        "dropout for thinning": {"schedule": replace(pretrained, noise="dropout", damping=1.0)},
        "the paper's loss, α = 1": {"schedule": replace(pretrained, loss="sparsity", weight_decay=0.0)},
        "α = 0": {"alpha": 0},
        "no weight decay or hidden dropout": {"schedule": unregularised},
        "nor a chosen stopping point": {"schedule": replace(unregularised, stop_early=False)},
        "no damping": {"schedule": replace(fast, damping=1.0)},
        "pretraining for the principal axes": {"schedule": pretrained},
        "a random start": {"schedule": replace(fast, principal_start=False)},
    }
    rows = []
    for name in ABLATION_SETS:
        seen, hidden = split_molecules(load_cells(name))
        for variant, arguments in variants.items():
            rows.append({"data": name, "variant": variant, **scores_of_estimator(seen, hidden, **arguments)})
        with patch.object(posterior, "FLOOR_SHARE", 1e-9):
            rows.append({"data": name, "variant": "no floor", **scores_of_estimator(seen, hidden)})
    table = save("scsdae_ablation", rows)
    show(table.groupby("variant", sort=False)[SCORES].mean())


def paper():
    """Score the paper's schedule on one set."""
    seen, hidden = split_molecules(load_cells("pbmc3k"))
    scores = scores_of_call(seen, hidden, schedule="paper")
    show(save("scsdae_paper", [{"data": "pbmc3k", **scores}]))


PARTS = {"defaults": defaults, "ablation": ablation, "paper": paper}

if __name__ == "__main__":
    for part in chosen_parts(sys.argv[1:], PARTS):
        PARTS[part]()
