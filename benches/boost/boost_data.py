"""The data sets that boosting is measured on.

USPS and Pendigits come from $ARCMIX_DATA or ../shared/data, and Fashion-MNIST from Debian's
dataset-fashion-mnist. The other UCI sets come from Debian's r-cran-mlbench and r-cran-kernlab, under $R_LIBS if
that is set, or with scikit-learn, which also draws the synthetic ones.
"""

import gzip
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = Path(os.environ.get("ARCMIX_DATA", ROOT.parent / "shared/data"))
FASHION = Path("/usr/share/datasets/fashion-mnist")
R_LIBS = Path(os.environ.get("R_LIBS", "/usr/lib/R/site-library"))

# Each with its file and the column of its labels.
FROM_R = {
    "glass": ("mlbench/data/Glass.rda", "Type"),
    "sonar": ("mlbench/data/Sonar.rda", "Class"),
    "vehicle": ("mlbench/data/Vehicle.rda", "Class"),
    "dna": ("mlbench/data/DNA.rda", "Class"),
    "spam": ("kernlab/data/spam.rda", "type"),
    "satellite": ("mlbench/data/Satellite.rda", "classes"),
    "insurance": ("kernlab/data/ticdata.rda", "CARAVAN"),
    "letter": ("mlbench/data/LetterRecognition.rda", "lettr"),
    "shuttle": ("mlbench/data/Shuttle.rda", "Class"),
}
BUNDLED = ["wine", "breast_cancer", "digits"]
# Arguments of make_classification.
SYNTHETIC: dict[str, dict[str, Any]] = {
    "noisy": {"n_samples": 10_000, "n_features": 20, "n_informative": 8, "flip_y": 0.3},
    "imbalanced": {"n_samples": 20_000, "n_features": 30, "n_informative": 10, "weights": [0.98]},
    "wide": {"n_samples": 2000, "n_features": 2000, "n_informative": 10},
    "many_classes": {
        "n_samples": 12_000,
        "n_features": 32,
        "n_informative": 24,
        "n_classes": 100,
        "n_clusters_per_class": 1,
        "class_sep": 1.5,
    },
}
TABULAR = [*BUNDLED, *FROM_R, *SYNTHETIC]


class Split(NamedTuple):
    train_x: NDArray[np.float32]
    train_y: NDArray[np.int32]
    test_x: NDArray[np.float32]
    test_y: NDArray[np.int32]

    @staticmethod
    def of(train_x: Any, train_y: Any, test_x: Any, test_y: Any) -> "Split":
        return Split(
            np.ascontiguousarray(train_x, np.float32),
            np.ascontiguousarray(train_y, np.int32),
            np.ascontiguousarray(test_x, np.float32),
            np.ascontiguousarray(test_y, np.int32),
        )


def hold_out_a_third(x: Any, labels: Any) -> Split:
    y = np.unique(labels, return_inverse=True)[1]
    shuffled = np.random.default_rng(0).permutation(len(y))
    is_test = np.zeros(len(y), bool)
    is_test[shuffled[np.argsort(y[shuffled], kind="stable")][2::3]] = True
    return Split.of(x[~is_test], y[~is_test], x[is_test], y[is_test])


def read_idx(name: str, header: int) -> NDArray[np.uint8]:
    return np.frombuffer(
        gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
    )


def read_r(path: str, label: str) -> tuple[Any, Any]:
    import rdata  # type: ignore[import-not-found, unused-ignore]

    (table,) = rdata.read_rda(R_LIBS / path, default_encoding="ascii").values()
    columns = [column.cat.codes if column.dtype == "category" else column for _, column in table.items()]
    position = list(table).index(label)
    return np.column_stack(columns[:position] + columns[position + 1 :]), columns[position]


def load(name: str) -> Split:
    """A set in its standard split, or with a third of each class held out."""
    if name == "fashion":
        images = [read_idx(f"{part}-images-idx3", 16).reshape(-1, 784) for part in ["train", "t10k"]]
        labels = [read_idx(f"{part}-labels-idx1", 8) for part in ["train", "t10k"]]
        return Split.of(images[0], labels[0], images[1], labels[1])
    if name in FROM_R:
        return hold_out_a_third(*read_r(*FROM_R[name]))
    if name in TABULAR:
        from sklearn import datasets  # type: ignore[import-not-found, import-untyped, unused-ignore]

        if name in BUNDLED:
            return hold_out_a_third(*getattr(datasets, f"load_{name}")(return_X_y=True))
        return hold_out_a_third(*datasets.make_classification(random_state=0, **SYNTHETIC[name]))
    files = ["train_x", "train_labels", "test_x", "test_labels"]
    return Split.of(*(np.load(REFERENCE / name / f"{file}.npy") for file in files))
