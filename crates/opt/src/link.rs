//! Linking one module into another.

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    Context, DebugLine, EntityRef, Linkage, Loc, Location, Module, Op, PrimaryMap, Signature, SignatureId, Symbol,
    SymbolId, SymbolKind, Type,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// All that it exports is kept, and no symbol may be defined twice.
    Peer,
    /// It only fills in what is missing, and none of it is exported.
    Library,
}

type Names = FxHashMap<Box<str>, SymbolId>;

/// A module that takes in others, one after another.
pub struct Linker<'m> {
    module: &'m mut Module,
    /// Filled when the first is added, and then kept, so that many small modules link in linear time.
    by_name: Option<Names>,
}

impl<'m> Linker<'m> {
    pub fn new(module: &'m mut Module) -> Self {
        Linker { module, by_name: None }
    }

    pub fn add(&mut self, other: Module, role: Role) -> Result<()> {
        let symbols = self.module.context.symbols.iter();
        let by_name = self.by_name.get_or_insert_with(|| symbols.map(|(id, data)| (data.name.clone(), id)).collect());
        link(self.module, by_name, other, role)
    }
}

/// What becomes of a symbol of the module that is added.
#[derive(Clone, Copy)]
struct Fate {
    symbol: SymbolId,
    /// Whether its own contents count.
    takes_over: bool,
}

fn link(module: &mut Module, by_name: &mut Names, mut other: Module, role: Role) -> Result<()> {
    let ours = &mut module.context;
    let theirs = &mut other.context;
    let translate_type = ours.types.import(&theirs.types)?;
    let signatures = theirs.signatures.values_mut().map(|signature| {
        signature
            .params
            .iter_mut()
            .chain([&mut signature.result])
            .for_each(|param| param.ty = translate_type(param.ty));
        ours.signature(signature)
    });
    let signatures: PrimaryMap<SignatureId, _> = signatures.collect();
    let intrinsics: Vec<_> =
        theirs.intrinsics.values().map(|intrinsic| ours.intrinsic(&intrinsic.name, intrinsic.range)).collect();
    let asms: Vec<_> = theirs.asms.values().map(|asm| ours.asms.push(asm.clone())).collect();
    let first_loc = ours.locations.values().len();
    merge_tables(ours, theirs, role);

    let fates = merge_symbols(module, by_name, &other, role)?;
    let mut results_differ = false;
    for (old, mut symbol) in std::mem::take(&mut other.context.symbols) {
        let Fate { symbol: new, takes_over } = fates[old];
        if let (SymbolKind::Function(theirs), Some(ours)) = (&symbol.kind, module.context.function(new)) {
            let result = |signature| module.context.signatures[signature].result.ty;
            results_differ |= result(signatures[theirs.signature]) != result(ours.signature);
        }
        if !takes_over {
            module.context.symbols[new].retained |= symbol.retained && role == Role::Peer;
            continue;
        }
        symbol.kind.map_references(|target| fates[target].symbol);
        if let SymbolKind::Function(info) = &mut symbol.kind {
            info.signature = signatures[info.signature];
            info.is_kernel &= role == Role::Peer;
        }
        let slot = &mut module.context.symbols[new];
        *slot = Symbol { name: std::mem::take(&mut slot.name), ..symbol };
        module.bodies[new] = other.bodies[old].take().map(|mut body| {
            body.translate(
                |loc| Loc::new(first_loc + loc.index()),
                |op, ty| {
                    let op = match op {
                        Op::Symbol(symbol) => Op::Symbol(fates[symbol].symbol),
                        Op::Call(signature) => Op::Call(signatures[signature]),
                        Op::Intrinsic(id, effects) => Op::Intrinsic(intrinsics[id.index()], effects),
                        Op::Asm(id, effects) => Op::Asm(asms[id.index()], effects),
                        same => same,
                    };
                    (op, translate_type(ty))
                },
            );
            body
        });
        if role == Role::Library && module.is_defined(new) {
            let symbol = &mut module.context.symbols[new];
            (symbol.linkage, symbol.retained) = (Linkage::Internal, false);
        }
    }
    if results_differ {
        drop_missing_results(module);
    }
    Ok(())
}

/// Numba declares a C function that returns nothing as one that returns a pointer, and ignores that. LLVM lets it.
fn drop_missing_results(Module { context, bodies }: &mut Module) {
    for function in bodies.values_mut().flatten() {
        for block in function.blocks.keys() {
            for position in 0..function[block].insts.len() {
                let call = function[block].insts[position];
                let inst = function[call];
                let (Op::Call(stated), Some(callee)) = (inst.op, function.callee(call)) else { continue };
                let Some(own) = context.function(callee).map(|info| &context.signatures[info.signature]) else {
                    continue;
                };
                if inst.ty == Type::VOID || own.result.ty != Type::VOID {
                    continue;
                }
                let signature = Signature { result: own.result, ..context.signatures[stated].clone() };
                let args = function.copy_args(call);
                let op = Op::Call(context.signature(&signature));
                function[block].insts[position] = function.create(op, Type::VOID, &args, inst.flags, inst.loc);
                let undefined = function.undef(inst.ty);
                function.replace(call, undefined);
            }
        }
        function.resolve_aliases();
    }
}

fn merge_tables(ours: &mut Context, theirs: &mut Context, role: Role) {
    let first_file = ours.files.len() as u32;
    let first_line = ours.lines.len() as u32 - 1;
    let first_function = ours.source_functions.len() as u32;
    let renumbered = |line| if line == 0 { 0 } else { line + first_line };
    ours.files.append(&mut theirs.files);
    ours.source_functions.append(&mut theirs.source_functions);
    ours.lines.extend(theirs.lines[1..].iter().map(|&line| DebugLine {
        file: line.file + first_file,
        function: line.function + first_function,
        inlined_at: renumbered(line.inlined_at),
        ..line
    }));
    for &Location { span, line } in theirs.locations.values() {
        ours.locations.push(Location { span, line: renumbered(line) });
    }
    ours.module_asm.push_str(&theirs.module_asm);
    if role == Role::Peer {
        ours.cpu = ours.cpu.take().or(theirs.cpu.take());
        ours.features = ours.features.take().or(theirs.features.take());
        ours.code_object_version = ours.code_object_version.or(theirs.code_object_version);
        ours.opencl_version = ours.opencl_version.or(theirs.opencl_version);
        ours.nvvm_ir_versions.append(&mut theirs.nvvm_ir_versions);
        ours.reflect_ftz |= theirs.reflect_ftz;
        ours.reflect_precise_sqrt = ours.reflect_precise_sqrt.max(theirs.reflect_precise_sqrt);
    }
}

fn merge_symbols(
    module: &mut Module,
    by_name: &mut Names,
    other: &Module,
    role: Role,
) -> Result<PrimaryMap<SymbolId, Fate>> {
    let mut merged = PrimaryMap::new();
    for (old, theirs) in &other.context.symbols {
        let rival = by_name.get(&theirs.name).copied();
        let is_internal = |symbol: &Symbol| symbol.linkage == Linkage::Internal;
        if let Some(ours) = rival.filter(|&ours| !is_internal(theirs) && !is_internal(&module.context.symbols[ours])) {
            merged.push(Fate { symbol: ours, takes_over: takes_over(module, ours, other, old, role)? });
            continue;
        }
        let stand_in = Symbol { name: theirs.name.clone(), kind: SymbolKind::Alias(old, 0), ..*theirs };
        let new = module.context.symbols.push(stand_in);
        merged.push(Fate { symbol: new, takes_over: true });
        let named = rival.filter(|_| is_internal(theirs)).unwrap_or(new);
        by_name.insert(theirs.name.clone(), named);
        // Of two that clash, an internal one gives way.
        if let Some(renamed) = rival.map(|ours| if named == ours { new } else { ours }) {
            let mut names = (new.index()..).map(|number| format!("{}.{number}", theirs.name).into_boxed_str());
            let name = names.find(|name| !by_name.contains_key(name)).unwrap_or_default();
            by_name.insert(name.clone(), renamed);
            module.context.symbols[renamed].name = name;
        }
    }
    Ok(merged)
}

fn takes_over(module: &Module, ours: SymbolId, other: &Module, theirs: SymbolId, role: Role) -> Result<bool> {
    let first = &module.context.symbols[ours];
    let second = &other.context.symbols[theirs];
    let clash = |why: &str| {
        Diagnostic::at(second.span, format!("`{}` {why}", second.name)).with_related(first.span, "the other is here")
    };
    let space = |symbol: &Symbol| match &symbol.kind {
        SymbolKind::Function(_) => Some(None),
        SymbolKind::Variable(variable) => Some(Some(variable.space)),
        SymbolKind::Alias(..) => None,
    };
    if space(first).zip(space(second)).is_some_and(|(first, second)| first != second) {
        return Err(clash("is a different kind of symbol in another input"));
    }
    let strength = |module: &Module, symbol: SymbolId| match module.context.symbols[symbol].linkage {
        _ if !module.is_defined(symbol) => 0,
        Linkage::Duplicated => 1,
        Linkage::Weak | Linkage::WeakEquivalent => 2,
        Linkage::External | Linkage::Internal => 3,
    };
    match (strength(module, ours), strength(other, theirs)) {
        (1.., _) if role == Role::Library => Ok(false),
        (3, 3) => Err(clash("is defined twice")),
        (ours, theirs) => Ok(theirs > ours),
    }
}
