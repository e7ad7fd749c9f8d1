"""FSSC's time in plain steps on every set, its first call and memory, and its time on a shared machine.

python -m benchmarks.fssc_speed [sets] [sharing]      (Linux only)
"""

import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import scglean as sg
from benchmarks.data import cell_sets, load_cells
from benchmarks.harness import chosen_parts, save, seconds_of, show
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
    for name in cell_sets():
        adata = unlabelled(load_cells(name))
        step = plain_step_seconds()
        seconds = seconds_of(sg.tl.fssc, adata, progress=False)
        row = {"data": name, "seconds": seconds, "step_ms": 1000 * step, "plain_steps": seconds / step}
        if name in LARGEST_SETS:
            row |= in_new_process(first_call, name)
        yield row


def median_seconds(function, barrier=None):
    """Time three warm calls on ``pbmc4k_top2000``, from when all at the ``barrier`` are warm."""
    adata = unlabelled(load_cells("pbmc4k_top2000"))
    function(adata, progress=False)
    if barrier is not None:
        barrier.wait()
    return statistics.median(seconds_of(function, adata, progress=False) for _ in range(3))


def sharing():
    """Time a fit alone, beside one busy process, and beside another fit."""
    context = get_context("spawn")
    for function in (sg.tl.fssc, sg.pp.scsdae_impute):
        alone = median_seconds(function)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                beside_busy = median_seconds(function)
            finally:
                busy.kill()
        with context.Manager() as manager, ProcessPoolExecutor(2, mp_context=context) as pool:
            barrier = manager.Barrier(2)
            two_at_once = max(pool.map(median_seconds, [function] * 2, [barrier] * 2))
        ratios = {"beside_busy": beside_busy / alone, "two_at_once": two_at_once / alone}
        yield {"function": function.__name__, "seconds": alone} | ratios


PARTS = {"sets": speeds, "sharing": sharing}

if __name__ == "__main__":
    for part in chosen_parts(sys.argv[1:], PARTS):
        show(save(f"fssc_speed_{part}", PARTS[part]()), part, decimals=2)
