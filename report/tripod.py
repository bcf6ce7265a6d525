"""TRIPOD+AI (Collins et al. 2024): the items that a job can answer, and those that it cannot."""

from panelforge.core.measure import TITLES
from panelforge.core.results import JobResults
from panelforge.core.wording import counted, series
from panelforge.report import study as data
from panelforge.report.blocks import Listing
from panelforge.report.opening import Recommendation
from panelforge.report.study import StudyFacts
from panelforge.report.wording import capital, interval

_OUTPUTS = {
    "classes": "A class, with its probability where the model is calibrated.",
    "survival": "A risk score, a risk group and the chance of being event-free at the horizon.",
    "value": "A predicted value.",
}
_FOR_THE_AUTHOR = [
    ("1, 2", "Title and abstract"),
    ("3, 4", "The clinical setting, who would use the model, known inequalities, and the aims"),
    ("5, 6", "Where and when the data were gathered, who was eligible, and how they were treated"),
    ("8", "How and when the outcome was established, by whom, and whether blind"),
    ("9b, 9c", "How and when the predictors were measured, and by whom"),
    ("10", "Why the study is this size, and why that is enough"),
    ("12d, 23b", "Differences between centres or other clusters of participants"),
    ("13", "Why any class imbalance was handled as it was"),
    ("14", "Fairness, and performance in social and demographic groups"),
    ("16, 20c", "How the test data differ from the development data"),
    ("17, 18a–e", "Ethics, funding, interests, protocol, registration and access to the data"),
    ("19", "How patients and the public took part"),
    ("20b", "The participants’ characteristics"),
    ("25–27", "Interpretation, limitations, use in practice and next steps"),
]


def checklist(results: JobResults, study: StudyFacts, model: Recommendation) -> list[Listing]:
    summary = model.summary
    measures = series(
        f"{TITLES[name]} {interval(name, summary.measures[name])}"
        for name in summary.leading
        if name in summary.measures
    )
    covariates = f", with {series(study.covariates)}" if study.covariates else ""
    tests = "Test samples were scored by the locked model." if summary.cohorts else ""
    aligned = series(own.name for own in summary.cohorts if own.aligned)
    version = results.environment.get("panelforge", "")
    answers = {
        "7, 12b. Preparing the data": data.preprocessing(study, results),
        "9a. Candidate predictors": f"{study.measured}{covariates}.",
        "11. Missing data": f"The matrix had {counted(study.missing_values, 'missing value')}.",
        "12a. Use of the data": f"{model.basis} {tests}" if measures else "Nothing was held out.",
        "12c. Building the model": f"{capital(summary.title)}, of "
        f"{counted(summary.contenders, 'candidate')}. The steps are under Methods.",
        "12e. Measures": f"Models were compared by {TITLES[summary.measure]}.",
        "12f, 24. Updating": aligned
        and f"The model was not refitted. Features of {aligned} were aligned to its scale.",
        "12g, 22. The model": f"{model.file} holds it whole, and panelforge predict applies it.",
        "15. Output": _OUTPUTS[summary.outcome],
        "18f. Code": f"panelforge {version}, with the settings under “To repeat this”.",
        "20a, 21. Participants": f"{data.participants(study)} Their flow is under Data.",
        "23a. Performance": measures and f"{capital(measures)}.",
    }
    rows = [[item, answer] for item, answer in answers.items() if answer]
    return [
        Listing("What this job answers", "", ["Item", "Answer"], rows, prose=True),
        Listing("What is left for the author", "", ["Item", "Topic"], _FOR_THE_AUTHOR, prose=True),
    ]
