"""Writes the NumPy files that tests/it/command/files.rs reads, into the folders beside this script.

Every file in members/, binary/ and labels/ holds the same numbers as that folder's clean.npy.
The command must refuse each file in refused/.
"""

import pickle
import shutil
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MEMBERS, ROWS, CLASSES = 3, 20, 4


def new_folder(name: str) -> Path:
    folder = Path(__file__).parent / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def draw_members(labels: NDArray[Any], classes: int) -> NDArray[Any]:
    """Probabilities in steps of 1/64, which every floating-point type holds exactly."""
    random = np.random.default_rng(classes)
    shares = random.dirichlet(np.ones(classes), (MEMBERS, ROWS)) * 0.7 + 0.3 * np.eye(classes)[labels]
    return (random.multinomial(64, shares) / 64).astype(np.float32)


def write_members(stack: NDArray[Any]) -> None:
    folder = new_folder("members")
    np.save(folder / "clean.npy", stack)
    for version in (2, 3):
        with (folder / f"version_{version}.npy").open("wb") as file:
            np.lib.format.write_array(file, stack, version=(version, 0))
    for bits in (16, 32, 64):
        np.save(folder / f"f{bits}_big_endian.npy", stack.astype(f">f{bits // 8}"))
        np.save(folder / f"f{bits}_fortran.npy", np.asfortranarray(stack, f"<f{bits // 8}"))
    np.save(folder / "f16.npy", stack.astype(np.float16))
    np.save(folder / "f64.npy", stack.astype(np.float64))
    np.savez(folder / "one_stack.npz", outputs=stack)
    np.savez(folder / "named.npz", zebra=stack[0], mouse=stack[1], ant=stack[2])
    np.savez(folder / "numbered.npz", *stack)
    np.savez_compressed(folder / "compressed.npz", zebra=stack[0], mouse=stack[1], ant=stack[2])
    np.savez_compressed(
        folder / "mixed.npz", two=stack[:2].astype(">f2"), one=np.asfortranarray(stack[2], np.float64)
    )


def write_binary(labels: NDArray[Any]) -> None:
    folder, stack = new_folder("binary"), draw_members(labels, 2)
    np.save(folder / "clean.npy", stack)
    np.save(folder / "one_column.npy", stack[:, :, 1:])
    np.savez(folder / "one_axis.npz", a=stack[0, :, 1], b=stack[1, :, 1].astype(">f8"), c=stack[2])
    folder = new_folder("binary_labels")
    np.save(folder / "clean.npy", labels.astype(np.int32))
    np.save(folder / "bool.npy", labels.astype(bool))
    np.save(folder / "bool_column.npy", labels.astype(bool)[:, None])
    np.save(folder / "one_hot.npy", np.eye(2)[labels])


def write_labels(labels: NDArray[Any]) -> None:
    folder, one_hot = new_folder("labels"), np.eye(CLASSES)[labels]
    np.save(folder / "clean.npy", labels.astype(np.int32))
    for name in (
        "int8",
        "int16",
        "int64",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
        "float16",
        "float32",
        "float64",
    ):
        np.save(folder / f"{name}.npy", labels.astype(name))
    np.save(folder / "big_endian.npy", labels.astype(">i8"))
    np.save(folder / "column.npy", labels[:, None])
    np.save(folder / "one_hot.npy", one_hot.astype(np.float32))
    np.save(folder / "one_hot_bool.npy", one_hot.astype(bool))
    np.save(folder / "one_hot_fortran.npy", np.asfortranarray(one_hot, np.uint8))
    np.savez_compressed(folder / "archive.npz", labels)


def write_refused(stack: NDArray[Any], labels: NDArray[Any]) -> None:
    folder = new_folder("refused")
    (folder / "pickle.pkl").write_bytes(pickle.dumps(stack[0]))
    np.save(folder / "objects.npy", np.array([stack[0], stack[1, :5]], dtype=object))
    np.savez(folder / "objects.npz", outputs=np.array({"a": 1}))
    np.savetxt(folder / "text.csv", stack[0], delimiter=",", fmt="%g")
    np.save(folder / "rows_first.npy", stack.transpose(1, 0, 2))
    np.save(folder / "scores_in_rows.npy", stack[:, :, 0])
    np.save(folder / "four_axes.npy", stack[None])
    np.save(folder / "scalar.npy", np.float32(1))
    np.save(folder / "complex.npy", stack[0].astype(np.complex64))
    np.save(folder / "records.npy", np.zeros(ROWS, dtype=[("cat", "f4"), ("dog", "f4")]))
    np.savez(folder / "nothing.npz")
    np.savez(folder / "with_labels.npz", outputs=stack[0], y=labels)
    with (folder / "appended.npy").open("wb") as file:
        np.save(file, stack)
        np.save(file, stack)
    with zipfile.ZipFile(folder / "tensors.pt", "w") as archive:
        archive.writestr(zipfile.ZipInfo("tensors/data.pkl"), pickle.dumps([]))
    np.save(folder / "label_names.npy", np.array(["ant", "bee", "cat", "dog"])[labels])
    np.save(folder / "label_fractions.npy", labels + 0.5 * (np.arange(ROWS) == 7))
    np.save(folder / "label_shares.npy", stack[0])
    np.save(folder / "label_row.npy", labels[None])
    np.save(folder / "label_past_int32.npy", labels + 2**32)
    np.savez(folder / "label_pair.npz", fit=labels, test=labels)


def main() -> None:
    labels = np.arange(ROWS) % CLASSES
    stack = draw_members(labels, CLASSES)
    write_members(stack)
    write_binary(labels % 2)
    write_labels(labels)
    write_refused(stack, labels)


if __name__ == "__main__":
    main()
