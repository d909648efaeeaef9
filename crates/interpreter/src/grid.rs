//! Whole kernels: blocks run one after another, and the threads of a block take turns.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Module, SymbolId};

use crate::collective::{Collective, WARP};
use crate::{Call, Callee, Datum, Memory, Program, Stop, Thread};

/// How many basic blocks a thread runs before the next has its turn, so that one may spin on another's store.
const TURN: u64 = 1000;
const MAX_THREADS: u64 = 1024;

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: [u32; 3],
    /// Of each block.
    pub threads: [u32; 3],
    pub dynamic_shared: u64,
    /// A block that has had this many rounds of turns is taken to be endless. A turn is up to 1000 branches.
    pub max_rounds: u64,
}

/// A thread of the running block.
struct Member<'p> {
    thread: Thread<'p>,
    state: State<'p>,
}

enum State<'p> {
    Ready,
    Waiting(Collective, Call<'p>),
    Ended,
}

impl Grid {
    /// Loads the module and runs one of its kernels.
    ///
    /// Of the intrinsics it knows the registers that place a thread in its grid, the barriers of a whole block or of a
    /// warp, shuffles and votes. It refuses any other by name, and inline assembly too.
    pub fn launch(&self, module: &Module, memory: &mut dyn Memory, kernel: &str, arguments: &[Datum]) -> Result<()> {
        if !(1..=MAX_THREADS).contains(&volume(self.threads)) {
            return Err(Diagnostic::new(format!("a block must have from 1 to {MAX_THREADS} threads")));
        }
        let program = Program::load_with_shared(module, memory, self.dynamic_shared)?;
        let is_kernel = |&symbol: &SymbolId| module.context.function(symbol).is_some_and(|info| info.is_kernel);
        let missing = || Diagnostic::new(format!("there is no kernel `{kernel}`"));
        let kernel = program.find(kernel).filter(is_kernel).ok_or_else(missing)?;
        (0..volume(self.blocks)).try_for_each(|block| {
            let member =
                |_| Ok(Member { thread: Thread::new(&program, memory, kernel, arguments)?, state: State::Ready });
            let mut members = (0..volume(self.threads)).map(member).collect::<Result<Vec<_>>>()?;
            self.run_block(memory, block, &mut members)
        })
    }

    fn run_block(&self, memory: &mut dyn Memory, block: u64, members: &mut [Member<'_>]) -> Result<()> {
        let blame = |error: Diagnostic, thread: usize| {
            let (thread, block) = (coordinates(thread as u64, self.threads), coordinates(block, self.blocks));
            error.with_help(format!("this is thread {thread:?} of block {block:?}"))
        };
        for _ in 0..self.max_rounds {
            for (index, member) in members.iter_mut().enumerate() {
                self.take_turn(memory, block, index, member).map_err(|error| blame(error, index))?;
            }
            for index in 0..members.len() {
                release(members, index).map_err(|error| blame(error, index))?;
            }
            if members.iter().any(|member| matches!(member.state, State::Ready)) {
                continue;
            }
            return members.iter().enumerate().try_for_each(|(index, member)| match &member.state {
                State::Waiting(_, call) => {
                    let message = format!("`{}` waits for threads that never come to it", call.name);
                    Err(blame(Diagnostic::at(call.span, message), index))
                }
                _ => Ok(()),
            });
        }
        Err(Diagnostic::new(format!("the kernel has not ended after {} rounds", self.max_rounds)))
    }

    fn take_turn(&self, memory: &mut dyn Memory, block: u64, index: usize, member: &mut Member<'_>) -> Result<()> {
        if !matches!(member.state, State::Ready) {
            return Ok(());
        }
        match member.thread.run(memory, TURN)? {
            Stop::Paused => {}
            Stop::Returned(_) => member.state = State::Ended,
            Stop::Call(call) => {
                let name = call.name.strip_prefix("llvm.nvvm.").filter(|_| call.callee == Callee::Intrinsic);
                let name = name.ok_or_else(|| call.refusal())?;
                match self.register(name, block, index as u64) {
                    Some(bits) => member.thread.resume(&Datum::scalar(call.result, bits))?,
                    None => member.state = State::Waiting(Collective::of(name, &call, index)?, call),
                }
            }
        }
        Ok(())
    }

    fn register(&self, name: &str, block: u64, thread: u64) -> Option<u64> {
        let name = name.strip_prefix("read.ptx.sreg.")?;
        let (family, part) = name.split_once('.').unwrap_or((name, ""));
        let along =
            |triple: [u32; 3]| ["x", "y", "z"].iter().position(|&axis| axis == part).map(|at| triple[at].into());
        let lane = thread % WARP as u64;
        let own = 1u64 << lane;
        match (family, part) {
            ("tid", _) => along(coordinates(thread, self.threads)),
            ("ntid", _) => along(self.threads),
            ("ctaid", _) => along(coordinates(block, self.blocks)),
            ("nctaid", _) => along(self.blocks),
            ("warpsize", _) => Some(WARP as u64),
            ("laneid", _) => Some(lane),
            ("lanemask", "eq") => Some(own),
            ("lanemask", "lt") => Some(own - 1),
            ("lanemask", "le") => Some(2 * own - 1),
            ("lanemask", "ge") => Some(!(own - 1)),
            ("lanemask", "gt") => Some(!(2 * own - 1)),
            ("dynamic_smem_size", _) => Some(self.dynamic_shared),
            _ => None,
        }
    }
}

/// Lets the threads that wait together with thread `index` go on, if all of them have come. None waits for one that
/// has ended.
fn release(members: &mut [Member<'_>], index: usize) -> Result<()> {
    let State::Waiting(collective, _) = members[index].state else { return Ok(()) };
    let mut party = Vec::new();
    for other in collective.threads(members.len()) {
        match &members[other].state {
            State::Waiting(same, call) if *same == collective => party.push((other, call)),
            State::Ended => {}
            _ => return Ok(()),
        }
    }
    let results: Vec<_> = party.iter().map(|&(other, call)| (other, collective.result(other, call, &party))).collect();
    results.into_iter().try_for_each(|(other, result)| {
        members[other].state = State::Ready;
        members[other].thread.resume(&result)
    })
}

fn volume(size: [u32; 3]) -> u64 {
    size.into_iter().fold(1, |volume: u64, length| volume.saturating_mul(length.into()))
}

fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}
