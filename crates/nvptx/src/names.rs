//! Names that PTX can spell. Our own registers, parameters and labels start with `%` or `$L`, which no symbol does.
//! Two have the names that NVIDIA's compilers give them, since tools look for those.

use rustc_hash::FxHashSet;
use warpsmith_ir::{Context, Linkage, Module, PrimaryMap, SymbolId};

/// A function's result.
pub const RESULT: &str = "func_retval0";
/// A function's stack frame.
pub const FRAME: &str = "__local_depot0";
/// With a number, a stack slot that is a variable of its own.
pub const SLOT: &str = "__local_depot0_";
/// Words that ptxas keeps for itself, and then ours.
const RESERVED: [&str; 6] = ["WARP_SZ", "function_name", "inlined_at", "A7", RESULT, FRAME];

/// A legal name stays as it is. Any other gets `_` for what is illegal, and a number if that is taken.
pub fn assign(module: &Module) -> PrimaryMap<SymbolId, Box<str>> {
    let context = &module.context;
    let mut names: PrimaryMap<SymbolId, Box<str>> =
        context.symbols.keys().map(|symbol| wanted(module, symbol).into()).collect();
    if names.values().all(|name| is_legal(name)) {
        return names;
    }
    let mut taken: FxHashSet<Box<str>> = names.values().cloned().collect();
    for symbol in external_first(context) {
        if is_legal(&names[symbol]) {
            continue;
        }
        let mut base = names[symbol].replace(|letter: char| !is_name_letter(letter), "_");
        if !is_legal(&base) {
            base.insert_str(0, "__");
        }
        let mut name: Box<str> = base.as_str().into();
        while !taken.insert(name.clone()) {
            name = format!("{base}${}", taken.len()).into();
            base.push('_');
        }
        names[symbol] = name;
    }
    names
}

/// A GPU's `printf` is called `vprintf`, and takes its extra arguments just as any variadic function does.
fn wanted(module: &Module, symbol: SymbolId) -> &str {
    let context = &module.context;
    let is_variadic = context.function(symbol).is_some_and(|info| context.signatures[info.signature].variadic);
    match &*context.symbols[symbol].name {
        "printf" if is_variadic && !module.is_defined(symbol) => "vprintf",
        name => name,
    }
}

/// Other modules must find an external symbol under the same name, so it gets the first choice.
fn external_first(context: &Context) -> Vec<SymbolId> {
    let mut symbols: Vec<_> = context.symbols.keys().collect();
    symbols.sort_by_key(|&symbol| context.symbols[symbol].linkage == Linkage::Internal);
    symbols
}

fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$')
}

fn is_legal(name: &str) -> bool {
    let starts_well = match name.as_bytes() {
        [b'$', b'L', ..] => false,
        [b'_' | b'$', _, ..] => true,
        [first, ..] => first.is_ascii_alphabetic(),
        [] => false,
    };
    starts_well && name.chars().all(is_name_letter) && !RESERVED.contains(&name) && !name.starts_with(SLOT)
}
