//! Recognises atomics on part of a word. PTX has none, so compilers and people round the address down and work on the
//! whole word. Only the part has to be in bounds, and only the part can race.

use rustc_hash::FxHashMap;
use warpsmith_base::Result;
use warpsmith_ptx::Type;

use super::linker::Linker;
use super::resolve::{Body, Line};
use super::usages::{Definitions, address_register, definitions, registers};
use super::{Arg, Decoder};
use crate::access::Part;
use crate::common::Kind;
use crate::step::{Step, step};
use crate::warp::{Slot, Target};

/// How many instructions are followed back from an address.
const MAX_DEPTH: usize = 6;

#[derive(Default)]
pub struct NarrowAtomics {
    /// By the register that holds the word's address.
    parts: FxHashMap<usize, Part>,
    /// For each `and` that rounds an address, by its result: the row that keeps the address as it was.
    unrounded: FxHashMap<usize, Slot>,
}

impl NarrowAtomics {
    pub fn of(body: &Body<'_>, linker: &mut Linker) -> NarrowAtomics {
        let word = |line: &Line<'_>| match line {
            Line::Instruction { opcode, args, .. } if is_bitwise_atomic(opcode) => address_register(args),
            _ => None,
        };
        let words: Vec<_> = body.lines.iter().filter_map(word).collect();
        let mut found = NarrowAtomics::default();
        if words.is_empty() {
            return found;
        }
        let definitions = definitions(body);
        for word in words {
            if let Some((masked, size)) = rounding(&definitions, word, MAX_DEPTH) {
                let address = *found.unrounded.entry(masked).or_insert_with(|| linker.new_rows(32));
                found.parts.insert(word, Part { address, size });
            }
        }
        found
    }
}

/// The kinds that can leave the rest of a word as it is.
fn is_bitwise_atomic(opcode: &str) -> bool {
    (opcode.starts_with("atom.") || opcode.starts_with("red."))
        && opcode.split('.').any(|word| matches!(word, "cas" | "and" | "or" | "xor"))
}

/// Finds `address & -4` or `address - (address & 3)`, and the same with 2 for half a word. Gives the result of that
/// `and`, and the size of the part.
fn rounding(definitions: &Definitions<'_>, register: usize, depth: usize) -> Option<(usize, u64)> {
    let [(name, operands)] = definitions[register][..] else { return None };
    match (name, operands) {
        ("and", [Arg::Register(_), Arg::Constant(mask)]) => match mask.bits_as(Type::Bits(32)) as i32 {
            3 | -4 => Some((register, 1)),
            2 | -3 => Some((register, 2)),
            _ => None,
        },
        ("add" | "sub" | "neg" | "mov" | "cvt" | "cvta", _) if depth > 0 => {
            operands.iter().flat_map(registers).find_map(|source| rounding(definitions, source, depth - 1))
        }
        _ => None,
    }
}

impl Decoder<'_> {
    /// Comes before an `and`.
    pub(super) fn keep_unrounded_address(&mut self) -> Result<()> {
        if let [Arg::Register(result), address, _] = self.args
            && let Some(&kept) = self.narrow_atomics.unrounded.get(result)
        {
            let low_word = self.read_low(address, Type::Bits(16))?.with_bits(32);
            self.emit(Kind::Copy.of(Target::lasting(kept), [low_word]));
        }
        Ok(())
    }

    /// What the instruction at hand stands in for, if it is such an atomic or the load of its first guess.
    pub(super) fn part(&self) -> Option<Part> {
        let parts = &self.narrow_atomics.parts;
        if parts.is_empty() || !(self.opcode.starts_with("ld.") || is_bitwise_atomic(self.opcode)) {
            return None;
        }
        parts.get(&address_register(self.args)?).copied()
    }

    /// Lets the access reach past the end of a buffer, as far as its word does.
    pub(super) fn narrowed(&self, access: Step) -> Step {
        let Some(part) = self.part() else { return access };
        step(move |warp, context, mask| {
            context.part = Some(part);
            let outcome = access.run(warp, context, mask);
            context.part = None;
            outcome
        })
    }
}
