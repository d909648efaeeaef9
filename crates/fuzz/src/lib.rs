//! What the fuzzers of the readers do with an input. Internal to warpsmith: no stable API.
//!
//! The targets in `fuzz/` and this crate's quick tests share all of it. A fault is a panic.

mod damage;
mod exercise;
mod seeds;

pub use damage::damage_words;
pub use exercise::with_source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    IrText,
    Bitcode,
    Mlir,
    Ptx,
    AmdSource,
    AmdObject,
}

impl Reader {
    pub const ALL: [Reader; 6] =
        [Reader::IrText, Reader::Bitcode, Reader::Mlir, Reader::Ptx, Reader::AmdSource, Reader::AmdObject];

    /// That of its target in `fuzz/`.
    pub fn name(self) -> &'static str {
        ["ir_text", "bitcode", "mlir", "ptx", "amd_source", "amd_object"][self as usize]
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Reader::Bitcode | Reader::AmdObject)
    }
}
