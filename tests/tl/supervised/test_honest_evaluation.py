"""Where no gene depends on the label, the interval holds one half or the call stops. A signal shows."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import stats

import scglean as sg

QUICK = {"n_genes": 20, "n_repeats": 1, "evidence": False}
LABELS = np.arange(80) % 2


def samples(values, **obs):
    table = pd.DataFrame({"label": LABELS} | obs).rename(index=str)
    genes = pd.DataFrame(index=[f"g{number}" for number in range(values.shape[1])])
    return ad.AnnData(values.astype(np.float32), obs=table, var=genes)


def noise(n_samples=80, n_genes=600, seed=0):
    return np.random.default_rng(seed).normal(size=(n_samples, n_genes))


def signal(labels=LABELS, size=1.5, n_genes=600):
    return size * np.outer(labels, np.arange(n_genes) < 10)


def scored(adata, **options):
    sg.tl.evaluate(adata, "label", **{"selectors": "anova"} | QUICK | options)
    return adata.uns["evaluation"]["scores"].iloc[0]


def is_chance(row):
    return row["auc_low"] < 0.5 < row["auc_high"]


def repeated(**obs):
    """Four samples of each of 20 patients, too noisy to be taken for copies."""
    patients = np.arange(80) % 20
    return samples(
        noise(20, seed=5)[patients] + noise(), **{name: make(patients) for name, make in obs.items()}
    )


@pytest.mark.parametrize("name", ["patient", "Donor ID", "orig.ident", "case_id", "sampleName"])
def test_named_units_are_held_out_unasked(name):
    adata = repeated(**{name: lambda patients: patients})
    assert scored(adata, auto_split=False)["auc_low"] > 0.7
    assert is_chance(scored(adata))
    assert adata.uns["evaluation"]["held_out_whole"] == [name]


def test_pairs_of_one_patient_are_held_out_if_they_are_alike():
    patients = np.arange(80) // 2
    adata = samples(1.5 * noise(40, seed=5)[patients] + noise(), patient=patients)
    assert scored(adata, auto_split=False)["auc"] < 0.35
    assert is_chance(scored(adata))


def test_one_donor_for_each_class_is_an_error_but_a_sample_type_is_no_donor():
    assert scored(samples(noise() + signal(), sample_type=LABELS))["auc"] > 0.95
    with pytest.raises(ValueError, match=r"obs\['donor'\] are not independent.*auto_split=False"):
        scored(samples(noise(), donor=LABELS))


@pytest.mark.parametrize("technical_noise", [0, 0.3])
def test_copies_are_held_out_together(technical_noise):
    adata = samples(noise(40, seed=1)[np.arange(80) % 40] + technical_noise * noise())
    assert is_chance(scored(adata))
    assert adata.uns["evaluation"]["n_copies"] == 40


def test_another_nested_column_gets_a_second_figure_and_subtypes_stop_nothing(tmp_path):
    adata = repeated(family=lambda patients: patients)
    with pytest.warns(UserWarning, match='split_by="family"'):
        assert scored(adata)["auc_low"] > 0.7
    beside = adata.uns["evaluation"]["columns"].iloc[0]
    assert (beside["column"], beside["how"], is_chance(beside)) == ("family", "held out", True)
    sg.report(adata, tmp_path / "report.html")
    assert f"{beside['auc']:.2f} ({beside['auc_low']:.2f}" in (tmp_path / "report.html").read_text("utf-8")

    adata = samples(noise() + signal(), subtype=np.where(LABELS, np.arange(80) % 3, -1))
    assert scored(adata)["auc"] > 0.95
    assert adata.uns["evaluation"]["columns"]["auc"].item() > 0.95


def test_a_site_earns_nothing_and_hides_nothing():
    site = np.where(np.arange(80) < 14, 1 - LABELS, LABELS)
    by_site = noise() + np.outer(site, noise(1, seed=2))
    adata = samples(by_site, site=site)
    assert scored(adata)["auc_low"] > 0.6
    within = adata.uns["evaluation"]["columns"].iloc[0]
    assert (within["column"], within["how"], is_chance(within)) == ("site", "within", True)

    sg.tl.clearf_pp(adata, "label", batch_key="site", clustering=None)
    sg.tl.evaluate(adata, "label", **QUICK)
    for _, row in adata.uns["evaluation"]["scores"].iterrows():
        assert is_chance(row)
        assert row["f1_low"] < 0.5
    assert scored(samples(by_site + signal(size=2), site=site), batch_key="site")["auc"] > 0.95


def test_genes_that_only_follow_age_gain_nothing_over_it():
    age = 50 + 15 * LABELS + 10 * noise(80, 1, seed=3)[:, 0]
    by_age = noise() + signal(age / 10, size=1)
    adata = samples(by_age, age=age)
    assert scored(adata)["auc_low"] > 0.6
    assert is_chance(scored(adata, covariates="age"))
    assert adata.uns["evaluation"]["gain"]["gain_low"].item() < 0
    adata = samples(by_age + signal(size=3)[:, ::-1], age=age)
    assert scored(adata, covariates="age")["auc"] > 0.9
    assert adata.uns["evaluation"]["gain"]["gain"].item() > 0.08


@pytest.mark.parametrize("is_logged", [False, True])
def test_depth_earns_nothing(is_logged):
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    means = np.outer((1 + labels) * rng.lognormal(0, 0.2, 400), rng.lognormal(-1.5, 1, 600))
    cells = [samples(rng.poisson(means + signal(labels, size)), label=labels) for size in (0, 2)]
    for adata in cells if is_logged else ():
        sc.pp.normalize_total(adata)
        sc.pp.log1p(adata)
    assert scored(cells[0], equal_depth=False)["auc_low"] > 0.5
    assert is_chance(scored(cells[0]))
    assert scored(cells[1])["auc"] > 0.95


def test_cohorts_are_scored_each_by_itself():
    cohort = np.arange(80) // 20
    adata = samples(noise() + signal() + 3 * noise(4, seed=4)[cohort], cohort=cohort)
    overall = scored(adata, split_by="cohort", n_genes=5, batch_key="cohort")
    each = adata.uns["evaluation"]["cohorts"]
    assert each["cohort"].tolist() == list("0123")
    assert overall["auc"] == pytest.approx(each["auc"].mean())
    assert overall["auc_low"] > 0.85


def test_genes_chosen_on_the_labels_are_refused_by_every_road():
    adata = samples(noise(n_genes=1500))
    by_hand = adata.var_names[np.argsort(stats.ttest_ind(adata.X[::2], adata.X[1::2]).pvalue)]
    with pytest.raises(ValueError, match="a test of these labels"):
        scored(adata, panels=by_hand[:20])
    with pytest.raises(ValueError, match="the same genes in different folds"):
        scored(adata, selectors=lambda train, n_genes: by_hand)
    scored(adata)
    with pytest.raises(ValueError, match=r"uns\['evaluation'\]"):
        scored(adata, panels=adata.uns["evaluation"]["genes"]["gene"][:20])
    del adata.uns["evaluation"]

    sg.tl.clearf_pp(adata, "label", n_genes=30, clustering=None)
    top = sg.get.genes(adata, "clearf")
    with pytest.raises(ValueError, match=r"uns\['clearf'\]"):
        scored(adata, panels=[*top[:15], *by_hand[-20:]])
    subset = adata[:, top].copy()
    for _ in range(2):  # the second time, the first result has been replaced
        with pytest.raises(ValueError, match="hold only 30 genes"):
            scored(subset)
        sg.tl.clearf_pp(subset, "label", n_genes=20, clustering=None)
    assert scored(subset, independent="var")["auc_low"] > 0.6
    for argument in ({"mask_var": adata.var_names.isin(by_hand[:100])}, {"exclude": by_hand[100:]}):
        sg.tl.clearf_pp(adata, "label", clustering=None, **argument)
        with pytest.raises(ValueError, match=f"The {next(iter(argument))} of 'clearf' seems to come from"):
            scored(adata, selectors="clearf")


def test_true_genes_and_blind_subsets_are_not_refused():
    adata = samples(noise() + signal(size=1))
    scored(adata)
    assert scored(adata, selectors=[], panels=adata.var_names[:10])["auc"] > 0.9
    sg.tl.clearf_pp(adata, "label", n_genes=20, clustering=None)
    assert scored(adata[:, :200].copy(), selectors="clearf")["auc"] > 0.85


def test_baselines_choose_from_the_same_counts_as_the_selector():
    rng = np.random.default_rng(0)
    adata = samples(rng.poisson(np.outer(1 + 3 * LABELS, rng.lognormal(-1, 1, 600))))
    chosen = {}
    for equal_depth in (True, False):
        scored(adata, selectors=["clearf", "anova"], equal_depth=equal_depth, n_folds=2)
        assert adata.uns["evaluation"]["is_thinned"] == equal_depth
        chosen[equal_depth] = adata.uns["evaluation"]["genes"]
    pd.testing.assert_frame_equal(chosen[True], chosen[False])


def test_patients_that_are_numbered_anew_in_each_class_are_held_out():
    adata = repeated(patient=lambda patients: patients // 2)
    assert scored(adata, auto_split=False)["auc_low"] > 0.7
    assert is_chance(scored(adata))
    unrelated = samples(noise() + signal(), replicate=np.arange(80) // 2 % 3)
    assert scored(unrelated)["auc_low"] > 0.9
    assert not len(unrelated.uns["evaluation"]["held_out_whole"])


def test_replicates_of_conditions_are_held_out_but_not_those_of_cell_types():
    rng = np.random.default_rng(0)
    dishes = np.arange(800) % 8
    counts = rng.poisson(rng.lognormal(-1, 1, 300) * rng.lognormal(0, 0.25, (8, 300))[dishes])
    adata = ad.AnnData(counts.astype(np.float32))
    adata.obs["replicate"] = dishes // 2
    adata.obs["label"] = np.where(dishes % 2, "T", "B")
    assert scored(adata)["auc_low"] > 0.7
    adata.obs["label"] = np.where(dishes % 2, "treated", "control")
    assert is_chance(scored(adata))


@pytest.mark.parametrize(("n_patients", "spread"), [(40, 1.0), (10, 0.1)])
def test_rescaled_and_many_copies_are_held_out(n_patients, spread):
    patients = np.arange(80) % n_patients
    values = np.linspace(4, 12, 600) + noise(n_patients, seed=5)[patients] + 0.2 * noise()
    values[40:] = values[40:] * (1 + spread / 10) + spread
    adata = samples(values)
    assert is_chance(scored(adata))
    assert adata.uns["evaluation"]["n_copies"] == 80 - n_patients


@pytest.mark.parametrize(
    ("length_spread", "transform"), [(0, np.asarray), (0.8, np.asarray), (0.8, np.log1p)]
)
def test_depth_earns_nothing_in_cpm_and_tpm(length_spread, transform):
    rng = np.random.default_rng(0)
    means = np.outer(1 + 3 * LABELS, np.append(np.full(10, 50), rng.lognormal(1, 2, 1990)))
    lengths = rng.lognormal(0, length_spread, 2000)

    def normalised(means):
        rates = rng.poisson(means * rng.gamma(8, 1 / 8, means.shape)) / lengths
        return samples(transform(1e6 * rates / rates.sum(axis=1, keepdims=True)))

    adata = normalised(means)
    assert scored(adata, equal_depth=False)["auc_low"] > 0.8
    assert is_chance(scored(adata))
    assert scored(normalised(means * (1 + signal(size=0.6, n_genes=2000))))["auc_low"] > 0.8


def test_a_list_from_a_test_elsewhere_is_refused_with_genes_added():
    adata = samples(noise())
    best = np.argsort(stats.ttest_ind(adata.X[LABELS == 0], adata.X[LABELS == 1]).pvalue)
    with pytest.raises(ValueError, match="a test of these labels"):
        scored(adata, selectors=[], panels=adata.var_names[[*best[:20], *best[-6:]]])
