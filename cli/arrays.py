"""Reading and writing .npz files of logical arrays."""

import math
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..simulator import MEMORY_LIMIT
from .errors import CommandError


def load_arrays(path: str) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            room = MEMORY_LIMIT
            for member in archive.namelist():
                array = arrays[member.removesuffix(".npy")] = _load(archive, member, room, path)
                room -= array.nbytes
    except OSError as error:
        raise CommandError(f"cannot read: {error.strerror or error}", path) from None
    except (zipfile.BadZipFile, RuntimeError, ValueError):
        raise CommandError("not a .npz archive: write one with numpy.savez(file, x=array)", path) from None
    return arrays


def _load(archive: zipfile.ZipFile, member: str, room: int, path: str) -> NDArray[Any]:
    name = member.removesuffix(".npy")
    try:
        with archive.open(member) as file:
            # A small archive can claim a vast array, so the header is judged before anything is allocated.
            is_first_format = npy.read_magic(file) == (1, 0)
            shape, _, dtype = (npy.read_array_header_1_0 if is_first_format else npy.read_array_header_2_0)(
                file
            )
            if math.prod(shape) * dtype.itemsize <= room:
                file.seek(0)
                return npy.read_array(file, allow_pickle=False)
    except Exception as error:  # damaged data fails in zipfile, zlib, tokenize or NumPy, each in its own way
        raise CommandError(f"cannot load '{name}': {error}", path) from None
    limit = f"the simulator's limit of {MEMORY_LIMIT >> 30} GiB"
    raise CommandError(f"with '{name}', of shape {list(shape)}, the arrays pass {limit}", path)


def save_arrays(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    # Not numpy.savez: it takes the keys as keywords, and an argument may be named `file`.
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array), allow_pickle=False)
