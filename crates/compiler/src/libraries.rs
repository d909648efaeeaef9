//! Filling in what a module lacks from libraries, and from its vendor's.

use std::collections::BTreeSet;
use std::path::PathBuf;

use warpsmith_base::{Diagnostic, Result, SourceId, Sources, nearest};
use warpsmith_ir::{EntitySet, Linkage, Module, SymbolId, Vendor};
use warpsmith_opt::{Linker, Role};

use crate::amd::rocm;
use crate::format::Format;
use crate::maths::call_math_library;
use crate::{AmdOptions, exports, read, toolkit};

type Names = BTreeSet<Box<str>>;

/// A library that is found without being named, and is looked for only if it is needed.
struct VendorLibrary {
    /// How the names in it start.
    prefixes: &'static [&'static str],
    find: fn() -> Result<PathBuf>,
    /// What to do if it lacks such a name. With none, that is no fault, for others may define the name.
    if_lacking: Option<&'static str>,
}

const NEWER_TOOLKIT: &str =
    "a newer toolkit may have it: set CUDA_PATH, or name a library that defines it with `--link`";
const NEWER_ROCM: &str = "a newer ROCm may have it: set ROCM_PATH, or name a library that defines it with `--link`";

const OF_NVIDIA: [VendorLibrary; 1] =
    [VendorLibrary { prefixes: &["__nv_"], find: toolkit::libdevice, if_lacking: Some(NEWER_TOOLKIT) }];

/// The first is only for OpenCL.
const OF_AMD: [VendorLibrary; 3] = [
    VendorLibrary {
        prefixes: &[
            "_Z",
            "__to_",
            "__translate_sampler",
            "__read_pipe",
            "__write_pipe",
            "__reserve_",
            "__commit_",
            "__get_pipe_",
            "__get_kernel_",
            "__enqueue_",
            "__work_group_",
            "__sub_group_",
        ],
        find: || rocm::library("opencl.bc"),
        if_lacking: None,
    },
    VendorLibrary {
        prefixes: &["__ocml_", "__ocmlpriv_"],
        find: || rocm::library("ocml.bc"),
        if_lacking: Some(NEWER_ROCM),
    },
    VendorLibrary {
        prefixes: &["__ockl_", "__get_scratch_lds"],
        find: || rocm::library("ockl.bc"),
        if_lacking: Some(NEWER_ROCM),
    },
];

impl VendorLibrary {
    fn all_for(module: &Module) -> &'static [VendorLibrary] {
        match module.context.target().vendor {
            Vendor::Amd => &OF_AMD[usize::from(module.context.opencl_version.is_none())..],
            _ => &OF_NVIDIA,
        }
    }

    fn may_have(&self, name: &str) -> bool {
        self.prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    fn is_needed(&self, module: &Module, supplied: Option<&Module>, wanted: &Names) -> bool {
        let mut missing: BTreeSet<_> = wanted.iter().filter(|name| self.may_have(name)).collect();
        for definer in [module].into_iter().chain(supplied) {
            for (_, data) in definer.context.symbols.iter().filter(|&(symbol, _)| definer.is_defined(symbol)) {
                missing.remove(&data.name);
            }
        }
        !missing.is_empty()
    }

    /// A call that nothing leads to is no fault.
    fn refuse_missing(&self, sources: &Sources, module: &mut Module, file: Result<SourceId>) -> Result<()> {
        let Some(help) = self.if_lacking else { return Ok(()) };
        warpsmith_opt::remove_dead_symbols(module);
        let mut symbols = module.context.symbols.iter();
        let Some((_, missing)) = symbols.find(|(id, data)| self.may_have(&data.name) && !module.is_defined(*id)) else {
            return Ok(());
        };
        let source = match file {
            Ok(id) => sources.get(id),
            Err(why) => {
                let fault = Diagnostic::at(missing.span, format!("`{}` is needed, but {why}", missing.name));
                return Err(why.help().iter().fold(fault, Diagnostic::with_help));
            }
        };
        let fault =
            Diagnostic::at(missing.span, format!("`{}` is not defined, nor is it in {}", missing.name, source.name));
        Err(fault
            .with_suggestion(nearest(&missing.name, warpsmith_llvm::bitcode_symbols(source.bytes)))
            .with_help(help))
    }
}

struct Library {
    source: SourceId,
    /// Which names are worth looking for in it, if that is known.
    kind: Option<&'static VendorLibrary>,
    /// What was last read of it, and for how many names. Text cannot be read in parts, so that serves for any number.
    last: Option<(Module, usize)>,
}

/// The module with all that it needs of the libraries, and with no use of an alias left.
pub(crate) fn complete(
    sources: &mut Sources,
    mut module: Module,
    libraries: &[SourceId],
    amd: Option<AmdOptions>,
) -> Result<Module> {
    libraries.iter().for_each(|&id| read::mark_if_binary(sources, id));
    call_math_library(&mut module);
    link(sources, &mut module, libraries, amd)?;
    warpsmith_opt::resolve_symbol_aliases(&mut module)?;
    exports::define_aliases(&mut module);
    exports::separate_called_kernels(&mut module);
    Ok(module)
}

/// The first library that defines a name supplies it. The vendor's come last.
fn link(sources: &mut Sources, module: &mut Module, given: &[SourceId], amd: Option<AmdOptions>) -> Result<()> {
    let mut wanted = lacking(module);
    let mut libraries: Vec<_> = given.iter().map(|&source| Library { source, kind: None, last: None }).collect();
    let mut supplied = supply(sources, amd, &mut libraries, &mut wanted)?;
    let mut unused: Vec<_> = VendorLibrary::all_for(module).iter().collect();
    let mut used = Vec::new();
    // One of them may need another.
    loop {
        let known = used.len();
        for library in unused.extract_if(.., |library| library.is_needed(module, supplied.as_ref(), &wanted)) {
            let file = (library.find)().and_then(|path| read::open(sources, &path));
            libraries.extend(file.iter().map(|&source| Library { source, kind: Some(library), last: None }));
            used.push((library, file));
        }
        if used.len() == known {
            break;
        }
        supplied = supply(sources, amd, &mut libraries, &mut wanted)?;
    }
    used.retain(|(library, _)| library.is_needed(module, supplied.as_ref(), &wanted));
    if let Some(supplied) = supplied {
        Linker::new(module).add(supplied, Role::Library)?;
    }
    used.into_iter().try_for_each(|(library, file)| library.refuse_missing(sources, module, file))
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

/// One module of all that the libraries have of `wanted`, which grows by what they need from each other.
fn supply(
    sources: &Sources,
    amd: Option<AmdOptions>,
    libraries: &mut [Library],
    wanted: &mut Names,
) -> Result<Option<Module>> {
    while !wanted.is_empty() {
        let mut merged = None;
        for library in libraries.iter_mut() {
            let part = library.part(sources, amd, wanted)?;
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
    /// What it exports is weak, so that an earlier library's definition stands. `wanted` only ever grows.
    fn part(&mut self, sources: &Sources, amd: Option<AmdOptions>, wanted: &Names) -> Result<Module> {
        let count = wanted.iter().filter(|name| self.kind.is_none_or(|kind| kind.may_have(name))).count();
        if let Some((part, _)) = self.last.as_ref().filter(|(_, served)| count <= *served) {
            return Ok(part.clone());
        }
        let source = sources.get(self.source);
        let (mut part, served) = if Format::of(source) == Format::LlvmBitcode {
            let part =
                warpsmith_llvm::read_bitcode_library(source, read::target_for(amd), |name| wanted.contains(name))?;
            warpsmith_ir::verify(&part)?;
            (part, count)
        } else {
            (read::read(source, amd)?, usize::MAX)
        };
        for symbol in part.context.symbols.keys() {
            if part.is_defined(symbol) && part.context.symbols[symbol].linkage != Linkage::Internal {
                part.context.symbols[symbol].linkage = Linkage::Weak;
            }
        }
        Ok(self.last.insert((part, served)).0.clone())
    }
}
