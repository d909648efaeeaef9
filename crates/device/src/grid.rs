//! The three-dimensional extents of grids and blocks, and places in them.

use std::fmt;

pub fn volume(extent: [u32; 3]) -> u64 {
    extent.into_iter().fold(1, |volume, length| volume.saturating_mul(length.into()))
}

/// The place with this number, where x counts fastest.
pub fn coordinates(index: u64, extent: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = extent.map(u64::from);
    [index % width, index / width % height, index / width / height].map(|coordinate| coordinate as u32)
}

/// The reverse of [`coordinates`].
pub fn index_of(place: [u32; 3], extent: [u32; 3]) -> u64 {
    let [x, y, z] = place.map(u64::from);
    (z * u64::from(extent[1]) + y) * u64::from(extent[0]) + x
}

/// How every report names a thread.
pub fn thread_name([x, y, z]: [u32; 3], [bx, by, bz]: [u32; 3]) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "thread ({x},{y},{z}) of block ({bx},{by},{bz})"))
}
