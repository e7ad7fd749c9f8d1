"""A panel in the form that a vendor takes."""

import warnings
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.ranking import ranked_genes, read_ranking
from scglean._adata.results import read_result
from scglean._calls.arguments import check_choice
from scglean._calls.entry_point import entry_point
from scglean._calls.messages import Argument, InputError, InputWarning
from scglean._genes.names import GeneNames, unversioned
from scglean._io.designable import ENSEMBL_ID, Designable, read_designable

_NOT_IN_REFERENCE = "not in the reference"


@entry_point
def order_sheet(
    adata: AnnData,
    key: str = "panel",
    *,
    vendor: Literal["xenium"] | None = None,
    designable: Designable | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Return the genes to order, with their Ensembl ids and their probes. The base is not among them.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.design_panel`.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    vendor
        ``"xenium"`` for the gene list of Xenium Panel Designer. By default the form is a plain one.
    designable
        The vendor's genes, as a file, a table with Ensembl ids and symbols, or a list. A gene is found by its
        id, and then gets the vendor's symbol; or by its symbol, and then gets the vendor's id. There is a
        warning for a gene that is not found.
    gene_symbols
        A column of ``var`` with the genes' symbols. The usual ones are found without it.

    Returns
    -------
    A row for each gene, best first, to be saved without its index. An id that is not known is blank.

    The plain form has ``gene``, ``ensembl_id``, ``probe_share`` (of the gene's usual probes), ``role``,
    ``reason``, ``substitutes`` and ``note``, which marks a gene that the reference lacks, that is not
    designable, or that has another symbol in the reference. Xenium's has ``Gene``, ``Ensembl ID``,
    ``Probe sets`` (of 8) and ``Force``, which is set for the genes of ``include``.

    See Also
    --------
    ranking : Every candidate, with its expression.

    Examples
    --------
    >>> sheet = sg.get.order_sheet(ref, vendor="xenium", designable="designable_genes.csv")
    >>> sheet.to_csv("order.csv", index=False)
    """
    check_choice("vendor", vendor, (None, "xenium"))
    result = read_result(adata, key, "ranking")
    if result["method"] != "design_panel":
        problem = f" is a result of {result['method']}, and not a panel."
        raise InputError(Argument("key", key), problem, remedy="Pass its genes to design_panel as include.")
    n_genes = result["n_selected"]
    genes = ranked_genes(adata, key, result, gene_symbols)
    names = _own_names(genes).assign(note="")
    if designable is not None:
        names = _vendors_names(names, read_designable(designable))
    names = names.head(n_genes)
    _warn_of_gaps(names, needs_ids=vendor is not None)
    _warn_of_repeats(names, list(result["base_missing"]))

    rows = read_ranking(adata, key, gene_symbols).head(n_genes).reset_index(drop=True)
    if vendor == "xenium":
        # This loads scikit-learn, which no other getter needs.
        from scglean.estimators.panel.budget import N_PROBES

        probe_sets = (N_PROBES * rows["probe_share"]).round().astype(int)
        force = np.where(rows["role"] == "included", "forced", "")
        return pd.DataFrame(
            {"Gene": names["symbol"], "Ensembl ID": names["id"], "Probe sets": probe_sets, "Force": force}
        )
    is_missing = result["ranking"]["gene"].head(n_genes).isin(result["include_missing"]).to_numpy()
    notes = zip(np.where(is_missing, _NOT_IN_REFERENCE, ""), names["note"], strict=True)
    sheet = pd.DataFrame({"gene": names["symbol"], "ensembl_id": names["id"]})
    sheet = sheet.join(rows[["probe_share", "role", "reason", "substitutes"]])
    return sheet.assign(note=["; ".join(filter(None, parts)) for parts in notes])


def _own_names(genes: GeneNames) -> pd.DataFrame:
    """Return each gene's symbol, and its Ensembl id or a blank."""
    ids = genes.id.where(genes.id.str.fullmatch(ENSEMBL_ID), "")
    return pd.DataFrame({"id": unversioned(ids), "symbol": genes.symbol})


def _vendors_names(own: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
    """Give each gene the names of its row in the vendor's list, or a note on why it has none."""
    # A list can hold several species, which share a few symbols. The reference's is that of most matches.
    species = listed["id"].str.rstrip("0123456789")
    n_shared = (listed["id"].isin(set(own["id"]) - {""}) | listed["symbol"].isin(own["symbol"])).groupby(
        species
    )
    listed = listed[species.isin(["", n_shared.sum().idxmax()])]

    by_id = listed[listed["id"] != ""].drop_duplicates("id").set_index("id", drop=False)
    by_symbol = listed.drop_duplicates("symbol", keep=False).set_index("symbol", drop=False)
    found = by_id.reindex(own["id"]).set_axis(own.index)
    found = found.fillna(by_symbol.reindex(own["symbol"]).set_axis(own.index))
    names = own.assign(**found.mask(found == "").fillna(own))

    is_lost = found["id"].isna()
    is_renamed = (names["symbol"] != own["symbol"]) & (own["symbol"] != own["id"])
    names["note"] = ("called " + own["symbol"] + " in the reference").where(is_renamed, "")
    names.loc[is_lost, "note"] = "not designable"
    names.loc[is_lost & own["symbol"].isin(listed["symbol"]), "note"] = (
        "several designable genes have this symbol"
    )
    return names.assign(is_lost=is_lost)


def _warn_of_gaps(names: pd.DataFrame, *, needs_ids: bool) -> None:
    if "is_lost" in names and names["is_lost"].any():
        lost = names.loc[names["is_lost"], "symbol"].tolist()
        warning = InputWarning(
            f"{len(lost)} of the panel's genes match no one gene of ",
            Argument("designable"),
            f": {lost[:10]}.",
            remedy=("Look for a newer symbol, or design again with that list as ", Argument("mask_var"), "."),
        )
        warnings.warn(warning, stacklevel=4)
    elif needs_ids and (n_blank := (names["id"] == "").sum()):
        warning = InputWarning(
            f"{n_blank} of the panel's genes have no known Ensembl id, which the vendor's form needs.",
            remedy=("Pass the vendor's table of ids and symbols as ", Argument("designable"), "."),
        )
        warnings.warn(warning, stacklevel=4)


def _warn_of_repeats(names: pd.DataFrame, base_missing: list[str]) -> None:
    """A gene that the reference seemed to lack can turn out to be one that it has under another name."""
    is_in_base = names["symbol"].isin(base_missing) | names["id"].isin(base_missing)
    is_repeat = is_in_base | (names["id"].duplicated() & (names["id"] != ""))
    if is_repeat.any():
        warning = InputWarning(
            f"{names.loc[is_repeat, 'symbol'].tolist()} would be ordered twice: the reference has them under "
            "another name than the base or the included genes do.",
            remedy="Design again, and name them as the reference does.",
        )
        warnings.warn(warning, stacklevel=4)
