"""The methods paragraph, with its parameters, versions and citations."""

import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from scglean._report.allowances import held_out_whole
from scglean._report.parts import counted, listed
from scglean._report.signature import predict_methods, signature_methods
from scglean._scale.preparation import STEPS

_LIBRARIES = ("scglean", "anndata", "scanpy", "numpy", "scipy", "pandas", "scikit-learn", "torch")

_FSSC = (
    "Zhong C, Jiang S, Wei Z (2026). Integrating feature selection with unsupervised deep embedding for "
    "clustering single-cell RNA-seq data. Briefings in Bioinformatics. doi:10.1093/bib/bbag082"
)
_CLEARF = (
    "Wang S, Kim SY, Sohn K-A (2023). ClearF++: Improved supervised feature scoring using feature clustering "
    "in class-wise embedding and reconstruction. Bioengineering 10(7), 824. "
    "doi:10.3390/bioengineering10070824"
)
_SCSDAE = (
    "Chi W, Deng M (2020). Sparsity-penalized stacked denoising autoencoders for imputing single-cell "
    "RNA-seq data. Genes 11(5), 532. doi:10.3390/genes11050532"
)
_NS_FOREST = (
    "Aevermann B, et al. (2021). A machine learning method for the discovery of minimum marker gene "
    "combinations for cell type identification from single-cell RNA sequencing. Genome Research. "
    "doi:10.1101/gr.275569.121"
)

Result = Mapping[str, Any]


@dataclass(frozen=True)
class Methods:
    """What a reader needs in order to repeat and to cite the work."""

    paragraph: str
    parameters: dict[str, dict[str, str]]  #: by result
    citations: list[str]


def describe_methods(results: Mapping[str, Result]) -> Methods:
    """Say what ran for each result, in order. A method that is not known here is described by its name."""
    sentences = []
    parameters = {}
    citations: list[str] = []

    def cite(paper: str) -> str:
        """Return the paper's mark, such as "[1]". Papers are numbered as they are first cited."""
        if paper not in citations:
            citations.append(paper)
        return f"[{citations.index(paper) + 1}]"

    previous_size = ""
    noun = min(map(_rows_noun, results.values()), key=len, default="")
    for key, result in results.items():
        method = result["method"]
        inputs = result["inputs"]
        if "n_obs" in inputs:
            size = f"{inputs['n_obs']:,} {noun} and {counted(inputs['n_vars'], 'feature')}"
            if size != previous_size:
                sentences.append(f"The data held {size}.")
            previous_size = size
        if method in _DESCRIPTIONS:
            sentences.append(_DESCRIPTIONS[method](result, cite))
        elif method != "markers":
            sentences.append(f"The result {key} was made by {method}.")
        if len(result.get("marker_table", ())):
            sentences.append(_markers(result, cite))
        parameters[f"{key} ({method})"] = _format_parameters(result["params"])
    versions = [f"{name} {version(name)}" for name in _LIBRARIES]
    libraries = listed(versions, max_names=len(versions))
    sentences.append(f"This report was written with {libraries}, on Python {platform.python_version()}.")
    return Methods(" ".join(sentences), parameters, citations)


def _rows_noun(result: Result) -> str:
    return "samples" if result.get("is_bulk", False) or result["method"] == "predict" else "cells or samples"


def _fssc(result: Result, cite: Callable[[str], str]) -> str:
    params = result["params"]
    if params["schedule"] == "paper":
        text = (
            f"Cells were clustered by FSSC {cite(_FSSC)} with its published schedule: a count autoencoder "
            "with a clustering loss, started from k-means. Genes were ranked by the order in which a group "
            "lasso removed them from the network, and the last to remain by the size of their weights."
        )
        if params.get("n_clusters") is None:
            text += " The number of clusters came from scglean's default schedule."
    else:
        text = (
            f"Cells were embedded by a count autoencoder adapted from FSSC {cite(_FSSC)}, and clustered by "
            "merging small k-means groups of the embedding into a tree."
        )
        if _is_greedy(result):
            text += (
                " The top genes, up to 50, were ordered by a greedy search for those that best separate the "
                "tree's groups, with each cluster's strongest markers after the first ten. The other"
            )
        else:
            text += " The"
        text += (
            " genes were ranked by the order in which a group lasso removed them from the network, ahead "
            "of those that it had not read for their weak correlations or low variance."
        )
    if len(params.get("include", ())):
        text += " Genes that were asked for by name were ranked first."
    if "restrict_to" in params:
        groups = listed(list(params["restrict_to_groups"]))
        text += f" Only the cells of {groups} in {params['restrict_to']} were used."
    return text + _fssc_batches(result)


def _is_greedy(result: Result) -> bool:
    """Whether a greedy search ordered the top of FSSC's ranking."""
    if result["format_version"] == 1:
        return bool(result["has_structure"] and result["group_means"].shape[1] > 1)
    return bool(result["greedy_genes"])


def _fssc_batches(result: Result) -> str:
    batch_key = result["params"].get("batch_key")
    if batch_key is None:
        return ""
    if result["format_version"] == 1:
        return f" The cells were aligned across the levels of {batch_key}."
    n_corrected = len(result["corrected_batches"])
    if not n_corrected:
        return f" No correction was made for {batch_key}, as no shared populations showed a batch effect."
    method = "by mutual nearest neighbours" if result["params"]["schedule"] != "paper" else "in the decoder"
    text = f" The {n_corrected} levels of {batch_key} that shared populations were corrected {method}."
    if len(result["uncorrected_batches"]):
        text += f" The others ({listed(list(result['uncorrected_batches']))}) were left uncorrected."
    return text


def _cut(result: Result, cite: Callable[[str], str]) -> str:
    params = result["params"]
    text = (
        f"The tree of {params['key']}, from scglean's adaptation of FSSC {cite(_FSSC)}, was cut into "
        f"{counted(len(result['nodes']), 'cluster')}"
    )
    if params.get("resolution") is not None:
        text += f" at a resolution of {params['resolution']:g}"
    return f"{text}, without fitting again."


def _clearf(result: Result, cite: Callable[[str], str]) -> str:
    params = result["params"]
    embedding = "kernel PCA" if params["embedding"] == "rbf" else "PCA"
    text = f"The values were taken as {_preparation(result)}. "
    if params.get("batch_key") is not None:
        text += f"Each gene's shift between the levels of {params['batch_key']} was removed. "
    text += (
        f"Genes were scored in {result['n_samples']:,} labelled samples by scglean's adaptation of ClearF++ "
        f"{cite(_CLEARF)}, by how much better {embedding} reconstructs them within the classes than "
        "across them"
    )
    if result["n_feature_clusters"] > 1:
        clustering = "deep embedded clustering" if params["clustering"] == "dec" else "k-means"
        text += f", in {result['n_feature_clusters']} clusters of genes from {clustering}"
    if params["order"] == "score":
        return f"{text}, and were ranked by that score."
    return (
        f"{text}. The top genes, up to 128, were then ordered by a greedy search among each class's "
        "best-scored genes, which at each step adds the gene that best separates the classes, weighted by "
        "its score. The ranking is therefore not the order of the scores."
    )


def _preparation(result: Result) -> str:
    """Say how the values were prepared and, if they were used as given, which scale was assumed."""
    preparation = result["preparation"]
    scale = result.get("scale", "")
    if preparation.startswith("already") and "logarithms" in scale:
        return f"{preparation}; for fold changes, taken to be {scale}"
    return preparation


def _scsdae(result: Result, cite: Callable[[str], str]) -> str:
    params = result["params"]
    if params["schedule"] == "paper":
        text = (
            f"scSDAE {cite(_SCSDAE)}, a stacked denoising autoencoder, was trained with its "
            "published schedule"
        )
    else:
        text = (
            f"A stacked denoising autoencoder adapted from scSDAE {cite(_SCSDAE)} was trained to predict "
            "half of each cell's molecules from the other half, with a negative binomial likelihood"
        )
    if params.get("batch_key") is not None:
        text += f", with a level of each gene for each {params['batch_key']}"
    verdict = "passed" if result["passed"] else "failed"
    text += f". It {verdict} a check on held-out molecules, and "
    if not result["imputed"]:
        return text + "no value was imputed."
    replaced = "all values" if params["replace"] == "all" else "the zeros"
    text += f"its estimates replaced {replaced} of {counted(len(result['genes']), 'gene')}."
    sample_keys = result.get("sample_keys", ())
    if len(sample_keys):
        text += f" What was filled in was bounded by the counts of each level of {listed(sample_keys)}."
    return text


def _design_panel(result: Result, cite: Callable[[str], str]) -> str:
    params = result["params"]
    text = ""
    if params.get("groupby") is None:
        text = (
            f"Cells were clustered by scglean's adaptation of FSSC {cite(_FSSC)}, whose top genes "
            "were favoured. "
        )
    roles = result["ranking"]["role"][: result["n_selected"]].value_counts()
    purposes = {
        "included": "were asked for by name",
        "separates": "separate the most confused pairs of classes",
        "condition": f"tell the values of {params.get('condition_key')} apart within a class",
        "preferred": "were preferred",
        "backup": "back up those markers",
        "variation": "follow the variation within classes",
        "reserve": "fill the budget, by their best pair of classes alone",
    }
    parts = [f"{roles[role]} that {purpose}" for role, purpose in purposes.items() if roles.get(role, 0)]
    text += f"The panel was built by a greedy search, gene by gene: {listed(parts)}."
    if np.ndim(params.get("groupby")):
        text += f" The levels {listed(params['groupby'])} were separated in that order."
    if params["assay"] == "imaging":
        text += (
            " Housekeeping and nuisance genes were left out unless asked for, and markers were chosen on a "
            "copy of the reference with simulated spillover and uneven efficiency."
        )
    if "load" in result and np.isfinite(max_load := params.get("max_load") or np.inf):
        text += f" Probes were allotted so that no class has over {max_load:g} molecules of it per 10,000."
    if params.get("batch_key") is not None:
        text += f" Genes were weighted by how well their differences hold in every {params['batch_key']}."
    return text


def _markers(result: Result, cite: Callable[[str], str]) -> str:
    """Describe a marker table, whichever method stored it."""
    text = (
        "Each group's markers were ranked by their average precision for that group against all other cells, "
        "in counts per 10,000. Its gate of up to three genes was chosen by a greedy search for the highest "
        f"F0.5 score, the measure of NS-Forest {cite(_NS_FOREST)}, on two thirds of the cells, and was "
        "scored on the other third."
    )
    if "consistency" in result["marker_table"]:
        text += f" Each marker was checked within each level of {result['params'].get('batch_key')}."
    return text


def _annotate(result: Result, cite: Callable[[str], str]) -> str:
    if result["format_version"] > 2:
        text = (
            "The shared genes were standardised within each data set. Small groups of similar cells were "
            "matched to the reference's types, and each cell was labelled from its groups and two linear "
            "classifiers, one trained on the reference and one on the query."
        )
        if result["params"].get("spatial_key") is not None:
            text += " The types of its ten nearest cells in the section served as a prior."
        return text + " Cells among others that showed no type's markers were called unknown."
    return (
        "Each gene's efficiency and the classes' proportions were fitted to the query by a count model of "
        "the shared genes. Labels were then given by a logistic regression, trained on the reference's "
        "cells as that model would have measured them."
    )


def _evaluate(result: Result, cite: Callable[[str], str]) -> str:
    params = result["params"]
    kinds = set(result["selectors"]["kind"])
    refitted = "preparation and classifier" if kinds == {"list"} else "preparation, selection and classifier"
    clauses = [f"{params['n_folds']} folds, {counted(params['n_repeats'], 'repeat')}"]
    is_own = " or a signature's own" if result.get("has_signature", False) else ""
    clauses.append(f"classifier: {params['classifier']}{is_own}")
    if held_out := held_out_whole(result):
        clauses.append(f"each {listed(held_out)} held out whole")
    if len(within := result.get("compared_within", ())):
        clauses.append(f"samples compared within each {listed(within)}")
    # A targeted assay has no library size, so the classifier is not given the scaled values.
    if result["preparation"] == STEPS["cells"]:
        clauses.append("the classifier read log1p counts, without library sizes")
    else:
        clauses.append(result["preparation"])
    text = (
        f"Accuracy was estimated on {result['n_samples']:,} {_rows_noun(result)}, with {refitted} "
        f"refitted in every fold ({'; '.join(clauses)})."
    )
    if "list" in kinds:
        text += " Fixed lists of genes were not selected again."
    return text


#: For each public function, what writes its sentences from its result.
_DESCRIPTIONS = {
    "fssc": _fssc,
    "cut": _cut,
    "clearf_pp": _clearf,
    "scsdae_impute": _scsdae,
    "design_panel": _design_panel,
    "annotate": _annotate,
    "evaluate": _evaluate,
    "signature": lambda result, cite: signature_methods(result, cite(_CLEARF)),
    "predict": predict_methods,
}


def _format_parameters(params: Mapping[str, Any]) -> dict[str, str]:
    """Return the parameters as text, without those that are unset or that cannot change a result."""
    texts = {name: _format_value(params[name]) for name in sorted(params) if name != "progress"}
    return {name: text for name, text in texts.items() if text}


def _format_value(value: Any) -> str:
    """Return a parameter's value as text. A mask or a long list is summed up, not spelt out."""
    if value is None:
        return ""
    if not isinstance(value, list | np.ndarray):
        return str(value)
    values = np.asarray(value)
    if values.dtype == bool:
        return f"{values.sum():,} of {values.size:,} genes"
    return listed(values)
