"""Past a stated limit the refusal is quick. Each is tried in a process whose memory and time are capped."""

import bz2
import gzip
import json
import lzma
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The caps are Linux's.")

#: Once the libraries are loaded, each call may take 400 MB more, and 20 seconds of processor time.
CAPPED = """
import json, resource, sys, time
from pathlib import Path
import anndata as ad, numpy as np, pandas as pd, scipy.sparse
import scglean as sg
import scglean.estimators.markers
import scglean.estimators.clearf, scglean.estimators.panel, scglean.estimators.evaluation.tables
from scglean._io.tables import read_genes
import scglean._io.reading

names = np.arange(9000) % 3000
many = ad.AnnData(np.random.default_rng(0).poisson(2, (9000, 20)), {"clone": names.astype(str)})
vast = ad.AnnData(scipy.sparse.csr_matrix((300_000, 2000)))
loaded = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (loaded + 400_000_000, resource.RLIM_INFINITY))
for call in sys.argv[1:]:
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 20, resource.RLIM_INFINITY))
    try:
        eval(call)
    except (ValueError, MemoryError) as error:
        print(json.dumps([call, repr(error)]), flush=True)
"""
CASES = {
    "sg.read_table('large.tsv')": "4,000,000,000 bytes.",
    "sg.read_table('expanding.tsv.gz')": "4,000,000,000 bytes when expanded",
    "sg.read_table('long.tsv.gz')": "10,000,000 rows",
    "sg.read_table('wide.tsv.gz')": "250,000 columns",
    "sg.read_table('full.tsv.gz')": "1,000,000,000 values",
    "sg.read_table('unbroken.tsv.gz')": "8,000,000 bytes in a line",
    "sg.read_table('wide.tsv.gz', 'long.tsv.gz')": "10,000,000 rows",
    "read_genes('unbroken.tsv.gz')": "8,000,000 bytes in a line",
    "sg.read_table('expanding.xlsx')": "1,000,000,000 bytes when expanded",
    "sg.read_table('stray.xlsx')": "50,000,000 cells",
    "sg.read('expanding.h5ad')": "128,000,000,000 bytes when expanded",
    "sg.read('long.tsv.bz2')": "10,000,000 rows",
    "sg.read('unbroken.gct.xz')": "8,000,000 bytes in a line",
    "sg.read('wide_series_matrix.txt.gz')": "250,000 columns",
    "sg.read('described_series_matrix.txt')": "2,000 annotations",
    "sg.read('described.gct')": "2,000 annotations",
    "sg.read('pairs.csv')": "1,000,000,000 values",
    "sg.read('merscope')": "250,000 columns",
    "sg.read('xenium')": "10,000,000 rows",
    "sg.read('vast.mtx')": "128,000,000,000 bytes when expanded",
    "read_genes('gene_panel.json')": "100,000,000 bytes",
    "sg.pp.scsdae_impute(vast)": "more than max_gb=4",
    "sg.tl.fssc(many, 201)": "200",
    "sg.tl.clearf_pp(many, 'clone')": "limit of 1,000",
    "sg.tl.design_panel(many, 5, groupby='clone')": "limit of 1,000",
    "sg.tl.markers(many, 'clone')": "limit of 1,000",
    "sg.tl.evaluate(many, 'clone')": "limit of 1,000",
    "sg.tl.annotate(many, many, key=None, groupby='clone')": "limit of 1,000",
}


def write_oversized(folder):
    """Small files of large things. A gzip file may be many copies of one member."""
    with (folder / "large.tsv").open("wb") as file:
        file.truncate(4_000_000_001)
    for name, content, copies in [
        ("expanding", (b"g" + b"\t0" * 5000 + b"\n") * 400, 1100),
        ("long", b"g\t1\n" * 10**6, 100),
        ("wide", b"g" + b"\t1" * 300_000 + b"\n", 5),
        ("unbroken", b"0" * 10**6, 5000),
    ]:
        (folder / f"{name}.tsv.gz").write_bytes(gzip.compress(content) * copies)
    (folder / "full.tsv.gz").write_bytes(gzip.compress((b"g" + b"\t1" * 2000 + b"\n") * 200 + b"g\n" * 10**6))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(folder / "stray.xlsx")
    with zipfile.ZipFile(folder / "expanding.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<worksheet/>")
        archive.filelist[0].file_size = 2_000_000_000
    with h5py.File(folder / "expanding.h5ad", "w") as file:
        file.create_dataset("X", (10**6, 60_000), "float32", compression="gzip")


def write_oversized_formats(folder):
    (folder / "long.tsv.bz2").write_bytes(bz2.compress(b"g\t1\n" * 10**4) * 2000)
    (folder / "unbroken.gct.xz").write_bytes(lzma.compress(b"0" * 10**6) * 5000)
    series = "!Series_title\tt\n" * 300
    wide = gzip.compress(f"{series}!Sample_title".encode() + b"\tx" * 300_000)
    (folder / "wide_series_matrix.txt.gz").write_bytes(wide)
    (folder / "described_series_matrix.txt").write_text(series + "!Sample_title\tx\n" * 3000)
    (folder / "described.gct").write_text("#1.3\n1\t1\t0\t9000000\nid\ta\n")
    pairs = "".join(f"s{i // 2},g{i},1\n" for i in range(50_000))
    (folder / "pairs.csv").write_text("sample,gene,value\n" + pairs)
    (folder / "vast.mtx").write_text("%%MatrixMarket matrix array real general\n1000000 60000\n")
    with (folder / "gene_panel.json").open("wb") as file:
        file.truncate(100_000_001)
    (folder / "merscope").mkdir()
    (folder / "merscope/cell_by_gene.csv.gz").write_bytes((folder / "wide.tsv.gz").read_bytes())
    matrix = folder / "xenium/cell_feature_matrix"
    matrix.mkdir(parents=True)
    (matrix / "matrix.mtx").write_text("%%MatrixMarket matrix array real general\n1 1\n1\n")
    (matrix / "features.tsv").write_text("A")
    (matrix / "barcodes.tsv").write_text("1")
    pd.DataFrame({"cell_id": np.zeros(10**7 + 1, bool)}).to_parquet(folder / "xenium/cells.parquet")


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    write_oversized(folder := tmp_path_factory.mktemp("oversized"))
    write_oversized_formats(folder)
    done = subprocess.run([sys.executable, "-c", CAPPED, *CASES], cwd=folder, capture_output=True, text=True)
    (folder / "large.tsv").unlink()
    return dict(map(json.loads, done.stdout.splitlines())), f"Status {done.returncode}. {done.stderr[-500:]}"


@pytest.mark.parametrize("call", CASES)
def test_the_refusal_names_its_limit(refusals, call):
    messages, ending = refusals
    assert CASES[call] in messages.get(call, ending)
