"""Ensembles as folders of NumPy files: {fit,test}_{probs,logits}.npy and {fit,test}_labels.npy."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

REFERENCE = [
    "fashion_20cnn",
    "cifar10_20cnn",
    "cifar10_6cnn",
    "cifar100_3cnn",
    "civilcomments_9bert",
    "covidx_22cnn",
    "pendigits_5classic",
]
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def softmax(scores: Array) -> Array:
    terms = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(terms / terms.sum(-1, keepdims=True))


@dataclass(frozen=True)
class Score:
    accuracy: float
    log_loss: float

    @staticmethod
    def of(probabilities: Array, labels: Array) -> "Score":
        of_label = probabilities[np.arange(len(labels)), labels]
        right = probabilities.argmax(1) == labels
        return Score(float(100 * right.mean()), float(-np.log(of_label.clip(1e-15)).mean()))

    def __str__(self) -> str:
        return f"{self.accuracy:.2f} / {self.log_loss:.4f}"


@dataclass(frozen=True)
class Part:
    """Members' outputs on some rows, and those rows' labels."""

    members: list[Path]
    kind: str
    labels: Path

    @staticmethod
    def open(folder: Path, part: str) -> "Part":
        kind = "logits" if (folder / f"{part}_logits.npy").exists() else "probs"
        return Part([folder / f"{part}_{kind}.npy"], kind, folder / f"{part}_labels.npy")

    @staticmethod
    def save(folder: Path, part: str, probabilities: Array, labels: Array) -> "Part":
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{part}_probs.npy", probabilities.astype(np.float32))
        np.save(folder / f"{part}_labels.npy", labels.astype(np.int32))
        return Part.open(folder, part)

    def load(self) -> tuple[Array, Array]:
        """Probabilities shaped (members, rows, classes), and labels."""
        values = np.concatenate([np.load(file) for file in self.members]).astype(np.float64)
        return softmax(values) if self.kind == "logits" else values, np.load(self.labels)


def fashion_mnist(part: str) -> tuple[Array, Array]:
    """Pixels from 0 to 1 and labels of "train" or "t10k", from Debian's dataset-fashion-mnist."""
    pixels = gzip.decompress((FASHION_MNIST / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION_MNIST / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784)
    return images / np.float32(255), np.frombuffer(labels, np.uint8, offset=8).astype(np.int32)
