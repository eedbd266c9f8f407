"""Trains four small classifiers of scikit-learn's digits, and combines them in ONNX Runtime.

It runs the example and the operator with each method, and holds both to the arcmix command.
"""

import argparse
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from graphs import Floats, Graph, float_tensor, run
from onnx import numpy_helper
from sklearn.datasets import load_digits  # type: ignore[import-untyped]
from sklearn.neural_network import MLPClassifier  # type: ignore[import-untyped]

PIXELS, CLASSES = 64, 10
# The contract on a predicted probability.
TOLERANCE = 1e-4
FITS = [
    ["--method", "auto"],
    ["--method", "gaussian"],
    ["--method", "kde"],
    ["--method", "kde", "--max-members", "2"],
]


@dataclass
class Member:
    """A network with one hidden layer, which sees half of the image and gives logits."""

    layers: list[tuple[Floats, Floats]]

    @classmethod
    def train(cls, images: Floats, labels: Floats, sees: Floats) -> "Member":
        network = MLPClassifier([16], learning_rate_init=0.02, tol=1e-2, random_state=0)
        network.fit(images * sees, labels)
        weights = [network.coefs_[0] * sees[:, None], network.coefs_[1]]
        return cls(list(zip(weights, network.intercepts_, strict=True)))

    def logits(self, images: Floats) -> Floats:
        (first, first_bias), (second, second_bias) = self.layers
        return np.maximum(images @ first + first_bias, 0) @ second + second_bias

    def add_to(self, graph: Graph) -> str:
        first, second = (map(graph.constant, layer) for layer in self.layers)
        hidden = graph.add("Relu", graph.add("Gemm", "input", *first))
        return graph.add("Gemm", hidden, *second)


def save_whole_graph(path: Path, members: list[Member], model: bytes) -> None:
    """One graph from pixels to probabilities, which carries the model file inside."""
    graph = Graph()
    inputs = [member.add_to(graph) for member in members]
    file = numpy_helper.from_array(np.frombuffer(model, np.uint8))
    graph.add("Combine", *inputs, domain="ai.arcmix", model=file)
    graph.save(
        path,
        float_tensor("input", "rows", PIXELS),
        float_tensor("probabilities", "rows", CLASSES),
    )


def train(folder: Path) -> tuple[list[Member], Floats]:
    """Writes the members and their outputs. Gives them, and the labels of the test rows."""
    images, labels = load_digits(return_X_y=True)
    images = (images / 16).astype(np.float32)
    train_rows, fit_rows, test_rows = (slice(first, None, 3) for first in range(3))
    down, across = np.divmod(np.arange(PIXELS), 8)
    halves = [down < 4, down >= 4, across < 4, across >= 4]
    members = [
        Member.train(images[train_rows], labels[train_rows], half.astype(np.float32)) for half in halves
    ]
    for index, member in enumerate(members):
        graph = Graph()
        member.add_to(graph)
        graph.save(
            folder / f"member{index}.onnx",
            float_tensor("input", "rows", PIXELS),
            float_tensor("scores", "rows", CLASSES),
        )
    for name, rows in [("fit", fit_rows), ("test", test_rows)]:
        np.save(folder / f"{name}.npy", [member.logits(images[rows]) for member in members])
    np.save(folder / "labels.npy", labels[fit_rows])
    images[test_rows].tofile(folder / "test.f32")
    return members, labels[test_rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the arcmix command")
    parser.add_argument("build", type=Path, help="where this project was built; files go there too")
    options = parser.parse_args()
    folder: Path = options.build.resolve()
    members, labels = train(folder)
    best = (np.load(folder / "test.npy").argmax(axis=2) == labels).mean(axis=1).max()
    print(f"best member: accuracy {best:.3f}")

    model, graph, answer = (folder / name for name in ["digits.arcmix", "digits.onnx", "answer.f32"])
    files = [folder / "test.f32", answer]
    example = [
        folder / "run_members",
        model,
        *files,
        *sorted(folder.glob("member?.onnx")),
    ]
    operator = [folder / "run_graph", folder / "libarcmix_operator.so", graph, *files]
    for fit in FITS:
        run(
            options.command,
            "fit",
            *fit,
            "--input",
            "logits",
            "--labels",
            folder / "labels.npy",
            "-o",
            model,
            folder / "fit.npy",
        )
        run(
            options.command,
            "predict",
            model,
            "-o",
            folder / "expected.npy",
            folder / "test.npy",
        )
        expected = np.load(folder / "expected.npy")
        used = json.loads(run(options.command, "info", model, "--json"))["used"]
        needed = [member for member, is_used in zip(members, used, strict=True) if is_used]
        save_whole_graph(graph, needed, model.read_bytes())
        print(
            f"{' '.join(fit)}: accuracy {np.mean(expected.argmax(axis=1) == labels):.3f} from {len(needed)} members"
        )
        for name, program in [("example", example), ("operator", operator)]:
            answer.unlink(missing_ok=True)
            run(*program)
            found = np.fromfile(answer, np.float32).reshape(expected.shape)
            print(f"  the {name} is within {np.abs(found - expected).max():.1e} of the command")
            np.testing.assert_allclose(found, expected, rtol=0, atol=TOLERANCE)

    # A wrong graph or input fails the engine's call with the cause, and crashes nothing.
    np.full(PIXELS, np.inf, np.float32).tofile(folder / "test.f32")
    for inputs, file, cause in [
        (members, model.read_bytes(), "row 0"),
        (members * 2, model.read_bytes(), "the node has 8 inputs"),
        (members, model.read_bytes()[:-1], "cut short"),
    ]:
        save_whole_graph(graph, inputs, file)
        refused = subprocess.run(operator, check=False, capture_output=True, text=True)
        if refused.returncode != 1 or cause not in refused.stderr:
            raise SystemExit(f"expected an error with {cause!r}, and got {refused}")


if __name__ == "__main__":
    main()
