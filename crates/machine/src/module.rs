//! A loaded module, whose kernels are decoded when they are first launched.

use std::num::NonZero;
use std::sync::OnceLock;

use warpsmith_base::{Diagnostic, Span};
use warpsmith_device::{Error, ErrorKind, Kernel, Launch, Memory, Observer, Watch};
use warpsmith_ptx::Gpu;
use warpsmith_ptx::syntax::{self, Function};
use warpsmith_sanitizer::{Subject, Trials};

use crate::image::Image;
use crate::jit::{Cache, Jit, LaunchJit};
use crate::launch::{LaunchState, SharedLayout};
use crate::program::Verified;
use crate::{decode, passes, schedule};

pub struct Module {
    image: Image,
    kernels: Vec<Entry>,
    trials: Trials,
    jit: Jit,
}

/// A kernel, with its index among the functions.
type Entry = (Kernel, usize, Decoded);

/// What a kernel may do, that its driver has to provide for.
#[derive(Clone, Copy, Debug)]
pub struct Habits {
    pub prints: bool,
    pub uses_heap: bool,
    /// Whether it may be waiting for somebody else, for as long as it runs.
    pub polls: bool,
}

/// A program, and its translations.
type Prepared = (Verified, Cache);

/// For each [`Watch`], and then for clusters of one block and of several.
type Decoded = [[OnceLock<Result<Prepared, Diagnostic>>; 2]; 3];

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
        let kernels = syntax.functions.iter().enumerate().filter(|(_, function)| function.is_kernel);
        let kernels = kernels.filter(|(_, function)| function.body.is_some());
        let kernels = kernels.map(|(at, function)| (syntax.signature(function), at, Decoded::default())).collect();
        let jit = Jit::from_environment()?;
        Ok(Module { image: Image::load(gpu, syntax, memory)?, kernels, trials: Trials::default(), jit })
    }

    /// Overrides what the environment says.
    pub fn set_jit(&mut self, jit: Jit) {
        self.jit = jit;
    }

    /// Whether any of its kernels has been translated to the host's code.
    pub fn has_translations(&self) -> bool {
        let programs = self.kernels.iter().flat_map(|(.., programs)| programs.as_flattened());
        programs.filter_map(|program| program.get()?.as_ref().ok()).any(|(_, cache)| cache.has_translations())
    }

    pub fn unload(&self, memory: &mut Memory) -> Result<(), Error> {
        self.image.unload(memory)
    }

    /// Gives the module's variables their initial values again.
    pub fn reset(&self, memory: &mut Memory) -> Result<(), Error> {
        self.image.reset(memory)
    }

    /// The start of each allocation that `unload` frees.
    pub fn allocations(&self) -> impl Iterator<Item = u64> {
        self.image.allocations.iter().copied()
    }

    pub(crate) fn image(&self) -> &Image {
        &self.image
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.kernels.iter().map(|(kernel, ..)| kernel)
    }

    pub fn syntax(&self) -> &syntax::Module {
        &self.image.syntax
    }

    /// Decodes every kernel now, to refuse faulty PTX when a driver would. Valid PTX that the machine may not run
    /// is left for a launch to refuse, so that the module's other kernels run.
    pub fn verify(&self, watch: Watch) -> Result<(), Error> {
        for entry in &self.kernels {
            let program = self.program_for(entry, &Launch { watch, ..Launch::default() });
            if let Some(fault) = program.as_ref().err().filter(|fault| !self.may_be_sound(fault.span())) {
                return Err(Error::code(fault.clone()));
            }
        }
        Ok(())
    }

    /// Whether a refusal is of an instruction whose family the machine does not run whole.
    fn may_be_sound(&self, place: Option<Span>) -> bool {
        const FAMILIES: &str = "tex. tld4. suld.p wgmma. tcgen05. multimem. cp. mbarrier. mma. \
            ldmatrix. stmatrix. fma.rn.oob cvt.rs";
        let functions = &self.image.syntax.functions;
        let mut refused = functions.iter().flat_map(Function::instructions).filter(|at| Some(at.span) == place);
        refused.any(|at| FAMILIES.split(' ').any(|family| self.image.syntax[at.opcode].starts_with(family)))
    }

    /// The generic address and the size of a global or constant variable.
    pub fn variable(&self, name: &str) -> Option<(u64, u64)> {
        self.image.variable(name)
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
        let (kernel, (program, cache)) = self.decoded(name, launch)?;
        let launch = &*launch.for_kernel(kernel);
        if program.uses_heap {
            memory.provide_heap(launch.watch == Watch::Sanitize)?;
        }
        memory.prepare_for(launch);
        let depends_on_order = program.uses_heap || program.cancels_clusters;
        let subject = Subject { kernel: name, launch, memory, threads, depends_on_order };
        self.trials.run(subject, observer, |record, threads, observer| {
            let jit = LaunchJit::new(cache, self.jit, launch);
            let mut state = LaunchState::new(&self.image, kernel, program, jit, launch, memory)?;
            state.record = record;
            let ending = schedule::run(&state, threads, observer);
            state.record.finish(&state.dispatch, &state.code, ending, observer)
        })
    }

    fn program_for<'a>(&self, entry: &'a Entry, launch: &Launch) -> &'a Result<Prepared, Diagnostic> {
        let (kernel, function, programs) = entry;
        let is_clustered = launch.for_kernel(kernel).blocks_per_cluster() > 1;
        let program = &programs[launch.watch as usize][usize::from(is_clustered)];
        program.get_or_init(|| self.prepare(*function, kernel, launch.watch, is_clustered))
    }

    fn prepare(
        &self,
        function: usize,
        kernel: &Kernel,
        watch: Watch,
        is_clustered: bool,
    ) -> Result<Prepared, Diagnostic> {
        let mut program = decode::kernel(&self.image, function, kernel, watch, is_clustered)?;
        program.polls = program.blocks.iter().flat_map(|block| &block.instructions).any(|it| it.operation.may_poll());
        passes::run(&mut program, watch);
        Ok((Verified::new(program)?, Cache::default()))
    }

    /// Refuses what `launch` would refuse before any thread has run.
    pub fn check_launch(&self, name: &str, launch: &Launch) -> Result<Habits, Error> {
        let (kernel, (program, _)) = self.decoded(name, launch)?;
        SharedLayout::new(self.image.gpu, program, &launch.for_kernel(kernel))?;
        Ok(Habits { prints: program.prints, uses_heap: program.uses_heap, polls: program.polls })
    }

    /// The kernel of this name, if it takes the launch, and its program.
    pub(crate) fn decoded(&self, name: &str, launch: &Launch) -> Result<(&Kernel, &Prepared), Error> {
        let found = self.kernels.iter().find(|(kernel, ..)| kernel.name == name);
        let entry @ (kernel, ..) =
            found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("there is no kernel `{name}`")))?;
        launch.check(kernel)?;
        let program = self.program_for(entry, launch);
        Ok((kernel, program.as_ref().map_err(|diagnostic| Error::code(diagnostic.clone()))?))
    }
}
