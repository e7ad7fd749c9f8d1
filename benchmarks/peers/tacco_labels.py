"""TACCO with its defaults beside ``annotate``, on each imaging assay that has a reference.

python -m benchmarks.peers.tacco_labels

Needs tacco and scglean in an environment of their own. Both are timed on their second call.
"""

import tacco

import scglean as sg
from benchmarks.data import load_pair, spatial_pairs
from benchmarks.harness import save, set_means, show, timed
from benchmarks.scoring.annotation import as_query, label_scores


def tacco_labels(query, reference):
    """Give each cell the type of its largest share."""
    query.X = query.X.astype("float32")
    reference.X = reference.X.astype("float32")
    shares = tacco.tl.annotate(query, reference, "cell_type", verbose=0)
    return shares.reindex(query.obs_names).fillna(0).idxmax(axis=1)


def own_labels(query, reference):
    sg.tl.annotate(query, reference, groupby="cell_type")
    return query.obs["predicted"]


def measure(name):
    """Score and time both on one pair."""
    spatial, reference = load_pair(name)
    row = {"data": name}
    for method, label in {"tacco": tacco_labels, "annotate": own_labels}.items():
        label(as_query(spatial), reference.copy())
        labels, seconds = timed(label, as_query(spatial), reference.copy())
        row[f"{method}_f1"] = label_scores(spatial, reference, labels)["f1"]
        row[f"{method}_seconds"] = seconds
    return row | {"time_ratio": row["annotate_seconds"] / row["tacco_seconds"]}


if __name__ == "__main__":
    show(set_means(save("tacco", map(measure, spatial_pairs()))))
