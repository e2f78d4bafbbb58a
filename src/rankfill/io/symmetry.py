"""Whether a matrix is symmetric, and its dataset with each observation on both sides of the diagonal."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries
from rankfill.data.labels import Labels, shown
from rankfill.data.mirror import Mirror
from rankfill.errors import InputError
from rankfill.execution.editing import find, with_entries
from rankfill.execution.matrix import Matrix, PerLine
from rankfill.execution.shard import Shard
from rankfill.io.container import Changes
from rankfill.io.dataset import Dataset

_COMPARED = 50_000  # entries, about, whose mirror images are looked at
_SHUFFLED = 20_000  # comparisons of unrelated cells, which show how often values agree by chance
_ROUNDING = 1e-6  # of a value, as in float32
_WRONG = 0.05  # mirrored cells may differ this often, relative to unrelated ones
_BY_CHANCE = 1e-3  # the most that so much agreement may have of that


def mirrored(dataset: Dataset, symmetric: Any, may_guess: bool) -> Dataset:
    """The dataset with its mirror, if it is declared symmetric, or with `may_guess` if it plainly is."""
    if symmetric not in (None, True, False):
        raise InputError(f"symmetric must be True, False or None (decide from the data), not {symmetric!r}.")
    if dataset.mirror is not None or not (may_guess if symmetric is None else symmetric):
        return dataset
    if symmetric:
        dataset, mirror = _declared(dataset)
    elif (guessed := _guessed(dataset)) is None:
        return dataset
    else:
        mirror = guessed
    entries = dataset.matrix.entries()
    images = mirror.of_entries(entries)
    lacking = images.take(find(images.cell_numbers(), np.sort(entries.cell_numbers())) < 0)
    return replace(dataset, matrix=with_entries(dataset.matrix, lacking), mirror=mirror, unmirrored=dataset.matrix)


def _declared(dataset: Dataset) -> tuple[Dataset, Mirror]:
    if (name := _column_of_levels(dataset)) is not None:
        raise InputError(
            f"A symmetric matrix holds numbers on one scale, but the column {shown(name)} holds levels. "
            "Leave it out with keep, or make it the rows' labels."
        )
    if dataset.container is None or dataset.container.empty is None:
        dataset = _with_every_label(dataset)
    n_rows, n_cols = dataset.matrix.shape
    if n_rows != n_cols:
        raise InputError(
            f"A symmetric matrix is square, but this one is {n_rows:,} x {n_cols:,}. "
            "Give a row for each column, or leave symmetric out."
        )
    places, own = _places(dataset, ROWS), np.arange(n_rows, dtype=np.int32)
    if _is_permutation(places):
        return dataset, Mirror(places)
    if len(moved := np.flatnonzero((places >= 0) & (places != own))):
        raise InputError(
            f"A symmetric matrix has the same labels both ways, but {shown(dataset.row_labels[moved[0]])} is row "  # type: ignore[index]
            f"{moved[0] + 1} and column {places[moved[0]] + 1}, and not all labels match. "
            "Give each label one row and one column, even if that is empty."
        )
    return dataset, Mirror(own)


def _with_every_label(dataset: Dataset) -> Dataset:
    """A list that gives each pair once may name something on one side only."""
    places = [_places(dataset, axis) for axis in (ROWS, COLS)]
    rows, cols = dataset.labels
    if rows is None or cols is None or places[ROWS].max() < 0:
        return dataset
    for axis, own, other in ((ROWS, rows, cols), (COLS, cols, rows)):
        labels = own.extended(other.values[places[1 - axis] < 0])
        dataset = dataset.lengthened(axis, len(labels), labels)
    return dataset


def _guessed(dataset: Dataset) -> Mirror | None:
    n_rows, n_cols = dataset.matrix.shape
    if n_rows != n_cols or _column_of_levels(dataset) is not None:
        return None
    is_named = not any(labels is None or labels.are_default for labels in dataset.labels)
    places = _places(dataset, ROWS) if is_named else np.arange(n_rows, dtype=np.int32)
    return mirror if _is_permutation(places) and _agree(dataset.matrix, mirror := Mirror(places)) else None


def _column_of_levels(dataset: Dataset) -> Any:
    columns = dataset.container.columns if dataset.container else ()
    return next((each.name for each in columns if each.role == "value" and each.kind not in (None, "real")), None)


def _places(dataset: Dataset, axis: int) -> Array:
    """Where each label of an axis lies on the other, or -1. As texts, since a header makes a text of a number."""
    own, other = dataset.labels[axis], dataset.labels[1 - axis]
    if own is None or other is None:
        return np.full(dataset.matrix.shape[axis], -1, np.int32)
    if own.same_as(other):
        return np.arange(len(own), dtype=np.int32)
    return Labels(list(map(str, other))).find(np.array(list(map(str, own)), object))


def _is_permutation(places: Array) -> bool:
    return np.array_equal(np.sort(places), np.arange(len(places)))


def _agree(matrix: Matrix, mirror: Mirror) -> bool:
    """Whether cells equal their mirror images, nearly always, and far more often than they equal other cells."""
    is_compared = np.arange(matrix.shape[ROWS]) % (1 + matrix.size // _COMPARED) == 0
    across = Entries.join(matrix.map(ROWS, _in_lines, PerLine(is_compared)))
    down = Entries.join(matrix.map(COLS, _in_lines, PerLine(is_compared[np.argsort(mirror.col_of_row)])))
    across, down = across.take(np.argsort(across.cell_numbers(), kind="stable")), mirror.of_entries(down)
    places = find(down.cell_numbers(), across.cell_numbers())
    is_paired = (places >= 0) & (mirror.of(down.rows, down.cols)[ROWS] > down.rows)
    ours, theirs = across.values[places[is_paired]], down.values[is_paired]
    if (pairs := len(ours)) < 2:
        return False
    rng = np.random.default_rng(0)
    first = rng.integers(pairs, size=_SHUFFLED)
    unrelated = ours[first], theirs[(first + rng.integers(1, pairs, _SHUFFLED)) % pairs]
    with np.errstate(over="ignore"):
        agreement, chance = (np.isclose(one, other, _ROUNDING, 0).mean() for one, other in ((ours, theirs), unrelated))
    return bool(1 - agreement <= _WRONG * (1 - chance) and max(chance, pairs**-2) ** pairs < _BY_CHANCE)


def _in_lines(shard: Shard, is_wanted: Array) -> Entries:
    return shard.keep(np.repeat(is_wanted, shard.counts())).entries()


def known_by_mirror(dataset: Dataset, rows: Array, cols: Array) -> tuple[Array, Entries]:
    """Which of these cells have an observed mirror image, and an observation of each of those."""
    assert dataset.mirror is not None
    assert dataset.container is not None
    entries = replace(dataset.container.observations.entries, shape=dataset.matrix.shape)
    numbers = dataset.mirror.of_entries(entries).cell_numbers()
    order = np.argsort(numbers, kind="stable")
    places = find(rows * np.int64(entries.shape[COLS]) + cols, numbers[order])
    return places >= 0, entries.take(order[places[places >= 0]])


def symmetrised(changes: Changes, dataset: Dataset) -> Changes:
    """Each cell takes the value of its mirror image: the observed one, or the new one if that is replaced too."""
    if dataset.mirror is None:
        return changes
    values = changes.values.copy()
    is_known, known = known_by_mirror(dataset, changes.rows, changes.cols)
    sides = known.having(["censoring"]).fields["censoring"]
    values[is_known] = np.where(sides * (values[is_known] - known.values) > 0, values[is_known], known.values)
    # Where both cells change, the one that was observed decides, with the value that the model gave it.
    pairs, is_gap = dataset.mirror.numbers(changes.rows, changes.cols), np.isnan(changes.replaced)
    order = np.lexsort((is_gap, pairs))
    first, last = order[find(pairs, pairs[order])], order[np.searchsorted(pairs[order], pairs, "right") - 1]
    both_change = (changes.rows[first] != changes.rows[last]) | dataset.mirror.is_diagonal(changes.rows, changes.cols)
    return replace(changes, values=np.where(both_change, changes.values[first], values), round_alike=True)
