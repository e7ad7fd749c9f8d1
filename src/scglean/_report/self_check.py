"""What the report says of an imputation."""

from collections.abc import Mapping
from typing import Any

from anndata import AnnData

from scglean._report.parts import Plot, Section, counted
from scglean.pl import imputation


def describe_self_check(section: Section, adata: AnnData, result: Mapping[str, Any]) -> None:
    """Add how the network and its baselines predict molecules that it has not seen."""
    n_cells = result["inputs"].get("n_obs", adata.n_obs)
    gains = result["self_check"]["gain"]
    best_baseline = gains.drop("network").max()
    verdict = "passed" if result["passed"] else "failed"
    if result["imputed"]:
        extent = f"{counted(len(result['genes']), 'gene')} in {counted(n_cells, 'cell')} were imputed"
    else:
        extent = "Nothing was imputed"
    section.heading = "Imputation"
    section.findings.append(
        f"{extent}: the network {verdict} its self-check, gaining {gains['network']:.3f} nats per held-out "
        f"molecule, against {best_baseline:.3f} for the best baseline."
    )
    if not result["passed"]:
        outcome = "The imputed values may do harm." if result["imputed"] else "The observed values were kept."
        section.worries.append(f"The network does not clearly beat every baseline. {outcome}")
    if result["imputed"]:
        section.worries.append(
            "Imputed values are estimates, which cells share. Use them for plots and neighbours, and the "
            "observed counts for tests of differential expression or correlation."
        )
    caption = "A whisker is two standard errors of a baseline's distance from the network."
    section.content.append(Plot.of(caption, imputation, adata, section.key, show=False))
