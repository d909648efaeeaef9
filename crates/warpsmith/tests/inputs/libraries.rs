use warpsmith_base::Sources;

use crate::{Desk, assert_has, printed, with_real_toolkit};

const LIBDEVICE: &str = "toolkit/nvvm/libdevice/libdevice.10.bc";

fn bitcode(text: &str) -> Vec<u8> {
    warpsmith_llvm::write_bitcode(
        &warpsmith_llvm::read_text(Sources::default().add("text", text).unwrap(), &warpsmith_compiler::NVPTX).unwrap(),
    )
}

/// A kernel that replaces a float by a function of it.
fn kernel(callee: &str) -> String {
    format!(
        "declare float @{callee}(float)
        define ptx_kernel void @k(ptr %p) {{
          %x = load float, ptr %p
          %y = call float @{callee}(float %x)
          store float %y, ptr %p
          ret void
        }}\n"
    )
}

/// A function that adds to its argument, or to another function of it.
fn adder(name: &str, amount: u32, inner: &str) -> String {
    format!(
        "declare float @{inner}(float)
        define float @{name}(float %x) {{
          %y = call float @{inner}(float %x)
          %z = fadd float %y, {amount}.0
          ret float %z
        }}\n"
    )
}

#[test]
fn libraries_need_each_other_and_libdevice_in_any_order() {
    let desk = Desk::with(&[("k.ll", &kernel("outer")), ("b.ll", &adder("middle", 20, "inner"))]);
    desk.write("a.bc", &bitcode(&(adder("outer", 100, "middle") + &adder("inner", 3, "llvm.sin.f32"))));
    desk.write(LIBDEVICE, &bitcode(&adder("__nv_sinf", 4000, "llvm.fabs.f32")));
    for links in ["--link a.bc --link b.ll", "--link b.ll --link a.bc"] {
        assert_has(&desk.succeeds(&format!("run k.ll {links} zeros:f32:1")), &["4123"]);
    }
}

#[test]
fn the_first_library_wins_and_then_libdevice_is_not_read() {
    let [first, second] = [111, 222].map(|amount| adder("__nv_sinf", amount, "llvm.fabs.f32"));
    let desk = Desk::with(&[("k.ll", &kernel("__nv_sinf")), ("a.ll", &first), ("b.ll", &second), (LIBDEVICE, "junk")]);
    assert_has(&desk.succeeds("run k.ll --link a.ll --link b.ll zeros:f32:1"), &["111"]);
    assert_has(&desk.fails("compile k.ll"), &["libdevice.10.bc"]);
}

#[test]
fn an_unused_declaration_needs_no_libdevice() {
    let desk =
        Desk::with(&[("k.ll", &(kernel("llvm.fabs.f32") + "declare float @__nv_sinf(float)")), (LIBDEVICE, "junk")]);
    assert!(!desk.succeeds("compile k.ll").contains("__nv_"));
}

#[test]
fn a_function_that_libdevice_lacks_is_named() {
    let desk = Desk::with(&[]);
    desk.write("k.bc", &bitcode(&kernel("__nv_sinff")));
    desk.write(LIBDEVICE, &bitcode(&adder("__nv_sinf", 1, "llvm.fabs.f32")));
    assert_has(&desk.fails("compile k.bc"), &["k.bc, in `__nv_sinff`", "libdevice.10.bc", "did you mean `__nv_sinf`?"]);
}

#[test]
fn a_fault_in_bitcode_names_the_file_and_the_function() {
    let desk = Desk::with(&[]);
    let mut bytes = bitcode(&kernel("llvm.fabs.f32"));
    let name = bytes.windows(4).position(|window| window == b"fabs").unwrap();
    bytes[name] = b'x';
    desk.write("k.bc", &bytes);
    assert_has(&desk.fails("compile k.bc"), &["unknown intrinsic `llvm.xabs.f32`", "k.bc, in `k`"]);
}

#[test]
#[ignore = "needs ptxas"]
fn the_real_libdevice_is_read() {
    let desk = Desk::with(&[("k.ll", &kernel("__nv_acosf"))]);
    assert_has(&printed(&mut with_real_toolkit(desk.command("run k.ll zeros:f32:1")), 0), &["1.57079"]);
}

#[test]
fn inputs_that_lay_one_struct_out_differently_are_not_linked() {
    let module = |name: &str, layout: &str| {
        format!("target datalayout = \"e-i64:64{layout}\"\ndefine void @{name}({{ i8, i128 }} %pair) {{ ret void }}")
    };
    let desk = Desk::with(&[("old.ll", &module("f", "")), ("new.ll", &module("g", "-i128:128"))]);
    assert_has(&desk.fails("compile old.ll new.ll"), &["place the members of { i8, i128 } differently"]);
}
