"""A GPU sees the minibatches and noise of the CPU, so it must give the CPU's results but for rounding."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

import scglean as sg
from scglean._torch import linear, step_loop
from scglean._torch.device import device_names, resolve_device, to_array, to_tensor
from scglean.estimators.fssc import FastSchedule, PaperSchedule
from scglean.estimators.sdae.schedule import SCHEDULES

pytestmark = pytest.mark.filterwarnings("ignore:On held-out molecules")

FAST = FastSchedule(pretraining_steps=60, settling_steps=10, round_steps=3)
PAPER = PaperSchedule(
    widths=(64, 8),
    noise=0.5,
    learning_rate=5e-3,
    pretraining_epochs=25,
    stage_epochs=2,
    share_removed=0.6,
    first_penalty=0.5,
)
IMPUTING = {
    name: replace(schedule, widths=(32, 16, 8), pretraining_steps=50, tuning_steps=50)
    for name, schedule in SCHEDULES.items()
}


@pytest.fixture
def counts(three_types):
    return three_types.X


@pytest.fixture
def donors(counts):
    return np.arange(counts.shape[0]) % 2


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr(linear, "_MIN_MULTIPLICATIONS", np.inf)


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch, request):
    if "auto" not in request.node.name:
        monkeypatch.setattr("scglean._torch.device._MIN_CELLS_FOR_GPU", 0)


def relative_error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize(("schedule", "likelihood"), [(FAST, "zinb"), (FAST, "nb"), (PAPER, "zinb")])
def test_fssc_equals_the_cpus(gpu, counts, donors, schedule, likelihood):
    def fit(device):
        return sg.FSSC(3, schedule=schedule, likelihood=likelihood, device=device).fit(counts, batches=donors)

    with gpu:
        found = fit("auto")
    wanted, losses = fit("cpu"), ["reconstruction_loss", "clustering_loss"]
    assert len(set(wanted.labels_)) == 3
    assert adjusted_rand_score(found.labels_, wanted.labels_) > 0.95
    assert len(np.intersect1d(found.ranking_[:20], wanted.ranking_[:20])) >= 18
    np.testing.assert_allclose(found.path_[losses].iloc[0], wanted.path_[losses].iloc[0], rtol=1e-3)
    np.testing.assert_array_equal(found.predict(counts), found.labels_)


@pytest.mark.parametrize("schedule", IMPUTING)
def test_imputation_equals_the_cpus_and_its_model_needs_no_gpu(gpu, counts, donors, schedule):
    def fit(device):
        return sg.SDAE(schedule=IMPUTING[schedule], fallback=False, device=device).fit(counts, batches=donors)

    with gpu:
        model = fit("auto")
    assert model.imputer_.denoiser.average.device.type == "cpu"
    found, wanted = (
        m.transform(counts, batches=donors) for m in (pickle.loads(pickle.dumps(model)), fit("cpu"))
    )
    assert relative_error(found.toarray(), wanted.toarray()) < 2e-3


def test_clearf_equals_the_cpus(gpu, three_types):
    def genes(device):
        result = sg.tl.clearf_pp(three_types, "cell_type", n_genes=20, device=device, copy=True)
        return set(sg.get.genes(result, "clearf"))

    with gpu:
        found = genes("auto")
    assert len(found & genes("cpu")) >= 18


@pytest.mark.parametrize(
    "model",
    [
        lambda n: sg.FSSC(3, schedule=replace(FAST, pretraining_steps=50 + n, round_steps=n)),
        lambda n: sg.FSSC(3, schedule=replace(PAPER, pretraining_epochs=25 + n, n_survivors=1000)),
        lambda n: sg.SDAE(schedule=replace(IMPUTING["fast"], pretraining_steps=n, tuning_steps=n)),
        lambda n: sg.SDAE(schedule=replace(IMPUTING["paper"], pretraining_steps=n, tuning_steps=n)),
    ],
)
def test_more_steps_wait_for_the_device_no_more_often(gpu, counts, donors, model):
    with gpu:
        few, many = (gpu.count_waits(lambda n=n: model(n).fit(counts, batches=donors)) for n in (2, 8))
    assert 0 < many <= few


def test_a_graph_changes_no_result(gpu, counts, monkeypatch):
    def results():
        imputed = sg.SDAE(schedule=IMPUTING["fast"], fallback=False).fit_transform(counts).toarray()
        return np.hstack([imputed, sg.FSSC(3, schedule=FAST).fit(counts).embedding_])

    with gpu:
        monkeypatch.setattr(step_loop, "_MIN_STEPS_TO_RECORD", 1)
        replayed = results()
        monkeypatch.setattr(step_loop, "_MIN_STEPS_TO_RECORD", np.inf)
        assert relative_error(replayed, results()) < 1e-4


def test_mixed_precision_finds_the_same_clusters(gpu, counts, monkeypatch):
    wanted = sg.FSSC(3, schedule=FAST, device="cpu").fit(counts)
    monkeypatch.setattr(linear, "_MIN_MULTIPLICATIONS", 1)
    with gpu:
        assert adjusted_rand_score(sg.FSSC(3, schedule=FAST).fit(counts).labels_, wanted.labels_) > 0.9


def test_a_long_run_is_a_graph(simulated, counts):
    with simulated:
        sg.FSSC(3, schedule=replace(FAST, pretraining_steps=200)).fit(counts)  # two runs, of 140 and 60
    assert simulated.n_replays == 200


@pytest.mark.parametrize(("training", "precision"), [(True, torch.bfloat16), (False, torch.float32)])
def test_only_training_rounds(simulated, monkeypatch, training, precision):
    monkeypatch.setattr(linear, "_MIN_MULTIPLICATIONS", 1)
    with simulated, torch.set_grad_enabled(training):
        ones = to_tensor(np.ones((4, 4)), resolve_device("auto", 4))
        assert (to_array(linear.linear(ones, ones, ones[0])) == 5).all()
    assert simulated.products == {precision}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA's own streams")
def test_fits_in_two_threads_share_a_gpu(counts):
    def fit(_):
        return sg.FSSC(3, schedule=FAST).fit(counts).embedding_

    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(*pool.map(fit, range(2)))


def test_a_fit_after_ctrl_c_can_record_again(gpu, counts, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with gpu:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("scglean._torch.optimisers.Adam.step", interrupt)
            sg.FSSC(3, schedule=FAST).fit(counts)
        assert len(set(sg.FSSC(3, schedule=FAST).fit(counts).labels_)) == 3


def test_a_device_that_the_machine_lacks_is_refused(gpu):
    with pytest.raises(ValueError, match=r"not available on this machine.*:0'"):
        resolve_device(f"{device_names()[0]}:99", 1)


def test_a_result_from_another_machines_gpu_can_be_evaluated(three_types):
    sg.tl.clearf_pp(three_types, "cell_type", n_genes=10)
    three_types.uns["clearf"]["params"]["device"] = "cuda:99"
    sg.tl.evaluate(three_types, "cell_type", selectors=["clearf"], n_genes=10, n_folds=2, n_repeats=1)
    assert three_types.uns["evaluation"]["scores"]["auc"].max() > 0.9


@pytest.mark.parametrize(
    ("n_cells", "card", "built_for", "is_taken"),
    [
        (5000, (9, 0), ["sm_80", "sm_90a"], True),
        (500, (9, 0), ["sm_90"], False),
        (5000, (8, 9), ["sm_86", "sm_90"], True),
        (5000, (6, 1), ["sm_75", "sm_90", "compute_90"], False),
        (5000, (12, 0), ["sm_90"], False),
        (5000, (12, 0), ["sm_90", "compute_90"], True),
        (5000, (9, 4), ["gfx942"], False),
    ],
)
def test_auto_takes_a_card_that_torch_can_use_for_enough_cells(
    simulated, monkeypatch, n_cells, card, built_for, is_taken
):
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda _: card)
    monkeypatch.setattr("torch.cuda.get_arch_list", lambda: built_for)
    assert (resolve_device("auto", n_cells).type != "cpu") == is_taken


def test_auto_leaves_other_accelerators_to_be_named(simulated, monkeypatch):
    monkeypatch.setattr("torch.accelerator.current_accelerator", lambda **_: torch.device("mps"))
    assert (resolve_device("auto", 10**6).type, resolve_device("mps", 1).type) == ("cpu", "mps")


def test_a_step_sends_no_cells_to_the_device(simulated, counts):
    def bytes_sent(n_steps):
        before = simulated.n_bytes_sent
        sg.FSSC(3, schedule=replace(FAST, pretraining_steps=10 * n_steps, round_steps=n_steps)).fit(counts)
        return simulated.n_bytes_sent - before

    with simulated:
        for_few, for_many = bytes_sent(2), bytes_sent(4)
    n_more_steps = 20 + 2 * 25  # there are fewer than 25 rounds
    assert 0 < for_many - for_few <= n_more_steps * 2 * 8 * FAST.batch_size  # a row and a start for each cell


def test_a_step_of_imputation_sends_nothing_as_wide_as_the_genes(simulated, counts):
    schedule = replace(SCHEDULES["fast"], widths=(8, 4), batch_size=32)

    def bytes_sent(n_steps):
        before = simulated.n_bytes_sent
        steps = replace(schedule, tuning_steps=n_steps)
        sg.SDAE(schedule=steps, fallback=False).fit(counts)
        return simulated.n_bytes_sent - before

    with simulated:
        for_few, for_many = bytes_sent(10), bytes_sent(30)
    per_cell = 2 * 8 + 4 * schedule.widths[0]  # a row, a start and the mask of the hidden layer
    assert 0 < for_many - for_few <= 20 * schedule.batch_size * per_cell
