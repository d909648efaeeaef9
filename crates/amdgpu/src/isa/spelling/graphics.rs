//! Operands and modifiers of graphics instructions: attributes, the targets of exports, and dimensions.

use warpsmith_base::Result;

use super::Names;
use crate::isa::{Generation, Isa, Parser};
use crate::text::Text;

const CHANNELS: Names = Names("x y z w");
const PARAMETERS: Names = Names("p10 p20 p0");
const DIMENSIONS: Names = Names("1D 2D 3D CUBE 1D_ARRAY 2D_ARRAY 2D_MSAA 2D_MSAA_ARRAY");
const DIMENSION_PREFIX: &str = "SQ_RSRC_IMG_";

pub fn print_attribute(bits: u32, out: &mut String) {
    out.add("attr").decimal(bits & 63).add(".").add(CHANNELS.name(bits >> 6).unwrap_or(""));
}

pub fn print_parameter(bits: u32, out: &mut String) {
    match PARAMETERS.name(bits) {
        Some(name) => out.add(name),
        None => out.decimal(bits),
    };
}

/// The value of an attribute such as `attr3.x`, or of a parameter.
pub fn interpolated(word: &[u8]) -> Option<u32> {
    let attribute = || {
        let (number, channel) = str::from_utf8(word).ok()?.strip_prefix("attr")?.split_once('.')?;
        Some(number.parse::<u32>().ok().filter(|&number| number < 64)? | CHANNELS.value(channel.as_bytes())? << 6)
    };
    PARAMETERS.value(word).or_else(attribute)
}

/// Each kind of target: its name, its first value, and how many there are. Where there are several, they are numbered.
fn targets(isa: Isa) -> [(&'static str, u32, u32); 7] {
    let from_gfx10 = u32::from(isa.generation() >= Generation::Gfx10);
    let from_gfx11 = u32::from(isa.generation() >= Generation::Gfx11);
    [
        ("mrt", 0, 8),
        ("mrtz", 8, 1),
        ("null", 9, 1 - from_gfx11),
        ("pos", 12, 4 + from_gfx10),
        ("prim", 20, from_gfx10),
        ("dual_src_blend", 21, 2 * from_gfx11),
        ("param", 32, 32 * (1 - from_gfx11)),
    ]
}

pub fn print_target(isa: Isa, bits: u32, out: &mut String) {
    match targets(isa).into_iter().find(|&(_, first, count)| (first..first + count).contains(&bits)) {
        Some((name, _, 1)) => out.add(name),
        Some((name, first, _)) => out.add(name).decimal(bits - first),
        None => out.decimal(bits),
    };
}

fn target(isa: Isa, word: &[u8]) -> Option<u32> {
    targets(isa).into_iter().find_map(|(name, first, count)| {
        let number = str::from_utf8(word).ok()?.strip_prefix(name)?;
        let number = if count == 1 { number.is_empty().then_some(0) } else { number.parse().ok() };
        number.filter(|&number| number < count).map(|number| first + number)
    })
}

pub fn print_dimension(bits: u32, out: &mut String) {
    out.add(DIMENSION_PREFIX).add(DIMENSIONS.name(bits).unwrap_or_default());
}

impl Parser<'_, '_> {
    /// Reads the target of an export, if one comes next.
    pub(in crate::isa) fn export_target(&mut self) -> Option<u32> {
        let start = self.cursor.position;
        let found = target(self.isa, self.cursor.word());
        if found.is_none() {
            self.cursor.position = start;
        }
        found
    }

    /// Reads what follows `dim:`.
    pub(super) fn dimension(&mut self) -> Result<i32> {
        self.cursor.eat_all(DIMENSION_PREFIX.as_bytes());
        self.one_of(DIMENSIONS).map(|value| value as i32)
    }
}
