"""Every public function that reads a matrix, behind one interface."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import scglean as sg


def planted(seed=0, sizes=(40, 35, 30), n_genes=40):
    """Types a, b, ...; genes 4k to 4k + 3 mark the k-th. Genes keep their levels whatever the seed."""
    rng, types = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    levels = np.random.default_rng(0).lognormal(0, 0.7, n_genes)
    levels[: 4 * len(sizes)] = 0.2
    means = (levels + 7 * (types[:, None] == np.arange(n_genes) // 4)) * rng.lognormal(
        0, 0.2, (len(types), 1)
    )
    return AnnData(
        sparse.csr_matrix(rng.poisson(means).astype(np.float32)),
        obs=pd.DataFrame(
            {"type": pd.Categorical(np.array(list("abcdef"))[types])}, [f"c{i}" for i in range(len(types))]
        ),
        var=pd.DataFrame(index=[f"g{i}" for i in range(n_genes)]),
    )


@dataclass(frozen=True)
class Tool:
    """A public function with small settings. Its result goes under the key ``k``."""

    name: str
    call: Callable
    defaults: dict
    #: The result, as a table that is the same whatever the order of the genes.
    outcome: Callable

    def __call__(self, adata, **options):
        return self.call(adata, **{"key_added": "k", **self.defaults, **options})


def ranking(adata):
    return sg.get.ranking(adata, "k")[["rank", "selected", "group"]].astype({"group": str})


def order(adata):
    sheet = sg.get.order_sheet(adata, "k")[["probe_share", "reason"]]
    return ranking(adata).join(sheet.set_axis(ranking(adata).index[: len(sheet)]))


def markers(adata):
    table = sg.get.marker_table(adata, "k").astype({"group": str, "nearest": str})
    return table.join(sg.get.gates(adata, "k")[["gate", "recall"]], on="group")


def labels(adata):
    return pd.DataFrame({"label": adata.obs["k"].astype(str), "confidence": adata.obs["k_confidence"]})


def annotate(query, reference=None, **options):
    return sg.tl.annotate(query, planted(99) if reference is None else reference, **options)


def as_reference(reference, *, layer=None, use_raw=None, **options):
    """The reference is an entrance of its own. The query's result is handed back in its ``uns``."""
    query = planted(99)
    sg.tl.annotate(query, reference, reference_layer=layer, reference_use_raw=use_raw, **options)
    reference.uns["k"] = labels(query)


@cache
def trained_signature():
    return sg.tl.signature(planted(99), "type", n_genes=6, copy=True)


def predict(adata, **options):
    return sg.tl.predict(adata, trained_signature(), **options)


LABELLED = {"groupby": "type"}
FOLDS = {"selectors": "anova", "n_genes": 6, "n_folds": 2, "n_repeats": 1, "evidence": False}
TOOLS = {
    tool.name: tool
    for tool in [
        Tool("fssc", sg.tl.fssc, {"n_genes": 6}, lambda adata: pd.concat([ranking(adata), labels(adata)])),
        Tool("clearf_pp", sg.tl.clearf_pp, {**LABELLED, "n_genes": 6, "clustering": "kmeans"}, ranking),
        Tool("signature", sg.tl.signature, {**LABELLED, "n_genes": 6, "n_folds": 2}, ranking),
        Tool("predict", predict, {}, labels),
        Tool("design_panel", sg.tl.design_panel, {**LABELLED, "n_genes": 6}, order),
        Tool("markers", sg.tl.markers, {**LABELLED, "n_genes": 4}, markers),
        Tool("scsdae_impute", sg.pp.scsdae_impute, {}, lambda adata: adata.to_df("k").sort_index(axis=1)),
        Tool(
            "evaluate", sg.tl.evaluate, LABELLED | FOLDS, lambda adata: adata.uns["k"]["scores"].iloc[:, 1:]
        ),
        Tool("annotate", annotate, {**LABELLED, "key": None}, labels),
        Tool("reference", as_reference, {**LABELLED, "key": None}, lambda adata: adata.uns["k"]),
    ]
}


@pytest.fixture(params=TOOLS)
def tool(request):
    """Each in turn, or those that a test names by indirect parametrisation."""
    return TOOLS[request.param]


@pytest.fixture(scope="session")
def tools():
    return TOOLS


@pytest.fixture(scope="session")
def make_cells():
    return planted


@pytest.fixture
def cells():
    return planted()


@pytest.fixture(scope="session")
def result_of():
    """A tool's result on the clean cells, computed once."""
    results = {}

    def get(tool):
        if tool.name not in results:
            tool(results.setdefault(tool.name, planted()))
        return results[tool.name].copy()

    return get


@pytest.fixture(scope="session")
def snapshot():
    """All that a caller could notice of an AnnData, down to the buffers of its matrix."""

    def take(adata):
        x = adata.X
        buffers = [x.data, x.indices, x.indptr] if sparse.issparse(x) else [x]
        return repr(adata), [np.asarray(b).tobytes() for b in buffers], adata.obs.to_csv(), adata.var.to_csv()

    return take
