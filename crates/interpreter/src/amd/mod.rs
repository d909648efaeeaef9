//! What the calls of a kernel for an AMD GPU mean: intrinsics, inline assembly, and the functions that need the host.

mod borrowed;
mod buffer;
mod fragment;
mod lanes;
mod runtime;
mod scalar;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpsmith_amd_intrinsics::{Row, find};
use warpsmith_amdgpu::isa::Isa;
use warpsmith_amdgpu::target::TargetId;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{IntrinsicId, Module, PrimaryMap, Type};

use self::borrowed::Borrowed;
use self::buffer::Buffers;
use self::fragment::Gpu;
use self::lanes::LaneMove;
use self::runtime::Runtime;
use crate::kernel::{Arrival, BarrierKind, Caller, Failure, MachineCode, Reply, Vendor, Wait};
use crate::{Arena, Call, Callee, Cause, Datum, Grid, Word};

enum Meaning {
    Input,
    Circumstance,
    Scalar(scalar::Function),
    Lanes(Rc<LaneMove>),
    Buffer,
    Barrier,
    /// Threads take turns, so memory is always in order, and waits and hints have nothing to do.
    Nothing,
    Exit,
    Borrowed,
    Unknown,
}

impl Meaning {
    fn of(row: &'static Row, isa: Isa) -> Meaning {
        let parts: Vec<&str> = row.name.split('.').collect();
        match (row.handler().unwrap_or_default(), &parts[..]) {
            ("input" | "wave_size" | "wave_id", _) => Meaning::Input,
            ("cycles" | "time" | "lds_size" | "message_with_answer", _)
            | (_, ["s", "memtime" | "memrealtime" | "getpc" | "getreg"]) => Meaning::Circumstance,
            (_, [.., "format"]) => Meaning::Unknown,
            ("descriptor" | "buffer" | "buffer_to_lds" | "global_to_lds", _) => Meaning::Buffer,
            // To wait for the whole barrier in its second half is one of the orders that a GPU may take.
            ("barrier", _) | (_, ["s", "barrier", "wait"]) => Meaning::Barrier,
            ("end", _) => Meaning::Exit,
            _ if let Some(lane_move) = LaneMove::named(&parts, isa) => Meaning::Lanes(Rc::new(lane_move)),
            _ if let Some(function) = scalar::named(&row.name) => Meaning::Scalar(function),
            (_, ["s", "setreg" | "sendmsg" | "sendmsghalt" | "sethalt"] | ["ds", "gws", ..]) => Meaning::Unknown,
            _ if row.signature.starts_with("void") => Meaning::Nothing,
            _ if row.has("reads") => Meaning::Unknown,
            _ => Meaning::Borrowed,
        }
    }
}

/// A callee, whether its caller flushes subnormals, and the arguments that stand in its code as numbers.
type Site = (Callee, bool, Vec<u64>);

pub struct Amd {
    gpu: Gpu,
    intrinsics: PrimaryMap<IntrinsicId, Option<(&'static Row, Meaning)>>,
    runtime: Runtime,
    buffers: Buffers,
    borrowed: FxHashMap<Site, Rc<Borrowed>>,
}

impl Amd {
    /// Puts in `global` what the runtime gives a kernel.
    pub fn new(module: &Module, grid: &Grid, kernel: &str, arguments: &[Vec<u8>], global: &mut Arena) -> Result<Amd> {
        let context = &module.context;
        let processor = context.cpu.as_ref().ok_or_else(|| Diagnostic::new("the module names no AMD GPU"))?;
        let target: TargetId = processor.parse()?;
        let wave64 = context.features.iter().flat_map(|list| list.split(',')).any(|it| it == "+wavefrontsize64");
        let isa = Isa::new(target.processor.set(), wave64);
        let meaning = |name: &str| find(name).map(|row| (row, Meaning::of(row, isa)));
        Ok(Amd {
            gpu: Gpu { target, isa },
            intrinsics: context.intrinsics.values().map(|intrinsic| meaning(&intrinsic.name)).collect(),
            runtime: Runtime::new(module, grid, kernel, arguments, global)?,
            buffers: Buffers::new(isa.generation()),
            borrowed: FxHashMap::default(),
        })
    }

    /// `row` is `None` for inline assembly.
    fn borrow(&mut self, row: Option<&Row>, call: &Call<'_>, caller: &Caller<'_>) -> Result<Reply, Failure> {
        let flushes = caller.thread.flushes_subnormals();
        let site = (call.callee, flushes, fragment::literals(caller.context, row, call));
        let borrowed = match self.borrowed.get(&site) {
            Some(known) => known.clone(),
            None => {
                let refusal = |reason: Diagnostic| Failure::unsupported(call.refusal().with_note(reason.message()));
                let borrowed = Borrowed::new(self.gpu, flushes, caller.context, row, call).map_err(refusal)?;
                self.borrowed.entry(site).or_insert(Rc::new(borrowed)).clone()
            }
        };
        Ok(together(borrowed))
    }

    /// Assembly that only waits is common, and a barrier cannot be borrowed.
    fn assembly(&mut self, call: &Call<'_>, caller: &Caller<'_>) -> Result<Reply, Failure> {
        let only_waits = |opcode: &str| {
            ["s_wait", "s_barrier", "s_nop", "s_sleep", "s_setprio"].iter().any(|start| opcode.starts_with(start))
        };
        let mut opcodes = fragment::opcodes(call.name);
        if call.result != Type::VOID || !opcodes.clone().all(only_waits) {
            return self.borrow(None, call, caller);
        }
        let has_barrier = opcodes.any(|opcode| matches!(opcode, "s_barrier" | "s_barrier_wait"));
        Ok(if has_barrier { barrier() } else { together(Rc::new(LaneMove::meeting(self.gpu.isa))) })
    }
}

impl Vendor for Amd {
    fn warp_size(&self) -> usize {
        self.gpu.lanes()
    }

    fn runs_in_step(&self) -> bool {
        true
    }

    fn replaces(&self, function: &str) -> bool {
        runtime::needs_host(function)
    }

    fn reply(&mut self, call: &Call<'_>, caller: Caller<'_>) -> Result<Reply, Failure> {
        let refusal = || Failure::unsupported(call.refusal());
        let (row, meaning) = match call.callee {
            Callee::Function => return runtime::host_call(call, caller).map(Reply::Result),
            Callee::Asm(_) => return self.assembly(call, &caller),
            Callee::Intrinsic(id) => self.intrinsics[id].as_ref().ok_or_else(refusal)?,
        };
        let lanes = self.gpu.lanes();
        Ok(match meaning {
            Meaning::Input => {
                Reply::Result(Datum::scalar(call.result, self.runtime.input(&row.name, caller.place, lanes)))
            }
            Meaning::Circumstance => {
                let flaw = caller.referee.flaw(Cause::Circumstance);
                Reply::Result(Datum::scalar(call.result, caller.referee.branches).spoiled(Some(flaw)))
            }
            Meaning::Scalar(function) => Reply::Result(scalar::evaluate(*function, call, caller.place.thread % lanes)),
            Meaning::Lanes(lane_move) => together(lane_move.clone()),
            Meaning::Buffer => Reply::Result(self.buffers.serve(row, call, caller.place.thread % lanes, caller)?),
            Meaning::Barrier => barrier(),
            Meaning::Nothing => Reply::Result(Datum::void()),
            Meaning::Exit => Reply::Exit,
            Meaning::Borrowed => return self.borrow(Some(*row), call, &caller),
            Meaning::Unknown => return Err(refusal()),
        })
    }
}

fn together(code: Rc<dyn MachineCode>) -> Reply {
    Reply::Wait(Wait::Code(code))
}

fn barrier() -> Reply {
    Reply::Wait(Wait::Barrier(Arrival { kind: BarrierKind::Wait, id: 0, warps: None, vote: Word::default() }))
}
