"""Conjugate-gradient steps on each line's ridge regression, for the nuclear-norm solvers."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array
from rankfill.linalg.compiled import kernel
from rankfill.linalg.vectors import LANES, item, load, splat, store, total

_CG_STEPS = 2  # the line's entries are still in the cache, and a third step saves no sweeps


@kernel
def _pull(table: Array, others: Array, targets: Array, sides: Array, point: Array, out: Array) -> float:
    """`out = T.T @ r` for the lines `T = table[others]` and `r = targets - T @ point`. Returns `r @ r`.

    A residual whose sign is not that of its entry in `sides` is a bound that is met, and counts as zero.
    Four entries at a time share the loads of `point` and the stores to `out`.
    """
    zero, last, width, squares = np.float32(0), len(others) - 1, len(point), 0.0
    for slot in range(0, width, LANES):
        store(out, slot, splat(out, zero))
    for e0 in range(0, len(others), 4):
        e1, e2, e3 = min(e0 + 1, last), min(e0 + 2, last), min(e0 + 3, last)
        at0, at1 = item(others, e0) * width, item(others, e1) * width
        at2, at3 = item(others, e2) * width, item(others, e3) * width
        dot0 = dot1 = dot2 = dot3 = splat(out, zero)
        for slot in range(0, width, LANES):
            part = load(point, slot)
            dot0, dot1 = dot0 + load(table, at0 + slot) * part, dot1 + load(table, at1 + slot) * part
            dot2, dot3 = dot2 + load(table, at2 + slot) * part, dot3 + load(table, at3 + slot) * part
        r0, r1 = item(targets, e0) - total(dot0), item(targets, e1) - total(dot1)
        r2, r3 = item(targets, e2) - total(dot2), item(targets, e3) - total(dot3)
        r0 = r0 if item(sides, e0) * r0 >= 0 else zero
        r1 = r1 if item(sides, e1) * r1 >= 0 and e1 > e0 else zero
        r2 = r2 if item(sides, e2) * r2 >= 0 and e2 > e1 else zero
        r3 = r3 if item(sides, e3) * r3 >= 0 and e3 > e2 else zero
        squares += r0 * r0 + r1 * r1 + r2 * r2 + r3 * r3
        by0, by1, by2, by3 = splat(out, r0), splat(out, r1), splat(out, r2), splat(out, r3)
        for slot in range(0, width, LANES):
            first = by0 * load(table, at0 + slot) + by1 * load(table, at1 + slot)
            second = by2 * load(table, at2 + slot) + by3 * load(table, at3 + slot)
            store(out, slot, load(out, slot) + first + second)
    return squares


@kernel
def descend_lines(
    pointers: Array,
    others: Array,
    targets: Array,
    sides: Array,
    table: Array,
    ridge: Array,
    curvature: Array,
    anchors: Array,
    points: Array,
    pulls: Array,
    work: Array,
    zeros: Array,
) -> tuple[float, float]:
    """Move each line's `x` in `points` toward the least of `|targets - T @ x|^2 + ridge . (x + anchor)^2`.

    `anchors` applies to slot 0 only. `curvature` is each slot's mean square in `T`, or infinity to hold it still.
    `pulls` receives `T.T @ residuals` at the new points. `work` is four lines of scratch space, and `zeros` is as
    long as the longest line. Arrays are float32, and tables are padded to whole cache lines.
    Returns half the squared residuals at the old points, and how far half the objective fell.
    """
    width, loss, fall = table.shape[1], 0.0, 0.0
    gradient, inverse, direction, bend = work[0], work[1], work[2], work[3]
    for line in range(len(points)):
        part, point, pull = slice(pointers[line], pointers[line + 1]), points[line], pulls[line]
        count = np.float32(pointers[line + 1] - pointers[line])
        loss += _pull(table, others[part], targets[part], sides[part], point, pull)
        if count == 0:
            for slot in range(width):
                point[slot] = 0
            continue
        for slot in range(width):
            gradient[slot] = pull[slot] - ridge[slot] * point[slot]
            inverse[slot] = np.float32(1) / (count * curvature[slot] + ridge[slot])
            direction[slot] = 0
        gradient[0] -= ridge[0] * anchors[line]
        before = 1.0
        for _ in range(_CG_STEPS):
            size = 0.0
            for slot in range(width):
                size += gradient[slot] * inverse[slot] * gradient[slot]
            if size <= 1e-24:  # the squares below would underflow
                break
            turn, stiffness = np.float32(size / before), 0.0
            for slot in range(width):
                direction[slot] = inverse[slot] * gradient[slot] + turn * direction[slot]
                stiffness += ridge[slot] * direction[slot] * direction[slot]
            stiffness += _pull(table, others[part], zeros, zeros, direction, bend)
            step = np.float32(size / max(stiffness, 1e-6 * size))
            for slot in range(width):
                point[slot] += step * direction[slot]
                pull[slot] += step * bend[slot]
                gradient[slot] += step * (bend[slot] - ridge[slot] * direction[slot])
            fall, before = fall + float(step) * size, size
    return loss / 2, fall / 2
