"""Launching: arrays, numbers and faults."""

import ctypes
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import warpsmith
from samples import FOR_EVER, IR

MODULE = warpsmith.load(IR)


class Tensor:
    """An array that speaks only DLPack."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self.array = array

    def __dlpack_device__(self) -> object:
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> object:
        return self.array.__dlpack__(**options)


class OldTensor(Tensor):
    def __dlpack__(self, stream: None) -> object:  # type: ignore[override]
        return self.array.__dlpack__()


def passed(type_in_ir: str, value: object) -> bytes:
    """What a kernel gets for a parameter of that type."""
    out = np.zeros(16, np.uint8)
    ir = f"define ptx_kernel void @k(ptr %out, {type_in_ir} %value) {{ store {type_in_ir} %value, ptr %out ret void }}"
    kernel = warpsmith.load(ir)["k"]
    kernel[1, 1](out, value)
    return out.tobytes()[: kernel.parameters[1].size]


@pytest.mark.parametrize("wrap", [np.asarray, Tensor, OldTensor])
def test_a_view_changes_in_place(wrap: Any) -> None:
    data = np.ones((3, 2), np.float32)
    MODULE["scale"][1, (2, 1, 1)](wrap(data[1:2]), 3)
    assert data.tolist() == [[1, 1], [3, 3], [1, 1]]


@pytest.mark.parametrize("wrap", [np.asarray, Tensor])
@pytest.mark.parametrize("view", [np.s_[:, ::2], np.s_[::-1], np.s_[:, :1]])
def test_an_array_with_gaps_is_refused(wrap: Any, view: Any) -> None:
    with pytest.raises(warpsmith.Error, match="arg0 .* not contiguous"):
        MODULE["scale"][1, 1](wrap(np.ones((4, 4), np.float32)[view]), 3)


@pytest.mark.parametrize("dtype", [object, ">f4", [("field", object)]])
def test_elements_that_a_kernel_cannot_read_are_refused(dtype: Any) -> None:
    with pytest.raises(warpsmith.Error, match="cannot read elements"):
        MODULE["scale"][1, 1](np.zeros(4, dtype), 3)


@pytest.mark.parametrize("wrap", [np.asarray, Tensor])
def test_a_read_only_array_may_be_read_and_not_changed(wrap: Any) -> None:
    constant = np.frombuffer(struct.pack("i", 5), np.int32)
    out = np.zeros(1, np.int32)
    MODULE["copy"][1, 1](out, wrap(constant))
    assert out[0] == 5
    with pytest.raises(warpsmith.Error, match="changed arg2, which is read-only"):
        MODULE["store_then_load"][1, 1](out, out, wrap(constant))
    assert (out[0], constant[0]) == (5, 5)


def test_arrays_that_overlap_do_so_on_the_device() -> None:
    data = np.zeros(4, np.int32)
    read_only = data[2:]
    read_only.flags.writeable = False
    MODULE["store_then_load"][1, 1](data[2:], read_only, data)
    assert data.tolist() == [7, 0, 7, 0]


def test_an_array_keeps_its_alignment_beside_one_of_bytes() -> None:
    data = np.arange(4, dtype=np.int32)
    ir = "define ptx_kernel void @k(ptr %a, ptr %b) { store i8 1, ptr %a store i32 9, ptr %b ret void }"
    warpsmith.load(ir)["k"][1, 1](data.view(np.uint8)[1:], data[2:])
    assert data.tolist() == [256, 1, 9, 3]


@pytest.mark.parametrize("empty", [np.zeros(0, np.float32), Tensor(np.zeros((3, 0), np.float32)), None])
def test_nothing_can_be_passed_but_not_reached(empty: object) -> None:
    warpsmith.load("define ptx_kernel void @idle(ptr %p) { ret void }")["idle"][1, 1](empty)
    with pytest.raises(warpsmith.Error) as caught:
        MODULE["scale"][1, 1](empty, 1)
    assert caught.value.kind == "bounds"


def test_a_fault_is_described_and_changes_no_array() -> None:
    data = np.ones(4, np.float32)
    with pytest.raises(warpsmith.Error) as caught:
        MODULE["scale"][1, 5](data, 2)
    fault = caught.value.fault
    assert fault and (fault.kernel, fault.threads[0].thread, fault.memory) == ("scale", (4, 0, 0), ("arg0", 16))
    MODULE["scale"][1, 3](data, 3)
    assert data.tolist() == [3, 3, 3, 1]


def test_kinds_are_told_apart() -> None:
    out = np.zeros(1, np.int64)
    MODULE["collide"][1, 2](out)
    launches: dict[str, Callable[[], None]] = {
        "race": lambda: warpsmith.load(IR, sanitize=True)["collide"][1, 2](out),
        "trap": lambda: MODULE["stop"][1, 1](),
        "timeout": lambda: MODULE["count"][1, 1](out, FOR_EVER, timeout=0.01),
        "other": lambda: MODULE["stop"][0, 1](),
    }
    for kind, launch in launches.items():
        with pytest.raises(warpsmith.Error) as caught:
            launch()
        assert caught.value.kind == kind


class Pair(ctypes.Structure):
    _fields_ = (("first", ctypes.c_int32), ("second", ctypes.c_float))


@pytest.mark.parametrize(
    ("type_in_ir", "value", "layout", "fields"),
    [
        ("float", 2, "f", [2]),
        ("double", 0.1, "d", [0.1]),
        ("i8", -128, "b", [-128]),
        ("i32", 2**32 - 1, "I", [2**32 - 1]),
        ("i64", -1, "q", [-1]),
        ("i1", True, "?", [True]),
        ("i32", np.uint32(3), "I", [3]),
        ("half", np.float16(1.5), "e", [1.5]),
        ("{ i32, float }", Pair(1, 2), "if", [1, 2]),
        ("{ i32, float }", np.array([(1, 2)], "i4,f4")[0], "if", [1, 2]),
        ("{ i32, float }", struct.pack("if", 1, 2), "if", [1, 2]),
    ],
)
def test_a_value_takes_its_parameters_type(type_in_ir: str, value: object, layout: str, fields: list[float]) -> None:
    assert passed(type_in_ir, value) == struct.pack(layout, *fields)


@pytest.mark.parametrize(
    ("type_in_ir", "value"),
    [
        ("i32", 1.0),
        ("i32", 2**32),
        ("i8", -129),
        ("i32", np.float32(1)),
        ("i32", np.zeros(1)),
        ("i32", None),
        ("float", 1e40),
        ("float", np.float64(1)),
        ("float", np.int32(1)),
        ("double", np.zeros(1)),
        ("half", 1.0),
        ("ptr", 1.0),
        ("ptr", [1, 2]),
        ("{ i32, float }", b"short"),
    ],
)
def test_a_value_that_would_be_misread_is_refused(type_in_ir: str, value: object) -> None:
    with pytest.raises(warpsmith.Error, match="arg1 cannot be passed"):
        passed(type_in_ir, value)


@pytest.mark.parametrize("shape", [1, (1, 1, 0), ((), 1), ((1, 1, 1, 1), 1), (-1, 1), (1.5, 1), (1, 2048)])
def test_an_impossible_shape_is_refused(shape: Any) -> None:
    with pytest.raises(warpsmith.Error):
        MODULE["collide"][shape](np.zeros(1))


def test_a_module_lists_its_kernels_and_keeps_its_variables() -> None:
    module = warpsmith.load(IR)
    assert "scale" in module and repr(module["scale"]) == "scale(pointer, f32)"
    assert module.read_variable("bias") == struct.pack("i", 5)
    module.write_variable("bias", np.array([6], np.int32))
    out = np.zeros(1, np.int32)
    module["read_bias"][1, 1](out)
    assert out[0] == 6
    with pytest.raises(warpsmith.Error, match="has 1 parameters, but the launch gives 0"):
        module["read_bias"][1, 1]()
