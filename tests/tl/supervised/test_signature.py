import json

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

import scglean as sg

N_GENES = 300
LEVELS = np.random.default_rng(0).normal(8, 1.5, N_GENES)
#: The first six genes are raised in cases, and the next six lowered.
EFFECTS = np.repeat([1, -1, 0], [6, 6, N_GENES - 12])
QUICK = {"n_folds": 3, "n_repeats": 1, "evidence": False}


def cohort(seed, n_samples=80, effect=0.6, share=0.5):
    """Binary logarithms of intensities."""
    rng = np.random.default_rng(seed)
    is_case = np.arange(n_samples) < share * n_samples
    values = LEVELS + effect * np.outer(is_case, EFFECTS) + rng.normal(0, 0.5, (n_samples, N_GENES))
    obs = pd.DataFrame({"dx": np.where(is_case, "case", "control")}, [f"Secret{i}" for i in range(n_samples)])
    return ad.AnnData(values.astype(np.float32), obs, pd.DataFrame(index=[f"g{i}" for i in range(N_GENES)]))


@pytest.fixture(scope="module")
def trained():
    return sg.tl.signature(cohort(1), "dx", copy=True)


def risk(adata, model, **options):
    return sg.tl.predict(adata, model, copy=True, **options).obsm["predicted_probabilities"][:, 0]


def test_it_finds_the_planted_genes_and_their_number(trained):
    genes = sg.get.genes(trained, "signature")
    assert 10 <= len(genes) <= 20
    assert len({f"g{i}" for i in range(12)}.intersection(genes)) >= 10
    assert roc_auc_score(trained.obs["dx"] == "case", trained.obs["signature_probability"]) > 0.97


def test_out_of_fold_probabilities_of_noise_are_chance_and_unsure():
    adata = sg.tl.signature(cohort(2, effect=0), "dx", copy=True)
    assert roc_auc_score(adata.obs["dx"] == "case", adata.obs["signature_probability"]) < 0.65
    assert np.abs(adata.obs["signature_probability"] - 0.5).mean() < 0.12
    sg.tl.evaluate(
        adata,
        "dx",
        selectors="signature",
        n_genes=sg.get.ranking(adata, "signature")["selected"].sum(),
        **QUICK,
    )
    scores = adata.uns["evaluation"]["scores"].iloc[0]
    assert scores["auc_low"] < 0.5 < scores["auc_high"]


def test_probabilities_come_true_in_new_samples():
    model = sg.tl.signature(cohort(3, 300, effect=0.25), "dx", n_genes=20, copy=True)
    new = sg.tl.predict(cohort(4, 2000, effect=0.25), model, groupby="dx", copy=True)
    is_case = new.obs["dx"] == "case"
    probability = new.obsm["predicted_probabilities"][:, 0].astype(float)
    slope = (
        LogisticRegression(C=1e6).fit(np.log(probability / (1 - probability))[:, None], is_case).coef_.item()
    )
    assert 0.8 < slope < 1.25
    result = new.uns["predicted"]
    assert result["performance"]["calibration_slope"] == pytest.approx(slope, abs=0.01)
    assert result["performance"]["auc"] == pytest.approx(roc_auc_score(is_case, probability))
    sensitivity = recall_score(is_case, new.obs["predicted"] == "case")
    assert result["classes"]["sensitivity"].iloc[0] == pytest.approx(sensitivity)
    odds = probability / (1 - probability) / 9
    np.testing.assert_allclose(risk(new, model, prevalence=0.1), odds / (1 + odds), atol=1e-4)


def test_a_score_depends_on_its_own_sample_alone_and_not_on_the_scale(trained):
    new = cohort(5, 20)
    expected = risk(new, trained)
    assert risk(new[[7], ::-1].copy(), trained) == pytest.approx(expected[7])
    for values in (3 * new.X - 40, np.rint(2**new.X * np.arange(5, 25)[:, None])):
        np.testing.assert_allclose(risk(ad.AnnData(values, var=new.var), trained), expected, atol=0.01)


def test_adapting_mends_a_shifted_threshold_in_an_uneven_cohort(trained):
    new = cohort(6, share=0.25)
    new.X += (0.9 * EFFECTS + np.random.default_rng(1).normal(0, 0.6, N_GENES)).astype(np.float32)
    with pytest.warns(UserWarning, match="may all be shifted.*adapt=True"):
        sg.tl.predict(new, trained)
    assert balanced_accuracy_score(new.obs["dx"], new.obs["predicted"]) < 0.7
    for measured in (new, new[:, sg.get.genes(trained, "signature")].copy()):
        sg.tl.predict(measured, trained, adapt=True)
        assert balanced_accuracy_score(new.obs["dx"], measured.obs["predicted"]) > 0.9
    with pytest.raises(ValueError, match="at least 10 samples"):
        risk(new[:5], trained, adapt=True)
    with pytest.warns(UserWarning, match="all of one class"):
        risk(cohort(6, share=0), trained, adapt=True)


def test_missing_genes_lower_the_confidence_or_are_refused(trained):
    new = cohort(7, 40)
    genes = sg.get.genes(trained, "signature")
    whole = risk(new, trained)
    with pytest.warns(UserWarning, match="lack 2 of the signature's"):
        partial = risk(new[:, ~new.var_names.isin([*genes[:2], *new.var_names[150:]][:120])], trained)
    assert np.mean((partial > 0.5) == (whole > 0.5)) > 0.85
    assert np.abs(partial - 0.5).mean() < np.abs(whole - 0.5).mean()
    with pytest.raises(ValueError, match="of its evidence"):
        risk(new[:, ~new.var_names.isin(genes[:8])], trained)
    with pytest.raises(ValueError, match="reference genes"):
        risk(new[:, genes], trained)


def test_samples_unlike_any_seen_get_no_class(trained):
    new = cohort(8, 10)
    new.X[0] = np.random.default_rng(0).permutation(new.X[0])
    new.X[1] = 0
    new.X[2, :12] = np.nan
    with pytest.warns(UserWarning, match="3 of 10 samples are called 'unknown'"):
        sg.tl.predict(new, trained)
    assert (new.obs["predicted"] == "unknown").tolist() == [True] * 3 + [False] * 7
    assert new.obs["predicted_foreignness"].iloc[0] > 2 * new.obs["predicted_foreignness"].iloc[3:].max()


def test_the_model_file_is_small_holds_no_patient_and_scores_alike(trained, tmp_path, round_trip):
    path = tmp_path / "model.json"
    sg.write_model(trained, path)
    text = path.read_text(encoding="utf-8")
    assert len(text) < 30_000
    assert "Secret" not in text
    new = cohort(9, 10)
    for model in (path, round_trip(trained)):
        np.testing.assert_array_equal(risk(new, model), risk(new, trained))
    contents = json.loads(text)
    contents["discriminant"]["weights"][0].pop()
    for damaged in (json.dumps(contents), text[:100], "[]"):
        path.write_text(damaged, encoding="utf-8")
        with pytest.raises(ValueError, match="not a signature's model file"):
            risk(new, path)


def test_genes_are_chosen_for_what_they_add_to_the_covariates(tmp_path):
    def with_age(seed, effect):
        adata = cohort(seed, 120, effect)
        age = np.random.default_rng(seed + 50).normal(50, 10, 120) + 15 * (adata.obs["dx"] == "case")
        adata.X[:, 20:40] += np.outer(age - 57, np.full(20, 0.1)).astype(np.float32)
        adata.obs = adata.obs.assign(age=age, sex=np.tile(["f", "m"], 60))
        return adata

    gains = []
    for effect in (0, 0.6):
        adata = sg.tl.signature(with_age(10, effect), "dx", n_genes=10, covariates=["age", "sex"], copy=True)
        sg.tl.evaluate(adata, "dx", selectors="signature", n_genes=10, **QUICK)
        gains.append(adata.uns["evaluation"]["gain"].iloc[0])
    assert abs(gains[0]["gain"]) < 0.03 < gains[1]["gain_low"]
    assert set(sg.get.genes(adata, "signature")) < {f"g{i}" for i in range(12)}
    sg.report(adata, tmp_path / "report.html")
    assert f"alone by {gains[1]['gain']:+.2f}" in (tmp_path / "report.html").read_text(encoding="utf-8")

    new = with_age(11, 0.6)
    assert roc_auc_score(new.obs["dx"] == "case", risk(new, adata)) > 0.97
    with pytest.raises(ValueError, match="'sex' has the value 'F'"):
        risk(ad.AnnData(new.X, new.obs.assign(sex="F"), new.var), adata)
    with pytest.raises(ValueError, match=r"covariates \['age', 'sex'\], which these samples lack"):
        risk(cohort(11), adata)


def test_a_site_is_not_taken_for_the_disease():
    adata = cohort(12, 100, effect=0)
    adata.obs["site"] = np.repeat(list("abab"), [42, 8, 8, 42])
    adata.X += np.outer(adata.obs["site"] == "a", np.random.default_rng(1).normal(0, 0.5, N_GENES))
    sg.tl.signature(adata, "dx", batch_key="site")
    result = adata.uns["signature"]
    assert result["performance"]["auc_low"] < 0.5
    assert result["cohorts"]["cohort"].tolist() == ["a", "b"]


def test_the_positive_class_and_the_threshold_decide_the_call():
    model = sg.tl.signature(cohort(13, effect=0.25), "dx", positive="control", threshold=0.8, copy=True)
    new = sg.tl.predict(cohort(14, effect=0.25), model, copy=True)
    assert ((new.obs["predicted"] == "control") == (new.obsm["predicted_probabilities"][:, 1] >= 0.8)).all()
    with pytest.raises(ValueError, match="Nearest: 'case'"):
        sg.tl.signature(model, "dx", positive="Case")


def test_three_samples_a_class_and_unlabelled_ones_are_scored():
    adata = cohort(15, 8, effect=3)
    adata.obs.loc[["Secret0", "Secret7"], "dx"] = None
    sg.tl.signature(adata, "dx")
    assert ((adata.obs["signature_probability"] > 0.5) == (np.arange(8) < 4)).all()


def test_genes_that_were_picked_with_the_labels_are_refused():
    adata = sg.tl.clearf_pp(cohort(16, effect=0), "dx", n_genes=20, clustering=None, copy=True)
    with pytest.raises(ValueError, match=r"seem to come from uns\['clearf'\]"):
        sg.tl.signature(adata, "dx", mask_var="clearf_selected")
    with pytest.raises(ValueError, match="hold only 20 genes"):
        sg.tl.signature(adata[:, adata.var["clearf_selected"]].copy(), "dx")


def test_plots_and_report_keep_text_as_it_is_and_follow_renamed_classes(trained, tmp_path):
    adata = trained.copy()
    adata.obs["dx"] = adata.obs["dx"].map({"case": "_$sick$", "control": "<b>well"})
    sg.tl.predict(adata, adata, groupby="dx")
    for key in ("signature", "predicted"):
        for plot in (sg.pl.roc, sg.pl.calibration, sg.pl.boxes):
            assert plot(adata, key, show=False).get_legend().get_texts()[0].get_text() == r"_\$sick\$"
    sg.report(adata, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "80 samples (40 _$sick$, 40 &lt;b&gt;well)" in page
    assert "0.5 or more detects _$sick$ with a sensitivity of" in page
    assert "External validation" in page
    assert "Secret" not in page


def test_the_device_is_checked_and_another_machines_is_refitted_here(trained):
    with pytest.raises(ValueError, match="not available"):
        sg.tl.signature(cohort(1), "dx", device="cuda:99")
    adata = trained.copy()
    assert adata.uns["signature"]["params"]["device"] == "cpu"
    adata.uns["signature"]["params"]["device"] = "cuda:99"
    sg.tl.evaluate(adata, "dx", selectors="signature", n_genes=5, **QUICK)
    assert adata.uns["evaluation"]["scores"]["auc"].iloc[0] > 0.8


def test_a_cohort_that_was_not_passed_gets_both_figures(tmp_path):
    adata = cohort(2, 120, effect=0)
    in_first = (adata.obs["dx"] == "case").to_numpy() != (np.arange(120) % 6 == 0)
    adata.obs["cohort"] = np.where(in_first, "first", "second")
    adata.X[in_first] += EFFECTS
    with pytest.warns(UserWarning, match='batch_key="cohort"'):
        sg.tl.signature(adata, "dx", n_genes=10)
    within = adata.uns["signature"]["columns"].iloc[0]
    assert within["auc_low"] < 0.5 < adata.uns["signature"]["performance"]["auc_low"]
    sg.report(adata, tmp_path / "report.html")
    assert (
        f"Within the levels of cohort the AUC falls to {within['auc']:.2f}"
        in (tmp_path / "report.html").read_text()
    )


def test_the_model_holds_no_patient_as_a_site_or_a_category(tmp_path):
    adata = cohort(1)
    adata.obs["patient"] = [f"Secret{i % 40}" for i in range(80)]
    adata.obs["site"] = ["Secret clinic", *["north", "south"] * 39, "north"]
    adata.obs["origin"] = ["rare", *["town"] * 20, *["land"] * 39, *["town"] * 20]
    for batch_key, sites in {"patient": [], "site": ["north", "south"]}.items():
        sg.tl.signature(adata, "dx", n_genes=10, batch_key=batch_key, covariates="origin")
        sg.write_model(adata, tmp_path / f"{batch_key}.json")
        text = (tmp_path / f"{batch_key}.json").read_text()
        model = json.loads(text)
        assert "Secret" not in text
        assert model["sites"] == sites
        assert len(model["adjustment"]["levels"]) == len(sites)
        assert np.allclose(
            model["adjustment"]["slopes"][model["covariates"]["level"].index("rare")], 0, atol=1e-6
        )
        assert roc_auc_score(adata.obs["dx"] == "case", risk(adata, tmp_path / f"{batch_key}.json")) > 0.95


@pytest.mark.parametrize("adapt", [False, True])
def test_ct_values_are_refused(trained, adapt):
    panel = cohort(5)[:, sg.get.genes(trained, "signature") if adapt else slice(None)].copy()
    panel.X = 35 - panel.X
    with pytest.raises(ValueError, match="Ct values"):
        risk(panel, trained, adapt=adapt)


def test_an_impossible_covariate_gets_no_class():
    adata = cohort(1)
    adata.obs["age"] = np.random.default_rng(0).normal(50, 10, 80)
    sg.tl.signature(adata, "dx", n_genes=10, covariates="age")
    new = cohort(5, 4)
    new.obs["age"] = [30, 999, 80, 50]
    with pytest.warns(UserWarning, match="1 of 4 samples"):
        sg.tl.predict(new, adata)
    assert list(new.obs["predicted"] == "unknown") == [False, True, False, False]


def test_the_model_may_be_a_zarr_store(trained, tmp_path):
    trained.write_zarr(tmp_path / "trained.zarr")
    np.testing.assert_allclose(risk(cohort(5), tmp_path / "trained.zarr"), risk(cohort(5), trained))


def test_the_patient_with_most_samples_is_not_the_centre():
    adata = cohort(1)
    adata.obs["patient"] = [f"p{i % 40 if i % 40 != 1 else 0}" for i in range(80)]
    adata.X[(adata.obs["patient"] == "p0").to_numpy()] += 3 * EFFECTS
    sg.tl.signature(adata, "dx", n_genes=10, batch_key="patient")
    new = sg.tl.predict(cohort(5), adata, copy=True)
    assert (new.obs["predicted"] == new.obs["dx"]).mean() > 0.85


def test_one_noisy_sample_is_not_taken_for_a_shifted_cohort(trained, recwarn):
    new = cohort(5, 20)
    new.X += np.random.default_rng(7).normal(0, 0.65, new.shape)
    single = sg.tl.predict(new[:1].copy(), trained, copy=True)
    assert single.obs["predicted_foreignness"].iloc[0] > 1.4
    assert not [warning for warning in recwarn if "shifted" in str(warning.message)]
    with pytest.warns(UserWarning, match="shifted"):
        sg.tl.predict(new, trained)
