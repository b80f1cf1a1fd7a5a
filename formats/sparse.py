"""Sparse matrices in SciPy's and Matrix Market's files."""

from typing import Any
from zipfile import BadZipFile

from ..core.errors import InputError

SPARSE_SUFFIXES = (".npz", ".mtx", ".mtx.gz")


def read_sparse(path: str) -> Any:
    from scipy import io, sparse

    is_scipy = path.lower().endswith(".npz")
    try:
        return sparse.load_npz(path) if is_scipy else io.mmread(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}") from None
    except (ValueError, KeyError, EOFError, BadZipFile) as error:
        # NumPy's own message would advise unpickling the file.
        kind = "that scipy.sparse.save_npz wrote."
        kind = kind if is_scipy else f"in Matrix Market's format: {error}"
        raise InputError(f"{path} is not a matrix {kind}") from None
