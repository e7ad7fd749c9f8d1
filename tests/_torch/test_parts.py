from itertools import repeat

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.cluster import KMeans

from scglean._torch import linear as linear_module
from scglean._torch.dec import clustering_loss, soft_assignment, target_distribution
from scglean._torch.group_lasso import group_hard_threshold, group_soft_threshold
from scglean._torch.k_means import k_means
from scglean._torch.minibatches import minibatches
from scglean._torch.optimisers import Adadelta, Adam
from scglean._torch.step_loop import run_steps
from scglean._torch.thinning import Quantiles, thinned


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("bfloat16", {False, torch.backends.mkldnn.is_available()})
def test_fast_products_equal_torch(monkeypatch, bfloat16):
    monkeypatch.setattr(linear_module, "_cpu_has_bfloat16", lambda: bfloat16)
    inputs = [t.requires_grad_() for t in (normal(128, 400), normal(400, 100, seed=1), normal(100))]
    found, wanted = linear_module.linear(*inputs), inputs[0] @ inputs[1] + inputs[2]
    pairs = zip(
        *([y, *torch.autograd.grad((y * normal(128, 100)).sum(), inputs)] for y in (found, wanted)),
        strict=True,
    )
    for ours, theirs in pairs:
        assert (ours - theirs).norm() < (1e-2 if bfloat16 else 1e-5) * theirs.norm()
    with torch.no_grad():
        assert (linear_module.linear(*inputs) - wanted).norm() < 1e-5 * wanted.norm()


def test_a_torch_that_cannot_describe_its_cpu_gets_the_default_product(monkeypatch):
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    uncached = linear_module._cpu_has_bfloat16.__wrapped__
    monkeypatch.setattr(linear_module, "_cpu_has_bfloat16", uncached)
    x = normal(128, 400)
    weight = normal(400, 100, seed=1)
    bias = normal(100)
    assert torch.equal(linear_module.linear(x, weight, bias), torch.addmm(bias, x, weight))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda p: Adam(p, 0.1), lambda p: torch.optim.Adam(p, 0.1)),
        (lambda p: Adam(p, 0.1, amsgrad=True), lambda p: torch.optim.Adam(p, 0.1, amsgrad=True)),
        (lambda p: Adadelta(p, 1.0), lambda p: torch.optim.Adadelta(p, 1.0, rho=0.95)),
    ],
)
def test_steps_equal_torch_optim_even_as_rows_leave(ours, theirs):
    whole, compacted = normal(6, 4).requires_grad_(), normal(6, 4).requires_grad_()
    reference, optimiser, rows = theirs([whole]), ours([compacted]), torch.tensor([0, 2, 5])
    for _ in range(20):
        reference.zero_grad()
        whole.T.pow(4).sum().backward()
        reference.step()
    run_steps(lambda: compacted.T.pow(4).sum(), repeat(()), optimiser, 10)
    compacted = optimiser.select(compacted, rows, 0)
    run_steps(lambda: compacted.T.pow(4).sum(), repeat(()), optimiser, 10)
    torch.testing.assert_close(compacted, whole[rows])


def test_dec_follows_its_equations():
    latent, centres = normal(40, 3), normal(4, 3, seed=1)
    kernel = stats.t(df=1).pdf(np.linalg.norm(latent.numpy()[:, None] - centres.numpy(), axis=2))
    q = kernel / kernel.sum(1, keepdims=True)
    p = q**2 / q.sum(0)
    assignment = soft_assignment(latent, centres)
    np.testing.assert_allclose(assignment, q, rtol=1e-4)
    np.testing.assert_allclose(target_distribution(assignment), p / p.sum(1, keepdims=True), rtol=1e-4)
    loss = clustering_loss(target_distribution(assignment), assignment)
    assert loss.item() == pytest.approx(stats.entropy(p, q, axis=1).mean(), rel=1e-4)


def test_soft_threshold_solves_the_proximal_problem():
    start = normal(8, 3)
    shrunk = start.clone()
    torch.testing.assert_close(group_soft_threshold(shrunk, torch.tensor(1.5)), start.norm(dim=1))

    def objective(w):
        return (w - start).square().sum(1) / 2 + 1.5 * w.norm(dim=1)

    assert all(
        (objective(shrunk) < objective(shrunk + 0.05 * normal(8, 3, seed=s))).all() for s in range(1, 50)
    )
    assert torch.equal(shrunk.norm(dim=1) == 0, start.norm(dim=1) <= 1.5)


def test_hard_threshold_leaves_long_rows_alone():
    weight = torch.tensor([[3.0, 4.0], [0.3, 0.4]])
    group_hard_threshold(weight, torch.tensor(1.0))
    assert weight.tolist() == [[3, 4], [0, 0]]


@pytest.mark.parametrize("count", [1, 5, 127, 128, 10**6])
def test_thinning_is_binomial(count):
    noise = torch.from_numpy(np.random.default_rng(0).integers(256, size=50_000))
    kept = thinned(torch.full((50_000,), float(count)), noise, Quantiles.of(0.7, noise.device)).numpy()
    assert 0 <= kept.min() <= kept.max() <= count
    assert kept.mean(dtype=float) == pytest.approx(0.7 * count, rel=0.01)
    assert kept.var(dtype=float) == pytest.approx(0.21 * count, rel=0.05)


def test_minibatches_are_equal_in_size_and_visit_every_row_equally():
    source = minibatches(65, 64, np.random.default_rng(0))
    assert (np.bincount(np.stack([next(source) for _ in range(65)]).ravel()) == 64).all()
    source = minibatches(4, 4, np.random.default_rng(0), np.array([1, 1, 2, 4]))
    np.testing.assert_allclose(
        np.bincount(np.ravel([next(source) for _ in range(500)])), [250, 250, 500, 1000], atol=40
    )


def test_k_means_is_as_tight_as_scikit_learn():
    points = normal(600, 5) + 3 * normal(6, 5, seed=1).repeat(100, 1)
    centres, labels = k_means(points, 6, np.random.default_rng(0), n_starts=5)
    assert (points - centres[labels]).square().sum() < 1.001 * KMeans(6, n_init=5, random_state=0).fit(
        points
    ).inertia_
