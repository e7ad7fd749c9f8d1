"""``sg.report``: choosing the results to show, and writing their sections into one HTML file."""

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
from scglean._calls.messages import InputError
from scglean._genes.names import as_names
from scglean._io.scratch import scratch_folder
from scglean._report.accuracy import describe_accuracy
from scglean._report.genes import describe_genes
from scglean._report.labels import describe_labels
from scglean._report.markers import describe_markers
from scglean._report.methods import Methods, describe_methods
from scglean._report.parts import Section
from scglean._report.self_check import describe_self_check
from scglean._report.signature import describe_prediction, describe_signature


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

    The page starts with the findings and with what should worry the reader. Then come each result's
    gene table, plots and held-out accuracy, and a methods paragraph with citations. Clusters open with a
    picture of the cells, their tree and their markers. The page works offline, and holds no sample's name
    or values. No model is fitted for it.

    Parameters
    ----------
    adata
        Data with results of ``sg.tl`` or ``sg.pp``. It is not changed, and its matrix is not read.
    path
        The file to write, which must end in ``.html`` and lie in a folder that exists. A file that is
        already there is replaced once the new one is complete.
    key
        The results to show, by their ``key_added``. By default all are shown. A selector brings with it
        the evaluations of its present run. An evaluation of an earlier run, or of labels that have
        changed since, is left out.
    title
        The heading of the page.
    worries
        Caveats of your own, to be listed after those that the results raise.
    gene_symbols
        A column of ``var`` to name the genes by. An evaluation's plots keep the names that it was given.

    Returns
    -------
    Nothing. The page is written to ``path``.

    See Also
    --------
    scglean.tl.evaluate : Measure the held-out accuracy that the report quotes.
    scglean.get.ranking : The gene table as a data frame.
    scglean.write : Save the data with their results.

    Examples
    --------
    >>> sg.tl.clearf_pp(adata, "diagnosis")
    >>> sg.tl.evaluate(adata, "diagnosis", split_by="patient")
    >>> sg.report(adata, "biomarkers.html")
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):  # so that a slip cannot overwrite the data
        raise InputError(f"The report's path must end in .html, but is {str(path)!r}.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {str(path.parent)!r} does not exist. Create it first.")
    results, evaluations, omissions = _read_contents(adata, key)

    sections = []
    for name, result in results.items():
        is_evaluated = any(name in evaluation.subjects.values() for evaluation in evaluations.values())
        sections.append(_result_section(adata, name, result, is_evaluated, gene_symbols))
    for name, evaluation in evaluations.items():
        section = Section(name)
        describe_accuracy(section, adata, evaluation, reported_keys=results)
        sections.append(section)
    all_worries = [worry for section in sections for worry in section.worries]
    all_worries += omissions
    all_worries += as_names(worries)
    scored = {name: evaluation.result for name, evaluation in evaluations.items() if evaluation.result}
    page = _render(title, sections, all_worries, describe_methods(results | scored))

    with scratch_folder(path.parent) as folder:
        draft = folder / path.name
        draft.write_text(page, encoding="utf-8", newline="\n")
        draft.replace(path)


def _render(title: str, sections: list[Section], worries: list[str], methods: Methods) -> str:
    """Fill in the template. The style and the script go inside the page, so that it works offline."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(_read_asset("report.html"))
    script = _read_asset("report.js")
    # The page's content security policy lets only the script with this hash run.
    digest = hashlib.sha256(script.encode()).digest()
    return template.render(
        title=title,
        sections=sections,
        worries=list(dict.fromkeys(worries)),
        methods=methods,
        style=_read_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(digest).decode(),
    )


def _read_asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _read_contents(
    adata: AnnData, key: str | Iterable[str] | None
) -> tuple[dict[str, dict[str, Any]], dict[str, CurrentEvaluation], list[str]]:
    """Return the results to show, the evaluations that still hold, and why any others were left out."""
    keys = sorted(result_keys(adata)) if key is None else as_names(key)
    if not keys:
        raise InputError("There is no result to report.", remedy="Run a function of sg.tl or sg.pp first.")
    evaluation_keys = sorted(result_keys(adata, "scores"))
    results = {name: read_result(adata, name) for name in keys if name not in evaluation_keys}
    evaluations: dict[str, CurrentEvaluation] = {}
    omissions = []
    for name in evaluation_keys:
        is_wanted = name in keys
        is_named = is_wanted and key is not None
        evaluation = current_evaluation(adata, name, any_labels=is_named)
        if evaluation.result is None:
            is_all_there_is = is_wanted and not results and not evaluations
            if is_named or is_all_there_is:
                problem = f"uns[{name!r}] is out of date: {evaluation.omissions[0]}."
                raise InputError(problem, remedy="Run evaluate again.")
        elif is_wanted or any(subject in results for subject in evaluation.subjects.values()):
            evaluations[name] = evaluation
        if is_wanted:
            omissions += [f"Scores in {name} are left out: {reason}." for reason in evaluation.omissions]
    return results, evaluations, omissions


def _result_section(
    adata: AnnData, key: str, result: dict[str, Any], is_evaluated: bool, gene_symbols: str | None
) -> Section:
    """Describe whatever a result holds: a ranking, labels, markers, a self-check, or several of them."""
    section = Section(key)
    labels = recorded_labels(adata, result["inputs"], OWN_LABELS)
    if result["method"] == "predict":
        describe_prediction(section, adata, result, labels)
    elif labels is not None:
        describe_labels(section, adata, result, labels, gene_symbols)
    if "marker_table" in result:
        describe_markers(section, adata, result, gene_symbols)
    if "ranking" in result:
        describe_genes(section, adata, result, gene_symbols)
        if "signature" in result:
            describe_signature(section, adata, result, gene_symbols, is_evaluated=is_evaluated)
        elif not is_evaluated:
            section.worries.append(
                f"The genes of {key} were not cross-validated against known labels, so how well they will do "
                "on new samples is not known."
            )
    if "self_check" in result:
        describe_self_check(section, adata, result)
    n_obs = result["inputs"].get("n_obs", adata.n_obs)
    if n_obs != adata.n_obs:
        section.notes.append(
            f"This result was computed on {n_obs:,} cells or samples. The data now hold {adata.n_obs:,}."
        )
    return section
