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
fn a_fault_in_a_builtin_names_the_line_of_its_call() {
    let source = "__global__ void count(int *out) {
        int *own = new int[2];
        atomicAdd(out + 1, 1);
        delete[] own;
    }";
    let desk = Desk::with(&[("k.cu", source)]);
    let words = "run k.cu zeros:i32:1";
    for mut command in [desk.command(words), with_real_toolkit(desk.command(words))] {
        assert_has(&printed(&mut command, 1), &["out of bounds", "k.cu:3"]);
    }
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
fn source_may_be_let_off_the_rules_of_aliasing() {
    let source = "__device__ __noinline__ int pun(int *bits, float *real) { *bits = 7; *real = 1; return *bits; }\n\
                  __global__ void k(int *out, int at) { out[1] = pun(out, (float *)out + at); }";
    let desk = Desk::with(&[("k.cu", source)]);
    let run = |option: &str| printed(&mut desk.command(&format!("run k.cu zeros:i32:2 i32:0{option}")), 0);
    assert_has(&run(""), &["[1065353216, 7]"]);
    assert_has(&run(" --no-strict-aliasing"), &["[1065353216, 1065353216]"]);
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

#[test]
#[ignore = "needs LLVM 22"]
fn a_file_with_its_host_code_compiles_with_and_without_a_toolkit() {
    let source = "__global__ void fill(int *out) { out[threadIdx.x] = __CUDA_ARCH__; }
        void start(int *out) { fill<<<1, 2>>>(out); }";
    let desk = Desk::with(&[("k.cu", source)]);
    for (arch, wanted) in [("sm_75", "[750, 750]"), ("sm_107", "[1070, 1070]"), ("sm_110f", "[1100, 1100]")] {
        let words = format!("run k.cu --arch {arch} --block 2 zeros:i32:2");
        for mut command in [desk.command(&words), with_real_toolkit(desk.command(&words))] {
            assert_has(&printed(&mut command, 0), &[wanted]);
        }
    }
}

/// As pip installs CUDA 13: no programs, no cuRAND, and CUB in a folder of its own.
#[test]
#[cfg(unix)]
#[ignore = "needs LLVM 22"]
fn the_headers_of_cuda_13s_wheels_are_found() {
    let source =
        "#include <cub/version.cuh>\n#include <cuda_fp16.h>\n__global__ void k(half *p) { *p = CUB_VERSION > 0; }";
    let desk = Desk::with(&[("k.cu", source)]);
    let include = desk.0.path().join("packages/nvidia/cu13/include");
    fs::create_dir_all(include.join("cccl")).unwrap();
    for entry in std::path::Path::new(&std::env::var_os("CUDA_PATH").unwrap()).join("include").read_dir().unwrap() {
        let entry = entry.unwrap();
        let link = match entry.file_name().to_str().unwrap() {
            name @ ("cub" | "cuda" | "thrust") => include.join("cccl").join(name),
            name if name.starts_with("curand") => continue,
            name => include.join(name),
        };
        std::os::unix::fs::symlink(entry.path(), link).unwrap();
    }
    assert_has(&printed(desk.command("run k.cu zeros:f16:1").env("PYTHONPATH", "packages"), 0), &["[1.0]"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn arithmetic_and_atomics_mean_what_they_do_to_nvcc() {
    let source =
        "__global__ void own(float *p) { p[0] = sqrtf(p[0]) / p[1]; atomicAdd(p + 2, 1); atomicCAS((int *)p, 1, 2); }
        #ifdef ORDERED
        __global__ void ordered(int *p) { __atomic_fetch_add(p, 1, __ATOMIC_SEQ_CST); __sync_fetch_and_or(p, 2); }
        #endif";
    let desk = Desk::with(&[("k.cu", source)]);
    for (words, fences) in [("compile k.cu", 0), ("compile k.cu -DORDERED", 2)] {
        for mut command in [desk.command(words), with_real_toolkit(desk.command(words))] {
            let ptx = printed(&mut command, 0);
            assert_has(&ptx, &["sqrt.rn.f32", "div.rn.f32", "atom.global.add.f32"]);
            assert_eq!((ptx.matches("fence.sc").count(), ptx.contains("approx")), (fences, false), "{ptx}");
        }
    }
}
