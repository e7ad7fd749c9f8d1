"""Measurements in a new process, whose imports and peak memory are its own. Linux only."""

import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

#: A child's peak memory starts from its parent's, so this small process stands between the two.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "scglean", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def in_new_process(function, /, *args, **kwargs):
    """Call the function in a process of its own, and give its result."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def measure_command(line):
    """Give the seconds and the peak memory of ``scglean LINE``, from Python's start."""
    output = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *line.split()])
    seconds, peak_gb = output.split()
    return {"seconds": float(seconds), "peak_gb": float(peak_gb)}


def peak_megabytes():
    """Give the most memory that this process has held."""
    status = Path("/proc/self/status").read_text()
    kilobytes = status.split("VmHWM:")[1].split()[0]
    return int(kilobytes) / 1024


def reset_peak_memory():
    """Make `peak_megabytes` start again from the memory that this process holds now."""
    Path("/proc/self/clear_refs").write_text("5")
