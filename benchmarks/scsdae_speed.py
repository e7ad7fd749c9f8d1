"""scSDAE's time in plain steps on the nine tuned sets. ``benchmarks.everything`` has it beside MAGIC's.

python -m benchmarks.scsdae_speed
"""

import scglean as sg
from benchmarks.data import TUNED, load_cells
from benchmarks.harness import save, seconds_of, show
from benchmarks.scoring.cells import unlabelled
from benchmarks.scoring.plain_step import plain_step_seconds

if __name__ == "__main__":
    sg.pp.scsdae_impute(load_cells("baron_mouse1")[:100].copy(), progress=False)  # loads the kernels
    step = plain_step_seconds()
    rows = []
    for name in TUNED:
        seconds = seconds_of(sg.pp.scsdae_impute, unlabelled(load_cells(name)), progress=False)
        rows.append({"data": name, "seconds": seconds, "plain_steps": seconds / step})
    show(save("scsdae_speed", rows), f"A plain step takes {1000 * step:.0f} ms.", decimals=1)
