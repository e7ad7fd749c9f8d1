"""Gene families that follow a sample's handling or its donor more than its biology."""

from itertools import compress

import numpy as np
import pandas as pd

from scglean._genes.names import GeneNames

#: Patterns of human and mouse symbols, in either letter case. R writes "." for "-", and FlyBase ":".
FAMILIES = {
    "mitochondrial": r"MT[-.:_].+|ND[1-6]|ND4L|COX[1-3]|CYTB|ATP[68]",  # NCBI leaves the prefix out
    "ribosomal": r"RP[LS]\d+[ALXY]?\d?|RPLP[012]|RPSA|FAU|UBA52",
    "haemoglobin": r"HB[ABDEGMQZ]\d?|HB[AB][-.].+",
    "sex": r"XIST|TSIX|RPS4Y[12]|DDX3Y|EIF1AY|EIF2S3Y|KDM5D|UTY|USP9Y|ZFY|NLGN4Y|TMSB4Y|PRKY",
    "stress": r"FOSB?|JUN[BD]?|EGR1|ATF3|IER[23]|DUSP1|ZFP36"
    r"|DNAJ[AB]1|HSPA(?:1[AB]|6|8)|HSP90A[AB]1|HSP[BEH]1",
    "vdj": r"IG[HKL][VJ]\d.*|IGHD\d.*|TR[ABGD][VJ]\d.*|TR[BD]D\d",
}
#: Abundant genes that nearly every cell expresses. They are no family to flag, but crowd an image.
_HOUSEKEEPING = (
    r"MALAT1|NEAT1|ACTB|ACTG1|B2M|GAPDH|TPT1|TMSB4X|TMSB10|PTMA|FTL1?|FTH1|EEF1(?:A1|B2|D|G)|EEF2|EIF1|NACA"
    r"|BTF3|RACK1|GNB2L1|UB[BC]|PPIA|PFN1|CFL1|MYL6|OAZ1|SERF2|H3F3[AB]|H3-3[AB]|HLA[-.][ABC]|H2[-.][DK]1"
    r"|MTRNR2L\d+|RN7S[KL]\d?|RN(?:18|28|45)S.*|GM42418|GM26917|AY036118|RP[LS]\d+[ALXY]?(?:[-.]PS\d*|P\d+)"
)
#: What pipelines put around a symbol: a genome or an id before it, and an id after it.
_BEFORE = r"(?:(?:GRC[hm]\d+|hg\d+|mm\d+|ENS[A-Z]*G[\d.]+)[_|:-]+)?"
_AFTER = r"(?:[_|:](?:ENS[A-Z]*G[\d.]+|\d+))?"


def in_family(genes: GeneNames, *families: str) -> np.ndarray:
    """Flag the genes that belong to any of these :data:`FAMILIES`."""
    return _matches(genes, "|".join(FAMILIES[family] for family in families))


def is_housekeeping(genes: GeneNames) -> np.ndarray:
    """Flag the well-known housekeeping genes that are in none of the :data:`FAMILIES`."""
    return _matches(genes, _HOUSEKEEPING)


def _matches(genes: GeneNames, pattern: str) -> np.ndarray:
    flags = np.zeros(len(genes), dtype=bool)
    for names in genes.namings:
        flags |= np.asarray(names.str.fullmatch(f"{_BEFORE}(?:{pattern}){_AFTER}", case=False), dtype=bool)
    return flags


def family_flags(genes: GeneNames | pd.Index) -> np.ndarray:
    """Each gene's families as text, such as ``"ribosomal, sex"``; empty for most."""
    genes = GeneNames.of(genes)
    flags = np.full(len(genes), "", dtype=object)
    flagged = in_family(genes, *FAMILIES)
    member = np.column_stack([in_family(genes[flagged], family) for family in FAMILIES])
    flags[flagged] = [", ".join(compress(FAMILIES, row)) for row in member]
    return flags
