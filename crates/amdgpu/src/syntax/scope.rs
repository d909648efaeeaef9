//! The symbols of one source, and the expressions that wait for them.

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result, Span};

use super::Value;
use super::expression::{Node, Term};
use crate::object::{Binding, SymbolKind, Visibility};
use crate::target::TargetId;
use crate::text::lossy;

/// The parts of `s_version`'s operand, which every source can use as symbols.
pub const VERSION_NAMES: [(&str, u16); 7] = [
    ("UC_VERSION_GFX7", 0),
    ("UC_VERSION_GFX10", 4),
    ("UC_VERSION_GFX11", 6),
    ("UC_VERSION_GFX12", 9),
    ("UC_VERSION_W64_BIT", 0x2000),
    ("UC_VERSION_W32_BIT", 0x4000),
    ("UC_VERSION_MDP_BIT", 0x8000),
];

/// Setting this symbol to 32 or 64 chooses the wave size of what follows. To llvm-mc it is a symbol like any other.
pub const WAVE_SIZE: &str = ".Lwavefront_size";

/// `dis` sets this symbol to the checksum of the code that the debug sections describe.
pub const DEBUG_CHECKSUM: &str = ".Ldebug_checksum";

/// In the order of `NextFree`.
const NEXT_FREE_NAMES: [&str; 2] = [".amdgcn.next_free_vgpr", ".amdgcn.next_free_sgpr"];
const GENERATION_NAMES: [&str; 3] =
    [".amdgcn.gfx_generation_number", ".amdgcn.gfx_generation_minor", ".amdgcn.gfx_generation_stepping"];

/// Whether the name has a meaning before any source gives it one.
pub fn is_reserved(name: &[u8]) -> bool {
    let groups: [&[&str]; 4] =
        [&[".", WAVE_SIZE, DEBUG_CHECKSUM], &NEXT_FREE_NAMES, &GENERATION_NAMES, &VERSION_NAMES.map(|it| it.0)];
    groups.into_iter().flatten().any(|reserved| reserved.as_bytes() == name)
}

/// The symbols that stay past every register that an instruction has named. They are the first of a scope.
#[derive(Clone, Copy)]
pub enum NextFree {
    Vector,
    Scalar,
}

/// A position in a section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SectionOffset {
    pub section: u32,
    pub offset: u64,
}

impl SectionOffset {
    pub fn moved(self, distance: i64) -> SectionOffset {
        SectionOffset { offset: self.offset.wrapping_add_signed(distance), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SymbolId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Undefined,
    Label(SectionOffset),
    /// The name of a section, which stands for its start unless a symbol takes that name.
    Section(u32),
    Variable(Term),
    /// Space that the linker finds, in ordinary memory or in the LDS.
    Common {
        align: u64,
        lds: bool,
    },
}

pub struct Symbol {
    pub name: Box<[u8]>,
    pub definition: Definition,
    /// Where it was defined, or else first used.
    pub span: Span,
    pub binding: Option<Binding>,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub size: Option<(Term, Span)>,
    /// Its name in the object, if `.rename` gave it another.
    pub renamed: Option<Box<[u8]>>,
    /// Never written to the object: predefined, a numbered label, or an earlier value of a variable.
    pub is_internal: bool,
    /// Whether an expression used it before it had a value, and so stands for its first.
    pub(super) is_awaited: bool,
    /// Of a variable that has been evaluated and cannot change any more: its value, and where that lies.
    pub(super) known: Option<Value>,
    pub(super) place: Option<SectionOffset>,
}

pub struct Scope {
    pub target: TargetId,
    pub symbols: Vec<Symbol>,
    /// The value of `.`.
    pub here: SectionOffset,
    names: FxHashMap<Box<[u8]>, SymbolId>,
    /// How many times each label such as `1:` has been defined.
    numbered: FxHashMap<u64, u32>,
    pub(super) nodes: Vec<Node>,
}

impl Scope {
    pub fn new(target: TargetId) -> Scope {
        let (names, numbered) = Default::default();
        let mut scope =
            Scope { target, symbols: Vec::new(), here: SectionOffset::default(), names, numbered, nodes: Vec::new() };
        NEXT_FREE_NAMES.iter().for_each(|name| scope.predefine(name, 0));
        VERSION_NAMES.iter().for_each(|(name, value)| scope.predefine(name, (*value).into()));
        for (name, number) in GENERATION_NAMES.into_iter().zip(target.processor.version()) {
            scope.predefine(name, number.into());
        }
        scope
    }

    fn predefine(&mut self, name: &str, value: i64) {
        let id = self.intern(name.as_bytes(), Span::default());
        self[id].definition = Definition::Variable(Term::Constant(value));
        self[id].is_internal = true;
    }

    #[inline]
    pub fn raise(&mut self, symbol: NextFree, least: i64) {
        if let Definition::Variable(Term::Constant(next)) = &mut self.symbols[symbol as usize].definition {
            *next = least.max(*next);
        }
    }

    pub fn find(&self, name: &[u8]) -> Option<SymbolId> {
        self.names.get(name).copied()
    }

    pub fn intern(&mut self, name: &[u8], span: Span) -> SymbolId {
        self.find(name).unwrap_or_else(|| self.add(name, span))
    }

    fn add(&mut self, name: &[u8], span: Span) -> SymbolId {
        let id = SymbolId(self.symbols.len() as u32);
        self.symbols.push(Symbol {
            name: name.into(),
            definition: Definition::Undefined,
            span,
            binding: None,
            visibility: Visibility::Default,
            kind: SymbolKind::NONE,
            size: None,
            renamed: None,
            is_internal: false,
            is_awaited: false,
            known: None,
            place: None,
        });
        self.names.insert(name.into(), id);
        id
    }

    /// Gives a symbol its meaning. Only a variable can be given another.
    pub fn define(&mut self, name: &[u8], definition: Definition, span: Span) -> Result<SymbolId> {
        let mut id = self.intern(name, span);
        match (self[id].definition, definition) {
            (Definition::Undefined | Definition::Section(_), _) => {}
            (Definition::Variable(Term::Constant(_)), Definition::Variable(_)) if !self[id].is_awaited => {}
            // What was written before refers to the old value, which lives on under no name.
            (Definition::Variable(_), Definition::Variable(_)) => {
                let old = id;
                let new = self.add(name, span);
                self[old].is_internal = true;
                (self[new].binding, self[new].visibility) = (self[old].binding.take(), self[old].visibility);
                id = new;
            }
            _ if self[id].is_internal && is_reserved(name) => {
                return Err(Diagnostic::at(span, format!("`{}` is predefined by the assembler", lossy(name))));
            }
            _ => {
                let error = Diagnostic::at(span, format!("`{}` is already defined", lossy(name)));
                return Err(error.with_related(self[id].span, "the earlier definition"));
            }
        }
        let symbol = &mut self[id];
        (symbol.definition, symbol.span, symbol.is_internal) = (definition, span, false);
        Ok(id)
    }

    /// The label `number:` that was defined last, or the next.
    pub(super) fn numbered_label(&mut self, number: u64, next: bool, span: Span) -> SymbolId {
        let instance = self.numbered.get(&number).copied().unwrap_or(0) + u32::from(next);
        // No name that is written can hold a NUL.
        let id = self.intern(format!("{number}\0{instance}").as_bytes(), span);
        self[id].is_internal = true;
        id
    }

    pub fn define_numbered(&mut self, number: u64, span: Span) {
        let id = self.numbered_label(number, true, span);
        self[id].definition = Definition::Label(self.here);
        *self.numbered.entry(number).or_default() += 1;
    }
}

impl Symbol {
    /// Whether it is left out of the object unless a relocation or a directive asks for it.
    pub fn is_temporary(&self) -> bool {
        self.is_internal || self.name.starts_with(b".L") && self.binding.is_none()
    }

    pub fn is_exported(&self) -> bool {
        self.binding.is_some_and(|binding| binding != Binding::Local)
    }

    /// Its name as the user wrote it.
    pub fn shown(&self) -> String {
        lossy(self.name.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
    }
}

impl std::ops::Index<SymbolId> for Scope {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.0 as usize]
    }
}

impl std::ops::IndexMut<SymbolId> for Scope {
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.symbols[id.0 as usize]
    }
}
