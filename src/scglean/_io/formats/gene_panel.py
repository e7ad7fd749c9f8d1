"""Xenium's ``gene_panel.json``, which lists the genes and the control probes of a run."""

import json
from pathlib import Path

from scglean._calls.messages import InputError
from scglean._io.limits import MAX_PANEL_BYTES, check_limit


def read_gene_panel(path: Path) -> list[list[str]]:
    """Return the genes' symbols, and their ids. A custom target has no id, and keeps its name."""
    check_limit(path, path.stat().st_size, MAX_PANEL_BYTES, "bytes", "Save its genes as a text file.")
    try:
        targets = [target["type"] for target in json.loads(path.read_bytes())["payload"]["targets"]]
        genes = [target["data"] for target in targets if target["descriptor"] == "gene"]
        symbols = [str(gene["name"]) for gene in genes]
        ids = [str(gene.get("id") or gene["name"]) for gene in genes]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is damaged, or is not JSON: {error}.") from None
    except (KeyError, TypeError):
        raise InputError(
            f"{path.name} is not a Xenium gene_panel.json, the only JSON that is read as a list of genes.",
            remedy="Save the genes as a text file, one a line.",
        ) from None
    return [symbols, ids]
