//! What instructions read, write and wait for.

mod common;

use common::{decoded, isa_of};
use warpsmith_amdgpu::isa::{Access, Effects, Flow, Implicit, Kind, Memory, Role, Use};

fn describe_operand(Use { role, access, number }: Use) -> String {
    let mut words = format!("{role:?}");
    if access != if role == Role::Destination { Access::Write } else { Access::Read } {
        words += &format!(":{access:?}");
    }
    match number.kind {
        Kind::Untyped => words,
        Kind::Mask => words + ":Mask",
        kind => format!("{words}:{kind:?}{}{}", number.bits, if number.packed { "x" } else { "" }),
    }
}

fn describe(effects: &Effects) -> Vec<String> {
    let mut words = vec![format!("{:?}", effects.unit)];
    words.extend((effects.flow != Flow::Next).then(|| format!("{:?}", effects.flow)));
    words.extend((effects.memory != Memory::None).then(|| format!("{:?}", effects.memory)));
    words.extend(effects.operands.iter().copied().map(describe_operand));
    let registers = [Implicit::VCC, Implicit::EXEC, Implicit::SCC, Implicit::M0, Implicit::MODE];
    for (register, name) in registers.into_iter().zip(["vcc", "exec", "scc", "m0", "mode"]) {
        words.extend(effects.reads.has(register).then(|| format!("<{name}")));
        words.extend(effects.writes.has(register).then(|| format!(">{name}")));
    }
    words.extend(effects.counters.iter().map(|counter| format!("+{}", counter.name())));
    words
}

#[test]
fn recorded_instructions_have_their_effects() {
    let mut wrong = String::new();
    for line in include_str!("sources/effects.txt").lines().filter(|line| !line.starts_with('#')) {
        let (instruction, expected) = line.split_once(" => ").unwrap();
        let (processor, text) = instruction.split_once(' ').unwrap();
        let (_, isa) = isa_of(processor);
        let first = &decoded(processor, text)[0].0[0];
        let effects = first.effects(isa);
        assert_eq!(Effects::of(isa, &first.instruction).as_ref(), Ok(&effects), "{line}");
        let mut words = describe(&effects);
        words
            .extend(first.instruction.waits(isa).iter().map(|(counter, count)| format!("{}({count})", counter.name())));
        if words.join(" ") != expected {
            wrong += &format!("{instruction} => {}\n", words.join(" "));
        }
    }
    assert!(wrong.is_empty(), "these have other effects:\n{wrong}");
}
