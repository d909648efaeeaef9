//! MLIR's attributes. Those that we never look into are kept as text.

use std::fmt::{self, Display, Write};
use std::rc::Rc;

use crate::Type;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attr {
    Unit,
    Int(i128, Type),
    /// A float, or an integer that is too wide for [`Attr::Int`], as it was written.
    Number(Rc<str>, Type),
    String(Rc<[u8]>),
    Type(Type),
    /// `@outer::@inner`
    Symbol(Rc<[Rc<str>]>),
    Array(Rc<[Attr]>),
    Dictionary(Rc<Dictionary>),
    /// `array<i32: 1, 2>`, with the width of its elements.
    Ints(u32, Rc<[i64]>),
    /// `dense<…>`, with the text between the brackets.
    Dense(Rc<str>, Type),
    Record(Rc<Record>),
    Opaque(Rc<str>),
}

/// A dialect's attribute or type whose parameters are attributes, each with or without a key: `#nvvm.target<O = 3>`.
#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    pub name: &'static str,
    pub fields: Vec<(Option<Rc<str>>, Attr)>,
}

/// In order of name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dictionary(Vec<(Rc<str>, Attr)>);

impl Attr {
    pub fn string(text: &str) -> Attr {
        Attr::String(text.as_bytes().into())
    }

    pub fn opaque(text: &str) -> Attr {
        Attr::Opaque(text.into())
    }

    pub fn int(&self) -> Option<i64> {
        if let Attr::Int(value, _) = self { Some(*value as i64) } else { None }
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        if let Attr::String(bytes) = self { Some(bytes) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub fn ty(&self) -> Option<&Type> {
        if let Attr::Type(ty) = self { Some(ty) } else { None }
    }

    pub fn symbol(&self) -> Option<&[Rc<str>]> {
        if let Attr::Symbol(path) = self { Some(path) } else { None }
    }

    pub fn array(&self) -> Option<&[Attr]> {
        if let Attr::Array(items) = self { Some(items) } else { None }
    }

    pub fn dictionary(&self) -> Option<&Dictionary> {
        if let Attr::Dictionary(dictionary) = self { Some(dictionary) } else { None }
    }

    pub fn ints(&self) -> Option<&[i64]> {
        if let Attr::Ints(_, values) = self { Some(values) } else { None }
    }

    pub fn record(&self, name: &str) -> Option<&Record> {
        if let Attr::Record(record) = self { Some(&**record).filter(|record| record.name == name) } else { None }
    }

    /// The type of a number, or of a dense attribute.
    pub fn value_type(&self) -> Option<&Type> {
        if let Attr::Int(_, ty) | Attr::Number(_, ty) | Attr::Dense(_, ty) = self { Some(ty) } else { None }
    }

    /// The literals of a dense attribute, row by row.
    pub fn elements(&self) -> Option<impl Iterator<Item = &str>> {
        let Attr::Dense(text, _) = self else { return None };
        Some(text.split(|c: char| matches!(c, '[' | ']' | ',') || c.is_whitespace()).filter(|item| !item.is_empty()))
    }

    /// The last word of a dialect's enumerator: `row` of `#nvvm.mma_layout<row>`, and `x` of `#gpu<dim x>`.
    pub fn enumerator(&self) -> Option<&str> {
        let Attr::Opaque(text) = self else { return None };
        text.strip_suffix('>')?.trim_end().rsplit(['<', ' ']).next()
    }

    /// Without the type, where that is the default one.
    pub(crate) fn short(&self) -> impl Display {
        fmt::from_fn(move |f| match self {
            Attr::Int(value, Type::Int(64)) => value.fmt(f),
            _ => self.fmt(f),
        })
    }
}

impl Record {
    pub fn get(&self, key: &str) -> Option<&Attr> {
        self.fields.iter().find(|(name, _)| name.as_deref() == Some(key)).map(|(_, value)| value)
    }
}

impl Dictionary {
    /// Fails with a name that is given twice.
    pub fn new(mut entries: Vec<(Rc<str>, Attr)>) -> Result<Dictionary, Rc<str>> {
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(pair[0].0.clone()),
            None => Ok(Dictionary(entries)),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Attr> {
        self.position(name).ok().map(|at| &self.0[at].1)
    }

    pub fn set(&mut self, name: &str, value: Attr) {
        match self.position(name) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (name.into(), value)),
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &Attr) -> bool) {
        self.0.retain(|(name, value)| keep(name, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attr)> + Clone {
        self.0.iter().map(|(name, value)| (&**name, value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|entry| (*entry.0).cmp(name))
    }
}

impl Display for Attr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Attr::Unit => f.write_str("unit"),
            Attr::Int(value, Type::Int(1)) => (*value != 0).fmt(f),
            Attr::Int(value, ty) => write!(f, "{value} : {ty}"),
            Attr::Number(text, ty) => write!(f, "{text} : {ty}"),
            Attr::String(bytes) => Quoted(bytes).fmt(f),
            Attr::Type(ty) => ty.fmt(f),
            Attr::Symbol(path) => path
                .iter()
                .enumerate()
                .try_for_each(|(index, name)| write!(f, "{}@{}", if index == 0 { "" } else { "::" }, Name(name))),
            Attr::Array(items) => write!(f, "[{}]", Separated(items.iter().map(Attr::short))),
            Attr::Dictionary(dictionary) => dictionary.fmt(f),
            Attr::Ints(bits, values) if values.is_empty() => write!(f, "array<i{bits}>"),
            Attr::Ints(bits, values) => write!(f, "array<i{bits}: {}>", Separated(values.iter())),
            Attr::Dense(text, ty) => write!(f, "dense<{text}> : {ty}"),
            Attr::Record(record) => write!(f, "#{record}"),
            Attr::Opaque(text) => f.write_str(text),
        }
    }
}

impl Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let fields = self.fields.iter().map(|(key, value)| {
            fmt::from_fn(move |f| match key {
                Some(key) => write!(f, "{key} = {}", value.short()),
                None => value.short().fmt(f),
            })
        });
        if self.fields.is_empty() { f.write_str(self.name) } else { write!(f, "{}<{}>", self.name, Separated(fields)) }
    }
}

impl Display for Dictionary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{{{}}}", Separated(self.iter().map(|(name, value)| entry(name, value))))
    }
}

pub(crate) fn entry(name: &str, value: &Attr) -> impl Display {
    fmt::from_fn(move |f| match value {
        Attr::Unit => Name(name).fmt(f),
        _ => write!(f, "{} = {value}", Name(name)),
    })
}

/// Items with commas between them.
pub(crate) struct Separated<I>(pub I);

impl<I: IntoIterator<Item: Display> + Clone> Display for Separated<I> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, item) in self.0.clone().into_iter().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            item.fmt(f)?;
        }
        Ok(())
    }
}

pub(crate) struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b'\\' => f.write_str("\\\\")?,
                b' '..=b'~' if byte != b'"' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    }
}

/// A name, in quotes unless it is an identifier.
pub(crate) struct Name<'a>(pub &'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_bare = self.0.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && self.0.bytes().all(in_word);
        if is_bare { f.write_str(self.0) } else { Quoted(self.0.as_bytes()).fmt(f) }
    }
}

pub(crate) fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

/// Decimal or hexadecimal. The upper half of the unsigned 128-bit numbers is out of range.
pub(crate) fn parse_integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude = match digits.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16),
        None => digits.parse(),
    };
    magnitude.ok()?.checked_mul(sign)
}
