"""Time and memory of fitting `auto`: the figures under "Cost of a fit" in docs/accuracy.md."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from command import ARCMIX, fit_words
from ensembles import Part
from report import print_header, print_row
from rivals import logistic_on_log_p
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]


def time_auto(fit: Part, folder: Path, threads: int) -> tuple[float, float]:
    """The whole command's seconds and peak megabytes, with its reading and writing of files."""
    words = ["time", "-f", "%e %M", ARCMIX, *fit_words(fit, folder / "model"), "--threads", threads]
    printed = subprocess.run([str(word) for word in words], check=True, capture_output=True, text=True)
    seconds, kibibytes = printed.stderr.split()
    return float(seconds), int(kibibytes) * 1024 / 1e6


def versus(data: Path, folder: Path, threads: int) -> None:
    """The rival gets its rows in memory."""
    fit = Part.open(data / "fashion_20cnn", "fit")
    rows = fit.load()
    print_header("fashion_20cnn", ["threads", "`auto`", "logistic on log p", "ratio"])
    for count in sorted({1, threads}):
        ours, _ = time_auto(fit, folder, count)
        with threadpool_limits(count):
            start = time.perf_counter()
            logistic_on_log_p(*rows)
            theirs = time.perf_counter() - start
        print_row(count, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}")


def synthetic(folder: Path, members: int, rows: int, classes: int) -> Part:
    """Logits in f32 of members that share some of their mistakes."""
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=rows, dtype=np.int32)
    shared = random.standard_normal((rows, classes), np.float32)
    shared[np.arange(rows), labels] += 1.5 + 0.4 * np.log(classes)
    np.save(folder / "fit_labels.npy", labels)
    files = [folder / f"member_{member}.npy" for member in range(members)]
    for file in files:
        np.save(file, 2 * (shared + 0.7 * random.standard_normal((rows, classes), np.float32)))
    return Part(files, "logits", folder / "fit_labels.npy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    commands = parser.add_subparsers(dest="command", required=True)
    beside = commands.add_parser("versus", help="beside logistic regression on log p")
    beside.add_argument("data", type=Path, help="the folder of the reference data")
    sizes = commands.add_parser("synthetic", help="on synthetic members")
    sizes.add_argument("shapes", nargs="+", metavar="MEMBERSxROWSxCLASSES")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if given.command == "versus":
            versus(given.data, folder, given.threads)
            return
        print_header("Synthetic members", ["members × rows × classes", "input", "time", "peak memory"])
        for shape in given.shapes:
            lengths = [int(length) for length in shape.split("x")]
            seconds, megabytes = time_auto(synthetic(folder, *lengths), folder, given.threads)
            size = " × ".join(f"{length:,}" for length in lengths)
            print_row(
                size, f"{4 * np.prod(lengths) / 1e6:,.0f} MB", f"{seconds:.2f} s", f"{megabytes:,.0f} MB"
            )


if __name__ == "__main__":
    main()
