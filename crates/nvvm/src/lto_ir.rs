//! What stands in for NVIDIA's LTO IR: PTX behind a header.

use warpsmith_ir::{Inlining, Linkage, Module};

/// Clients know LTO IR by these bytes.
pub const MAGIC: [u8; 4] = 0x7f4e_43edu32.to_le_bytes();
/// NVIDIA's own has its version here, and its tools refuse this one.
const MAKER: &[u8] = b"warpsmith PTX\n";
/// PTX has no such attribute, so a comment names each function that has it.
const ALWAYS_INLINE: &str = "// alwaysinline ";

pub fn wrap(ptx: &[u8]) -> Vec<u8> {
    [&MAGIC, MAKER, ptx].concat()
}

/// None for anything but our own.
pub fn ptx_in(lto_ir: &[u8]) -> Option<&[u8]> {
    lto_ir.strip_prefix(&MAGIC)?.strip_prefix(MAKER)
}

/// The comments that follow a module's PTX, for the link.
pub fn notes(module: &Module) -> String {
    let forced = module.definitions().filter(|(_, info, _)| info.inlining == Inlining::Always);
    let exported =
        forced.map(|(symbol, ..)| &module.context.symbols[symbol]).filter(|it| it.linkage == Linkage::External);
    exported.map(|symbol| format!("{ALWAYS_INLINE}{}\n", symbol.name.escape_default())).collect()
}

/// The functions that [`notes`] has named.
pub fn always_inlined(ptx: &[u8]) -> impl Iterator<Item = &[u8]> {
    ptx.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(ALWAYS_INLINE.as_bytes()))
}
