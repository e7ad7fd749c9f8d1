"""What the report says of the things that an evaluation allowed for: units, sites, covariates and depth."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from scglean._report.parts import Table, counted, listed
from scglean.estimators.evaluation.other_columns import HELD_OUT

_CHANCE_AUC = 0.5
#: A second figure that beats chance and is no further below the first one's interval needs no caution.
_MAX_QUIET_FALL = 0.1


@dataclass(frozen=True)
class Allowances:
    """An evaluation's side tables, for one selector at one length."""

    result: Mapping[str, Any]
    selector: str
    n_genes: int
    groupby: str

    @property
    def condition(self) -> str:
        """Words for the main figure that say which samples were compared."""
        within = self.result.get("compared_within", ())
        clauses = [f"within each {listed(within)}"] if len(within) else []
        if len(self._covariates):
            clauses.append(f"allowing for {listed(self._covariates)}")
        return f", {' and '.join(clauses)}" if clauses else ""

    @property
    def gain(self) -> str:
        """The sentence on what the genes add to the covariates, if there are any."""
        return "".join(
            f"The genes change the AUC of {listed(self._covariates)} alone by {row['gain']:+.2f} "
            f"(95% interval {row['gain_low']:+.2f} to {row['gain_high']:+.2f}), "
            f"from {row['covariates_auc']:.2f} to {row['auc']:.2f}."
            for _, row in self._rows("gain").iterrows()
        )

    @property
    def other_figures(self) -> list[str]:
        """A sentence for each other column that goes with the labels, with both figures."""
        return column_figures(self._other_columns, self._rows("scores")["auc"].iloc[0], self.groupby)

    @property
    def worries(self) -> list[str]:
        """Name the columns that explain the score away, and genes that add nothing to the covariates."""
        worries = column_worries(self._other_columns, self._rows("scores")["auc_low"].iloc[0])
        if (self._rows("gain").get("gain_low", pd.Series(dtype=float)) <= 0).any():
            worries.append(f"The genes are not shown to add anything to {listed(self._covariates)}.")
        return worries

    @property
    def notes(self) -> list[str]:
        """Say what was done unasked."""
        notes = []
        if n_copies := self.result.get("n_copies", 0):
            notes.append(f"{counted(n_copies, 'sample')} repeated another, and was held out with it.")
        if self.result.get("is_thinned", False):
            notes.append("The classes differ in sequencing depth, so counts were thinned until they did not.")
        if self.result.get("is_adjusted", False):
            notes.append("The classifier and the baselines read the genes after the same adjustment.")
        return notes

    @property
    def tables(self) -> list[Table]:
        """The scores of each cohort or site."""
        cohorts = self._rows("cohorts")
        return [cohort_table(cohorts, str(self.result["compared_within"][0]))] if len(cohorts) else []

    @property
    def _covariates(self) -> list[str]:
        return list(self.result["params"].get("covariates", ()))

    @property
    def _other_columns(self) -> pd.DataFrame:
        table = self.result.get("columns", pd.DataFrame(columns=["selector", "auc"]))
        return table[table["selector"] == self.selector].dropna(subset="auc")

    def _rows(self, name: str) -> pd.DataFrame:
        table = self.result.get(name, pd.DataFrame(columns=["selector", "n_genes"]))
        return table[(table["selector"] == self.selector) & (table["n_genes"] == self.n_genes)]


def column_figures(columns: pd.DataFrame, overall: float, groupby: str) -> list[str]:
    """Return a sentence for each row of a table ``columns``, with the ``overall`` AUC beside its own."""
    sentences = []
    for row in columns.itertuples():
        how = f"with each {row.column} held out whole" if row.how == HELD_OUT else "within its levels"
        relation = "nests within" if row.how == HELD_OUT else "predicts"
        sentences.append(
            f"{row.column} {relation} {groupby}: the AUC is {overall:.2f} over all, and "
            f"{row.auc:.2f} ({row.auc_low:.2f} to {row.auc_high:.2f}) {how}."
        )
    return sentences


def column_worries(columns: pd.DataFrame, lowest: float) -> list[str]:
    """Name the columns that take the AUC well below ``lowest``, the end of its interval over all."""
    worries = []
    for row in columns.itertuples():
        if row.auc >= lowest or (row.auc_low > _CHANCE_AUC and row.auc > lowest - _MAX_QUIET_FALL):
            continue
        if row.how == HELD_OUT:
            worries.append(
                f"Samples of one {row.column} were both trained on and scored. Unless {row.column} holds "
                f"subtypes, the AUC to quote is {row.auc:.2f}: split the folds by {row.column}."
            )
        else:
            worries.append(
                f"Within the levels of {row.column} the AUC falls to {row.auc:.2f}. Unless that is a "
                "part of the condition itself, select again with it as a batch or a covariate."
            )
    return worries


def cohort_table(cohorts: pd.DataFrame, heading: str) -> Table:
    """Format the scores of each cohort or site."""
    columns = {
        heading: cohorts["cohort"].array,
        "samples": cohorts["n_samples"].array,
        "AUC": with_intervals(cohorts, "auc", ".2f"),
        "balanced accuracy": cohorts["balanced_accuracy"].array,
    }
    return Table.of("Results by cohort. One with a single class has no AUC.", pd.DataFrame(columns))


def held_out_whole(result: Mapping[str, Any]) -> list[str]:
    """Return the columns whose groups no fold split."""
    split_by = result["params"].get("split_by")
    return list(result.get("held_out_whole", [] if split_by is None else [split_by]))


def with_intervals(scores: pd.DataFrame, name: str, spec: str) -> list[str]:
    """Format a column as "0.91 (0.88 to 0.94)". A cell is empty if any of the three is missing."""
    cells = []
    for value, low, high in scores[[name, f"{name}_low", f"{name}_high"]].to_numpy():
        is_missing = pd.isna([value, low, high]).any()
        cells.append("" if is_missing else f"{value:{spec}} ({low:{spec}} to {high:{spec}})")
    return cells
