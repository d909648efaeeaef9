//! Places in an instruction.

/// Where a value lies: up to four runs of bits, as (lowest bit, width), the value's lowest run first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bits(pub [(u8, u8); 4]);

impl Bits {
    /// The place of a bit of the value that the instruction does not store.
    pub const NOWHERE: u8 = u8::MAX;

    pub const fn at(low: u8, width: u8) -> Bits {
        Bits([(low, width), (0, 0), (0, 0), (0, 0)])
    }

    pub fn of(runs: impl IntoIterator<Item = (u8, u8)>) -> Bits {
        let mut bits = Bits::default();
        for (n, run) in runs.into_iter().enumerate() {
            bits.0[n] = run;
        }
        bits
    }

    #[inline]
    pub fn width(self) -> u32 {
        let [a, b, c, d] = self.0;
        u32::from(a.1 + b.1 + c.1 + d.1)
    }

    #[inline]
    pub fn mask(self) -> u128 {
        self.spread(u32::MAX)
    }

    /// The place of each of the value's bits.
    pub fn places(self) -> impl Iterator<Item = u8> {
        self.0.into_iter().flat_map(|(low, width)| (0..width).map(move |bit| low + bit))
    }

    /// The value that `instruction` holds here.
    #[inline]
    pub fn get(self, instruction: u128) -> u32 {
        if let [(low @ ..128, width @ 1..), (_, 0), ..] = self.0 {
            return (instruction >> low) as u32 & ones(width);
        }
        let mut value = 0;
        let mut done = 0;
        for (low, width) in self.0.into_iter().take_while(|run| run.1 != 0) {
            if low != Self::NOWHERE {
                value |= ((instruction >> low) as u32 & ones(width)) << done;
            }
            done += width;
        }
        value
    }

    /// An instruction that holds `value` here, and nothing else.
    #[inline]
    pub fn spread(self, value: u32) -> u128 {
        if let [(low @ ..128, width @ 1..), (_, 0), ..] = self.0 {
            return u128::from(value & ones(width)) << low;
        }
        let mut instruction = 0;
        let mut done = 0;
        for (low, width) in self.0.into_iter().take_while(|run| run.1 != 0) {
            if low != Self::NOWHERE {
                instruction |= u128::from(value >> done & ones(width)) << low;
            }
            done += width;
        }
        instruction
    }

    /// `instruction` with `value` here.
    pub fn set(self, instruction: u128, value: u32) -> u128 {
        instruction & !self.mask() | self.spread(value)
    }
}

#[inline]
fn ones(width: u8) -> u32 {
    u32::MAX >> (32 - width)
}

#[cfg(test)]
mod tests {
    use super::Bits;

    #[test]
    fn a_scattered_value_comes_back_without_what_is_not_stored() {
        let bits = Bits::of([(59, 2), (Bits::NOWHERE, 1), (14, 1)]);
        assert_eq!(bits.spread(0b1110), 1 << 60 | 1 << 14);
        assert_eq!(bits.get(u128::MAX), 0b1011);
    }
}
