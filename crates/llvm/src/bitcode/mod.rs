//! LLVM's binary format.

mod codes;
mod read;

pub use read::{bitcode_symbol_at, bitcode_symbols, is_bitcode, read_bitcode, read_bitcode_library};
