//! PTX as bytes, before or without parsing.

/// PTX without the NULs that it may have come with.
fn trimmed(mut ptx: &[u8]) -> &[u8] {
    while let [text @ .., 0] = ptx {
        ptx = text;
    }
    ptx
}

/// PTX as the driver reads it: up to a NUL. Without one it would read on into whatever follows.
pub fn terminated(ptx: &[u8]) -> Vec<u8> {
    [trimmed(ptx), &[0]].concat()
}

/// The major and the minor number after `.version`, which may be newer than any that the parser takes.
pub fn stated_version(ptx: &[u8]) -> Option<(u8, u8)> {
    let line = ptx.split(|&byte| byte == b'\n').find_map(|line| line.trim_ascii().strip_prefix(b".version"))?;
    let (major, minor) = str::from_utf8(line).ok()?.split_whitespace().next()?.split_once('.')?;
    major.parse().ok().zip(minor.parse().ok())
}
