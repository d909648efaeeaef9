//! The words of the command line that stand for a kernel's arguments.

use std::path::Path;

use warpsmith::ptx::Kernel;
use warpsmith::{Buffer, Device, Launch, Result, TensorMap};
use warpsmith_base::float::{Format, Rounding};
use warpsmith_base::{MAX_INPUT_BYTES, Scalar};

use super::array::Array;
use super::order::Order;
use crate::cli::error::refusal;

const TENSOR_MAP_BYTES: usize = 128;

/// All the arguments of a launch, each with the word that it was made from.
pub struct Arguments {
    all: Vec<(String, Argument)>,
    seed: u32,
}

/// The copy on a device of an array among the arguments.
pub struct Uploaded {
    pub position: usize,
    pub on_device: Buffer<u8>,
}

impl Arguments {
    pub fn parse(words: &[String], kernel: &Kernel, seed: u32) -> Result<Arguments> {
        let name = &kernel.name;
        let wanted = kernel.parameters.len();
        let given = words.len();
        let mismatch = |message: String| {
            let signature = kernel.parameters.iter().map(ToString::to_string).collect::<Vec<_>>();
            refusal(message).with_help(format!("its parameters are ({})", signature.join(", ")))
        };
        if wanted != given {
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(mismatch(format!("`{name}` takes {wanted} argument{plural}, not {given}")));
        }
        let mut all = Vec::new();
        for (position, (word, parameter)) in words.iter().zip(&kernel.parameters).enumerate() {
            let argument = Argument::parse(word, position, seed)?;
            let size = match &argument {
                Argument::Value(bytes) => bytes.len(),
                Argument::Buffer(_, None) => 8,
                Argument::Buffer(_, Some(_)) => TENSOR_MAP_BYTES,
            };
            let wanted = parameter.size;
            if size as u64 != wanted {
                let message =
                    format!("`{word}` passes {size} bytes, but parameter {position} of `{name}` has {wanted}");
                return Err(mismatch(message));
            }
            all.push((word.clone(), argument));
        }
        Ok(Arguments { all, seed })
    }

    /// Fills the `random:` buffers as `--seed` would if it were `trial` higher, and returns that seed.
    pub fn refill(&mut self, trial: u32) -> Result<u32> {
        let seed = self.seed.wrapping_add(trial);
        for (position, (word, argument)) in self.all.iter_mut().enumerate() {
            if makes(word, "random") {
                *argument = Argument::parse(word, position, seed)?;
            }
        }
        Ok(seed)
    }

    /// Copies the arrays to a device.
    pub fn upload(&self, device: &Device) -> Result<Vec<Uploaded>> {
        let mut buffers = Vec::new();
        for (position, (word, argument)) in self.all.iter().enumerate() {
            let Argument::Buffer(array, _) = argument else { continue };
            let len = array.data().len() / array.scalar.size();
            let on_device =
                device.untyped(&format!("arg{position} ({word})"), array.scalar.to_string().parse()?, len)?;
            if !makes(word, "empty") {
                on_device.write(array.data())?;
            }
            buffers.push(Uploaded { position, on_device });
        }
        Ok(buffers)
    }

    /// The array that a buffer was uploaded from.
    pub fn array(&self, buffer: &Uploaded) -> &Array {
        let Argument::Buffer(array, _) = &self.all[buffer.position].1 else { unreachable!("only arrays are uploaded") };
        array
    }

    /// Frees the elements of every array, once they have been uploaded for the last time.
    pub fn free_elements(&mut self) {
        for (_, argument) in &mut self.all {
            if let Argument::Buffer(array, _) = argument {
                array.free_elements();
            }
        }
    }

    /// Gives a launch the values, and the buffers that `upload` made.
    pub fn pass<'a>(&self, mut launch: Launch<'a>, buffers: &'a [Uploaded]) -> Result<Launch<'a>> {
        let mut buffers = buffers.iter().map(|buffer| &buffer.on_device);
        for (_, argument) in &self.all {
            launch = match argument {
                Argument::Value(bytes) => launch.bytes(bytes),
                Argument::Buffer(array, map) => {
                    let buffer = buffers.next().expect("each array has been uploaded");
                    match map {
                        Some(map) => launch.tensor_map(&map.of(buffer, &array.shape)?),
                        None => launch.buffer(buffer),
                    }
                }
            };
        }
        Ok(launch)
    }
}

enum Argument {
    Value(Vec<u8>),
    /// It is passed as a pointer, or as a tensor map.
    Buffer(Array, Option<MapOptions>),
}

/// Such as `64x32,swizzle128,nan`.
struct MapOptions {
    box_shape: Vec<u32>,
    swizzle: Option<u32>,
    fills_with_nan: bool,
    /// Whether the first axis, of both the array and the box, is the innermost.
    is_column_major: bool,
}

impl MapOptions {
    fn parse(text: &str) -> Option<MapOptions> {
        let mut parts = text.split(',');
        let box_shape = parts.next()?.split('x').map(|side| side.parse().ok()).collect::<Option<_>>()?;
        let mut options = MapOptions { box_shape, swizzle: None, fills_with_nan: false, is_column_major: false };
        for part in parts {
            match part {
                "nan" => options.fills_with_nan = true,
                _ => options.swizzle = Some(part.strip_prefix("swizzle")?.parse().ok()?),
            }
        }
        Some(options)
    }

    fn of<'a>(&self, buffer: &'a Buffer<u8>, shape: &[u64]) -> Result<TensorMap<'a>> {
        let mut shape = shape.to_vec();
        let mut box_shape = self.box_shape.clone();
        if self.is_column_major {
            shape.reverse();
            box_shape.reverse();
        }
        let map = TensorMap::new(buffer, &shape, &box_shape)?;
        let map = self.swizzle.into_iter().try_fold(map, TensorMap::swizzled)?;
        if self.fills_with_nan { map.filled_with_nan() } else { Ok(map) }
    }
}

/// Whether a word makes a new buffer of some kind, such as `random`, for a pointer or for a tensor map.
pub fn makes(word: &str, kind: &str) -> bool {
    let skipped = if word.starts_with("map:") { 2 } else { 0 };
    word.split(':').nth(skipped) == Some(kind) && word.contains(':')
}

impl Argument {
    /// `position` seeds a random buffer too, so that two of them differ.
    fn parse(word: &str, position: usize, run_seed: u32) -> Result<Argument> {
        let seed = u64::from(run_seed) << 32 | position as u64;
        let faulty = |why: String| refusal(format!("argument {position}, `{word}`: {why}"));
        let (kind, rest) = word.split_once(':').unwrap_or(("", word));
        let pointer_to = |array| Argument::Buffer(array, None);
        match kind {
            "map" => {
                let expected = || faulty("expected a box and a buffer, as in map:64x32,swizzle128:data.npy".into());
                let (options, buffer) =
                    rest.split_once(':').filter(|(_, it)| !it.starts_with("map:")).ok_or_else(expected)?;
                let options = MapOptions::parse(options).ok_or_else(expected)?;
                match Argument::parse(buffer, position, run_seed)? {
                    Argument::Buffer(array, _) => {
                        let is_column_major = buffer.starts_with("column-major:");
                        Ok(Argument::Buffer(array, Some(MapOptions { is_column_major, ..options })))
                    }
                    Argument::Value(_) => Err(expected()),
                }
            }
            _ if word == "null" => Ok(Argument::Value(vec![0; 8])),
            "bytes" => hex_bytes(rest).map(Argument::Value).map_err(faulty),
            "zeros" | "empty" | "iota" | "random" => generated(kind, rest, seed).map(pointer_to).map_err(faulty),
            "row-major" => Array::read(Path::new(rest), Some(Order::RowMajor)).map(pointer_to),
            "column-major" => Array::read(Path::new(rest), Some(Order::ColumnMajor)).map(pointer_to),
            _ => match Scalar::from_name(kind) {
                Some(scalar) => value(scalar, rest).map(Argument::Value).map_err(faulty),
                None => {
                    Array::read(Path::new(word), None).map(pointer_to).map_err(|error| match word.ends_with(".npy") {
                        true => error,
                        false => error
                            .with_help("a scalar is written as i32:5 or f32:1.5, and a new buffer as zeros:f32:1024"),
                    })
                }
            },
        }
    }
}

fn hex_bytes(text: &str) -> Result<Vec<u8>, String> {
    let digits = text.chars().map(|digit| digit.to_digit(16)).collect::<Option<Vec<u32>>>();
    let digits =
        digits.filter(|digits| digits.len() % 2 == 0).ok_or("expected two hexadecimal digits for each byte")?;
    Ok(digits.chunks(2).map(|pair| (16 * pair[0] + pair[1]) as u8).collect())
}

/// A hexadecimal number gives the bits themselves, whatever the type.
fn value(scalar: Scalar, text: &str) -> Result<Vec<u8>, String> {
    let (is_negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let hex = digits.strip_prefix("0x").or(digits.strip_prefix("0X"));
    let all = u128::MAX >> (128 - 8 * scalar.size());
    let bits = match scalar {
        Scalar::Float(format) if hex.is_none() => format.parse(text).ok_or("expected a number")?.into(),
        _ => {
            let magnitude = u128::from_str_radix(hex.unwrap_or(digits), if hex.is_some() { 16 } else { 10 });
            let magnitude = magnitude.map_err(|_| "expected a whole number")?;
            let most = match (scalar, is_negative) {
                (Scalar::Signed(_), true) => all / 2 + 1,
                (Scalar::Signed(_), false) if hex.is_none() => all / 2,
                (_, true) => 0,
                (_, false) => all,
            };
            if magnitude > most {
                return Err(format!("that is outside the range of {scalar}"));
            }
            if is_negative { magnitude.wrapping_neg() } else { magnitude }
        }
    };
    Ok(bits.to_le_bytes()[..scalar.size()].into())
}

fn generated(kind: &str, description: &str, seed: u64) -> Result<Array, String> {
    let parsed = description.split_once(':').and_then(|(name, shape)| {
        let shape = shape.split('x').map(|length| length.parse().ok()).collect::<Option<Vec<u64>>>()?;
        Some((Scalar::from_name(name).filter(|scalar| scalar.size() <= 8)?, shape))
    });
    let (scalar, shape) = parsed.ok_or_else(|| format!("expected a type and a length, as in {kind}:f32:1024"))?;
    let size = shape.iter().try_fold(scalar.size() as u64, |size, length| size.checked_mul(*length));
    let size = size.filter(|size| *size <= MAX_INPUT_BYTES as u64).ok_or("the limit for a buffer is 1 GiB")?;
    let mut random = fastrand::Rng::with_seed(seed);
    let mut data = Vec::new();
    data.try_reserve_exact(size as usize).map_err(|_| "there is no memory for it")?;
    data.resize(size as usize, 0);
    /// The bits of a double that a single has no room for.
    const BEYOND_SINGLE: u64 = (1 << 29) - 1;
    let elements = &mut data[..];
    let size = scalar.size();
    match (kind, scalar) {
        ("zeros" | "empty", _) => {}
        ("iota", Scalar::Float(Format::F32)) => fill(elements, size, |index| (index as f32).to_bits().into()),
        ("iota", Scalar::Float(Format::F64)) => fill(elements, size, |index| (index as f64).to_bits()),
        ("iota", Scalar::Float(format)) => {
            fill(elements, size, |index| format.from_unsigned(index.into(), Rounding::NearestEven));
        }
        ("iota", _) => fill(elements, size, u64::from),
        (_, Scalar::Float(Format::F32)) => {
            fill(elements, size, |_| (f64::from_bits(random.f64().to_bits() & !BEYOND_SINGLE) as f32).to_bits().into());
        }
        (_, Scalar::Float(Format::F64)) => fill(elements, size, |_| random.f64().to_bits()),
        (_, Scalar::Float(format)) => {
            fill(elements, size, |_| Format::F64.convert(random.f64().to_bits(), format, Rounding::Zero));
        }
        _ => fill(elements, size, |_| random.u64(..)),
    }
    Ok(Array::new(scalar, shape, data))
}

/// Gives each element of `size` bytes the low bits that `bits` has for its index.
fn fill(data: &mut [u8], size: usize, bits: impl FnMut(u32) -> u64) {
    fn fill_sized<const SIZE: usize>(data: &mut [u8], mut bits: impl FnMut(u32) -> u64) {
        for (index, element) in (0..).zip(data.as_chunks_mut::<SIZE>().0) {
            element.copy_from_slice(&bits(index).to_le_bytes()[..SIZE]);
        }
    }
    match size {
        1 => fill_sized::<1>(data, bits),
        2 => fill_sized::<2>(data, bits),
        4 => fill_sized::<4>(data, bits),
        _ => fill_sized::<8>(data, bits),
    }
}
