"""Each command from file to report, in a new process, beside its library call and the plain step.

python -m benchmarks.commands [startup] [table] [cells] [large]      (all but large by default)
"""

import sys
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import scglean as sg
from benchmarks.data import load_cells
from benchmarks.harness import chosen_parts, save, seconds_of, show
from benchmarks.processes import measure_command
from benchmarks.scoring.plain_step import plain_step_seconds

N_GENES = 20_000
#: The first genes of the table, which are higher by ``FOLD_CHANGE`` in the ill.
N_PLANTED = 100
FOLD_CHANGE = 1.3
DISPERSION = 5


def startup():
    """Time ``--help``, as the median of seven runs."""
    runs = pd.DataFrame([measure_command("--help") for _ in range(7)])
    yield {"job": "--help", **runs.median()}


def write_study(n_samples):
    """Write a table of bulk counts with two samples from each patient, and its sample sheet."""
    samples = [f"s{number}" for number in range(n_samples)]
    patients = np.arange(n_samples) // 2
    is_ill = patients % 2 == 1
    sheet = {"sample": samples, "patient": patients, "diagnosis": np.where(is_ill, "ill", "well")}
    pd.DataFrame(sheet).to_csv("sheet.csv", index=False)

    rng = np.random.default_rng(0)
    depths = rng.lognormal(0, 0.3, n_samples)
    levels = rng.lognormal(4, 2, N_GENES)
    with Path("counts.tsv").open("w") as file:
        print("gene", *samples, sep="\t", file=file)
        for gene, level in enumerate(levels):
            means = level * depths
            if gene < N_PLANTED:
                means[is_ill] *= FOLD_CHANGE
            counts = rng.negative_binomial(DISPERSION, DISPERSION / (DISPERSION + means))
            fields = "\t".join(map(str, counts.tolist()))
            print(f"g{gene}", fields, sep="\t", file=file)


def table(n_samples=500):
    """Time ``biomarkers`` on a text table."""
    write_study(n_samples)
    line = "biomarkers counts.tsv --samples sheet.csv --groupby diagnosis --split-by patient"
    used = measure_command(f"{line} -o out --force -q")
    yield {"job": f"biomarkers, {N_GENES} x {n_samples}", **used}


def cells():
    """Time the single-cell commands, and their library calls once imports and compilation are done."""
    adata = load_cells("pbmc3k")
    adata.write_h5ad("cells.h5ad")
    sg.tl.fssc(adata[:100, :2000].copy(), progress=False)
    library_calls = {
        "cluster cells.h5ad --n-genes 50 -o clusters": partial(sg.tl.fssc, n_genes=50, progress=False),
        "impute cells.h5ad -o imputed": partial(sg.pp.scsdae_impute, progress=False),
        "panel cells.h5ad --groupby cell_type --n-genes 100 -o panel": partial(
            sg.tl.design_panel, n_genes=100, groupby="cell_type"
        ),
        "annotate cells.h5ad --reference panel/result.h5ad -o labelled": partial(
            sg.tl.annotate, reference=adata
        ),
    }
    for line, call in library_calls.items():
        library_seconds = seconds_of(call, adata)
        used = measure_command(f"{line} -q")
        yield {"job": line.split()[0], **used, "over_library": used["seconds"] - library_seconds}


def measure_parts(parts, step_seconds):
    """Run the parts in a temporary folder."""
    with TemporaryDirectory() as folder, chdir(folder):
        for part in parts:
            for row in PARTS[part]():
                yield {**row, "plain_steps": row["seconds"] / step_seconds}


PARTS = {"startup": startup, "table": table, "cells": cells, "large": partial(table, n_samples=5000)}

if __name__ == "__main__":
    parts = chosen_parts(sys.argv[1:] or ["startup", "table", "cells"], PARTS)
    step_seconds = plain_step_seconds()
    results = save("commands", measure_parts(parts, step_seconds))
    show(results, f"A plain step takes {1000 * step_seconds:.0f} ms.", decimals=2)
