import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from scipy.stats import ortho_group

from rankfill import theory
from rankfill.errors import InputError


def test_incoherence_runs_from_a_flat_matrix_to_a_spike():
    spike = np.zeros((5, 8))
    spike[0, 0] = 1
    assert theory.incoherence(np.ones((5, 8))) == pytest.approx(1)
    assert theory.incoherence(spike) == pytest.approx(8)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_measures_match_their_definitions_in_any_unit(unit):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.standard_normal((n, 3)))[0] for n in (30, 50))
    singular = np.array([7.0, 4.0, 2.0])
    matrix = left * singular @ right.T
    expected = max(len(side) * np.diag(side @ side.T).max() / 3 for side in (left, right))
    for form in (unit * matrix, (left, unit * singular, right)):
        assert theory.incoherence(form) == pytest.approx(expected)
        assert theory.condition_number(form) == pytest.approx(3.5)
        assert theory.condition_number(form, rank=2) == pytest.approx(1.75)
    assert theory.two_infinity_norm(unit * matrix) / unit == pytest.approx(np.linalg.norm(matrix, axis=1).max())


def test_leverage_is_the_diagonal_of_the_hat_matrix():
    basis = np.random.default_rng(1).standard_normal((20, 4))
    np.testing.assert_allclose(theory.leverage(basis), np.diag(basis @ np.linalg.pinv(basis)))


@pytest.mark.parametrize("noise", [1e-9, 0.1, 10])
def test_subspace_distance_follows_the_largest_principal_angle_and_no_rotation_beats_it(noise):
    rng = np.random.default_rng(2)
    first = np.linalg.qr(rng.standard_normal((12, 2)))[0]
    second = np.linalg.qr((first + noise * rng.standard_normal((12, 2))) @ rng.standard_normal((2, 2)))[0]
    distance = theory.subspace_distance(first, second)
    assert distance == pytest.approx(2 * np.sin(scipy.linalg.subspace_angles(first, second).max() / 2), rel=1e-4)
    assert all(np.linalg.norm(first @ turn - second, 2) >= distance for turn in ortho_group.rvs(2, 200, rng))


def test_orthogonal_lines_are_as_far_apart_as_can_be():
    assert theory.subspace_distance([1, 0, 0], [0, -3, 0]) == pytest.approx(np.sqrt(2))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: theory.incoherence([[1, np.nan]]), "diagnose"),
        (lambda: theory.incoherence(np.ma.masked_equal([[1, 2]], 2)), "diagnose"),
        (lambda: theory.incoherence(np.zeros((3, 3))), "zero"),
        (lambda: theory.incoherence(scipy.sparse.eye_array(3)), "dense"),
        (lambda: theory.incoherence(np.linalg.svd(np.eye(3, 5), full_matrices=False)), "V.T"),
        (lambda: theory.condition_number(np.ones((3, 3)), rank=2), "rank"),
        (lambda: theory.two_infinity_norm([]), "shape"),
        (lambda: theory.subspace_distance(np.eye(4, 2), np.eye(4, 3)), "dimensions"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
