"""A new selector writes the result contract and names its ranker. The code that reads results stays."""

import numpy as np
import pandas as pd

import scglean as sg
from scglean._adata.results import write_selection
from scglean._adata.source import read_source
from scglean.estimators.evaluation.refits import RANKERS


def rank_by_variance(values):
    return np.argsort(-values.toarray().var(axis=0))


def by_variance(adata, *, n_genes=None, key_added="spread"):
    source = read_source(adata, layer=None, use_raw=False, gene_symbols=None)
    ranking = rank_by_variance(source.matrix.take())
    write_selection(
        adata,
        source,
        key_added,
        method="by_variance",
        params={"n_genes": n_genes},
        ranking=ranking,
        n_selected=n_genes,
        details=pd.DataFrame(index=ranking),
        uns={},
    )


def test_get_evaluate_and_the_report_take_a_fourth_selector(three_types, monkeypatch, tmp_path):
    monkeypatch.setitem(RANKERS, "by_variance", lambda run, n_genes: rank_by_variance(run.values))
    by_variance(three_types, n_genes=8)
    wanted = three_types.to_df().var().nlargest(8).index.tolist()
    assert sg.get.genes(three_types, "spread") == wanted

    sg.tl.evaluate(three_types, "cell_type", selectors="spread", n_genes=8, n_repeats=1)
    assert three_types.uns["evaluation"]["scores"]["auc"].item() > 0.9
    sg.report(three_types, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("by_variance", *wanted))
