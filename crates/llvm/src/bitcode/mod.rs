//! LLVM's binary format.

mod codes;
mod read;
mod write;

pub use read::{bitcode_symbol_at, bitcode_symbols, bitcode_triple, is_bitcode, read_bitcode, read_bitcode_library};
pub use write::write_bitcode;
