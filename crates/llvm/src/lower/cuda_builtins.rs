//! CUDA's built-in functions, such as `atomicAdd` and `__shfl_sync`, which reach us as small wrappers from headers.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Access, Linkage, Module, Op, Ordering, Scope, SymbolKind};

/// Where clang defines the atomics. Once they have been inlined, only a line table still tells them apart.
const HEADER: &str = "__clang_cuda_device_functions.h";

pub fn adopt_cuda_builtins(module: &mut Module) {
    relax_atomics(module);
    hide_lines(module);
    join_renamed_statics(module);
}

/// In relocatable code, clang renames a `static` variable once it sees the host use it. Kernels that it has compiled by
/// then still use the old name.
fn join_renamed_statics(module: &mut Module) {
    let context = &mut module.context;
    let variables = || context.symbols.iter().filter(|&(symbol, _)| context.variable(symbol).is_some());
    let renamed: FxHashMap<_, _> = variables()
        .filter(|(_, data)| data.name.starts_with("_Z"))
        .filter_map(|(symbol, data)| Some((data.name.rsplit_once("__static__")?.0, symbol)))
        .collect();
    let pairs: Vec<_> = variables().filter_map(|(old, data)| Some((old, *renamed.get(&*data.name)?))).collect();
    for (old, new) in pairs {
        context.symbols[old].kind = SymbolKind::Alias(new, 0);
        context.symbols[old].linkage = Linkage::Internal;
    }
}

/// CUDA's `atomicAdd` and its kin are relaxed and for the device, but clang writes them as `seq_cst` for the system. It
/// counts on LLVM, which ignores the ordering of an `atomicrmw`. We do not, and fences would make each a hundred times as
/// slow, so they get CUDA's meaning back. Any other `seq_cst` is the program's own, and stays.
fn relax_atomics(module: &mut Module) {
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

/// With no lines of their own they take that of the call when inlined, which is where a user looks for a fault.
fn hide_lines(module: &mut Module) {
    let context = &mut module.context;
    let is_of_wrappers: Vec<bool> = context.files.iter().map(|path| is_header_of_wrappers(path)).collect();
    if !is_of_wrappers.contains(&true) {
        return;
    }
    for body in module.bodies.values().flatten() {
        let locs = body.values.values().map(|inst| inst.loc).chain(body.blocks.values().map(|block| block.exit.loc));
        let lines = locs.clone().map(|loc| context.lines[context.locations[loc].line as usize]);
        if lines.filter(|line| line.line != 0).all(|line| is_of_wrappers[line.file as usize]) {
            locs.for_each(|loc| context.locations[loc].line = 0);
        }
    }
}

fn is_header_of_wrappers(path: &str) -> bool {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let is_nvidias = name.starts_with("sm_") || name.starts_with("device_");
    name.starts_with("__clang_cuda_")
        || name.starts_with("__clang_hip_")
        || path.contains("hip/amd_detail/")
        || path == "/warpsmith/hip/hip_runtime.h"
        || is_nvidias && (name.ends_with("functions.hpp") || name.ends_with("intrinsics.hpp"))
}
