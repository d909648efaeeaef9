//! What a pass is, and what it is given.

use warpsmith_ir::{Context, Function, FunctionInfo, Signature, SymbolId};

use crate::calls::Calls;
use crate::flow::Flow;
use crate::notes::Notes;

/// What a pass may look at while it changes one function.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub context: &'a Context,
    pub symbol: SymbolId,
    pub info: &'a FunctionInfo,
    pub signature: &'a Signature,
    pub calls: &'a Calls,
    pub level: u8,
    /// Whether a pointer may get fewer bits than the data layout gives its space.
    pub narrows_pointers: bool,
    /// Set when compiling for the sanitizer.
    pub notes: Option<Notes>,
    pub flow: &'a Flow,
}

pub struct Pass {
    pub name: &'static str,
    /// The lowest level at which it runs. The back end counts on those of level 0, so they cannot be disabled.
    pub level: u8,
    /// Says whether it changed anything that is worth another look.
    pub run: fn(&Scope, &mut Function) -> bool,
}
