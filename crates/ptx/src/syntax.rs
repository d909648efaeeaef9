//! The syntax tree of a PTX module. Names are not resolved, and instructions are not checked against the ISA.

use std::ops::Index;

use warpsmith_base::Span;
use warpsmith_base::float::{Format, Rounding};

use crate::{Space, Type, Variant, Version};

/// An identifier or an opcode. Index the [`Module`] with it for its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(pub(crate) u32);

#[derive(Clone, Debug)]
pub struct Module {
    pub version: Version,
    /// The architecture, then any options, such as `debug`.
    pub target: Vec<Name>,
    pub(crate) version_span: Span,
    pub(crate) target_span: Span,
    pub address_size: u32,
    pub variables: Vec<Variable>,
    /// Declarations and definitions, in the order of the text.
    pub functions: Vec<Function>,
    pub aliases: Vec<Alias>,
    /// The number and the path of each `.file`.
    pub files: Vec<(u32, String)>,
    /// For each function, and each variable that is declared alone: the span of its name, and that of its whole text.
    pub(crate) extents: Vec<(Span, Span)>,
    pub(crate) names: Vec<Box<str>>,
}

impl Index<Name> for Module {
    type Output = str;

    fn index(&self, name: Name) -> &str {
        &self.names[name.0 as usize]
    }
}

impl Module {
    /// Such as `sm_90a`.
    pub fn target_name(&self) -> &str {
        let names = || self.target.iter().map(|name| &self[*name]);
        names().find(|name| name.starts_with("sm_") || name.starts_with("compute_")).unwrap_or(&self[self.target[0]])
    }

    pub fn variant(&self) -> Variant {
        Variant::of_name(self.target_name()).1
    }

    /// The number in its `.target`: 90 for `sm_90a`.
    pub fn sm(&self) -> u8 {
        self.target_name().trim_matches(|letter: char| !letter.is_ascii_digit()).parse().unwrap_or(0)
    }

    /// The kernels that have a body.
    pub fn kernels(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| function.is_kernel && function.body.is_some())
    }

    /// The values of a directive such as `maxntid`, if the function has it.
    pub fn directive<'a>(&self, function: &'a Function, name: &str) -> Option<&'a [u32]> {
        function.directives.iter().find(|(directive, _)| &self[*directive] == name).map(|(_, values)| &values[..])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Internal,
    Visible,
    Extern,
    Weak,
    Common,
}

#[derive(Clone, Copy, Debug)]
pub struct Alias {
    pub name: Name,
    pub target: Name,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Name,
    pub span: Span,
    pub linkage: Linkage,
    pub space: Space,
    pub ty: Type,
    /// 1, or the N of `.vN`.
    pub vector: u32,
    pub is_array: bool,
    /// In bytes; 0 for an array of unknown length.
    pub size: u64,
    pub align: u32,
    /// Whether a parameter is marked `.ptr`.
    pub is_pointer: bool,
    /// Whether the host can use its address too.
    pub is_managed: bool,
    /// The 8 of `%r<8>`, which declares `%r0` to `%r7`.
    pub numbered: Option<u32>,
    /// The first bytes of its initial value. The rest are zero.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// An address in an initialiser: `size` bytes of `(symbol + addend) >> shift` belong at `offset`.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: usize,
    pub size: usize,
    pub symbol: Name,
    pub addend: i64,
    /// A generic address, and not one in the symbol's own space.
    pub generic: bool,
    pub shift: u32,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Name,
    pub span: Span,
    pub linkage: Linkage,
    pub is_kernel: bool,
    pub results: Vec<Variable>,
    pub parameters: Vec<Variable>,
    /// Such as `.maxntid 256, 1, 1` or `.noreturn`, without the dot.
    pub directives: Vec<(Name, Vec<u32>)>,
    pub body: Option<Vec<Statement>>,
}

impl Function {
    pub fn statements(&self) -> &[Statement] {
        self.body.as_deref().unwrap_or_default()
    }

    /// The variables of the body, in all its scopes.
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.statements().iter().filter_map(|statement| match statement {
            Statement::Declare(variable) => Some(&**variable),
            _ => None,
        })
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.statements().iter().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction),
            _ => None,
        })
    }
}

/// A body is flat: a nested scope is what lies between an `Open` and its `Close`.
#[derive(Clone, Debug)]
pub enum Statement {
    Open,
    Close,
    Declare(Box<Variable>),
    Label(Name, Span),
    /// `NAME: .branchtargets` or `NAME: .calltargets`.
    Targets(Name, Vec<Name>),
    /// `NAME: .callprototype`, as a function of that name with no body.
    Prototype(Box<Function>),
    Loc(Loc),
    Instruction(Instruction),
}

/// A place in the source that the PTX was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loc {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub span: Span,
    /// An [`Operand::Name`] or an [`Operand::Not`].
    pub guard: Option<Operand>,
    /// With all its modifiers: `ld.global.f32`.
    pub opcode: Name,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// Any component is part of the name: `%tid.x`.
    Name(Name),
    /// `array+8`
    Offset(Name, i64),
    /// `array[2]`
    Element(Name, i64),
    /// `!%p`
    Not(Name),
    /// `-%r`
    Negated(Name),
    Constant(Constant),
    /// `_`
    Sink,
    /// `[%rd+8]`, with more than one part only for textures and tensors.
    Address(Vec<Operand>),
    /// `{%a, %b}`
    Vector(Vec<Operand>),
    /// `(param0, param1)`, in a call.
    List(Vec<Operand>),
    /// `%d|%p`
    Pair(Box<[Operand; 2]>),
}

impl Operand {
    /// Calls `visit` with every name in it.
    pub fn for_each_name(&self, visit: &mut impl FnMut(Name)) {
        use Operand::*;
        match self {
            Name(name) | Offset(name, _) | Element(name, _) | Not(name) | Negated(name) => visit(*name),
            Constant(_) | Sink => {}
            Address(parts) | Vector(parts) | List(parts) => parts.iter().for_each(|part| part.for_each_name(visit)),
            Pair(parts) => parts.iter().for_each(|part| part.for_each_name(visit)),
        }
    }
}

/// The value of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// `0f3F800000`, kept as bits so that a NaN stays as written.
    Single(u32),
    Double(f64),
}

impl Constant {
    /// Its bits as a value of `ty`. An integer gives its own bits, even for a float type.
    pub fn bits_as(self, ty: Type) -> u64 {
        let (format, bits) = match self {
            Constant::Signed(value) => return value as u64,
            Constant::Unsigned(value) => return value,
            Constant::Single(bits) => (Format::F32, bits.into()),
            Constant::Double(value) => (Format::F64, value.to_bits()),
        };
        let wanted = match ty {
            Type::Float(wanted) if wanted != Format::TF32 => wanted,
            _ if ty.bits() == 64 => Format::F64,
            _ => Format::F32,
        };
        if wanted == format { bits } else { format.convert(bits, wanted, Rounding::NearestEven) }
    }
}
