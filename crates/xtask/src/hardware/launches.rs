//! `bench/launches.txt`: the grid and the arguments of each of the benchmark's kernels, at any scale.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use fastrand::Rng;
use warpsmith_base::float::{Format, Rounding};
use warpsmith_base::{Scalar, Sources};
use warpsmith_runtime::{Device, Launch, Module};

const LAUNCHES: &str = include_str!("../../../../bench/launches.txt");
/// Random values repeat after so many, so that a large buffer is made quickly.
const RANDOM_PERIOD: usize = 65_521;
const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub enum Compiler {
    Ours,
    Llvm,
}

/// One line of the file.
pub struct Recipe {
    pub name: &'static str,
    grid: &'static str,
    block: &'static str,
    shared: &'static str,
    tolerance: &'static str,
    arguments: Vec<&'static str>,
}

pub struct Buffer {
    pub position: usize,
    pub element: Scalar,
    pub bytes: Vec<u8>,
}

/// A recipe at one scale. The launch has no addresses yet.
pub struct Problem {
    launch: Launch,
    pub buffers: Vec<Buffer>,
}

/// One compiler's PTX on one device.
pub struct Program {
    name: &'static str,
    module: Module,
    sources: Sources,
}

impl Recipe {
    pub fn all() -> impl Iterator<Item = Recipe> {
        LAUNCHES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
            let mut words = line.split_whitespace();
            let [name, grid, block, shared, tolerance] = [(); 5].map(|()| words.next().unwrap_or_default());
            Recipe { name, grid, block, shared, tolerance, arguments: words.collect() }
        })
    }

    /// Within the packed folder.
    pub fn ptx_path(&self, compiler: Compiler) -> PathBuf {
        format!("kernels/{}.{}.ptx", self.name, ["ours", "llvm"][compiler as usize]).into()
    }

    pub fn load(&self, compiler: Compiler, device: &mut dyn Device) -> Result<Program> {
        let path = self.ptx_path(compiler);
        Program::load(self.name, &path.to_string_lossy(), fs::read(&path)?, device)
    }

    pub fn tolerance(&self) -> Result<f64> {
        Ok(self.tolerance.parse()?)
    }

    /// Whether a larger scale is more work, and its grid can be launched.
    pub fn can_grow_to(&self, scale: u64) -> Result<bool> {
        let grid = extent(self.grid, scale)?;
        let grows = self.grid.contains('n') || self.arguments.iter().any(|word| word.ends_with('n'));
        Ok(grows && grid.iter().zip(MAX_GRID).all(|(&length, most)| u64::from(length) <= most))
    }

    pub fn at_scale(&self, scale: u64) -> Result<Problem> {
        let mut launch = Launch {
            grid: extent(self.grid, scale)?,
            block: extent(self.block, scale)?,
            shared: self.shared.parse()?,
            ..Launch::default()
        };
        let mut buffers = Vec::new();
        for (position, word) in self.arguments.iter().enumerate() {
            let unreadable = || format!("cannot read `{word}` in the launch of {}", self.name);
            launch.arguments.push(match word.split_once(':') {
                Some((kind, value)) => by_value(kind, value, scale).with_context(unreadable)?,
                None => {
                    buffers.push(Buffer::parse(word, position, scale).with_context(unreadable)?);
                    Vec::new()
                }
            });
        }
        Ok(Problem { launch, buffers })
    }
}

impl Problem {
    /// Copies the buffers to a device, and gives their addresses.
    pub fn place(&self, device: &mut dyn Device) -> Result<Vec<u64>> {
        let place = |buffer: &Buffer| {
            let address = device.allocate(buffer.bytes.len() as u64, &format!("arg{}", buffer.position))?;
            Ok(device.write(address, &buffer.bytes).map(|()| address)?)
        };
        self.buffers.iter().map(place).collect()
    }

    pub fn launch_on(&self, addresses: &[u64]) -> Launch {
        let mut launch = self.launch.clone();
        for (buffer, address) in self.buffers.iter().zip(addresses) {
            launch.arguments[buffer.position] = address.to_le_bytes().into();
        }
        launch
    }

    /// What the buffers hold after one launch.
    pub fn solve(&self, program: &Program, device: &mut dyn Device) -> Result<Vec<Vec<u8>>> {
        let addresses = self.place(device)?;
        program.launch(&Launch { timeout: Some(TIMEOUT), ..self.launch_on(&addresses) }, device)?;
        let take = |(buffer, address): (&Buffer, u64)| {
            let bytes = device.read(address, buffer.bytes.len())?.into_owned();
            Ok(device.free(address).map(|()| bytes)?)
        };
        self.buffers.iter().zip(addresses).map(take).collect()
    }
}

impl Program {
    pub fn load(name: &'static str, file: &str, ptx: impl Into<Vec<u8>>, device: &mut dyn Device) -> Result<Program> {
        let mut sources = Sources::default();
        let module = device.load(sources.add(file, ptx)?);
        Ok(Program { name, module: module.map_err(|error| explained(&error, &sources))?, sources })
    }

    pub fn launch(&self, launch: &Launch, device: &mut dyn Device) -> Result<()> {
        device.launch(&self.module, self.name, launch, &()).map_err(|error| explained(&error, &self.sources))
    }

    pub fn unload(self, device: &mut dyn Device) -> Result<()> {
        Ok(device.unload(self.module)?)
    }
}

fn explained(error: &warpsmith_runtime::Error, sources: &Sources) -> anyhow::Error {
    anyhow!("{}", error.diagnostic.render(sources))
}

impl Buffer {
    /// Reads `type[count]=contents`.
    fn parse(word: &str, position: usize, scale: u64) -> Result<Buffer> {
        let (element, rest) = word.split_once('[').context("expected `[`")?;
        let (count, contents) = rest.split_once("]=").context("expected `]=`")?;
        let element = scalar(element)?;
        let count = scaled(count, scale)? as usize;
        let mut random = Rng::with_seed(position as u64);
        let period = 0..count.min(RANDOM_PERIOD);
        let values: Vec<u64> = if contents == "any" {
            period.map(|_| random.u64(..)).collect()
        } else if let Some(step) = contents.strip_prefix("step") {
            (0..).step_by(step.parse()?).take(count).collect()
        } else if let Some((low, high)) = contents.split_once("..") {
            let [low, high]: [f64; 2] = [low.parse()?, high.parse()?];
            period.map(|_| bits(element, low + (high - low) * random.f64())).collect()
        } else {
            contents.split(',').map(|value| Ok(bits(element, value.parse()?))).collect::<Result<_>>()?
        };
        let pattern: Vec<u8> =
            values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(element.size())).collect();
        let mut bytes = pattern.repeat(count.div_ceil(values.len()));
        bytes.truncate(count * element.size());
        Ok(Buffer { position, element, bytes })
    }
}

fn by_value(kind: &str, text: &str, scale: u64) -> Result<Vec<u8>> {
    if kind == "bytes" {
        return text.as_bytes().chunks(2).map(|pair| Ok(u8::from_str_radix(str::from_utf8(pair)?, 16)?)).collect();
    }
    let scalar = scalar(kind)?;
    let value = if let Scalar::Float(_) = scalar { bits(scalar, text.parse()?) } else { scaled(text, scale)? };
    Ok(value.to_le_bytes()[..scalar.size()].into())
}

fn scalar(name: &str) -> Result<Scalar> {
    Scalar::from_name(name).with_context(|| format!("there is no type `{name}`"))
}

fn bits(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        Scalar::Float(format) => Format::F64.convert(value.to_bits(), format, Rounding::NearestEven),
        _ => value.floor() as i64 as u64,
    }
}

/// Reads `5`, `n`, `4n` or `4n+1`.
fn scaled(text: &str, scale: u64) -> Result<u64> {
    let Some((factor, rest)) = text.split_once('n') else { return Ok(text.parse()?) };
    let or = |digits: &str, default: u64| if digits.is_empty() { Ok(default) } else { digits.parse() };
    Ok(or(factor, 1)? * scale + or(rest, 0)?)
}

fn extent(text: &str, scale: u64) -> Result<[u32; 3]> {
    let mut extent = [1; 3];
    for (axis, length) in text.split(',').enumerate() {
        let Some(place) = extent.get_mut(axis) else { bail!("`{text}` has more than three lengths") };
        *place = scaled(length, scale)?.try_into()?;
    }
    Ok(extent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_has_a_launch_that_can_be_read() {
        let files = fs::read_dir(crate::root().join("bench/kernels")).unwrap();
        let mut files: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        files.sort();
        assert_eq!(Recipe::all().map(|recipe| format!("{}.cu", recipe.name)).collect::<Vec<_>>(), files);
        for recipe in Recipe::all() {
            recipe.tolerance().unwrap();
            assert!(!recipe.at_scale(2).unwrap().buffers.is_empty());
        }
    }
}
