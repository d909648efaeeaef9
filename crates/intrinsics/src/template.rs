//! The syntax of inline assembly, which the table's PTX has too: text with `$N` where operands go.

use warpsmith_base::{Diagnostic, Result};

pub enum Piece<'t> {
    Text(&'t str),
    /// An operand's number, and the modifier after its colon.
    Operand(usize, &'t str),
    /// A number that differs in each copy of the statement.
    Unique,
}

/// Takes the first piece off `rest`.
#[inline]
pub fn next_piece<'t>(rest: &mut &'t str) -> Result<Piece<'t>> {
    let faulty = || {
        Diagnostic::new("in assembly, `$` must start `$N`, `${N}`, `${N:modifier}` or `${:uid}`")
            .with_help("write `$$` for a dollar sign")
    };
    let text = *rest;
    let (piece, length) = match text.as_bytes() {
        [b'$', b'$', ..] => (Piece::Text("$"), 2),
        [b'$', b'(', ..] => (Piece::Text("{"), 2),
        [b'$', b'|', ..] => (Piece::Text("|"), 2),
        [b'$', b')', ..] => (Piece::Text("}"), 2),
        [b'$', b'{', ..] => {
            let (inside, _) = text[2..].split_once('}').ok_or_else(faulty)?;
            let piece = match inside.split_once(':').unwrap_or((inside, "")) {
                ("", "uid") => Piece::Unique,
                ("", "comment") => Piece::Text("//"),
                ("", "private") => Piece::Text("$L__"),
                (number, modifier) => Piece::Operand(number.parse().map_err(|_| faulty())?, modifier),
            };
            (piece, inside.len() + 3)
        }
        [b'$', after @ ..] => {
            let length = 1 + after.iter().take_while(|byte| byte.is_ascii_digit()).count();
            (Piece::Operand(text[1..length].parse().map_err(|_| faulty())?, ""), length)
        }
        bytes => {
            let length = bytes.iter().position(|&byte| byte == b'$').unwrap_or(bytes.len());
            (Piece::Text(&text[..length]), length)
        }
    };
    *rest = &text[length..];
    Ok(piece)
}
