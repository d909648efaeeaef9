//! What stands in for NVIDIA's LTO IR: PTX behind a header.

/// Clients know LTO IR by these bytes.
pub const MAGIC: [u8; 4] = 0x7f4e_43edu32.to_le_bytes();
/// NVIDIA's own has its version here, and its tools refuse this one.
const MAKER: &[u8] = b"warpsmith PTX\n";

pub fn wrap(ptx: &[u8]) -> Vec<u8> {
    [&MAGIC, MAKER, ptx].concat()
}

/// None for anything but our own.
pub fn ptx_in(lto_ir: &[u8]) -> Option<&[u8]> {
    lto_ir.strip_prefix(&MAGIC)?.strip_prefix(MAKER)
}
