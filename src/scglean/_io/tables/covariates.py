"""Numbers that describe a sample, such as an age or a field of view, and must never be taken for a gene."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from scglean._calls.messages import Argument, InputError
from scglean._genes.features import is_gene
from scglean._genes.names import GeneNames

#: Words of clinical sheets, Seurat's and scanpy's tables and imaging instruments. None is a gene's symbol.
_WORDS = frozenset(
    """age sex gender bmi weight height smoker smoking race ethnicity stage grade gleason ecog karnofsky mmse
    braak diagnosis disease status outcome response responder relapse recurrence survival event censored
    death dead alive followup os pfs dfs rfs time timepoint hour hours day days week weeks month months year
    years date visit dose treatment treated condition group class label cluster clusters leiden louvain type
    subtype celltype phenotype genotype case patient donor subject sample cohort site batch plate lane well
    replicate slide region fov cell barcode index entity rin pmi purity score scores size depth library
    libsize count counts reads umi umis ncount nfeature ngene numi genes features percent pct ident pseudotime
    doublet area volume centroid center centre umap tsne""".split()  # noqa: SIM905
)
#: Words that only qualify those.
_QUALIFIERS = frozenset(
    """id no nr num number n at of in to by per is has x y z px um mm cm kg mg yr yrs total overall free
    follow up last initial baseline local global tumor tumour nucleus rna mt mito ribo orig seurat feature
    gene point pack packs cycle phase s g2m log1p control""".split()  # noqa: SIM905
)
#: A hyphen joins, so that the worm's age-1 is one word, and so does a digit, for yeast's AGE1.
_WORD_BREAK = re.compile(r"[\s_.,:/()\[\]%]+|(?<=[a-z])(?=[A-Z])")
_EMBEDDING = re.compile(r"(?:X_)?(?:umap|t-?sne|pca?(?=_))_?\d", re.IGNORECASE)
_PLAIN_WORDS = r"(?!.*[-\d])(?:.*[a-z]{3}.*|[xyz])"
#: Ids that leave no room for a symbol: those of Ensembl, the model organisms and arrays.
_ID = r"(?:ENS[A-Z]*[GT]|FBgn|WBGene|ILMN_)\d+.*|\d+|.*_[as]t"
#: For each way to name genes: what most names then match, how many must, and what is out of place.
_CONVENTIONS = [
    (_ID, 3, rf"(?!(?:{_ID})$).*"),
    (r"[^a-z ]+", 3, _PLAIN_WORDS),
    (r"[A-Z\d]\S*", 3, rf"(?=[a-z]|.*[ _]){_PLAIN_WORDS}"),
    (r".*\d.*", 10, _PLAIN_WORDS),
]
#: With fewer samples, a gene's values can all be whole by chance.
_MIN_SAMPLES_FOR_VALUES = 8
_MAX_SAMPLES_CHECKED = 200
_MAX_NAMES_SHOWN = 20


def is_covariate(name: str) -> bool:
    """Tell whether a name is made of nothing but the words that people use for covariates."""
    words = _words(name)
    return bool(_EMBEDDING.fullmatch(name)) or bool(words & _WORDS and words <= _WORDS | _QUALIFIERS)


def _words(name: str) -> set[str]:
    return {word.casefold() for word in _WORD_BREAK.split(name) if word}


def require_clear_columns(
    names: pd.Index, values: np.ndarray, vouched: Iterable[str], file_name: str
) -> None:
    """Ask about columns whose names or values are unlike the rest, if most stand first or last."""
    is_odd = np.zeros(len(names), dtype=bool)
    for unlike in (_has_odd_name(names), _has_covariate_word(names), _has_odd_values(values)):
        # A trait that is as common among the genes in the middle is just theirs.
        if 2 * unlike.sum() < len(names) and 2 * _at_ends(unlike).sum() > unlike.sum():
            is_odd |= unlike
    is_odd &= is_gene(pd.DataFrame(index=names), GeneNames.of(names))
    unclear = names[is_odd & ~names.isin(list(vouched))].tolist()
    if unclear:
        raise InputError(
            f"In {file_name}, the columns {unclear[:_MAX_NAMES_SHOWN]} may not be genes.",
            remedy=(
                "Name each in ",
                Argument("annotations"),
                " if it describes the samples, or in ",
                Argument("gene_columns"),
                " if it is expression.",
            ),
        )


def _at_ends(flags: np.ndarray) -> np.ndarray:
    """Keep the flags that run unbroken from the first column or from the last."""
    return np.logical_and.accumulate(flags) | np.logical_and.accumulate(flags[::-1])[::-1]


def _flags(names: pd.Index, test: Callable[[str], object]) -> np.ndarray:
    return np.array([bool(test(name)) for name in names], dtype=bool)


def _has_odd_name(names: pd.Index) -> np.ndarray:
    for usual, min_names, odd in _CONVENTIONS:
        n_usual = _flags(names, re.compile(usual).fullmatch).sum()
        if n_usual >= min_names and 2 * n_usual > len(names):
            return _flags(names, re.compile(odd).fullmatch)
    return np.zeros(len(names), dtype=bool)


def _has_covariate_word(names: pd.Index) -> np.ndarray:
    return _flags(names, lambda name: _words(name) & _WORDS)


def _has_odd_values(values: np.ndarray) -> np.ndarray:
    """Flag the columns of whole numbers that vary. They stand out only among columns of fractions."""
    some = values[:_MAX_SAMPLES_CHECKED]
    is_whole = ((some == np.round(some)) | np.isnan(some)).all(axis=0)
    varies = np.fmax.reduce(some) > np.fmin.reduce(some)
    return is_whole & varies & (len(some) >= _MIN_SAMPLES_FOR_VALUES) & (is_whole.mean() < 0.5)
