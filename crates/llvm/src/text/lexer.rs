//! Tokens, one at a time and straight from the bytes.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    End,
    /// A keyword, or the name of a type or an attribute.
    Word,
    /// Anything that starts with a digit or a sign.
    Number,
    /// `name:`
    Label,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `!name` or `!12`
    Meta,
    /// `#12` or `#dbg_value`
    Hash,
    String,
    /// The opening of a string or a comment that has no end.
    Unclosed,
    /// Any other byte.
    Punct(u8),
}

/// The range covers the sigil and any quotes, but not a label's colon.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub starts_line: bool,
    pub start: usize,
    pub end: usize,
}

const IN_NAME: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
        byte += 1;
    }
    table
};

/// The first token at or after `at`.
#[inline]
pub fn token_at(bytes: &[u8], mut at: usize) -> Token {
    let mut starts_line = false;
    let first = loop {
        match bytes.get(at) {
            Some(b' ' | b'\t') => at += 1,
            Some(b'\n' | b'\r') => (starts_line, at) = (true, at + 1),
            Some(b';') => at = memchr::memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |length| at + length),
            Some(b'/') if bytes.get(at + 1) == Some(&b'*') => match comment_end(bytes, at) {
                Some(end) => at = end,
                None => return Token { kind: Kind::Unclosed, starts_line, start: at, end: at + 2 },
            },
            Some(&byte) => break byte,
            None => return Token { kind: Kind::End, starts_line: true, start: bytes.len(), end: bytes.len() },
        }
    };
    let token = |kind, end| Token { kind, starts_line, start: at, end };
    let or_label = |kind, end| token(if bytes.get(end) == Some(&b':') { Kind::Label } else { kind }, end);
    let sigil = match first {
        b'%' => Kind::Local,
        b'@' => Kind::Global,
        b'$' => Kind::Comdat,
        b'!' => Kind::Meta,
        b'#' => Kind::Hash,
        b'"' => {
            return string_end(bytes, at).map_or(token(Kind::Unclosed, at + 1), |end| or_label(Kind::String, end));
        }
        b'0'..=b'9' | b'-' | b'+' => return or_label(Kind::Number, number_end(bytes, at + 1)),
        _ if IN_NAME[usize::from(first)] => return or_label(Kind::Word, name_end(bytes, at + 1)),
        _ => return token(Kind::Punct(first), at + 1),
    };
    match name_end(bytes, at + 1) {
        end if end > at + 1 && sigil == Kind::Comdat => or_label(sigil, end),
        end if end > at + 1 => token(sigil, end),
        _ if sigil != Kind::Meta && bytes.get(at + 1) == Some(&b'"') => {
            string_end(bytes, at + 1).map_or(token(Kind::Unclosed, at + 2), |end| token(sigil, end))
        }
        end => token(Kind::Punct(first), end),
    }
}

#[inline]
fn name_end(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at).is_some_and(|&byte| IN_NAME[usize::from(byte)]) {
        at += 1;
    }
    at
}

#[inline]
fn number_end(bytes: &[u8], at: usize) -> usize {
    let end = name_end(bytes, at);
    let has_exponent = bytes.get(end) == Some(&b'+') && matches!(bytes[end - 1], b'e' | b'E' | b'p' | b'P');
    if has_exponent { name_end(bytes, end + 1) } else { end }
}

fn string_end(bytes: &[u8], quote: usize) -> Option<usize> {
    memchr::memchr(b'"', &bytes[quote + 1..]).map(|length| quote + length + 2)
}

fn comment_end(bytes: &[u8], slash: usize) -> Option<usize> {
    memchr::memmem::find(&bytes[slash + 2..], b"*/").map(|length| slash + length + 4)
}

/// The position after the bracket that closes the one at `open`.
pub fn group_end(bytes: &[u8], open: usize) -> Option<usize> {
    let mut at = open;
    let mut depth = 0usize;
    loop {
        match bytes.get(at)? {
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' if depth == 1 => return Some(at + 1),
            b')' | b']' | b'}' | b'>' => depth = depth.checked_sub(1)?,
            b'"' => at = string_end(bytes, at)? - 1,
            b'/' if bytes.get(at + 1) == Some(&b'*') => at = comment_end(bytes, at)? - 1,
            b';' => at += memchr::memchr2(b'\n', b'\r', &bytes[at..])?,
            _ => {}
        }
        at += 1;
    }
}

/// The bytes that the inside of a quoted string stands for.
pub fn unescape(mut text: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
    loop {
        let (byte, rest) = match text {
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(*high) << 4 | digit(*low), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return bytes.into(),
        };
        bytes.push(byte);
        text = rest;
    }
}
