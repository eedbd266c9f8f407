"""The measurements in docs/boosting.md. Run `cargo build --release` first.

It needs NumPy, LightGBM's Python package, a C compiler, the reference data in $ARCMIX_DATA or ../shared/data,
and for Fashion-MNIST Debian's dataset-fashion-mnist.
"""

import argparse
import gzip
import importlib.util
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
RELEASE = ROOT / "target/release"
DATA = Path(os.environ.get("ARCMIX_DATA", ROOT.parent / "shared/data"))
FASHION = Path("/usr/share/datasets/fashion-mnist")

Arrays = dict[str, NDArray[np.float32] | NDArray[np.int32]]

TALK = {
    "stumps": "--filters single",
    "Haar features": "--filters haar --image 16x16",
    "1000-wide layers": "--growth strong --layer-size 1000",
    "5 competitive layers": "--growth competitive",
    "5 competitive layers after 1000 rounds": "--growth competitive --warm-up 1000",
    "soft growth": "--growth soft",
}

PARTS = [
    "--filters single",
    "--filters single --leaves 8",
    "--filters double",
    "--filters double --near 8",
    "--filters haar --image 16x16",
    "--filters rectangular --image 16x16",
    "--filters circular",
    "--filters circular --contrast never",
    "--filters circular --gaussian",
    "--filters ellipsoidal",
    "--filters ellipsoidal --contrast never",
    "--filters ellipsoidal --gaussian",
    "--filters free",
    "--filters ellipsoidal --image 16x16",
    "--filters ellipsoidal --distance vote",
    "--filters ellipsoidal --distance tanimoto",
    "--filters ellipsoidal --custom-distances city_block.npy",
    "--growth strong",
    "--growth competitive",
    "--growth competitive --warm-up 200",
    "--growth soft",
    "--growth strong --degenerate",
    "--growth strong --preprocessing",
    "--growth strong --complete",
    "--growth strong --near 16 --image 16x16",
    "--growth strong --near 16 --distance output",
    "--growth strong --near 16 --distance vote",
    "--growth strong --near 16 --distance tanimoto",
    "--growth strong --upper-filters circular",
    "--growth competitive --layer-size 50",
    "--growth competitive --layer-size 50 --replacement",
]


def load(name: str) -> Arrays:
    """A data set's train_x, train_y, test_x and test_y."""
    arrays: Arrays = {}
    for part, prefix in [("train", "train"), ("test", "t10k")]:
        if name == "fashion":
            pixels = gzip.decompress((FASHION / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
            labels = gzip.decompress((FASHION / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())
            x = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784)
            y = np.frombuffer(labels, np.uint8, offset=8)
        else:
            x, y = (np.load(DATA / name / f"{part}_{array}.npy") for array in ["x", "labels"])
        arrays[f"{part}_x"], arrays[f"{part}_y"] = x.astype(np.float32), y.astype(np.int32)
    return arrays


def output_of(folder: Path, *words: object) -> str:
    command = [str(word) for word in words]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def versus(folder: Path, name: str, threads: int, repeats: int, tasks: list[str]) -> None:
    """Times both C libraries in one process."""
    package = importlib.util.find_spec("lightgbm")
    if package is None or package.origin is None:
        raise SystemExit("install LightGBM's Python package")
    libraries = [RELEASE / "libarcmix.so", Path(package.origin).parent / "lib/lib_lightgbm.so"]
    paths = [f"-Wl,-rpath,{library.parent}" for library in libraries]
    source = ROOT / "benches/boost/versus.c"
    output_of(folder, "cc", "-O2", "-I", ROOT / "include", source, *libraries, *paths, "-o", "versus")
    arrays = load(name)
    for part, array in arrays.items():
        array.tofile(folder / part)
    printed = output_of(folder, "./versus", ".", arrays["train_x"].shape[1], threads, repeats, *tasks)
    results = [json.loads(line) for line in printed.splitlines()]
    print(f"| {name}, {threads} threads | error | fit | batch, per row | one row |\n|---|---|---|---|---|")
    for result in results:
        times = f"{result['fit']:.3f} s | {1e6 * result['batch']:.3f} µs | {1e6 * result['row']:.3f} µs"
        print(f"| {result['task']} | {result['error']:.2%} | {times} |")
    print(f"Peak memory of {tasks[0]}: {results[0]['memory']:.2f} times the f32 input, on top of it.")


def save_usps(folder: Path) -> None:
    for part, array in load("usps").items():
        np.save(folder / part, array)
    positions = np.indices((16, 16)).reshape(2, -1).T
    np.save(folder / "city_block", np.abs(positions[:, None] - positions).sum(2).astype(np.float32))


def boost(folder: Path, model: str, options: str, threads: int) -> None:
    """Fits through the command, and prints a table row."""
    command = [RELEASE / "arcmix", "--threads", threads]
    fit = ["boost", "--labels", "train_y.npy", "-o", model, "--calibrate", "none", *options.split()]
    seconds = re.findall(r"Fitted in (\S+) s", output_of(folder, *command, *fit, "train_x.npy"))[0]
    scored = output_of(folder, *command, "eval", model, "--json", "--labels", "test_y.npy", "test_x.npy")
    print(f"| `{options}` | {1 - json.loads(scored)['model']['accuracy']:.2%} | {seconds} s |", flush=True)


def talk(folder: Path, threads: int) -> None:
    """The talk's experiment, drawn into docs/boosting.svg."""
    save_usps(folder)
    for name, options in TALK.items():
        boost(folder, name, f"--rounds 5000 {options}", threads)
    first, *others = TALK
    beside = [word for name in others for word in ["--beside", name]]
    plot = ["--plot", ROOT / "docs/boosting.svg", *beside]
    output_of(folder, RELEASE / "arcmix", "eval", first, "--labels", "test_y.npy", *plot, "test_x.npy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("talk", help="error against rounds for the talk's six models")
    parts = commands.add_parser("parts", help="error and time of every growth rule, measure and filter")
    parts.add_argument("options", nargs="*", default=PARTS, help="sets of options to measure instead")
    beside = commands.add_parser("versus", help="fit and predict beside LightGBM")
    beside.add_argument("data", choices=["usps", "pendigits", "fashion"])
    beside.add_argument("tasks", nargs="*", default=["stumps", "lightgbm-stumps"], help="see versus.c")
    beside.add_argument("--repeats", type=int, default=3, help="fits, of which the fastest counts")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if given.command == "versus":
            versus(folder, given.data, given.threads, given.repeats, given.tasks)
        elif given.command == "talk":
            talk(folder, given.threads)
        else:
            save_usps(folder)
            for options in given.options:
                boost(folder, "model", options, given.threads)


if __name__ == "__main__":
    main()
