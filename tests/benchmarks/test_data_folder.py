"""The benchmarks find their data through SCGLEAN_DATA, and say what to do when it is missing."""

from pathlib import Path

import pandas as pd
import pytest

from benchmarks import data
from benchmarks.harness import set_means


def test_a_missing_setting_folder_or_file_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("SCGLEAN_DATA", raising=False)
    with pytest.raises(SystemExit, match="set SCGLEAN_DATA"):
        data.cell_sets()
    monkeypatch.setenv("SCGLEAN_DATA", str(tmp_path / "typo"))
    with pytest.raises(SystemExit, match="typo, which is not a folder"):
        data.cell_sets()
    monkeypatch.setenv("SCGLEAN_DATA", str(tmp_path))
    with pytest.raises(SystemExit, match=r"needs files named \*\.h5ad"):
        data.bulk_sets()
    with pytest.raises(SystemExit, match=r"pbmc3k\.h5ad, which is missing"):
        data.load_cells("pbmc3k")


def test_any_set_in_the_folder_is_read_without_its_smallest_types(cells, tmp_path, monkeypatch):
    cells[:209].copy().write_h5ad(tmp_path / "mine.h5ad")
    monkeypatch.setenv("SCGLEAN_DATA", str(tmp_path))
    assert data.cell_sets() == ["mine"]
    assert set(data.load_cells("mine").obs["cell_type"]) == {"a", "b"}


def test_each_group_of_sets_has_its_own_mean():
    table = pd.DataFrame({"data": ["pbmc3k", "pbmc3k", "kang_ifnb", "jaitin_facs"], "ari": [0, 1, 1, 0]})
    means = set_means(table)["ari"]
    assert means["mean of 2, tuned"] == 0.75
    assert means["mean of 1, reported"] == 0
    assert means["mean of 3, all"] == 0.5


def test_the_docs_give_the_source_of_every_named_set():
    page = (Path(__file__).resolve().parents[2] / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    for name in data.TUNED + data.REPORTED:
        assert f"{name}` | {data.group_of(name)} |" in page
