//! LLVM IR in and out. Internal to warpsmith: no stable API.
//!
//! A reader knows only its format's syntax. What LLVM's constructs mean in our IR is in `lower`, which readers share.
//! Likewise, what our IR is in LLVM's terms is in `raise`, which writers share.

mod bitcode;
mod form;
pub mod lower;
pub mod names;
mod print;
mod raise;
mod text;

pub use bitcode::{
    bitcode_symbol_at, bitcode_symbols, bitcode_triple, is_bitcode, read_bitcode, read_bitcode_library, write_bitcode,
};
pub use print::{print, print_function};
pub use text::{read_text, text_triple};
