//! The statics of `src/table.rs`, as Rust source.

use std::collections::{BTreeMap, HashMap};

use crate::row::{Group, Row};

/// The low bits of a `Run`, which hold its length.
const LENGTH_BITS: u32 = 10;

/// The fields of `Row` in `src/table.rs` that are runs.
const FIELDS: &str = "name overload builtin successor opcode operands upgrade params results needs";

/// Items of one static, in which equal runs are stored once.
#[derive(Default)]
struct Pool {
    source: String,
    length: usize,
    known: HashMap<String, usize>,
}

impl Pool {
    /// The `Run` of `length` items that are written as `source`.
    fn intern(&mut self, source: &str, length: usize) -> String {
        let start = *self.known.entry(source.to_owned()).or_insert_with(|| {
            self.source += source;
            self.length += length;
            self.length - length
        });
        assert!(length < 1 << LENGTH_BITS && start < 1 << (32 - LENGTH_BITS), "the table has outgrown `Run`");
        format!("Run({})", start << LENGTH_BITS | length)
    }

    fn text(&mut self, text: &str) -> String {
        self.intern(text, text.len())
    }

    fn items(&mut self, items: &[String]) -> String {
        self.intern(&items.iter().map(|item| format!("{item},\n")).collect::<String>(), items.len())
    }

    fn to_static(&self, name: &str, ty: &str) -> String {
        format!("static {name}: [{ty}; {}] = [\n{}];\n", self.length, self.source)
    }
}

#[derive(Default)]
pub struct Table {
    text: Pool,
    params: Pool,
    needs: Pool,
    rows: BTreeMap<String, Vec<String>>,
    /// These count only for names that have no row, so a product may refuse whatever the others leave out.
    refusals: BTreeMap<String, String>,
    rules: BTreeMap<String, Vec<String>>,
}

impl Table {
    pub fn add_row(&mut self, row: &Row) -> Result<(), String> {
        let names = [&row.name, &row.old_name, &row.builtin].into_iter().filter(|name| !name.is_empty());
        if !row.refusal.is_empty() {
            self.refusals.extend(names.map(|name| (name.clone(), row.refusal.clone())));
            return Ok(());
        }
        let (opcode, operands) = row.template.split_at(row.template.find(' ').unwrap_or(row.template.len()));
        let overload = row.overload.as_deref().unwrap_or("");
        let texts = [&row.name, overload, &row.builtin, &row.successor, opcode, operands, &row.upgrade];
        let mut fields = texts.map(|text| self.text.text(text)).to_vec();
        fields.extend([self.add_params(&row.params)?, self.add_params(&row.results)?, self.add_needs(&row.needs)?]);
        let mut flags = row.effects.clone();
        flags.sort();
        flags.dedup();
        flags.extend(row.overload.is_some().then(|| "OVERLOADED".to_owned()));
        let flags = if flags.is_empty() { "0".to_owned() } else { flags.join("|") };
        let fields = FIELDS.split(' ').zip(fields).map(|(name, value)| format!("{name}:{value},"));
        let source = format!("Row{{{}flags:{flags}}}", fields.collect::<String>());
        names.for_each(|name| self.rows.entry(name.clone()).or_default().push(source.clone()));
        Ok(())
    }

    /// `mnemonic | modifiers | needs`
    pub fn add_rule(&mut self, fields: &[&str]) -> Result<(), String> {
        let [mnemonic, modifiers, needs @ ..] = fields else { return Err("a rule needs three fields".into()) };
        let needs: Vec<String> = needs.iter().flat_map(|field| field.split_whitespace()).map(str::to_owned).collect();
        let rule = format!("Rule{{modifiers:{},needs:{}}}", self.text.text(modifiers), self.add_needs(&needs)?);
        self.rules.entry((*mnemonic).to_owned()).or_default().push(rule);
        Ok(())
    }

    fn add_params(&mut self, groups: &[Group]) -> Result<String, String> {
        let mut items = Vec::new();
        for group in groups {
            let kind = kind(&group.ty).ok_or_else(|| format!("there is no type `{}`", group.ty))?;
            let values = group.values.map_or("Values::Any".to_owned(), |(sign, [low, high, step])| {
                let variant = if sign == '=' { "Always" } else { "IfConstant" };
                format!("Values::{variant}(Set{{low:{low},high:{high},step:{step}}})")
            });
            items.extend(std::iter::repeat_n(format!("Param{{kind:{kind},values:{values}}}"), group.count()));
        }
        Ok(self.params.items(&items))
    }

    fn add_needs(&mut self, needs: &[String]) -> Result<String, String> {
        let mut items = Vec::new();
        for alternatives in needs {
            for word in alternatives.split('/') {
                items.push(need(word).ok_or_else(|| format!("there is no attribute `{word}`"))?);
            }
            items.push("Need::And".to_owned());
        }
        items.pop();
        Ok(self.needs.items(&items))
    }

    pub fn into_rust(mut self) -> String {
        self.refusals.retain(|name, _| !self.rows.contains_key(name));
        let refusals = self.refusals.iter().map(|(name, reason)| (name, self.text.text(reason)));
        let refusals: Vec<_> = refusals.collect();
        let mut rows = Pool::default();
        let mut rules = Pool::default();
        // A search reads only keys, which therefore lie together, on few pages.
        let mut keys = Pool::default();
        let mut index = |name: &str, entries: Vec<(&String, String)>| {
            let entries = entries.iter().map(|(key, run)| format!("Key{{name:{},run:{run}}}", keys.text(key)));
            let entries: Vec<String> = entries.collect();
            format!("static {name}: [Key; {}] = [{}];\n", entries.len(), entries.join(",\n"))
        };
        [
            index("NAMES", self.rows.iter().map(|(name, items)| (name, rows.items(items))).collect()),
            index("MNEMONICS", self.rules.iter().map(|(name, items)| (name, rules.items(items))).collect()),
            index("REFUSALS", refusals),
            rows.to_static("ROWS", "Row"),
            rules.to_static("RULES", "Rule"),
            self.params.to_static("PARAMS", "Param"),
            self.needs.to_static("NEEDS", "Need"),
            format!("const LENGTH_BITS: u32 = {LENGTH_BITS};\n"),
            format!("static KEYS: &str = {:?};\n", keys.source),
            format!("static TEXT: &str = {:?};\n", self.text.source),
        ]
        .concat()
    }
}

/// `i32`, `v2f16` or `p3`; `ptr` is any pointer, and `any` is anything.
fn kind(ty: &str) -> Option<String> {
    let (lanes, scalar) = match ty.strip_prefix('v') {
        Some(rest) => rest.split_at(rest.find(char::is_alphabetic)?),
        None => ("0", ty),
    };
    let scalar = match scalar {
        "any" => return Some("Kind::Any".to_owned()),
        "ptr" => return Some("Kind::AnyPointer".to_owned()),
        "i1" | "i8" | "i16" | "i32" | "i64" | "i128" | "f16" | "bf16" | "f32" | "f64" => scalar.to_uppercase(),
        _ => return Some(format!("Kind::Pointer(Space({}))", scalar.strip_prefix('p')?.parse::<u16>().ok()?)),
    };
    Some(if lanes == "0" {
        format!("Kind::Is(Type::{scalar})")
    } else {
        format!("Kind::Is(Type::{scalar}.vector({lanes}))")
    })
}

/// `sm_80`, `sm_100f`, `sm_90a`, `ptx7.0`, `before_sm_70` or `before_ptx6.4`.
fn need(word: &str) -> Option<String> {
    let (before, word) = word.strip_prefix("before_").map_or(("", word), |rest| ("Before", rest));
    if let Some(version) = word.strip_prefix("ptx") {
        let (major, minor) = version.split_once('.')?;
        return Some(format!("Need::{before}Ptx(Version::new({major},{minor}))"));
    }
    let sm = word.strip_prefix("sm_")?;
    let (variant, number) = match (sm.strip_suffix('a'), sm.strip_suffix('f')) {
        (Some(number), _) => ("Exactly", number),
        (_, Some(number)) => ("Family", number),
        _ => ("Sm", sm),
    };
    Some(format!("Need::{before}{variant}({})", number.parse::<u8>().ok()?))
}
