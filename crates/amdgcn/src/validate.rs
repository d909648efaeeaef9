//! The rules that hold after each step, for `--verify-each`. A fault names the step and the instruction.

use warpsmith_amdgpu::hazards::{self, Rules};

use crate::Processor;
use crate::allocate::live::{Liveness, SLOTS, Segment};
use crate::allocate::{Budget, Registers};
use crate::mir::{Bank, FIRST_ACCUMULATOR, Function, Inst, Opcode, Operand, Regs, VCC, survives_calls};

type Verdict = Result<(), String>;

fn require(holds: bool, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

fn at(block: usize, inst: &Inst, rule: &str) -> String {
    format!("{rule}: `{inst}` in block {block}")
}

/// While registers are virtual.
pub fn instructions(function: &Function, processor: &Processor) -> Verdict {
    let mut is_ever_defined = vec![false; function.units as usize];
    let all = || {
        function.blocks.iter().enumerate().flat_map(|(block, data)| data.insts.iter().map(move |inst| (block, inst)))
    };
    for (block, inst) in all() {
        operands(function, processor, inst).map_err(|rule| at(block, inst, &rule))?;
        inst.defs().for_each(|regs| is_ever_defined[function.units_of(regs)].fill(true));
    }
    // The blocks are in an order in which each follows those that dominate it.
    let mut is_defined = vec![false; is_ever_defined.len()];
    for (block, inst) in all() {
        let is_early =
            inst.uses().flat_map(|regs| function.units_of(regs)).any(|unit| is_ever_defined[unit] && !is_defined[unit]);
        require(!is_early, "a register is read before it is written").map_err(|rule| at(block, inst, &rule))?;
        inst.defs().for_each(|regs| is_defined[function.units_of(regs)].fill(true));
    }
    for (block, data) in function.blocks.iter().enumerate() {
        let is_branch = |inst: &&Inst| inst.operands.iter().any(|operand| matches!(operand, Operand::Block(_)));
        if let Some(inst) = data.insts.iter().rev().skip_while(is_branch).find(is_branch) {
            return Err(at(block, inst, "a branch is not at the end of its block"));
        }
        let mut successors = data.linear_successors(block as u32).chain(data.logical_successors.iter().copied());
        require(successors.all(|next| (next as usize) < function.blocks.len()), "an edge leads to no block")?;
        for (index, inst) in data.insts.iter().enumerate().filter(|(_, inst)| reads_scc(inst)) {
            let setter = data.insts[..index]
                .iter()
                .rev()
                .find(|before| before.name() != "s_mov_b32" && !before.keeps_scc() && before.name().starts_with("s_"));
            require(inst.is_glued && setter.is_some_and(sets_scc), "`scc` is read, and has not just been set")
                .map_err(|rule| at(block, inst, &rule))?;
        }
    }
    Ok(())
}

fn reads_scc(inst: &Inst) -> bool {
    ["s_cselect", "s_cbranch_scc", "s_addc", "s_subb", "s_add_co_ci", "s_sub_co_ci"]
        .iter()
        .any(|stem| inst.name().starts_with(stem))
}

fn sets_scc(inst: &Inst) -> bool {
    ["s_cmp", "s_and_b", "s_xor_b", "s_add", "s_sub"].iter().any(|stem| inst.name().starts_with(stem))
}

fn operands(function: &Function, processor: &Processor, inst: &Inst) -> Verdict {
    for regs in inst.operands.iter().filter_map(|operand| operand.regs()) {
        let info = function.vregs.get(regs.vreg.0 as usize).ok_or("there is no such register")?;
        require(regs.count > 0 && regs.first + regs.count <= info.words, "an operand reaches past its register")?;
        let align = processor.alignment(info.bank, regs.count);
        let is_aligned = info.fixed.is_some() || info.align >= align && regs.first % align == 0;
        require(is_aligned, "the registers of an operand need not be aligned")?;
    }
    let is_alike = |(a, b): (Regs, Regs)| (function.info(a).bank, a.count) == (function.info(b).bank, b.count);
    require(inst.tied().all(is_alike), "a result is tied to a source of another kind")?;
    let is_possible = |(to, from): (Regs, Regs)| {
        to.count == from.count && (function.info(to).bank, function.info(from).bank) != (Bank::Scalar, Bank::Vector)
    };
    require(inst.as_copy().is_none_or(is_possible), "no move can do this copy")
}

pub fn allocation(function: &Function, processor: &Processor, registers: &Registers, budget: Budget) -> Verdict {
    instructions(function, processor)?;
    let first = |regs: Regs| registers.firsts[regs.vreg.0 as usize] + u16::from(regs.first);
    for bank in [Bank::Scalar, Bank::Vector] {
        let liveness = Liveness::new(function, bank);
        let mut held: Vec<(u16, Segment)> = Vec::new();
        for (info, start) in function.vregs.iter().zip(&registers.firsts).filter(|(info, _)| info.bank == bank) {
            for word in 0..u16::from(info.words) {
                let segments = liveness.of(info.first_unit as usize + usize::from(word));
                let number = start + word;
                let is_allowed = match bank {
                    Bank::Scalar => number < budget.scalars || (VCC..VCC + 2).contains(&number),
                    Bank::Vector => {
                        (number < budget.vectors || number >= FIRST_ACCUMULATOR) && !registers.holders.contains(&number)
                    }
                };
                require(
                    is_allowed || segments.is_empty() || info.fixed.is_some(),
                    &format!("register {number} may not be given out"),
                )?;
                held.extend(segments.iter().map(|segment| (number, *segment)));
            }
        }
        let mut calls = Vec::new();
        for ((block, data), start) in function.blocks.iter().enumerate().zip(&liveness.block_starts) {
            for (inst, slot) in data.insts.iter().zip((*start..).step_by(SLOTS as usize)) {
                calls.extend((inst.opcode == Opcode::Call).then_some(slot + 1));
                let is_shared = inst.tied().all(|(result, source)| first(result) == first(source));
                require(is_shared, "a tied result has registers of its own").map_err(|rule| at(block, inst, &rule))?;
            }
        }
        let describe = |slot: u32, rule: String| {
            let block = liveness.block_starts.partition_point(|start| *start <= slot) - 1;
            function.blocks[block]
                .insts
                .get(((slot - liveness.block_starts[block]) / SLOTS) as usize)
                .map_or(rule.clone(), |inst| at(block, inst, &rule))
        };
        held.sort_unstable_by_key(|(number, segment)| (*number, segment.start));
        for own in held.chunk_by(|a, b| a.0 == b.0) {
            let mut longest = own[0].1;
            for &(number, segment) in own {
                let call =
                    calls.get(calls.partition_point(|slot| *slot < segment.start)).filter(|slot| **slot < segment.end);
                if let Some(slot) = call.filter(|_| !survives_calls(bank, number)) {
                    return Err(describe(*slot, format!("a call overwrites register {number}")));
                } else if segment.start < longest.end && segment.value != longest.value {
                    return Err(describe(segment.start, format!("register {number} holds two values")));
                } else if segment.end > longest.end {
                    longest = segment;
                }
            }
        }
    }
    Ok(())
}

/// By the rules that the machine checks.
pub fn wait_states(code: &[u8], processor: &Processor) -> Verdict {
    match hazards::find_in_code(&Rules::to_check(processor.isa), code).first() {
        Some(hazard) => Err(format!("the instruction at {:#x} lacks {}: {}", hazard.later, hazard.remedy, hazard.rule)),
        None => Ok(()),
    }
}
