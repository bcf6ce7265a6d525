"""From a new cohort as it was read to a locked model's panel: match, transform, check and align."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.core.measure import TITLES
from panelforge.formats.study import Study
from panelforge.formats.study.matching import match_features
from panelforge.methods.arrays import Bools, Floats
from panelforge.methods.preprocess import alignment
from panelforge.methods.preprocess.kinds import TRANSFORMS
from panelforge.methods.preprocess.profiles import transform_samples
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.methods.preprocess.reference import Reference
from panelforge.tasks.context import kind_of
from panelforge.tasks.locked import fingerprints, landmarks
from panelforge.tasks.locked.file import Fingerprints, ModelFile

SHIFT_TO_ALIGN, SHIFT_TO_REFUSE = 0.5, 2.0
"""In training SDs, for a cohort's typical feature."""
_STRAYS_TO_REFUSE = 0.1


def wanted_features(model: ModelFile) -> list[str]:
    """All that it can use. It needs the panel, any `inputs`, and most of any reference."""
    references = model.reference.features if model.reference else []
    optional = [*model.training.landmarks, *(model.anchors.features if model.anchors else ())]
    return list(dict.fromkeys([*(model.inputs or ()), *model.features, *references, *optional]))


@dataclass(eq=False)
class Arrival:
    """A cohort beside a model. Values are samples × `wanted_features`, NaN where absent."""

    model: ModelFile
    study: Study

    def __post_init__(self) -> None:
        model, study, self.wanted = self.model, self.study, wanted_features(self.model)
        self.place = {name: column for column, name in enumerate(self.wanted)}
        self.notes: list[str] = []
        self.shares: Floats | None = None
        """Of the classes, as aligning estimates them."""
        if model.spectra:
            if not np.array_equal(study.mz, np.array(model.inputs, dtype=float)):  # type: ignore[arg-type]
                raise InputError("The model needs spectra on its own m/z grid.")
            self.columns = np.arange(len(self.wanted))
        else:
            symbols = [model.symbols.get(name, "") for name in self.wanted]
            match = match_features(study, self.wanted, symbols if model.symbols else None)
            self.columns, self.notes = match.columns, list(match.notes)

    def of(self, values: Floats, names: list[str]) -> Floats:
        return values.take(np.array([self.place[name] for name in names], dtype=np.int64), axis=1)

    def absent(self, names: list[str]) -> list[str]:
        return [name for name in names if self.columns[self.place[name]] < 0]

    def _gather(self, values: Floats) -> Floats:
        return np.where(self.columns >= 0, values.take(self.columns, axis=1), np.nan)

    @cached_property
    def as_given(self) -> Floats:
        """After the model's own transform, each sample on its own."""
        model, raw = self.model, self._gather(self.study.values)
        if missing := self.absent(model.inputs or []):
            raise InputError(
                f"The data lack {len(missing):,} of the {len(model.inputs or ()):,} features that "
                f"the model needs: {listing(missing, 100)}. It scales each sample by all of them."
            )
        values = np.vstack([transform_samples(row[None], model.preprocess).values for row in raw])
        if stored := model.reference:
            if 2 * len(missing := self.absent(stored.features)) > len(stored.features):
                raise InputError(
                    f"The model measures each sample against {len(stored.features):,} reference "
                    f"features and needs half, but the data lack {len(missing):,}: "
                    f"{listing(missing)}. For a targeted assay, lock it with preprocess.references."
                )
            floor = -np.inf if stored.floor is None else stored.floor
            positions, profile = np.arange(len(stored.profile)), np.array(stored.profile)
            reference = Reference(
                model.preprocess.transform, positions, profile, stored.library, floor
            )
            references = self.of(values, stored.features)
            values = np.vstack(
                [reference.apply(a[None], b[None]) for a, b in zip(values, references, strict=True)]
            )
        return values if model.scaling.floor is None else np.maximum(values, model.scaling.floor)

    @cached_property
    def of_another_kind(self) -> bool:
        """Such as counts, for a model of logged intensities. Ranks suit any."""
        kinds = (self.model.kind or "logged", kind_of(self.study))
        differ = TRANSFORMS[kinds[0]] != TRANSFORMS[kinds[1]] or kinds.count("ct") == 1
        return differ and self.model.preprocess.transform != "rank"

    @cached_property
    def aligned(self) -> Floats:
        model, study = self.model, self.study
        if model.anchors is None:
            raise InputError("This model predates --adjust cohort. Run its job again to lock anew.")
        if len(study.samples) < alignment.FEWEST_SAMPLES:
            raise InputError(
                f"A cohort of {len(study.samples)} is too small to align; it takes "
                f"{alignment.FEWEST_SAMPLES}. To score samples one at a time on another platform, "
                'lock a model with transform = "rank".'
            )
        needed = [*(model.inputs or ()), *(model.reference.features if model.reference else ())]
        if self.of_another_kind or (self.absent(needed) and model.preprocess.transform != "rank"):
            kind = kind_of(study)
            own = transform_samples(study.values, Recipe(TRANSFORMS[kind]))
            own = own.normalised(np.arange(len(study.samples)))
            values: Floats = np.maximum(self._gather(own.values), own.lowest.min())
            values *= -1 if [kind, model.kind].count("ct") == 1 else 1  # more cycles, less RNA
        else:
            values = self.as_given.copy()
        stored, counts = model.anchors, np.array(list(model.training.samples.values()))
        means, spreads = np.array(stored.means), np.array(stored.spreads)
        anchors = alignment.Anchors(
            means, spreads, counts / counts.sum(), np.array(stored.informative)
        )
        aligned, shares = alignment.align(self.of(values, stored.features), anchors)
        values[:, [self.place[name] for name in stored.features]] = aligned
        self.shares = shares if model.classes else None
        mix = listing(
            f"{share:.0%} {name}" for name, share in zip(model.classes, shares, strict=False)
        )
        self.notes.append(
            "The cohort was aligned to the training scale, without its outcome"
            + (f"; it looks to be {mix}." if mix else ".")
        )
        return values

    def _marks(self) -> tuple[Floats, Bools]:
        known = self.model.training
        marks = self.of(self.as_given, known.landmarks)
        gaps = np.isnan(marks)
        return np.where(gaps, known.medians, marks), np.asarray(~gaps.all(axis=0))

    def off_scale(self, panel: Floats) -> tuple[Bools, str]:
        """Which samples are, as given, and the measure that shows it."""
        known, (marks, present) = self.model.training, self._marks()
        if known.landmark_scale is None or not landmarks.enough_present(present):
            off, reason = landmarks.off_scale(panel, known.panel_scale)
        else:
            off, reason = landmarks.off_scale(marks, known.landmark_scale)
            if off.mean() <= 0.5 and (shift := self.shift()) > SHIFT_TO_REFUSE:
                return off | True, f"a typical feature lies {shift:.1f} SDs from its training level"
        if off.mean() <= 0.5 and len(strays := self.strays()) >= _STRAYS_TO_REFUSE * panel.shape[1]:
            return off | True, (
                f"the cohort's median of {listing(strays)} lies over {SHIFT_TO_REFUSE:g} SDs "
                "outside its training levels"
            )
        return off, reason

    def strays(self) -> list[str]:
        """Panel features that lie where no mix of outcomes would put them, as when one of a
        study's several assays has drifted."""
        stored, panel = self.model.anchors, self.model.features
        few = len(self.study.samples) < alignment.FEWEST_SAMPLES
        if stored is None or few or self.model.preprocess.transform == "rank":
            return []
        values = self.of(self.as_given, stored.features)
        seen = ~np.isnan(values).all(axis=0) & np.isin(stored.features, panel)
        medians, means = np.nanmedian(values[:, seen], axis=0), np.array(stored.means)[:, seen]
        gaps = np.maximum(means.min(axis=0) - medians, medians - means.max(axis=0))
        reach = SHIFT_TO_REFUSE * np.array(stored.spreads)[seen]
        return [stored.features[at] for at in np.flatnonzero(seen)[(gaps > reach) & (reach > 0)]]

    def shift(self) -> float:
        """0 where it cannot be told, and among ranks, which are meant to be taken as they come."""
        known, (marks, present) = self.model.training, self._marks()
        few = min(len(marks), present.sum()) < landmarks.TELLING_VALUES
        if known.spreads is None or few or self.model.preprocess.transform == "rank":
            return 0.0
        medians, spreads = np.array(known.medians)[present], np.array(known.spreads)[present]
        return landmarks.typical_shift(marks[:, present], medians, spreads)

    def in_training(self, panel: Floats, known: Fingerprints) -> Bools:
        samples, (marks, present) = self.study.samples, self._marks()
        enough = landmarks.enough_present(present)
        hashed = (
            (marks, known.landmark_hashes) if enough and present.all() else (panel, known.hashes)
        )
        trained = fingerprints.match_hashes(samples, *hashed)
        if enough:
            trained |= fingerprints.match_sketches(
                marks > self.model.training.medians, present, known
            )
        return trained

    def panel(self, values: Floats, measure: str, *, allow_absent: bool) -> Floats:
        """Samples × the panel's features, with stand-ins for absent ones where that is allowed."""
        model, panel = self.model, self.of(values, self.model.features)
        if not (absent := self.absent(model.features)):
            return panel
        weight, costs, used = 0.0, [], []
        for name in (name for name in absent if name in model.absences):
            known = model.absences[name]
            stand_in = next((s for s in known.stand_ins if not self.absent([s.feature])), None)
            weight += known.weight
            costs.append(known.cost_with_stand_in if stand_in else known.cost)
            if stand_in:
                guess = stand_in.intercept + stand_in.slope * self.of(values, [stand_in.feature])
                panel[:, model.features.index(name)] = guess[:, 0]
                used.append(f"{stand_in.feature} for {name} (r = {stand_in.correlation:.2f})")
        text = (
            f"The data lack {len(absent):,} of the {len(model.features):,} features that the model "
            f"needs: {listing(absent, 100)}."
        )
        if costs:
            text += f" They hold {weight:.0%} of its weight."
        if costs and None not in costs:
            cost = max(sum(cost or 0.0 for cost in costs), 0.0)
            title = TITLES[measure]
            text += f" In cross-validation, doing without cost about {cost:.3f} in {title}."
        text += f" Stand-ins: {listing(used)}." if used else ""
        if 2 * len(absent) > len(model.features) + len(used):
            raise InputError(
                f"{text} That is too many to score without. If the data name their features "
                "differently, give their gene symbols with --annotation."
            )
        if not allow_absent:
            raise InputError(f"{text} Pass --allow-absent to score without them.")
        self.notes.append(text + " Any others were filled with their training means.")
        return panel


def sheet_columns(model: ModelFile, study: Study) -> Study:
    """With the model's covariates, which it asks for by name."""
    columns = {**study.sample_columns, **study.covariates}
    if missing := [own.name for own in model.covariates if own.name not in columns]:
        raise InputError(
            f"The model needs the clinical columns {listing(map(repr, missing))}. Give a sample "
            "sheet that has them (--samples)."
        )
    return replace(study, covariates={own.name: columns[own.name] for own in model.covariates})
