//! One lane's fetch from a texture: chooses levels and texels, and blends them.

use warpsmith_device::texture::{AddressMode, Descriptor, Filter, Sampler, Texels};
use warpsmith_device::{Outcome, Pointer, Window};

use super::cube;
use super::format::{Colour, completed, unpack};
use crate::execute::context::Context;
use crate::operand::Slot;
use crate::program::{Fetch, Level, Method};
use crate::warp::Warp;

/// Weights are fixed-point numbers with 8 bits of fraction.
const WEIGHT_BITS: u32 = 8;
const WHOLE_WEIGHT: f64 = (1 << WEIGHT_BITS) as f64;
/// Far outside any texture, and far from overflowing.
const FARTHEST: f64 = (1u64 << 48) as f64;

pub fn run(fetch: &Fetch, texture: &Descriptor, warp: &mut Warp, context: &mut Context<'_>, lane: usize) -> Outcome {
    let words = |slots: &[Slot]| [0, 1, 2].map(|axis| slots.get(axis).map_or(0, |slot| warp.get(*slot, lane) as u32));
    let given = words(&fetch.coordinates.position);
    let direction = given.map(f32::from_bits);
    let face = fetch.is_cube.then(|| cube::face_of(direction));
    let layer = fetch.coordinates.layer.map_or(0, |layer| warp.get(layer, lane));
    let mut lookup = Lookup {
        sampler: &texture.sampler,
        dimensions: if fetch.is_cube { 2 } else { fetch.coordinates.position.len() },
        position: face.map_or(direction, |face| cube::project(face, direction)),
        // The hardware keeps four bits of an offset, but six in a gather.
        offsets: words(&fetch.offsets).map(|offset| {
            let unused = if matches!(fetch.method, Method::Gather(_)) { 26 } else { 28 };
            i64::from((offset as i32) << unused >> unused)
        }),
        layer,
        face,
        warp,
        context,
        lane,
    };
    let texels = &texture.texels;
    let colour = match (fetch.method, &fetch.level) {
        (Method::Index, Level::Given(level)) => lookup.index(texels, given, warp.get(*level, lane) as u32)?,
        (Method::Index, _) => lookup.index(texels, given, 0)?,
        (Method::Gather(channel), _) => lookup.gather(texels, channel)?,
        (Method::Sample, _) if texels.levels == 1 => lookup.sample(texels)?,
        (Method::Sample, Level::Base) => lookup.sample_levels(texels, 0.0)?,
        (Method::Sample, Level::Given(level)) => {
            lookup.sample_levels(texels, f32::from_bits(warp.get(*level, lane) as u32))?
        }
        (Method::Sample, Level::Gradients(gradients)) => {
            let [x, y] = gradients.each_ref().map(|gradient| {
                let change = words(gradient).map(f32::from_bits);
                let change = face.map_or(change, |face| cube::project_gradient(face, direction, change));
                (0..3).map(|axis| lookup.in_texels(texels, change[axis], axis).powi(2)).sum::<f64>()
            });
            lookup.sample_levels(texels, (libm::log2(x.max(y)) / 2.0) as f32)?
        }
    };
    fetch.results.iter().zip(colour).for_each(|(result, word)| warp.set(result.slot, lane, word.into()));
    Ok(())
}

/// The whole part of a number, and its fraction, once that is rounded to the bits of a weight.
fn split(number: f64) -> (i64, f64) {
    let fixed = (number * WHOLE_WEIGHT + 0.5).floor() as i64;
    (fixed >> WEIGHT_BITS, (fixed & ((1 << WEIGHT_BITS) - 1)) as f64 / WHOLE_WEIGHT)
}

/// A sum of weighted colours.
#[derive(Default)]
struct Blend([f64; 4]);

impl Blend {
    fn add(&mut self, weight: f64, colour: Colour) {
        self.0.iter_mut().zip(colour).for_each(|(sum, word)| *sum += weight * f64::from(f32::from_bits(word)));
    }

    fn colour(self) -> Colour {
        self.0.map(|sum| if sum.is_nan() { 0x7fff_ffff } else { (sum as f32).to_bits() })
    }
}

struct Lookup<'l, 'a> {
    sampler: &'l Sampler,
    dimensions: usize,
    /// In a cube, on its face.
    position: [f32; 3],
    offsets: [i64; 3],
    layer: u64,
    face: Option<usize>,
    warp: &'l Warp,
    context: &'l mut Context<'a>,
    lane: usize,
}

impl Lookup<'_, '_> {
    /// Integer coordinates know no addressing mode: all that is outside is zero.
    fn index(&mut self, texels: &Texels, position: [u32; 3], level: u32) -> Outcome<Colour> {
        if level >= texels.levels || self.layer >= texels.layers.into() {
            return Ok([0; 4]);
        }
        let texels = texels.level(level);
        let index = [0, 1, 2].map(|axis| i64::from(position[axis] as i32) + self.offsets[axis]);
        let is_inside = index.iter().zip(texels.extent).all(|(index, length)| (0..length.into()).contains(index));
        if is_inside { self.read(&texels, index, None) } else { Ok([0; 4]) }
    }

    /// Anticlockwise, from the texel with the lower x and the higher y.
    fn gather(&mut self, texels: &Texels, channel: usize) -> Outcome<Colour> {
        let [(x, _), (y, _), _] = self.footprint(texels);
        let mut gathered = [0; 4];
        for (value, [right, up]) in gathered.iter_mut().zip([[0, 1], [1, 1], [1, 0], [0, 0]]) {
            *value = self.neighbour(texels, [x + right, y + up, 0])?[channel];
        }
        Ok(gathered)
    }

    fn sample_levels(&mut self, texels: &Texels, level: f32) -> Outcome<Colour> {
        let Sampler { level_bias, level_limits: [lowest, highest], level_filter, .. } = *self.sampler;
        let level = (level + level_bias).max(lowest).min(highest).max(0.0).min((texels.levels - 1) as f32);
        let (larger, weight) = split(level.into());
        let larger = larger as u32;
        if level_filter == Filter::Point || weight == 0.0 || texels.channel.is_integer() {
            return self.sample(&texels.level(larger + u32::from(weight >= 0.5)));
        }
        let mut blend = Blend::default();
        blend.add(1.0 - weight, self.sample(&texels.level(larger))?);
        blend.add(weight, self.sample(&texels.level(larger + 1))?);
        Ok(blend.colour())
    }

    fn sample(&mut self, texels: &Texels) -> Outcome<Colour> {
        if self.sampler.filter == Filter::Point || texels.channel.is_integer() {
            let index = [0, 1, 2].map(|axis| self.in_texels(texels, self.position[axis], axis).floor() as i64);
            return self.addressed(texels, [0, 1, 2].map(|axis| index[axis] + self.offsets[axis]));
        }
        let footprint = self.footprint(texels);
        let mut blend = Blend::default();
        for corner in 0..1 << self.dimensions {
            let is_far = |axis: usize| corner >> axis & 1 != 0;
            let share = |axis: usize| if is_far(axis) { footprint[axis].1 } else { 1.0 - footprint[axis].1 };
            let weight = share(0) * share(1) * share(2);
            // A texel with no weight may be infinite, or never written.
            if weight != 0.0 {
                let index = [0, 1, 2].map(|axis| footprint[axis].0 + i64::from(is_far(axis)));
                blend.add(weight, self.neighbour(texels, index)?);
            }
        }
        Ok(blend.colour())
    }

    /// For each axis, the first of the two texels that are blended, and the weight of the second.
    fn footprint(&self, texels: &Texels) -> [(i64, f64); 3] {
        [0, 1, 2].map(|axis| match axis < self.dimensions {
            true => split(self.in_texels(texels, self.position[axis], axis) - 0.5 + self.offsets[axis] as f64),
            false => (0, 0.0),
        })
    }

    fn is_normalised(&self) -> bool {
        self.sampler.has_normalised_coordinates || self.face.is_some()
    }

    fn in_texels(&self, texels: &Texels, length: f32, axis: usize) -> f64 {
        let scaled = if self.is_normalised() { length * texels.extent[axis] as f32 } else { length };
        if scaled.is_nan() { 0.0 } else { f64::from(scaled).clamp(-FARTHEST, FARTHEST) }
    }

    /// One of the texels that are blended, which in a seamless cube may be on another face.
    fn neighbour(&mut self, texels: &Texels, index @ [x, y, _]: [i64; 3]) -> Outcome<Colour> {
        let Some(face) = self.face.filter(|_| self.sampler.is_seamless) else { return self.addressed(texels, index) };
        let [width, height, _] = texels.extent;
        let [near_x, near_y] = [x.clamp(0, i64::from(width) - 1), y.clamp(0, i64::from(height) - 1)];
        let mut across = |texel| {
            let (face, [x, y]) = cube::across_edge(face, texel, width);
            self.read(texels, [x, y.min(i64::from(height) - 1), 0], Some(face))
        };
        match [x == near_x, y == near_y] {
            // A corner has only three texels, and their mean stands in for the fourth.
            [false, false] if !texels.channel.is_integer() => {
                let mut mean = Blend::default();
                mean.add(1.0 / 3.0, across([x, near_y])?);
                mean.add(1.0 / 3.0, across([near_x, y])?);
                mean.add(1.0 / 3.0, self.read(texels, [near_x, near_y, 0], Some(face))?);
                Ok(mean.colour())
            }
            [true, false] | [false, true] => across([x, y]),
            _ => self.read(texels, [near_x, near_y, 0], Some(face)),
        }
    }

    /// The texel that the addressing modes give for an index, or the border.
    fn addressed(&mut self, texels: &Texels, mut index: [i64; 3]) -> Outcome<Colour> {
        for (axis, index) in index.iter_mut().enumerate() {
            let length = i64::from(texels.extent[axis]);
            if (0..length).contains(index) {
                continue;
            }
            *index = match self.sampler.address_modes[axis] {
                _ if self.face.is_some() && self.sampler.is_seamless => (*index).clamp(0, length - 1),
                AddressMode::Border => return Ok(completed(texels, |channel| self.sampler.border[channel])),
                AddressMode::Wrap if self.is_normalised() => index.rem_euclid(length),
                AddressMode::Mirror if self.is_normalised() => {
                    let within_pair = index.rem_euclid(2 * length);
                    within_pair.min(2 * length - 1 - within_pair)
                }
                _ => (*index).clamp(0, length - 1),
            };
        }
        self.read(texels, index, self.face)
    }

    /// The index is inside. A layer beyond the last stands for the last.
    fn read(&mut self, texels: &Texels, [x, y, z]: [i64; 3], face: Option<usize>) -> Outcome<Colour> {
        let last_cube = (texels.layers / Texels::CUBE_FACES).saturating_sub(1);
        let layer_of = |face| self.layer.min(last_cube.into()) * u64::from(Texels::CUBE_FACES) + face as u64;
        let layer = face.map_or(self.layer, layer_of).min(u64::from(texels.layers) - 1);
        let size = texels.texel_bytes();
        let address = texels.address(x as u64 * size, y as u64, z as u64 + layer);
        let pointer = Pointer::new(Window::Global, address, self.lane);
        self.context.read_value(self.warp, pointer, size as usize).map(|texel| unpack(texels, texel))
    }
}
