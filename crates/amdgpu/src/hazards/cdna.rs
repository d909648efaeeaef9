//! The rules of gfx9, from the manuals' tables of required wait states and from probing llc.

use super::rule::{Link, Pattern, Purpose, Rule, Window, any, passes_plus, rule, states};
use super::terms::traits::*;
use super::terms::uses::*;
use crate::isa::InstructionSet::{self, Gfx90a, Gfx908, Gfx942, Gfx950};

pub(super) fn rules(set: InstructionSet, purpose: Purpose) -> Vec<Rule> {
    let mut rules = common(set, purpose);
    if set >= Gfx942 {
        rules.extend(forwarding(purpose));
    }
    if set == Gfx950 {
        rules.extend(lane_swaps());
    }
    if set == Gfx908 {
        rules.extend(separate_accumulators(purpose));
    } else if set.has_unified_registers() {
        rules.extend(dot_products(purpose));
        rules.extend(before_mfma(set, purpose));
        rules.extend(after_mfma(set, purpose));
        rules.extend(accumulation(set, purpose));
    }
    rules
}

fn valu_writes(uses: Uses) -> Pattern {
    any(VALU).with(uses)
}

#[rustfmt::skip]
fn common(set: InstructionSet, purpose: Purpose) -> Vec<Rule> {
    let sets_register = any(SALU).with(HARDWARE_WRITE);
    let dpp_feeders = VALU | purpose.precaution(ANY);
    vec![
        rule("it uses a hardware register that has just been set", sets_register)
            .then(states(2), any(SALU).with(HARDWARE_READ | HARDWARE_WRITE)),
        rule("it returns from a trap just after TRAPSTS was set", sets_register)
            .then(states(1), any(RETURN_FROM_TRAP).with(HARDWARE_READ)),
        rule("it is a vector instruction, and MODE.vskip has just been set", any(SETS_VSKIP))
            .then(states(2), any(VALU | VECTOR_MEMORY)),
        rule("it reads `vccz` or `execz` of a mask that has just been written", valu_writes(VCC_WRITE | EXEC_WRITE))
            .then(states(5), any(VALU).with(ZERO_FLAG)),
        rule("it selects a lane by a register that a vector instruction wrote", valu_writes(SCALAR_WRITE))
            .then(states(4), any(VALU).with(LANE_SELECT)),
        rule("`v_div_fmas` reads `vcc`, which a vector instruction wrote", valu_writes(VCC_WRITE))
            .then(states(4), any(DIV_FMAS)),
        rule("it overwrites the data of a store that is wider than 64 bits", any(VMEM).with(WIDE_DATA))
            .then(states(if set >= Gfx942 { 2 } else { 1 }), valu_writes(VECTOR_WRITE)),
        rule("it accesses memory through a scalar register that a vector instruction wrote", valu_writes(SCALAR_WRITE))
            .then(states(5), any(VMEM).with(SCALAR_READ | purpose.precaution(EXEC_IMPLIED))),
        rule("it depends on `m0`, which a scalar instruction wrote", any(SALU).with(M0_WRITE))
            .then(states(1), any(ANY).but(purpose.allowance(COUNTS_LANES)).with(M0_IMPLIED)),
        rule("it has DPP, and reads a register that has just been written", any(dpp_feeders).with(VECTOR_WRITE))
            .then(states(2), any(DPP).with(VECTOR_READ | purpose.precaution(VECTOR_KEEP))),
        rule("it has DPP, and a vector instruction wrote `exec`", valu_writes(EXEC_WRITE))
            .then(states(5), any(DPP)),
    ]
}

/// From gfx942, fewer results are forwarded from one vector instruction to the next.
#[rustfmt::skip]
fn forwarding(purpose: Purpose) -> Vec<Rule> {
    let shifters = SHIFTS_RESULT | purpose.precaution(PACKED_HIGH);
    let users = any(VALU | purpose.precaution(LOADS_TO_LDS));
    vec![
        rule("it reads a scalar register that a vector instruction wrote", valu_writes(SCALAR_WRITE))
            .then(states(2), any(VALU).with(CONSTANT | purpose.precaution(MASK))),
        rule("it reads or writes one lane after a vector instruction wrote `exec`", valu_writes(EXEC_WRITE))
            .then(states(4), any(READ_LANE | WRITE_LANE)),
        rule("it reads a lane of a register that has just been written", valu_writes(VECTOR_WRITE))
            .then(states(1), any(READ_LANE).with(VECTOR_READ)),
        rule("it uses a result that SDWA or `op_sel` put in a part of its register", any(shifters).with(VECTOR_WRITE))
            .then(states(1), users.with(VECTOR_READ | VECTOR_KEEP | purpose.precaution(VECTOR_WRITE))),
        rule("it reads the result of a transcendental instruction", any(TRANSCENDENTAL).with(VECTOR_WRITE))
            .then(states(1), users.but(TRANSCENDENTAL).with(VECTOR_READ | purpose.precaution(VECTOR_KEEP))),
    ]
}

#[rustfmt::skip]
fn lane_swaps() -> Vec<Rule> {
    vec![
        rule("it permutes lanes after `v_cmpx` wrote `exec`", any(COMPARE).with(EXEC_WRITE))
            .then(states(4), any(PERMLANE)),
        rule("it permutes the lanes of a register that has just been written", valu_writes(VECTOR_WRITE))
            .then(states(2), any(PERMLANE).with(VECTOR_READ)),
    ]
}

#[rustfmt::skip]
fn dot_products(purpose: Purpose) -> Vec<Rule> {
    let dot = any(DOT).with(VECTOR_WRITE);
    // The manuals include MFMA here, but LLVM does not wait before one.
    let users = any(VALU | VECTOR_MEMORY).but(purpose.allowance(MFMA));
    let window = || states(3).until_rewritten_by(DOT);
    vec![
        rule("it multiplies the result of a dot product", dot)
            .then(window(), any(DOT).with(VECTOR_SOURCE)),
        rule("it uses the register of a dot product, and has another opcode", dot)
            .then(window(), users.with(VECTOR_READ | VECTOR_WRITE))
            .linked(Link::OverlapInOpcode(false)),
    ]
}

#[rustfmt::skip]
fn before_mfma(set: InstructionSet, purpose: Purpose) -> Vec<Rule> {
    let plain = any(VALU).but(MFMA);
    let mut rules = vec![
        rule("it is an MFMA, and reads a register that has just been written", plain.but(DOT).with(VECTOR_WRITE))
            .then(states(2), any(MFMA).with(VECTOR_READ)),
        rule("it is an MFMA, and a vector instruction wrote `exec`", plain.with(EXEC_WRITE))
            .then(states(4), any(MFMA)),
        rule("it is an `f64` FMA after an `f64` MFMA", any(DGEMM))
            .then(states(purpose.precaution(2)), any(FMA_F64)),
    ];
    if set == Gfx90a {
        // The hardware's own stall for this pair is lost when an `f64` MFMA stands between the two.
        let text = "it sends a register to memory that was written just before an `f64` MFMA";
        rules.push(rule(text, valu_writes(VECTOR_WRITE))
            .then(states(1), any(DGEMM))
            .then(states(1), any(VMEM | LDS).with(VECTOR_READ)));
    }
    rules
}

/// A later MFMA into the same registers has waited for the earlier, or follows it down the pipeline.
fn result_window(window: Window, purpose: Purpose) -> Window {
    window.until_rewritten_by(purpose.allowance(MFMA))
}

/// The wait states that gfx950 adds to XDL instructions of more than two passes.
fn longer(set: InstructionSet) -> i8 {
    i8::from(set == Gfx950)
}

/// Uses of an MFMA's registers, other than as the next one's matrix C.
#[rustfmt::skip]
fn after_mfma(set: InstructionSet, purpose: Purpose) -> Vec<Rule> {
    // For each kind: until arithmetic may read its result, until a store may, and until it may be overwritten.
    let double = if set == Gfx950 { 19 } else { 11 };
    let kinds = [
        (any(XDL).and(TWO_PASSES), [3; 3].map(passes_plus)),
        (any(XDL).but(TWO_PASSES), [3 + longer(set); 3].map(passes_plus)),
        (any(SGEMM), [2; 3].map(passes_plus)),
        (any(DGEMM).and(FOUR_PASSES), [6, 9, 6].map(states)),
        (any(DGEMM).but(FOUR_PASSES), [double, 18, 11].map(states)),
    ];
    let others = any(VALU | VECTOR_MEMORY).but(MFMA);
    let reads = VECTOR_READ | purpose.precaution(VECTOR_KEEP);
    let mut rules = vec![
        rule("it overwrites the matrix C that an MFMA is still reading", any(XDL).with(ADDEND))
            .then(passes_plus(-1), others.with(VECTOR_WRITE)),
    ];
    for (kind, windows) in kinds {
        let result = kind.with(VECTOR_WRITE);
        let [read, stored, overwritten] = windows.map(|window| result_window(window, purpose));
        // Between two MFMAs LLVM 22 looks back over no more than 19 states, though gfx950 may need 20.
        let multiplied = if purpose == Purpose::Check { read.clone().or_after(19, ANY) } else { read.clone() };
        rules.extend([
            rule("it multiplies the result of an MFMA", result).then(multiplied, any(MFMA).with(VECTOR_SOURCE)),
            rule("it reads the result of an MFMA", result).then(read, any(VALU).but(MFMA).with(reads)),
            rule("it sends the result of an MFMA to memory", result).then(stored, any(VECTOR_MEMORY).with(reads)),
            rule("it overwrites the result of an MFMA", result).then(overwritten, others.with(VECTOR_WRITE)),
        ]);
    }
    rules
}

/// One MFMA's result as the next one's matrix C. The very same registers are forwarded, with few exceptions.
#[rustfmt::skip]
fn accumulation(set: InstructionSet, purpose: Purpose) -> Vec<Rule> {
    let small_double = any(DGEMM).and(FOUR_PASSES);
    let large_double = any(DGEMM).but(FOUR_PASSES);
    let mut same = vec![(small_double, states(4), small_double)];
    let mut overlapping = vec![
        (small_double, states(4), any(SGEMM | DGEMM)),
        (large_double, states(if set == Gfx950 { 17 } else { 9 }), any(SGEMM | DGEMM)),
    ];
    if set == Gfx90a {
        overlapping.extend([(any(XDL), passes_plus(0), any(XDL)), (any(XDL), passes_plus(1), any(DGEMM))]);
    } else {
        same.push((any(TWO_PASSES), states(2), any(MFMA)));
        overlapping.extend([
            (any(XDL), passes_plus(1 + longer(set)), any(XDL)),
            (any(XDL).and(TWO_PASSES), passes_plus(1), any(SGEMM | DGEMM)),
            (any(XDL).but(TWO_PASSES), passes_plus(1 + longer(set)), any(SGEMM | DGEMM)),
            (any(SGEMM), passes_plus(0), any(SGEMM | DGEMM)),
        ]);
    }
    let add = |text, link| move |(earlier, window, later): (Pattern, Window, Pattern)| {
        rule(text, earlier.with(VECTOR_WRITE)).then(result_window(window, purpose), later.with(ADDEND)).linked(link)
    };
    let same = same.into_iter().map(add("it adds to the result of a short MFMA", Link::Same));
    let text = "its matrix C overlaps an MFMA's result, and is not the same";
    same.chain(overlapping.into_iter().map(add(text, Link::OverlapNotSame))).collect()
}

/// On gfx908 an MFMA's result is in accumulation registers, which only it and two moves can reach.
#[rustfmt::skip]
fn separate_accumulators(purpose: Purpose) -> Vec<Rule> {
    let writes_vector = valu_writes(VECTOR_WRITE).in_vector_file();
    let feeds = any(MFMA | ACCUMULATOR_WRITE);
    let result = any(MFMA).with(VECTOR_WRITE);
    let moved_in = any(ACCUMULATOR_WRITE).with(VECTOR_WRITE);
    let moved_out = any(ACCUMULATOR_READ).with(VECTOR_WRITE);
    let moves_out = any(ACCUMULATOR_READ).with(VECTOR_READ);
    vec![
        rule("the matrix unit reads a register that has just been written", writes_vector)
            .then(states(2), feeds.with(VECTOR_READ)),
        rule("it runs in the matrix unit, and a vector instruction wrote `exec`", valu_writes(EXEC_WRITE))
            .then(states(4), feeds),
        rule("its matrix C overlaps an MFMA's result, and is not the same", result)
            .then(states(2), any(MFMA).with(ADDEND)).linked(Link::OverlapNotSame),
        rule("it multiplies the result of an MFMA", result).then(states(4), any(MFMA).with(VECTOR_SOURCE)),
        rule("it reads the result of an MFMA", result).then(passes_plus(2), moves_out),
        rule("it overwrites the result of an MFMA", result).then(passes_plus(-1), moved_in),
        rule("it overwrites the matrix C that an MFMA is still reading", any(MFMA).with(ADDEND))
            .then(passes_plus(-3), moved_in),
        rule("its matrix C has just been written", moved_in).then(states(1), any(MFMA).with(ADDEND)),
        rule("it reads an accumulation register that has just been written", moved_in)
            .then(states(3), any(MFMA | ACCUMULATOR_READ).with(VECTOR_SOURCE)),
        rule("it overwrites an accumulation register that has just been written", moved_in)
            .then(states(purpose.precaution(3)), moved_in),
        rule("it sends a register to memory that has just been moved from an accumulator", moved_out)
            .then(states(2), any(VMEM | LDS).with(VECTOR_READ)),
    ]
}
