//! A loaded module: its variables in memory, and its kernels, decoded when they are first launched.

use std::num::NonZero;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Span};
use warpsmith_device::{Error, ErrorKind, FUNCTION_WINDOW, Kernel, Launch, Memory, Observer, Stores, Watch};
use warpsmith_ptx::syntax::{self, Function, Linkage, Name, Relocation, Variable};
use warpsmith_ptx::{Gpu, Space};

use crate::program::Program;
use crate::{decode, schedule};

/// The room between constant variables, in which the sanitizer catches overruns.
const CONSTANT_GAP: u64 = 512;

/// What a name means at the top of a module.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Item {
    Variable(usize),
    Function(usize),
}

pub struct Module {
    pub(crate) syntax: syntax::Module,
    /// Whose limits and arithmetic its kernels have.
    pub(crate) gpu: &'static Gpu,
    pub(crate) items: FxHashMap<Name, Item>,
    /// The address of each global and constant variable in its own space, by where it is declared.
    pub(crate) addresses: FxHashMap<Span, u64>,
    /// The generic address of the constant space.
    pub(crate) constants: std::ops::Range<u64>,
    allocations: Vec<u64>,
    /// Each with its index among the functions.
    kernels: Vec<(Kernel, usize, Decoded)>,
}

/// For each [`Watch`].
type Decoded = [OnceLock<Result<Program, Diagnostic>>; 3];

impl Module {
    /// As `load_on`, for the GPU that the module's `.target` names.
    pub fn load(syntax: syntax::Module, memory: &mut Memory) -> Result<Module, Error> {
        Module::load_on(Gpu::at_least(syntax.sm()), syntax, memory)
    }

    /// Refuses what that GPU's driver would, and gives the module's variables their memory and their initial values.
    pub fn load_on(gpu: &'static Gpu, syntax: syntax::Module, memory: &mut Memory) -> Result<Module, Error> {
        syntax.check_for(gpu).map_err(Error::code)?;
        Module::load_unchecked(gpu, syntax, memory)
    }

    /// As `load_on`, whatever the module's header says.
    pub(crate) fn load_unchecked(
        gpu: &'static Gpu,
        syntax: syntax::Module,
        memory: &mut Memory,
    ) -> Result<Module, Error> {
        if syntax.address_size != 64 {
            return Err(Error::new(ErrorKind::Code, "only PTX with `.address_size 64` can be run"));
        }
        let kernels = syntax.functions.iter().enumerate().filter(|(_, function)| function.is_kernel);
        let kernels = kernels.filter(|(_, function)| function.body.is_some());
        let mut module = Module {
            items: items(&syntax).map_err(Error::code)?,
            kernels: kernels.map(|(at, function)| (syntax.signature(function), at, Decoded::default())).collect(),
            syntax,
            gpu,
            addresses: FxHashMap::default(),
            constants: 0..0,
            allocations: Vec::new(),
        };
        match module.allocate(memory).and_then(|()| module.initialise(memory)) {
            Ok(()) => Ok(module),
            Err(error) => module.unload(memory).and(Err(error)),
        }
    }

    pub fn unload(self, memory: &mut Memory) -> Result<(), Error> {
        self.allocations.into_iter().try_for_each(|address| memory.free(address))
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.kernels.iter().map(|(kernel, ..)| kernel)
    }

    pub fn syntax(&self) -> &syntax::Module {
        &self.syntax
    }

    /// Decodes every kernel now, to refuse faulty PTX when a driver would. What is sound, but may be beyond the machine,
    /// is left for a launch to refuse, so that the module's other kernels run.
    pub fn verify(&self, watch: Watch) -> Result<(), Error> {
        for (kernel, function, programs) in &self.kernels {
            let program = programs[watch as usize].get_or_init(|| decode::kernel(self, *function, kernel, watch));
            if let Some(fault) = program.as_ref().err().filter(|fault| !self.may_be_sound(fault.span())) {
                return Err(Error::code(fault.clone()));
            }
        }
        Ok(())
    }

    /// Whether a refusal is of a kernel's directives, or of an instruction whose family the machine does not run whole.
    fn may_be_sound(&self, place: Option<Span>) -> bool {
        const FAMILIES: &str = "tex. tld4. txq. suld. sust. sured. suq. istypep. wgmma. tcgen05. multimem. tensormap. \
            clusterlaunchcontrol. barrier.cluster mapa. getctarank. st.async st.bulk red.async cp. mbarrier. mma. \
            ldmatrix. stmatrix. fma.rn.oob cvt.rs";
        let functions = &self.syntax.functions;
        let mut refused = functions.iter().flat_map(Function::instructions).filter(|at| Some(at.span) == place);
        functions.iter().any(|function| function.is_kernel && Some(function.span) == place)
            || refused.any(|at| FAMILIES.split(' ').any(|family| self.syntax[at.opcode].starts_with(family)))
    }

    /// The generic address and the size of a global or constant variable.
    pub fn variable(&self, name: &str) -> Option<(u64, u64)> {
        let mut named = self.syntax.variables.iter().filter(|variable| &self.syntax[variable.name] == name);
        named.find_map(|variable| Some((self.generic_address(variable)?, variable.size)))
    }

    /// Runs a kernel to its end, on at most `threads` of the host's threads; by default, as many as it has cores.
    pub fn launch(
        &self,
        memory: &mut Memory,
        name: &str,
        launch: &Launch,
        threads: Option<NonZero<usize>>,
        observer: &dyn Observer,
    ) -> Result<(), Error> {
        let (kernel, program) = self.decoded(name, launch)?;
        if program.uses_heap {
            memory.provide_heap(launch.watch == Watch::Sanitize)?;
        }
        *memory.stores() = Stores::new(launch.grid, launch.block);
        // On one thread, what is watched happens in the same order every time.
        let threads = if launch.watch == Watch::Nothing { threads } else { NonZero::new(1) };
        let written = std::mem::take(&mut memory.written);
        let job = schedule::Job::new(self, kernel, program, launch, memory)?;
        job.watch().written = written;
        let ending = schedule::run(&job, threads, observer);
        let mut watch = std::mem::take(&mut *job.watch());
        if launch.watch == Watch::Sanitize {
            memory.written = std::mem::take(&mut watch.written);
        }
        watch.verdict(ending).inspect_err(|error| observer.fault(error))
    }

    /// Whether a launch of this kernel may call `printf`.
    pub fn may_print(&self, name: &str, launch: &Launch) -> bool {
        self.decoded(name, launch).is_ok_and(|(_, program)| program.prints)
    }

    /// The kernel of this name, if it takes the launch, and its program.
    pub(crate) fn decoded(&self, name: &str, launch: &Launch) -> Result<(&Kernel, &Program), Error> {
        let found = self.kernels.iter().find(|(kernel, ..)| kernel.name == name);
        let (kernel, function, program) =
            found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("there is no kernel `{name}`")))?;
        launch.check(kernel)?;
        let program =
            program[launch.watch as usize].get_or_init(|| decode::kernel(self, *function, kernel, launch.watch));
        Ok((kernel, program.as_ref().map_err(|diagnostic| Error::code(diagnostic.clone()))?))
    }

    pub(crate) fn function_address(index: usize) -> u64 {
        FUNCTION_WINDOW + 16 * index as u64
    }

    fn generic_address(&self, variable: &Variable) -> Option<u64> {
        let base = if variable.space == Space::Const { self.constants.start } else { 0 };
        Some(base + self.addresses.get(&variable.span)?)
    }

    /// Each global variable is an allocation of its own, so that an overrun is caught.
    fn allocate(&mut self, memory: &mut Memory) -> Result<(), Error> {
        let mut allocate = |size, label: &str| memory.allocate(size, label).inspect(|at| self.allocations.push(*at));
        let mut constant_bytes = 0u64;
        let mut parts = Vec::new();
        for variable in stored_variables(&self.syntax) {
            let name = &self.syntax[variable.name];
            let address = if variable.space == Space::Const {
                let gap = if parts.is_empty() { 0 } else { CONSTANT_GAP };
                let offset = (constant_bytes + gap).next_multiple_of(variable.align.into());
                constant_bytes = offset + variable.size;
                parts.push((format!("the constant `{name}`"), offset, variable.size));
                offset
            } else {
                allocate(variable.size, &format!("`{name}`"))?
            };
            self.addresses.insert(variable.span, address);
        }
        let base = allocate(constant_bytes, "constant memory")?;
        self.constants = base..base + constant_bytes;
        let parts = parts.into_iter().map(|(label, offset, size)| (label, base + offset..base + offset + size));
        memory.make_constant(base, parts.collect());
        Ok(())
    }

    fn initialise(&self, memory: &mut Memory) -> Result<(), Error> {
        for variable in stored_variables(&self.syntax).filter(|variable| !variable.bytes.is_empty()) {
            let bytes = memory.bytes_mut(self.generic_address(variable).unwrap_or(0), variable.bytes.len())?;
            bytes.copy_from_slice(&variable.bytes);
            for relocation in &variable.relocations {
                let value = self.target_of(relocation).map_err(Error::code)?.wrapping_add_signed(relocation.addend);
                let value = (value >> relocation.shift).to_le_bytes();
                bytes[relocation.offset..][..relocation.size].copy_from_slice(&value[..relocation.size]);
            }
        }
        Ok(())
    }

    fn target_of(&self, relocation: &Relocation) -> Result<u64, Diagnostic> {
        let address = match self.items.get(&relocation.symbol) {
            Some(&Item::Function(index)) => Some(Module::function_address(index)),
            Some(&Item::Variable(index)) if relocation.generic => self.generic_address(&self.syntax.variables[index]),
            Some(&Item::Variable(index)) => self.addresses.get(&self.syntax.variables[index].span).copied(),
            None => None,
        };
        let name = &self.syntax[relocation.symbol];
        address.ok_or_else(|| {
            Diagnostic::at(
                relocation.span,
                format!("`{name}` is no function, global or constant that this module defines"),
            )
        })
    }
}

/// The variables that last as long as the module, wherever they are declared.
fn stored_variables(syntax: &syntax::Module) -> impl Iterator<Item = &Variable> {
    let all = syntax.variables.iter().chain(syntax.functions.iter().flat_map(Function::variables));
    all.filter(|variable| matches!(variable.space, Space::Global | Space::Const) && variable.linkage != Linkage::Extern)
}

/// A definition takes the place of any declarations.
fn items(syntax: &syntax::Module) -> Result<FxHashMap<Name, Item>, Diagnostic> {
    let variables = syntax.variables.iter().enumerate();
    let variables = variables.map(|(at, v)| (v.name, v.span, Item::Variable(at), v.linkage != Linkage::Extern));
    let functions = syntax.functions.iter().enumerate();
    let functions = functions.map(|(at, f)| (f.name, f.span, Item::Function(at), f.body.is_some()));
    let (mut items, mut definitions) = (FxHashMap::default(), FxHashMap::default());
    for (name, span, item, is_definition) in variables.chain(functions) {
        if !is_definition {
            items.entry(name).or_insert(item);
        } else if let Some(earlier) = definitions.insert(name, span) {
            let twice = Diagnostic::at(span, format!("`{}` is defined twice", &syntax[name]));
            return Err(twice.with_related(earlier, "the other definition"));
        } else {
            items.insert(name, item);
        }
    }
    for alias in &syntax.aliases {
        let missing = || Diagnostic::at(alias.span, format!("`{}` is not defined", &syntax[alias.target]));
        items.insert(alias.name, items.get(&alias.target).copied().ok_or_else(missing)?);
    }
    Ok(items)
}
