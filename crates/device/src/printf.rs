//! A kernel's `printf`. As with a GPU, the host's C library formats each value.

use crate::fault::Outcome;

/// The most that a string, a width or a precision may be.
pub const MAX_FIELD: usize = 1 << 16;
/// The most that one block may print between two of its turns.
pub const MAX_PENDING: usize = 64 << 20;

/// What follows the format, one after another.
pub trait Arguments {
    /// Of 4 or 8 bytes.
    fn number(&mut self, size: u64) -> Outcome<u64>;

    /// Up to a NUL, or `most` bytes.
    fn string(&mut self, most: usize) -> Outcome<Vec<u8>>;
}

pub fn format(format: &[u8], arguments: &mut impl Arguments) -> Outcome<Vec<u8>> {
    let mut printer = Printer { arguments, rest: format };
    let mut text = Vec::new();
    while !printer.rest.is_empty() {
        text.extend(printer.take_while(|byte| byte != b'%'));
        if printer.eat(b'%') {
            text.extend(printer.conversion()?);
        }
    }
    Ok(text)
}

struct Printer<'a, A> {
    arguments: &'a mut A,
    rest: &'a [u8],
}

impl<'a, A: Arguments> Printer<'a, A> {
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.iter().take_while(|byte| wanted(**byte)).count());
        taken
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    fn amount(&mut self) -> Outcome<i32> {
        let digit = |sum: i32, digit: &u8| sum.saturating_mul(10).saturating_add((digit - b'0').into());
        let amount = match self.eat(b'*') {
            true => self.arguments.number(4)? as i32,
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
            b'd' | b'i' => field(b"lld", Value::Integer((self.arguments.number(size)? as i64) << unused >> unused)),
            b'u' | b'o' | b'x' | b'X' => {
                field(&[b'l', b'l', letter], Value::Integer((self.arguments.number(size)? << unused >> unused) as i64))
            }
            _ if b"fFeEgGaA".contains(&letter) => {
                field(&[letter], Value::Real(f64::from_bits(self.arguments.number(8)?)))
            }
            b'c' => padded(flags, width, vec![self.arguments.number(4)? as u8]),
            b's' => padded(flags, width, self.arguments.string(precision as usize)?),
            b'p' => match self.arguments.number(8)? {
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
