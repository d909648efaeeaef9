//! Reads `tables/effects.txt`, and works out what one form reads and writes.

use std::collections::{BTreeSet, HashMap};

use warpsmith_amdgpu_spec::Encoding;

/// A line of the table.
struct Line {
    patterns: Vec<String>,
    facts: Vec<(String, String)>,
}

pub struct EffectsTable {
    lines: Vec<Line>,
    known: HashMap<(Encoding, String), Facts>,
}

/// What the lines that match one instruction say.
#[derive(Default)]
struct Facts {
    reads: BTreeSet<String>,
    writes: BTreeSet<String>,
    others: HashMap<String, String>,
}

/// The parts of the library's `Behaviour`, as Rust expressions.
pub struct Behaviour {
    pub fields: String,
    pub uses: Vec<String>,
}

impl EffectsTable {
    pub fn parse(table: &str) -> EffectsTable {
        let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
            let (patterns, facts) = line.split_once(" : ").expect("a line is `patterns : facts`");
            let facts = facts.split(' ').map(|fact| fact.split_once('=').expect("a fact is `key=value`"));
            Line {
                patterns: patterns.split(' ').flat_map(expand).collect(),
                facts: facts.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            }
        });
        EffectsTable { lines: lines.collect(), known: HashMap::new() }
    }

    /// `operands` are the words of the form's line.
    pub fn behaviour(&mut self, encoding: Encoding, stem: &str, operands: &[String]) -> Behaviour {
        let facts =
            self.known.entry((encoding, stem.to_owned())).or_insert_with(|| Facts::of(&self.lines, encoding, stem));
        let types = facts.types(stem);
        let mut sources = types.iter().skip(1);
        let mut uses = Vec::new();
        for (index, word) in operands.iter().enumerate() {
            let field = word.split(':').next().unwrap_or(word);
            let is_last = index + 1 == operands.len();
            let (role, access) = facts.role(field, word, is_last);
            let is_mask = matches!(field, "Vcc" | "carry") || field == "sdst" && stem.starts_with("v_cmp");
            let number = match role {
                _ if is_mask => "mask",
                "Destination" | "Data" => &types[0],
                "Source" => sources.next().unwrap_or(&types[0]),
                _ => "none",
            };
            uses.push(format!(
                "Use {{ role: Role::{role}, access: Access::{access}, number: {} }}",
                number_type(number)
            ));
        }
        let unit = facts.get("unit").unwrap_or_else(|| panic!("{stem} has no unit"));
        let flow = facts.get("flow").unwrap_or("Next");
        let memory = facts.get("memory").unwrap_or("None");
        let computes = matches!(unit, "Salu" | "Valu" | "Transcendental" | "Matrix");
        let rounds = computes && uses.iter().any(|operand| operand.contains("Float"));
        let reads = implicit(facts.reads.iter().map(String::as_str).chain(rounds.then_some("MODE")));
        let writes = implicit(facts.writes.iter().map(String::as_str));
        let fields = format!(
            "unit: Unit::{unit}, flow: Flow::{flow}, memory: Memory::{memory}, reads: {reads}, writes: {writes}"
        );
        Behaviour { fields, uses }
    }
}

impl Facts {
    fn of(lines: &[Line], encoding: Encoding, stem: &str) -> Facts {
        let title = format!("[{encoding:?}]");
        let applies = |line: &&Line| line.patterns.iter().any(|pattern| *pattern == title || matches(pattern, stem));
        let mut facts = Facts::default();
        for (key, value) in lines.iter().filter(applies).flat_map(|line| &line.facts) {
            match key.as_str() {
                "reads" => _ = facts.reads.insert(value.clone()),
                "writes" => _ = facts.writes.insert(value.clone()),
                "ignores" => _ = facts.reads.remove(value),
                "keeps" => _ = facts.writes.remove(value),
                _ => _ = facts.others.insert(key.clone(), value.clone()),
            }
        }
        facts
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.others.get(key).map(String::as_str)
    }

    /// The role and the access of the operand in `field`.
    fn role(&self, field: &str, word: &str, is_last: bool) -> (&str, &str) {
        let usual = match field {
            "Vcc" if is_last => ("Source", "Read"),
            "vdst" | "sdst" | "carry" | "Vcc" => ("Destination", "Write"),
            "vdata" | "sdata" | "data0" | "data1" => ("Data", "Read"),
            "saddr" | "sbase" => ("Base", "Read"),
            "rsrc" | "sampler" => ("Resource", "Read"),
            "addr" | "vaddr" => ("Address", "Read"),
            "soffset" | "roffset" | "ioffset" => ("Offset", "Read"),
            _ if field.starts_with("Addresses") => ("Address", "Read"),
            _ if field.starts_with("Channel") => ("Data", "Read"),
            "Off" => ("Absent", "Read"),
            _ if word.contains(":Branch:") => ("Target", "Read"),
            _ if field.starts_with("src") || field.starts_with("scale") || field == "literal" => ("Source", "Read"),
            _ => ("Immediate", "Read"),
        };
        match (usual.0, self.get(field)) {
            (_, None) => usual,
            (_, Some("Resource")) => ("Resource", "Read"),
            (_, Some("Read")) => ("Source", "Read"),
            ("Data", Some(access)) => ("Destination", access),
            (role, Some(access)) => (role, access),
        }
    }

    /// The type of the result, and then of each source.
    fn types(&self, stem: &str) -> Vec<String> {
        let named = named_types(stem);
        let usual = if named.len() > 1 { "1,2,2,1" } else { "1" };
        let resolve = |word: &str| {
            let (name, packed) = word.strip_suffix('x').map_or((word, ""), |name| (name, "x"));
            let name = name
                .parse()
                .map_or(name, |place: usize| named.get(place.min(named.len()).wrapping_sub(1)).unwrap_or(&"none"));
            format!("{name}{packed}")
        };
        self.get("types").unwrap_or(usual).split(',').map(resolve).collect()
    }
}

/// The letters that start the name of a type, and its kind.
const KINDS: [(&str, &str); 8] = [
    ("xf", "Float"),
    ("fp", "Float"),
    ("bf", "BrainFloat"),
    ("iu", "Integer"),
    ("f", "Float"),
    ("i", "Signed"),
    ("u", "Unsigned"),
    ("b", "Bits"),
];

fn kind_and_bits(name: &str) -> Option<(&'static str, u16)> {
    let (letters, digits) = name.split_at(name.find(|letter: char| letter.is_ascii_digit())?);
    Some((KINDS.iter().find(|kind| kind.0 == letters)?.1, digits.parse().ok()?))
}

/// The types in a mnemonic, in order. Older matrix instructions have one straight after their shape.
fn named_types(stem: &str) -> Vec<&str> {
    let after_shape = |word| {
        let is_shape = str::starts_with(word, |letter: char| letter.is_ascii_digit());
        if is_shape { word.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == 'x') } else { word }
    };
    stem.split('_').map(after_shape).filter(|word| kind_and_bits(word).is_some()).collect()
}

fn number_type(word: &str) -> String {
    let (name, packed) = word.strip_suffix('x').map_or((word, false), |name| (name, true));
    let (kind, bits) = kind_and_bits(name).unwrap_or((if name == "mask" { "Mask" } else { "Untyped" }, 0));
    format!("NumberType {{ kind: Kind::{kind}, bits: {bits}, packed: {packed} }}")
}

fn implicit<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: BTreeSet<&str> = names.collect();
    names.iter().fold("Implicit::NONE".to_owned(), |set, name| format!("{set}.with(Implicit::{name})"))
}

/// The patterns that one with `{a,b}` in it stands for.
fn expand(pattern: &str) -> Vec<String> {
    let Some((start, rest)) = pattern.split_once('{') else { return vec![pattern.to_owned()] };
    let (choices, end) = rest.split_once('}').expect("a brace is closed");
    choices.split(',').flat_map(|choice| expand(&format!("{start}{choice}{end}"))).collect()
}

/// A `*` in the pattern stands for any letters.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(start).is_some_and(|name| (0..=name.len()).any(|skipped| matches(rest, &name[skipped..])))
}
