"""FSSC's time in plain steps on the nine tuned sets, and its first call and memory in a new process.

python -m benchmarks.fssc_speed      (Linux only)
"""

import scglean as sg
from benchmarks.data import TUNED, load_cells
from benchmarks.harness import save, seconds_of, show
from benchmarks.processes import in_new_process, peak_megabytes, reset_peak_memory
from benchmarks.scoring.cells import unlabelled
from benchmarks.scoring.plain_step import plain_step_seconds

#: The set with the most cells, and the one with the most counts.
LARGEST_SETS = ("young_kidney_top2000", "zheng_facs")


def first_call(name):
    """Measure what a first call costs in time and memory, once the data and the imports are loaded."""
    adata = unlabelled(load_cells(name))
    sg.FSSC, sg.tl  # noqa: B018 (these load the modules)
    reset_peak_memory()
    before = peak_megabytes()
    first_seconds = seconds_of(sg.tl.fssc, adata, progress=False)
    peak = peak_megabytes()
    second_seconds = seconds_of(sg.tl.fssc, adata, progress=False)
    return {"first_call_extra": first_seconds - second_seconds, "peak_mb": peak - before}


def speeds():
    """Time each set, after a call that loads the libraries and compiles the kernel."""
    sg.tl.fssc(sg.datasets.pbmc_counts(), progress=False)
    for name in TUNED:
        adata = unlabelled(load_cells(name))
        step = plain_step_seconds()
        seconds = seconds_of(sg.tl.fssc, adata, progress=False)
        row = {"data": name, "seconds": seconds, "step_ms": 1000 * step, "plain_steps": seconds / step}
        if name in LARGEST_SETS:
            row |= in_new_process(first_call, name)
        yield row


if __name__ == "__main__":
    show(save("fssc_speed", speeds()), decimals=2)
