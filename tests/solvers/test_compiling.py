"""Kernels compile where no cache can be kept."""

import numba
import pytest

from lecam.solvers.compiling import compiled


def test_a_kernel_with_no_cache_folder_still_runs():
    # With no source file Numba has no folder to choose, as in a read-only container.
    kernel = eval("lambda x: x * x + 1")
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(kernel)
    assert compiled(kernel)(3.0) == 10.0
