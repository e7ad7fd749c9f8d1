"""What the benchmarks share: their command line, a clock, and the saving and printing of results.

This module loads neither scanpy, scikit-learn nor torch, so that a timed first call pays for them.
"""

import time
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.data import group_of

RESULTS_FOLDER = Path(__file__).resolve().parent / "results"

# The libraries' warnings would bury the tables. This is set on import so that child processes have it too.
warnings.simplefilter("ignore")


def chosen_parts(names, parts):
    """Give the ``names`` from the command line, or all ``parts`` if there are none. A typo ends the run."""
    for name in names:
        if name not in parts:
            raise SystemExit(f"There is no part {name!r}. Choose from: {', '.join(parts)}.")
    return list(names or parts)


def timed(function, /, *args, **kwargs):
    """Call the function, and give its result and the seconds that it took."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - start


def seconds_of(function, /, *args, **kwargs):
    """Call the function, and give only the seconds that it took."""
    _, seconds = timed(function, *args, **kwargs)
    return seconds


def save(name, rows):
    """Write the rows to ``results/<name>.csv``, which git ignores, and give them as a table.

    The file is written again after each row, so that a long run that is stopped keeps what it has.
    """
    RESULTS_FOLDER.mkdir(exist_ok=True)
    finished = []
    for row in rows:
        finished.append(row)
        pd.DataFrame(finished).to_csv(RESULTS_FOLDER / f"{name}.csv", index=False)
    return pd.DataFrame(finished)


def show(table, title=None, decimals=3):
    """Print a whole table."""
    if title is not None:
        print(f"\n{title}")
    print(table.round(decimals).to_string(), flush=True)


def set_means(table):
    """Average the rows of each data set (the column "data"), and add the means of groups of sets.

    The groups are those of `benchmarks.data.group_of`, and all sets together. Each mean says how
    many sets it covers, because a folder may hold only some of them.
    """
    per_set = table.groupby("data").mean(numeric_only=True)
    groups = dict(list(per_set.groupby(group_of)))
    if len(groups) > 1:
        groups["all"] = per_set
    means = {f"mean of {len(sets)}, {group}": sets.mean() for group, sets in groups.items()}
    return pd.concat([per_set, pd.DataFrame(means).T])


def show_set_means(table, by, decimals=3):
    """Print `set_means` for each value of the column ``by``."""
    for value, rows in table.groupby(by, sort=False):
        show(set_means(rows), f"{by}: {value}", decimals)
