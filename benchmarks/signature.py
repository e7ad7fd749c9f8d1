"""``tl.signature``: in cohorts that it has not seen, within a cohort, and from table to report.

python -m benchmarks.signature [cohorts] [within] [command]
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import scglean as sg
from benchmarks.data import bulk_sets, cohort_sets, load_bulk, load_cohorts
from benchmarks.harness import chosen_parts, save, seconds_of, show
from benchmarks.scoring.cohorts import SIGNATURE_SIZE, anova_signature, cohort_scores

SEEDS = (0, 1, 2)


def signature(train, test, *, adapt, seed, batch_key="cohort"):
    """Train on some cohorts, and give the probabilities of another."""
    if "signature" not in train.uns:
        sg.tl.signature(train, "label", n_genes=SIGNATURE_SIZE, batch_key=batch_key, random_state=seed)
    sg.tl.predict(test, train, adapt=adapt)
    return pd.DataFrame(test.obsm["predicted_probabilities"], columns=test.uns["predicted"]["groups"])


def cohorts():
    """Hold out each cohort in turn, beside ANOVA's genes in a logistic regression."""
    for name in cohort_sets():
        adata = load_cohorts(name)
        for how in ("values", "ranks", "cohort"):
            scores = cohort_scores(adata, partial(anova_signature, how=how))
            yield {"method": f"ANOVA, {how}", "data": name, **scores}
        for seed in SEEDS:
            for method, adapt in {"one at a time": False, "adapt": True}.items():
                scores = cohort_scores(adata, partial(signature, adapt=adapt, seed=seed))
                yield {"method": method, "data": name, **scores}


def within():
    """Score the stored out-of-fold probabilities of the sets that have one cohort."""
    sets = {name: load_bulk(name) for name in bulk_sets()}
    sets |= {name: load_cohorts(name) for name in ("asthma_nasal", "crc_tcga")}
    for name, adata in sets.items():
        for seed in SEEDS:
            sg.tl.signature(adata, "label", random_state=seed)
            result = adata.uns["signature"]
            aucs = []
            slopes = []
            for group, probabilities in zip(
                result["groups"], adata.obsm["signature_probabilities"].T, strict=True
            ):
                is_member = adata.obs["label"].astype(str) == group
                aucs.append(roc_auc_score(is_member, probabilities))
                log_odds = logit(probabilities.astype(float).clip(1e-6, 1 - 1e-6))[:, None]
                slopes.append(LogisticRegression(C=1e6).fit(log_odds, is_member).coef_[0, 0])
            row = {"auc": np.mean(aucs), "slope": np.mean(slopes), "genes": result["n_selected"]}
            yield {"method": "signature", "data": name, **row}


def command():
    """Time ``scglean biomarkers`` on a table of the colorectal set, and a start of scanpy for comparison."""
    adata = load_cohorts("crc_tcga")
    with tempfile.TemporaryDirectory() as folder:
        adata.to_df().T.to_csv(Path(folder) / "counts.tsv", sep="\t")
        adata.obs.to_csv(Path(folder) / "sheet.csv")
        lines = {
            "biomarkers": [
                "-m",
                "scglean",
                "biomarkers",
                "counts.tsv",
                "--samples",
                "sheet.csv",
                "--groupby",
                "label",
                "-q",
                "-o",
                "out",
            ],
            "predict": [
                "-m",
                "scglean",
                "predict",
                "counts.tsv",
                "--genes-in",
                "rows",
                "--model",
                "out/model.json",
                "-q",
                "-o",
                "new",
            ],
            "import scanpy": ["-c", "import scanpy"],
        }
        for job, line in lines.items():
            seconds = seconds_of(subprocess.run, [sys.executable, *line], cwd=folder, check=True)
            yield {"method": job, "data": "crc_tcga", "seconds": seconds}


PARTS = {part.__name__: part for part in (cohorts, within, command)}

if __name__ == "__main__":
    for part in chosen_parts(sys.argv[1:], PARTS):
        table = save(f"signature_{part}", PARTS[part]())
        for score in table.columns.difference(["method", "data"]):
            means = table.pivot_table(values=score, index="method", columns="data", sort=False)
            show(means.assign(mean=means.mean(axis=1), median=means.median(axis=1)), f"{part}: {score}")
