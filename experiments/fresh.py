"""Further ensembles, of scikit-learn members, chosen to differ from the reference sets and to be awkward."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from ensembles import Array, Part, fashion_mnist, softmax
from sklearn import (  # type: ignore[import-untyped]
    datasets,
    discriminant_analysis,
    ensemble,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    tree,
)


@dataclass(frozen=True)
class Outputs:
    """Members' probabilities on rows that they were not trained on. The first `fit_rows` are for the fit."""

    members: Array
    labels: Array
    fit_rows: int

    def save(self, folder: Path) -> None:
        Part.save(folder, "fit", self.members[:, : self.fit_rows], self.labels[: self.fit_rows])
        Part.save(folder, "test", self.members[:, self.fit_rows :], self.labels[self.fit_rows :])


class Maker:
    def __init__(self, seed: int) -> None:
        self.random = np.random.RandomState(seed)

    def network(self) -> Any:
        return neural_network.MLPClassifier((48,), max_iter=30, learning_rate_init=0.005, **self.seeded())

    def seeded(self) -> dict[str, int]:
        return {"random_state": self.random.randint(2**31)}

    def mixed(self) -> list[Any]:
        return [
            self.network(),
            discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1),
            linear_model.LogisticRegression(max_iter=50),
            neighbors.KNeighborsClassifier(7),
            naive_bayes.GaussianNB(var_smoothing=1e-2),
            ensemble.RandomForestClassifier(30, **self.seeded()),
        ]

    def train(
        self,
        learners: list[Any],
        data: tuple[Array, Array],
        rows: tuple[int, int, int],
        classes_each: int = 0,
    ) -> Outputs:
        """`rows` counts training, fit and test rows. With `classes_each`, a member sees only so many."""
        order = self.random.permutation(len(data[1]))[: sum(rows)]
        x, y, classes = data[0][order].astype(np.float32), data[1][order], data[1].max() + 1
        x = (x - x[: rows[0]].mean(0)) / (x[: rows[0]].std(0) + 0.1 * x[: rows[0]].std(0).min() + 0.05)
        members = np.zeros((len(learners), len(y) - rows[0], classes))
        for index, (learner, member) in enumerate(zip(learners, members, strict=True)):
            own = np.flatnonzero((y[: rows[0]] - 2 * index) % classes < (classes_each or classes))
            # Members are stopped early on purpose.
            with warnings.catch_warnings(action="ignore"):
                learner.fit(x[own], y[own])
            member[:, learner.classes_] = learner.predict_proba(x[rows[0] :])
        return Outputs(members, y[rows[0] :], rows[1])

    def synthetic(self, rows: int, shares: Array, separation: float) -> tuple[Array, Array]:
        x, y = datasets.make_classification(
            rows,
            n_features=30,
            n_informative=15,
            n_classes=len(shares),
            weights=list(shares / shares.sum()),
            class_sep=separation,
            **self.seeded(),
        )
        return x, y

    def variations(self, usps: Outputs) -> Iterator[tuple[str, Outputs]]:
        members, labels = usps.members, usps.labels
        useless = [self.random.dirichlet(np.full(10, spread), len(labels)) for spread in [0.1, 0.3, 1, 3]]
        useless += [np.full_like(members[0], 0.1), np.roll(members[4], 1, axis=0)]
        for name, changed in {
            "1member": members[:1],
            "2members": members[[1, 3]],
            "overconfident": softmax(6 * np.log(members + 1e-30)),
            "underconfident": softmax(0.1 * np.log(members + 1e-30)),
            "votes_only": np.eye(10)[members.argmax(2)],
            "duplicated": members[[0, 5] + [4] * 10],
            "useless": np.array([members[0], members[5], *useless]),
        }.items():
            yield f"usps_{name}", replace(usps, members=changed)
        for rows in [50, 200]:
            first = usps.fit_rows - rows
            yield f"usps_{rows}rows", Outputs(members[:, first:], labels[first:], rows)

    def ensembles(self, data: Path) -> Iterator[tuple[str, Outputs]]:
        for name, load in [
            ("wine", datasets.load_wine),
            ("cancer", datasets.load_breast_cancer),
            ("digits", datasets.load_digits),
        ]:
            x, y = load(return_X_y=True)
            yield f"{name}_6mixed", self.train(self.mixed(), (x, y), (len(y) // 4, len(y) // 4, len(y) // 2))

        x, y = (
            np.concatenate([np.load(data / f"usps/{part}_{array}.npy") for part in ["train", "test"]])
            for array in ["x", "labels"]
        )
        usps = self.train(self.mixed(), (x, y), (2000, 2000, 5000))
        yield "usps_6mixed", usps
        yield from self.variations(usps)
        networks = [self.network() for _ in range(5)]
        yield "usps_5specialists", self.train(networks, (x, y), (2000, 2000, 5000), classes_each=4)

        fashion = fashion_mnist("train")
        yield "fashion_6mixed", self.train(self.mixed(), fashion, (3000, 4000, 8000))
        networks = [self.network() for _ in range(4)]
        yield "fashion_4networks", self.train(networks, fashion, (4000, 1000, 8000))
        trees = [tree.ExtraTreeClassifier(min_samples_leaf=5, **self.seeded()) for _ in range(50)]
        yield "fashion_50trees", self.train(trees, fashion, (5000, 2000, 8000))

        for name, shares, separation, rows in [
            ("binary_2percent", np.array([98, 2]), 1.0, (4000, 4000, 20_000)),
            ("30classes_long_tail", 1 / np.arange(1, 31), 1.5, (5000, 2000, 8000)),
            ("80classes", np.ones(80), 2.0, (6000, 2000, 6000)),
        ]:
            made = self.synthetic(sum(rows), shares, separation)
            yield f"synthetic_{name}", self.train(self.mixed(), made, rows)


def fresh_ensembles(data: Path, work: Path, seed: int) -> list[Path]:
    """Their folders under `work`, which are made once."""
    home = work / f"fresh_{seed}"
    index = home / "names.txt"
    if not index.exists():
        names = []
        for name, outputs in Maker(seed).ensembles(data):
            outputs.save(home / name)
            names.append(name)
        index.write_text("\n".join(names))
    return [home / name for name in index.read_text().split()]
