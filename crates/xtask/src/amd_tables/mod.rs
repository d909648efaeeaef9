//! Regenerates `crates/amdgpu/tables` by probing llvm-mc 22 as a black box.

mod forms;
mod graphics;
mod modifiers;
mod names;
mod operands;
mod oracle;
mod sample;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::Result;
use warpsmith_amdgpu_spec::{Generation, InstructionSet, Layout, layouts};

use forms::Form;
use oracle::Oracle;

const HEADER: &str = "# Written by `cargo xtask amd-tables`. README.md in this folder explains the format.\n";

/// What has been learned about one instruction set.
struct Learned<'a> {
    set: InstructionSet,
    forms: Vec<Form<'a>>,
    names: Vec<String>,
}

pub fn run() -> Result<()> {
    let layouts = Generation::ALL.map(layouts);
    let mut all = Vec::new();
    for &set in InstructionSet::ALL {
        let oracle = &mut Oracle::new(set.name(), &[]);
        let forms = forms::discover(oracle, set, &layouts[set.generation() as usize])?;
        println!("{}: {} forms", set.name(), forms.len());
        all.push(Learned { set, names: names::symbolic(oracle, set, &forms)?, forms });
    }
    add_older_names(&mut all)?;
    let folder = crate::root().join("crates/amdgpu/tables");
    for (generation, layouts) in Generation::ALL.into_iter().zip(&layouts) {
        let members: Vec<&Learned> = all.iter().filter(|learned| learned.set.generation() == generation).collect();
        std::fs::write(folder.join(generation.table_name()), table(layouts, &members)?)?;
    }
    Ok(())
}

/// What one set prints, another may take as a synonym.
fn add_older_names(all: &mut [Learned]) -> Result<()> {
    let mut candidates = names::Candidates::default();
    all.iter().flat_map(|learned| &learned.forms).for_each(|form| candidates.add(form));
    let lines = all.iter().flat_map(|learned| &learned.names);
    let symbolic: BTreeSet<String> = lines.filter_map(|line| line.rsplit(' ').next().map(str::to_owned)).collect();
    for learned in all {
        let oracle = &mut Oracle::new(learned.set.name(), &[]);
        let registers = names::older_registers(oracle, &learned.names, &symbolic)?;
        learned.names.extend(registers);
        learned.names.extend(candidates.aliases(oracle, &learned.forms)?);
    }
    Ok(())
}

/// Lines, and the instruction sets for which each holds.
type Lines = BTreeMap<String, Vec<InstructionSet>>;

fn table(layouts: &[Layout], members: &[&Learned]) -> Result<String> {
    let mut text = HEADER.to_owned();
    let write_lines = |text: &mut String, lines: &Lines| {
        lines.iter().try_for_each(|(line, sets)| writeln!(text, "{line}{}", only_on(sets, members)))
    };
    for layout in layouts {
        let mut groups: Vec<(String, Lines)> = groups(layout, members).into_iter().collect();
        groups.sort_by_key(|(_, opcodes)| opcodes.keys().next().cloned());
        if !groups.is_empty() {
            writeln!(text, "\n[{}]", layout.name())?;
        }
        for (forms, opcodes) in groups {
            text += &forms;
            write_lines(&mut text, &opcodes)?;
        }
    }
    let mut names = Lines::new();
    for learned in members {
        learned.names.iter().for_each(|line| names.entry(line.clone()).or_default().push(learned.set));
    }
    text.push('\n');
    write_lines(&mut text, &names)?;
    Ok(text)
}

/// A layout's opcodes, under the lines of the forms that they share.
fn groups(layout: &Layout, members: &[&Learned]) -> BTreeMap<String, Lines> {
    let mut groups: BTreeMap<String, Lines> = BTreeMap::new();
    for learned in members {
        for forms in learned.forms.chunk_by(Form::same_opcode).filter(|forms| std::ptr::eq(forms[0].job.layout, layout))
        {
            let lines = forms.iter().map(|form| form.line() + "\n").collect();
            let opcode = format!("  {:03x} {}", forms[0].job.opcode, forms[0].text.mnemonic);
            groups.entry(lines).or_default().entry(opcode).or_default().push(learned.set);
        }
    }
    groups
}

/// Nothing for a whole generation, else its sets, with `a..b` for a run of them.
fn only_on(sets: &[InstructionSet], members: &[&Learned]) -> String {
    if sets.len() == members.len() {
        return String::new();
    }
    let runs = sets.chunk_by(|&one, &next| one as u32 + 1 == next as u32).map(|run| match run {
        [first, .., last] => format!("{}..{}", first.name(), last.name()),
        _ => run[0].name().to_owned(),
    });
    format!(" @ {}", runs.collect::<Vec<_>>().join(" "))
}
