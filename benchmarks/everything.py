"""Time every public call, cold and warm, at three sizes, and write the tables of docs/benchmarks.md.

python -m benchmarks.everything FOLDER [--sizes N ...] [--rows PATTERN] [--resume]

The simulated data take 2 GB in FOLDER, where the times are kept too. Each run adds to those, and a row
that no run has timed is shown as not measured. Needs magic-impute, and Linux.
"""

import argparse
import re
from contextlib import chdir
from pathlib import Path

import anndata as ad
import pandas as pd

import scglean as sg
from benchmarks.calls import COMMANDS, ON_COUNTS, ON_RESULTS, PEERS
from benchmarks.harness import seconds_of
from benchmarks.processes import in_new_process, measure_command, peak_megabytes
from benchmarks.scoring.plain_step import plain_step_seconds

SIZES = (500, 5000, 50_000)
SIZE_HEADINGS = [f"{n_cells:,} cells" for n_cells in SIZES]
NAMES = [*ON_COUNTS, *ON_RESULTS, *COMMANDS]
PAGE = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"
#: This line stands before and after each of the page's two tables.
MARKER = "<!-- written by benchmarks.everything -->\n"
#: A lower ratio of speeds prints as less than 1.0, and is marked as a loss.
MIN_RATIO = 0.95
MISSING = "not measured"


def write_inputs(n_cells):
    """Write twelve types in 10,000 genes, at a droplet's depth. No default was chosen on these data."""
    adata = sg.datasets.simulate(n_cells, 10_000, n_types=12, signal=1.5, depth=0.2, random_state=7)
    adata.X = adata.X.astype("float32")
    adata.write_h5ad("counts.h5ad")
    adata[:, :1000].to_df().astype(int).T.to_csv("counts.tsv", sep="\t")
    adata.obs.to_csv("sheet.csv", index_label="sample")
    for name in ("fssc", "clearf_pp", "design_panel", "markers", "signature"):
        ON_COUNTS[f"tl.{name}"](adata)
    ON_COUNTS["pp.scsdae_impute"](adata)
    sg.write_model(adata, "model.json")
    sg.tl.evaluate(adata, "cell_type", selectors=["panel", "anova"], progress=False)
    del adata.layers["scsdae"]
    adata.write_h5ad("results.h5ad")


def cold_and_warm(name):
    """Time a call twice, and give the peak memory of the first."""
    adata = ad.read_h5ad("counts.h5ad" if name in ON_COUNTS else "results.h5ad")
    call = (ON_COUNTS | ON_RESULTS)[name]
    cold = seconds_of(call, adata)
    peak_gb = peak_megabytes() / 1000
    warm = seconds_of(call, adata)
    return {"cold": cold, "warm": warm, "peak_gb": peak_gb}


def measure(name):
    """Measure a call or a command in a new process, on the inputs in the working directory."""
    if name not in COMMANDS:
        return in_new_process(cold_and_warm, name)
    used = measure_command(f"{COMMANDS[name]} -o out --force -q")
    return {"cold": used["seconds"], "peak_gb": used["peak_gb"]}


def measure_all(folder, sizes, pattern, *, resume):
    """Time the rows that match, and give them with the folder's earlier ones, by name and size."""
    record = folder / "times.csv"
    rows = pd.read_csv(record, index_col=[0, 1]).to_dict("index") if record.exists() else {}
    for n_cells in sizes:
        inputs = folder / str(n_cells)
        inputs.mkdir(parents=True, exist_ok=True)
        with chdir(inputs):
            if not Path("results.h5ad").exists():
                in_new_process(write_inputs, n_cells)
            for name in NAMES:
                if re.search(pattern, name) and not (resume and (name, n_cells) in rows):
                    row = measure(name)
                    print(name, n_cells, pd.Series(row).round(2).to_dict(), flush=True)
                    rows[name, n_cells] = row
                    pd.DataFrame(rows).T.to_csv(record)
    every_row = pd.MultiIndex.from_product([NAMES, SIZES])
    return pd.DataFrame([rows.get(row, {}) for row in every_row], every_row, ["cold", "warm", "peak_gb"])


def markdown_table(header, rows):
    """Lay out a table, with an empty line on either side."""
    rule = ["---"] * len(header)
    lines = [f"| {' | '.join(cells)} |" for cells in (header, rule, *rows)]
    return "\n" + "\n".join(lines) + "\n\n"


def as_code(name):
    """Put the name in backticks, up to its first comma."""
    call, comma, remark = name.partition(",")
    return f"`{call}`{comma}{remark}"


def format_ratio(ratio):
    return f"**{ratio:.1f}**" if ratio < MIN_RATIO else f"{ratio:.1f}"


def format_seconds(seconds):
    return f"{seconds:.2f}" if seconds < 1 else f"{seconds:.1f}"


def ratios_table(times):
    """Tabulate how many times as fast as its peer each call is, cold and warm."""
    rows = []
    for name, peer in PEERS.items():
        cells = [as_code(name), peer]
        for n_cells in SIZES:
            ratios = times.loc[peer, n_cells] / times.loc[name, n_cells]
            cells.append(" / ".join(map(format_ratio, ratios[["cold", "warm"]].dropna())) or MISSING)
        rows.append(cells)
    return markdown_table(["Call", "Peer", *SIZE_HEADINGS], rows)


def seconds_table(times):
    """Tabulate the seconds of every call, with the peers last, and the peak memory at the largest size."""
    peers = set(PEERS.values())
    rows = []
    for name in sorted(NAMES, key=lambda name: name in peers):
        cells = [f"*{name}*" if name in peers else as_code(name)]
        for n_cells in SIZES:
            seconds = times.loc[name, n_cells][["cold", "warm"]].dropna()  # A command has no warm time.
            cells.append(" / ".join(map(format_seconds, seconds)) or MISSING)
        peak_gb = times.loc[name, SIZES[-1]]["peak_gb"]
        rows.append([*cells, "" if pd.isna(peak_gb) else f"{peak_gb:.1f}"])
    return markdown_table(["Call", *SIZE_HEADINGS, "Peak GB"], rows)


def write_tables(times):
    """Replace what stands between the page's two pairs of markers."""
    before, _, between, _, after = PAGE.read_text().split(MARKER)
    sections = [before, ratios_table(times), between, seconds_table(times), after]
    PAGE.write_text(MARKER.join(sections))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", choices=SIZES, default=SIZES, help="numbers of cells")
    parser.add_argument("--rows", default="", help="a regular expression for the names of the rows to time")
    parser.add_argument("--resume", action="store_true", help="skip the rows that FOLDER has times of")
    options = parser.parse_args()
    times = measure_all(options.folder.resolve(), options.sizes, options.rows, resume=options.resume)
    if times["cold"].notna().any():
        print(f"A plain step takes {1000 * plain_step_seconds():.0f} ms.")
        write_tables(times)
