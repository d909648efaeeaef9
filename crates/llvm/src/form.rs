//! A module in LLVM's own terms, with no syntax: `raise` makes one from our IR, and each writer only spells it.
//!
//! It has just what our IR needs. Only a phi uses a value that is defined further on.

use std::borrow::Cow;

use warpsmith_ir::{self as ir, Access, Align, AtomicOp, Flags, Linkage, Op, Ordering, Scope, Space, Type};

pub struct Module<'m> {
    pub data_layout: String,
    pub triple: &'m str,
    pub asm: &'m str,
    pub symbols: Vec<Symbol<'m>>,
    /// Their position is their number.
    pub nodes: Vec<Tuple<'m>>,
    /// The nodes in `!nvvm.annotations`.
    pub annotations: Vec<usize>,
    /// The nodes in `!llvm.module.flags`.
    pub flags: Vec<usize>,
}

impl Module<'_> {
    /// The lists of nodes that are not empty.
    pub fn named_nodes(&self) -> impl Iterator<Item = (&'static str, &[usize])> {
        let lists = [("nvvm.annotations", &self.annotations[..]), ("llvm.module.flags", &self.flags[..])];
        lists.into_iter().filter(|(_, nodes)| !nodes.is_empty())
    }
}

pub struct Symbol<'m> {
    pub name: Cow<'m, str>,
    pub linkage: Linkage,
    pub kind: SymbolKind<'m>,
}

pub enum SymbolKind<'m> {
    Variable(Variable<'m>),
    Alias(Operand<'m>),
    /// The array of `llvm.used`, which has a linkage and a section of its own.
    Retained(Operand<'m>),
    Function(Function<'m>),
}

pub struct Variable<'m> {
    pub space: Space,
    pub is_constant: bool,
    pub externally_initialized: bool,
    pub ty: Ty,
    pub initializer: Option<Value<'m>>,
    pub align: Align,
}

pub struct Function<'m> {
    pub is_kernel: bool,
    /// The node of its `!reqd_work_group_size`.
    pub required_size: Option<usize>,
    pub signature: Signature,
    pub body: Option<Body<'m>>,
}

pub struct Body<'m> {
    pub params: Vec<Local>,
    pub blocks: Vec<(Label, Vec<Instruction<'m>>)>,
}

/// The types and attributes of a function, or of one call.
pub struct Signature {
    pub result: Slot,
    /// In a call, one for each argument.
    pub params: Vec<Slot>,
    /// If it is variadic, how many parameters come before the `...`.
    pub fixed: Option<usize>,
    pub attributes: Vec<Attribute>,
}

#[derive(Clone)]
pub struct Slot {
    pub ty: Ty,
    pub attributes: Vec<Attribute>,
}

impl Slot {
    pub fn plain(ty: impl Into<Ty>) -> Slot {
        Slot { ty: ty.into(), attributes: Vec::new() }
    }
}

#[derive(Clone)]
pub enum Attribute {
    Keyword(&'static str),
    Align(Align),
    StackAlign(Align),
    ByValue(Ty),
    ByReference(Ty),
    NoMemory,
    OnlyReadsMemory,
    Text(&'static str, Option<String>),
}

/// A type of the module's, or one that only this form needs.
#[derive(Clone)]
pub enum Ty {
    Ir(Type),
    Array { count: u64, element: Type },
    Struct { fields: Vec<Ty>, packed: bool },
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Ty {
        Ty::Ir(ty)
    }
}

#[derive(Clone)]
pub struct Operand<'m> {
    pub ty: Ty,
    pub value: Value<'m>,
}

impl<'m> Operand<'m> {
    pub fn new(ty: impl Into<Ty>, value: Value<'m>) -> Operand<'m> {
        Operand { ty: ty.into(), value }
    }

    /// A number, or a vector with that number in each lane.
    pub fn constant(ty: Type, bits: u64) -> Operand<'m> {
        let value = match bits {
            0 if !ty.is_scalar() || ty.is_pointer() => Value::Zero,
            _ if ty.is_vector() => Value::Splat(ty.lanes(), Box::new(Operand::constant(ty.scalar(), bits))),
            _ if ty.is_pointer() => Value::Cast(Op::IntToPtr, Box::new(Operand::constant(ty.as_int(), bits))),
            _ => Value::Number(ty, bits),
        };
        Operand::new(ty, value)
    }
}

#[derive(Clone)]
pub enum Value<'m> {
    Local(Local),
    Symbol(Cow<'m, str>),
    /// The bits of an integer or a float.
    Number(Type, u64),
    /// Of a pointer, a vector or an aggregate.
    Zero,
    Undef,
    Poison,
    Splat(u32, Box<Operand<'m>>),
    Bytes(&'m [u8]),
    /// Of an array or a packed struct.
    Members(Vec<Operand<'m>>),
    Cast(Op, Box<Operand<'m>>),
    /// An address, moved by some bytes.
    Offset(Box<Operand<'m>>, i64),
}

/// One of our values, or a step on the way to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Local {
    pub value: ir::Value,
    pub step: Option<u32>,
}

/// One of our blocks, or a block that stands for one of its edges.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label {
    pub block: ir::Block,
    pub edge: Option<u32>,
}

pub struct Instruction<'m> {
    pub result: Option<Local>,
    pub kind: Kind<'m>,
    /// Only those that LLVM allows on it.
    pub flags: Flags,
    pub attachment: Option<(Attachment, Node<'m>)>,
}

pub enum Kind<'m> {
    /// Arithmetic or a comparison.
    Binary(Op, [Operand<'m>; 2]),
    Fneg(Operand<'m>),
    /// Here `Op::FloatCast` narrows.
    Cast(Op, Operand<'m>, Type),
    FloatExtend(Operand<'m>, Type),
    Freeze(Operand<'m>),
    Select([Operand<'m>; 3]),
    /// `getelementptr i8`.
    Offset([Operand<'m>; 2]),
    ExtractLane([Operand<'m>; 2]),
    InsertLane([Operand<'m>; 3]),
    ExtractMember(Operand<'m>, Vec<u64>),
    InsertMember([Operand<'m>; 2], Vec<u64>),
    Alloca {
        bytes: Operand<'m>,
        align: Align,
        space: Space,
    },
    Load(Type, Operand<'m>, Access),
    Store {
        value: Operand<'m>,
        pointer: Operand<'m>,
        access: Access,
    },
    Atomic(AtomicOp, [Operand<'m>; 2], Access),
    CompareExchange {
        operands: [Operand<'m>; 3],
        access: Access,
        on_failure: Ordering,
    },
    Fence(Ordering, Scope),
    Phi(Type, Vec<(Operand<'m>, Label)>),
    Call {
        callee: Callee<'m>,
        signature: Signature,
        args: Vec<Operand<'m>>,
    },
    Return(Option<Operand<'m>>),
    Jump(Label),
    Branch(Operand<'m>, [Label; 2]),
    Switch {
        value: Operand<'m>,
        default: Label,
        cases: Vec<(Operand<'m>, Label)>,
    },
    Unreachable,
}

pub enum Callee<'m> {
    Pointer(Space, Operand<'m>),
    Asm { template: &'m str, constraints: &'m str, has_side_effects: bool },
}

#[derive(Clone, Copy)]
pub enum Attachment {
    Loop,
    InvariantLoad,
    RequiredSize,
}

impl Attachment {
    pub const ALL: [Attachment; 3] = [Attachment::Loop, Attachment::InvariantLoad, Attachment::RequiredSize];

    pub fn name(self) -> &'static str {
        match self {
            Attachment::Loop => "llvm.loop",
            Attachment::InvariantLoad => "invariant.load",
            Attachment::RequiredSize => "reqd_work_group_size",
        }
    }
}

pub struct Tuple<'m> {
    pub is_distinct: bool,
    pub operands: Vec<Node<'m>>,
}

pub enum Node<'m> {
    /// One of [`Module::nodes`].
    Numbered(usize),
    Tuple(Vec<Node<'m>>),
    Text(&'static str),
    Constant(Operand<'m>),
}
