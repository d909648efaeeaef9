//! Appending to text without the cost of `format!`.

use std::borrow::Cow;

pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

pub trait Text {
    fn add(&mut self, text: &str) -> &mut Self;
    fn decimal(&mut self, number: impl Into<i64>) -> &mut Self;
    /// With `0x`, and a minus sign if it is negative.
    fn hex(&mut self, number: impl Into<i64>) -> &mut Self;
    /// A string in quotes that reads back as `bytes`.
    fn quoted(&mut self, bytes: &[u8]) -> &mut Self;
}

#[inline]
fn digits<const RADIX: u64>(out: &mut String, mut number: u64) {
    let mut buffer = [0; 20];
    let mut start = 20;
    while start == 20 || number != 0 {
        start -= 1;
        buffer[start] = b"0123456789abcdef"[(number % RADIX) as usize];
        number /= RADIX;
    }
    buffer[start..].iter().for_each(|&digit| out.push(char::from(digit & 127)));
}

impl Text for String {
    #[inline]
    fn add(&mut self, text: &str) -> &mut String {
        self.push_str(text);
        self
    }

    #[inline]
    fn decimal(&mut self, number: impl Into<i64>) -> &mut String {
        let number = number.into();
        if number < 0 {
            self.push('-');
        }
        digits::<10>(self, number.unsigned_abs());
        self
    }

    #[inline]
    fn hex(&mut self, number: impl Into<i64>) -> &mut String {
        let number = number.into();
        self.push_str(if number < 0 { "-0x" } else { "0x" });
        digits::<16>(self, number.unsigned_abs());
        self
    }

    fn quoted(&mut self, bytes: &[u8]) -> &mut String {
        let octal = |out: &mut String, bytes: &[u8]| bytes.iter().for_each(|byte| *out += &format!("\\{byte:03o}"));
        self.push('"');
        for chunk in bytes.utf8_chunks() {
            for letter in chunk.valid().chars() {
                match letter {
                    '"' | '\\' => self.extend(['\\', letter]),
                    '\n' => self.push_str("\\n"),
                    '\t' => self.push_str("\\t"),
                    _ if letter.is_control() => octal(self, letter.encode_utf8(&mut [0; 4]).as_bytes()),
                    _ => self.push(letter),
                }
            }
            octal(self, chunk.invalid());
        }
        self.add("\"")
    }
}
