//! How names, strings, constants and attributes are spelt.

use std::fmt::{self, Display, Write};

use warpsmith_base::float::Format;
use warpsmith_ir::{Align, Context, Extension, Flags, Op, Param, Space, SymbolId, Type, signed};

use crate::names;

pub(super) struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into()),
            _ => write!(f, "\\{byte:02X}"),
        })?;
        f.write_char('"')
    }
}

/// The name of a symbol, with its `@`.
pub(super) struct Name<'a>(pub &'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = self.0.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte));
        if is_plain && self.0.starts_with(|first: char| !first.is_ascii_digit()) {
            write!(f, "@{}", self.0)
        } else {
            write!(f, "@{}", Quoted(self.0.as_bytes()))
        }
    }
}

/// A constant address of type `ty`.
pub(super) fn address(context: &Context, symbol: SymbolId, offset: i64, ty: Type) -> String {
    let own = context.types.pointer(context.variable(symbol).map_or(Space::GENERIC, |variable| variable.space));
    let mut text = Name(&context.symbols[symbol].name).to_string();
    if own != ty {
        text = format!("addrspacecast ({own} {text} to {ty})");
    }
    if offset != 0 { format!("getelementptr (i8, {ty} {text}, i64 {offset})") } else { text }
}

pub(super) fn constant(ty: Type, bits: u64) -> String {
    match ty.float_format() {
        _ if !ty.is_scalar() && bits == 0 => "zeroinitializer".to_owned(),
        _ if ty.is_vector() => format!("splat ({} {})", ty.scalar(), constant(ty.scalar(), bits)),
        Some(Format::F16) => format!("0xH{bits:04X}"),
        Some(Format::BF16) => format!("0xR{bits:04X}"),
        // A conversion would make a signalling NaN quiet.
        Some(Format::F32) if Format::F32.is_nan(bits) => {
            format!("0x{:016X}", bits >> 31 << 63 | Format::F64.infinity() | (bits & 0x7f_ffff) << 29)
        }
        Some(format) => {
            let value = if format == Format::F64 { f64::from_bits(bits) } else { format.to_f64(bits) };
            let short = format!("{value:.4}");
            if value.abs() < 1e9 && short.parse() == Ok(value) { short } else { format!("0x{:016X}", value.to_bits()) }
        }
        None if ty.is_pointer() && bits == 0 => "null".to_owned(),
        None if ty.is_pointer() => format!("inttoptr ({} {bits} to {ty})", ty.as_int()),
        None if ty == Type::I1 => (bits != 0).to_string(),
        None if ty.bits() > 64 => bits.to_string(),
        None => signed(bits, ty.bits()).to_string(),
    }
}

/// Each with a space before it.
pub(super) fn attributes(param: &Param) -> String {
    let is_pointer = param.ty.is_pointer() && param.ty.is_scalar();
    // The type of a `byval` carries the alignment of the copy, as far as its size allows.
    let by_value = param.by_value.map(|by_value| match by_value.align {
        align if align > param.align => {
            let unit = align.at(by_value.size).bytes().min(Type::MAX_LANES.into());
            format!("byval([{} x <{unit} x i8>]) alignstack({})", by_value.size / unit, align.bytes())
        }
        _ => format!("byval([{} x i8])", by_value.size),
    });
    let align = (param.align != Align::BYTE || by_value.is_some()).then(|| format!("align({})", param.align.bytes()));
    let passed_align = passed_align(param);
    let words = [
        (param.extension == Extension::Sign).then_some("signext"),
        (param.no_alias && is_pointer).then_some("noalias"),
        (param.read_only && is_pointer).then_some("readonly"),
        by_value.as_deref(),
        align.as_deref(),
        passed_align.as_deref(),
        param.by_value.is_some_and(|by_value| by_value.grid_constant).then_some("\"nvvm.grid_constant\""),
    ];
    words.iter().flatten().flat_map(|word| [" ", word]).collect()
}

fn passed_align(param: &Param) -> Option<String> {
    param.passed_align.map(|align| format!("alignstack({})", align.bytes()))
}

/// In a call, the callee's address space stands between the result's attributes and its type.
pub(super) fn result(context: &Context, result: &Param, callee: Space) -> String {
    let space = if callee == Space::GENERIC { String::new() } else { format!("addrspace({}) ", callee.0) };
    let extension = if result.extension == Extension::Sign { "signext " } else { "" };
    let align = passed_align(result).map(|align| align + " ").unwrap_or_default();
    format!("{extension}{align}{space}{}", context.types.display(result.ty))
}

/// A type as it appears in the name of an overloaded intrinsic, with its dot.
pub(super) fn overload(ty: Type) -> String {
    let lanes = if ty.is_vector() { format!("v{}", ty.lanes()) } else { String::new() };
    match ty.scalar() {
        Type::BF16 => format!(".{lanes}bf16"),
        scalar if scalar.is_pointer() => format!(".{lanes}p{}", scalar.space().0),
        scalar => format!(".{lanes}{}{}", if scalar.is_float() { 'f' } else { 'i' }, scalar.bits()),
    }
}

/// Those that LLVM allows on this instruction, each with a space before it.
pub(super) fn flags(op: Op, ty: Type, flags: Flags) -> String {
    let allowed = match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP,
        Op::Udiv | Op::Sdiv | Op::Lshr | Op::Ashr => Flags::EXACT,
        Op::Or => Flags::DISJOINT,
        Op::Zext | Op::UnsignedToFloat => Flags::NON_NEGATIVE,
        Op::PtrAdd => Flags::IN_BOUNDS,
        Op::Fcmp(_) => Flags::FAST,
        Op::SignedToFloat | Op::Bitcast => Flags::empty(),
        _ if ty.is_float() => Flags::FAST,
        _ => Flags::empty(),
    };
    (flags & allowed).iter().filter_map(names::flag_name).flat_map(|name| [" ", name]).collect()
}
