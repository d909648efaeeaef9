//! The note that describes a code object's kernels: MessagePack in the object, and YAML in source.

use rmpv::Value;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::Marker;

use crate::text::{Text, lossy};

/// With its NUL, and one more that pads it.
const OWNER: &[u8; 8] = b"AMDGPU\0\0";
const NOTE_TYPE: u32 = 32;
const DEEPEST: usize = 64;

/// What is wrong with some YAML, and on which of its lines, counted from 0.
pub struct Fault {
    pub line: usize,
    pub message: String,
}

/// The whole note for a YAML document.
pub fn note(yaml: &[u8]) -> Result<Vec<u8>, Fault> {
    let text: String = lossy(yaml).lines().flat_map(|line| [without_comment(line), "\n"]).collect();
    let document = Reader { parser: Parser::new_from_str(&text) }.document()?;
    note_of(&document).map_err(|message| Fault { line: 0, message })
}

/// The whole note for a document.
pub fn note_of(document: &Value) -> Result<Vec<u8>, String> {
    check(document)?;
    let mut packed = Vec::new();
    rmpv::encode::write_value(&mut packed, document).map_err(|error| error.to_string())?;
    let header = [OWNER.len() as u32 - 1, packed.len() as u32, NOTE_TYPE].map(u32::to_le_bytes);
    let padding = &[0; 3][..packed.len().wrapping_neg() % 4];
    Ok([header.as_flattened(), OWNER, &packed, padding].concat())
}

/// The length of the note that `bytes` start with, and its document if it is the metadata.
pub fn read_note(bytes: &[u8]) -> Option<(usize, Option<Value>)> {
    let [owner, size, kind] = bytes.as_chunks().0.first_chunk::<3>()?.map(|word| u32::from_le_bytes(word) as usize);
    let start = 12 + owner.next_multiple_of(4);
    let note = bytes.get(..start + size.next_multiple_of(4))?;
    let is_metadata = kind == NOTE_TYPE as usize && note[12..start] == *OWNER;
    let document = || rmpv::decode::read_value_with_max_depth(&mut &note[start..], 2 * DEEPEST).ok();
    Some((note.len(), is_metadata.then(document).flatten()))
}

pub fn yaml(document: &Value) -> String {
    let mut out = "---".to_owned();
    write(document, 0, &mut out);
    out + "\n...\n"
}

/// Drops an assembler's comment, which YAML would read as text.
fn without_comment(line: &str) -> &str {
    let mut quote = None;
    let mut previous = ' ';
    for (at, letter) in line.char_indices() {
        match (quote, letter) {
            (None, ';') if previous.is_whitespace() => return &line[..at],
            (None, '/') if previous.is_whitespace() && line[at..].starts_with("//") => return &line[..at],
            (None, '"' | '\'') if !previous.is_alphanumeric() => quote = Some(letter),
            (Some(open), _) if letter == open && previous != '\\' => quote = None,
            _ => {}
        }
        previous = letter;
    }
    line.trim_end_matches([' ', '\t'])
}

struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
}

fn fault(marker: Marker, message: impl Into<String>) -> Fault {
    Fault { line: marker.line().saturating_sub(1), message: message.into() }
}

impl Reader<'_> {
    fn next(&mut self) -> Result<(Event, Marker), Fault> {
        self.parser.next_token().map_err(|error| fault(*error.marker(), error.info()))
    }

    fn document(&mut self) -> Result<Value, Fault> {
        let document = self.value(0)?.unwrap_or(Value::Nil);
        // What follows the first value is read only for its errors.
        while !document.is_nil() && self.next()?.0 != Event::StreamEnd {}
        Ok(document)
    }

    /// The next value, or nothing at the end of a list or a map.
    fn value(&mut self, depth: usize) -> Result<Option<Value>, Fault> {
        let (event, marker) = self.next()?;
        Ok(Some(match event {
            _ if depth > DEEPEST => return Err(fault(marker, format!("it can be nested only {DEEPEST} deep"))),
            Event::StreamStart | Event::DocumentStart => return self.value(depth),
            Event::Scalar(text, _, _, Some(tag)) if tag.suffix == "str" => Value::from(text),
            Event::Scalar(text, ..) => scalar(&text),
            Event::SequenceStart(..) => Value::Array(self.values(depth + 1)?),
            Event::MappingStart(..) => map(self.values(depth + 1)?).map_err(|message| fault(marker, message))?,
            Event::Alias(_) => return Err(fault(marker, "aliases are not supported")),
            _ => return Ok(None),
        }))
    }

    fn values(&mut self, depth: usize) -> Result<Vec<Value>, Fault> {
        std::iter::from_fn(|| self.value(depth).transpose()).collect()
    }
}

/// A map is stored in the order of its keys.
fn map(keys_and_values: Vec<Value>) -> Result<Value, String> {
    let mut items = keys_and_values.into_iter();
    let mut pairs: Vec<(Value, Value)> = std::iter::from_fn(|| items.next().zip(items.next())).collect();
    pairs.sort_by(|(a, _), (b, _)| (a.as_str(), a.as_i64()).cmp(&(b.as_str(), b.as_i64())));
    match pairs.windows(2).find(|two| two[0].0 == two[1].0) {
        Some(two) => Err(format!("the key {} is repeated", two[0].0)),
        None => Ok(Value::Map(pairs)),
    }
}

/// What a scalar is depends on its text alone, quoted or not, as it does for llvm-mc.
fn scalar(text: &str) -> Value {
    let (digits, radix) = [("0x", 16), ("0X", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)]
        .into_iter()
        .find_map(|(prefix, radix)| {
            Some((text.strip_prefix('-').unwrap_or(text).strip_prefix(prefix).filter(|rest| !rest.is_empty())?, radix))
        })
        .unwrap_or(("", 10));
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
    let integer = magnitude.and_then(|magnitude| match text.starts_with('-') {
        true => 0_i64.checked_sub_unsigned(magnitude).map(Value::from),
        false => Some(Value::from(magnitude)),
    });
    let float = || {
        let float: f64 = text.parse().ok().filter(|float: &f64| float.is_finite())?;
        Some(if (float as f32).is_normal() { Value::F32(float as f32) } else { Value::F64(float) })
    };
    integer.or_else(|| text.parse::<bool>().ok().map(Value::from)).or_else(float).unwrap_or_else(|| Value::from(text))
}

/// Checks what the runtime needs to launch the kernels.
fn check(document: &Value) -> Result<(), String> {
    let list = |key: &str| document[key].as_array().ok_or_else(|| format!("it has no list `{key}`"));
    list("amdhsa.version")?;
    for kernel in list("amdhsa.kernels")? {
        let name = kernel[".name"].as_str().ok_or("a kernel has no string `.name`")?;
        let missing = |key: &str| format!("the kernel `{name}` lacks `{key}`, or it has the wrong type");
        kernel[".symbol"].as_str().ok_or_else(|| missing(".symbol"))?;
        let numbers = ".kernarg_segment_size .kernarg_segment_align .group_segment_fixed_size \
                       .private_segment_fixed_size .wavefront_size .sgpr_count .vgpr_count .max_flat_workgroup_size";
        numbers.split(' ').try_for_each(|key| kernel[key].as_u64().map(drop).ok_or_else(|| missing(key)))?;
        for argument in kernel[".args"].as_array().into_iter().flatten() {
            [".size", ".offset"]
                .into_iter()
                .try_for_each(|key| argument[key].as_u64().map(drop).ok_or_else(|| missing(key)))?;
            argument[".value_kind"].as_str().ok_or_else(|| missing(".value_kind"))?;
        }
    }
    Ok(())
}

/// Appends a value to a line that ends in a key's colon or a list's dash.
fn write(value: &Value, indent: usize, out: &mut String) {
    let start_item = |out: &mut String| match out.ends_with(" -") {
        true => out.push(' '),
        false => out.extend(std::iter::once('\n').chain(std::iter::repeat_n(' ', indent))),
    };
    match value {
        Value::Map(pairs) if !pairs.is_empty() => {
            for (key, value) in pairs {
                start_item(out);
                write_scalar(key, out);
                write(value, indent + 2, out.add(":"));
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                start_item(out);
                write(item, indent + 2, out.add("-"));
            }
        }
        _ => write_scalar(value, out.add(" ")),
    }
}

fn write_scalar(value: &Value, out: &mut String) {
    let Some(text) = value.as_str() else {
        let float = value.as_f64().filter(|_| !value.is_i64() && !value.is_u64());
        return out.push_str(&float.map_or_else(|| value.to_string(), |float| format!("{float:?}")));
    };
    if !scalar(text).is_str() || text.is_empty() || text.parse::<f64>().is_ok() {
        out.push_str("!str ");
    }
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.-".contains(letter);
    if text.chars().all(is_plain) && !text.is_empty() && !text.starts_with('-') && !text.starts_with("..") {
        return out.push_str(text);
    }
    out.push('"');
    for letter in text.chars() {
        if letter.is_control() || "\"\\;".contains(letter) {
            out.push_str(&format!("\\x{:02x}", u32::from(letter)));
        } else {
            out.push(letter);
        }
    }
    out.push('"');
}
