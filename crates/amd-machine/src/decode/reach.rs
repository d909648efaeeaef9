//! Finds the instructions that a kernel can reach.
//!
//! Branches and direct calls are sure. A jump through a register may lead to any function whose address the code object
//! keeps, or to any place in its own function.

use std::collections::BTreeMap;

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{Decoded, Decoder, Effects, Flow, Special, Step, Value};
use warpsmith_base::Diagnostic;

use crate::entry::Entry;
use crate::image::Image;

pub struct Found {
    pub address: u64,
    pub bytes: u64,
    /// Two for a dual-issue pair, and none where there is no instruction.
    pub parts: SmallVec<[Part; 1]>,
    /// If these bytes are no instruction: the reason, after a colon, where one is known.
    pub flaw: Option<String>,
    /// Whether branches and direct calls lead here.
    pub is_sure: bool,
}

pub struct Part {
    pub decoded: Decoded,
    pub effects: Effects,
}

impl Part {
    pub fn names(&self, registers: &[Special]) -> bool {
        let mut values = self.decoded.instruction.operands.iter().map(|operand| operand.value);
        values.any(|value| matches!(value, Value::Special(special) if registers.contains(&special)))
    }
}

struct Search<'a> {
    image: &'a Image,
    entry: &'a Entry,
    found: BTreeMap<u64, Found>,
    sure: Vec<u64>,
    unsure: Vec<u64>,
    has_register_jumps: bool,
}

/// In order of address.
pub fn from_entry(image: &Image, entry: &Entry, most: usize) -> Result<Vec<Found>, Diagnostic> {
    let mut search = Search {
        image,
        entry,
        found: BTreeMap::new(),
        sure: vec![entry.address],
        unsure: Vec::new(),
        has_register_jumps: false,
    };
    let mut decoder = Decoder::new(entry.isa);
    while let Some((start, is_sure)) =
        search.sure.pop().map(|it| (it, true)).or_else(|| Some((search.unsure.pop()?, false)))
    {
        search.follow(&mut decoder, start, is_sure, most);
    }
    let name = &entry.kernel.name;
    if search.found.len() > most {
        return Err(Diagnostic::new(format!("`{name}` reaches more than {most} instructions, which is the limit")));
    }
    let code: Vec<Found> = search.found.into_values().collect();
    match code.array_windows().find(|[one, next]| next.address - one.address < one.bytes) {
        Some([one, _]) => Err(Diagnostic::at(
            image.span_at(one.address),
            format!("`{name}` jumps into the middle of this instruction"),
        )),
        None => Ok(code),
    }
}

impl Search<'_> {
    /// Goes straight on, until an instruction cannot.
    fn follow(&mut self, decoder: &mut Decoder, mut address: u64, mut is_sure: bool, most: usize) {
        let end_of_function = self.image.end_of_function(address);
        // The register that `s_getpc_b64` has written, and its value.
        let mut counter = None;
        while !self.found.contains_key(&address) && self.found.len() <= most {
            let found = self.read(decoder, address, is_sure);
            let next = address.wrapping_add(found.bytes);
            let flow = found.parts.first().map_or(Flow::End, |part| part.effects.flow);
            for part in &found.parts {
                let target = part.decoded.branch().map(|(_, distance)| next.wrapping_add_signed(distance));
                let target = target.or_else(|| self.computed_address(&part.decoded, next, &mut counter));
                if is_sure { &mut self.sure } else { &mut self.unsure }.extend(target);
                if matches!(flow, Flow::Jump | Flow::Call) && !std::mem::replace(&mut self.has_register_jumps, true) {
                    self.unsure.extend(self.image.code_pointers.values());
                }
            }
            let is_instruction = !found.parts.is_empty();
            self.found.insert(address, found);
            if matches!(flow, Flow::Branch | Flow::Jump | Flow::End) {
                let is_inside = end_of_function.is_some_and(|end| next < end);
                return self
                    .unsure
                    .extend(Some(next).filter(|_| self.has_register_jumps && is_inside && is_instruction));
            }
            // A function may end with a call that never returns.
            is_sure &= Some(next) != end_of_function;
            address = next;
        }
    }

    fn read(&self, decoder: &mut Decoder, address: u64, is_sure: bool) -> Found {
        let code = if address.is_multiple_of(4) { self.image.code_at(address) } else { &[] };
        let (step, bytes) = decoder.decode(code);
        let part = |decoded: &Decoded| Part { decoded: decoded.clone(), effects: decoded.effects(self.entry.isa) };
        let (parts, flaw) = match step {
            Step::Single(one) => (SmallVec::from_iter([part(one)]), None),
            Step::Pair(pair) => (pair.iter().map(part).collect(), None),
            Step::Refused(reason) => (SmallVec::new(), Some(format!(": {reason}"))),
            _ => (SmallVec::new(), (!code.is_empty()).then(String::new)),
        };
        Found { address, bytes: if parts.is_empty() { 0 } else { bytes as u64 }, parts, flaw, is_sure }
    }

    /// The code whose address an addition to the program counter gives, or gives the place of.
    fn computed_address(&self, decoded: &Decoded, next: u64, counter: &mut Option<(u16, u64)>) -> Option<u64> {
        let operands = &decoded.instruction.operands;
        let Value::Register(register) = operands.first()?.value else { return None };
        match decoded.instruction.mnemonic.name() {
            "s_getpc_b64" => *counter = Some((register.first, next)),
            "s_add_u32" | "s_add_co_u32" | "s_add_nc_u64" => {
                let (_, start) = counter.take_if(|(first, _)| *first == register.first)?;
                let Value::Int(distance) = operands.last()?.value else { return None };
                let address = start.wrapping_add_signed((distance as i32).into());
                let direct = Some(address).filter(|it| !self.image.code_at(*it).is_empty());
                return direct.or(self.image.code_pointers.get(&address).copied());
            }
            _ => {}
        }
        None
    }
}
