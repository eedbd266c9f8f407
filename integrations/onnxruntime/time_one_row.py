"""Times one row of a gaussian model through C, beside the same maths as an ONNX Runtime graph."""

import argparse
import json
from pathlib import Path

import numpy as np
from graphs import Floats, Graph, float_tensor, run
from safetensors.numpy import load_file

TIMED_ROWS = 1000


def save_graph(path: Path, model: Path, alphas: dict[int, float]) -> None:
    """All the used members go through each node at once, with every constant folded in."""
    arrays = load_file(model)

    def stacked(name: str) -> Floats:
        return np.stack([arrays[f"density.{member}.{name}"] for member in alphas])

    means = stacked("points")
    members, classes, columns = means.shape
    offsets = np.log(np.outer(list(alphas.values()), arrays["mixture.prior"])) - stacked("log_normalisers")

    graph = Graph()
    points = graph.add("Sqrt", "members")
    cosines = graph.add("MatMul", points, graph.constant(means.transpose(0, 2, 1)))
    angles = graph.add("Acos", graph.add("Clip", cosines, graph.constant(-1), graph.constant(1)))
    scales = graph.constant(-0.5 / stacked("widths")[:, None] ** 2)
    exponents = graph.add("Mul", graph.add("Mul", angles, angles), scales)
    terms = graph.add("Add", exponents, graph.constant(offsets[:, None]))
    # One softmax over every member and class, then a sum over the members, is the normalised mixture.
    flat = graph.add("Reshape", terms, graph.constant([1, members * classes], np.int64))
    graph.add(
        "MatMul",
        graph.add("Softmax", flat),
        graph.constant(np.tile(np.eye(classes), (members, 1))),
    )
    graph.save(
        path,
        float_tensor("members", members, 1, columns),
        float_tensor("probabilities", 1, classes),
    )


def probabilities_of(logits: Path) -> Floats:
    values = np.load(logits).astype(np.float64)
    powers = np.exp(values - values.max(axis=2, keepdims=True))
    return np.asarray(powers / powers.sum(axis=2, keepdims=True), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the arcmix command")
    parser.add_argument("build", type=Path, help="where this project was built; files go there too")
    parser.add_argument(
        "data",
        type=Path,
        help="a folder with fit_logits.npy, fit_labels.npy and test_logits.npy",
    )
    parser.add_argument(
        "--all-members",
        action="store_true",
        help="stop the descent after one tiny step, so that every member is used",
    )
    options = parser.parse_args()
    folder: Path = options.build.resolve()
    model, graph, rows, fit = (folder / f"one_row.{ending}" for ending in ["arcmix", "onnx", "f32", "npy"])

    np.save(fit, probabilities_of(options.data / "fit_logits.npy"))
    descent = ["--max-steps", "1", "--fixed-step", "1e-6"] if options.all_members else []
    run(
        options.command,
        "fit",
        "--method",
        "gaussian",
        *descent,
        "--labels",
        options.data / "fit_labels.npy",
        "-o",
        model,
        fit,
    )
    weights = json.loads(run(options.command, "info", model, "--json"))["weights"]
    alphas = {member: weight for member, weight in enumerate(weights) if weight > 0}
    save_graph(graph, model, alphas)
    test = probabilities_of(options.data / "test_logits.npy")
    test[list(alphas), :TIMED_ROWS].transpose(1, 0, 2).tofile(rows)
    print(run(folder / "time_one_row", model, graph, rows), end="")


if __name__ == "__main__":
    main()
