import numpy as np
import pytest

from panelforge.core.errors import InputError
from panelforge.methods.preprocess import spectra
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.methods.streams import Stream
from panelforge.tasks.context import Context
from panelforge.tasks.search.checks import check_noise
from tests.studies import compute, make_study

MZ = np.linspace(1000, 5000, 1500)
PEAKS = np.linspace(1500, 4700, 12)
MARKER = PEAKS[4]


def serum(seed=1, marker=1.0, artefact=0.0, repeats=1, **sheet):
    """Twelve peaks on a falling baseline. Cancer raises one peak, and maybe the baseline."""
    random = np.random.default_rng(seed)
    cancer = np.repeat(np.arange(60 // repeats) % 2, repeats)
    heights = np.repeat(random.lognormal(0, 0.08, (60 // repeats, 12)), repeats, axis=0)
    heights *= np.linspace(60, 170, 12) * random.lognormal(0, 0.05, (60, 12))
    heights[:, 4] *= 1 + marker * cancer
    values = heights @ np.exp(-0.5 * ((MZ - PEAKS[:, None]) / 12) ** 2)
    values += np.outer(80 + artefact * cancer + random.normal(0, 3, 60), np.exp(-MZ / 2500))
    values += random.normal(size=values.shape)
    groups = [f"p{row // repeats}" for row in range(60)] if repeats > 1 else None
    labels, names = np.where(cancer, "cancer", "unaffected"), [repr(mz) for mz in MZ.tolist()]
    columns = {name: [str(cell) for cell in cells] for name, cells in sheet.items()}
    return make_study(
        values,
        labels,
        features=names,
        spectra=True,
        positive="cancer",
        groups=groups,
        sample_columns=columns,
    )


def search(study, preprocess=None, **settings):
    small = {
        "classifier": "cluster_map",
        "generations": 150,
        "runs": 1,
        "subtypes": False,
        "subsamples": 0,
    }
    return compute(study, preprocess=preprocess or {}, search=small | settings)


def flagged(results):
    return {check["check"] for check in results.summaries["search"]["checks"] if check["flagged"]}


def test_baseline_removal_keeps_the_peaks_and_picking_finds_them():
    mean = spectra.remove_baseline(serum().values).mean(axis=0)
    assert MZ[spectra.pick_peaks(mean)] == pytest.approx(PEAKS, abs=3)
    assert np.median(np.abs(mean)) < 2


@pytest.mark.parametrize("preprocess", [{}, {"peaks": True}])
def test_a_planted_peak_is_recovered_with_no_false_alarm(preprocess):
    results = search(serum(), preprocess)
    found = results.summaries["search"]
    assert min(abs(float(mz) - MARKER) for mz in found["panel"]) < 30
    assert 5 <= len(found["panel"]) <= 20
    assert found["accuracy"] > 0.85
    assert not flagged(results) - {"random panels"}


def test_a_planted_baseline_artefact_is_flagged():
    results = search(serum(marker=0, artefact=12))
    assert {"noise: low m/z", "noise: between peaks"} <= flagged(results)
    assert "baseline" in str(results.summaries["search"]["warnings"])


def test_the_noise_check_is_at_chance_beside_a_real_peak():
    contexts = [Context(1, serum(seed), Recipe()) for seed in range(20)]
    found = [each for context in contexts for each in check_noise(context, Stream(1), str)]
    assert np.mean([each.value for each in found]) == pytest.approx(0.5, abs=0.04)
    assert np.mean([each.flagged for each in found]) <= 0.05


def test_a_class_that_follows_the_run_or_the_chip_is_flagged():
    rows, quick = np.arange(60), {"generations": 8, "outer_folds": 0}
    sorted_by_class = serum(**{"Run order": rows % 2 * 100 + rows, "chip": rows % 2 * (rows > 9)})
    assert flagged(search(sorted_by_class, **quick)) == {"batch", "run order"}
    shuffled = np.random.default_rng(0).permutation(60)
    assert not flagged(search(serum(run_order=shuffled, chip=shuffled // 8), **quick))


def test_calls_are_tabulated_by_subgroup_with_intervals_that_allow_for_resampling():
    stage = np.where(np.arange(60) % 2, "stage I", np.where(np.arange(60) % 4, "cyst", "healthy"))
    order = ["healthy", "cyst", "stage I"]
    results = search(serum(marker=2, stage=stage), subgroup="stage", subgroup_order=order)
    table = results.table("search/calls").set_index(["subgroup", "call"])
    assert list(table.index.unique(0)) == order
    assert list(table.loc["cyst"].index) == ["cancer", "unaffected", "new cluster"]
    calls = results.table("search/predictions").query("label == 'cancer'")["predicted"]
    assert table.loc[("stage I", "cancer"), "count"] == (calls == "cancer").sum()
    independent = 15 / (1.2 + 1.8 * 0.8**4)  # held-out calls share their training samples
    assert table.loc[("healthy", "cancer"), ["count", "high"]].tolist() == pytest.approx(
        [0, 1 - 0.025 ** (1 / independent)]
    )
    trend = results.summaries["search"]["trend"]
    assert max(trend["cochran_armitage_p"], trend["jonckheere_p"]) < 1e-4


def test_replicates_give_the_variation_of_the_tallest_peaks():
    results = search(serum(repeats=3), {"normalize": False}, generations=8, outer_folds=0)
    table = results.table("search/replicates")
    assert table["feature"].astype(float).tolist() == pytest.approx(PEAKS[4:], abs=3)
    assert table["cv"].tolist() == pytest.approx([0.05] * 8, abs=0.02)


def test_replicates_that_could_straddle_a_fold_are_refused():
    with pytest.raises(InputError, match=r"data\.group"):
        search(serum(specimen=np.arange(60) // 2), replicate="specimen")
