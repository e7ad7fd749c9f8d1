"""One call of ``signature``, from its arguments to what it stores."""

from dataclasses import dataclass, fields
from typing import Any

from scglean._adata.gene_arguments import MaskVar, read_candidates
from scglean._adata.preselection import ALL_GENES, LuckCheck, n_screened
from scglean._adata.signature import positive_class
from scglean._adata.signature_results import named_signature, training_result
from scglean._adata.source import Source
from scglean._adata.study import Planner
from scglean._calls.arguments import seeded
from scglean.estimators.evaluation.other_columns import within_columns
from scglean.estimators.evaluation.signatures import train_signature


@dataclass(frozen=True)
class SignatureRun:
    """The arguments of ``signature`` that say how it is trained."""

    planner: Planner
    n_genes: int | None
    positive: str | int | None
    threshold: float
    mask_var: MaskVar
    exclude: list[str]
    prepare: str
    log_base: float | None
    device: str
    random_state: int | None

    @property
    def params(self) -> dict[str, Any]:
        """What a result records of them."""
        own = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "planner"}
        return self.planner.params | own

    def result(self, source: Source, independent: list[str], key: str) -> dict[str, Any]:
        """Train the signature, and return the arguments of ``write_selection`` that hold it."""
        planner = self.planner
        allowed = read_candidates(source, self.mask_var, self.exclude)
        rng = seeded(self.random_state)
        prepare = "none" if self.log_base is not None and self.prepare == "auto" else self.prepare
        with source.explaining("signature"):
            plan = planner.plan(source, prepare, rng)
            design = plan.study.design
            positive = positive_class(design.classes.names, self.positive, self.threshold)
            if ALL_GENES not in independent:
                LuckCheck(source, plan.study, planner.groupby).refuse_candidates(allowed, key)
            study = plan.study.for_biomarkers(equal_depth=True)
            training = train_signature(study.whole, allowed, self.n_genes, planner.n_folds, self.device, rng)
            signature = named_signature(training, source, plan, planner.batch_key, positive, self.threshold)
            result = training_result(training, signature, source, plan, study, self.log_base, key)
        columns = planner.other_columns(source.adata, design.rows)
        result["uns"] |= within_columns(columns, plan.comparison.across_risks(), training.probabilities)
        result["uns"]["n_screened"] = n_screened(source, planner.groupby)
        return result
