"""Which values may inform their neighbours, of those that their own row calls wrong."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries

_SPIKE = 0.4  # a spike lies this far from its neighbours' mean, as a share of its distance from its row's prediction
_GRADUAL = 0.5  # no step of an excursion is this share of its height
_AGREEMENT, _CHANCE = 0.3, 2.0  # the mean product of signs that marks must show, and by how many standard errors


def trusted(entries: Entries, predicted: Array, sound: Array) -> tuple[Array, Array]:
    """Which of these entries, in order of column and row, may inform their neighbours, and which are real excursions.

    A value that its row cannot explain is still trusted if it is no spike, and either lies near its column's range or
    is part of an excursion: a run that climbs out of that range by degrees, where a burst of errors jumps out.
    Sizes are in the user's unit, since a logarithm brings every error near.
    """
    cols, values, predicted = entries.cols, entries.values / 4, predicted / 4  # sums must not overflow
    least, greatest = np.full(entries.shape[COLS], np.inf), np.full(entries.shape[COLS], -np.inf)
    np.minimum.at(least, cols[sound], values[sound])
    np.maximum.at(greatest, cols[sound], values[sound])
    is_near = (values > (2 * least - greatest)[cols]) & (values < (2 * greatest - least)[cols])
    misses = np.abs(values - predicted)
    is_smooth = np.abs(values - np.convolve(values, [0.5, 0, 0.5])[1:-1]) < _SPIKE * misses

    is_far = ~sound & ~is_near
    is_first = np.diff(cols, prepend=-1) != 0
    runs = np.cumsum(~is_far | is_first)  # each run of far values, with the value before it
    steps = np.abs(np.diff(values, prepend=0.0)) * ~is_first
    heights, jumps = np.zeros((2, len(values) + 1))
    np.maximum.at(heights, runs, misses * is_far)
    np.maximum.at(jumps, runs, np.maximum(steps, np.roll(steps, -1)) * is_far)
    is_excursion = is_far & (jumps < _GRADUAL * heights)[runs]
    return sound | (is_smooth & is_near) | is_excursion, is_excursion


def are_marks(entries: Entries, predicted: Array, sound: Array) -> bool:
    """Whether the suspect values of a picture are part of it: beside one, both ways, values stray to the same side.

    Scattered errors leave their neighbours alone, and a burst or a bad line takes along those on one axis only.
    """
    numbers, signs = entries.cell_numbers(COLS), np.sign(entries.values - predicted)
    for step in (1, entries.shape[ROWS]):
        beside = np.searchsorted(numbers, numbers + step).clip(max=len(numbers) - 1)
        agreements = (signs * signs[beside])[(numbers[beside] == numbers + step) & ~(sound & sound[beside])]
        if agreements.sum() <= _AGREEMENT * len(agreements) + _CHANCE * len(agreements) ** 0.5:
            return False
    return True
