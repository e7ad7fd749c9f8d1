"""A folder of small inputs, and the command run inside it."""

import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import scglean as sg
from scglean.cli.commands import app


@pytest.fixture(scope="session")
def _cells():
    return sg.datasets.simulate(150, 60, n_types=3, informative=0.3, signal=2.5)


@pytest.fixture
def cells(_cells):
    return _cells.copy()


@pytest.fixture(autouse=True)
def _folder(cells, tmp_path, monkeypatch):
    """``cells.h5ad``, and bulk ``counts.tsv`` with its ``sheet.csv``. The first three genes are markers."""
    monkeypatch.chdir(tmp_path)
    cells.write_h5ad("cells.h5ad")
    rng, sick, ids = np.random.default_rng(0), np.arange(24) % 2, [f"{i:03}" for i in range(24)]
    counts = rng.poisson(200 * 4.0 ** np.outer(np.arange(30) < 3, sick))
    pd.DataFrame(counts, ["=A1", "SEPT2", "NA", *(f"g{i}" for i in range(27))], ids).to_csv(
        "counts.tsv", sep="\t"
    )
    sheet = {"id": ids, "sick/well": sick, "patient": np.arange(24) // 2, "age": np.linspace(20, 70, 24)}
    pd.DataFrame(sheet)[::-1].to_csv("sheet.csv", index=False)


@pytest.fixture
def run():
    def invoke(line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke
