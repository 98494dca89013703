"""The torch device: its selection, precision, memory errors, sparse tensors and matrix products."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag

from topicd.models.errors import Remedy, UnavailableError

# CUDA and its libraries also allocate outside torch's pool. Only the error message identifies those failures.
_OUT_OF_MEMORY_MESSAGE = re.compile(r"CUDA error: out of memory|CU\w+_STATUS_ALLOC_FAILED")

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def use_matmul_precision(precision: Literal["reduced", "exact"]) -> Iterator[None]:
    """Set the process-wide precision of float32 matrix products.

    `reduced` allows TF32 on CUDA and bfloat16 on a CPU with matrix units. It also routes the CPU's products to oneDNN,
    which is faster even without rounding.
    """
    cuda, cpu = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    previous = cuda.fp32_precision, cpu.fp32_precision
    cuda.fp32_precision, cpu.fp32_precision = ("tf32", "bf16") if precision == "reduced" else ("ieee", "ieee")
    try:
        yield
    finally:
        cuda.fp32_precision, cpu.fp32_precision = previous


@contextmanager
def translate_gpu_memory_errors() -> Iterator[None]:
    """Re-raise a GPU allocation failure as `out_of_memory`."""
    try:
        yield
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and not _OUT_OF_MEMORY_MESSAGE.search(str(error)):
            raise
        raise UnavailableError(
            "out_of_memory",
            "The GPU ran out of memory. Stop other processes that use it, or train with a lower sample, topics or "
            "max_vocabulary.",
            Remedy.DISABLE_GPU,
        ) from error


def to_sparse_tensor(matrix: csr_array, device: torch.device) -> Tensor:
    offsets, columns, values = (torch.from_numpy(array) for array in (matrix.indptr, matrix.indices, matrix.data))
    return torch.sparse_csr_tensor(offsets, columns, values, size=matrix.shape, device=device, check_invariants=False)


def build_sparse_tensor(index: Tensor, values: Tensor, size: int) -> Tensor:
    """Return a CSR matrix, shape (size, size). Values with the same index are summed."""
    return torch.sparse_coo_tensor(index, values, (size, size), check_invariants=False).to_sparse_csr()


def multiply_sparse(matrix: Tensor, dense: Tensor) -> Tensor:
    """Return the product of a CSR `matrix` and `dense`, without a gradient. On a CPU, `@` takes twice as long."""
    return embedding_bag(
        matrix.col_indices(),
        dense.detach().contiguous(),
        matrix.crow_indices(),
        mode="sum",
        per_sample_weights=matrix.values(),
        include_last_offset=True,
    )


def multiply_dense(left: Tensor, right: Tensor) -> Tensor:
    """Return a large product, without a gradient. On AMD's CPUs, numpy's BLAS is 1.7 times as fast as torch's.

    The two have separate thread pools, so small products between torch operations should use `@`.
    """
    return torch.as_tensor(_view_for_product(left) @ _view_for_product(right))


def find_nearest_centroids(points: Tensor, centroids: Tensor) -> Tensor:
    """Return the index of each point's largest dot product. On a CPU, numpy's argmax is 5 times as fast as torch's."""
    return torch.as_tensor((_view_for_product(points) @ _view_for_product(centroids).T).argmax(1))


def _view_for_product(tensor: Tensor) -> Any:
    return tensor.numpy() if tensor.is_cpu else tensor
