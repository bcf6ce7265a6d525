"""The solver for a few columns: coordinate descent with Anderson's acceleration.

A sweep takes the family's residuals and curvatures at the current fit and moves each column once
on that quadratic. The first sweeps take the columns in fresh orders, because a fixed one is slow
where they share a factor. After that, the last few sweeps are mixed to cancel their steps (Walker
and Ni 2011).

A state is one vector: columns × outputs coefficients, then outputs × samples linear predictors.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import helper, kernel
from panelforge.methods.kernels.inlined.loops import add, combine, copy, dot, exp
from panelforge.methods.survival.risk_sets import RiskSets

Singles = NDArray[np.float32]

LINEAR, LOGISTIC, MULTINOMIAL, COX = range(4)
MEMORY = 6
_SHUFFLED_SWEEPS = 6
_MOST_SWEEPS = 5000


class Problem(NamedTuple):
    columns: Singles
    """A row each: the intercept's, the other unpenalised ones, then the candidates."""
    scales: Floats
    """The candidates' standard deviations on the training samples; zero for the unpenalised."""
    family: int
    targets: Floats
    weights: Floats
    risk_sets: RiskSets


class Work(NamedTuple):
    """The solver's scratch space."""

    states: Floats
    steps: Floats
    samplewise: Floats
    spare: Floats
    shapes: Floats
    pulls: Floats
    algebra: Floats
    order: Ints

    @classmethod
    def sized(cls, columns: int, outputs: int, samples: int) -> "Work":
        return cls(
            np.empty((MEMORY + 3, (columns + samples) * outputs)),
            np.empty((MEMORY + 2, columns * outputs)),
            np.empty((3, outputs * samples)),
            np.zeros((2, samples + 1)),
            np.empty((columns, outputs + 1)),
            np.zeros(2 * outputs),
            np.zeros((2, MEMORY, MEMORY + 1)),
            np.arange(columns),
        )


@helper
def _expected_events(
    sets: RiskSets, weights: Floats, predictors: Floats, out: Floats, spare: Floats
) -> None:
    samples = len(weights)
    tails, rises = spare[0], spare[1]
    top = -np.inf
    for i in range(samples):
        if weights[i] > 0 and predictors[i] > top:
            top = predictors[i]
    for i in range(samples):
        out[i] = weights[i] * exp(predictors[i] - top)
    total = tails[samples] = 0.0
    for i in range(samples - 1, -1, -1):
        total += out[np.uint64(sets.order[i])]
        tails[i], rises[i] = total, 0.0
    for event in range(len(sets.first)):
        first, after = np.uint64(sets.first[event]), np.uint64(sets.after[event])
        gone = sets.gone[event]
        step = sets.weights[event] / ((1 - gone) * tails[first] + gone * tails[after])
        rises[first] += step * (1 - gone)
        rises[after] += step * gone
    total = 0.0
    for i in range(samples):
        total += rises[i]
        out[np.uint64(sets.order[i])] *= total


@helper
def _linearise(
    problem: Problem, predictors: Floats, residuals: Floats, curvatures: Floats, spare: Floats
) -> None:
    """The loss's negative gradient in the predictors, and a diagonal near its Hessian."""
    weights, family = problem.weights, problem.family
    outputs, samples = problem.targets.shape
    totals = spare[0]
    if family == COX:
        _expected_events(problem.risk_sets, weights, predictors, curvatures, spare)
    elif family == MULTINOMIAL:
        for i in range(samples):
            totals[i] = 0.0
        for k in range(outputs):
            own, odds = predictors[k * samples :], curvatures[k * samples :]
            for i in range(samples):
                odds[i] = exp(own[i])
                totals[i] += odds[i]
    for k in range(outputs):
        targets, residual = problem.targets[k], residuals[k * samples :]
        curvature = curvatures[k * samples :]
        if family == COX:
            for i in range(samples):
                residual[i] = weights[i] * targets[i] - curvature[i]
        elif family == LINEAR:
            for i in range(samples):
                residual[i] = weights[i] * (targets[i] - predictors[i])
                curvature[i] = weights[i]
        elif family == LOGISTIC:
            for i in range(samples):
                chance = 1 / (1 + exp(-predictors[i]))
                residual[i] = weights[i] * (targets[i] - chance)
                curvature[i] = weights[i] * chance * (1 - chance)
        else:
            for i in range(samples):
                chance = curvature[i] / totals[i]
                residual[i] = weights[i] * (targets[i] - chance)
                curvature[i] = weights[i] * chance * min(1.0, 2 * (1 - chance))
        # Never zero, so that a predictor's change can be read from its residual's.
        for i in range(samples):
            curvature[i] = max(curvature[i], 1e-6 * weights[i] + 1e-20)


@helper
def _sweep(
    problem: Problem,
    state: Floats,
    residuals: Floats,
    curvatures: Floats,
    shapes: Floats,
    pulls: Floats,
    l1: float,
    l2: float,
    everyone: bool,
    order: Ints,
) -> tuple[float, bool]:
    """Move each column once. Returns the largest squared breach of optimality that was met, and
    whether a column came or went.

    A column moves about its weighted mean, which leaves the intercept at its best. `shapes` keeps
    that mean for each output and the curvature about it; a curvature of zero is yet to be found.
    """
    outputs, samples = problem.targets.shape
    breach, changed = 0.0, False
    for j in order:
        scale, own, shape = problem.scales[j], state[j * outputs :], shapes[j]
        was_in = scale == 0
        for k in range(outputs):
            was_in |= own[k] != 0
        if not (was_in or everyone):
            continue
        column, size = problem.columns[j], 0.0
        for k in range(outputs):
            pulls[k] = dot(column, residuals[k * samples :])
            size += pulls[k] ** 2
        if not was_in and size <= (l1 * scale) ** 2:
            continue
        if shape[outputs] == 0:
            for k in range(outputs):
                curvature, mass, first, second = curvatures[k * samples :], 0.0, 0.0, 0.0
                for i in range(samples):
                    mass += curvature[i]
                    first += curvature[i] * column[i]
                    second += curvature[i] * column[i] * column[i]
                shape[k] = first / mass if j else 0.0
                if second - first * shape[k] > 1e-12 * second + 1e-16:
                    shape[outputs] = max(shape[outputs], second - first * shape[k])
                if j == 0:
                    pulls[outputs + k] = mass
        bend, size = shape[outputs], 0.0
        if bend == 0:  # Constant on the training samples.
            continue
        for k in range(outputs):
            pulls[k] += bend * own[k]
            size += pulls[k] ** 2
        kept = max(1 - l1 * scale / math.sqrt(size), 0.0) if size else 0.0
        changed |= scale > 0 and was_in != (kept > 0)
        kept /= bend + l2 * scale * scale
        moved = 0.0
        for k in range(outputs):
            step = kept * pulls[k] - own[k]
            moved += step * step
            if j == 0:
                step *= bend / pulls[outputs + k]
            own[k] += step
            state[k] -= step * shape[k]
            residual, curvature = residuals[k * samples :], curvatures[k * samples :]
            shift = step * shape[k]
            for i in range(samples):
                residual[i] -= curvature[i] * (step * column[i] - shift)
        breach = max(breach, moved * (bend / scale + l2 * scale if scale else bend) ** 2)
    return breach, changed


@helper
def _shuffle(order: Ints, seed: int) -> None:
    """All but the intercept."""
    for at in range(len(order) - 1, 1, -1):
        seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
        other = 1 + (seed * at >> 31)
        order[at], order[other] = order[other], order[at]


@helper
def _penalty(scales: Floats, state: Floats, outputs: int, l1: float, l2: float) -> float:
    total = 0.0
    for j in range(len(scales)):
        size = 0.0
        for k in range(outputs):
            size += state[np.uint64(j * outputs + k)] ** 2
        if size:
            total += scales[j] * (l1 * math.sqrt(size) + l2 / 2 * scales[j] * size)
    return total


@helper
def _mix(
    state: Floats, step: Floats, steps: Floats, ends: Floats, algebra: Floats, count: int
) -> None:
    """Take from `state` the mix of past changes in `ends` whose `steps` best cancel `step`."""
    gram, system = algebra[0], algebra[1]
    newest, used = (count - 1) % MEMORY, min(count, MEMORY)
    for a in range(used):
        gram[a, newest] = gram[newest, a] = dot(steps[a], steps[newest])
    for a in range(used):
        copy(system[a], gram[a])
        system[a, a] = gram[a, a] * (1 + 1e-9) + 1e-200
        system[a, MEMORY] = dot(steps[a], step)
    for a in range(used):
        for b in range(used):
            if b != a:
                add(system[b], -system[b, a] / system[a, a], system[a])
    for a in range(used):
        add(state, -system[a, MEMORY] / system[a, a], ends[a])


@helper
def _solve(
    problem: Problem, l1: float, l2: float, tolerance: float, end: Floats, left: Floats, work: Work
) -> bool:
    """Improve the coefficients in `end` until no gradient is off by `tolerance`; `left` gets the
    residuals. Returns whether it got there.
    """
    outputs, samples = problem.targets.shape
    split = len(problem.columns) * outputs
    trial, start, last_end = work.states[MEMORY], work.states[MEMORY + 1], work.states[MEMORY + 2]
    step, last_step = work.steps[MEMORY], work.steps[MEMORY + 1]
    residuals, at_start, curvatures = work.samplewise[0], work.samplewise[1], work.samplewise[2]
    predictors, tried, started = end[split:], trial[split:], start[split:]
    for i in range(outputs * samples):
        predictors[i] = 0.0
    for j in range(len(problem.columns)):
        for k in range(outputs):
            if end[j * outputs + k]:
                own = predictors[k * samples : (k + 1) * samples]
                add(own, end[j * outputs + k], problem.columns[j])
    copy(trial, end)
    count, paid, breach, reach, stale = -1, 0.0, 0.0, 1.0, True
    for sweeps in range(_MOST_SWEEPS):
        _linearise(problem, tried, residuals, curvatures, work.spare)
        penalty = _penalty(problem.scales, trial, outputs, l1, l2)
        if sweeps:
            # The trapezoid rule gives the change in the loss with no logarithm, for short moves.
            gain, distance = paid - penalty, 0.0
            for i in range(len(tried)):
                move = tried[i] - started[i]
                gain += (residuals[i] + at_start[i]) * move / 2
                distance += curvatures[i] * move * move + abs(residuals[i] * move**3)
            long = problem.family != LINEAR and distance > 0.05
            if (not gain >= -1e-13 * paid or (long and distance > 1)) and reach > 1e-4:
                reach *= 1.0 if count > 0 else 0.5
                combine(trial, end, -1.0, start)
                combine(trial, start, reach, trial)
                count, stale = -1, True
                continue
            stale |= long or sweeps % 16 == 0
        if stale:
            for j in range(len(problem.columns)):
                work.shapes[j, outputs] = 0.0
        copy(start, trial)
        copy(end, trial)
        copy(at_start, residuals)
        copy(left, residuals)
        paid, reach, stale = penalty, 1.0, False
        if sweeps < _SHUFFLED_SWEEPS:
            _shuffle(work.order, sweeps)
        everyone = breach <= 4 * tolerance**2 or sweeps % 8 == 3
        breach, changed = _sweep(
            problem, end, left, curvatures, work.shapes, work.pulls, l1, l2, everyone, work.order
        )
        for i in range(len(predictors)):
            predictors[i] += (residuals[i] - left[i]) / curvatures[i]
        if everyone and breach <= tolerance**2:
            return True
        combine(step, end, -1.0, start)
        copy(trial, end)
        count = 0 if changed or sweeps < _SHUFFLED_SWEEPS else count + 1
        if count:
            combine(work.steps[(count - 1) % MEMORY], step, -1.0, last_step)
            combine(work.states[(count - 1) % MEMORY], end, -1.0, last_end)
            _mix(trial, step, work.steps, work.states, work.algebra, count)
        copy(last_step, step)
        copy(last_end, end)
    return False


@kernel
def descend(
    problem: Problem,
    l1: Floats,
    l2: Floats,
    tolerances: Floats,
    most: int,
    states: Floats,
    residuals: Floats,
    work: Work,
) -> tuple[int, bool]:
    """Fit penalty after penalty, until `most` columns are in. Returns how many were fitted, and
    whether the last ran out of sweeps.

    The first two `states` hold the last two fits' coefficients, whose trend gives the next start.
    """
    outputs = len(problem.targets)
    for at in range(len(l1)):
        older, last, state = states[at], states[at + 1], states[at + 2]
        for i in range(len(problem.columns) * outputs):
            ahead = 2 * last[i] - older[i]
            state[i] = ahead if ahead * last[i] > 0 or (outputs > 1 and last[i]) else 0.0
        solved = _solve(problem, l1[at], l2[at], tolerances[at], state, residuals[at], work)
        size = 0
        for j in range(len(problem.columns)):
            size += state[j * outputs] != 0
        if size >= most or not solved:
            return at + 1, not solved
    return len(l1), False
