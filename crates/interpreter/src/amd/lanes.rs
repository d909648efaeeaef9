//! What the active lanes of a wave do together: ballots, reductions, moves between lanes, and loads that transpose.

use warpsmith_amdgpu::isa::{Generation, Isa};
use warpsmith_base::Diagnostic;
use warpsmith_ir::{Loc, Type, Types, signed};

use crate::datum::{decode, decode_shades};
use crate::kernel::{Failure, Lane, MachineCode, Outcome, Surroundings};
use crate::memory::window_of;
use crate::{Call, Cause, Datum, Flaw, Memory, Word};

pub struct LaneMove {
    kind: Kind,
    isa: Isa,
}

#[derive(Clone, Copy)]
enum Kind {
    /// The lanes only come together.
    Meeting,
    Ballot,
    InverseBallot,
    ReadFirst,
    Read,
    Write,
    Reduce(fn(u64, u64) -> u64),
    /// Whether the first argument is what a lane keeps if it gets nothing.
    Dpp {
        has_old: bool,
    },
    Dpp8,
    Permute16 {
        crosses: bool,
        is_variable: bool,
    },
    Permute64,
    Swap(usize),
    Swizzle,
    Pull {
        reads_inactive: bool,
    },
    Push,
    /// The bits of an element, unless they are as many as a lane's bytes, and the lanes that exchange them.
    Transpose {
        bits: Option<u32>,
        lanes: usize,
    },
}

/// The call of each lane that is active.
struct Wave<'a> {
    calls: Vec<Option<&'a Call<'a>>>,
    /// Of a value that is read from a lane that is not.
    absent: Flaw,
}

impl LaneMove {
    pub fn meeting(isa: Isa) -> LaneMove {
        LaneMove { kind: Kind::Meeting, isa }
    }

    /// By the parts of an intrinsic's name.
    pub fn named(parts: &[&str], isa: Isa) -> Option<LaneMove> {
        let kind = match *parts {
            ["wave", "barrier"] => Kind::Meeting,
            ["ballot"] => Kind::Ballot,
            ["inverse", "ballot"] => Kind::InverseBallot,
            ["readfirstlane"] => Kind::ReadFirst,
            ["readlane"] => Kind::Read,
            ["writelane"] => Kind::Write,
            ["wave", "reduce", operation] => Kind::Reduce(reduction(operation)?),
            [verb, "dpp"] => Kind::Dpp { has_old: verb == "update" },
            ["mov", "dpp8"] => Kind::Dpp8,
            ["permlane16", "swap"] => Kind::Swap(16),
            ["permlane32", "swap"] => Kind::Swap(32),
            [name @ ("permlane16" | "permlanex16"), ..] => {
                Kind::Permute16 { crosses: name == "permlanex16", is_variable: parts.len() > 1 }
            }
            ["permlane64"] => Kind::Permute64,
            ["ds", "swizzle"] => Kind::Swizzle,
            ["ds", "bpermute", ..] => Kind::Pull { reads_inactive: parts.len() > 2 },
            ["ds", "permute"] => Kind::Push,
            ["ds", "read", element, _] => Kind::Transpose { bits: element[2..].parse().ok(), lanes: 16 },
            ["global", "load", "tr", _] if !isa.wave64 => Kind::Transpose { bits: None, lanes: 8 },
            _ => return None,
        };
        Some(LaneMove { kind, isa })
    }

    /// The lane that an address in bytes names. Before gfx12, a wave of 64 on RDNA goes through LDS as two of 32.
    fn addressed(&self, lane: usize, address: u64) -> usize {
        let is_halved = matches!(self.isa.generation(), Generation::Gfx10 | Generation::Gfx11);
        let span = if self.isa.wave64 && !is_halved { 64 } else { 32 };
        lane - lane % span + address as usize / 4 % span
    }

    /// `None` if the call's constants have no meaning.
    fn result(&self, lane: usize, call: &Call<'_>, wave: &Wave<'_>) -> Option<Datum> {
        let arguments = &call.arguments;
        let number = |position: usize| arguments[position].bits();
        let chosen_by = |positions: std::ops::Range<usize>, result: Datum| {
            Some(result.spoiled(arguments[positions].iter().find_map(Datum::flaw)))
        };
        let lanes = if self.isa.wave64 { 64 } else { 32 };
        match self.kind {
            Kind::Meeting | Kind::Transpose { .. } => Some(Datum::void()),
            Kind::Ballot => Some(wave.ballot(call.result)),
            Kind::InverseBallot => chosen_by(0..1, Datum::scalar(call.result, number(0) >> lane)),
            Kind::ReadFirst => wave.offers(0).next().map(|(_, first)| first.clone()),
            Kind::Read => chosen_by(1..2, wave.read(0, number(1) as usize % lanes, call)),
            Kind::Write => chosen_by(1..2, arguments[if number(1) as usize % lanes == lane { 0 } else { 2 }].clone()),
            Kind::Reduce(operation) => {
                let total = wave.offers(0).map(|(_, offer)| offer.bits()).reduce(operation)?;
                Some(Datum::scalar(call.result, total).spoiled(wave.offers(0).find_map(|(_, offer)| offer.flaw())))
            }
            Kind::Dpp { has_old } => {
                let moved = usize::from(has_old);
                let [control, rows, banks, gives_zero] = [1, 2, 3, 4].map(|later| number(moved + later));
                let old = arguments[0].clone().spoiled((!has_old).then(|| Flaw::from(Cause::Literal)));
                let is_enabled = rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 1;
                Some(match dpp_source(lane, control as usize)?.and_then(|source| wave.offer(moved, source)) {
                    Some(offer) if is_enabled => offer,
                    None if is_enabled && gives_zero == 1 => zero(&old),
                    _ => old,
                })
            }
            Kind::Dpp8 => Some(wave.or_zero(0, lane & !7 | number(1) as usize >> (3 * (lane % 8)) & 7, call)),
            Kind::Permute16 { crosses, is_variable } => {
                let flags = if is_variable { 3 } else { 4 };
                let digit = if is_variable { number(2) } else { (number(3) << 32 | number(2)) >> (4 * (lane % 16)) };
                let source = (lane & !15 ^ if crosses { 16 } else { 0 }) + digit as usize % 16;
                chosen_by(2..flags, wave.fetch([0, 1], source, [number(flags), number(flags + 1)], call))
            }
            Kind::Permute64 => Some(wave.read(0, (lane ^ 32) % lanes, call)),
            // The upper lanes of the first value change places with the lower ones of the second.
            Kind::Swap(distance) => {
                let replaced = usize::from(lane & distance == 0);
                let mut words: Vec<Word> = arguments[..2].iter().map(|argument| argument.words[0]).collect();
                let fetched = wave.fetch([replaced, 1 - replaced], lane ^ distance, [number(2), number(3)], call);
                words[replaced] = fetched.words[0];
                Some(Datum { ty: call.result, words: words.into() })
            }
            Kind::Swizzle => Some(wave.or_zero(0, lane & 32 | swizzled(lane % 32, number(1) as usize & 0xffff), call)),
            Kind::Pull { reads_inactive } => {
                chosen_by(0..1, wave.fetch([1, 1], self.addressed(lane, number(0)), [reads_inactive.into(), 1], call))
            }
            // Of several that choose one lane, the last wins.
            Kind::Push => {
                let senders =
                    wave.offers(0).filter(|(sender, address)| self.addressed(*sender, address.bits()) == lane);
                let sent = senders.last().and_then(|(sender, _)| wave.offer(1, sender));
                let flaw = wave.offers(0).find_map(|(_, address)| address.flaw());
                Some(sent.unwrap_or_else(|| zero(&arguments[1])).spoiled(flaw))
            }
        }
    }
}

impl MachineCode for LaneMove {
    fn polls_alone(&self) -> bool {
        false
    }

    fn run(
        &self,
        types: &Types,
        at: Loc,
        lanes: &[Lane<'_>],
        around: Surroundings<'_, '_>,
    ) -> Result<Option<Vec<Outcome>>, Failure> {
        let absent = Flaw { cause: Cause::AbsentLane, origin: at };
        let wave = Wave { calls: lanes.iter().map(Lane::call).collect(), absent };
        let results = match self.kind {
            Kind::Transpose { bits, lanes } => wave.transposed(types, bits, lanes, around)?,
            _ => {
                let result = |(lane, call): (usize, &Call<'_>)| {
                    let unknown = || Failure::unsupported(call.refusal().with_note("it names no pattern of lanes"));
                    self.result(lane, call, &wave).ok_or_else(unknown)
                };
                wave.active().map(result).collect::<Result<_, _>>()?
            }
        };
        Ok(Some(wave.active().zip(results).map(|((lane, _), result)| (lane, Some((result, false)))).collect()))
    }
}

impl<'a> Wave<'a> {
    fn active(&self) -> impl Iterator<Item = (usize, &'a Call<'a>)> {
        self.calls.iter().enumerate().filter_map(|(lane, call)| Some((lane, (*call)?)))
    }

    /// One argument of each active lane.
    fn offers(&self, position: usize) -> impl Iterator<Item = (usize, &'a Datum)> {
        self.active().map(move |(lane, call)| (lane, &call.arguments[position]))
    }

    fn offer(&self, position: usize, lane: usize) -> Option<Datum> {
        Some((*self.calls.get(lane)?)?.arguments[position].clone())
    }

    fn read(&self, position: usize, lane: usize, own: &Call<'_>) -> Datum {
        self.offer(position, lane).unwrap_or_else(|| zero(&own.arguments[position]).spoiled(Some(self.absent)))
    }

    fn or_zero(&self, position: usize, lane: usize, own: &Call<'_>) -> Datum {
        self.fetch([position; 2], lane, [0, 1], own)
    }

    /// The flags say what an inactive lane gives: whatever its register holds, or else zero, or else the old value.
    fn fetch(&self, [old, moved]: [usize; 2], lane: usize, flags: [u64; 2], own: &Call<'_>) -> Datum {
        match (self.offer(moved, lane), flags) {
            (Some(offer), _) => offer,
            (None, [1, _]) => self.read(moved, lane, own),
            (None, [_, 1]) => zero(&own.arguments[moved]),
            (None, _) => own.arguments[old].clone(),
        }
    }

    /// Only the bits of lanes whose condition is undefined are so themselves.
    fn ballot(&self, ty: Type) -> Datum {
        let mut ballot = Word::default();
        for (lane, vote) in self.offers(0).filter(|(lane, _)| *lane < ty.bits() as usize) {
            ballot.bits |= vote.bits() << lane;
            if let Some(flaw) = vote.flaw() {
                ballot.unknown |= if flaw.cause.is_poison() { u64::MAX } else { 1 << lane };
                ballot.flaw = if ballot.is_poison() { ballot.flaw } else { flaw };
            }
        }
        Datum { ty, words: [ballot].into() }
    }

    /// Each group of lanes loads a matrix row by row, and every lane gets a column.
    fn transposed(
        &self,
        types: &Types,
        bits: Option<u32>,
        group: usize,
        around: Surroundings<'_, '_>,
    ) -> Result<Vec<Datum>, Failure> {
        let Surroundings { spaces, shared, stacks, referee, .. } = around;
        let mut rows = Vec::new();
        let mut elements = Type::VOID;
        for (lane, call) in self.calls.iter().enumerate() {
            let call = call.filter(|_| self.calls.len().is_multiple_of(group));
            let call = call.ok_or_else(|| Diagnostic::new("a load transposes while some lanes are not active"))?;
            let size = types.store_size(call.result) as usize;
            let bits = bits.unwrap_or(size as u32);
            elements = Type::int(bits).vector(8 * size as u32 / bits);
            let pointer = &call.arguments[0];
            let address = referee.rely_on(&pointer.words, "the address")?.wrapping_add(window_of(types, pointer.ty));
            let memory = spaces.view(shared, &mut stacks[lane]);
            let (bytes, shades) = memory.load(address, size)?;
            let mut row = Vec::new();
            decode(types, elements, bytes, &mut row);
            decode_shades(types, elements, shades, &mut row);
            rows.push(row);
        }
        let count = elements.lanes() as usize;
        if !group.is_multiple_of(count) {
            return Err(Failure::unsupported(Diagnostic::new("this load has no type that it can transpose")));
        }
        let column = |(lane, call): (usize, &Call<'_>)| {
            let first = lane - lane % group + lane % group / count;
            let words = (0..count).map(|item| rows[first + item * (group / count)][lane % count]).collect();
            Datum { ty: elements, words }.reinterpreted(types, call.result)
        };
        Ok(self.active().map(column).collect())
    }
}

fn zero(like: &Datum) -> Datum {
    Datum { ty: like.ty, words: like.words.iter().map(|_| Word::default()).collect() }
}

fn reduction(name: &str) -> Option<fn(u64, u64) -> u64> {
    Some(match name {
        "add" => u64::wrapping_add,
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "min" => |a, b| signed(a, 32).min(signed(b, 32)) as u64,
        "max" => |a, b| signed(a, 32).max(signed(b, 32)) as u64,
        "umin" => u64::min,
        "umax" => u64::max,
        _ => return None,
    })
}

/// The inner `None` is for a lane whose source would be outside its row, or outside the wave.
fn dpp_source(lane: usize, control: usize) -> Option<Option<usize>> {
    let row = lane & !15;
    let place = lane % 16;
    let distance = control % 16;
    Some(match (control >> 4, distance) {
        (0..0x10, _) => Some(lane & !3 | control >> (2 * (lane % 4)) & 3),
        (0x10, 1..) => (place + distance < 16).then_some(lane + distance),
        (0x11, 1..) => place.checked_sub(distance).map(|place| row + place),
        (0x12, 1..) => Some(row + (place + 16 - distance) % 16),
        (0x13, 0) => Some(lane + 1),
        (0x13, 4) => Some((lane + 1) % 64),
        (0x13, 8) => lane.checked_sub(1),
        (0x13, 12) => Some((lane + 63) % 64),
        (0x14, 0) => Some(row + 15 - place),
        (0x14, 1) => Some(lane ^ 7),
        (0x14, 2) => row.checked_sub(1),
        (0x14, 3) => (lane >= 32).then_some(31),
        (0x15, _) => Some(row + distance),
        (0x16, _) => Some(lane ^ distance),
        _ => return None,
    })
}

/// Among 32 lanes.
fn swizzled(lane: usize, pattern: usize) -> usize {
    let [kept, set, flipped] = [0, 5, 10].map(|shift| pattern >> shift & 31);
    let source = match pattern >> 13 {
        // For Fourier transforms.
        7 => ((lane as u8).reverse_bits() as usize >> 3) >> kept.count_ones() | lane & kept,
        // A rotation, in either direction.
        6 => lane & kept | (lane + if flipped & 1 == 1 { 32 - set } else { set }) & !kept,
        4 | 5 => lane & !3 | pattern >> (2 * (lane % 4)) & 3,
        _ => (lane & kept | set) ^ flipped,
    };
    source % 32
}
