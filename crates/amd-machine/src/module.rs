//! A loaded code object, and its launches.

use std::num::NonZero;
use std::sync::OnceLock;

use warpsmith_amdgpu::isa::Generation;
use warpsmith_amdgpu::kernels::kernels;
use warpsmith_amdgpu::object::CodeObject;
use warpsmith_base::{Diagnostic, Source};
use warpsmith_device::schedule::{self, Demands};
use warpsmith_device::{Error, ErrorKind, Kernel, Launch, Memory, Observer, Result, Watch};
use warpsmith_sanitizer::{Subject, Trials};

use crate::block::Block;
use crate::decode;
use crate::entry::Entry;
use crate::execute::lockstep::BATCH_LANES;
use crate::host::Heap;
use crate::image::{Image, refusal};
use crate::launch::{Code, LaunchState, Sizes};
use crate::lines::Lines;
use crate::plan::Plan;
use crate::program::Program;
use crate::row::Row;

pub struct Module {
    image: Image,
    lines: Lines,
    kernels: Vec<LazyKernel>,
    /// Only if a kernel may call `malloc`.
    heap: Option<Heap>,
    trials: Trials,
}

struct LazyKernel {
    entry: Entry,
    program: OnceLock<Result<Program, Diagnostic>>,
    plan: OnceLock<Plan>,
}

/// Whether a file starts as AMD's code objects do.
pub fn is_code_object(file: &[u8]) -> bool {
    file.starts_with(b"\x7fELF") && file.get(18..20) == Some(&object::elf::EM_AMDGPU.0.to_le_bytes())
}

impl Module {
    /// The code object has to be linked.
    pub fn load(source: Source<'_>, memory: &mut Memory) -> Result<Module> {
        let object = CodeObject::read(source.bytes).map_err(|error| refusal(source.name, error))?;
        let processor = object.target.processor;
        if !(Generation::Gfx9..=Generation::Gfx12).contains(&processor.generation()) {
            return Err(refusal(source.name, format!("it is for {processor}, and the machine runs gfx900 to gfx1201")));
        }
        let image = Image::load(source, memory)?;
        let lazy = |entry| LazyKernel { entry, program: OnceLock::new(), plan: OnceLock::new() };
        let entries =
            kernels(&object).into_iter().map(|kernel| Entry::new(kernel, object.target, &image, memory).map(lazy));
        let kernels = entries.collect::<Result<Vec<_>, _>>().map_err(|why| refusal(source.name, why));
        let with_heap = |kernels: Vec<LazyKernel>| {
            let mut arguments = kernels.iter().flat_map(|kernel| &kernel.entry.arguments);
            let heap = arguments.any(|argument| argument.kind == "hidden_heap_v1").then(|| Heap::new(memory));
            Ok((kernels, heap.transpose()?))
        };
        match kernels.and_then(with_heap) {
            Ok((kernels, heap)) => {
                Ok(Module { image, lines: Lines::read(source.bytes), kernels, heap, trials: Trials::default() })
            }
            Err(error) => image.unload(memory).and(Err(error)),
        }
    }

    pub fn unload(&self, memory: &mut Memory) -> Result<()> {
        self.heap.iter().try_for_each(|heap| heap.unload(memory))?;
        self.image.unload(memory)
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.kernels.iter().map(|kernel| &kernel.entry.kernel)
    }

    /// The address and the size of a variable.
    pub fn variable(&self, name: &str) -> Option<(u64, u64)> {
        self.image.data.get(name).map(|addresses| (addresses.start, addresses.end - addresses.start))
    }

    /// Refuses what `launch` would refuse before any wave has run.
    pub fn check_launch(&self, name: &str, launch: &Launch) -> Result<()> {
        self.prepare(name, launch).map(drop)
    }

    /// Runs a kernel to its end, on at most `threads` of the host's threads; by default, as many as it has cores.
    pub fn launch(
        &self,
        memory: &mut Memory,
        name: &str,
        launch: &Launch,
        threads: Option<NonZero<usize>>,
        observer: &dyn Observer,
    ) -> Result<()> {
        let (kernel, program, sizes) = self.prepare(name, launch)?;
        let entry = &kernel.entry;
        let plan = (launch.watch == Watch::Sanitize).then(|| kernel.plan.get_or_init(|| Plan::new(entry, program)));
        memory.prepare_for(launch);
        let subject = Subject { kernel: name, launch, memory, threads, depends_on_order: self.heap.is_some() };
        self.trials.run(subject, observer, |record, threads, observer| {
            let code = Code { entry, program, plan, files: &self.lines.files, heap: self.heap.as_ref() };
            let mut state = LaunchState::new(code, launch, &sizes, memory)?;
            state.record = record;
            let warps = state.dispatch.warps_per_block() as u64;
            let rows = program.rows as u64 + u64::from(entry.field("private_segment_fixed_size")) / 4;
            let bytes = warps * rows * size_of::<Row>() as u64 + sizes.lds;
            // The rules about wait states need each wave's own history.
            let is_plain = launch.watch == Watch::Nothing && program.wait_states.is_none();
            let batch_warps = is_plain.then_some((BATCH_LANES / entry.lanes()) as u64);
            let demands = Demands { warps, bytes, polls: program.polls, cancels_clusters: false, batch_warps };
            let ending = schedule::run::<Block<'_>>(&state, &state.course, demands, threads, observer);
            state.record.finish(&state.dispatch, &Plan::code(plan), ending, observer)
        })
    }

    fn prepare(&self, name: &str, launch: &Launch) -> Result<(&LazyKernel, &Program, Sizes)> {
        let found = self.kernels.iter().find(|kernel| kernel.entry.kernel.name == name);
        let kernel = found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("there is no kernel `{name}`")))?;
        launch.check(&kernel.entry.kernel)?;
        let program = kernel.program.get_or_init(|| decode::kernel(&self.image, &self.lines, &kernel.entry));
        let program = program.as_ref().map_err(|diagnostic| Error::code(diagnostic.clone()))?;
        Ok((kernel, program, Sizes::new(&kernel.entry, launch)?))
    }
}
