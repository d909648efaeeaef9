//! What kind of file an input is.

use warpsmith_base::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    LlvmText,
    LlvmBitcode,
    Mlir,
    Ptx,
}

impl Format {
    pub fn of(source: Source) -> Format {
        Format::of_bytes(source.bytes)
    }

    /// Judges by the content. PTX starts with a directive, which nothing else does.
    pub fn of_bytes(bytes: &[u8]) -> Format {
        if warpsmith_llvm::is_bitcode(bytes) {
            return Format::LlvmBitcode;
        }
        let mut rest = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        loop {
            rest = rest.trim_ascii_start();
            let end: &[u8] = match rest {
                [b'/', b'/', ..] => b"\n",
                [b'/', b'*', ..] => b"*/",
                [b'.', ..] => return Format::Ptx,
                _ if is_mlir(rest) => return Format::Mlir,
                _ => return Format::LlvmText,
            };
            rest = rest.windows(end.len()).position(|window| window == end).map_or(&[], |at| &rest[at + end.len()..]);
        }
    }
}

/// Judges by the first token, which `text` starts with.
fn is_mlir(text: &[u8]) -> bool {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte);
    let sigil = usize::from(matches!(text, [b'#' | b'!' | b'%', ..]));
    let (word, rest) = text[sigil..].split_at(text[sigil..].iter().take_while(|byte| in_word(byte)).count());
    let value = rest.trim_ascii_start().strip_prefix(b"=").map(<[u8]>::trim_ascii_start);
    let is_none_of = |value: &[u8], starts: &[&[u8]]| !starts.iter().any(|start| value.starts_with(start));
    match (text, value) {
        ([b'"', ..] | [b'M', b'L', 0xef, b'R', ..], _) => true,
        ([b'#' | b'!' | b'%', ..], value) => {
            value.is_some_and(|value| is_none_of(value, &[b"!{", b"!DI", b"distinct ", b"type"]))
        }
        ([b'$', ..], _) => false,
        _ => word.contains(&b'.') || word == b"module" && is_none_of(rest.trim_ascii_start(), &[b"asm"]),
    }
}
