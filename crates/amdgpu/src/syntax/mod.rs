//! The words, expressions and symbols of assembly text.

mod cursor;
mod evaluate;
mod expression;
mod scope;

pub use cursor::{Cursor, Origin, is_word_byte};
pub use evaluate::{Base, Value};
pub use expression::Term;
pub use scope::{
    DEBUG_CHECKSUM, Definition, NextFree, Scope, SectionOffset, SymbolId, VERSION_NAMES, WAVE_SIZE, is_reserved,
};
