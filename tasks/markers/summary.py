"""The markers in words, and what the report draws of them."""

import json

import numpy as np
import pandas as pd

from panelforge.core.shards import Document
from panelforge.tasks.confounding import describe_batches
from panelforge.tasks.heatmap import MOST_FEATURES, evenly, heatmap, rounded
from panelforge.tasks.markers.findings import CONSTANT, TOO_FEW, Findings
from panelforge.tasks.markers.spec import MarkersSpec

_TOP = 15
_CONFOUNDED = 0.3
_HEATMAP_FEATURES = 50
_VOLCANO_POINTS = 600


def summarize(findings: Findings, spec: MarkersSpec) -> Document:
    table, test, study = findings.located, findings.test, findings.context.study
    passing = {name: table[table[name] <= spec.alpha] for name in ("p_maxt", "fdr")}
    family, false_discovery = (rows["column"].nunique() for rows in passing.values())
    top = table.head(_TOP)
    for name, texts in study.feature_columns.items():
        if name.lower() in ("description", "name", "symbol", "gene_symbol", "gene symbol"):
            top = top.assign(description=[texts[column] for column in top["column"]])
    how = f"all {test.units:,} possible labellings" if test.exact else f"{test.units:,} shuffles"
    tested, level = len(findings.features), f"{spec.alpha * 100:g}%"
    headline = [
        f"{f'{family:,}' if family else 'None'} of {tested:,} features "
        f"{'differs' if family < 2 else 'differ'} between the classes at a family-wise error of "
        f"{level}, and {f'{false_discovery:,}' if false_discovery else 'none'} at a false "
        f"discovery rate of {level} ({how})."
    ]
    if family:
        headline.append(f"The strongest is {_describe(table.iloc[0])}.")
    return {
        "headline": headline,
        "warnings": _warnings(findings, spec),
        "statistic": spec.statistic,
        "permutations": test.units,
        "exact": test.exact,
        "pooled_permutations": test.n_pooled,
        "ranked_permutations": test.n_ranked,
        "features": tested,
        "tests": len(table),
        "alpha": spec.alpha,
        "significant_maxt": family,
        "significant_fdr": false_discovery,
        "constant_features": table.loc[table["note"] == CONSTANT, "column"].nunique(),
        "untested": int((table["note"] == TOO_FEW).sum()),
        "by_class": {
            name: {key: int((rows["class"] == name).sum()) for key, rows in passing.items()}
            for name in table["class"].cat.categories
        },
        "top": json.loads(
            top.drop(columns="column").to_json(orient="records", double_precision=15)
        ),
    }


def _describe(marker: pd.Series) -> str:
    if marker["class"]:
        where = f"{'higher' if marker['direction'] == 'up' else 'lower'} in {marker['class']}"
    else:
        where = f"highest in {marker['highest_class']}"
    return f"{marker['feature']}, {where} (adjusted p = {marker['p_maxt']:.2g})"


def _warnings(findings: Findings, spec: MarkersSpec) -> list[str]:
    test, context, table = findings.test, findings.context, findings.located
    contrasts, design = test.contrasts, context.design
    warnings = []
    sizes = np.bincount(contrasts.labels)
    # Swapping two classes of one size gives the same two-sided statistic.
    mirrored = test.exact and design.n_classes == 2 and not np.diff(test.labellings.counts).any()
    smallest = (1 + mirrored) / (test.units + (not test.exact))
    if smallest > spec.alpha:
        cause = "The study allows only" if test.exact else "The job asked for only"
        warnings.append(
            f"{cause} {test.units:,} labellings, so no p can be below {smallest:.2g} and even a "
            "perfect marker cannot be significant."
        )
    if untested := int((table["note"] == TOO_FEW).sum()):
        warnings.append(f"{untested:,} of {len(table):,} tests had too few values to be made.")
    batches = describe_batches(context)
    if batches and batches["cramers_v"] >= _CONFOUNDED:
        warnings.append(
            f"Class and batch go together (Cramér’s V {batches['cramers_v']:.2f}). The p-values "
            "allow for that, but the effects and the ranking may owe something to the batch."
        )
    if contrasts.statistic == "paired":
        by_group = design.classes_by(design.groups)
        if unpaired := int(by_group[~by_group.all(axis=1)].sum()):
            warnings.append(
                f"The paired test uses {sizes[0]:,} pairs and leaves out {unpaired:,} of "
                f"{len(design):,} samples, whose group holds only one class."
            )
    return warnings


def figures(findings: Findings, spec: MarkersSpec) -> dict[str, Document]:
    table = findings.located.iloc[: findings.located["statistic"].count()]  # the untested are last
    if not table["statistic"].any():
        return {}
    documents = {"heatmap": _heatmap(findings, table), "null": _null(findings, table)}
    if spec.statistic != "f":
        documents["volcano"] = _volcano(table, spec.alpha)
    return documents


def _heatmap(findings: Findings, table: pd.DataFrame) -> Document:
    """Each class's best markers, or the best overall where a row stands for no one class."""
    context = findings.context
    if findings.test.contrasts.single:
        return heatmap(context, table["column"].to_numpy()[:_HEATMAP_FEATURES], by_class=True)
    classes = context.design.n_classes
    each = max(1, min(MOST_FEATURES // classes, max(3, _HEATMAP_FEATURES // classes)))
    rising = table.loc[table["direction"] == "up", ["class", "column"]].drop_duplicates("column")
    best = rising.groupby("class", observed=True).head(each).sort_values("class", kind="stable")
    return heatmap(context, (best if len(best) else table)["column"].to_numpy())


def _null(findings: Findings, table: pd.DataFrame) -> Document:
    """How many tests reach each size of statistic, with the true labels and with shuffled ones."""
    sizes = np.sort(table["statistic"].abs().to_numpy())
    largest = min(sizes[-1], 3 * sizes[-min(len(sizes), 10)]) or sizes[-1]
    steps = np.linspace(0, largest, 81)[1:]
    return {
        "steps": rounded(steps, 4),
        "observed": (len(sizes) - np.searchsorted(sizes, steps)).tolist(),
        "shuffled": rounded(findings.test.expected_beyond(steps, findings.counts), 4),
    }


def _volcano(table: pd.DataFrame, alpha: float) -> Document:
    """The strongest tests and an even sample of the rest."""
    places = np.arange(len(table))
    rest = evenly(places[_VOLCANO_POINTS:], 2 * _VOLCANO_POINTS)
    shown = table.iloc[np.concatenate([places[:_VOLCANO_POINTS], rest])]
    return {
        "effect": rounded(shown["effect"].to_numpy(), 4),
        "statistic": rounded(shown["statistic"].abs().to_numpy(), 4),
        "level": np.where(shown["p_maxt"] <= alpha, 2, shown["fdr"] <= alpha).tolist(),
        "names": shown["feature"].head(5).tolist(),
        "tests": len(table),
    }
