"""The measurements in docs/boosting.md and docs/hierarchies.md. Run `cargo build --release` first.

It needs a C compiler, `pip install lightgbm scikit-learn rdata`, and the data that boost_data.py names.
"""

import argparse
import importlib.util
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from boost_data import ROOT, TABULAR, Split, load

RELEASE = ROOT / "target/release"
ARCMIX = RELEASE / "arcmix"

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
    "--filters circular --image 16x16",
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
    "--growth competitive --layer-size 100",
    "--growth competitive --layer-size 100 --replacement",
]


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
    split = load(name)
    for part, array in split._asdict().items():
        array.tofile(folder / part)
    printed = output_of(folder, "./versus", ".", split.train_x.shape[1], threads, repeats, *tasks)
    results = [json.loads(line) for line in printed.splitlines()]
    print(f"| {name}, {threads} threads | error | fit | batch, per row | one row |\n|---|---|---|---|---|")
    for result in results:
        times = f"{result['fit']:.3f} s | {1e6 * result['batch']:.3f} µs | {1e6 * result['row']:.3f} µs"
        print(f"| {result['task']} | {result['error']:.2%} | {times} |")
    print(f"Peak memory of {tasks[0]}: {results[0]['memory']:.2f} times the f32 input, on top of it.")


def save(folder: Path, split: Split) -> None:
    for part, array in split._asdict().items():
        np.save(folder / part, array)


def boost(folder: Path, model: str, options: str, threads: int) -> tuple[float, float, str]:
    """Fits the saved set through the command, and gives the test error, the log loss and the seconds."""
    fit = ["boost", "--threads", threads, "--labels", "train_y.npy", "-o", model, *options.split()]
    seconds = re.findall(r"Fitted in (\S+) s", output_of(folder, ARCMIX, *fit, "train_x.npy"))[0]
    scored = output_of(folder, ARCMIX, "eval", model, "--json", "--labels", "test_y.npy", "test_x.npy")
    scores = json.loads(scored)["model"]
    return 1 - scores["accuracy"], scores["log_loss"], seconds


def print_row(folder: Path, model: str, options: str, threads: int) -> None:
    error, _, seconds = boost(folder, model, f"--calibrate none {options}", threads)
    print(f"| `{options}` | {error:.2%} | {seconds} s |", flush=True)


def parts(folder: Path, name: str, threads: int, choices: list[str]) -> None:
    save(folder, load(name))
    positions = np.indices((16, 16)).reshape(2, -1).T
    np.save(folder / "city_block", np.abs(positions[:, None] - positions).sum(2).astype(np.float32))
    for options in choices:
        print_row(folder, "model", options, threads)


def talk(folder: Path, threads: int) -> None:
    """The talk's experiment and two of its models, drawn into docs/."""
    save(folder, load("usps"))
    for name, options in TALK.items():
        print_row(folder, name, f"--rounds 5000 {options}", threads)
    first, *others = TALK
    beside = [word for name in others for word in ["--beside", name]]
    plot = ["--plot", ROOT / "docs/boosting-rounds.svg", *beside]
    output_of(folder, ARCMIX, "eval", first, "--labels", "test_y.npy", *plot, "test_x.npy")
    boost(folder, "ellipses", "--rounds 300 --filters haar,circular,ellipsoidal --image 16x16", threads)
    output_of(folder, ARCMIX, "info", "ellipses", "--plot", ROOT / "docs/boosting-filters.svg")


def tabular(folder: Path, threads: int, names: list[str]) -> None:
    """Test error and log loss of both libraries with no option."""
    import lightgbm  # type: ignore[import-not-found, unused-ignore]

    print("| set | rows x columns, classes | arcmix | LightGBM |\n|---|---|---|---|")
    for name in names:
        split = load(name)
        save(folder, split)
        error, loss, _ = boost(folder, "model", "", threads)
        rival = lightgbm.LGBMClassifier(n_jobs=threads, verbose=-1).fit(split.train_x, split.train_y)
        answers = np.asarray(rival.predict_proba(split.test_x))
        rival_error = np.mean(answers.argmax(1) != split.test_y)
        rival_loss = -np.log(answers[np.arange(len(answers)), split.test_y].clip(1e-15)).mean()
        shape = "{:,} x {:,}, {}".format(*split.train_x.shape, answers.shape[1])
        scores = f"{error:.2%} / {loss:.3f} | {rival_error:.2%} / {rival_loss:.3f}"
        print(f"| {name} | {shape} | {scores} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("talk", help="error against rounds for the talk's six models")
    defaults = commands.add_parser("tabular", help="the default recipe beside LightGBM's defaults")
    defaults.add_argument("sets", nargs="*", default=[*TABULAR, "pendigits"])
    each = commands.add_parser("parts", help="error and time of every growth rule, measure and filter")
    each.add_argument("--data", default="usps")
    each.add_argument("options", nargs="*", default=PARTS, help="sets of options to measure instead")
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
        elif given.command == "tabular":
            tabular(folder, given.threads, given.sets)
        else:
            parts(folder, given.data, given.threads, given.options)


if __name__ == "__main__":
    main()
