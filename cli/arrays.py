"""Reading and writing .npz files of logical arrays."""

import zipfile
import zlib
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .errors import CommandError


def load_arrays(path: str) -> dict[str, NDArray[Any]]:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: _member(archive, name, path) for name in archive.files}
    except OSError as error:
        raise CommandError(f"cannot read: {error.strerror or error}", path) from None
    except zipfile.BadZipFile:
        raise CommandError("not a .npz archive: write one with numpy.savez(file, x=array)", path) from None


def _member(archive: Mapping[str, Any], name: str, path: str) -> NDArray[Any]:
    try:
        array = archive[name]
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise CommandError(f"cannot load '{name}': {error}", path) from None
    if not isinstance(array, np.ndarray):
        raise CommandError(f"'{name}' is not a NumPy array", path)
    return array


def save_arrays(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    # Not numpy.savez: it takes the keys as keywords, and an argument may be named `file`.
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
