//! How names, types, constants, attributes and metadata are spelt.

use std::fmt::{self, Display, Formatter, Write, from_fn};

use warpsmith_base::float::Format;
use warpsmith_ir::{Type, Types, signed};

use crate::form::{Attribute, Label, Local, Node, Operand, Slot, Ty, Value};
use crate::names;

pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_char('"')?;
        self.0.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into()),
            _ => write!(f, "\\{byte:02X}"),
        })?;
        f.write_char('"')
    }
}

/// The name of a symbol, with its `@`.
pub struct Name<'a>(pub &'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let is_plain = self.0.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte));
        if is_plain && self.0.starts_with(|first: char| !first.is_ascii_digit()) {
            write!(f, "@{}", self.0)
        } else {
            write!(f, "@{}", Quoted(self.0.as_bytes()))
        }
    }
}

impl Display for Local {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "%{}", self.value)?;
        self.step.iter().try_for_each(|step| write!(f, ".{step}"))
    }
}

/// Without the `%`, which a definition lacks.
impl Display for Label {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}", self.block)?;
        self.edge.iter().try_for_each(|edge| write!(f, ".{edge}"))
    }
}

/// With commas between them.
pub fn list<'a, T, D: Display>(items: &'a [T], spell: impl Fn(&'a T) -> D) -> impl Display {
    from_fn(move |f| {
        let separators = std::iter::once("").chain(std::iter::repeat(", "));
        separators.zip(items).try_for_each(|(separator, item)| write!(f, "{separator}{}", spell(item)))
    })
}

#[derive(Clone, Copy)]
pub struct Speller<'a>(pub &'a Types);

impl Speller<'_> {
    pub fn ty(self, ty: &Ty) -> impl Display {
        from_fn(move |f| self.write_type(f, ty))
    }

    fn write_type(self, f: &mut Formatter, ty: &Ty) -> fmt::Result {
        match ty {
            Ty::Ir(ty) => write!(f, "{}", self.0.display(*ty)),
            Ty::Array { count, element } => write!(f, "[{count} x {element}]"),
            Ty::Struct { fields, packed: true } => write!(f, "<{{ {} }}>", list(fields, |field| self.ty(field))),
            Ty::Struct { fields, packed: false } => write!(f, "{{ {} }}", list(fields, |field| self.ty(field))),
        }
    }

    pub fn typed(self, operand: &Operand) -> impl Display {
        from_fn(move |f| write!(f, "{} {}", self.ty(&operand.ty), self.untyped(operand)))
    }

    pub fn all_typed(self, operands: &[Operand]) -> impl Display {
        list(operands, move |operand| self.typed(operand))
    }

    pub fn untyped(self, operand: &Operand) -> impl Display {
        self.value(&operand.ty, &operand.value)
    }

    pub fn value(self, ty: &Ty, value: &Value) -> impl Display {
        from_fn(move |f| self.write_value(f, ty, value))
    }

    fn write_value(self, f: &mut Formatter, ty: &Ty, value: &Value) -> fmt::Result {
        match value {
            Value::Local(local) => local.fmt(f),
            Value::Symbol(name) => Name(name).fmt(f),
            Value::Number(ty, bits) => write_number(f, *ty, *bits),
            Value::Zero if matches!(ty, Ty::Ir(ty) if ty.is_scalar()) => f.write_str("null"),
            Value::Zero => f.write_str("zeroinitializer"),
            Value::Undef => f.write_str("undef"),
            Value::Poison => f.write_str("poison"),
            Value::Splat(_, lane) => write!(f, "splat ({})", self.typed(lane)),
            Value::Bytes(bytes) => write!(f, "c{}", Quoted(bytes)),
            Value::Members(members) if matches!(ty, Ty::Array { .. }) => write!(f, "[{}]", self.all_typed(members)),
            Value::Members(members) => write!(f, "<{{ {} }}>", self.all_typed(members)),
            Value::Cast(op, from) => {
                write!(f, "{} ({} to {})", names::cast_op_name(*op).unwrap_or_default(), self.typed(from), self.ty(ty))
            }
            Value::Offset(base, offset) => write!(f, "getelementptr (i8, {}, i64 {offset})", self.typed(base)),
        }
    }

    pub fn slot(self, slot: &Slot) -> impl Display {
        from_fn(move |f| write!(f, "{}{}", self.ty(&slot.ty), self.attributes(&slot.attributes)))
    }

    /// Each with a space before it.
    pub fn attributes(self, attributes: &[Attribute]) -> impl Display {
        from_fn(move |f| {
            attributes.iter().try_for_each(|attribute| match attribute {
                Attribute::Keyword(word) => write!(f, " {word}"),
                Attribute::Align(align) => write!(f, " align {}", align.bytes()),
                Attribute::StackAlign(align) => write!(f, " alignstack({})", align.bytes()),
                Attribute::ByValue(ty) => write!(f, " byval({})", self.ty(ty)),
                Attribute::ByReference(ty) => write!(f, " byref({})", self.ty(ty)),
                Attribute::NoMemory => f.write_str(" memory(none)"),
                Attribute::OnlyReadsMemory => f.write_str(" memory(read)"),
                Attribute::Text(key, None) => write!(f, " \"{key}\""),
                Attribute::Text(key, Some(value)) => write!(f, " \"{key}\"={}", Quoted(value.as_bytes())),
            })
        })
    }

    pub fn node(self, node: &Node) -> String {
        match node {
            Node::Numbered(number) => format!("!{number}"),
            Node::Tuple(operands) => format!("!{{{}}}", list(operands, |operand| self.node(operand))),
            Node::Text(text) => format!("!{}", Quoted(text.as_bytes())),
            Node::Constant(constant) => self.typed(constant).to_string(),
        }
    }
}

fn write_number(f: &mut Formatter, ty: Type, bits: u64) -> fmt::Result {
    match ty.float_format() {
        Some(Format::F16) => write!(f, "0xH{bits:04X}"),
        Some(Format::BF16) => write!(f, "0xR{bits:04X}"),
        // A conversion would make a signalling NaN quiet.
        Some(Format::F32) if Format::F32.is_nan(bits) => {
            write!(f, "0x{:016X}", bits >> 31 << 63 | Format::F64.infinity() | (bits & 0x7f_ffff) << 29)
        }
        Some(format) => {
            let value = if format == Format::F64 { f64::from_bits(bits) } else { format.to_f64(bits) };
            let short = format!("{value:.4}");
            if value.abs() < 1e9 && short.parse() == Ok(value) {
                f.write_str(&short)
            } else {
                write!(f, "0x{:016X}", value.to_bits())
            }
        }
        None if ty == Type::I1 => write!(f, "{}", bits != 0),
        None if ty.bits() > 64 => write!(f, "{bits}"),
        None => write!(f, "{}", signed(bits, ty.bits())),
    }
}
