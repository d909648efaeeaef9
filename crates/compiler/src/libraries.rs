//! Filling in what a module lacks from libraries, and from libdevice.

use std::collections::BTreeSet;

use warpsmith_base::{Diagnostic, Result, SourceId, Sources, nearest};
use warpsmith_ir::{EntitySet, Linkage, Module, SymbolId, Target, Vendor};
use warpsmith_opt::{Linker, Role};

use crate::format::Format;
use crate::{read, toolkit};

const LIBDEVICE_PREFIX: &str = "__nv_";

type Names = BTreeSet<Box<str>>;

struct Library {
    source: SourceId,
    /// Text cannot be read in parts, so it is read once.
    whole: Option<Module>,
}

/// The module with all that it needs of the libraries, and with no use of an alias left.
pub(crate) fn complete(sources: &mut Sources, mut module: Module, libraries: &[SourceId]) -> Result<Module> {
    libraries.iter().for_each(|&id| read::mark_if_binary(sources, id));
    call_math_library(&mut module);
    link(sources, &mut module, libraries)?;
    warpsmith_opt::resolve_symbol_aliases(&mut module)?;
    warpsmith_nvptx::define_aliases(&mut module);
    warpsmith_nvptx::separate_called_kernels(&mut module);
    Ok(module)
}

fn call_math_library(module: &mut Module) {
    if module.context.target().vendor == Vendor::Nvidia {
        warpsmith_nvptx::call_math_library(module);
    }
}

/// The first library that defines a name supplies it. libdevice comes last, and is looked for only if it is needed.
fn link(sources: &mut Sources, module: &mut Module, given: &[SourceId]) -> Result<()> {
    let mut wanted = lacking(module);
    let mut libraries: Vec<_> = given.iter().map(|&source| Library { source, whole: None }).collect();
    let mut supplied = supply(sources, module.context.target(), &mut libraries, &mut wanted)?;
    let mut libdevice = None;
    if needs_libdevice(module, supplied.as_ref(), &wanted) {
        let found = libdevice.insert(toolkit::libdevice().and_then(|path| read::open(sources, &path)));
        if let Ok(source) = *found {
            libraries.push(Library { source, whole: None });
            supplied = supply(sources, module.context.target(), &mut libraries, &mut wanted)?;
        }
    }
    let is_incomplete = needs_libdevice(module, supplied.as_ref(), &wanted);
    if let Some(supplied) = supplied {
        Linker::new(module).add(supplied, Role::Library)?;
    }
    match libdevice.filter(|_| is_incomplete) {
        Some(libdevice) => refuse_missing_maths(sources, module, libdevice),
        None => Ok(()),
    }
}

/// The names that a module uses and does not define.
fn lacking(module: &Module) -> Names {
    let is_lacking = |symbol: SymbolId| !module.is_defined(symbol) && !is_answered_by_compiler(module, symbol);
    let mut used = EntitySet::new();
    for symbol in module.context.symbols.keys() {
        match &module.bodies[symbol] {
            Some(body) => body.symbols().for_each(|(named, _)| _ = used.insert(named)),
            None => warpsmith_opt::for_each_reference(module, symbol, |named| _ = used.insert(named)),
        }
    }
    let lacking = module.context.symbols.iter().filter(|&(symbol, _)| used.contains(symbol) && is_lacking(symbol));
    lacking.map(|(_, data)| data.name.clone()).collect()
}

pub(crate) fn is_answered_by_compiler(module: &Module, symbol: SymbolId) -> bool {
    let name = &module.context.symbols[symbol].name;
    name.starts_with("llvm.") || (module.context.target().has_intrinsic)(name)
}

fn needs_libdevice(module: &Module, supplied: Option<&Module>, wanted: &Names) -> bool {
    let mut missing: BTreeSet<_> = wanted.iter().filter(|name| name.starts_with(LIBDEVICE_PREFIX)).collect();
    for definer in [module].into_iter().chain(supplied) {
        for (_, data) in definer.context.symbols.iter().filter(|&(symbol, _)| definer.is_defined(symbol)) {
            missing.remove(&data.name);
        }
    }
    !missing.is_empty()
}

/// One module of all that the libraries have of `wanted`, which grows by what they need from each other.
fn supply(
    sources: &Sources,
    target: &'static Target,
    libraries: &mut [Library],
    wanted: &mut Names,
) -> Result<Option<Module>> {
    while !wanted.is_empty() {
        let mut merged = None;
        for library in libraries.iter_mut() {
            let part = library.part(sources, target, wanted)?;
            match &mut merged {
                Some(merged) => Linker::new(merged).add(part, Role::Peer)?,
                None => merged = Some(part),
            }
        }
        let Some(mut merged) = merged else { break };
        call_math_library(&mut merged);
        let known = wanted.len();
        wanted.extend(lacking(&merged));
        if wanted.len() == known {
            return Ok(Some(merged));
        }
    }
    Ok(None)
}

impl Library {
    /// What it exports is weak, so that an earlier library's definition stands.
    fn part(&mut self, sources: &Sources, target: &'static Target, wanted: &Names) -> Result<Module> {
        let source = sources.get(self.source);
        let mut part = match (&self.whole, Format::of(source)) {
            (Some(whole), _) => whole.clone(),
            (None, Format::LlvmBitcode) => {
                let part = warpsmith_llvm::read_bitcode_library(source, target, |name| wanted.contains(name))?;
                warpsmith_ir::verify(&part).map(|()| part)?
            }
            (None, _) => self.whole.insert(read::read(source, target)?).clone(),
        };
        for symbol in part.context.symbols.values_mut().filter(|symbol| symbol.linkage != Linkage::Internal) {
            symbol.linkage = Linkage::Weak;
        }
        Ok(part)
    }
}

/// A call that nothing leads to is no fault.
fn refuse_missing_maths(sources: &Sources, module: &mut Module, libdevice: Result<SourceId>) -> Result<()> {
    warpsmith_opt::remove_dead_symbols(module);
    let mut symbols = module.context.symbols.iter();
    let Some((_, missing)) =
        symbols.find(|(id, data)| data.name.starts_with(LIBDEVICE_PREFIX) && !module.is_defined(*id))
    else {
        return Ok(());
    };
    let source = match libdevice {
        Ok(id) => sources.get(id),
        Err(why) => {
            let fault = Diagnostic::at(missing.span, format!("`{}` is needed, but {why}", missing.name));
            return Err(why.help().iter().fold(fault, Diagnostic::with_help));
        }
    };
    let fault =
        Diagnostic::at(missing.span, format!("`{}` is not defined, nor is it in {}", missing.name, source.name));
    let fault = fault.with_suggestion(nearest(&missing.name, warpsmith_llvm::bitcode_symbols(source.bytes)));
    Err(fault.with_help("a newer toolkit may have it: set CUDA_PATH, or name a library that defines it with `--link`"))
}
