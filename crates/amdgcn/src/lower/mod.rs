//! Puts registers in the place of virtual ones, and plain instructions in that of all others.

mod copies;
mod frame;

use smallvec::SmallVec;
use warpsmith_amdgpu::isa::{self, File, Instruction, Register, Special, Value};
use warpsmith_ir::Loc;

use crate::Processor;
use crate::allocate::Registers;
use crate::code::{BasicBlock, Item, ItemKind, Usage, spelled};
use crate::mir::{Bank, Block, Class, FIRST_ACCUMULATOR, Function, Inst, Opcode, Operand, Piece, RETURN_ADDRESS, VCC};

/// Running so many instructions with no lanes is quicker than a branch round them.
const LONGEST_UNSKIPPED: usize = 8;

pub fn lower(mut function: Function, registers: &Registers, processor: &Processor) -> (Vec<BasicBlock>, Usage) {
    drop_short_skips(&mut function, registers);
    let usage = std::mem::take(&mut function.usage);
    let mut lowerer =
        Lowerer { function: &function, registers, processor, items: Vec::new(), loc: Loc::NONE, saves_start: 0, usage };
    lowerer.lay_out_frame();
    let mut blocks = Vec::with_capacity(function.blocks.len());
    for block in &function.blocks {
        lowerer.items.reserve(block.insts.len());
        block.insts.iter().for_each(|inst| lowerer.inst(inst));
        blocks.push(BasicBlock { items: std::mem::take(&mut lowerer.items) });
    }
    (blocks, lowerer.usage)
}

fn drop_short_skips(function: &mut Function, registers: &Registers) {
    let is_idle = |function: &Function, inst: &Inst| {
        let place = |regs: crate::mir::Regs| {
            (function.info(regs).bank, registers.firsts[regs.vreg.0 as usize] + u16::from(regs.first))
        };
        inst.opcode == Opcode::Undefined || inst.as_copy().is_some_and(|(to, from)| place(to) == place(from))
    };
    let is_harmless = |inst: &Inst| {
        let ignores_exec = matches!(inst.opcode, Opcode::Assembly(_)) || inst.name() == "v_writelane_b32";
        matches!(inst.class, Class::Salu | Class::Valu | Class::Store(_)) && !ignores_exec
    };
    for index in 2..function.blocks.len() {
        let [before, skipped]: &[Block; 2] = function.blocks[index - 2..index].try_into().expect("there are two");
        let skips = before.falls_through
            && before.insts.last().is_some_and(|last| {
                last.operands[..] == [Operand::Block(index as u32)] && last.name() == "s_cbranch_execz"
            });
        let work = || skipped.insts.iter().filter(|inst| !is_idle(function, inst));
        if skips && skipped.falls_through && work().all(is_harmless) && work().count() <= LONGEST_UNSKIPPED {
            function.blocks[index - 2].insts.pop();
        }
    }
}

struct Lowerer<'a> {
    function: &'a Function,
    registers: &'a Registers,
    processor: &'a Processor,
    items: Vec<Item>,
    loc: Loc,
    /// Where in the frame the caller's registers are kept.
    saves_start: u32,
    usage: Usage,
}

fn scalar(first: u16, count: u8) -> Value {
    match (first, count) {
        (VCC, 2) => Value::Special(Special::Vcc),
        (VCC, _) => Value::Special(Special::VccLo),
        (VCC.., _) => Value::Special(Special::VccHi),
        _ => Value::Register(Register::new(File::Scalar, first, count)),
    }
}

fn vector(first: u16, count: u8) -> Value {
    Value::Register(
        first
            .checked_sub(FIRST_ACCUMULATOR)
            .map_or(Register::new(File::Vector, first, count), |first| Register::new(File::Accumulator, first, count)),
    )
}

impl Lowerer<'_> {
    fn value(&mut self, operand: Operand) -> Value {
        let value = match operand {
            Operand::Regs(regs) => {
                let first = self.registers.firsts[regs.vreg.0 as usize] + u16::from(regs.first);
                if self.function.info(regs).bank == Bank::Scalar {
                    scalar(first, regs.count)
                } else {
                    vector(first, regs.count)
                }
            }
            Operand::Int(value) => Value::Int(value),
            Operand::Special(special) => Value::Special(special),
            Operand::Reserved(number) => scalar(number, 1),
            Operand::Trap(number) => Value::Register(Register::new(File::Trap, number, 1)),
            Operand::Holder(index) => vector(self.registers.holders[usize::from(index)], 1),
            Operand::Off => Value::Off,
            Operand::Block(index) => Value::Pending(index),
        };
        self.usage.count(value);
        value
    }

    fn push(&mut self, kind: ItemKind) {
        self.items.push(Item { kind, loc: self.loc });
    }

    fn instruction(&mut self, names: &str, values: &[Value]) -> Instruction {
        values.iter().for_each(|value| self.usage.count(*value));
        self.processor.instruction(names, values)
    }

    fn emit(&mut self, names: &str, values: &[Value]) {
        let instruction = self.instruction(names, values);
        self.push(ItemKind::Instruction(instruction));
    }

    fn inst(&mut self, inst: &Inst) {
        self.loc = inst.loc;
        let values: SmallVec<[Value; 6]> = inst.operands.iter().map(|operand| self.value(*operand)).collect();
        match inst.opcode {
            Opcode::Machine(mnemonic) => {
                let has = |bits: u8, place: usize| bits >> place & 1 != 0;
                let named = values.iter().enumerate().filter(|(place, _)| !has(inst.hidden, *place));
                let operands = named.map(|(place, value)| isa::Operand {
                    neg: has(inst.negated, place),
                    abs: has(inst.absolute, place),
                    ..(*value).into()
                });
                self.push(ItemKind::Instruction(Instruction {
                    mnemonic,
                    operands: operands.collect(),
                    modifiers: inst.modifiers.iter().copied().collect(),
                }));
            }
            Opcode::Copy => self.copy(values[0], values[1]),
            Opcode::Entry => self.prologue(),
            Opcode::Undefined => {}
            Opcode::Address(symbol, addend) => {
                let first =
                    inst.defs().map(|regs| self.registers.firsts[regs.vreg.0 as usize] + u16::from(regs.first)).sum();
                self.push(ItemKind::Address { first, symbol, addend });
            }
            Opcode::Settle(traffic) => self.push(ItemKind::Settle(traffic)),
            Opcode::Assembly(index) => {
                let piece = |piece: &Piece| match piece {
                    Piece::Text(text) => text.clone(),
                    Piece::Operand(place) => spelled(values[*place]),
                };
                let registers = |values: &[Value]| {
                    values
                        .iter()
                        .filter_map(|value| if let Value::Register(register) = value { Some(*register) } else { None })
                        .collect()
                };
                let (writes, reads) = values.split_at(inst.results.into());
                let text = self.function.assemblies[index as usize].pieces.iter().map(piece).collect();
                self.push(ItemKind::Assembly { text, reads: registers(reads), writes: registers(writes) });
            }
            Opcode::Call => self.emit("s_swappc_b64", &[scalar(RETURN_ADDRESS, 2), values[usize::from(inst.results)]]),
            Opcode::Return => {
                self.epilogue();
                self.emit("s_setpc_b64", &[scalar(RETURN_ADDRESS, 2)]);
            }
        }
    }
}
