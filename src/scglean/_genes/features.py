"""Which features are genes, and which are antibodies, guides, peaks or control probes."""

import re

import numpy as np
import pandas as pd

from scglean._genes.names import GeneNames, as_text

#: Headings of the column of feature types, compared in lower case by their letters alone.
_TYPE_COLUMN = re.compile(r".*featuretype.*|(?:feature)?(?:bio)?types?|modality|assay|codeclass")
_EXPRESSION = r"gene.?expression|gex|expression|m?rna|endogenous"
#: Ensembl's biotypes, which CELLxGENE keeps in the same column, are kinds of gene.
_GENE = rf"{_EXPRESSION}|.*(?:rna|coding|genes?|transcript)|housekeeping"
_NOT_GENE = (
    r".*(?:antibod|antigen|multiplex|hashtag|crispr|guide|control|codeword|blank|spike|negative|accessib).*"
    r"|adts?|htos?|cmos?|ab(?:seq)?|custom|cite|prot|proteins?|protein.?(?:expression|capture)|s?grna|peaks?|atac|ercc"
)
_MISSING = r"|nan?|none|null|unknown"
_CONTROL_PROBE = r".*(?:control|codeword|blank|negative).*"
#: The controls of Xenium, MERSCOPE, CosMx and nCounter, whose counts measure the background.
_CONTROL_PROBE_NAME = (
    r"blank[-_. ]?[a-z]?\d+(?:-\d+)?|neg(?:prb|ative)[-_. ]?\d+|neg(?:control|probe).*|neg_[a-h]"
    r"|(?:unassigned|deprecated)codeword.*|(?:systemcontrol|falsecode)[-_. ]?\d+|antisense_.+"
    r"|intergenic_region_\d+"
)
#: Those, the controls of Affymetrix, spike-ins, and tagged antibodies.
_NOT_GENE_NAME = (
    rf"{_CONTROL_PROBE_NAME}|pos_[a-h]|affx[-_.].+|ercc[-_.]\d{{5}}.*"
    r"|.*totalseq.*|.*pabo|.*\|stabo|(?:adt|hto)[-_][a-z].*|.+[-_](?:adt|hto|prot)|(?:hto|hashtag)[-_. ]?\d+"
    r"|.*igg.{0,50}(?:control|ctrl|isotype).*"
)


def is_gene(var: pd.DataFrame, names: GeneNames) -> np.ndarray:
    """Flag the genes of a table of features, by the features' types and names.

    A feature whose type is missing is judged by its name alone. If nothing is a gene, as in a
    matrix of antibodies, the features are what the user means to analyse, and all are flagged.
    """
    genes = np.ones(len(var), dtype=bool)
    for naming in names.namings:
        genes &= ~_matches(naming, _NOT_GENE_NAME)
    for types in _type_columns(var):
        genes &= _is_gene_type(types)
    return genes if genes.any() else ~genes


def is_control_probe(var: pd.DataFrame, names: GeneNames) -> np.ndarray:
    """Flag the negative controls and unused codewords, by the features' types and names."""
    controls = _matches(names.index, _CONTROL_PROBE_NAME)
    for types in _type_columns(var):
        controls = controls | _matches(types, _CONTROL_PROBE)
    return controls


def _type_columns(var: pd.DataFrame) -> list[pd.Index]:
    headings = [
        name for name in var.columns if _TYPE_COLUMN.fullmatch(re.sub("[^a-z]", "", str(name).lower()))
    ]
    return [as_text(var[heading]) for heading in headings]


def _is_gene_type(types: pd.Index) -> np.ndarray:
    codes, kinds = types.factorize()
    kinds = kinds.str.strip()
    genes = ~_matches(kinds, _NOT_GENE)
    if _matches(kinds, _EXPRESSION).any():  # a column that marks the genes has said what the rest are not
        genes &= _matches(kinds, _GENE) | _matches(kinds, _MISSING)
    return genes[codes]


def _matches(texts: pd.Index, pattern: str) -> np.ndarray:
    return np.asarray(texts.str.fullmatch(f"(?:{pattern})", case=False), dtype=bool)
