"""What all the analyses of a job start from, worked out once in each process."""

from dataclasses import dataclass
from functools import cached_property

from panelforge.core.errors import InputError
from panelforge.formats.study import Study
from panelforge.methods.preprocess.kinds import choose_transform
from panelforge.methods.preprocess.scaling import Profiles, Recipe, transform_samples
from panelforge.methods.resampling.design import Design
from panelforge.tasks.spec import PreprocessSpec


@dataclass(frozen=True, eq=False)
class Context:
    seed: int
    study: Study
    recipe: Recipe

    @cached_property
    def design(self) -> Design:
        """Class codes are positions in `study.classes`."""
        return Design.of(
            self.study.labels or [0] * len(self.study.samples),
            self.study.groups,
            self.study.batches,
        )

    @cached_property
    def positive(self) -> int | None:
        """The positive class's code, when there are two classes."""
        name = self.study.positive
        return None if name is None else self.study.classes.index(name)

    @cached_property
    def profiles(self) -> Profiles:
        return transform_samples(self.study.values, self.recipe)


def resolve_preprocess(spec: PreprocessSpec, study: Study) -> PreprocessSpec:
    """Settle the defaults that depend on what kind of values the study holds."""
    if not study.spectra and (spec.baseline or spec.normalize or spec.peaks):
        raise InputError(
            "preprocess.baseline, normalize and peaks are for spectra: a folder of them, "
            "or a matrix whose features are named by ascending m/z."
        )
    transform = spec.transform
    if transform == "auto":
        transform = "none" if study.spectra else choose_transform(study.values, study.kind)
    if study.kind in ("intensities", "ct") and spec.impute == "mean":
        spec = spec.replace(impute="high" if study.kind == "ct" else "low")
    return spec.replace(
        transform=transform,
        baseline=study.spectra if spec.baseline is None else spec.baseline,
        normalize=study.spectra if spec.normalize is None else spec.normalize,
    )
