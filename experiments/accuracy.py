"""Accuracy and log loss beside six rivals: the tables and the picture of docs/accuracy.md."""

import argparse
import json
from dataclasses import astuple
from pathlib import Path

import numpy as np
from command import METHODS, ROOT, fit_and_evaluate
from ensembles import REFERENCE, Part, Score
from fresh import fresh_ensembles
from report import COLOURS, IMAGES, new_plot, print_header, print_row, save_plot
from rivals import RIVALS

Scores = dict[str, Score]


def rival_scores(folder: Path, file: Path) -> Scores:
    """They take minutes, so they are kept in `file`."""
    if not file.exists():
        fit, (test, labels) = Part.open(folder, "fit").load(), Part.open(folder, "test").load()
        scores = {name: astuple(Score.of(rival(*fit)(test), labels)) for name, rival in RIVALS.items()}
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(scores))
    return {name: Score(*values) for name, values in json.loads(file.read_text()).items()}


def best_rival(scores: Scores) -> str:
    return min(RIVALS, key=lambda name: scores[name].log_loss)


def compare(title: str, folders: list[Path], kept: Path, methods: list[str]) -> dict[str, Scores]:
    columns = ["members × fit rows × classes", "average", "best rival", "which", *methods, "ratio"]
    print_header(title, ["set", *columns, "`auto`'s estimate"])
    table, ratios = {}, []
    for folder in folders:
        fit, test = Part.open(folder, "fit"), Part.open(folder, "test")
        scores = rival_scores(folder, kept / f"{folder.name}.json")
        results = {method: fit_and_evaluate(fit, test, "--method", method) for method in methods}
        table[folder.name] = scores = scores | {method: result.model for method, result in results.items()}
        best = best_rival(scores)
        ratios.append(scores["auto"].log_loss / scores[best].log_loss)
        print_row(
            f"`{folder.name}`",
            " × ".join(f"{length:,}" for length in np.load(fit.members[0], mmap_mode="r").shape),
            scores["average"],
            Score(max(scores[name].accuracy for name in RIVALS), scores[best].log_loss),
            best,
            *(scores[method] for method in methods),
            f"{ratios[-1]:.3f}",
            results["auto"].estimate,
        )
    print(f"\nMedian ratio: {np.median(ratios):.3f}")
    return table


def plot(table: dict[str, Scores]) -> None:
    figure, axes = new_plot(8, 5)
    series = [
        ("gaussian", "gaussian"),
        ("kde", "kde"),
        ("other", "best of six rivals"),
        ("auto", "auto (default)"),
    ]
    for place, (key, label) in enumerate(series):
        ratios = np.array(
            [
                row[best_rival(row) if key == "other" else key].log_loss / row["average"].log_loss
                for row in table.values()
            ]
        )
        bars = axes.barh(
            np.arange(len(table)) + 0.21 * (place - 1.5), ratios, 0.19, color=COLOURS[key], label=label
        )
        weight, ground = "bold" if key == "auto" else "normal", {"color": "white", "pad": 0, "linewidth": 0}
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7.5, fontweight=weight, bbox=ground)
    axes.axvline(1, color=COLOURS["plain"], linewidth=1, linestyle="--", label="plain average")
    axes.set_yticks(range(len(table)), list(table))
    axes.set_ylim(len(table) - 0.5, -0.5)
    axes.grid(visible=False, axis="y")
    axes.set_xlabel("test log loss relative to the plain average of the members (lower is better)")
    axes.legend(frameon=False, loc="upper right")
    save_plot(figure, IMAGES / "accuracy.svg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", choices=["reference", "fresh"])
    parser.add_argument("data", type=Path, help="the folder of the reference data")
    parser.add_argument("--seed", type=int, default=0, help="draws the fresh ensembles")
    parser.add_argument("--work", type=Path, default=ROOT / "target/experiments", help="keeps what is slow")
    given = parser.parse_args()
    if given.sets == "fresh":
        folders = fresh_ensembles(given.data, given.work, given.seed)
        compare("Fresh ensembles", folders, given.work / f"rivals_{given.seed}", ["auto"])
    else:
        folders = [given.data / name for name in REFERENCE]
        table = compare("Reference ensembles", folders, given.work / "rivals", METHODS)
        print_header("Each rival", ["set", *RIVALS])
        for name, scores in table.items():
            print_row(f"`{name}`", *(scores[rival] for rival in RIVALS))
        plot(table)


if __name__ == "__main__":
    main()
