import math

import numpy as np
import pytest

from rankfill import theory
from rankfill.errors import InputError


def gaussian(rng, shape, rank):
    return rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))


def signs(rng, shape, rank):
    """Nearly as incoherent as a matrix can be, so that the bounds are at their tightest."""
    return rng.choice([-1.0, 1.0], (shape[0], rank)) @ rng.choice([-1.0, 1.0], (rank, shape[1]))


def spiky(rng, shape, rank):
    return rng.standard_cauchy((shape[0], rank)) @ rng.standard_cauchy((rank, shape[1]))


def spectral_errors(truth, rank, p, rng):
    """The perturbation, subspace and Frobenius errors of the estimator, by a dense SVD."""
    weighted = np.where(rng.random(truth.shape) < p, truth / p, 0)
    (left, singular, right), (true_left, _, true_right) = (np.linalg.svd(m, False) for m in (weighted, truth))
    moved = max(
        theory.subspace_distance(left[:, :rank], true_left[:, :rank]),
        theory.subspace_distance(right[:rank].T, true_right[:rank].T),
    )
    estimate = left[:, :rank] * singular[:rank] @ right[:rank]
    return np.linalg.norm(weighted - truth, 2), moved, np.linalg.norm(estimate - truth)


@pytest.mark.parametrize("make", [gaussian, signs, spiky])
@pytest.mark.parametrize(("shape", "rank"), [((40, 90), 1), ((90, 40), 3), ((6, 6), 2)])
def test_true_bounds_hold_on_random_matrices(make, shape, rank):
    rng = np.random.default_rng(0)
    for p in (0.05, 0.3, 0.9, 1.0):
        truth = make(rng, shape, rank)
        problem = theory.SpectralProblem.of(truth, p)
        slack = 1 + 1e-12  # Lemma 1 is an equality at rank 1
        assert theory.two_infinity_norm(truth) <= problem.row_norm_bound().value * slack
        assert theory.two_infinity_norm(truth.T) <= problem.column_norm_bound().value * slack
        assert np.abs(truth).max() <= problem.entry_bound().value * slack
        bounds = problem.perturbation_bound(), problem.subspace_bound(), problem.matrix_bound()
        for error, bound in zip(spectral_errors(truth, problem.rank, p, rng), bounds, strict=True):
            assert bound.explicit
            assert error <= bound.value


def test_a_rank_below_the_matrixs_own_is_refused():
    truth = np.ones((100, 100))
    assert theory.SpectralProblem.of(truth, 0.5, rank=1).entry_bound().value == pytest.approx(1)
    truth[0, 0] = 40
    with pytest.raises(InputError, match="rank is 1, but the matrix has rank 2"):
        theory.SpectralProblem.of(truth, 0.5, rank=1)
    assert theory.SpectralProblem.of(truth, 0.5, rank=2).entry_bound().value >= 40


def test_true_bounds_say_something_on_an_incoherent_matrix():
    rng = np.random.default_rng(1)
    truth = signs(rng, (300, 300), 1)
    problem = theory.SpectralProblem.of(truth, 0.8)
    perturbation, moved, _ = spectral_errors(truth, 1, 0.8, rng)
    assert perturbation < problem.perturbation_bound().value < 4 * perturbation
    assert moved < problem.subspace_bound().value < 0.5
    assert np.abs(truth).max() == pytest.approx(problem.entry_bound().value)


def test_bernstein_fails_no_more_often_than_it_says():
    rng = np.random.default_rng(2)
    terms = rng.standard_normal((60, 2, 3))
    squares = np.einsum("kij,klj->il", terms, terms), np.einsum("kij,kil->jl", terms, terms)
    variance = max(np.linalg.norm(square, 2) for square in squares)
    norms = np.linalg.norm(np.tensordot(rng.choice([-1, 1], (4000, 60)), terms, 1), 2, axis=(1, 2))
    for failure in (0.5, 0.05):
        bound = theory.bernstein(variance, np.linalg.norm(terms, 2, axis=(1, 2)).max(), (2, 3), failure)
        assert np.mean(norms > bound.value) <= 1 - bound.probability == pytest.approx(failure)


def test_bernstein_has_the_published_form():
    a, n = 11, 50
    published = math.sqrt(2 * a * 3 * math.log(n)) + 2 * a / 3 * 0.5 * math.log(n)
    assert theory.bernstein(3, 0.5, (20, n), failure=2 * n ** (1 - a)).value == pytest.approx(published)


@pytest.mark.parametrize("size", [0.01, 0.3, 0.9])
def test_wedin_holds_for_random_perturbations(size):
    rng = np.random.default_rng(3)
    for _ in range(30):
        matrix, error = rng.standard_normal((2, 5, 7))
        left, singular, right = np.linalg.svd(matrix)
        gap = singular[1] - singular[2]
        error *= size * gap / np.linalg.norm(error, 2)
        projected = max(np.linalg.norm(error.T @ left[:, :2], 2), np.linalg.norm(error @ right[:2].T, 2))
        new_left, _, new_right = np.linalg.svd(matrix + error)
        pairs = (left[:, :2], new_left[:, :2]), (right[:2].T, new_right[:2].T)
        moved = max(theory.subspace_distance(*pair) for pair in pairs)
        assert moved <= theory.wedin(size * gap, gap, projected).value <= theory.wedin(size * gap, gap).value


def test_wedin_promises_nothing_once_the_gap_may_close():
    assert theory.wedin(2, 1) == theory.Bound(math.inf, margin=0.5)
    assert theory.wedin(0, 0).value == math.inf
    assert theory.wedin(0, 1).value == 0


@pytest.mark.parametrize("shape", [(100, 400), (400, 100)])
def test_rates_are_the_published_formulas_and_say_that_they_are_rates(shape):
    problem = theory.SpectralProblem(shape, rank=3, p=0.2, incoherence=2, condition_number=5, norm=7)
    needed = 2 * 3 * math.log(400)
    rates = problem.perturbation_rate(), problem.subspace_rate(), problem.matrix_rate()
    root = math.sqrt(needed / 20)
    assert [float(rate) for rate in rates] == pytest.approx([7 * root, 5 * root, 7 * math.sqrt(3) * root])
    assert [rate.margin for rate in rates] == pytest.approx([80 / needed, 20 / (25 * needed), 80 / needed])
    assert all(not rate.explicit and "unknown constant" in str(rate) for rate in rates)


def test_median_rates_are_the_published_formulas():
    problem = theory.MedianProblem((300, 500), rank=3, observations=60_000, initial_error=120)
    log, cells = math.log(800), 300 * 500
    after_two = math.sqrt(3 * cells * 500 * log / 60_000) + 300 / math.sqrt(3) * (math.sqrt(3) * 120 / 300) ** 4
    assert problem.frobenius_rate(0).value == 120
    assert problem.frobenius_rate(2).value == pytest.approx(after_two)
    assert problem.mse_rate(3).value == pytest.approx(3 * (500 * log / 60_000 + after_two**4 / (300**2 * cells)))
    assert not problem.mse_rate(3).explicit


@pytest.mark.parametrize("initial_error", [0, 1, 2000, 5000, 5700])
def test_refinements_needed_is_the_round_at_which_the_start_stops_mattering(initial_error):
    problem = theory.MedianProblem((10_000, 10_000), 3, 50_000_000, initial_error)
    limit = problem.frobenius_rate(10**6).value
    first = next(t for t in range(1, 50) if problem.frobenius_rate(t).value <= 2 * limit)
    assert problem.refinements_needed() == first


def test_a_start_too_poor_for_the_theorem_is_said_to_be():
    problem = theory.MedianProblem((400, 400), 3, 32_000, initial_error=300)
    assert problem.mse_rate(40).value == math.inf
    assert problem.mse_rate(40).margin < 1
    with pytest.raises(InputError, match="better first estimate"):
        problem.refinements_needed()


@pytest.mark.parametrize(
    "setting", [{"p": 0}, {"p": 1.5}, {"p": math.nan}, {"rank": 11}, {"rank": 1.5}, {"shape": 10}, {"incoherence": 0.5}]
)
def test_an_impossible_problem_is_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        theory.SpectralProblem(**{"shape": (10, 20), "rank": 2, "p": 0.5} | setting)
