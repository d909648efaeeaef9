//! Turns the symbols of C++, Rust and Numba back into the names that people wrote.

use std::borrow::Cow;

use cpp_demangle::{DemangleOptions, Symbol};

/// A longer symbol is left as it is. Its parts can refer to each other, so its full name may be vastly longer again.
const MAX_SYMBOL_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 16 << 10;

/// The name behind a symbol, or the symbol itself if it is not mangled.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    let is_mangled = (symbol.starts_with("_Z") || symbol.starts_with("_R")) && symbol.len() <= MAX_SYMBOL_BYTES;
    let name = is_mangled.then(|| rust(symbol).or_else(|| numba(symbol)).or_else(|| cpp(symbol)));
    name.flatten().map_or(symbol.into(), Cow::Owned)
}

/// Demangles each name that a message puts between backquotes.
pub fn demangle_quoted(message: &str) -> String {
    let parts = message.split('`').enumerate();
    parts.map(|(index, part)| if index % 2 == 1 { demangle(part) } else { part.into() }).collect::<Vec<_>>().join("`")
}

/// Without the hash.
fn rust(symbol: &str) -> Option<String> {
    let name = rustc_demangle::try_demangle(symbol).ok()?;
    let mut text = Limited::default();
    std::fmt::write(&mut text, format_args!("{name:#}")).ok().map(|()| text.0)
}

fn cpp(symbol: &str) -> Option<String> {
    let mut text = Limited::default();
    Symbol::new(symbol).ok()?.structured_demangle(&mut text, &DemangleOptions::new()).ok().map(|()| text.0)
}

/// Numba mangles as C++ does, but puts a tag `v1`, `v2`, ... after the function's name, and then one that encodes its
/// compiler's flags. Only the path before those is wanted. Its parts spell other characters as `_` and two hex digits.
fn numba(symbol: &str) -> Option<String> {
    let mut rest = symbol.strip_prefix("_ZN")?;
    let mut path = Vec::new();
    while let Some(part) = counted(&mut rest) {
        path.push(part.replace("_3c", "<").replace("_3e", ">"));
    }
    let tag = counted(&mut rest.strip_prefix('B')?)?;
    tag.strip_prefix('v')?.parse::<u64>().ok().map(|_| path.join("."))
}

/// Takes a length, and then that many bytes.
fn counted<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let (part, after) = after.split_at_checked(digits.parse().ok()?)?;
    *rest = after;
    Some(part)
}

#[derive(Default)]
struct Limited(String);

impl std::fmt::Write for Limited {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_NAME_BYTES { Err(std::fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_become_names() {
        for (symbol, name) in [
            ("_Z4scanILi128EEvPKfPf", "void scan<128>(float const*, float*)"),
            ("_ZZ6reducePiE4tile", "reduce(int*)::tile"),
            ("_ZN7kernels4blur17h0123456789abcdefE", "kernels::blur"),
            ("_RNvCs1234_7kernels4blur", "kernels::blur"),
            ("_ZN8__main__5saxpyB2v1B8cw51cXTLE5ArrayIfLi1E1C7mutable7alignedE", "__main__.saxpy"),
            ("_ZN4demo4test12_3clocals_3e1kB3v12Ei", "demo.test.<locals>.k"),
            ("saxpy", "saxpy"),
            ("i", "i"),
            ("_Z999", "_Z999"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }

    #[test]
    fn only_what_is_quoted_is_a_name() {
        assert_eq!(demangle_quoted("_Z1fv calls `_Z1gv` and `h`"), "_Z1fv calls `g()` and `h`");
    }
}
