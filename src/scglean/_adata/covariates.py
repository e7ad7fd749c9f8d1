"""Clinical variables of ``obs`` as numbers, in a coding that new samples can be given too."""

import logging
from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.tables import column
from scglean._calls.messages import Argument, InputError
from scglean._genes.names import as_text

logger = logging.getLogger(__name__)

#: A covariate that is missing in a larger share of the samples would be mostly made up.
_MAX_MISSING_SHARE = 0.2
#: A covariate of categories needs so many samples for each, on average.
_MIN_SAMPLES_PER_LEVEL = 4
#: A rarer category counts as missing, and has the mean 0. Its effect would be one patient's own values.
_MIN_LEVEL_SIZE = 3


def covariate_coding(adata: AnnData, names: Iterable[str], groupby: str) -> pd.DataFrame:
    """Return a row for each term: its ``column``, its ``level`` ("" for a number), ``mean`` and ``sd``."""
    terms = []
    for name in dict.fromkeys(names):
        values = column(adata.obs, name, "covariates", "obs")
        if name == groupby:
            raise InputError(Argument("covariates"), f" names {name!r}, which holds the labels themselves.")
        _check_missing(name, values)
        known = values.dropna()
        if known.nunique() < 2:
            raise InputError(f"The covariate {name!r} is the same in all samples.", remedy="Leave it out.")
        if _is_number(known):
            terms.append((name, "", float(known.mean()), float(known.std())))
            continue
        sizes = pd.Series(as_text(known)).value_counts().sort_index()
        if len(sizes) * _MIN_SAMPLES_PER_LEVEL > len(known):
            raise InputError(
                f"The covariate {name!r} has {len(sizes)} different values among {len(known)} samples.",
                remedy="If it is a measurement, store it as numbers. Otherwise join its rare categories.",
            )
        sizes[sizes < _MIN_LEVEL_SIZE] = 0
        terms += [(name, level, share, 0.5) for level, share in (sizes / sizes.sum()).items()]
    coding = pd.DataFrame(terms, columns=["column", "level", "mean", "sd"])
    return coding.astype({"mean": float, "sd": float}).rename(index=str)


def read_covariates(adata: AnnData, coding: pd.DataFrame) -> np.ndarray:
    """Return the (n_samples, n_terms) standardised terms. A missing value is the mean of the coding."""
    terms = np.zeros((adata.n_obs, len(coding)))
    for name, places in coding.groupby("column", observed=True).indices.items():
        own = coding.iloc[places]
        values = column(adata.obs, name, "covariates", "obs")
        is_known = values.notna().to_numpy()
        if not is_known.all():
            logger.info("Where %r is missing, the average of the training samples stands in.", name)
        numbers = _coded(name, values[is_known], list(own["level"]))
        means = own["mean"].to_numpy()
        is_rare = numbers[:, (means == 0) & (own["level"] != "").to_numpy()].any(axis=1, keepdims=True)
        terms[np.ix_(is_known, places)] = np.where(is_rare, 0, (numbers - means) / own["sd"].to_numpy())
    return terms


def _coded(name: str, known: pd.Series, levels: list[str]) -> np.ndarray:
    if levels == [""]:
        if len(known) and not (_is_number(known) and np.isfinite(known.to_numpy(dtype=float)).all()):
            raise InputError(f"The covariate {name!r} must hold finite numbers.")
        return known.to_numpy(dtype=float)[:, None]
    text = as_text(known)
    if len(unseen := text.difference(levels)):
        raise InputError(
            f"The covariate {name!r} has the value {unseen[0]!r}, but the model knows only {levels}.",
            remedy="Spell it as one of those, or leave it empty.",
        )
    return text.to_numpy()[:, None] == np.array(levels, dtype=object)


def _is_number(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


def _check_missing(name: str, values: pd.Series) -> None:
    if values.isna().mean() > _MAX_MISSING_SHARE:
        raise InputError(
            f"The covariate {name!r} is missing for {values.isna().sum()} of {len(values)} samples.",
            remedy="Leave it out, or drop those samples.",
        )
