"""The host's memory that a launch may use: that of its tensors."""

import gc
import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

# No heap lies lower, so a smaller number is no address.
LOWEST_ADDRESS = 1 << 22


class Extent(NamedTuple):
    start: int
    end: int
    label: str
    tensors: tuple[Any, ...]
    """They keep the memory alive."""


def extents(arguments: Iterable[tuple[str, Any]], bounds_views: bool) -> list[Extent]:
    """In order, and with those that overlap made one. `bounds_views` leaves out the storage before and after a view."""
    torch = sys.modules.get("torch")
    if not torch:
        return []
    leaves = [(name, leaf) for name, argument in arguments for leaf in _leaves(argument)]
    tensors = [(f"`{name}`", leaf) for name, leaf in leaves if _is_host_tensor(torch, leaf)]
    found = [_extent(label, tensor, bounds_views) for label, tensor in tensors]
    found += _pointed_at(torch, [leaf for _, leaf in leaves])
    merged: list[Extent] = []
    for extent in sorted((it for it in found if it.start < it.end), key=lambda it: it.start):
        if merged and extent.start < merged[-1].end:
            last = merged.pop()
            label = last.label if extent.label in last.label else f"{last.label} with {extent.label}"
            extent = Extent(last.start, max(last.end, extent.end), label, last.tensors + extent.tensors)
        merged.append(extent)
    return merged


def _leaves(argument: Any) -> Iterator[Any]:
    if isinstance(argument, tuple):
        for member in argument:
            yield from _leaves(member)
    else:
        # A tensor descriptor and `triton.reinterpret` each hold their tensor there.
        base = getattr(argument, "base", None)
        yield from [argument] if base is None else _leaves(base)


def _is_host_tensor(torch: Any, value: object) -> bool:
    # `isinstance` would ask for `__class__`, to which lazy modules and proxies react.
    return issubclass(type(value), torch.Tensor) and torch._C._has_storage(value) and value.is_cpu  # type: ignore[attr-defined]


def _extent(label: str, tensor: Any, bounds_views: bool) -> Extent:
    if bounds_views and tensor.numel():
        last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
        return Extent(tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size(), label, (tensor,))
    storage = tensor.untyped_storage()
    return Extent(storage.data_ptr(), storage.data_ptr() + storage.nbytes(), label, (tensor,))


def _pointed_at(torch: Any, leaves: list[Any]) -> list[Extent]:
    """Kernels are also given addresses as numbers, and tables of them, as a grouped matrix product is."""
    tables = [it for it in leaves if _is_host_tensor(torch, it) and it.dtype in (torch.int64, torch.uint64)]
    numbers = [it for it in leaves if type(it) is int and LOWEST_ADDRESS <= it < 1 << 63]
    values = torch.cat([torch.tensor(numbers, dtype=torch.int64), *(it.view(torch.int64).flatten() for it in tables)])
    addresses = values[values >= LOWEST_ADDRESS].unique().tolist()
    if not addresses:
        return []
    alive = [it for it in gc.get_objects() if type(it) in (torch.Tensor, torch.nn.Parameter)]
    storages = [_extent("a tensor that is passed by its address", it, False) for it in alive if _is_host_tensor(torch, it)]
    return [it for it in storages if bisect_left(addresses, it.start) < bisect_left(addresses, it.end)]
