//! A module: its symbols, and the tables that instructions refer to.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use warpsmith_base::Span;

use crate::{
    DebugLine, Function, FunctionInfo, Loc, Locations, Primitive, Signature, SignatureId, Symbol, SymbolId, SymbolKind,
    Target, Types, Variable,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IntrinsicId(u32);
entity_impl!(IntrinsicId, "intrinsic");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AsmId(u32);
entity_impl!(AsmId, "asm");

/// The bodies stand apart from the rest, so that passes can change several at once while they all read the context.
#[derive(Clone, Debug)]
pub struct Module {
    pub context: Context,
    pub bodies: SecondaryMap<SymbolId, Option<Function>>,
}

/// All of a module but the bodies of its functions.
#[derive(Clone, Debug)]
pub struct Context {
    pub types: Types,
    pub symbols: PrimaryMap<SymbolId, Symbol>,
    pub signatures: PrimaryMap<SignatureId, Signature>,
    pub intrinsics: PrimaryMap<IntrinsicId, Intrinsic>,
    pub asms: PrimaryMap<AsmId, Asm>,
    pub locations: Locations,
    /// The line table. Entry 0 stands for no line.
    pub lines: Vec<DebugLine>,
    /// The files that `lines` refers to.
    pub files: Vec<String>,
    /// The names of the source's functions that `lines` refers to. Entry 0 stands for an unknown one.
    pub source_functions: Vec<Box<str>>,
    /// Assembly text at module level.
    pub module_asm: String,
    /// The processor and features that the producer had in mind, in its own spelling.
    pub cpu: Option<String>,
    pub features: Option<String>,
    /// Whether library code should take its variants that flush subnormal floats to zero.
    pub reflect_ftz: bool,
    /// Whether library code should take its correctly rounded square root, if the module says.
    pub reflect_precise_sqrt: Option<bool>,
    /// The major and minor number of each `!nvvmir.version`.
    pub nvvm_ir_versions: Vec<[u64; 2]>,
    /// That of AMD's code objects which the module's code counts on.
    pub code_object_version: Option<u8>,
    /// The major and minor number.
    pub opencl_version: Option<[u64; 2]>,
    known_signatures: FxHashMap<Signature, SignatureId>,
    known_intrinsics: FxHashMap<Box<str>, IntrinsicId>,
    known_files: FxHashMap<String, u32>,
}

/// An operation of the target that the IR knows by its name, its effects and these facts.
#[derive(Clone, Debug)]
pub struct Intrinsic {
    /// The full name, as LLVM 22 would call it.
    pub name: Box<str>,
    /// The lowest and the highest unsigned value of its result.
    pub range: Option<(u64, u64)>,
    pub primitive: Option<Primitive>,
}

/// Inline assembly, with LLVM's `$N` placeholders and constraint string.
#[derive(Clone, Debug)]
pub struct Asm {
    pub template: Box<str>,
    pub constraints: Box<str>,
}

impl Context {
    pub fn new(target: &'static Target) -> Context {
        Context {
            types: Types::new(target),
            symbols: PrimaryMap::new(),
            signatures: PrimaryMap::new(),
            intrinsics: PrimaryMap::new(),
            asms: PrimaryMap::new(),
            locations: Locations::default(),
            lines: vec![DebugLine::default()],
            files: Vec::new(),
            source_functions: vec![Box::default()],
            module_asm: String::new(),
            cpu: None,
            features: None,
            reflect_ftz: false,
            reflect_precise_sqrt: None,
            nvvm_ir_versions: Vec::new(),
            code_object_version: None,
            opencl_version: None,
            known_signatures: FxHashMap::default(),
            known_intrinsics: FxHashMap::default(),
            known_files: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn target(&self) -> &'static Target {
        self.types.target
    }

    pub fn signature(&mut self, signature: &Signature) -> SignatureId {
        if let Some(&known) = self.known_signatures.get(signature) {
            return known;
        }
        let id = self.signatures.push(signature.clone());
        self.known_signatures.insert(signature.clone(), id);
        id
    }

    /// The id of the intrinsic of this name, which is declared on first use.
    pub fn intrinsic(&mut self, name: &str, range: Option<(u64, u64)>) -> IntrinsicId {
        if let Some(&known) = self.known_intrinsics.get(name) {
            return known;
        }
        let primitive = self.target().primitive_named(name);
        let id = self.intrinsics.push(Intrinsic { name: name.into(), range, primitive });
        self.known_intrinsics.insert(name.into(), id);
        id
    }

    /// The place of a path in `files`.
    pub fn file(&mut self, path: String) -> u32 {
        *self.known_files.entry(path).or_insert_with_key(|path| {
            self.files.push(path.clone());
            self.files.len() as u32 - 1
        })
    }

    pub fn span(&self, loc: Loc) -> Span {
        self.locations[loc].span
    }

    /// The line of an instruction, then that of the call from which it was inlined, and so on outwards.
    pub fn inlined_lines(&self, loc: Loc) -> impl Iterator<Item = DebugLine> {
        let line = |index: u32| Some(self.lines[index as usize]).filter(|_| index != 0);
        let as_read = move |loc| std::iter::successors(line(self.locations[loc].line), move |it| line(it.inlined_at));
        self.locations.origins(loc).flat_map(as_read)
    }

    pub fn function(&self, symbol: SymbolId) -> Option<&FunctionInfo> {
        if let SymbolKind::Function(info) = &self.symbols[symbol].kind { Some(info) } else { None }
    }

    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut FunctionInfo> {
        self.symbols
            .values_mut()
            .filter_map(|symbol| if let SymbolKind::Function(info) = &mut symbol.kind { Some(info) } else { None })
    }

    pub fn variable(&self, symbol: SymbolId) -> Option<&Variable> {
        if let SymbolKind::Variable(variable) = &self.symbols[symbol].kind { Some(variable) } else { None }
    }
}

impl Module {
    pub fn new(target: &'static Target) -> Module {
        Module { context: Context::new(target), bodies: SecondaryMap::new() }
    }

    /// The functions that have a body.
    pub fn definitions(&self) -> impl Iterator<Item = (SymbolId, &FunctionInfo, &Function)> {
        self.bodies.iter().filter_map(|(symbol, body)| {
            let body = body.as_ref()?;
            Some((symbol, self.context.function(symbol)?, body))
        })
    }

    pub fn is_defined(&self, symbol: SymbolId) -> bool {
        match &self.context.symbols[symbol].kind {
            SymbolKind::Function(_) => self.bodies[symbol].is_some(),
            SymbolKind::Variable(variable) => variable.initializer.is_some(),
            SymbolKind::Alias(..) => true,
        }
    }
}
