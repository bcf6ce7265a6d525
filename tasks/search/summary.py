"""The search in words: the held-out accuracy first, and its own score under its own name."""

import numpy as np
import pandas as pd

from panelforge.core.errors import InputError, listing
from panelforge.core.shards import Document, Output, Table, TableKind
from panelforge.methods.comparison import stability
from panelforge.methods.measures import Measure, flatten
from panelforge.tasks.heatmap import heatmap
from panelforge.tasks.model import Prediction
from panelforge.tasks.search import checks, runs
from panelforge.tasks.search.annotation import unknown_features
from panelforge.tasks.search.findings import BASELINES, Findings

_SPECTRUM_POINTS = 1000
_STABLE_SUBTYPE = 0.75


def write_up(found: Findings) -> Output:
    several, cohort = len(found.panels) > 1, found.cohort
    candidates = found.search.features
    frames: dict[tuple[str, TableKind], pd.DataFrame | None] = {
        ("panels", "panels"): runs.panels_table(found.problem, found.panels, found.main["scores"]),
        ("features", "feature_scores"): found.features,
        ("performance", "measures"): found.performance() if found.held_out else None,
        ("sizes", "measures"): found.sizes(),
        ("frequency", "records"): runs.frequency_table(found.panels, candidates)
        if several
        else None,
        ("overlap", "records"): runs.overlap_table(found.panels, candidates) if several else None,
        ("permutations", "measures"): found.null,
        ("enrichment", "records"): found.enrichment(),
        ("subtypes", "records"): found.subtypes_table(),
        ("calls", "measures"): found.subgroups[0] if found.subgroups else None,
        ("holdout", "predictions"): cohort.calls if isinstance(cohort, Prediction) else None,
    }
    documents = {
        "search/summary": _summarize(found),
        "search/model": found.model,
        "search/figures/heatmap": heatmap(found.context, found.columns, by_class=True),
    }
    if found.held_out:
        positive = found.context.positive
        documents["search/figures/held_out"] = {
            "classes": found.study.classes,
            "confusion": found.held_out.confusion.tolist(),
            "confidence": found.held_out.confidence_histogram(),
            "roc": None if positive is None else found.held_out.roc(positive),
        }
    if found.study.spectra:
        documents["search/figures/spectra"] = _mean_spectra(found)
        frames["replicates", "feature_scores"] = checks.replicates_table(found.spec, found.context)
    tables = [
        Table(f"search/{name}", kind, frame.reset_index(drop=True))
        for (name, kind), frame in frames.items()
        if frame is not None
    ]
    return Output(tables=tables, documents=documents)


def _summarize(found: Findings) -> Document:
    scores, score = found.main["scores"], float(found.main["final_score"])
    parts, panel = (found.main, found.outer, found.shuffled), found.features["in_panel"]
    summary: Document = {
        "headline": _headline(found),
        "warnings": _warnings(found),
        "accuracy": None,
        "search_score": score,
        "search_scores": dict(
            zip(("min", "median", "max"), np.quantile(scores, (0, 0.5, 1)).tolist(), strict=True)
        ),
        "search_score_p": found.null_p("search_score", score),
        "shuffled_search_score": None
        if found.null is None
        else float(found.null["search_score"].mean()),
        "evaluations": sum(int(np.sum(part.get("evaluations", 0))) for part in parts),
        "panel": list(found.features["feature"][panel]),
        "candidates": found.search.features,
        "union": len(found.union),
        "positive": found.study.positive,
        "checks": found.checks,
        "trend": found.subgroups[1] if found.subgroups else None,
        "holdout": found.cohort.measures if isinstance(found.cohort, Prediction) else None,
        "subtypes": {
            found.study.classes[each.code]: each.stability.tolist()
            for each in found.subtypes
            if len(each.stability)
        },
    }
    if found.study.citations is not None:
        cited = np.asarray(found.study.citations)
        summary["median_citations"] = {
            "panel": float(np.median(cited[found.columns])),
            "candidates": float(np.median(cited[found.problem.scaling.features])),
        }
    if found.held_out:
        folds = found.spec.outer_folds * found.spec.outer_repeats
        summary |= flatten(found.held_out.measures(found.context.positive))
        summary |= {
            "chance": found.held_out.chance(),
            "p": found.null_p("accuracy", found.held_out.accuracy.value),
            "stability": stability(found.outer["chosen"], folds, found.search.features),
            "baselines": {
                name: flatten(
                    {"accuracy": found.estimates[name].accuracy, "gain": found.gain_over(name)}
                )
                for name in BASELINES
            },
        }
    return summary


def _headline(found: Findings) -> list[str]:
    spec, size, lines = found.spec, len(found.final), []
    if found.held_out:
        accuracy, chance = found.held_out.accuracy, found.held_out.chance()["majority"]
        p = found.null_p("accuracy", accuracy.value)
        lines.append(
            f"Held-out accuracy is {accuracy}, with the whole search repeated in each of "
            f"{spec.outer_folds * spec.outer_repeats} folds. Always calling the largest class "
            f"gives {chance:.1%}."
            + ("" if p is None else f" Against {spec.permutations:,} label shuffles, p = {p:.2g}.")
        )
        rfe, single, every, _ = (found.estimates[name].accuracy.value for name in BASELINES)
        gain = found.gain_over("rfe")
        lines.append(
            f"On the same folds, joint RFE scores {rfe:.1%}, a univariate filter {single:.1%} and "
            f"all {found.search.features:,} features {every:.1%}. The search less RFE is "
            f"{100 * gain.value:+.1f} points ({100 * gain.low:+.0f} to {100 * gain.high:+.0f})."
        )
    if isinstance(found.cohort, Prediction) and (measures := found.cohort.measures):
        accuracy = Measure(*(measures[f"accuracy{end}"] for end in ("", "_low", "_high")))
        lines.append(f"On the second cohort's {measures['samples']} samples it scores {accuracy}.")
    lines.append(
        f"The final panel has {size} feature{'s' * (size > 1)} and a search score of "
        f"{float(found.main['final_score']):.1%}. That is not an accuracy: it comes from the "
        "samples that chose the panel."
    )
    if found.null is not None:
        lines[-1] += f" Shuffled labels reach {found.null['search_score'].mean():.1%}."
    for each in found.subtypes:
        if len(each.stability):
            stable = int((each.stability >= _STABLE_SUBTYPE).sum())
            name = found.study.classes[each.code]
            lines.append(
                f"{name} divides into {len(each.stability)} subtypes, {stable} of them stable."
            )
    return lines


def _warnings(found: Findings) -> list[str]:
    warnings = [check["finding"] for check in found.checks if check["flagged"]]
    if found.held_out is None:
        if found.cohort is None:
            warnings.append("No samples were held out (outer_folds = 0), so there is no accuracy.")
    else:
        accuracy, p = (
            found.held_out.accuracy,
            found.null_p("accuracy", found.held_out.accuracy.value),
        )
        if accuracy.low <= found.held_out.chance()["majority"] and (p is None or p > 0.05):
            warnings.append("The held-out accuracy is not clearly above chance.")
        better = {"rfe": "joint RFE", "filter": "a univariate filter", "all": "using all features"}
        if beaten := [words for name, words in better.items() if found.gain_over(name).high < 0]:
            warnings.append(f"The search did clearly worse than {listing(beaten)}.")
    if isinstance(found.cohort, InputError):
        warnings.append(f"The second cohort was not scored. {found.cohort}")
    elif found.cohort is not None:
        warnings += found.cohort.notes
    if unknown := unknown_features(found.spec, found.study):
        warnings.append(f"search.include names features that the study lacks: {listing(unknown)}.")
    return warnings


def _mean_spectra(found: Findings) -> Document:
    """Thinned by taking the tallest point of each stretch, so that no peak is lost."""
    design, mz = found.context.design, found.study.mz
    assert mz is not None
    heights = np.nan_to_num(checks.amplitudes(found.context))
    means = np.array(
        [heights[design.labels == code].mean(axis=0) for code in range(design.n_classes)]
    )
    stretches = np.array_split(np.arange(len(mz)), min(len(mz), _SPECTRUM_POINTS))
    tallest = means.max(axis=0)
    points = np.union1d([part[tallest[part].argmax()] for part in stretches], found.columns)
    return {
        "mz": mz[points].tolist(),
        "classes": found.study.classes,
        "means": [[float(f"{height:.4g}") for height in row] for row in means[:, points]],
        "chosen": mz[found.columns].tolist(),
    }
