//! What a module names: functions with their signatures, and variables with their initialisers.

use cranelift_entity::entity_impl;
use warpsmith_base::Span;

use crate::{Align, Space, Type};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(u32);
entity_impl!(SymbolId, "symbol");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SignatureId(u32);
entity_impl!(SignatureId, "signature");

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: Box<str>,
    pub linkage: Linkage,
    /// It stays, though nothing in the module may use it.
    pub retained: bool,
    pub span: Span,
    pub kind: SymbolKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    /// Another module's definition may take its place.
    Weak,
    /// Another module may have an equivalent definition.
    WeakEquivalent,
    /// Every module that needs it has an equivalent definition, so it may be dropped where unused.
    Duplicated,
    Internal,
}

#[derive(Clone, Debug)]
pub enum SymbolKind {
    Function(FunctionInfo),
    Variable(Variable),
    /// Another name for an address this many bytes into a symbol.
    Alias(SymbolId, i64),
}

impl SymbolKind {
    /// Renames the symbols that an initialiser or an alias refers to.
    pub fn map_references(&mut self, rename: impl Fn(SymbolId) -> SymbolId) {
        match self {
            SymbolKind::Function(_) => {}
            SymbolKind::Alias(target, _) => *target = rename(*target),
            SymbolKind::Variable(variable) => {
                let relocations = variable.initializer.iter_mut().flat_map(|initializer| &mut initializer.relocations);
                relocations.for_each(|relocation| relocation.symbol = rename(relocation.symbol));
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub signature: SignatureId,
    pub is_kernel: bool,
    pub inlining: Inlining,
    pub never_returns: bool,
    /// It is seldom called.
    pub is_cold: bool,
    /// Subnormal `f32` values may be flushed to zero.
    pub flushes_subnormals: bool,
    pub bounds: LaunchBounds,
    pub source: Option<Box<KernelSource>>,
}

impl FunctionInfo {
    pub fn new(signature: SignatureId) -> FunctionInfo {
        FunctionInfo {
            signature,
            is_kernel: false,
            inlining: Inlining::Unspecified,
            never_returns: false,
            is_cold: false,
            flushes_subnormals: false,
            bounds: LaunchBounds::default(),
            source: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    Unspecified,
    Always,
    Never,
}

/// What a kernel demands of its launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchBounds {
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
    pub cluster: Option<[u32; 3]>,
    pub min_blocks: Option<u32>,
    pub max_registers: Option<u32>,
    pub max_cluster_blocks: Option<u32>,
    pub blocks_are_clusters: bool,
    /// No block at the edge of the grid is smaller than the others, as OpenCL would allow.
    pub has_whole_blocks: bool,
}

/// What an OpenCL runtime wants to know of a kernel's source.
#[derive(Clone, Debug, Default)]
pub struct KernelSource {
    /// In the order of the parameters.
    pub arguments: Vec<ArgumentSource>,
    pub block_size_hint: Option<[u32; 3]>,
}

/// Each is spelt as in OpenCL C, and is empty if it is not known.
#[derive(Clone, Debug, Default)]
pub struct ArgumentSource {
    pub name: String,
    pub type_name: String,
    /// What `type_name` stands for, if that is a typedef.
    pub base_type: String,
    /// Of an image or a pipe.
    pub access: String,
    /// Any of `const`, `restrict`, `volatile` and `pipe`.
    pub qualifiers: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// Of a variadic function, the fixed ones.
    pub params: Vec<Param>,
    /// Its type is void where there is none.
    pub result: Param,
    pub variadic: bool,
}

impl Signature {
    /// Whether the two differ at most in their attributes.
    pub fn has_same_types(&self, other: &Signature) -> bool {
        (self.result.ty, self.variadic) == (other.result.ty, other.variadic)
            && self.params.iter().map(|param| param.ty).eq(other.params.iter().map(|param| param.ty))
    }

    /// How a call that states this signature passes its arguments to a function of the same types. A call need not
    /// repeat the callee's attributes, but it knows best how its own pointers are aligned.
    pub fn params_for<'a>(&'a self, callee: &'a Signature) -> impl Iterator<Item = Param> + 'a {
        self.params.iter().zip(&callee.params).map(|(stated, own)| Param {
            extension: if stated.extension == Extension::Sign { Extension::Sign } else { own.extension },
            align: if stated.by_value.is_some() { stated.align } else { own.align },
            ..*own
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Param {
    pub ty: Type,
    pub extension: Extension,
    pub by_value: Option<ByValue>,
    /// The alignment of what a pointer points to. Where that is passed by value, it is the original's.
    pub align: Align,
    /// The alignment at which an aggregate or a vector is passed, if it is not its type's.
    pub passed_align: Option<Align>,
    /// While the function runs, what is accessed through this pointer is changed through no other.
    pub no_alias: bool,
    /// The function does not write through this pointer.
    pub read_only: bool,
}

impl Param {
    pub fn new(ty: Type) -> Param {
        Param { ty, ..Param::default() }
    }

    /// The alignment of what the pointer points to inside the function.
    pub fn align_in_callee(&self) -> Align {
        self.by_value.map_or(self.align, |by_value| by_value.align)
    }
}

/// How a narrow integer fills the register that it is passed in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extension {
    #[default]
    Zero,
    Sign,
}

/// The callee gets a copy of what the pointer points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ByValue {
    pub size: u64,
    /// That of the copy.
    pub align: Align,
    /// Nobody writes to it, so all threads of a kernel may share one copy.
    pub grid_constant: bool,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub space: Space,
    pub size: u64,
    pub align: Align,
    pub is_constant: bool,
    /// The host may overwrite the initialiser before a launch.
    pub externally_initialized: bool,
    pub role: VariableRole,
    /// `None` for a declaration.
    pub initializer: Option<Initializer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableRole {
    Data,
    Managed,
    Texture,
    Surface,
    Sampler,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Initializer {
    /// The rest, up to the variable's size, is zero.
    pub bytes: Vec<u8>,
    /// In order of offset. The bytes under them are zero.
    pub relocations: Vec<Relocation>,
}

/// An address inside an initialiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u64,
    pub symbol: SymbolId,
    pub addend: i64,
    /// The pointer that is stored: generic, or of the symbol's own address space.
    pub ty: Type,
    /// How many of its low bytes are stored.
    pub size: u64,
}
