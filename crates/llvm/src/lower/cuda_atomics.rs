//! CUDA's `atomicAdd` and its kin are relaxed and for the device, but clang writes them as `seq_cst` for the system. It
//! counts on LLVM, which ignores the ordering of an `atomicrmw`. We do not, and fences would make each a hundred times as
//! slow, so they get CUDA's meaning back. Any other `seq_cst` is the program's own, and stays.

use warpsmith_ir::{Access, Module, Op, Ordering, Scope};

/// Where clang defines them. Once they have been inlined, only a line table still tells them apart.
const HEADER: &str = "__clang_cuda_device_functions.h";

pub fn relax_cuda_atomics(module: &mut Module) {
    let context = &module.context;
    let headers: Vec<u32> =
        (0..).zip(&context.files).filter(|file| file.1.ends_with(HEADER)).map(|file| file.0).collect();
    for (symbol, body) in module.bodies.iter_mut() {
        let Some(body) = body else { continue };
        let is_wrapper = is_atomic_wrapper(&context.symbols[symbol].name);
        if !is_wrapper && headers.is_empty() {
            continue;
        }
        for inst in body.values.values_mut() {
            let (Op::Atomic(_, access) | Op::CompareExchange(access)) = &mut inst.op else { continue };
            let place = context.lines[context.locations[inst.loc].line as usize];
            let is_cudas = is_wrapper || place.line != 0 && headers.contains(&place.file);
            if is_cudas && matches!(access, Access { ordering: Ordering::Sequential, scope: Scope::System, .. }) {
                *access = Access { ordering: Ordering::Relaxed, scope: Scope::Device, ..*access };
            }
        }
    }
}

/// A static function with a reserved name such as `__iAtomicAdd` or `__ullAtomicCAS`, as C++ mangles it.
fn is_atomic_wrapper(name: &str) -> bool {
    let plain = name.strip_prefix("_ZL").map(|rest| rest.trim_start_matches(|digit: char| digit.is_ascii_digit()));
    let parts = plain.and_then(|plain| plain.strip_prefix("__")?.split_once("Atomic"));
    parts.is_some_and(|(ty, _)| matches!(ty, "i" | "u" | "us" | "ll" | "ill" | "ull" | "f" | "d" | "warpsmith"))
}
