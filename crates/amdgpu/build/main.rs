//! Joins the tables in `tables/` with the layouts of `warpsmith-amdgpu-spec`, into arrays that hold only integers.
#![allow(clippy::print_stdout)]

mod effects;
mod form;
#[path = "../src/isa/hash.rs"]
mod hash;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::{env, fs};

use effects::{Behaviour, EffectsTable};
use form::Signature;
use warpsmith_amdgpu_spec::{Encoding, Extension, Generation, InstructionSet, Layout, layouts, stem};

const HASH_SLOTS: usize = 1 << 15;

struct Form {
    format: usize,
    opcode: u32,
    name: String,
    sets: u32,
    signature: usize,
    behaviour: usize,
}

/// Rust expressions for the elements of an array, each run of them stored once.
#[derive(Default)]
struct Pool {
    elements: Vec<String>,
    starts: HashMap<Vec<String>, usize>,
}

impl Pool {
    fn run(&mut self, run: &[String]) -> String {
        run_at(self.start(run), run.len())
    }

    fn start(&mut self, run: &[String]) -> usize {
        *self.starts.entry(run.to_vec()).or_insert_with(|| {
            self.elements.extend_from_slice(run);
            self.elements.len() - run.len()
        })
    }
}

#[derive(Default)]
struct Tables {
    formats: Vec<(Generation, Layout)>,
    forms: Vec<Form>,
    signatures: Pool,
    /// The modifiers that each signature takes.
    takes: HashMap<usize, u64>,
    slots: Pool,
    settings: Pool,
    behaviours: Pool,
    uses: Pool,
    aliases: Vec<(String, String, u32)>,
    names: Vec<String>,
    text: String,
}

fn main() {
    println!("cargo::rerun-if-changed=tables");
    let mut tables = Tables::default();
    let read = |name: &str| fs::read_to_string(Path::new("tables").join(name)).expect("a table is missing");
    let mut effects = EffectsTable::parse(&read("effects.txt"));
    for generation in Generation::ALL {
        tables.read(generation, &read(&generation.table_name()), &mut effects);
    }
    let out = Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("tables.rs");
    fs::write(out, tables.source()).expect("cannot write the tables");
}

impl Tables {
    fn read(&mut self, generation: Generation, table: &str, effects: &mut EffectsTable) {
        let first = self.formats.len();
        self.formats.extend(layouts(generation).into_iter().map(|layout| (generation, layout)));
        let mut format = first;
        let mut signatures = Vec::new();
        let mut after_opcode = false;
        for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (line, sets) = line.split_once(" @ ").map_or((line, None), |(line, sets)| (line, Some(sets)));
            let sets = sets.map_or_else(|| generation.instruction_sets().map(InstructionSet::bit).sum(), set_mask);
            match *line.split_whitespace().collect::<Vec<_>>() {
                [title] if title.starts_with('[') => {
                    let is_named = |(_, layout): &(Generation, Layout)| format!("[{}]", layout.name()) == title;
                    format = first + self.formats[first..].iter().position(is_named).expect("no such layout");
                }
                ["form", ..] => {
                    if std::mem::take(&mut after_opcode) {
                        signatures.clear();
                    }
                    let signature = Signature::parse(&self.formats[format].1, &line["form".len()..]);
                    signatures.push((self.add_signature(&signature), signature.operands));
                }
                ["alias", name, meant] => self.aliases.push((name.to_owned(), meant.to_owned(), sets)),
                ["name" | "synonym", kind, value, name] => {
                    let name = self.add_text(name);
                    self.names
                        .push(format!("Name {{ kind: NameKind::{kind}, value: {value}, text: {name}, sets: {sets} }}"));
                }
                [opcode, name] => {
                    let opcode = u32::from_str_radix(opcode, 16).expect("an opcode is hexadecimal");
                    for &(signature, ref operands) in &signatures {
                        let behaviour = effects.behaviour(self.formats[format].1.encoding, stem(name), operands);
                        let behaviour = self.add_behaviour(&behaviour);
                        self.forms.push(Form { format, opcode, name: name.to_owned(), sets, signature, behaviour });
                    }
                    after_opcode = true;
                }
                _ => panic!("cannot read `{line}`"),
            }
        }
    }

    fn add_signature(&mut self, signature: &Signature) -> usize {
        let Signature { start, fixed, free, takes, needs, wave64, halves, .. } = signature;
        let slots = self.slots.run(&signature.slots);
        let settings = self.settings.run(&signature.settings);
        let index = self.signatures.start(&[format!(
            "Signature {{ start: {start:#x}, fixed: {fixed:#x}, free: {free:#x}, takes: {takes:#x}, needs: {needs:#x}, \
             wave64: {wave64:?}, halves: {halves:?}, slots: {slots}, settings: {settings} }}"
        )]);
        self.takes.insert(index, *takes);
        index
    }

    fn add_behaviour(&mut self, Behaviour { fields, uses }: &Behaviour) -> usize {
        let uses = self.uses.run(uses);
        self.behaviours.start(&[format!("Behaviour {{ {fields}, uses: {uses} }}")])
    }

    fn add_text(&mut self, text: &str) -> String {
        self.text += text;
        run_at(self.text.len() - text.len(), text.len())
    }

    /// Every way to spell a mnemonic, and the forms that it may mean with their instruction sets, the shortest first.
    fn spellings(&self) -> BTreeMap<String, Vec<(usize, u32)>> {
        let mut aliases: HashMap<&str, Vec<(&str, u32)>> = HashMap::new();
        for (name, meant, sets) in &self.aliases {
            aliases.entry(meant).or_default().push((name, *sets));
        }
        let mut all: BTreeMap<String, Vec<(usize, u32)>> = BTreeMap::new();
        for (index, form) in self.forms.iter().enumerate() {
            let stem = stem(&form.name);
            let mut suffixes = suffixes(&self.formats[form.format].1).to_vec();
            suffixes.extend(Some(&form.name[stem.len()..]).filter(|suffix| !suffixes.contains(suffix)));
            for (stem, sets) in aliases.get(stem).into_iter().flatten().chain([&(stem, u32::MAX)]) {
                for suffix in suffixes.iter().filter(|_| sets & form.sets != 0) {
                    all.entry(format!("{stem}{suffix}")).or_default().push((index, sets & form.sets));
                }
            }
        }
        for candidates in all.values_mut() {
            candidates.sort_by_key(|&(form, _)| {
                let layout = &self.formats[self.forms[form].format].1;
                (layout.extension as u8, layout.words)
            });
        }
        all
    }

    fn source(mut self) -> String {
        self.forms.sort_by_key(|form| (form.format, form.opcode));
        let spellings = self.spellings();
        let mut mnemonics = Vec::new();
        let mut candidates = Pool::default();
        let mut slots = vec![u16::MAX; HASH_SLOTS];
        for (name, forms) in &spellings {
            let empty = (hash::hash(name.as_bytes())..).map(|at| at % HASH_SLOTS).find(|&at| slots[at] == u16::MAX);
            slots[empty.expect("the range is endless")] = mnemonics.len() as u16;
            let takes = forms.iter().fold(0, |takes, &(form, _)| takes | self.takes[&self.forms[form].signature]);
            let forms: Vec<String> = forms.iter().map(|candidate| format!("{candidate:?}")).collect();
            let text = self.add_text(name);
            let forms = candidates.run(&forms);
            mnemonics.push(format!("Spelling {{ text: {text}, candidates: {forms}, takes: {takes:#x} }}"));
        }
        assert!(mnemonics.len() < HASH_SLOTS / 2, "the hash table is too full");
        let index_of: HashMap<&String, usize> = spellings.keys().zip(0..).collect();
        let forms = self.forms.iter().map(|Form { format, opcode, name, sets, signature, behaviour }| {
            format!("Form::new({}, {format}, {opcode}, {signature}, {behaviour}, {sets:#x})", index_of[name])
        });
        let generations = Generation::ALL.map(|generation| run_of(&self.formats, |format| format.0.cmp(&generation)));
        [
            array("GENERATIONS", "Run", generations),
            array("FORMATS", "Format", (0..self.formats.len()).map(|index| self.format(index))),
            array("INDEX", "u16", self.index()),
            array("FORMS", "Form", forms),
            array("SIGNATURES", "Signature", self.signatures.elements),
            array("BEHAVIOURS", "Behaviour", self.behaviours.elements),
            array("USES", "Use", self.uses.elements),
            array("SLOTS", "Slot", self.slots.elements),
            array("SETTINGS", "Setting", self.settings.elements),
            array("SPELLINGS", "Spelling", mnemonics),
            array("CANDIDATES", "(u16, u32)", candidates.elements),
            array("NAMES", "Name", self.names),
            format!("static HASHED: [u16; {HASH_SLOTS}] = {slots:?};\nstatic TEXT: &str = {:?};\n", self.text),
        ]
        .concat()
    }

    /// For every opcode of every layout, and once more at the end, how many forms come before it.
    fn index(&self) -> Vec<String> {
        let opcodes = self
            .formats
            .iter()
            .zip(0..)
            .flat_map(|((_, layout), format)| (0..1 << layout.opcode.width()).map(move |opcode| (format, opcode)));
        let starts = opcodes.map(|key| self.forms.partition_point(|form| (form.format, form.opcode) < key));
        starts.chain([self.forms.len()]).map(|start| start.to_string()).collect()
    }

    fn format(&self, index: usize) -> String {
        let Layout { encoding, extension, words, mask, value, opcode, .. } = &self.formats[index].1;
        let start: u32 = self.formats[..index].iter().map(|(_, layout)| 1 << layout.opcode.width()).sum();
        format!(
            "Format {{ encoding: Encoding::{encoding:?}, extension: Extension::{extension:?}, words: {words}, \
             mask: {mask:#x}, value: {value:#x}, opcode: {opcode:?}, index: {start} }}"
        )
    }
}

/// The endings that may follow a mnemonic's stem to ask for this layout.
fn suffixes(layout: &Layout) -> &'static [&'static str] {
    match (layout.extension, layout.encoding) {
        (Extension::Sdwa, _) => &["", "_sdwa"],
        (Extension::Dpp | Extension::Dpp8, Encoding::Vop3 | Encoding::Vop3p) => &["", "_dpp", "_e64_dpp"],
        (Extension::Dpp | Extension::Dpp8, _) => &["", "_dpp"],
        (_, Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc | Encoding::Vintrp) => &["", "_e32"],
        (_, Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopc | Encoding::Sopk) => &["", "_e32"],
        (_, Encoding::Vop3 | Encoding::Vop3p) => &["", "_e64"],
        _ => &[""],
    }
}

fn set_mask(sets: &str) -> u32 {
    let bit = |name: &str| InstructionSet::ALL.iter().find(|set| set.name() == name).expect("no such set").bit();
    let range =
        |word: &str| word.split_once("..").map_or_else(|| bit(word), |(first, last)| 2 * bit(last) - bit(first));
    sets.split(' ').map(range).sum()
}

/// The elements of a sorted list that `compare` calls equal.
fn run_of<T>(sorted: &[T], compare: impl Fn(&T) -> std::cmp::Ordering) -> String {
    let start = sorted.partition_point(|element| compare(element).is_lt());
    run_at(start, sorted.partition_point(|element| compare(element).is_le()) - start)
}

fn run_at(start: usize, length: usize) -> String {
    format!("Run {{ start: {start}, length: {length} }}")
}

fn array(name: &str, element: &str, elements: impl IntoIterator<Item = String>) -> String {
    let elements: Vec<String> = elements.into_iter().collect();
    format!("static {name}: [{element}; {}] = [\n{}\n];\n", elements.len(), elements.join(",\n"))
}
