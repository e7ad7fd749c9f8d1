"""From results to the file."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from anndata import AnnData
from jinja2 import Environment, StrictUndefined

from scglean._adata.evaluations import CurrentEvaluation, current_evaluation
from scglean._adata.provenance import OWN_LABELS, recorded_labels
from scglean._adata.results import read_result, result_keys
from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names
from scglean._io.scratch import scratch_folder
from scglean._report.accuracy import describe_accuracy
from scglean._report.genes import describe_genes
from scglean._report.labels import describe_labels
from scglean._report.methods import describe_methods
from scglean._report.parts import Section
from scglean._report.self_check import describe_self_check


@entry_point
def report(
    adata: AnnData,
    path: str | PathLike[str],
    *,
    key: str | Iterable[str] | None = None,
    title: str = "scglean report",
    worries: str | Iterable[str] = (),
    gene_symbols: str | None = None,
) -> None:
    """Write one HTML file about the results in ``adata``, for someone who does not use Python.

    It has the finding, what should worry the reader, the gene table, the plots, the held-out
    accuracy and the methods. It works offline, and holds no sample's name or values.

    Parameters
    ----------
    adata
        Data with results. It is not changed, and its matrix is not read.
    path
        Ends in ``.html``. A file that is there is replaced, once the new one is complete.
    key
        One or more results, by their ``key_added``; by default all. A selector brings with it the
        evaluations of its present run. One of an earlier run, or of labels that have changed since,
        is left out.
    title
        The page's heading.
    worries
        Caveats of your own, to stand with those that the results show.
    gene_symbols
        A column of ``var`` to name the genes by.

    Examples
    --------
    >>> sg.tl.clearf_pp(adata, "diagnosis")
    >>> sg.tl.evaluate(adata, "diagnosis", split_by="patient")
    >>> sg.report(adata, "biomarkers.html")
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):  # so that a slip cannot overwrite the data
        raise ValueError(f"The report's path must end in .html, but is {str(path)!r}.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {str(path.parent)!r} does not exist. Create it first.")
    results, evaluations, omissions = _contents(adata, key)
    evaluated = {subject for evaluation in evaluations.values() for subject in evaluation.subjects.values()}
    sections = [
        _section(adata, name, result, name in evaluated, gene_symbols) for name, result in results.items()
    ]
    for name, evaluation in evaluations.items():
        sections.append(Section(name))
        describe_accuracy(sections[-1], adata, evaluation, results)
    results |= {name: evaluation.result for name, evaluation in evaluations.items() if evaluation.result}
    every_worry = [
        *(worry for section in sections for worry in section.worries),
        *omissions,
        *as_names(worries),
    ]
    template, style, script = (
        files(__package__).joinpath(f"report.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(template).render(
        title=title,
        sections=sections,
        worries=list(dict.fromkeys(every_worry)),
        methods=describe_methods(results),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with scratch_folder(path.parent) as folder:
        (draft := folder / path.name).write_text(page, encoding="utf-8", newline="\n")
        draft.replace(path)


def _contents(
    adata: AnnData, key: str | Iterable[str] | None
) -> tuple[dict[str, dict[str, Any]], dict[str, CurrentEvaluation], list[str]]:
    """The results to show, the evaluations that still hold, and why any others were left out."""
    keys = sorted(result_keys(adata)) if key is None else as_names(key)
    if not keys:
        raise ValueError("There is no result to report. Run a function of sg.tl or sg.pp first.")
    results = {name: read_result(adata, name) for name in keys}
    results = {name: result for name, result in results.items() if "scores" not in result}
    evaluations: dict[str, CurrentEvaluation] = {}
    omissions = []
    for name in sorted(result_keys(adata, "scores")):
        is_named = key is not None and name in keys
        evaluation = current_evaluation(adata, name, any_labels=is_named)
        if evaluation.result is None and (is_named or (name in keys and not results and not evaluations)):
            raise ValueError(f"uns[{name!r}] is out of date: {evaluation.omissions[0]}. Run evaluate again.")
        if evaluation.result is not None and (name in keys or results.keys() & evaluation.subjects.values()):
            evaluations[name] = evaluation
        if name in keys:
            omissions += [f"Scores in {name} are left out: {reason}." for reason in evaluation.omissions]
    return results, evaluations, omissions


def _section(
    adata: AnnData, key: str, result: dict[str, Any], is_evaluated: bool, gene_symbols: str | None
) -> Section:
    section = Section(key)
    if "ranking" in result:
        describe_genes(section, adata, result, gene_symbols)
        if not is_evaluated:
            section.worries.append(
                f"The genes of {key} were not cross-validated against known labels, so how well they will do "
                "on new samples is not known."
            )
    if (labels := recorded_labels(adata, result["inputs"], OWN_LABELS)) is not None:
        describe_labels(section, adata, result, labels)
    if "self_check" in result:
        describe_self_check(section, adata, result)
    if (n_obs := result["inputs"].get("n_obs", adata.n_obs)) != adata.n_obs:
        section.notes.append(
            f"This result was computed on {n_obs:,} cells or samples. The data now hold {adata.n_obs:,}."
        )
    return section
