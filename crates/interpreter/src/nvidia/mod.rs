//! What the calls of a kernel for an NVIDIA GPU mean: intrinsics, inline PTX, and the driver's functions.

mod barrier;
mod borrowed;
mod cluster;
mod fragment;
mod nature;
mod registers;
mod scalar;
mod warp;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Context, Function, IntrinsicId, PrimaryMap, Type, Value};

use self::cluster::ClusterCall;
use self::fragment::Borrowed;
use self::registers::register;
use self::scalar::Scalar;
use self::warp::Action;
use crate::kernel::{BarrierKind, Caller, Failure, Reply, Vendor, Wait};
use crate::{Call, Callee, Cause, Datum};

const WARP: usize = 32;
const REGISTER: &str = "llvm.nvvm.read.ptx.sreg.";
const LONGEST_ASSERTION: usize = 1000;

#[derive(Clone, Copy)]
enum Meaning {
    Register,
    Circumstance,
    Scalar(Scalar),
    Warp(Action),
    Barrier(BarrierKind, bool),
    Cluster(ClusterCall),
    ActiveMask,
    /// Threads take turns, so memory is always in order, and a fence has nothing to do.
    Nothing,
    Exit,
    Borrowed,
}

impl Meaning {
    fn of(name: &str) -> Meaning {
        let parts: Vec<&str> = name.trim_start_matches("llvm.nvvm.").split('.').collect();
        match parts[..] {
            ["read", "ptx", "sreg", "clock" | "clock64" | "globaltimer" | "smid" | "nsmid" | "gridid", ..] => {
                Meaning::Circumstance
            }
            _ if name.starts_with(REGISTER) => Meaning::Register,
            ["activemask"] => Meaning::ActiveMask,
            ["membar" | "fence" | "nanosleep" | "prefetch" | "prefetchu", ..] => Meaning::Nothing,
            ["exit"] => Meaning::Exit,
            _ if let Some((kind, is_counted)) = barrier::kind_named(&parts) => Meaning::Barrier(kind, is_counted),
            _ if let Some(call) = ClusterCall::named(&parts) => Meaning::Cluster(call),
            _ if let Some(action) = Action::named(&parts) => Meaning::Warp(action),
            _ => Scalar::named(&parts).map_or(Meaning::Borrowed, Meaning::Scalar),
        }
    }
}

/// A call's callee and value, with its function by address, and the arguments that stand in its PTX as numbers.
type Site = (Callee, *const Function, Value, Vec<u64>);

pub struct Nvidia {
    intrinsics: PrimaryMap<IntrinsicId, Meaning>,
    borrowed: FxHashMap<Site, Rc<Borrowed>>,
    actions: FxHashMap<Action, Rc<Action>>,
}

impl Vendor for Nvidia {
    fn warp_size(&self) -> usize {
        WARP
    }

    fn reply(&mut self, call: &Call<'_>, caller: Caller<'_>) -> Result<Reply, Failure> {
        let meaning = match call.callee {
            Callee::Function => return system_call(call, caller).map(Reply::Result),
            Callee::Intrinsic(id) => self.intrinsics[id],
            Callee::Asm(_) => match barrier::inline_arrival(call, caller.referee) {
                Some(arrival) => return Ok(Reply::Wait(Wait::Barrier(arrival?))),
                None => ClusterCall::inline(call.name).map_or(Meaning::Borrowed, Meaning::Cluster),
            },
        };
        let referee = &mut *caller.referee;
        Ok(match meaning {
            Meaning::Register if let Some(bits) = register(caller.place, &call.name[REGISTER.len()..]) => {
                Reply::Result(Datum::scalar(call.result, bits))
            }
            Meaning::Circumstance => {
                let bits =
                    if call.name.contains("id") { call.name.ends_with("nsmid").into() } else { referee.branches };
                Reply::Result(Datum::scalar(call.result, bits).spoiled(Some(referee.flaw(Cause::Circumstance))))
            }
            Meaning::Scalar(scalar) if let Some(result) = scalar.evaluate(call, &mut referee.choices) => {
                Reply::Result(result)
            }
            Meaning::Warp(action) => {
                let lanes = referee.rely_on(&call.arguments[action.mask_position()].words, "the mask of lanes")?;
                if lanes >> (caller.place.thread % WARP) & 1 == 0 {
                    return Err(Diagnostic::new(format!(
                        "`{}` is run by a thread that its mask leaves out",
                        call.name
                    ))
                    .into());
                }
                Reply::Wait(Wait::Warp(self.actions.entry(action).or_insert_with(|| Rc::new(action)).clone(), lanes))
            }
            Meaning::Barrier(kind, is_counted) => {
                let operands: Vec<_> = call.arguments.iter().map(|argument| argument.words[0]).collect();
                Reply::Wait(Wait::Barrier(barrier::arrival(kind, is_counted, &operands, referee)?))
            }
            Meaning::Cluster(meaning) => meaning.reply(call, caller.place),
            Meaning::ActiveMask => Reply::Wait(Wait::ActiveMask),
            Meaning::Nothing => Reply::Result(Datum::void()),
            Meaning::Exit => Reply::Exit,
            _ => Reply::Wait(Wait::Code(self.borrow(call, &caller).map_err(Failure::unsupported)?)),
        })
    }
}

impl Nvidia {
    pub fn new(context: &Context) -> Nvidia {
        let intrinsics = context.intrinsics.values().map(|intrinsic| Meaning::of(&intrinsic.name)).collect();
        Nvidia { intrinsics, borrowed: FxHashMap::default(), actions: FxHashMap::default() }
    }

    fn borrow(&mut self, call: &Call<'_>, caller: &Caller<'_>) -> Result<Rc<Borrowed>> {
        let function = caller.thread.function();
        let (_, value) = caller.thread.calls().next_back().expect("the thread is at a call");
        let is_literal = |position: usize| match call.callee {
            Callee::Asm(id) => Borrowed::takes_literal(&caller.context.asms[id].constraints, position),
            _ => function.bits(function.args(value)[position]).is_some() && call.arguments[position].ty.is_int(),
        };
        let literals = (0..call.arguments.len()).filter(|&at| is_literal(at)).map(|at| call.arguments[at].bits());
        let site = (call.callee, std::ptr::from_ref(function), value, literals.collect());
        if let Some(known) = self.borrowed.get(&site) {
            return Ok(known.clone());
        }
        let borrowed = Borrowed::new(caller.context, call, caller.place, is_literal);
        let borrowed = Rc::new(borrowed.map_err(|reason| call.refusal().with_note(reason.message()))?);
        self.borrowed.insert(site, borrowed.clone());
        Ok(borrowed)
    }
}

/// What `vprintf` prints is not kept.
fn system_call(call: &Call<'_>, Caller { memory, referee, .. }: Caller<'_>) -> Result<Datum, Failure> {
    let arguments: Vec<u64> = call.arguments.iter().map(Datum::bits).collect();
    let bits = match (call.name, &arguments[..]) {
        _ if call.result != Type::VOID && !call.result.is_small_scalar() => None,
        ("vprintf", [_, _]) => return Ok(Datum::scalar(call.result, 0).spoiled(Some(referee.flaw(Cause::Fresh)))),
        ("malloc", &[size]) => Some(memory.allocate(size, "memory from `malloc`").unwrap_or(0)),
        ("free", [0]) => Some(0),
        ("free", &[address]) => Some(memory.free(address).map(|()| 0)?),
        ("__assertfail", &[claim, ..]) => {
            let letters = (claim..).map_while(|at| Some(memory.bytes(at, 1).ok()?[0]).filter(|&letter| letter != 0));
            let claim: Vec<u8> = letters.take(LONGEST_ASSERTION).collect();
            return Err(Diagnostic::new(format!("the assertion `{}` fails", String::from_utf8_lossy(&claim))).into());
        }
        _ => None,
    };
    bits.map(|bits| Datum::scalar(call.result, bits)).ok_or_else(|| Failure::unsupported(call.refusal()))
}
