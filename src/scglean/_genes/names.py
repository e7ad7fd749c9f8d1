"""Which gene a name means. Every argument, sheet, gene set and query is matched here."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from scglean._calls.messages import InputError
from scglean._matrix.sampling import evenly_spaced

#: Columns of ``var`` that hold ids, and symbols. A heading is compared in lower case, by its letters alone.
_ID_COLUMN = re.compile(
    r"(?:gene|feature)?(?:stable)?ids?|accession|ensg"
    r"|(?:gene)?(?:ensembl|ensemble|entrez|ncbi)(?:gene)?(?:ids?)?(?:version)?"
)
_SYMBOL_COLUMN = re.compile(
    r"(?:hgnc|mgi|hugo|official|external)?(?:gene|feature)?(?:short)?(?:symbols?|names?)"
    r"|genes?|features?|hgnc"
)
_ENSEMBL_VERSION = r"^(ENS[A-Z]*[GT]\d+)\.\d+$"
#: Ids of Ensembl, Entrez, RefSeq and the model organisms, and the probes of Affymetrix, Illumina and Agilent.
_ID = (
    r"(?:ENS[A-Z]*[GT]|FBgn|WBGene|ILMN_|[NX][MR]_|HGNC:|MGI:|AT[1-5CM]G)\d+.*|\d+|.*_[as]t|A_\d+_P\d+"
    r"|Y[A-P][LR]\d{3}[CW].*"
)


@dataclass(frozen=True)
class GeneNames:
    """All the names of some genes. Each index has an entry for each gene, and ``""`` for a missing one."""

    index: pd.Index  #: ``var_names``, under which results store a gene
    ids: tuple[pd.Index, ...] = ()  #: other columns, of ids
    symbol_columns: tuple[pd.Index, ...] = ()  #: other columns, of symbols
    chosen: pd.Index | None = None  #: the column that the user named as ``gene_symbols``

    @classmethod
    def of_table(cls, var: pd.DataFrame, gene_symbols: str | None = None) -> "GeneNames":
        """Collect the names in the index and the usual columns of a table of genes."""
        index = as_text(var.index)
        if "_index" in var and _is_numbering(index):  # SeuratDisk's raw.var
            index = as_text(var["_index"])
        ids: list[pd.Index] = []
        symbols: list[pd.Index] = []
        for heading in sorted(var.columns, key=lambda name: ("symbol" not in str(name).lower(), str(name))):
            word = re.sub("[^a-z]", "", str(heading).lower())
            is_id = _ID_COLUMN.fullmatch(word)
            if is_id or _SYMBOL_COLUMN.fullmatch(word) or heading == "_index":
                names = as_text(var[heading])
                if _names_genes(names):
                    (ids if is_id or _are_ids(names) else symbols).append(names)
        chosen = None if gene_symbols is None else as_text(var[gene_symbols])
        return cls(index, tuple(ids), tuple(symbols), chosen)

    @classmethod
    def of(cls, names: "GeneNames | pd.DataFrame | Iterable[Any]") -> "GeneNames":
        """Accept a list of names, or a table such as ``var``."""
        if isinstance(names, GeneNames):
            return names
        return cls.of_table(names) if isinstance(names, pd.DataFrame) else cls(as_text(names))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "GeneNames":
        """The inverse of :meth:`to_arrays`."""
        ids = tuple(as_text(arrays[name]) for name in ("gene_ids",) if name in arrays)
        symbols = tuple(as_text(arrays[name]) for name in ("gene_symbols",) if name in arrays)
        return cls(as_text(arrays["gene_names"]), ids, symbols)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Each gene's name and, where they differ from it, its id and symbol, as any file can hold them."""
        others = {"gene_ids": self.id, "gene_symbols": self.symbol}
        names = {"gene_names": self.index} | {k: v for k, v in others.items() if not v.equals(self.index)}
        return {kind: values.to_numpy(dtype=object) for kind, values in names.items()}

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: np.ndarray) -> "GeneNames":
        return GeneNames(
            self.index[rows],
            tuple(names[rows] for names in self.ids),
            tuple(names[rows] for names in self.symbol_columns),
            None if self.chosen is None else self.chosen[rows],
        )

    def updated(self, others: "GeneNames", rows: np.ndarray) -> "GeneNames":
        """Give each gene the names of its row among ``others``. One whose row is -1 keeps its own."""

        def theirs(names: pd.Index) -> pd.Index:
            return names.append(as_text([""]))[rows]

        index = self.index.where(rows < 0, theirs(others.index))
        ids = (*map(theirs, others.ids), *self.ids)
        symbols = (*map(theirs, others.symbol_columns), *self.symbol_columns)
        chosen = self.chosen if others.chosen is None else self.shown.where(rows < 0, theirs(others.shown))
        return GeneNames(index, ids, symbols, chosen)

    @cached_property
    def shown(self) -> pd.Index:
        """What the user calls each gene: its entry in ``gene_symbols``, or else its ``var_names``."""
        return self._first_known([] if self.chosen is None else [self.chosen])

    @cached_property
    def id(self) -> pd.Index:
        """Each gene's id, preferably Ensembl's, or else the name that it has."""
        namings = [*self.ids, self.index]
        return self._first_known(sorted(namings, key=lambda names: not names.str.startswith("ENS").any()))

    @cached_property
    def symbol(self) -> pd.Index:
        """Each gene's symbol, or else the name that it has."""
        namings = [names for names in (self.chosen, *self.symbol_columns) if names is not None]
        return self._first_known([names for names in namings if not _are_ids(names)])

    @property
    def has_symbols(self) -> bool:
        """False if the genes are known by their ids alone."""
        return not _are_ids(self.symbol)

    @cached_property
    def namings(self) -> list[pd.Index]:
        """Every way to name the genes, the user's own first."""
        own = [] if self.chosen is None else [self.chosen]
        return [*own, self.index, *self.ids, *self.symbol_columns]

    def find(self, names: Iterable[Any]) -> np.ndarray:
        """Return the row of each name, or -1. Of genes that share a name, the first counts."""
        wanted = as_text(names)
        rows = np.full(len(wanted), -1)
        for ours, theirs in self._spellings(wanted):
            first = np.flatnonzero(~ours.duplicated() & (ours != ""))
            found = np.append(first, -1)[ours[first].get_indexer(theirs)]
            rows = np.where(rows < 0, found, rows)
        return rows

    def named(self, names: Iterable[Any]) -> np.ndarray:
        """Flag every gene that one of the names means, including all genes that share such a name."""
        wanted = as_text(names)
        flags = np.zeros(len(self), dtype=bool)
        waiting = np.asarray(wanted != "")
        for ours, theirs in self._spellings(wanted):
            flags |= ours.isin(theirs[waiting])
            waiting = waiting & ~theirs.isin(ours)
        return flags

    def locate(self, others: "GeneNames") -> np.ndarray:
        """Return the row of each gene of another data set, or -1. No row is given twice.

        Ids are tried before symbols, which can repeat. Plain numbers come last, since they may be no more
        than one file's own numbering, and count only if they agree with the genes that were paired by name.
        """
        if self.index.equals(others.index) and not _is_numbering(self.index):
            return np.arange(len(self))
        rows = np.full(len(others), -1)
        pairs = product(self._identifying, others._identifying)
        for ours, theirs in sorted(pairs, key=lambda pair: _are_numbers(pair[0])):
            paired = rows >= 0
            if _are_numbers(ours) and paired.any() and np.mean(ours[rows[paired]] == theirs[paired]) < 0.5:
                continue
            waiting = np.flatnonzero(~paired & (theirs != ""))
            free = np.setdiff1d(np.arange(len(self)), rows)
            rows[waiting] = np.append(free, -1)[rows_by_name(ours[free], theirs[waiting])]
        return rows

    @cached_property
    def _identifying(self) -> list[pd.Index]:
        """The namings that can pair genes with those of another data set. Row numbers are the last resort."""
        namings = [names for names in self.namings if not _is_numbering(names)] or [self.index]
        return [unversioned(names) for names in sorted(namings, key=lambda names: not _are_ids(names))]

    def _spellings(self, wanted: pd.Index) -> Iterable[tuple[pd.Index, pd.Index]]:
        """Pair each naming with the wanted names: as they are written, and then without versions."""
        yield from ((names, wanted) for names in self.namings)
        plain = unversioned(wanted)
        if plain.str.startswith("ENS").any():
            yield from ((unversioned(names), plain) for names in self.namings)

    def _first_known(self, namings: list[pd.Index]) -> pd.Index:
        names = self.index
        for better in reversed(namings):
            names = better.where(better != "", names)
        return names


def as_text(names: Iterable[Any]) -> pd.Index:
    """Turn names of any type into text. An integer id that pandas made a float is whole again."""

    def text(name: Any) -> str:
        if isinstance(name, str):
            return str(name)
        if isinstance(name, bytes):
            return name.decode()
        if isinstance(name, Iterable):
            raise InputError(
                "A list of genes holds another list.", remedy="Join them into one list of names."
            )
        if pd.isna(name):
            return ""
        return str(int(name) if isinstance(name, float | np.floating) and name % 1 == 0 else name)

    return pd.Index([text(name) for name in names], dtype=object)


def as_names(genes: Any) -> list[str]:
    """One name is a list of one, not of its letters. A set has no order of its own, so it is sorted."""
    if genes is None:
        return []
    names = as_text([genes] if isinstance(genes, str) or not isinstance(genes, Iterable) else genes).tolist()
    return sorted(names) if isinstance(genes, set | frozenset) else names


def rows_by_name(index: pd.Index, names: pd.Index) -> np.ndarray:
    """Where each name stands in ``index``, or -1. The k-th use of a name matches its k-th use."""

    def numbered(values: pd.Index) -> pd.MultiIndex:
        text = pd.Series(np.asarray(values, dtype=object))
        return pd.MultiIndex.from_arrays([text, text.groupby(text).cumcount()])

    if index.is_unique and names.is_unique:
        return index.get_indexer(names)
    return numbered(index).get_indexer(numbered(names))


def unversioned(names: pd.Index) -> pd.Index:
    """Strip the version from Ensembl ids."""
    return names.str.replace(_ENSEMBL_VERSION, r"\1", regex=True)


def _are_ids(names: pd.Index) -> bool:
    return _nearly_all_match(names, _ID)


def _are_numbers(names: pd.Index) -> bool:
    return _nearly_all_match(names, r"\d+")


def _nearly_all_match(names: pd.Index, pattern: str) -> bool:
    known = names[names != ""]
    some = known[evenly_spaced(len(known), 200)]
    return len(some) > 0 and bool(some.str.fullmatch(pattern).mean() > 0.9)


def _is_numbering(names: pd.Index) -> bool:
    """Whether the names only count the rows, from 0 as Python does or from 1 as R does."""
    if not len(names) or names[0] not in ("0", "1"):
        return False
    return names.equals(as_text(range(int(names[0]), int(names[0]) + len(names))))


def _names_genes(names: pd.Index) -> bool:
    """A column with a likely heading can still hold row numbers, a few repeated kinds, or descriptions."""
    known = names[names != ""]
    return (
        not _is_numbering(names)
        and known.nunique() > 0.25 * len(known)
        and known[:200].str.contains(" ").mean() < 0.5
    )
