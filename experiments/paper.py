"""The experiments of Chakraborty, Yang and Vemuri's paper: the tables and the picture of docs/paper.md."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from command import METHODS, ROOT, Result, fit_and_evaluate
from ensembles import Array, Part, Score, fashion_mnist
from report import COLOURS, IMAGES, new_plot, print_header, print_row, save_plot
from sklearn.neural_network import MLPClassifier  # type: ignore[import-untyped]

NETWORKS, EPOCHS, TRAINING_ROWS = 5, 20, 50_000
FEATURES = ["hog7", "hog14", "daisy"]


def table_1(data: Path) -> None:
    print_header("Table 1", ["set", "fit rows", "mean member", "plain average", *METHODS])
    for name, part in [
        ("cifar10_20cnn", "fit"),
        ("cifar100_3cnn", "fit"),
        ("fashion_20cnn", "fit"),
        ("fashion_20cnn", "train"),
    ]:
        fit, test = Part.open(data / name, part), Part.open(data / name, "test")
        results = [fit_and_evaluate(fit, test, "--method", method) for method in METHODS]
        members = [results[0].mean_member, results[0].average.accuracy]
        print_row(name, part, *percents(*members, *(result.model.accuracy for result in results)))


def percents(*values: float) -> list[str]:
    return [f"{value:.2f}" for value in values]


def train(work: Path, seed: int, epochs: int) -> Array:
    """A network's probabilities after each epoch, on the 10,000 held-out rows and then on the test rows."""
    file = work / f"network_{seed}_{epochs}.npy"
    if not file.exists():
        (images, labels), (test_images, _) = fashion_mnist("train"), fashion_mnist("t10k")
        unseen = np.concatenate([images[TRAINING_ROWS:], test_images])
        # A generator, since a seed would repeat one order of the rows in every epoch.
        network, outputs = MLPClassifier((64,), random_state=np.random.RandomState(seed)), []
        for _ in range(epochs):
            network.partial_fit(images[:TRAINING_ROWS], labels[:TRAINING_ROWS], classes=np.arange(10))
            outputs.append(network.predict_proba(unseen))
        work.mkdir(parents=True, exist_ok=True)
        np.save(file, np.array(outputs))
    return np.asarray(np.load(file))


def table_2_and_figure_2(work: Path) -> None:
    fit_labels, test_labels = fashion_mnist("train")[1][TRAINING_ROWS:], fashion_mnist("t10k")[1]
    networks = np.array([train(work, seed, EPOCHS) for seed in range(NETWORKS)])
    long_run = train(work, NETWORKS, NETWORKS * EPOCHS)[NETWORKS - 1 :: NETWORKS, len(fit_labels) :]
    single = [Score.of(outputs, test_labels).accuracy for outputs in long_run]
    results: dict[str, list[Result]] = {"gaussian": [], "auto": []}
    with tempfile.TemporaryDirectory() as folder:
        for epoch in range(EPOCHS):
            fit = Part.save(Path(folder), "fit", networks[:, epoch, : len(fit_labels)], fit_labels)
            test = Part.save(Path(folder), "test", networks[:, epoch, len(fit_labels) :], test_labels)
            for method, found in results.items():
                found.append(fit_and_evaluate(fit, test, "--method", method))
    curves = {
        "mean of the 5 networks": [result.mean_member for result in results["auto"]],
        "1 network, 5 times the epochs": single,
        "plain average": [result.average.accuracy for result in results["auto"]],
    } | {method: [result.model.accuracy for result in found] for method, found in results.items()}

    print_header("Table 2", ["epochs in all", *curves])
    for epochs in [4, 10, 20]:
        values = percents(*(curve[epochs - 1] for curve in curves.values()))
        print_row(f"{NETWORKS * epochs} ({NETWORKS} × {epochs})", *values)

    figure, axes = new_plot(7.5, 4)
    styles = [("plain", ":"), ("other", "-"), ("plain", "-"), ("gaussian", "--"), ("auto", "-")]
    for (name, curve), (colour, line) in zip(curves.items(), styles, strict=True):
        axes.plot(range(1, EPOCHS + 1), curve, line, color=COLOURS[colour], label=name)
    axes.set(xlabel="epochs of each of the 5 networks", ylabel="test accuracy on Fashion-MNIST, %")
    axes.set_xticks([1, *range(5, EPOCHS + 1, 5)])
    axes.legend(frameon=False, reverse=True, loc="lower right")
    save_plot(figure, IMAGES / "epochs.svg")


def hog_and_daisy(data: Path) -> None:
    def part(name: str, features: list[str]) -> Part:
        files = [data / f"mnist_3features/{name}_{feature}.npy" for feature in features]
        return Part(files, "features", data / f"mnist_3features/{name}_labels.npy")

    print_header("HOG and DAISY", ["members", *METHODS])
    for features in [*([feature] for feature in FEATURES), FEATURES]:
        fit, test = part("fit", features), part("test", features)
        results = [fit_and_evaluate(fit, test, "--method", method) for method in METHODS]
        print_row(", ".join(features), *percents(*(result.model.accuracy for result in results)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the reference data")
    parser.add_argument("--work", type=Path, default=ROOT / "target/experiments", help="keeps the networks")
    given = parser.parse_args()
    table_1(given.data)
    table_2_and_figure_2(given.work)
    hog_and_daisy(given.data)


if __name__ == "__main__":
    main()
