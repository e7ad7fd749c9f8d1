"""Faults in a matrix, which the AnnData layer retells with the user's own names."""


class MatrixError(ValueError):
    """A matrix that a method cannot use. ``problem`` continues a sentence about the matrix."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"X {self.problem}."


class NotCountsError(MatrixError):
    """Transformed values where counts are needed."""

    def __str__(self) -> str:
        return f"Raw counts are needed, but X {self.problem}. If they are counts, pass check_counts=False."


class EntryError(MatrixError):
    """A value that cannot be an expression level, and the first place where one stands."""

    def __init__(self, problem: str, row: int, column: int) -> None:
        super().__init__(problem)
        self.args = (problem, row, column)
        self.row, self.column = row, column

    def __str__(self) -> str:
        return f"X {self.problem}, first in row {self.row}, column {self.column}."


class MixedScaleError(MatrixError):
    """Rows on different scales, with the first row that was seen of each."""

    def __init__(self, kinds: list[str], rows: list[int]) -> None:
        super().__init__("is on two scales")
        self.args = (kinds, rows)
        self.kinds = kinds
        self.rows = rows

    def describe(self, one: str, other: str) -> str:
        """Continue a sentence about the matrix, with these names for the two rows."""
        return (
            f"mixes two scales: some rows hold {self.kinds[0]}, such as {one}, and others {self.kinds[1]}, "
            f"such as {other}. Data sets were probably joined after only some had been transformed. Join "
            "them on one scale, preferably as raw counts."
        )

    def __str__(self) -> str:
        return f"X {self.describe(*(f'row {row}' for row in self.rows))}"


class GeneError(MatrixError):
    """A gene that cannot serve as it was asked to. ``problem`` continues a sentence about the gene."""

    def __init__(self, problem: str, column: int) -> None:
        super().__init__(problem)
        self.args = (problem, column)
        self.column = column

    def __str__(self) -> str:
        return f"The gene in column {self.column} {self.problem}."
