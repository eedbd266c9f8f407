"""Runs the release build of the arcmix command."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ensembles import Part, Score

ROOT = Path(__file__).resolve().parents[1]
ARCMIX = ROOT / "target/release/arcmix"
METHODS = ["gaussian", "kde", "auto"]


def run(*words: object) -> str:
    command = [str(word) for word in [ARCMIX, *words]]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def fit_words(fit: Part, model: Path) -> list[object]:
    return ["fit", "--input", fit.kind, "--labels", fit.labels, "-o", model, *fit.members]


@dataclass(frozen=True)
class Result:
    model: Score
    average: Score
    mean_member: float
    estimate: Score
    """What the fit expected of the model."""


def fit_and_evaluate(fit: Part, test: Part, *options: object) -> Result:
    def score(found: Any) -> Score:
        return Score(100 * found["accuracy"], found["log_loss"])

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model"
        run(*fit_words(fit, model), *options)
        found = json.loads(run("eval", model, "--json", "--labels", test.labels, *test.members))
        estimate = json.loads(run("info", model, "--json"))["estimate"]
    members = [score(member).accuracy for member in found["members"]]
    return Result(
        score(found["model"]), score(found["average"]), sum(members) / len(members), score(estimate)
    )
