"""Compiling, checking, assembling, and the errors of each."""

import pickle
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

import warpsmith
from samples import IR

SEVEN = "define ptx_kernel void @seven(ptr %out) { store i32 7, ptr %out ret void }"


def test_each_form_of_source_gives_the_same_ptx(tmp_path: Path) -> None:
    (tmp_path / "a.ll").write_text(IR)
    ptx = warpsmith.compile(IR, arch="sm_90", ptx="8.2")
    assert ".target sm_90" in ptx and ".version 8.2" in ptx
    sources: list[warpsmith.Source] = [IR.encode(), bytearray(IR.encode()), tmp_path / "a.ll"]
    assert [warpsmith.compile(source, arch="sm_90", ptx="8.2") for source in sources] == [ptx] * 3
    with pytest.raises(warpsmith.Error, match="pathlib.Path"):
        warpsmith.compile(str(tmp_path / "a.ll"))


def test_options_reach_the_compiler() -> None:
    assert "mul.rn.ftz.f32" in warpsmith.compile(IR, ftz=True)
    caller = "declare i32 @two() define i32 @f() { %r = call i32 @two() ret i32 %r }"
    callee = "define i32 @two() { ret i32 2 }"
    assert "call" not in warpsmith.compile(caller, link=[callee], emit="llvm")
    assert "call" in warpsmith.compile(caller, callee, opt=0, emit="llvm")
    assert warpsmith.compile(IR, emit="cubin").startswith(b"\x7fELF")


def test_amd_code_is_compiled_and_runs() -> None:
    kernel = "define amdgpu_kernel void @seven(ptr addrspace(1) %p) { store i32 7, ptr addrspace(1) %p ret void }"
    assert "_wavefront_size32 0" in warpsmith.compile(kernel, arch="gfx1100", wave64=True, emit="asm")
    for source in (warpsmith.compile(kernel, arch="gfx942", emit="hsaco"), kernel):
        numbers = np.zeros(1, np.int32)
        warpsmith.load(source, arch="gfx942")["seven"][1, 1](numbers)
        assert numbers[0] == 7


def test_cuda_source_runs_and_prints(capsys: pytest.CaptureFixture[str]) -> None:
    source = '#warning mind\nextern "C" __global__ void greet() { printf("%d\\n", VALUE); }'
    with pytest.warns(warpsmith.ToolWarning, match="mind") as caught:
        module = warpsmith.load(source, language="cuda", define=["VALUE=42"])
    assert caught[0].filename == __file__
    module["greet"][1, 2]()
    assert capsys.readouterr().out == "42\n42\n"


def test_an_error_has_its_place_and_survives_pickling() -> None:
    with pytest.raises(warpsmith.Error) as caught:
        warpsmith.compile("define void @f() {\n  retrun void\n}")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.message, error.location) == ("other", "unknown instruction `retrun`", ("<input>", 2, 3))
    assert "retrun void" in str(error)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: warpsmith.compile(), "nothing to compile"),
        (lambda: warpsmith.compile(7), "int"),  # type: ignore[call-overload]
        (lambda: warpsmith.compile(Path("absent.ll")), "absent.ll"),
        (lambda: warpsmith.compile(IR, arch="sm_1"), "sm_1"),
        (lambda: warpsmith.compile(IR, opt=4), "0 to 3"),
        (lambda: warpsmith.compile(IR, link=IR), "list"),
        (lambda: warpsmith.compile(IR, march="sm_80"), "`march` is no option"),  # type: ignore[call-overload]
        (lambda: warpsmith.compile(IR, emit="sass"), "sass"),  # type: ignore[call-overload]
        (lambda: warpsmith.load(IR, device="tpu"), "tpu"),  # type: ignore[arg-type]
        (lambda: warpsmith.load(IR)["scal"], "scale"),
        (lambda: warpsmith.disassemble(b"junk"), "cannot use"),
        (lambda: warpsmith.assemble("s_frobnicate", arch="gfx942"), "s_frobnicate"),
    ],
)
def test_everything_fails_with_error(call: Callable[[], object], words: str) -> None:
    with pytest.raises(warpsmith.Error, match=words) as caught:
        call()
    assert caught.value.kind == "other"


def test_a_check_agrees_and_leaves_the_results() -> None:
    out = np.zeros(1, np.int32)
    assert warpsmith.check(SEVEN)["seven"][1, 1](out).tolerances == []
    assert out.tolist() == [7]


def test_a_check_names_the_wrong_element() -> None:
    wrong = warpsmith.compile(SEVEN.replace("i32 7", "i32 -8"))
    out = np.zeros(1, np.int32)
    with pytest.raises(warpsmith.CheckError) as caught:
        warpsmith.check(SEVEN, against=wrong)["seven"][1, 1](out)
    assert caught.value.culprit == "compiler"
    assert caught.value.difference and caught.value.difference[:4] == (0, 0, "7", "-8")
    assert out.tolist() == [0]


def test_a_check_refuses_arrays_that_overlap() -> None:
    data = np.zeros(4, np.int32)
    with pytest.raises(warpsmith.Error, match="arg0 and arg1 overlap"):
        warpsmith.check(IR)["copy"][1, 1](data[1:], data)


def test_assembling_a_disassembly_gives_the_same_bytes(tmp_path: Path) -> None:
    (tmp_path / "end.s").write_text("s_endpgm\n")
    code = warpsmith.assemble('end:\n.include "end.s"\n', arch="gfx942", include=[tmp_path])
    assert "s_endpgm" in warpsmith.disassemble(code)
    assert warpsmith.assemble(warpsmith.disassemble(code)) == code
    assert warpsmith.disassemble_raw(bytes([0, 0, 0x81, 0xBF]), arch="gfx900").strip() == "s_endpgm"
