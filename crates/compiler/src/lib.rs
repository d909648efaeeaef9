//! The way from input files to PTX or AMD code: read, link, optimise, emit. Internal to warpsmith: no stable API.

mod amd;
mod arithmetic;
mod cache;
mod clang;
mod exports;
mod format;
mod gpu_object;
mod host_object;
mod libraries;
mod maths;
mod mlir;
mod options;
pub mod ptxas;
mod read;
mod sizes;
pub mod toolkit;
mod whole_program;

use std::num::NonZero;
use std::sync::Mutex;
use std::time::Duration;

use warpsmith_base::{Diagnostic, Result, SourceId, Sources, parallel_map};
use warpsmith_ir::{Context, Function, Module, SymbolId, Vendor};
use warpsmith_nvptx::{Emitter, Features, Reflection};
use warpsmith_opt::{Linker, PassLimit, PassTimes, Role};
use warpsmith_ptx::{Arch, Gpu, Variant};

pub use cache::{cache_folder, hash_of};
pub use clang::{
    Clang, Frontend, Headers, Language, Parsed, Prelude, as_operand, escaped_for_make, output_with_cached_headers,
    output_with_repairs, prerequisites_in,
};
pub use format::Format;
pub use gpu_object::serialize;
pub use host_object::{Embedded, Host, write_host_object};
pub use mlir::{lower_gpu_module, module_is_for_amd, read_mlir};
pub use options::{AmdOptions, Arithmetic, Emit, Options, pass_names};
pub use read::{Inputs, is_for_amd, read_modules};
pub use warpsmith_amd_intrinsics::AMDGPU;
pub use warpsmith_nvptx::{NVPTX, names_in_ptx};

/// Starting threads costs more than they save on a module with fewer values than this.
const FEWEST_VALUES_FOR_THREADS: usize = 20_000;

pub struct Compiled {
    pub bytes: Vec<u8>,
    /// What [`Options::print_after`] asked for.
    pub listings: String,
    /// What ptxas printed.
    pub warnings: String,
    /// What [`Options::time_passes`] asked for.
    pub times: Vec<(&'static str, Duration)>,
}

/// Any library that turns out to be needed is added to `sources`.
pub fn compile(sources: &mut Sources, inputs: &Inputs, options: &Options) -> Result<Compiled> {
    let times = options.time_passes.then(PassTimes::default);
    let module = PassTimes::measure(times.as_ref(), "read", || read_linked(sources, inputs, options))?;
    compile_linked(module, options, times, |it, module| it.compile(module))
}

/// As [`compile`], for a verified module that no file holds.
pub fn compile_module(
    sources: &mut Sources,
    module: Module,
    libraries: &[SourceId],
    options: &Options,
) -> Result<Compiled> {
    let amd = (module.context.target().vendor == Vendor::Amd).then_some(options.amd);
    let module = libraries::complete(sources, module, libraries, amd)?;
    compile_linked(module, options, options.time_passes.then(PassTimes::default), |it, module| it.compile(module))
}

/// As [`compile_module`], for NVIDIA alone, so that a library which needs no more is linked without AMD's back end.
pub fn compile_nvidia_module(
    sources: &mut Sources,
    module: Module,
    libraries: &[SourceId],
    options: &Options,
) -> Result<Compiled> {
    let module = libraries::complete(sources, module, libraries, None)?;
    compile_linked(module, options, None, |it, module| it.compile_for_nvidia(module))
}

/// Links modules that each have rules of arithmetic of their own, and compiles them as one.
pub fn compile_units(sources: &mut Sources, units: &[(SourceId, Options)], options: &Options) -> Result<Compiled> {
    let mut modules = units
        .iter()
        .map(|(source, own)| read_unoptimized(sources, &Inputs { modules: vec![*source], libraries: Vec::new() }, own));
    let mut module = modules.next().ok_or_else(|| Diagnostic::new("there is nothing to compile"))??;
    let mut linker = Linker::new(&mut module);
    modules.try_for_each(|other| linker.add(other?, Role::Peer))?;
    compile_linked(module, options, None, |it, module| it.compile(module))
}

/// The module as the optimiser would get it: linked, and with what depends on the target settled.
pub fn read_unoptimized(sources: &mut Sources, inputs: &Inputs, options: &Options) -> Result<Module> {
    let mut module = read_linked(sources, inputs, options)?;
    match module.context.target().vendor {
        Vendor::Amd => amd::specialize(&mut module, options).map(|_| module),
        _ => specialize(&mut module, options).map(|_| module),
    }
}

/// What became of a module on its way to PTX, or to a code object.
pub struct Stages {
    pub optimized: Module,
    pub code: Vec<u8>,
    /// Each run of an optional pass, with the name of the function.
    pub passes: Vec<(&'static str, Box<str>)>,
}

/// Compiles what [`read_unoptimized`] gave, on one thread.
pub fn compile_in_stages(mut module: Module, options: &Options) -> Result<Stages> {
    let limit = PassLimit::new(options.pass_limit.unwrap_or(usize::MAX));
    let compilation = Compilation { options, jobs: 1, times: None, limit: Some(&limit) };
    let optimize = |module: &mut Module| compilation.optimize(module).map(|_| module.clone());
    let (optimized, code) = if module.context.target().vendor == Vendor::Amd {
        let processor = amd::specialize(&mut module, options)?;
        (optimize(&mut module)?, compilation.generate_for_amd(&mut module, processor)?)
    } else {
        let features = specialize(&mut module, options)?;
        (optimize(&mut module)?, compilation.generate(&mut module, features)?.into_bytes())
    };
    Ok(Stages { optimized, code, passes: limit.into_runs() })
}

/// The options for AMD, if that is the vendor. The options decide that, or else the first module does.
fn choose_vendor(sources: &Sources, inputs: &Inputs, options: &Options) -> Result<Option<AmdOptions>> {
    let makes_amd_code = matches!(options.emit, Emit::Hsaco | Emit::Object | Emit::Assembly);
    let makes_nvidia_code = matches!(options.emit, Emit::Ptx | Emit::Cubin);
    match (options.amd.target, options.arch.filter(|_| !options.arch_is_from_device)) {
        (Some(target), _) if makes_nvidia_code => {
            Err(Diagnostic::new(format!("{target} is an AMD GPU, but PTX and cubins are for NVIDIA's")))
        }
        (None, Some(arch)) if makes_amd_code => {
            Err(Diagnostic::new(format!("{arch} is an NVIDIA GPU, but code objects and their assembly are for AMD's")))
        }
        _ => {
            let says_so = || inputs.modules.first().is_some_and(|&first| is_for_amd(sources.get(first).bytes));
            Ok((makes_amd_code || !makes_nvidia_code && options.chooses_amd(says_so)).then_some(options.amd))
        }
    }
}

fn read_linked(sources: &mut Sources, inputs: &Inputs, options: &Options) -> Result<Module> {
    let amd = choose_vendor(sources, inputs, options)?;
    let module = read_modules(sources, &inputs.modules, amd)?;
    libraries::complete(sources, module, &inputs.libraries, amd)
}

fn compile_linked(
    mut module: Module,
    options: &Options,
    times: Option<PassTimes>,
    compile: fn(&Compilation, &mut Module) -> Result<Compiled>,
) -> Result<Compiled> {
    let limit = options.pass_limit.map(PassLimit::new);
    let size: usize = module.bodies.values().flatten().map(|body| body.values.len()).sum();
    let all_cores = || std::thread::available_parallelism().ok();
    let jobs =
        if size < FEWEST_VALUES_FOR_THREADS { 1 } else { options.jobs.or_else(all_cores).map_or(1, NonZero::get) };
    let compilation = Compilation { options, jobs, times: times.as_ref(), limit: limit.as_ref() };
    let compiled = compile(&compilation, &mut module)?;
    Ok(Compiled { times: times.map(PassTimes::into_totals).unwrap_or_default(), ..compiled })
}

/// Settles what depends on the target and on `--ftz`.
fn specialize(module: &mut Module, options: &Options) -> Result<Features> {
    let context = &mut module.context;
    let own_arch = || context.cpu.as_ref().and_then(|cpu| cpu.parse().ok());
    let device = options.arch.filter(|_| options.arch_is_from_device).map(Gpu::of);
    let is_variant_for_device =
        |own: &Arch| own.variant() != Variant::Base && device.is_some_and(|gpu| gpu.runs(own.sm(), own.variant()));
    let arch = own_arch().filter(is_variant_for_device).or(options.arch).or_else(own_arch).unwrap_or(Arch::DEFAULT);
    let features = Features { separates_slots: options.sanitize, ..Features::new(arch, options.version)? };
    context.cpu = Some(arch.to_string());
    context.locations.describes_inlining = options.describes_inlining && features.can_describe_inlining();
    if let Some(version) = options.version {
        context.features = Some(options::feature_for(version));
    }
    if options.flush_subnormals {
        context.functions_mut().for_each(|info| info.flushes_subnormals = true);
    }
    let answers = Reflection {
        arch: 10 * u32::from(arch.sm()),
        flushes_subnormals: options.flush_subnormals || context.reflect_ftz,
        precise_sqrt: options.arithmetic.precise_sqrt.or(context.reflect_precise_sqrt).unwrap_or(true),
    };
    arithmetic::impose(module, options.arithmetic);
    warpsmith_nvptx::resolve_reflection(module, answers).map(|()| features)
}

struct Compilation<'a> {
    options: &'a Options,
    jobs: usize,
    times: Option<&'a PassTimes>,
    limit: Option<&'a PassLimit>,
}

impl Compilation<'_> {
    fn compile(&self, module: &mut Module) -> Result<Compiled> {
        match module.context.target().vendor {
            Vendor::Amd => self.compile_for_amd(module),
            _ => self.compile_for_nvidia(module),
        }
    }

    fn compile_for_nvidia(&self, module: &mut Module) -> Result<Compiled> {
        let options = self.options;
        let features = specialize(module, options)?;
        let arch = features.arch;
        if options.is_whole_program {
            whole_program::hide_functions(module);
        }
        let listings = self.optimize(module)?;
        if options.is_whole_program {
            whole_program::refuse_undefined(module)?;
        }
        let mut warnings = String::new();
        let bytes = match options.emit {
            Emit::Llvm => warpsmith_llvm::print(module).into_bytes(),
            Emit::Bitcode => warpsmith_llvm::write_bitcode(module),
            Emit::Cubin => {
                let ptx = self.generate(module, features)?;
                let level = [format!("-O{}", options.level)];
                let assemble = || ptxas::assemble(&toolkit::ptxas()?, ptx.as_bytes(), arch, &level, options.jobs);
                let cubin = PassTimes::measure(self.times, "ptxas", assemble)?;
                warnings = cubin.log;
                cubin.bytes
            }
            _ => self.generate(module, features)?.into_bytes(),
        };
        Ok(Compiled { bytes, listings, warnings, times: Vec::new() })
    }

    /// Gives the listings that were asked for.
    fn optimize(&self, module: &mut Module) -> Result<String> {
        let options = self.options;
        let listings = Mutex::new(String::new());
        let list = |pass: &str, context: &Context, symbol: SymbolId, function: &Function| {
            if options.print_after.iter().any(|name| name == pass || name == "all")
                && let Ok(mut listings) = listings.lock()
            {
                *listings +=
                    &format!("; after {pass}\n{}\n", warpsmith_llvm::print_function(context, symbol, function));
            }
        };
        let is_listing = !options.print_after.is_empty();
        let optimizer = warpsmith_opt::Options {
            level: options.level,
            jobs: if is_listing || self.limit.is_some() { 1 } else { self.jobs },
            disabled: &options.disabled_passes,
            narrows_pointers: !matches!(options.emit, Emit::Llvm | Emit::Bitcode),
            notes: (options.sanitize && module.context.target().vendor == Vendor::Nvidia)
                .then(|| warpsmith_nvptx::declare_notes(&mut module.context)),
            verify_each: options.verify_each,
            observer: is_listing.then_some(&list),
            times: self.times,
            limit: self.limit,
        };
        warpsmith_opt::optimize(module, &optimizer)?;
        Ok(listings.into_inner().unwrap_or_default())
    }

    fn generate(&self, module: &mut Module, features: Features) -> Result<String> {
        warpsmith_legalize::guard_stack_atomics(module)?;
        let context = &module.context;
        parallel_map(self.jobs, module.bodies.values_mut().flatten().collect(), |function| {
            PassTimes::measure(self.times, "legalize", || warpsmith_nvptx::legalize(context, function, &features));
        });
        let emitter = Emitter::new(module, features);
        let functions = parallel_map(self.jobs, module.definitions().collect(), |(symbol, info, function)| {
            PassTimes::measure(self.times, "select", || emitter.function(symbol, info, function))
        });
        let ptx = emitter.finish(&functions.into_iter().collect::<Result<Vec<_>>>()?)?;
        sizes::check(module, &ptx).map(|()| ptx)
    }
}
