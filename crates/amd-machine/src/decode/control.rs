//! Branches, waits, barriers, caches, and the state that is no operand.

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{Counter, Generation, Memory, Modifier};

use super::operands::Lowering;
use crate::program::memory::{Cache, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::program::{Condition, Failure, Field, Op, Queue, State};
use crate::scalars::{EXEC, ScalarSource, VCC};

const WHOLE: Field = Field { shift: 0, bits: 64 };
/// The real-time clock has 100 MHz.
const REAL_TIME: State = State::Clock(10);

/// Hints, and waits for what the machine has always finished.
const IDLE: &str = "s_nop v_nop ds_nop s_delay_alu s_clause s_setprio s_waitcnt_depctr s_wait_alu s_wait_event s_version \
    s_inst_prefetch s_set_inst_prefetch_distance s_icache_inv s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm \
    s_wakeup v_clrexcp v_pipeflush s_cbranch_cdbgsys s_cbranch_cdbguser s_cbranch_cdbgsys_or_user \
    s_cbranch_cdbgsys_and_user s_prefetch_data s_prefetch_data_pc_rel s_prefetch_inst s_prefetch_inst_pc_rel \
    s_buffer_prefetch_data s_atc_probe s_atc_probe_buffer";

impl Lowering<'_> {
    pub fn control(&self) -> Option<Op> {
        let branch = |condition| Some(Op::Branch { condition, target: self.target()?.0 });
        let link = || Some(Some((self.scalar_register(0)?, self.next)));
        let clock = |state, words| {
            Some(Op::ReadState { state, field: WHOLE, to: self.scalar_register(0)?, words, issue: self.issue() })
        };
        let set_mode = |shift| {
            Some(Op::WriteState { state: State::Mode, field: Field { shift, bits: 4 }, from: self.scalar_source(0)? })
        };
        match self.name {
            name if IDLE.split_whitespace().any(|idle| idle == name) => Some(Op::Nothing),
            _ if self.effects.memory == Memory::Cache => Some(Op::Cache(self.cache(), self.issue())),
            name if name.starts_with("s_wait") => Some(Op::Wait(self.counts())),
            "s_endpgm" | "s_endpgm_saved" => Some(Op::End),
            "s_code_end" | "v_illegal" => Some(Op::Fail(Failure::NoInstruction)),
            // With no debugger, its trap does nothing.
            "s_trap" if self.immediate(0)? == 3 => Some(Op::Nothing),
            "s_trap" | "s_sethalt" | "s_sendmsghalt" | "s_setkill" => Some(Op::Fail(Failure::Trap)),
            "s_sendmsg" => Some(Op::Cache(Cache::default(), self.issue())),
            "s_sleep" | "s_sleep_var" => Some(Op::Sleep),
            "s_branch" => branch(Condition::Always),
            "s_cbranch_scc0" => branch(Condition::Scc(false)),
            "s_cbranch_scc1" => branch(Condition::Scc(true)),
            "s_cbranch_vccz" => branch(Condition::Any(VCC, false)),
            "s_cbranch_vccnz" => branch(Condition::Any(VCC, true)),
            "s_cbranch_execz" => branch(Condition::Any(EXEC, false)),
            "s_cbranch_execnz" => branch(Condition::Any(EXEC, true)),
            "s_setpc_b64" => Some(Op::Jump { target: self.scalar_source(0)?, link: None }),
            "s_swappc_b64" => Some(Op::Jump { target: self.scalar_source(1)?, link: link()? }),
            "s_call_b64" => Some(Op::Jump { target: ScalarSource::constant(self.target()?.1), link: link()? }),
            "s_barrier" => Some(Op::Barrier { signals: true, waits: true, tells_first: false }),
            "s_barrier_signal" | "s_barrier_signal_isfirst" | "s_barrier_wait" => {
                // The workgroup's own barrier is the only one that kernels may use.
                (self.immediate(0)? as i16 == -1).then_some(())?;
                let waits = self.name == "s_barrier_wait";
                Some(Op::Barrier { signals: !waits, waits, tells_first: self.name.ends_with("isfirst") })
            }
            "s_memtime" => clock(State::Clock(1), 2),
            "s_memrealtime" => clock(REAL_TIME, 2),
            "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64" => {
                const GET_REAL_TIME: i64 = 131;
                clock(if self.immediate(1)? == GET_REAL_TIME { REAL_TIME } else { State::Constant(0) }, self.words(0))
            }
            "s_getreg_b32" => {
                let (state, field) = self.hardware_register(1)?;
                Some(Op::ReadState { state, field, to: self.scalar_register(0)?, words: 1, issue: self.issue() })
            }
            "s_setreg_b32" | "s_setreg_imm32_b32" => {
                let (state, field) = self.hardware_register(0)?;
                Some(Op::WriteState { state, field, from: self.scalar_source(1)? })
            }
            "s_round_mode" => set_mode(0),
            "s_denorm_mode" => set_mode(4),
            "s_set_gpr_idx_on" => Some(Op::Index {
                index: Some(self.scalar_source(0)?),
                operands: Some(self.immediate(1)? as u32),
                is_on: Some(true),
            }),
            "s_set_gpr_idx_idx" => Some(Op::Index { index: Some(self.scalar_source(0)?), operands: None, is_on: None }),
            "s_set_gpr_idx_mode" => {
                Some(Op::Index { index: None, operands: Some(self.immediate(0)? as u32), is_on: None })
            }
            "s_set_gpr_idx_off" => Some(Op::Index { index: None, operands: None, is_on: Some(false) }),
            _ => None,
        }
    }

    /// Only a count of zero says anything of work that ends in any order.
    fn counts(&self) -> SmallVec<[(Queue, u8); 4]> {
        let mut counts = SmallVec::new();
        for (counter, left) in self.instruction.waits(self.entry.isa) {
            let (ordered, unordered): (&[Queue], &[Queue]) = match counter {
                Counter::Vm => (&[Queue::Loads], &[Queue::FlatMemory]),
                Counter::Load => (&[Queue::Loads], &[]),
                Counter::Vs | Counter::Store => (&[Queue::Stores], &[]),
                Counter::Lgkm => (&[Queue::Lds], &[Queue::Scalar, Queue::FlatLds]),
                Counter::Ds => (&[Queue::Lds], &[]),
                Counter::Km => (&[], &[Queue::Scalar]),
                _ => (&[], &[]),
            };
            counts.extend(ordered.iter().chain(unordered.iter().filter(|_| left == 0)).map(|queue| (*queue, left)));
        }
        counts
    }

    fn cache(&self) -> Cache {
        let invalidating = |shared, own| Cache { invalidates_shared: shared, invalidates_own: own, writes_back: false };
        match self.name {
            "buffer_wbinvl1" | "buffer_wbinvl1_vol" => invalidating(true, true),
            "buffer_inv" => invalidating(self.has(Modifier::Sc1), self.has(Modifier::Sc0) || self.has(Modifier::Sc1)),
            "buffer_gl1_inv" => invalidating(true, false),
            "buffer_gl0_inv" => invalidating(false, true),
            "global_inv" | "global_wbinv" => {
                invalidating(self.modifier(Modifier::Scope) >= 2, self.has(Modifier::Scope))
            }
            name => Cache { writes_back: name == "buffer_wbl2" && self.has(Modifier::Sc1), ..Cache::default() },
        }
    }

    /// Those that tell where a wave runs, or of traps, read as zero and ignore what is written.
    fn hardware_register(&self, index: usize) -> Option<(State, Field)> {
        let code = self.immediate(index)? as u32;
        let shift = code >> 6 & 31;
        let field = Field { shift, bits: ((code >> 11 & 31) + 1).min(32 - shift) };
        let generation = self.generation();
        let state = match code & 63 {
            1 => State::Mode,
            15 if generation < Generation::Gfx12 => State::Constant(SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48),
            half @ (20 | 21) if generation >= Generation::Gfx10 => State::FlatScratch(half as u8 - 20),
            29 if generation >= Generation::Gfx10 => State::Clock(1),
            30 if generation >= Generation::Gfx12 => State::Clock(1 << 32),
            _ => State::Constant(0),
        };
        Some((state, field))
    }
}
