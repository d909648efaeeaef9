//! One launch as it runs on the CPU: what its addresses mean, and how its faults are worded.

use warpsmith_base::Diagnostic;

use crate::address::{LOCAL_START, PARAMETER_WINDOW, Pointer, Window, in_block, rank_of};
use crate::error::{Details, Error, ErrorKind, NamedOffset, Party, SourceLine};
use crate::fault::{Act, Assertion, Fault, Origin};
use crate::grid::{coordinates, thread_name};
use crate::kernel::Kernel;
use crate::launch::Launch;
use crate::memory::Memory;

/// All that a machine tells the sanitizer and reports about a launch.
pub struct Dispatch<'a> {
    pub kernel: &'a Kernel,
    pub launch: &'a Launch,
    pub memory: &'a Memory,
    /// How many lanes a warp has.
    pub warp_size: usize,
    /// The source files of the module's line table, by number.
    pub files: &'a [(u32, String)],
    pub shared_variables: &'a [SharedVariable],
    pub dynamic_shared_start: u64,
    /// Of each block, from [`SHARED_START`](crate::SHARED_START) on, with any gaps between the variables.
    pub shared_bytes: u64,
}

pub struct SharedVariable {
    /// Empty for all of a kernel's variables together, where the code does not tell them apart.
    pub name: String,
    pub address: u64,
    pub size: u64,
}

impl SharedVariable {
    fn label(&self) -> String {
        if self.name.is_empty() { "shared memory".into() } else { format!("the shared variable `{}`", self.name) }
    }
}

impl Dispatch<'_> {
    #[inline]
    pub fn warps_per_block(&self) -> usize {
        (self.launch.threads_per_block() as usize).div_ceil(self.warp_size)
    }

    /// Whether bytes of a block's shared memory are in one variable, and not in a gap.
    pub fn is_in_shared_variable(&self, address: u64, size: u64) -> bool {
        let address = in_block(address, 0);
        // MLIR declares dynamic shared memory as a variable of one byte.
        let is_unbounded = |variable: &SharedVariable| self.launch.shared > 0 && variable.size == 1;
        let holds = |variable: &SharedVariable| {
            variable.address <= address
                && (address + size <= variable.address + variable.size || is_unbounded(variable))
        };
        address >= self.dynamic_shared_start || self.shared_variables.iter().any(holds)
    }

    /// Such as "thread (8,0,0) of block (1,0,0)".
    pub fn name_thread(&self, block: u64, thread: usize) -> String {
        thread_name(coordinates(thread as u64, self.launch.block), coordinates(block, self.launch.grid)).to_string()
    }

    pub fn source_line(&self, origin: Origin) -> Option<SourceLine> {
        let loc = origin.line?;
        let (_, path) = self.files.iter().find(|(number, _)| *number == loc.file)?;
        Some(SourceLine { file: path.to_string(), line: loc.line, column: loc.column })
    }

    /// Such as ", at saxpy.cu:3:20", or nothing where the module has no line table.
    pub fn name_source(&self, origin: Origin) -> String {
        let named = |SourceLine { file, line, column }| format!(", at {file}:{line}:{column}");
        self.source_line(origin).map(named).unwrap_or_default()
    }

    /// A fault of a lane of `warp` at `origin`, unless it names another warp or another place.
    #[cold]
    pub fn report(&self, block: u64, warp: usize, origin: Origin, fault: Fault) -> Error {
        let thread = fault.warp.unwrap_or(warp) * self.warp_size + fault.lane;
        let origin = fault.origin.unwrap_or(origin);
        let acts = [Act { block, thread, origin, deed: fault.deed }].into_iter().chain(fault.other).collect::<Vec<_>>();
        const MOST_ASSERTIONS: usize = 4;
        let printed = fault.assertions.iter().take(MOST_ASSERTIONS).map(|it| self.as_a_gpu_prints(block, warp, it));
        let help = fault.help.map(String::from).into_iter().chain(printed);
        help.fold(self.error(fault.kind, &acts, fault.place), Error::with_help)
    }

    /// Tests and logs look for these words.
    fn as_a_gpu_prints(&self, block: u64, warp: usize, assertion: &Assertion) -> String {
        let Assertion { lane, claim, file, line, function } = assertion;
        let [bx, by, bz] = coordinates(block, self.launch.grid);
        let [x, y, z] = coordinates((warp * self.warp_size + lane) as u64, self.launch.block);
        let thread = format!("block: [{bx},{by},{bz}], thread: [{x},{y},{z}]");
        format!("a GPU prints: {file}:{line}: {function}: {thread} Assertion `{claim}` failed.")
    }

    /// The first act makes the message, and the others its notes.
    pub fn error(&self, kind: ErrorKind, acts: &[Act], place: Option<NamedOffset>) -> Error {
        let told = |act: &Act| {
            format!("{} {}{}", self.name_thread(act.block, act.thread), act.deed, self.name_source(act.origin))
        };
        let message = format!("{}: {}", heading(kind), acts.first().map(told).unwrap_or_default());
        let mut diagnostic =
            Diagnostic::new(message).or_at(acts.first().map(|act| act.origin.span).unwrap_or_default());
        for act in acts.iter().skip(1) {
            diagnostic = diagnostic.with_related(act.origin.span, told(act));
        }
        let party = |act: &Act| Party {
            block: coordinates(act.block, self.launch.grid),
            thread: coordinates(act.thread as u64, self.launch.block),
            span: act.origin.span,
            source: self.source_line(act.origin),
        };
        let details = Details { kernel: self.kernel.name.clone(), parties: acts.iter().map(party).collect(), place };
        Error { kind, diagnostic: diagnostic.demangled(), details: Some(Box::new(details)) }
    }

    /// The buffer or the variable that an address is in or nearest to, if there is one.
    pub fn try_place(&self, Pointer { window, address, .. }: Pointer) -> Option<NamedOffset> {
        let within = |name: &str, start: u64, size| {
            Some(NamedOffset { name: name.into(), offset: address.wrapping_sub(start) as i64, size })
        };
        match window {
            Window::Local => within("local memory", LOCAL_START.into(), 0),
            Window::Shared => {
                let variables = self.shared_variables.iter();
                let variables = variables.map(|it| (it.label(), it.address..it.address + it.size));
                let dynamic = self.dynamic_shared_start..self.dynamic_shared_start + u64::from(self.launch.shared);
                let has_dynamic = self.launch.shared > 0 || self.shared_variables.is_empty();
                let dynamic = has_dynamic.then(|| ("dynamic shared memory".into(), dynamic));
                let rank = rank_of(address);
                if self.launch.blocks_per_cluster() == 1 {
                    return NamedOffset::nearest(address, variables.chain(dynamic));
                }
                let place = NamedOffset::nearest(in_block(address, 0), variables.chain(dynamic))?;
                Some(NamedOffset { name: format!("{} in the cluster's block {rank}", place.name), ..place })
            }
            _ if address >> 32 == PARAMETER_WINDOW >> 32 => {
                within("the kernel's parameter space", PARAMETER_WINDOW, self.kernel.parameter_bytes())
            }
            _ => self.memory.place(address),
        }
    }

    /// Of an access that was made.
    pub fn place(&self, pointer: Pointer) -> NamedOffset {
        self.try_place(pointer).unwrap_or_default()
    }
}

fn heading(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Bounds => "out of bounds",
        ErrorKind::Align => "misaligned access",
        ErrorKind::Deadlock => "deadlock",
        ErrorKind::Race => "race",
        ErrorKind::Uninitialised => "uninitialised value",
        ErrorKind::Division => "division by zero",
        ErrorKind::Barrier => "divergent barrier",
        ErrorKind::Mask => "wrong mask",
        ErrorKind::Wait => "missing wait",
        ErrorKind::Assertion => "assertion failed",
        ErrorKind::StackOverflow => "stack overflow",
        ErrorKind::OutOfMemory => "out of memory",
        ErrorKind::Timeout => "timeout",
        _ => "trap",
    }
}
