"""Candidates set against each other on the same splits, and the choice of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from panelforge.core.measure import Measure
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.outcomes.estimate import Estimate, Statistic
from panelforge.methods.streams import Stream

_DRAWS = 1000
_MOST_ERRORS = 1.25


def difference(estimate: Estimate, first: Statistic, second: Statistic) -> Measure:
    """The first less the second, with a 95% interval from the paired groups of `estimate`."""
    # One imagined disagreement keeps the interval open where the two have always agreed.
    doubt = 1 / estimate.independent(estimate.sums.tested)
    reach = estimate.reach(np.append(first.influence - second.influence, doubt))
    gap = first.value - second.value
    return Measure(gap, gap - reach, gap + reach)


@dataclass(frozen=True, eq=False)
class Choice:
    chosen: int
    """The smallest candidate that is about as good as the best."""
    best: int
    statistics: dict[str, Statistic]
    """Of the whole procedure: the chosen one's, less what choosing it flattered them by."""


def choose(
    rivals: Sequence[Estimate], sizes: Floats, criteria: Mapping[str, float], stream: Stream
) -> Choice:
    """As in bootstrap bias correction, the choice is made again on many reweightings of the
    groups, and each time scored on the opposite one. With noise as large as the estimates' own,
    the two are independent.
    """
    criteria = {
        name: margin
        for name, margin in criteria.items()
        if all(name in rival.statistics for rival in rivals)
    }
    if len(rivals) == 1 or not criteria:
        return Choice(0, 0, rivals[0].statistics)
    values = np.array([[rival.statistics[name].value for rival in rivals] for name in criteria])
    margins = np.array(list(criteria.values()))
    chosen = int(_smallest_good(values[None], sizes, margins)[0])

    # Only the part of a reweighting that lies along some candidate's influences can matter.
    influences = [rival.statistics[name].influence for name in criteria for rival in rivals]
    basis, loadings = np.linalg.qr(np.array(influences).T)
    draws = stream.generator().standard_normal((_DRAWS, len(loadings)))
    draws = np.concatenate([draws, -draws]) * np.sqrt(rivals[chosen].noise_inflation)
    picks = _smallest_good(values + (draws @ loadings).reshape(-1, *values.shape), sizes, margins)
    picked = (picks == np.arange(len(rivals))[:, None]) / len(picks)
    shares, pushes = picked.sum(axis=1), picked @ draws @ basis.T

    def rescored(name: str) -> tuple[float, Floats]:
        own = [rival.statistics.get(name, rivals[chosen].statistics[name]) for rival in rivals]
        moves = np.array([statistic.influence for statistic in own])
        return shares @ [each.value for each in own] - (pushes * moves).sum(), shares @ moves

    # No choice can be expected to do worse than the worst candidate, and a choice flatters by
    # about the chosen one's own error at most, however noisy its weaker rivals are.
    error = np.linalg.norm(influences[chosen]) * np.sqrt(rivals[chosen].noise_inflation)
    most = min(values[0, chosen] - values[0].min(), _MOST_ERRORS * error)
    fall = values[0, chosen] - rescored(next(iter(criteria)))[0]
    applied = min(most / fall, 1.0) if fall > 0 else 0.0
    statistics = {}
    for name, own in rivals[chosen].statistics.items():
        value, influence = rescored(name)
        corrected = own.around(float(own.value + applied * (value - own.value))).value
        statistics[name] = replace(own, value=corrected, influence=influence)
    return Choice(chosen, int(values[0].argmax()), statistics)


def _smallest_good(values: Floats, sizes: Floats, margins: Floats) -> Ints:
    """From draws × criteria × candidates. Of equal sizes the better wins, and then the first."""
    leaders = values[:, 0].argmax(axis=1)
    bars = values[np.arange(len(values)), :, leaders] - margins - 1e-12
    costs = np.where((values >= bars[:, :, None]).all(axis=1), sizes, np.inf)
    smallest = costs == costs.min(axis=1, keepdims=True)
    return np.asarray(np.where(smallest, values[:, 0], -np.inf).argmax(axis=1))


def stability(counts: Ints, signatures: int, features: int) -> float | None:
    """Nogueira's index from how often features were selected: 0 for random panels, 1 for equal."""
    shares = counts / signatures
    size = shares.sum()
    if signatures < 2 or not 0 < size < features:
        return None
    variance = signatures / (signatures - 1) * (shares @ (1 - shares))
    return float(1 - variance / (size * (1 - size / features)))
