//! PTX as bytes, before or without parsing.

use crate::{PtxTarget, Version};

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
    let (major, minor) = stated(ptx, ".version")?.split_once('.')?;
    major.parse().ok().zip(minor.parse().ok())
}

/// The architecture and the version in the header, if they are known ones.
pub fn stated_target(ptx: &[u8]) -> Option<PtxTarget> {
    let (major, minor) = stated_version(ptx)?;
    Some(PtxTarget { arch: stated(ptx, ".target")?.parse().ok()?, version: Version::new(major, minor) })
}

/// The first word after a directive that starts a line.
fn stated<'a>(ptx: &'a [u8], directive: &str) -> Option<&'a str> {
    let line =
        ptx.split(|&byte| byte == b'\n').find_map(|line| line.trim_ascii().strip_prefix(directive.as_bytes()))?;
    str::from_utf8(line).ok()?.split([' ', '\t', ',']).find(|word| !word.is_empty())
}
