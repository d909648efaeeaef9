//! `vprintf`. As in CUDA, the host's C library formats each value.

use warpsmith_device::{Outcome, Pointer, Window};

use super::context::Context;
use crate::warp::Warp;

/// The most that a string, a width or a precision may be, and that one block may print between two of its turns.
const MAX_FIELD: usize = 1 << 16;
const MAX_PENDING: usize = 64 << 20;

/// Reads up to a NUL, or `most` bytes.
pub fn string(warp: &Warp, context: &mut Context<'_>, lane: usize, address: u64, most: usize) -> Outcome<Vec<u8>> {
    if address == 0 {
        return Ok(b"(null)".into());
    }
    let start = Pointer::new(Window::Generic, address, lane);
    let mut text = Vec::new();
    while text.len() < most.min(MAX_FIELD) {
        match context.read_value(warp, start.plus(text.len() as u64), 1)? {
            0 => break,
            byte => text.push(byte as u8),
        }
    }
    Ok(text)
}

/// Returns how many arguments it took, or -1 for a null format.
pub fn print(warp: &Warp, context: &mut Context<'_>, lane: usize, format: u64, arguments: u64) -> Outcome<u64> {
    if format == 0 {
        return Ok(u64::MAX);
    }
    let format = string(warp, context, lane, format, usize::MAX)?;
    let mut printer = Printer { warp, context, lane, next: arguments, taken: 0, rest: &format };
    let mut text = Vec::new();
    while !printer.rest.is_empty() {
        text.extend(printer.take_while(|byte| byte != b'%'));
        if printer.eat(b'%') {
            text.extend(printer.conversion()?);
        }
    }
    let taken = printer.taken;
    if context.printed.len() < MAX_PENDING {
        context.printed.extend(text);
    }
    Ok(taken)
}

struct Printer<'a, 'launch> {
    warp: &'a Warp,
    context: &'a mut Context<'launch>,
    lane: usize,
    /// Each argument is aligned to its size.
    next: u64,
    taken: u64,
    rest: &'a [u8],
}

impl<'a> Printer<'a, '_> {
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.iter().take_while(|byte| wanted(**byte)).count());
        taken
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    fn argument(&mut self, size: u64) -> Outcome<u64> {
        let address = self.next.wrapping_add(size - 1) & !(size - 1);
        self.next = address.wrapping_add(size);
        self.taken += 1;
        let value =
            self.context.read_value(self.warp, Pointer::new(Window::Generic, address, self.lane), size as usize)?;
        Ok(value as u64)
    }

    fn amount(&mut self) -> Outcome<i32> {
        let digit = |sum: i32, digit: &u8| sum.saturating_mul(10).saturating_add((digit - b'0').into());
        let amount = match self.eat(b'*') {
            true => self.argument(4)? as i32,
            false => self.take_while(|byte| byte.is_ascii_digit()).iter().fold(0, digit),
        };
        Ok(amount.clamp(-(MAX_FIELD as i32), MAX_FIELD as i32))
    }

    /// From after a `%` to after its letter.
    fn conversion(&mut self) -> Outcome<Vec<u8>> {
        let start = self.rest;
        let flags = self.take_while(|byte| b"-+ #0".contains(&byte));
        let width = self.amount()?;
        let precision = if self.eat(b'.') { self.amount()? } else { -1 };
        let length = self.take_while(|byte| b"hljztL".contains(&byte));
        let letter = self.rest.split_off_first().copied().unwrap_or(0);
        let (size, unused) = match length {
            b"" => (4, 32),
            b"h" => (4, 48),
            b"hh" => (4, 56),
            _ => (8, 0),
        };
        let field = |letters: &[u8], value| formatted(flags, [width, precision], letters, value);
        Ok(match letter {
            b'%' => b"%".into(),
            b'd' | b'i' => field(b"lld", Value::Integer((self.argument(size)? as i64) << unused >> unused)),
            b'u' | b'o' | b'x' | b'X' => {
                field(&[b'l', b'l', letter], Value::Integer((self.argument(size)? << unused >> unused) as i64))
            }
            _ if b"fFeEgGaA".contains(&letter) => field(&[letter], Value::Real(f64::from_bits(self.argument(8)?))),
            b'c' => padded(flags, width, vec![self.argument(4)? as u8]),
            b's' => {
                let address = self.argument(8)?;
                padded(flags, width, string(self.warp, self.context, self.lane, address, precision as usize)?)
            }
            b'p' => match self.argument(8)? {
                0 => padded(flags, width, b"(nil)".into()),
                address => padded(flags, width, format!("{address:#x}").into()),
            },
            _ => [b"%", &start[..start.len() - self.rest.len()]].concat(),
        })
    }
}

fn padded(flags: &[u8], width: i32, text: Vec<u8>) -> Vec<u8> {
    let spaces = vec![b' '; (width.unsigned_abs() as usize).saturating_sub(text.len())];
    if width < 0 || flags.contains(&b'-') { [text, spaces].concat() } else { [spaces, text].concat() }
}

enum Value {
    Integer(i64),
    Real(f64),
}

#[allow(unsafe_code)]
fn formatted(flags: &[u8], [width, precision]: [i32; 2], letters: &[u8], value: Value) -> Vec<u8> {
    let format = [b"%", flags, b"*.*", letters, b"\0"].concat();
    // The longest double has 309 digits before its point.
    let mut text = vec![0u8; (width.abs() + precision.max(0)) as usize + 400];
    let buffer = text.as_mut_ptr().cast();
    let room = text.len();
    let format = format.as_ptr().cast();
    // SAFETY: the format is made here, of flags and letters that were checked, and takes exactly these arguments.
    let length = unsafe {
        match value {
            Value::Integer(value) => libc::snprintf(buffer, room, format, width, precision, value),
            Value::Real(value) => libc::snprintf(buffer, room, format, width, precision, value),
        }
    };
    text.truncate(length.max(0) as usize);
    text
}
