//! The rules of gfx10 to gfx12. The hardware tracks dependencies, and these are its known gaps. The manuals name few of
//! them, so most come from probing llc.

use super::Remedy::{self, Await};
use super::rule::{Link, Purpose, Rule, any, rule, states, unbounded};
use super::terms::traits::*;
use super::terms::uses::*;
use crate::isa::Dependency::{MemoryReads, ScalarWrites, VectorWrites, VectorWritesToScalars, VectorWritesToVcc};
use crate::isa::{Generation, InstructionSet, Isa};

pub(super) fn rules(isa: Isa, purpose: Purpose) -> Vec<Rule> {
    let generation = isa.generation();
    let mut rules = Vec::new();
    if isa.set != InstructionSet::Gfx1030 {
        rules.push(permutation());
    }
    if generation == Generation::Gfx10 {
        rules.push(denormal_mode());
    } else {
        rules.push(wmma());
    }
    if isa.set < InstructionSet::Gfx1030 {
        rules.extend(first_generation(purpose));
    }
    if isa.set == InstructionSet::Gfx1100 {
        rules.push(transcendental_use(purpose));
    }
    if generation == Generation::Gfx11 && isa.wave64 {
        rules.push(partial_forwarding(purpose));
        rules.extend(mask_writes(purpose));
    }
    if generation == Generation::Gfx12 {
        rules.extend(scalar_cache(purpose));
        rules.push(privileged_state());
    }
    rules
}

fn permutation() -> Rule {
    rule("it permutes lanes straight after `v_cmpx` wrote `exec`", any(COMPARE).with(EXEC_WRITE))
        .then(unbounded().until(any(VALU).but(VECTOR_NOP)), any(PERMLANE))
        .mended_by(Remedy::VectorMove)
}

fn denormal_mode() -> Rule {
    rule("it changes the denormal mode under a floating-point atomic", any(VMEM).and(FLOAT_ATOMIC))
        .then(states(3).until(any(VALU | WAIT)), any(DENORM_MODE))
}

fn wmma() -> Rule {
    rule("it multiplies the result of the WMMA before it", any(WMMA).with(VECTOR_WRITE))
        .then(unbounded().until(any(VALU)), any(WMMA).with(VECTOR_SOURCE))
        .mended_by(Remedy::VectorNop)
}

/// On gfx10.1, a write can overtake an earlier read by another unit.
#[rustfmt::skip]
fn first_generation(purpose: Purpose) -> Vec<Rule> {
    let reads = SCALAR_READ | purpose.precaution(EXEC_IMPLIED);
    // LLVM counts a load to LDS as a vector ALU instruction.
    let valu = VALU | purpose.allowance(LOADS_TO_LDS);
    let ends_reading = valu | DRAINS_ALL | DRAINS_VM_VSRC;
    let reads_exec = any(ANY).but(valu).with(EXEC_SOURCE | EXEC_IMPLIED);
    let exec_is_in_use = unbounded().until(any(DRAINS_SA_SDST)).until(any(VALU).with(SCALAR_WRITE));
    let across_branch = |earlier: Traits, later: Traits| {
        let window = || unbounded().until(any(DRAINS_STORES));
        rule("it and an access of the other kind, LDS or memory, have a branch between them", any(earlier))
            .then(window().until(any(VMEM | LDS)), any(BRANCH))
            .then(window().until(any(VMEM | LDS)), any(later))
            .mended_by(Remedy::AwaitStores)
    };
    vec![
        rule("it overwrites a scalar register that a vector memory instruction reads", any(VMEM | LDS).with(reads))
            .then(unbounded().until(any(ends_reading)), any(SALU | SMEM).with(SCALAR_WRITE))
            .mended_by(Await(MemoryReads)),
        rule("it overwrites a register that a scalar load reads", any(SMEM).with(reads))
            .then(unbounded().until(any(SALU | DRAINS_LGKM)), any(VALU).with(SCALAR_WRITE))
            .mended_by(Remedy::ScalarMove),
        rule("it overwrites `exec`, which another unit reads", reads_exec)
            .then(exec_is_in_use, any(VALU).with(EXEC_WRITE))
            .mended_by(Await(ScalarWrites)),
        across_branch(LDS, VMEM),
        across_branch(VMEM, LDS),
    ]
}

/// Memory instructions wait for the vector results before them, as `depctr_va_vdst(0)` does.
const DRAINS_VECTOR_WRITES: Traits = DRAINS_VA_VDST | VECTOR_MEMORY;

fn transcendental_use(purpose: Purpose) -> Rule {
    let window = unbounded().or_after(6, VALU).or_after(2, TRANSCENDENTAL).until(any(DRAINS_VECTOR_WRITES));
    rule("it reads the result of a transcendental instruction", any(TRANSCENDENTAL).with(VECTOR_WRITE))
        .then(window, any(VALU).with(VECTOR_READ | purpose.precaution(VECTOR_KEEP)))
        .mended_by(Await(VectorWrites))
}

/// In wave64, only one half of a result may be forwarded when `exec` changes between two of them.
fn partial_forwarding(purpose: Purpose) -> Rule {
    let window = |valus| unbounded().or_after(valus, VALU).until(any(DRAINS_VECTOR_WRITES)).until_rewritten_by(VALU);
    let writes = any(VALU).with(VECTOR_WRITE).one_by_one();
    // With a third register, the fault also depends on when that was written.
    let reader = any(VALU).and(purpose.allowance(TWO_VECTORS));
    rule("it reads two results, between which a scalar instruction wrote `exec`", writes)
        .then(window(3), any(SALU).with(EXEC_WRITE))
        .linked(Link::Unrelated)
        .then(window(3).continued(), writes)
        .linked(Link::Second)
        .then(window(5), reader.with(VECTOR_READ | purpose.precaution(VECTOR_KEEP)))
        .linked(Link::Both)
        .mended_by(Await(VectorWrites))
}

/// The ways to write a scalar register, each with the wait that covers it.
const WRITERS: [(Traits, Uses, Traits, Remedy); 4] = [
    (SCALAR, SGPR_WRITE, DRAINS_SA_SDST, Await(ScalarWrites)),
    (SCALAR, VCC_WRITE, DRAINS_SA_SDST, Await(ScalarWrites)),
    (VALU, SGPR_WRITE, DRAINS_VA_SDST, Await(VectorWritesToScalars)),
    (VALU, VCC_WRITE, DRAINS_VA_VCC, Await(VectorWritesToVcc)),
];

/// In wave64 on gfx11, a register that has served as a lane mask can be read with its old value after a write.
fn mask_writes(purpose: Purpose) -> [Rule; 4] {
    WRITERS.map(|(writer, writes, drains, remedy)| {
        let readers = if writer == VALU { VALU } else { VALU | SCALAR };
        // LLVM does not look for the reader, and waits at once.
        let reader =
            if purpose == Purpose::Check { any(readers).with(SGPR_READ | VCC_READ) } else { any(ANY).but(drains) };
        rule(
            "it reads a scalar register that served as a lane mask and was then rewritten",
            any(VALU).with(MASK).one_by_one(),
        )
        .then(unbounded().until_rewritten_by(ANY), any(writer).with(writes).one_by_one())
        .then(unbounded().until(any(drains)).until_rewritten_by(ANY), reader)
        .mended_by(remedy)
    })
}

/// On gfx12, once the vector unit has read a pair of scalar registers, later writes to it have to be waited for.
fn scalar_cache(purpose: Purpose) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (writer, writes, drains, remedy) in WRITERS {
        let reads = if writes == VCC_WRITE { VCC_READ } else { SGPR_READ | purpose.precaution(MISTAKEN_READ) };
        let mut window = unbounded().until(any(drains | SMEM | BUFFER));
        if writer == VALU {
            window = window.perhaps_until(purpose, any(SCALAR).with(reads));
        }
        if writes == VCC_WRITE {
            window = window.until(any(VALU | SCALAR).with(VCC_WRITE));
        }
        let written = |window, reader| {
            let text = "it reads a scalar register that the vector unit had read, and that was then rewritten";
            let rule = rule(text, any(VALU).with(reads)).then(unbounded(), any(writer).with(writes));
            Rule { is_lasting: true, ..rule.linked(Link::SamePair).then(window, reader).mended_by(remedy) }
        };
        let reader = any(if writer == VALU { VALU } else { VALU | SCALAR }).with(reads);
        let link = if writes == VCC_WRITE { Link::SamePair } else { Link::Overlap };
        rules.push(written(window.clone(), reader).linked(link));
        if purpose != Purpose::Check {
            rules.push(written(window, any(CALL | JUMP)));
        }
    }
    rules
}

fn privileged_state() -> Rule {
    rule("it reads a hardware register that has just been set", any(CONTROL).with(HARDWARE_WRITE))
        .then(states(1), any(SALU).with(HARDWARE_READ))
}
