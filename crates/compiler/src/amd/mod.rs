//! From a linked module to an AMD code object.

pub(crate) mod rocm;
mod switches;
mod symbols;

use warpsmith_amdgcn::{Processor, Program};
use warpsmith_amdgpu::target::TargetId;
use warpsmith_base::{Diagnostic, Result, parallel_map};
use warpsmith_ir::{Context, Function, Module, Value};
use warpsmith_opt::PassTimes;

use crate::options::{WAVE64, no_processor};
use crate::{Arithmetic, Compilation, Compiled, Emit, Options, arithmetic};

const DEFAULT_VERSION: u8 = 6;

impl Compilation<'_> {
    pub(crate) fn compile_for_amd(&self, module: &mut Module) -> Result<Compiled> {
        let emit = self.options.emit;
        let processor = specialize(module, self.options)?;
        let listings = self.optimize(module)?;
        if emit == Emit::Hsaco {
            symbols::refuse_undefined(module)?;
        }
        let bytes = match emit {
            Emit::Llvm => warpsmith_llvm::print(module).into_bytes(),
            Emit::Bitcode => warpsmith_llvm::write_bitcode(module),
            _ => self.generate_for_amd(module, processor)?,
        };
        Ok(Compiled { bytes, listings, warnings: String::new(), times: Vec::new() })
    }

    pub(crate) fn generate_for_amd(&self, module: &mut Module, processor: Processor) -> Result<Vec<u8>> {
        warpsmith_legalize::guard_stack_atomics(module)?;
        let context = &module.context;
        parallel_map(self.jobs, module.bodies.values_mut().flatten().collect(), |function| {
            PassTimes::measure(self.times, "legalize", || warpsmith_amdgcn::prepare(context, function, &processor));
        });
        let mut program = Program::new(module, processor)?;
        program.validates = self.options.verify_each;
        program.register_limit = self.options.amd.register_limit;
        let functions = parallel_map(self.jobs, module.definitions().collect(), |(symbol, info, function)| {
            program.compile(symbol, info, function, self.times)
        });
        let functions = functions.into_iter().collect::<Result<Vec<_>>>()?;
        PassTimes::measure(self.times, "object", || {
            let mut object = program.object(&functions)?;
            if !self.options.amd.omits_lines {
                program.add_lines(&mut object, &functions)?;
            }
            match self.options.emit {
                Emit::Object => Ok(object.write()),
                Emit::Assembly => Ok(warpsmith_amdgpu::dis::disassemble(&object).into_bytes()),
                _ => object.link(),
            }
        })
    }
}

/// Settles what depends on the processor and on the options.
pub(crate) fn specialize(module: &mut Module, options: &Options) -> Result<Processor> {
    let context = &mut module.context;
    let processor = choose_processor(context, options)?;
    context.cpu = Some(processor.target.processor.to_string());
    context.features = Some(if processor.isa.wave64 { WAVE64 } else { "+wavefrontsize32" }.to_owned());
    context.code_object_version = Some(processor.version);
    // A function runs in the mode of the kernel that calls it.
    let modes: Vec<bool> =
        context.functions_mut().filter(|info| info.is_kernel).map(|info| info.flushes_subnormals).collect();
    if options.flush_subnormals || !modes.is_empty() && !modes.contains(&false) {
        context.functions_mut().for_each(|info| info.flushes_subnormals = true);
    }
    arithmetic::impose(module, Arithmetic { precise_division: None, ..options.arithmetic });
    if options.emit != Emit::Object {
        symbols::settle_weak(module);
    }
    switches::settle(module, &processor);
    symbols::align_lds(module);
    Ok(processor)
}

fn choose_processor(context: &Context, options: &Options) -> Result<Processor> {
    let target: TargetId = match (options.amd.target, &context.cpu) {
        (Some(target), _) => target,
        (None, Some(cpu)) => cpu.parse()?,
        (None, None) => return Err(no_processor()),
    };
    let name = target.processor;
    if !Processor::new(target, false, DEFAULT_VERSION).is_supported() {
        return Err(Diagnostic::new(format!("compiling for {name} is not supported"))
            .with_help("the processors from gfx900 to gfx1201 are"));
    }
    let version = context.code_object_version.unwrap_or(DEFAULT_VERSION);
    if !(4..=6).contains(&version) || !name.is_in_version(version) {
        return Err(Diagnostic::new(format!("there are no code objects of version {version} for {name}"))
            .with_help("the versions are 4, 5 and 6, and a generic processor needs 6"));
    }
    let asks_for_wave64 = context.features.iter().flat_map(|list| list.split(',')).any(|feature| feature == WAVE64);
    Ok(Processor::new(target, options.amd.wave64 || asks_for_wave64, version))
}

/// Also takes out the branches that this decides. Tells whether there was anything to replace.
fn replace_by_constants(answers: Vec<(Value, u64)>, function: &mut Function) -> bool {
    for &(value, bits) in &answers {
        let constant = function.constant(function.ty(value), bits);
        function.replace(value, constant);
    }
    if !answers.is_empty() {
        warpsmith_opt::prune_constant_branches(function);
    }
    !answers.is_empty()
}
