//! The operands of image instructions, whose number and widths follow from the mnemonic and the modifiers.
//!
//! An address is a run of registers, or a list of scattered ones: `[v4, v9, v2]`. Each item of a list is an operand.

use smallvec::{SmallVec, smallvec};
use warpsmith_amdgpu_spec::Encoding;

use super::Reason::{self, Rule};
use super::{File, Generation, Instruction, Isa, Modifier, Operand, Register, Value};

/// The index of the first address among the operands.
pub(super) const FIRST_ADDRESS: usize = 1;

/// An instruction's bytes. A list of addresses makes it up to five words long.
pub(super) type Bytes = [u8; 20];

type Widths = SmallVec<[u8; 13]>;

/// For each `dim`, its coordinates, and how many of them have gradients.
const DIMENSIONS: [(u8, u8); 8] = [(1, 1), (2, 2), (3, 3), (3, 2), (2, 1), (3, 2), (3, 2), (4, 2)];

fn has(instruction: &Instruction, flag: Modifier) -> bool {
    instruction.modifier(flag).is_some_and(|value| value != 0)
}

/// The registers of the data. A gather has four channels whatever `dmask` says.
pub(super) fn data_width(instruction: &Instruction, gathers: bool) -> u8 {
    let channels =
        if gathers { 4 } else { (instruction.modifier(Modifier::Dmask).unwrap_or(0) & 15).count_ones().max(1) };
    channels.div_ceil(1 + u32::from(has(instruction, Modifier::D16))) as u8 + u8::from(has(instruction, Modifier::Tfe))
}

/// The parts of a ray: its node, extent, origin, direction, and the inverse of that or an offset.
fn ray(name: &str, is_packed: bool) -> Option<Widths> {
    let mut widths = match name.trim_start_matches("image_").strip_prefix("bvh")?.strip_suffix("_intersect_ray")? {
        "" => smallvec![1, 1, 3, 3, 3],
        "64" => smallvec![2, 1, 3, 3, 3],
        "8" => smallvec![2, 2, 3, 3, 1],
        _ => smallvec![2, 2, 3, 3, 2],
    };
    Widths::truncate(&mut widths, if is_packed { 4 } else { 5 });
    Some(widths)
}

/// The registers of all the address, from gfx10 on.
fn address_words(instruction: &Instruction) -> u8 {
    let name = instruction.mnemonic.name();
    let is_packed = has(instruction, Modifier::A16);
    if let Some(parts) = ray(name, is_packed) {
        return parts.iter().sum();
    }
    let count = |wanted: &[&str]| name.split('_').filter(|word| wanted.contains(word)).count() as u8;
    let (coordinates, slopes) = DIMENSIONS[instruction.modifier(Modifier::Dim).unwrap_or(0) as usize & 7];
    // An offset, a bias and a depth to compare with each fill a word. A level of detail goes with the coordinates.
    let whole = count(&["o", "b", "c"]);
    let components = if count(&["resinfo"]) == 1 { 1 } else { coordinates + count(&["l", "cl", "mip"]) };
    let gradients = 2 * count(&["d", "cd"]) * slopes.div_ceil(1 + count(&["g16"]));
    whole + components.div_ceil(1 + u8::from(is_packed)) + gradients
}

/// The byte of each item of a list of addresses.
fn places(isa: Isa, encoding: Encoding) -> &'static [usize] {
    match (isa.generation(), encoding) {
        (Generation::Gfx10, _) => &[4, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19],
        (Generation::Gfx11, _) => &[4, 8, 9, 10, 11],
        (Generation::Gfx12, Encoding::Sample) => &[8, 9, 10, 11],
        (Generation::Gfx12, _) => &[8, 9, 10, 11, 7],
        _ => &[4],
    }
}

/// The widths of the items of a list. Where there are too few places, the last holds all the rest.
fn scattered(isa: Isa, encoding: Encoding, instruction: &Instruction) -> Widths {
    let parts = ray(instruction.mnemonic.name(), has(instruction, Modifier::A16));
    parts.filter(|_| isa.generation() >= Generation::Gfx11).unwrap_or_else(|| {
        let words = address_words(instruction);
        let singles = words.min(places(isa, encoding).len() as u8) - 1;
        (0..singles).map(|_| 1).chain([words - singles]).collect()
    })
}

/// The place in the first byte, and the largest value, of the count of the words that a list adds.
fn length_field(isa: Isa) -> (u8, u8) {
    match isa.generation() {
        Generation::Gfx10 => (1, 3),
        Generation::Gfx11 => (0, 1),
        _ => (0, 0),
    }
}

/// Appends the addresses to the operands, and gives the words that they add. gfx9 does not store their width, so it is
/// given as `assumed`.
pub(super) fn read_addresses(
    isa: Isa,
    encoding: Encoding,
    bytes: &Bytes,
    assumed: u8,
    instruction: &mut Instruction,
) -> u8 {
    let (shift, mask) = length_field(isa);
    let added = bytes[0] >> shift & mask;
    let widths = match isa.generation() {
        Generation::Gfx9 => smallvec![assumed],
        Generation::Gfx10 | Generation::Gfx11 if added == 0 => smallvec![address_words(instruction)],
        _ => scattered(isa, encoding, instruction),
    };
    for (&place, width) in places(isa, encoding).iter().zip(widths) {
        instruction.operands.push(Value::Register(Register::new(File::Vector, bytes[place].into(), width)).into());
    }
    added
}

/// Stores the addresses, and gives the words that they add. A refusal comes with the address at fault.
pub(super) fn write_addresses(
    isa: Isa,
    encoding: Encoding,
    addresses: &[Operand],
    instruction: &Instruction,
    bytes: &mut Bytes,
) -> Result<u8, (usize, Reason)> {
    let generation = isa.generation();
    let is_run = addresses.len() == 1 && generation < Generation::Gfx12;
    let widths = match generation {
        Generation::Gfx9 if !is_run => return Err((1, Rule("the address must be one run of registers before gfx10"))),
        _ if is_run => smallvec![address_words(instruction)],
        _ => scattered(isa, encoding, instruction),
    };
    if addresses.len() != widths.len() {
        return Err((0, Reason::AddressCount(widths.len() as u8)));
    }
    for (index, ((address, width), &place)) in addresses.iter().zip(widths).zip(places(isa, encoding)).enumerate() {
        let register = match *address {
            Operand {
                value: Value::Register(register @ Register { file: File::Vector, half: None, .. }),
                neg: false,
                abs: false,
                sext: false,
                ..
            } => register,
            _ => return Err((index, Rule("an address must be in whole vector registers"))),
        };
        // gfx9 takes its dimensions from the resource. Older compilers round five to seven registers up to eight.
        let fits = register.count == width
            || generation == Generation::Gfx9
            || (register.count, width) == (8, width.clamp(5, 7));
        if !fits {
            return Err((index, Reason::Width(width)));
        } else if register.first + u16::from(register.count) > 256 {
            return Err((index, Rule("the processor has no register with this number")));
        } else if isa.set.has_unified_registers() && register.count > 1 && register.first % 2 == 1 {
            return Err((index, Reason::Alignment(2)));
        }
        bytes[place] = register.first as u8;
    }
    let (shift, mask) = length_field(isa);
    let added = ((addresses.len() - 1).div_ceil(4) as u8).min(mask);
    bytes[0] |= added << shift;
    Ok(added)
}
