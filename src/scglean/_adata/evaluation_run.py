"""One call of ``evaluate``, from its arguments to what it stores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from scglean._adata.selectors import SelectorReader
from scglean._adata.source import Source
from scglean._adata.study import Planner
from scglean._calls.arguments import seeded
from scglean._scale.preparation import STEPS
from scglean.estimators.evaluation.classifiers import resolve_classifier
from scglean.estimators.evaluation.cross_validation import Scoring, cross_validate
from scglean.estimators.evaluation.other_columns import allowing_for_columns
from scglean.estimators.evaluation.selectors import are_panels, on_equal_terms
from scglean.estimators.evaluation.tables import tabulate


@dataclass(frozen=True)
class EvaluationRun:
    """The arguments of ``evaluate`` that say how genes are scored."""

    planner: Planner
    equal_depth: bool
    classifier: Any
    evidence: bool
    depths: Sequence[float]
    prepare: str
    random_state: int | None

    def result(
        self,
        source: Source,
        selectors: Any,
        panels: Any,
        n_genes: int | Iterable[int] | None,
        independent: list[str],
        *,
        progress: bool,
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Cross-validate the selectors and panels. Return the ``params`` and the rest of ``uns``."""
        rng = seeded(self.random_state)
        classifier = resolve_classifier(self.classifier, int(rng.integers(2**31)))
        scoring = Scoring(classifier, self.evidence, sorted(self.depths, reverse=True))
        with source.explaining("evaluate"):
            plan = self.planner.plan(source, self.prepare, rng)
        study = plan.study
        design = study.design
        reader = SelectorReader(source, study, self.planner.groupby, self.prepare, independent)
        competitors = reader.read(selectors, panels, n_genes)
        if not are_panels(competitors, len(design.classes.names)):
            study = study.for_biomarkers(equal_depth=self.equal_depth)
        if study.values is not plan.study.values:
            competitors = on_equal_terms(competitors, plan.study.values)

        results = cross_validate(study, competitors, scoring, rng, progress=progress)
        names = source.names.to_numpy(dtype=object)
        tables = tabulate(plan.comparison, competitors, results, scoring.depths, names)
        tables["selectors"] = reader.with_origins(tables["selectors"])
        columns = self.planner.other_columns(source.adata, design.rows)
        tables |= allowing_for_columns(
            columns, study, plan.comparison, competitors, results, scoring, progress=progress
        )
        params = self.planner.params | {
            "equal_depth": self.equal_depth,
            "n_folds": design.n_folds,
            "n_repeats": design.n_repeats,
            "classifier": str(self.classifier),
            "evidence": self.evidence,
            "depths": scoring.depths,
            "prepare": self.prepare,
            "max_cells": self.planner.max_cells,
            "random_state": self.random_state,
        }
        uns = {
            "preparation": STEPS[study.preparation],
            "n_samples": len(design.rows),
            "has_signature": any(selector.own_model is not None for selector in competitors),
        }
        return params, uns | plan.record(study) | tables
