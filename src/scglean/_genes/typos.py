"""Tell a mistyped name from a real gene that the data happen to lack.

One keystroke is weak evidence. Of 9,468 human genes that a blood sample lacked, 58% were one
keystroke from a gene that it had. Under 2% were one slip away (two neighbours swapped, or a letter
doubled), and 6% were one other keystroke from a single gene that is not their sibling. So each kind
of likeness counts only in a list that lacks too few names for chance to explain it.
"""

import re
from collections import Counter
from difflib import get_close_matches
from string import ascii_uppercase, digits

import numpy as np

from scglean._genes.families import FAMILIES, in_family
from scglean._genes.names import GeneNames

#: The most names that a list may lack for a slip, and for another keystroke, to count as a typo.
_MAX_LACKING_FOR_SLIP = 20
_MAX_LACKING_FOR_KEYSTROKE = 2
#: Nearly every name of three letters is a keystroke from some gene.
_MIN_LENGTH = 4
_ABBREVIATIONS = {"mt": "mitochondrial", "rp": "ribosomal", "hb": "haemoglobin"}


def find_typo(lacking: list[str], genes: GeneNames, listed: np.ndarray) -> tuple[str, str] | None:
    """Return the first of the ``lacking`` names that seems mistyped, and what it was meant to be.

    A likeness to a gene that is flagged in ``listed`` is harmless, since the list has that gene too.
    """
    for name in lacking:
        if family := _meant_family(name):
            return name, family
    known = {_plain(name): name for naming in genes[~listed].namings for name in naming.tolist() if name}
    for name in lacking:
        if _plain(name) in known:
            return name, known[_plain(name)]
    # A member of a family, an Ensembl id and a number are real names, however near to another.
    is_real = in_family(GeneNames.of(lacking), *FAMILIES)
    doubtful = [
        name
        for name, real in zip(lacking, is_real, strict=True)
        if not real and not re.fullmatch(r"(ENS[A-Z]+)?[\d.]+", name)
    ]
    if len(lacking) > _MAX_LACKING_FOR_SLIP:
        return None
    n_with_stem = Counter(map(_stem, known))
    for name in doubtful:
        typed = _plain(name)
        if len(typed) < _MIN_LENGTH:
            continue
        near = _slips(typed) & known.keys()
        if not near and len(lacking) <= _MAX_LACKING_FOR_KEYSTROKE and n_with_stem[_stem(typed)] < 2:
            near = {other for other in _keystrokes(typed) & known.keys() if not _are_siblings(typed, other)}
        if len(near) == 1:
            return name, known[near.pop()]
    return None


def _meant_family(name: str) -> str | None:
    word = name.lower()
    if word in _ABBREVIATIONS:
        return _ABBREVIATIONS[word]
    begun = [family for family in FAMILIES if len(word) >= 4 and family.startswith(word)]
    return next(iter(begun or get_close_matches(word, FAMILIES, cutoff=0.8)), None)


def _plain(name: str) -> str:
    """The name without letter case and spaces, and with one mark for R's dot, a hyphen and an underscore."""
    return re.sub(r"[._]", "-", name.strip().upper())


def _stem(name: str) -> str:
    """What the members of a numbered series share, such as the KRT of KRT7 and KRT18."""
    return re.sub(r"\d.*", "0", name)


def _slips(name: str) -> set[str]:
    places = [i for i in range(len(name) - 1) if not name[i : i + 2].isdigit()]
    swapped = {name[:i] + name[i + 1] + name[i] + name[i + 2 :] for i in places}
    undoubled = {name[:i] + name[i + 1 :] for i in places if name[i] == name[i + 1]}
    return swapped | undoubled


def _keystrokes(name: str) -> set[str]:
    """Every name that is one deletion, insertion or substitution away."""
    keys = ["", "-", *ascii_uppercase, *digits]
    return {
        name[:i] + key + name[i + skip :] for i in range(len(name) + 1) for key in keys for skip in (0, 1)
    }


def _are_siblings(name: str, other: str) -> bool:
    """Genes of one family differ in their last letter, or in their last digit."""
    return name[:-1] == other[:-1] and name[-1].isdigit() == other[-1].isdigit()
