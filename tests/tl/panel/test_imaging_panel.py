import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import scglean as sg
from scglean._matrix.summary import summarise
from scglean.estimators.panel.budget import Budget


def design(adata, n_genes, groupby="subtype", **options):
    sg.tl.design_panel(adata, n_genes, groupby=groupby, **options)
    return sg.get.ranking(adata, "panel").query("selected")


def loads(adata, shares, by="subtype"):
    """Each group's molecules per 10,000, worked out without the package."""
    molecules = adata[:, list(shares)].X @ np.array(list(shares.values()))
    per_cell = adata.obs.assign(load=1e4 * molecules / np.ravel(adata.X.sum(1)))
    return per_cell.groupby(by, observed=True)["load"].mean()


def stems(genes):
    return [gene.split("_")[0] for gene in genes]


@pytest.mark.parametrize(("n_genes", "max_load"), [(12, 500), (40, 200), (150, 400)])
def test_no_type_passes_the_budget_with_the_base_counted(tissue, n_genes, max_load):
    panel = design(tissue, n_genes, max_load=max_load, base=["T_0", "FILL0"])
    measured = loads(tissue, panel["probe_share"].to_dict() | {"T_0": 1, "FILL0": 1})
    assert len(panel) == n_genes
    assert measured.max() <= max_load
    assert set(8 * panel["probe_share"]) <= set(range(1, 9))
    assert (panel["expression"] * panel["probe_share"]).min() >= 1
    stored = tissue.uns["panel"]["load"].set_index("group")
    np.testing.assert_allclose((stored["base"] + stored["added"])[measured.index], measured, rtol=1e-4)
    if n_genes > 12:  # the budget binds, and is used
        assert measured.max() > 0.95 * max_load
        assert panel["probe_share"].min() < 1


def test_the_allotment_of_probes_is_near_the_exact_optimum():
    rng = np.random.default_rng(0)
    gene_loads = rng.lognormal(3, 1.2, (4, 30)) * (rng.random((4, 30)) < 0.5) + 1
    budget = Budget(gene_loads, np.array([0, 50, 0, 0]), gene_loads.max(0), 150)
    probes = budget.allocate(np.arange(30), 15, n_forced=1)
    assert np.count_nonzero(probes) == 15
    assert probes[0] > 0
    assert (budget.base_load + gene_loads @ probes / 8).max() <= 150

    worth = budget._worth(np.arange(30), 15)
    rules = [
        LinearConstraint(np.kron(gene_loads, np.arange(1, 9) / 8), ub=150 - budget.base_load),
        LinearConstraint(np.kron(np.eye(30), np.ones(8)), lb=np.arange(30) == 0, ub=1),
        LinearConstraint(np.ones(240), 15, 15),
    ]
    is_allowed = np.isfinite(worth).ravel()
    exact = milp(
        -np.where(is_allowed, worth.ravel(), 0),
        constraints=rules,
        integrality=1,
        bounds=Bounds(0, is_allowed),
    )
    assert worth[probes > 0, probes[probes > 0] - 1].sum() > 0.97 * -exact.fun


def test_housekeeping_genes_are_left_out_unless_asked_for(tissue):
    assert {"MALAT1", "RPL13"} <= set(design(tissue, 10, assay="sequencing").index)
    assert (sg.get.ranking(tissue, "panel")["probe_share"] == 1).all()
    assert "load" not in tissue.uns["panel"]
    design(tissue, 10)
    assert tissue.var.loc[["MALAT1", "RPL13", "EVEN"], "panel_rank"].isna().all()
    assert {"MALAT1", "RPL13"} <= set(design(tissue, 20, include="MALAT1", prefer="RPL13").index)


def test_an_abundant_marker_gets_fewer_probes_or_is_named(tissue):
    with pytest.warns(UserWarning, match=r"\['HUGE'\] had to go"):
        panel = design(tissue, 10)
    assert "M" in stems(panel.index)
    assert sg.get.ranking(tissue, "panel").loc["HUGE", "role"] == "too abundant"
    panel = design(tissue, 10, max_load=2500, exclude=[f"M_{i}" for i in range(8)], include="HUGE")
    assert panel.loc["HUGE", "probe_share"] == 2 / 8  # it is three quarters of that type's molecules


@pytest.mark.parametrize("options", [{"n_genes": 600}, {"n_genes": 5, "base": [f"T_{i}" for i in range(8)]}])
def test_too_many_genes_are_refused_with_a_load_that_would_do(tissue, options):
    with pytest.raises(ValueError, match=r"need a load of at least \d+") as refusal:
        design(tissue, **options)
    assert not tissue.uns
    needed = int(re.search(r"at least (\d+)", str(refusal.value))[1])
    panel = design(tissue, **options, max_load=needed)
    shares = panel["probe_share"].to_dict() | dict.fromkeys(options.get("base", ()), 1)
    assert 500 < loads(tissue, shares).max() <= needed


def test_undetectable_genes_do_not_fill_a_panel(tissue):
    with pytest.raises(ValueError, match=r"candidate genes that imaging could detect, which need a load"):
        design(tissue, 3000, max_load=None)
    assert len(design(tissue, 3000, assay="sequencing")) == 3000


def test_a_reference_of_chosen_genes_has_no_load(tissue):
    chosen = tissue[:, :300].copy()
    with pytest.warns(UserWarning, match="only 300 genes, so the load cannot be known"):
        panel = design(chosen, 30, max_load=10)
    assert (panel["probe_share"] == 1).all()
    with pytest.raises(ValueError, match="is not known"):
        sg.pl.load(chosen)


def test_the_load_is_the_same_on_disk(tissue, tmp_path):
    tissue.write_h5ad(tmp_path / "tissue.h5ad")
    backed = ad.read_h5ad(tmp_path / "tissue.h5ad", backed="r")
    in_memory = design(tissue[:, ::-1].copy(), 40, max_load=200)
    assert design(backed, 40, max_load=200)["probe_share"].equals(in_memory["probe_share"])


def test_a_difference_in_depth_alone_is_no_marker():
    rng = np.random.default_rng(0)
    is_deep = np.arange(400) % 2
    means = np.outer(1 + 3 * is_deep, np.full(40, 5.0))
    means[:, 0] = 0.02 + 1.5 * (1 - is_deep)
    cells = ad.AnnData(rng.poisson(means).astype(np.float32), obs={"type": is_deep})
    assert design(cells, 1, "type", assay="sequencing").index[0] != "0"
    assert design(cells, 1, "type").index[0] == "0"


def test_the_coarse_level_comes_first(tissue):
    tissue.obs["subtype"] = tissue.obs["subtype"].cat.remove_categories("M")  # a class that nobody divided
    panel = design(tissue, 16, ["class", "subtype"])
    assert set(stems(panel.index[:3])) <= {"T", "B", "M"}
    assert all(re.fullmatch("separates . from .", reason) for reason in panel["reason"][:3])
    assert {"T4", "T8", "B1", "B2", "M"} <= set(stems(panel.index))
    with pytest.raises(ValueError, match="from coarse to fine"):
        design(tissue, 16, ["subtype", "class"])


def test_a_condition_adds_its_response_and_noise_adds_nothing(tissue):
    assert "ISG" not in stems(design(tissue, 20).index)
    panel = design(tissue, 20, condition_key="health", max_load=300)
    responses = panel.query("role == 'condition'")
    assert stems(responses.index) == ["ISG"] * 5
    assert responses["reason"].str.startswith("higher in sick than well within").all()
    assert set(stems(responses["substitutes"])) == {"ISG"}
    assert loads(tissue, panel["probe_share"].to_dict(), ["subtype", "health"]).max() <= 300

    tissue.obs["coin"] = np.random.default_rng(0).random(tissue.n_obs) < 0.5
    with pytest.warns(UserWarning, match="No gene"):
        assert "condition" not in set(design(tissue, 20, condition_key="coin")["role"])


def test_preferred_genes_are_used_where_they_cost_little(tissue):
    wishes = ["B_7", "T8_5", "FILL1", "FILL2", "FILL3"]
    short = design(tissue, 7, prefer=wishes)
    assert {"B_7", "T8_5"} & set(short.index)
    assert not short.index.str.startswith("FILL").any()
    assert set(wishes) <= set(design(tissue, 24, prefer=wishes).index)
    assert "FILL1" not in design(tissue, 24, prefer=wishes, exclude="FILL1").index


def test_a_substitute_parts_the_same_pair(tissue):
    """SHARED parts T8 from T4, but is far higher in M, whose markers therefore correlate most with it."""
    means = 0.03 + 10 * (tissue.obs["subtype"] == "T8") + 40 * (tissue.obs["class"] == "M")
    counts = tissue.X.toarray()
    counts[:, -1] = np.random.default_rng(0).poisson(means)
    tissue.X = counts
    tissue.var_names = [*tissue.var_names[:-1], "SHARED"]
    base = [f"{name}_{i}" for name in "TBM" for i in range(4)]
    options = {"assay": "sequencing", "exclude": ["MALAT1", "RPL13"], "prefer": "SHARED"}
    row = design(tissue, 2, base=base, **options).loc["SHARED"]
    assert row["reason"] == "separates T8 from T4"
    assert stems(row["substitutes"].split(", ")) == ["T8"] * 3


@pytest.mark.parametrize("kind", [list, set, "ids", "table"])
def test_the_mask_can_be_names(tissue, kind):
    allowed = tissue.var.iloc[::2]
    named = {"ids": allowed["gene_ids"].reset_index(drop=True), "table": allowed.assign(species="human")}
    mask = named[kind] if kind in named else kind([*allowed.index, "UNHEARD"])
    design(tissue, 10, mask_var=mask)
    by_flags = sg.tl.design_panel(tissue, 10, groupby="subtype", mask_var=np.arange(6000) % 2 == 0, copy=True)
    assert sg.get.ranking(tissue, "panel").equals(sg.get.ranking(by_flags, "panel"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"assay": "xenium"}, "not one of 'imaging', 'sequencing'"),
        ({"max_load": 0}, "must be above 0"),
        ({"groupby": []}, "at least one column"),
        ({"condition_key": "subtype"}, "is a column of groupby too"),
        ({"condition_key": "helth"}, "Nearest: 'health'"),
        ({"prefer": ["UNHEARD"]}, "no gene of prefer"),
        ({"mask_var": ["UNHEARD"]}, "no gene of mask_var"),
        ({"include": ["MALTA1"]}, "Nearest: 'MALAT1'"),
        ({"include": ["T_0, T_1"]}, "each gene by itself"),
        ({"include": ["UNHEARD"], "exclude": ["UNHEARD", "T_0"]}, "both include and exclude"),
    ],
)
def test_bad_arguments(tissue, options, message):
    with pytest.raises(ValueError, match=message):
        design(tissue, 10, **options)
    assert not tissue.uns


def test_fssc_trains_on_the_device_and_a_refit_does_without_it(tissue, monkeypatch):
    devices = []

    def fit(model, matrix, batches):
        """Stands in for the training: the clusters are whether a cell has a marker of T cells."""
        devices.append(model.device)
        model.labels_ = (
            summarise(matrix, np.random.default_rng(0), tissue.n_obs).sample[:, [0]].toarray().ravel() > 2
        )
        model.ranking_ = np.arange(10)

    monkeypatch.setattr("scglean.estimators.fssc.FSSC.fit", fit)
    tissue = tissue[:, :100].copy()
    sg.tl.design_panel(tissue, 5, assay="sequencing", device="cpu")
    assert tissue.uns["panel"]["params"]["device"] == "cpu"
    tissue.uns["panel"]["params"]["device"] = "cuda:99"
    options = {"selectors": ["panel"], "n_genes": 5, "n_folds": 2, "n_repeats": 1}
    sg.tl.evaluate(tissue, "class", **options)
    assert devices[0] == "cpu"
    assert set(devices[1:]) == {"auto"}


def test_ids_without_symbols_are_said_to_hide_the_nuisance_genes(tissue):
    tissue.var = pd.DataFrame(index=tissue.var["gene_ids"].to_numpy())
    with pytest.warns(UserWarning, match="nuisance genes are not recognised"):
        sg.tl.design_panel(tissue, 5, groupby="class")
