//! Encodes a function. A branch that does not reach becomes a jump through registers.

use warpsmith_amdgpu::isa::{self, Dependency, Encoded, File, Generation, Hole, Instruction, Register, Value};
use warpsmith_base::Result;
use warpsmith_ir::{Loc, SymbolId};

use super::{Finisher, Kind, Step, refused};
use crate::code::{SPARE_PAIR, Usage};

/// The distance in words at which a branch goes wrong on gfx10.1.
const BAD_DISTANCE: i64 = 0x3f;

#[derive(Default)]
pub struct Bytes {
    pub code: Vec<u8>,
    pub references: Vec<Reference>,
    /// Where the code of each place starts.
    pub places: Vec<(u32, Loc)>,
}

/// A literal that is to hold one half of the distance from itself to a symbol, plus `addend`.
pub struct Reference {
    pub offset: u32,
    pub symbol: SymbolId,
    pub addend: i64,
    pub is_high: bool,
    /// To the symbol's entry in the global offset table.
    pub is_indirect: bool,
}

/// The literal or the word that holds a branch's distance, what that is counted from, and the block.
struct Leap {
    offset: usize,
    origin: usize,
    target: usize,
    is_far: bool,
}

impl Bytes {
    fn add(&mut self, encoded: &Encoded) {
        self.code.extend_from_slice(&encoded.bits.to_le_bytes()[..encoded.bytes]);
    }
}

impl Finisher<'_> {
    pub fn lay_out(&self, usage: &mut Usage) -> Result<Bytes> {
        let has_bad_distance = self.processor.isa.set.mishandles_a_branch_offset();
        // For each branch, in order.
        let mut are_far: Vec<bool> = Vec::new();
        loop {
            let (mut bytes, leaps, starts) = self.encode(&are_far)?;
            are_far.resize(leaps.len(), false);
            let mut all_reach = true;
            for (leap, is_far) in leaps.iter().zip(&mut are_far) {
                let distance = starts[leap.target] as i64 - leap.origin as i64;
                if leap.is_far {
                    bytes.code[leap.offset..][..4].copy_from_slice(&(distance as i32).to_le_bytes());
                    usage.count(Value::Register(Register::new(File::Scalar, SPARE_PAIR, 2)));
                } else if let Some(words) =
                    i16::try_from(distance / 4).ok().filter(|_| !has_bad_distance || distance / 4 != BAD_DISTANCE)
                {
                    bytes.code[leap.offset..][..2].copy_from_slice(&words.to_le_bytes());
                } else {
                    *is_far = true;
                    all_reach = false;
                }
            }
            if all_reach {
                return Ok(bytes);
            }
        }
    }

    fn encoded(&self, instruction: &Instruction) -> Result<Encoded> {
        isa::encode(self.processor.isa, instruction).map_err(|refusal| refused(self.processor, instruction, refusal))
    }

    /// Also gives where each block starts.
    fn encode(&self, are_far: &[bool]) -> Result<(Bytes, Vec<Leap>, Vec<usize>)> {
        let mut bytes = Bytes::default();
        let mut leaps = Vec::new();
        let mut starts = Vec::with_capacity(self.blocks.len());
        // The address that the last `s_getpc_b64` gave.
        let mut counter = 0;
        for (index, steps) in self.blocks.iter().enumerate() {
            starts.push(bytes.code.len());
            for step in steps {
                let start = bytes.code.len();
                if bytes.places.last().is_none_or(|(_, loc)| *loc != step.loc) {
                    bytes.places.push((start as u32, step.loc));
                }
                match (&step.kind, step.target()) {
                    (_, Some(target)) if are_far.get(leaps.len()) == Some(&true) => {
                        leaps.push(self.far_jump(step, target, target <= index, &mut bytes)?)
                    }
                    (Kind::Single(single), _) => {
                        let encoded = single.encoded;
                        bytes.add(&encoded);
                        let end = bytes.code.len();
                        match encoded.hole {
                            Some((target, Hole::Branch)) => {
                                leaps.push(Leap { offset: start, origin: end, target: target as usize, is_far: false })
                            }
                            Some((number, Hole::Literal)) => {
                                let (symbol, addend, is_indirect) = self.addresses[number as usize / 2];
                                let offset = end - 4;
                                let addend = addend + (offset - counter) as i64;
                                bytes.references.push(Reference {
                                    offset: offset as u32,
                                    symbol,
                                    addend,
                                    is_high: number % 2 == 1,
                                    is_indirect,
                                });
                            }
                            None if single.name() == "s_getpc_b64" => counter = end,
                            None => {}
                        }
                    }
                    (Kind::Pair(pair), _) => bytes.add(&pair[0].encoded),
                    (Kind::Assembly(assembled), _) => bytes.code.extend_from_slice(&assembled.bytes),
                    (Kind::Settle(_), _) => {}
                }
            }
        }
        Ok((bytes, leaps, starts))
    }

    /// Nothing needs `scc` at the start of a block.
    fn far_jump(&self, branch: &Step, target: usize, is_backwards: bool, bytes: &mut Bytes) -> Result<Leap> {
        let mut instructions =
            self.beside_counter(SPARE_PAIR, [Value::Pending(0), Value::Int(-i64::from(is_backwards))]);
        instructions.push(
            self.processor.instruction("s_setpc_b64", &[Value::Register(Register::new(File::Scalar, SPARE_PAIR, 2))]),
        );
        let mut jump = Bytes::default();
        let mut literal = 0;
        for (index, instruction) in instructions.iter().enumerate() {
            // On gfx12 a scalar result may be late if a vector instruction has ever read its register.
            if index > 0 && self.processor.generation() >= Generation::Gfx12 {
                jump.add(&self.encoded(&self.processor.instruction(
                    "s_wait_alu",
                    &[Value::Int(Dependency::ScalarWrites.operand(self.processor.isa).into())],
                ))?);
            }
            let encoded = self.encoded(instruction)?;
            jump.add(&encoded);
            literal = encoded.hole.map_or(literal, |_| jump.code.len() - 4);
        }
        let opposite = match branch.singles()[0].name() {
            "s_cbranch_scc0" => Some("s_cbranch_scc1"),
            "s_cbranch_scc1" => Some("s_cbranch_scc0"),
            "s_cbranch_execz" => Some("s_cbranch_execnz"),
            "s_cbranch_execnz" => Some("s_cbranch_execz"),
            _ => None,
        };
        if let Some(name) = opposite {
            bytes.add(&self.encoded(&self.processor.instruction(name, &[Value::Int(jump.code.len() as i64 / 4)]))?);
        }
        let start = bytes.code.len();
        bytes.code.append(&mut jump.code);
        Ok(Leap { offset: start + literal, origin: start + 4, target, is_far: true })
    }
}
