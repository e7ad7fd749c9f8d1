"""Every public call, with its peer where it has one. `benchmarks.everything` times them.

Each call takes a data set: raw counts for those of ``ON_COUNTS``, and the same cells with every result
for those of ``ON_RESULTS``. Imports stand inside the calls, so that a first call pays for them as a
user's does.
"""

from functools import partial
from io import BytesIO

import scglean as sg

GETTERS = ("genes", "markers", "ranking", "marker_table", "gates", "tree", "order_sheet")
PLOTS = (
    "path",
    "heatmap",
    "imputation",
    "evaluation",
    "confusion",
    "pairs",
    "stability",
    "depth",
    "failures",
    "tree",
    "load",
    "roc",
    "calibration",
    "boxes",
)


def leiden(adata):
    from benchmarks.scoring.clusters import scanpy_route

    scanpy_route(adata)


def wilcoxon(adata):
    from benchmarks.scoring.markers import labelled_wilcoxon

    labelled_wilcoxon(adata)


def read_h5ad(_):
    import anndata as ad

    ad.read_h5ad("counts.h5ad")


def magic(adata):
    from benchmarks.scoring.cells import variable_genes
    from benchmarks.scoring.imputation import magic_estimate

    magic_estimate(adata[:, variable_genes(adata)])


def ingest(adata):
    from benchmarks.annotate import ingest_labels
    from benchmarks.scoring.cells import log_normalised

    panel = log_normalised(adata[:, sg.get.genes(adata, "panel")], target_sum=100)
    ingest_labels(panel, panel)


def cross_validation(adata):
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    classifier = LogisticRegression(class_weight="balanced", max_iter=1000)
    model = make_pipeline(SelectKBest(k=50), StandardScaler(with_mean=False), classifier)
    cross_val_score(model, adata.X.log1p(), adata.obs["cell_type"], scoring="f1_macro")


def matrixplot(adata):
    import scanpy as sc

    plot = sc.pl.matrixplot(adata, sg.get.genes(adata)[:50], "fssc", return_fig=True)
    plot.savefig(BytesIO())


def read_csv(_):
    import pandas as pd

    pd.read_csv("counts.tsv", sep="\t", index_col=0)


def evaluate_anova(adata):
    sg.tl.evaluate(
        adata, "cell_type", selectors="anova", n_genes=50, n_repeats=1, evidence=False, progress=False
    )


def evaluate_panel(adata):
    sg.tl.evaluate(adata, "cell_type", selectors="panel", progress=False)


def enrich(adata):
    n_sets = 500
    gene_sets = {f"set {number}": adata.var_names[number::n_sets] for number in range(n_sets)}
    sg.tl.enrich(adata, gene_sets, key="clearf")


def predict_with_stored_model(adata):
    model = sg.FSSC.from_arrays(adata.uns["fssc"]["model"])
    model.predict(adata.X, gene_names=adata.var_names)


def impute_with_stored_model(adata):
    model = sg.SDAE.from_arrays(adata.uns["scsdae"]["model"])
    model.transform(adata.X, gene_names=adata.var_names)


def get_table(name, adata):
    getattr(sg.get, name)(adata)


def draw_plot(name, adata):
    figure = getattr(sg.pl, name)(adata, return_fig=True)
    figure.savefig(BytesIO())


ON_COUNTS = {
    "tl.fssc": lambda adata: sg.tl.fssc(adata, progress=False),
    "tl.clearf_pp": lambda adata: sg.tl.clearf_pp(adata, "cell_type", progress=False),
    "tl.design_panel": lambda adata: sg.tl.design_panel(adata, 100, groupby="cell_type", progress=False),
    "tl.markers": lambda adata: sg.tl.markers(adata, "cell_type", progress=False),
    "tl.signature": lambda adata: sg.tl.signature(adata, "cell_type"),
    "pp.scsdae_impute": lambda adata: sg.pp.scsdae_impute(adata, progress=False),
    "tl.evaluate, ANOVA alone": evaluate_anova,
    "FSSC.fit": lambda adata: sg.FSSC().fit(adata.X),
    "ClearF.fit_transform": lambda adata: sg.ClearF().fit_transform(adata.X, adata.obs["cell_type"]),
    "SDAE.fit": lambda adata: sg.SDAE().fit(adata.X),
    "read": lambda _: sg.read("counts.h5ad"),
    "read_table": lambda _: sg.read_table("counts.tsv", "sheet.csv"),
    "datasets.simulate": lambda adata: sg.datasets.simulate(adata.n_obs),
    "datasets.pbmc_counts": lambda _: sg.datasets.pbmc_counts(),
    "Leiden and Wilcoxon": leiden,
    "Wilcoxon": wilcoxon,
    "MAGIC": magic,
    "cross_val_score": cross_validation,
    "pandas.read_csv": read_csv,
    "anndata.read_h5ad": read_h5ad,
}
ON_RESULTS = {
    "tl.evaluate, a panel": evaluate_panel,
    "tl.annotate": lambda adata: sg.tl.annotate(adata, adata, progress=False),
    "tl.cut": lambda adata: sg.tl.cut(adata, 6),
    "tl.predict": lambda adata: sg.tl.predict(adata, "model.json"),
    "tl.enrich": enrich,
    "FSSC.predict": predict_with_stored_model,
    "SDAE.transform": impute_with_stored_model,
    **{f"get.{name}": partial(get_table, name) for name in GETTERS},
    **{f"pl.{name}": partial(draw_plot, name) for name in PLOTS},
    "report": lambda adata: sg.report(adata, "report.html"),
    "write": lambda adata: sg.write(adata, "written.h5ad"),
    "write_model": lambda adata: sg.write_model(adata, "written.json"),
    "sc.tl.ingest": ingest,
    "sc.pl.matrixplot": matrixplot,
}
COMMANDS = {
    "scglean cluster": "cluster counts.h5ad",
    "scglean cut": "cut results.h5ad --n-clusters 6",
    "scglean markers": "markers counts.h5ad --groupby cell_type",
    "scglean panel": "panel counts.h5ad --groupby cell_type --n-genes 100",
    "scglean biomarkers": "biomarkers counts.h5ad --groupby cell_type",
    "scglean predict": "predict counts.h5ad --model model.json",
    "scglean impute": "impute counts.h5ad",
    "scglean annotate": "annotate counts.h5ad --reference results.h5ad",
}
PEERS = {
    "tl.fssc": "Leiden and Wilcoxon",
    "tl.clearf_pp": "Wilcoxon",
    "tl.design_panel": "Wilcoxon",
    "tl.markers": "Wilcoxon",
    "pp.scsdae_impute": "MAGIC",
    "tl.evaluate, ANOVA alone": "cross_val_score",
    "tl.annotate": "sc.tl.ingest",
    "read": "anndata.read_h5ad",
    "read_table": "pandas.read_csv",
    "pl.heatmap": "sc.pl.matrixplot",
}
