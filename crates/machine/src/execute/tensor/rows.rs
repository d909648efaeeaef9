//! Which rows of a tensor a copy takes, in the order that they have in shared memory.

use warpsmith_ptx::tensor_map::{Field, MAX_RANK, TensorMap};

use crate::program::TensorMode;

/// A place in a tensor, or outside it. The first axis is the innermost.
pub type Place = [i64; MAX_RANK];

const WIDE_PIXELS: usize = 128;
const PIXELS_BETWEEN_HALOS: usize = 32;

/// Gives the first element of each row.
pub fn rows_of(map: &TensorMap, mode: TensorMode, start: Place, offsets: &[i64]) -> Vec<Place> {
    let pixels = map.get(Field::Box(1)) as usize;
    match mode {
        TensorMode::Tile => tile(map, start),
        TensorMode::FourRows => start[1..].iter().map(|row| [start[0], *row, 0, 0, 0]).collect(),
        TensorMode::Im2col => {
            let shift = |place: Place| {
                std::array::from_fn(|axis| place[axis] + offsets.get(axis.wrapping_sub(1)).unwrap_or(&0))
            };
            walk(map, start, map.rank() - 2).take(pixels).map(shift).collect()
        }
        TensorMode::Im2colWide => with_halos(map, start, offsets, pixels, pixels),
        TensorMode::Im2colWide128 => with_halos(map, start, offsets, WIDE_PIXELS, PIXELS_BETWEEN_HALOS),
    }
}

fn step(map: &TensorMap, axis: usize) -> i64 {
    map.get(Field::Step(axis)) as i64
}

/// How many rows a box has, in tile mode.
pub fn row_count(map: &TensorMap) -> u64 {
    (1..map.rank()).map(|axis| map.get(Field::Box(axis)).div_ceil(step(map, axis) as u64)).product()
}

fn tile(map: &TensorMap, start: Place) -> Vec<Place> {
    (1..map.rank()).fold(vec![start], |inner, axis| {
        let distances = (0..map.get(Field::Box(axis)) as i64).step_by(step(map, axis) as usize);
        let moved = |mut place: Place, distance: i64| {
            place[axis] += distance;
            place
        };
        distances.flat_map(|distance| inner.iter().map(move |place| moved(*place, distance))).collect()
    })
}

/// The corners of a filter as it slides through the bounding box along `axes` axes, and then through the next image.
fn walk(map: &TensorMap, start: Place, axes: usize) -> impl Iterator<Item = Place> {
    std::iter::successors(Some(start), move |place| {
        let mut next = *place;
        for axis in 1..=axes {
            next[axis] += step(map, axis);
            if next[axis] < map.get(Field::Size(axis)) as i64 + map.corner(Field::UpperCorner(axis - 1)) {
                return Some(next);
            }
            next[axis] = map.corner(Field::LowerCorner(axis - 1));
        }
        next[map.rank() - 1] += 1;
        Some(next)
    })
}

/// All the pixels come first, and then the halo that follows each group of them.
fn with_halos(map: &TensorMap, start: Place, offsets: &[i64], pixels: usize, group: usize) -> Vec<Place> {
    let &[halo, offset] = offsets else { return Vec::new() };
    let halo = halo as usize;
    let mut all: Vec<Place> = walk(map, start, 1).take(pixels + halo).collect();
    all.iter_mut().for_each(|place| place[1] += offset);
    let halos = (group..=pixels).step_by(group.max(1)).flat_map(|end| &all[end..end + halo]);
    all[..pixels].iter().chain(halos).copied().collect()
}
