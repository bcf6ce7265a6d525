"""Methods set against each other on the same splits, and the stability of what they select."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from panelforge.methods.arrays import Ints
from panelforge.methods.measures import Estimate, Measure
from panelforge.methods.streams import Stream

_DRAWS = 1000


def compare(first: Estimate, second: Estimate) -> Measure:
    """The first's accuracy less the second's, with a 95% interval from the paired groups."""
    tested = first.by_group(first.tested)
    gains, groups = first.by_group(first.right - second.right), np.count_nonzero(tested)
    difference = gains.sum() / tested.sum()
    # One imagined disagreement keeps the interval open where the two have always agreed.
    squares = ((gains - difference * tested) ** 2).sum() + (tested @ tested) / groups
    inflation = max(first.paired_inflation, second.paired_inflation)
    reach = stdtrit(max(groups - 1, 1), 0.975) * np.sqrt(inflation * squares) / tested.sum()
    ends = np.clip([difference - reach, difference + reach], -1, 1)
    return Measure(float(difference), *ends.tolist())


def pick_winner(rivals: Sequence[Estimate], stream: Stream) -> tuple[int, Measure]:
    """The most accurate (the first, of equals), and its accuracy corrected for that choice.

    As in bootstrap bias correction, the choice is made again on one perturbation of the groups and
    scored on the opposite one. With noise as large as the estimates' own, the two are independent.
    """
    accuracies = np.array([rival.accuracy.value for rival in rivals])
    winner = int(accuracies.argmax())
    best = rivals[winner]
    if len(rivals) == 1:
        return winner, best.accuracy
    residuals = np.array([r.by_group(r.right - r.accuracy.value * r.tested) for r in rivals])
    noise = stream.generator().standard_normal((_DRAWS, residuals.shape[1])) @ residuals.T
    noise *= np.sqrt(best.paired_inflation) / best.tested.sum()
    noise = np.concatenate([noise, -noise])
    chosen = (accuracies + noise).argmax(axis=1)
    scored = accuracies[chosen] - noise[np.arange(len(noise)), chosen]
    corrected = float(np.clip(scored.mean(), 0, accuracies[winner]))
    return winner, Measure.of(corrected, best.trials(best.tested))


def stability(counts: Ints, signatures: int, features: int) -> float | None:
    """Nogueira's index from how often features were selected: 0 for random panels, 1 for equal."""
    shares = counts / signatures
    size = shares.sum()
    if signatures < 2 or not 0 < size < features:
        return None
    variance = signatures / (signatures - 1) * (shares @ (1 - shares))
    return float(1 - variance / (size * (1 - size / features)))
