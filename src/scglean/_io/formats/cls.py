"""The CLS file of GSEA and GenePattern, which has no ids: its labels are in the order of the samples."""

import re
from itertools import islice

import pandas as pd

from scglean._calls.messages import InputError
from scglean._io.tables.files import TableFile

#: A file of profiles has two lines for each.
_MAX_LINES = 2001


def read_classes(file: TableFile) -> pd.DataFrame:
    """Return a row for each sample, with the column ``class`` or one for each numeric profile."""
    lines = [words for line in islice(file.lines(), _MAX_LINES) if (words := _words(line))]
    if lines and lines[0] == ["#numeric"]:
        return _profiles(lines[1:], file.name)
    if len(lines) < 3 or len(lines[0]) < 2 or not re.fullmatch(r"\d{1,9} \d{1,9}", " ".join(lines[0][:2])):
        raise InputError(
            f"{file.name} is not a CLS file.",
            remedy="Write three lines, such as '4 2 1', '# ALL AML' and 'ALL ALL AML AML'.",
        )
    n_samples = int(lines[0][0])
    n_classes = int(lines[0][1])
    names = _heading(lines[1])
    labels = [label for line in lines[2:] for label in line]
    if len(labels) != n_samples or len(names) != n_classes or len(set(labels)) > n_classes:
        raise InputError(
            f"{file.name} declares {n_samples} samples of {n_classes} classes, but names {len(names)} "
            f"classes, and has {len(labels)} labels of {len(set(labels))} kinds.",
            remedy="Correct it. A class's name cannot have a space.",
        )
    return pd.DataFrame({"class": _named(labels, names, file.name)})


def _words(line: str) -> list[str]:
    """Split at spaces and tabs, and at what a spreadsheet adds."""
    return re.findall(r'[^\s;"]+', line if ";" in line else line.replace(",", " "))


def _heading(words: list[str]) -> list[str]:
    return " ".join(words).removeprefix("#").split()


def _named(labels: list[str], names: list[str], file_name: str) -> list[str]:
    """Turn labels into classes. GSEA pairs them in order of appearance, and GenePattern by their number."""
    if set(labels) <= set(names):
        return labels
    kinds = list(dict.fromkeys(labels))
    by_order = dict(zip(kinds, names, strict=False))
    first_number = int("0" not in kinds)
    by_number = {str(number): name for number, name in enumerate(names, start=first_number)}
    by_spelling = {name.casefold(): name for name in names}
    for label, name in by_order.items():
        other = by_number.get(label, by_spelling.get(label.casefold(), name))
        if other != name:
            raise InputError(
                f"In {file_name}, the label {label!r} could mean {name!r}, by the order in which the labels "
                f"appear, or {other!r}.",
                remedy="Write the classes' names in place of the labels.",
            )
    return [by_order[label] for label in labels]


def _profiles(lines: list[list[str]], file_name: str) -> pd.DataFrame:
    names = [" ".join(_heading(words)) for words in lines[::2]]
    profiles = lines[1::2]
    if len(names) != len(profiles) or len({len(profile) for profile in profiles}) != 1:
        raise InputError(
            f"{file_name} must have, for each profile, a line with its name and one of its values."
        )
    return pd.DataFrame(dict(zip(names, profiles, strict=True)))
