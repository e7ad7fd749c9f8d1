"""A fitted signature. It holds means over samples, and nothing of any one of them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from scglean.estimators.signature.adjustment import Adjustment
from scglean.estimators.signature.discriminant import Discriminant
from scglean.estimators.signature.normalisation import normalise


@dataclass(frozen=True)
class Scale:
    """How a sample's values are put on the model's scale."""

    reference: np.ndarray  #: the columns of the reference genes; none if the data had too few genes
    quantiles: np.ndarray
    preparation: str  #: the key of ``STEPS`` that the training values needed
    zeros_are_missing: bool

    def __call__(self, values: np.ndarray, reference_values: np.ndarray) -> np.ndarray:
        """Normalise each row by itself. Without reference genes, the values are at most logged."""
        if self.zeros_are_missing:
            values = np.where(values == 0, np.nan, values)
            reference_values = np.where(reference_values == 0, np.nan, reference_values)
        if len(self.reference):
            return normalise(values, reference_values, self.quantiles)
        return values if self.preparation == "none" else np.arcsinh(values)


@dataclass(frozen=True)
class Typical:
    """What the training samples looked like."""

    sd: np.ndarray  #: of each gene of the signature, within a class
    total_sd: np.ndarray  #: the same over all classes
    reference_means: np.ndarray
    reference_sd: np.ndarray

    @classmethod
    def fit(cls, adjusted: np.ndarray, class_means: np.ndarray, reference: np.ndarray) -> "Typical":
        """Take the signature's adjusted values, each sample's class means, and the reference values."""
        return cls(
            _floored((adjusted - class_means).std(axis=0)),
            _floored(adjusted.std(axis=0)),
            reference.mean(axis=0),
            _floored(reference.std(axis=0)),
        )


def _floored(sd: np.ndarray) -> np.ndarray:
    """A gene that happened to vary little must not make every new sample look foreign."""
    return np.maximum(sd, max(np.median(sd) / 2, 1e-6)) if len(sd) else sd


@dataclass(frozen=True)
class Model:
    """All that is needed to score a sample."""

    genes: np.ndarray  #: the columns of the signature, best first
    scale: Scale
    adjustment: Adjustment
    discriminant: Discriminant  #: calibrated
    covariate_model: np.ndarray
    typical: Typical

    @property
    def columns(self) -> np.ndarray:
        """The genes that it reads: the signature's, and then the reference genes."""
        return np.concatenate([self.genes, self.scale.reference])

    def to_arrays(self) -> dict[str, Any]:
        """Return plain arrays, in which a gene is its place in :attr:`columns`."""
        parts = {name: getattr(self, name) for name in ("scale", "adjustment", "discriminant", "typical")}
        arrays: dict[str, Any] = {
            name: {field.name: _rounded(getattr(part, field.name)) for field in fields(part)}
            for name, part in parts.items()
        }
        del arrays["scale"]["reference"]
        return arrays | {"covariate_model": _rounded(self.covariate_model)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Model":
        """The inverse of :meth:`to_arrays`, which also takes lists for arrays."""

        def numbers(part: str) -> dict[str, np.ndarray]:
            return {name: np.asarray(value, dtype=np.float64) for name, value in arrays[part].items()}

        discriminant = Discriminant(**numbers("discriminant"))
        n_genes = discriminant.means.shape[1]
        scale = arrays["scale"]
        quantiles = np.asarray(scale["quantiles"], dtype=np.float64)
        reference = n_genes + np.arange(len(quantiles))
        adjustment = numbers("adjustment")
        for name in ("levels", "slopes"):  # an empty list has lost its shape
            adjustment[name] = adjustment[name].reshape(-1, n_genes)
        return cls(
            np.arange(n_genes),
            Scale(reference, quantiles, str(scale["preparation"]), bool(scale["zeros_are_missing"])),
            Adjustment(**adjustment),
            discriminant,
            np.asarray(arrays["covariate_model"], dtype=np.float64),
            Typical(**numbers("typical")),
        )


def _rounded(value: Any) -> Any:
    """Keep six digits, so that a model is the same in ``uns`` and in a file of text."""
    if not isinstance(value, np.ndarray):
        return value
    return np.array([float(f"{number:.6g}") for number in value.ravel()]).reshape(value.shape)
