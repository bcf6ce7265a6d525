"""The markers in words: the summary, with its headline, warnings and methods."""

import json

import numpy as np

from panelforge.core.wording import series
from panelforge.methods.resampling.permutations import Labellings
from panelforge.tasks.markers.modelled import ModelledScreen
from panelforge.tasks.markers.screen import Note, Screen
from panelforge.tasks.markers.summary import Marker, MarkerCounts, MarkersSummary
from panelforge.tasks.markers.tables import MarkerTables

_TOP = 15
_DESCRIPTIONS = ("description", "name", "symbol", "gene_symbol", "gene symbol")
_STATISTICS = {
    "moderated_t": "the moderated t statistic of a linear model (Smyth 2004)",
    "moderated_f": "the moderated F statistic of a linear model (Smyth 2004)",
    "linear": "the moderated t statistic of its linear regression on the outcome (Smyth 2004)",
    "cox": "the score test of a proportional hazards model (Cox 1972), with ties treated as by "
    "Efron (1977)",
    "t": "the equal-variance t statistic",
    "welch": "the unequal-variance t statistic (Welch 1947)",
    "s2n": "the signal-to-noise ratio (Golub et al. 1999)",
    "f": "the one-way F statistic",
    "wilcoxon": "the standardised rank sum (Wilcoxon 1945)",
    "paired": "the paired t statistic",
}
_TRANSFORMS = {
    "log2": "Values were transformed to log2.",
    "log1p": "Values were transformed to log2(x + 1).",
    "logcpm": "Counts were transformed to log2 counts per million.",
    "rank": "Values were replaced by their ranks within each sample.",
}


def summarize(tables: MarkerTables) -> MarkersSummary:
    screen, table = tables.screen, tables.results
    spec, test, measurements = screen.spec, screen.test, screen.measurements
    notes = tables.ordered(tables.scores.notes)
    passing = {name: table[name].to_numpy() <= spec.alpha for name in ("p_maxt", "fdr")}
    family, false_discovery = (len(np.unique(tables.places[rows])) for rows in passing.values())
    by_class = {name: table["class"][rows].value_counts() for name, rows in passing.items()}
    top, untested = _top(tables), int((notes == Note.TOO_FEW).sum())
    warnings = _too_few_labellings(screen)
    if untested:
        warnings.append(f"{untested:,} of {len(table):,} tests had too few values to be made.")
    assert spec.statistic
    return MarkersSummary(
        headline=_headline(screen, family, false_discovery, top[0]),
        warnings=warnings + screen.warnings(),
        methods=" ".join([*_preparation(screen), *_model(screen), *_inference(screen)]),
        outcome=screen.outcome,
        statistic=spec.statistic,
        covariates=screen.covariates,
        permutations=test.units,
        exact=test.exact,
        pooled_permutations=test.n_pooled,
        ranked_permutations=test.n_ranked,
        fdr_from="distribution" if screen.parametric else "permutations",
        features=len(measurements),
        low_counts=measurements.low_counts,
        tests=len(table),
        detection_tests=_detection_tests(screen),
        alpha=spec.alpha,
        significant_maxt=family,
        significant_fdr=false_discovery,
        constant_features=len(np.unique(tables.places[notes == Note.CONSTANT])),
        untested=untested,
        by_class={
            name: MarkerCounts(p_maxt=by_class["p_maxt"][name], fdr=by_class["fdr"][name])
            for name in screen.class_names
        },
        top=top,
    )


def _top(tables: MarkerTables) -> list[Marker]:
    top = tables.results.head(_TOP)
    for name, texts in tables.screen.context.study.feature_columns.items():
        if name.lower() in _DESCRIPTIONS:
            top = top.assign(description=[texts[column] for column in tables.columns[:_TOP]])
    rows = json.loads(top.to_json(orient="records", double_precision=15))
    return [Marker.model_validate(row) for row in rows]


def _detection_tests(screen: Screen) -> int:
    return len(screen.tested_features) - len(screen.measurements)


def _smallest_p(screen: Screen) -> float:
    test, labellings = screen.test, screen.labellings
    # Swapping two classes of one size gives the same two-sided statistic.
    counts = labellings.counts if isinstance(labellings, Labellings) else np.empty((0, 0))
    mirrored = counts.shape[1] == 2 and not np.diff(counts).any()
    if labellings.total <= test.units:
        return (1 + mirrored) / labellings.total
    return 1 / (test.units + 1)


def _too_few_labellings(screen: Screen) -> list[str]:
    if (smallest := _smallest_p(screen)) <= screen.spec.alpha:
        return []
    count = min(screen.labellings.total, screen.test.units)
    cause = "The study allows" if count == screen.labellings.total else "The job asked for"
    opening = f"{cause} only {count:,} labellings, so no p can be below {smallest:.2g}"
    if screen.parametric:
        return [f"{opening}. The false discovery rate assumes normal noise instead."]
    return [f"{opening} and even a perfect marker cannot be significant."]


def _headline(screen: Screen, family: int, false_discovery: int, best: Marker) -> list[str]:
    test, level = screen.test, f"{screen.spec.alpha * 100:g}%"
    how = f"all {test.units:,} possible labellings" if test.exact else f"{test.units:,} shuffles"
    at_family = f"at a family-wise error of {level}"
    at_fdr = f"at a false discovery rate of {level}"
    if not screen.parametric:
        rest = f"{at_family}, and {_count(false_discovery)} {at_fdr} ({how})."
        lines = [f"{_found(screen, family)} {rest}"]
    elif _smallest_p(screen) > screen.spec.alpha:
        rest = f"{at_fdr}. There are too few labellings for a family-wise test."
        lines = [f"{_found(screen, false_discovery)} {rest}"]
    else:
        rest = f"{at_fdr}, and {_count(family)} {at_family} ({how})."
        lines = [f"{_found(screen, false_discovery)} {rest}"]
    if best.p_maxt <= screen.spec.alpha:
        lines.append(
            f"The strongest is {_describe(screen, best)} (adjusted p = {best.p_maxt:.2g})."
        )
    elif best.fdr <= screen.spec.alpha:
        lines.append(f"The strongest is {_describe(screen, best)} (FDR = {best.fdr:.2g}).")
    return lines


def _count(number: int) -> str:
    return f"{number:,}" if number else "none"


def _found(screen: Screen, number: int) -> str:
    verb = "differs" if number < 2 else "differ"
    claim = f"{verb} between the classes"
    if screen.outcome != "classes":
        claim = f"{'is' if number < 2 else 'are'} associated with {_outcome(screen)}"
    if screen.covariates:
        claim += f", given {series(screen.covariates)},"
    return f"{_count(number).capitalize()} of {len(screen.measurements):,} features {claim}"


def _outcome(screen: Screen) -> str:
    if screen.outcome == "time":
        return "the time to the event"
    return screen.context.study.titles.get("value", "the outcome")


def _describe(screen: Screen, marker: Marker) -> str:
    name, up = marker.feature, marker.direction == "up"
    if marker.symbol and marker.symbol != name:
        name = f"{marker.symbol} ({name})"
    side = "higher" if up else "lower"
    if marker.note == "detection":
        rarer = up == (screen.context.recipe.impute == "high")
        side = f"{'less' if rarer else 'more'} often detected"
    if screen.outcome == "time":
        return f"{name}, {side} where the event comes sooner"
    if screen.outcome == "value":
        return f"{name}, {side} where {_outcome(screen)} is higher"
    if marker.highest_class is not None:
        return f"{name}, highest in {marker.highest_class}"
    return f"{name}, {side} in {marker.class_name}"


def _preparation(screen: Screen) -> list[str]:
    if not screen.measurements.are_counts:
        return list(filter(None, [_TRANSFORMS.get(screen.context.recipe.transform)]))
    return [
        f"Features with low counts ({screen.measurements.low_counts:,}) were removed as by edgeR’s "
        "filterByExpr (Chen et al. 2016). Libraries were normalised by the trimmed mean of M "
        "values (Robinson and Oshlack 2010), and counts were transformed to log2 counts per "
        "million with a prior count of 2."
    ]


def _model(screen: Screen) -> list[str]:
    spec = screen.spec
    sides = "" if screen.joint else ", two-sided"
    sides += ", for each class against the rest" if screen.contrasts > 1 else ""
    tested = f"Each of {len(screen.measurements):,} features was tested with"
    sentences = [f"{tested} {_STATISTICS[spec.statistic or '']}{sides}."]
    if spec.sd_floor:
        sentences.append("Each SD was raised to at least 0.2 of its class’s mean.")
    if not isinstance(screen, ModelledScreen):
        return sentences
    rows = screen.observations
    if screen.hypotheses.trend and screen.outcome != "time":
        sentences.append("The prior variance followed a trend in the mean (Law et al. 2014).")
    if len(rows) < len(rows.samples):
        sentences.append("Replicates within a group were averaged.")
    batched = screen.context.design.batches.any()
    if terms := [*screen.covariates, *["batch"] * int(batched), *["group"] * rows.matched]:
        sentences.append(f"The model allowed for {series(terms)}.")
    if patchy := _detection_tests(screen):
        sentences.append(
            f"Missing values were not imputed. For {patchy:,} features that had them, detection "
            "was tested too, in the same family of tests."
        )
    if screen.outcome == "time":
        sentences.append(
            "Hazard ratios for one unit, with 95% Wald intervals, came from a model for each "
            "feature. Scores were permuted as products with the martingale residuals of the model "
            "without it (Therneau et al. 1990)."
        )
    return sentences


def _inference(screen: Screen) -> list[str]:
    test, design = screen.test, screen.context.design
    null = f"all {test.units:,} possible" if test.exact else f"{test.units:,} random"
    null += " permutations"
    if screen.covariates:
        null += " of the residuals on the covariates (Freedman and Lane 1983)"
    if kept := [*["groups"] * design.grouped, *["batches"] * int(design.batches.any())]:
        null += f", which respected the {series(kept)},"
    sentences = [
        f"P-values came from {null} and were adjusted over all tests by step-down maxT (Westfall "
        "and Young 1993).",
        "As the study allows few permutations, false discovery rates came from the moderated "
        "statistic’s own distribution (Benjamini and Hochberg 1995)."
        if screen.parametric
        else "False discovery rates came from the null distribution pooled over all tests in "
        f"{test.n_pooled:,} permutations (Tusher et al. 2001).",
    ]
    if test.ranks:
        sentences.append(
            f"The {test.ranks} best markers were also compared, rank by rank, with those of "
            f"{test.n_ranked:,} permutations (Golub et al. 1999)."
        )
    return sentences
