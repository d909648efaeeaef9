use std::fs;

use crate::{Desk, assert_has, printed, with_real_toolkit};

const PLAIN: &str = include_str!("plain.cu");

fn npy(numbers: &[f64]) -> Vec<u8> {
    let header = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({},), }}", numbers.len());
    let header = format!("{header:117}\n").into_bytes();
    [b"\x93NUMPY\x01\0\x76\0".to_vec(), header, numbers.iter().flat_map(|number| number.to_le_bytes()).collect()]
        .concat()
}

#[test]
fn a_clang_that_is_not_there_is_named() {
    assert_has(&Desk::with(&[("k.cu", "")]).fails("compile k.cu --clang no-such-clang"), &["cannot run no-such-clang"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_plain_kernel_runs_with_and_without_a_toolkit() {
    let desk = Desk::with(&[("plain.cu", PLAIN)]);
    let words = "run plain.cu -DSCALE=2 --block 64 zeros:i32:64 zeros:i32:1";
    for mut command in [desk.command(words), with_real_toolkit(desk.command(words))] {
        assert_has(&printed(&mut command, 0), &["128 5.0 2.718\n"]);
    }
    assert_eq!(desk.succeeds("compile plain.cu -DSCALE=2"), desk.succeeds("compile plain.cu -DSCALE=2"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_fault_names_the_line_of_the_source() {
    let desk = Desk::with(&[("plain.cu", PLAIN)]);
    assert_has(&desk.fails("run plain.cu -DSCALE=2 --block 64 zeros:i32:63 zeros:i32:1"), &["plain.cu:8"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn options_reach_clang_and_its_diagnostics_reach_the_user() {
    let source = "#include <name.h>\n#warning careful\nstatic_assert(__cplusplus > 202000);\n__global__ void NAME() {}";
    let desk = Desk::with(&[("-k.txt", source), ("my headers/name.h", "#define NAME named")]);
    let run = |standard: &str, status| {
        printed(desk.command("info -x cuda -I").args(["my headers", standard, "--", "-k.txt"]), status)
    };
    assert_has(&run("-std=c++20", 0), &["named", "warning: careful"]);
    assert_has(&run("--std=c++17", 1), &["-k.txt:3", "static"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn maths_without_libdevice_is_within_a_few_ulps() {
    let special = [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 0.5, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let mut random = fastrand::Rng::with_seed(1);
    let mut number = |orders: f64| (random.f64() - 0.5) * (orders * (random.f64() - 0.5)).exp2();
    let pairs = special.iter().flat_map(|&x| special.map(|y| (x, y)));
    let drawn = [8.0, 24.0, 2000.0].into_iter().cycle().map(|orders| (number(orders), number(20.0)));
    let (xs, ys): (Vec<_>, Vec<_>) = pairs.chain(drawn).take(4096).unzip();
    let desk = Desk::with(&[("maths.cu", include_str!("maths.cu"))]);
    desk.write("xs.npy", &npy(&xs));
    desk.write("ys.npy", &npy(&ys));
    desk.succeeds("run maths.cu --grid 16 --block 256 --save out xs.npy ys.npy zeros:f64:45056");
    let saved = fs::read(desk.0.path().join("out/arg2.npy")).unwrap();
    let results = saved[saved.len() - 8 * 45056..].as_chunks().0;
    for (at, (&x, &y)) in xs.iter().zip(&ys).enumerate() {
        let wanted = [
            x.exp(),
            x.exp2(),
            10f64.powf(x),
            x.ln(),
            x.log2(),
            x.log10(),
            x.sin(),
            x.cos(),
            x.tan(),
            x.tanh(),
            x.powf(y),
        ];
        for (row, wanted) in wanted.into_iter().enumerate() {
            let found = f64::from_le_bytes(results[4096 * row + at]);
            let is_close = found.to_bits().abs_diff(wanted.to_bits()) <= 4 || found.is_nan() && wanted.is_nan();
            assert!(is_close, "function {row} of {x:e} and {y:e} is {found:e}, not {wanted:e}");
        }
    }
}
