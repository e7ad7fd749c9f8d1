"""The columns of ``obs`` that say which donor, sample or condition a cell comes from."""

import logging
import re
from collections.abc import Iterable
from types import EllipsisType
from typing import TypeAlias

import pandas as pd
from anndata import AnnData

from scglean._adata.tables import column
from scglean._calls.messages import (
    Argument,
    InputError,
)
from scglean._genes.names import as_names

#: Columns of ``obs`` by name, None for no columns, or ``...`` for those that their names give away.
SampleKeys: TypeAlias = str | Iterable[str] | EllipsisType | None

#: A column of fractions, such as hours or doses, is taken as a continuous measure above this many values.
MAX_FRACTIONAL_LEVELS = 20


def _any_word(words: str) -> re.Pattern[str]:
    """A pattern for any of these words, alone or run together with an ending, as in ``sampleids``."""
    return re.compile(
        rf"\b(?:{'|'.join(words.split())})(?:id|name|num|number|no|label|type|group)?(?:e?s)?\b"
    )


#: The patterns are searched in :func:`words_of` a column's name. This one is for individuals and samples.
DONOR_WORDS = _any_word(
    r"donor patient subject subj individual indiv ind participant person volunteer mouse mice rat animal "
    r"embryo sample biosample specimen biopsy biopsies orig\s?ident replicate rep"
)
#: These are for what was processed together.
BATCH_WORDS = _any_word(
    "batch run plate channel library libraries lane pool hashtag hto hash dataset study studies experiment"
)
#: These are for what a donor or a sample is, or has undergone.
CONDITION_WORDS = _any_word(
    r"sex gender male female condition cond experimental treatment treated stim stimulation stimulated "
    r"stimulus stimuli genotype geno strain mutant mutation disease diagnosis diagnoses dx cohort case "
    r"control infection infected drug dose perturbation perturbed pert guide grna sgrna sg\srna g\srna "
    r"crispr target\s?gene gene\s?target knock\s?out knock\s?down ko cell\s?line time\s?point ^time$ "
    r"day dpi visit diet"
)
#: A column whose name could mean anything holds conditions if one of its levels is called so.
_VAGUE_WORDS = _any_word("group grp arm status state class category label type tissue phenotype")
_CONTROL_LEVELS = _any_word(
    r"control ctrl ctl wt wild\s?type ko knock\s?out untreated vehicle dmso mock sham healthy normal "
    r"male female"
)
#: A name with one of these words is that of clusters, cell types or a measurement, whatever else it holds.
OTHER_WORDS = _any_word(
    r"\w*cluster\w* clust leiden louvain kmeans snn res fssc metacell niche "
    r"cell\s?(?:type|class|state|label|group|identity|ontology) subclass lineage "
    r"score prob probability confidence entropy count umi size depth total pct percent frac fraction "
    r"^n ^num age"
)
_NEGATIVE_CLASS = re.compile(
    r"^non|\b(?:no|not|neg|negative|false|control|controls|ctrl|ctl|healthy|normal|benign|well|wt|untreated)\b"
)
#: Further names of a person's id, as clinical tables have them.
_PERSON_ID = re.compile(
    r"\b(?:case\s?(?:submitter\s)?(?:id|no|number|barcode)|u?subjid|pt\s?id|pat\s?id|pid|mrn)\b"
)
#: With one of these, a name such as ``sample_type`` says what the unit is, and not which one.
_ATTRIBUTE_WORDS = re.compile(
    r"(?:type|group|label|status|state|class|category|kind|source|site|origin|tissue|stage|grade|outcome|"
    r"response|date|year|batch|cent(?:er|re))s?\b"
)


def words_of(name: object) -> str:
    """A column's name as lower-case words: ``sampleName``, ``Sample_ID`` and ``orig.ident`` each have two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", str(name))
    return " ".join(re.findall("[a-z]+", spaced.lower()))


def is_named(name: object, *patterns: re.Pattern[str]) -> bool:
    """Whether a column's name has a word of one of the patterns, and none of :data:`OTHER_WORDS`."""
    words = words_of(name)
    return any(pattern.search(words) for pattern in patterns) and not OTHER_WORDS.search(words)


def names_units(name: object) -> bool:
    """Whether a column's name says that it holds the ids of patients, donors or samples."""
    words = words_of(name)
    if _PERSON_ID.search(words):
        return True
    return is_named(name, DONOR_WORDS) and not (
        _ATTRIBUTE_WORDS.search(words) or CONDITION_WORDS.search(words)
    )


def is_measure_of_cells(name: object) -> bool:
    """Whether a column's name is that of clusters, cell types or something computed from the matrix."""
    return bool(OTHER_WORDS.search(re.sub(r"\bage\b|\bsize\b|\bscore\b", "", words_of(name))))


def find_columns(adata: AnnData, *patterns: re.Pattern[str]) -> list[str]:
    """The columns of ``obs``, sorted by name, that are named so and divide the cells into groups."""
    names = pd.Index(list(adata.obs.columns)).drop_duplicates(keep=False)
    named = sorted(name for name in names if is_named(name, *patterns))
    return [name for name in named if _groups_cells(column(adata.obs, name, "column", "obs"))]


def read_samples(adata: AnnData, sample_keys: SampleKeys, batch_key: str | None) -> dict[str, pd.Series]:
    """The columns of donors, samples and conditions, with that of the batches among them."""
    if sample_keys is ...:
        names = find_columns(adata, DONOR_WORDS, BATCH_WORDS, CONDITION_WORDS)
        names += [name for name in find_columns(adata, _VAGUE_WORDS) if _has_a_control(adata, name)]
    else:
        names = [] if sample_keys is None else as_names(sample_keys)
    if batch_key is not None:
        names.append(batch_key)
    samples = {name: column(adata.obs, name, "sample_keys", "obs") for name in sorted(set(names))}
    for name, labels in samples.items():
        if name != batch_key and not _groups_cells(labels):
            raise InputError(
                f"obs[{name!r}] has {labels.nunique()} values for {len(labels)} cells, so it does not "
                "group them.",
                remedy=("Pass columns of donors, samples or conditions as ", Argument("sample_keys"), "."),
            )
    if samples:
        logging.getLogger(__name__).info(
            "A gene that a level of the obs columns %s lacks is not filled in there.", list(samples)
        )
    return samples


def is_control(level: str) -> bool:
    """Whether a class's name is one that controls go by, such as "healthy", "no_TB" or "0"."""
    return level == "0" or bool(_NEGATIVE_CLASS.search(words_of(level)))


def holds_conditions(adata: AnnData, name: str) -> bool:
    """Whether a column is one of diagnoses, treatments or the like, by its name or by a level of controls."""
    is_vague = not OTHER_WORDS.search(words_of(name))
    return is_named(name, CONDITION_WORDS) or (is_vague and _has_a_control(adata, name))


def _has_a_control(adata: AnnData, name: str) -> bool:
    levels = column(adata.obs, name, "column", "obs").dropna().unique()
    return any(_CONTROL_LEVELS.fullmatch(words_of(level)) for level in levels)


def _groups_cells(labels: pd.Series) -> bool:
    """False for a constant, a continuous measure, and an id of each cell."""
    known = labels.dropna()
    n_levels = (known.astype(str) if known.dtype == object else known).nunique()
    if pd.api.types.is_float_dtype(known) and (known % 1 != 0).any() and n_levels > MAX_FRACTIONAL_LEVELS:
        return False
    constant = n_levels == 0 or (n_levels == 1 and len(known) == len(labels))
    return not constant and n_levels <= len(labels) / 2
