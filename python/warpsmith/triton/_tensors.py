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
    names: tuple[str, ...]
    tensors: tuple[Any, ...]
    """They keep the memory alive."""


def extents(arguments: Iterable[tuple[str, Any]], bounds_views: bool) -> list[Extent]:
    """In order, and with those that overlap made one. `bounds_views` leaves out the storage before and after a view."""
    leaves = [(name, leaf) for name, argument in arguments for leaf in _leaves(argument)]
    found = [_extent(f"`{name}`", leaf, bounds_views) for name, leaf in leaves if _is_on_host(leaf)]
    found += _pointed_at([leaf for _, leaf in leaves])
    merged: list[Extent] = []
    for extent in sorted((it for it in found if it.start < it.end), key=lambda it: it.start):
        if merged and extent.start < merged[-1].end:
            last = merged.pop()
            names = tuple(dict.fromkeys(last.names + extent.names))
            extent = Extent(last.start, max(last.end, extent.end), names, last.tensors + extent.tensors)
        merged.append(extent)
    return merged


def _leaves(argument: Any) -> Iterator[Any]:
    if isinstance(argument, tuple):
        for member in argument:
            yield from _leaves(member)
    else:
        # A tensor descriptor and `triton.reinterpret` each hold their tensor there.
        yield getattr(argument, "base", argument)


def _is_on_host(value: object) -> bool:
    return getattr(value, "is_cpu", False) is True


def _extent(name: str, tensor: Any, bounds_views: bool) -> Extent:
    if bounds_views and tensor.numel():
        last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
        return Extent(tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size(), (name,), (tensor,))
    storage = tensor.untyped_storage()
    return Extent(storage.data_ptr(), storage.data_ptr() + storage.nbytes(), (name,), (tensor,))


def _pointed_at(leaves: list[Any]) -> list[Extent]:
    """Kernels are also given addresses as numbers, and tables of them, as a grouped matrix product is."""
    torch = sys.modules.get("torch")
    if not torch:
        return []
    addresses = [it for it in leaves if type(it) is int and it >= LOWEST_ADDRESS]
    for table in (it.view(torch.int64) for it in leaves if _is_on_host(it) and it.dtype in (torch.int64, torch.uint64)):
        addresses += table[table >= LOWEST_ADDRESS].unique().tolist()
    if not addresses:
        return []
    addresses.sort()
    alive = [it for it in gc.get_objects() if type(it) in (torch.Tensor, torch.nn.Parameter) and it.is_cpu]
    storages = [_extent("a tensor passed by its address", it, False) for it in alive if _has_memory(it)]
    return [it for it in storages if bisect_left(addresses, it.start) < bisect_left(addresses, it.end)]


def _has_memory(tensor: Any) -> bool:
    """A sparse tensor has none of its own, nor has one that a transformation such as `vmap` has wrapped."""
    try:
        return bool(tensor.untyped_storage().data_ptr())
    except RuntimeError:
        return False
