"""Faults in a matrix. An estimator knows rows and columns; ``_adata`` retells them with the user's names."""

from collections.abc import Callable

from scglean._calls.messages import InputError, Part, Parts, Suggestion


class MatrixError(InputError):
    """A matrix that a method cannot use. ``fault`` continues a sentence that starts with the matrix."""

    def __init__(self, fault: str, remedy: Parts = ()) -> None:
        self.fault = fault
        super().__init__(*self.describe("X", "row {}".format, "column {}".format), remedy=remedy)

    def describe(
        self, matrix: Part, row: Callable[[int], str], column: Callable[[int], str]
    ) -> tuple[Part, ...]:
        """State the problem with these names for the matrix, its rows and its columns."""
        return matrix, f" {self.fault}."

    def __reduce__(self) -> tuple:
        return type(self).__new__, (type(self),), self.__dict__  # so that a worker can send any subclass


class NotCountsError(MatrixError):
    """Transformed values where counts are needed."""

    def __init__(self, fault: str) -> None:
        super().__init__(fault, ("If they are counts, pass ", Suggestion("check_counts", False), "."))

    def describe(
        self, matrix: Part, row: Callable[[int], str], column: Callable[[int], str]
    ) -> tuple[Part, ...]:
        return "Raw counts are needed, but ", matrix, f" {self.fault}."


class EntryError(MatrixError):
    """A value that cannot be an expression level, and the first place where one stands."""

    def __init__(self, fault: str, row: int, column: int) -> None:
        self.row = row
        self.column = column
        super().__init__(fault, "Repair or drop them.")

    def describe(
        self, matrix: Part, row: Callable[[int], str], column: Callable[[int], str]
    ) -> tuple[Part, ...]:
        return matrix, f" {self.fault}, first at {row(self.row)}, {column(self.column)}."


class MixedScaleError(MatrixError):
    """Rows on different scales, with the first row that was seen of each."""

    def __init__(self, first_rows: dict[str, int]) -> None:
        self.first_rows = first_rows
        remedy = (
            "Data sets were probably joined after only some had been transformed. Join them on one scale, "
            "preferably as raw counts."
        )
        super().__init__("mixes two scales", remedy)

    def describe(
        self, matrix: Part, row: Callable[[int], str], column: Callable[[int], str]
    ) -> tuple[Part, ...]:
        kinds = [f"{scale}, such as {row(first)}" for scale, first in self.first_rows.items()]
        return matrix, f" {self.fault}: some rows hold {kinds[0]}, and others {kinds[1]}."


class GeneError(MatrixError):
    """A gene that cannot serve as it was asked to. ``fault`` continues a sentence that starts with it."""

    def __init__(self, fault: str, column: int, remedy: Parts = ()) -> None:
        self.column = column
        super().__init__(fault, remedy)

    def describe(
        self, matrix: Part, row: Callable[[int], str], column: Callable[[int], str]
    ) -> tuple[Part, ...]:
        return "In ", matrix, f", {column(self.column)} {self.fault}."
