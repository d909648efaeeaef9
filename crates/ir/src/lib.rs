//! The intermediate representation that every reader produces and every pass works on.
//! Internal to warpsmith: no stable API.
//!
//! It is SSA over any control flow, with block parameters in place of phis. Unless an [`Op`] says otherwise, it means
//! what the LLVM instruction or intrinsic of that name means, poison included. [`verify`] lists the rules.

mod access;
mod block;
mod builder;
mod cfg;
mod condition;
mod dominators;
mod flags;
mod function;
mod location;
mod loops;
mod module;
mod op;
mod symbol;
mod target;
mod types;
mod verify;

pub use access::{Access, Align, AtomicOp, DataKind, Ordering, Scope};
pub use block::{Block, BlockData, Edge, Exit, ExitKind, Unroll};
pub use builder::{Build, Builder};
pub use cfg::{Cfg, EdgeId};
pub use condition::{FloatCond, IntCond};
pub use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
pub use dominators::Dominators;
pub use flags::{Effects, Flags};
pub use function::{Function, Inst, Lifetime, Value, Values};
pub use location::{DebugLine, Loc, Location, Locations};
pub use loops::{Loop, LoopId, Loops};
pub use module::{Asm, AsmId, Context, Intrinsic, IntrinsicId, Module};
pub use op::{MathFunction, Op, Overflow};
pub use symbol::{
    ArgumentSource, ByValue, Extension, FunctionInfo, Initializer, Inlining, KernelSource, LaunchBounds, Linkage,
    Param, Relocation, Signature, SignatureId, Symbol, SymbolId, SymbolKind, Variable, VariableRole,
};
pub use target::{Dimension, HOST, MemoryKind, PointerWidth, Primitive, Shuffle, SpaceInfo, Target, Vendor};
pub use types::{Aggregate, Leaf, Shape, Space, Type, Types};
pub use verify::{verify, verify_function};
pub use warpsmith_base::float::Rounding;

/// The low `bits` bits set, or all 64.
#[inline]
pub const fn mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

/// The low `bits` bits of `value` as a signed number, for `bits` from 1 to 64.
#[inline]
pub const fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}
