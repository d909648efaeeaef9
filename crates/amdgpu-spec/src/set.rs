//! Generations, and the instruction sets within them.

/// Processors whose instructions have the same layouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
    Gfx125,
}

impl Generation {
    pub const ALL: [Generation; 7] =
        [Self::Gfx7, Self::Gfx8, Self::Gfx9, Self::Gfx10, Self::Gfx11, Self::Gfx12, Self::Gfx125];

    /// The name of the generation's table.
    pub fn table_name(self) -> String {
        format!("{self:?}.txt").to_lowercase()
    }

    pub fn instruction_sets(self) -> impl Iterator<Item = InstructionSet> {
        InstructionSet::ALL.iter().copied().filter(move |set| set.generation() == self)
    }
}

macro_rules! instruction_sets {
    ($($set:ident $name:literal $generation:ident,)*) => {
        /// Processors that have the same instructions, named after the first of them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum InstructionSet { $($set),* }

        impl InstructionSet {
            pub const ALL: &[InstructionSet] = &[$(Self::$set),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$set => $name),* }
            }

            #[inline]
            pub fn generation(self) -> Generation {
                match self { $(Self::$set => Generation::$generation),* }
            }
        }
    };
}

instruction_sets! {
    Gfx700 "gfx700" Gfx7,
    Gfx801 "gfx801" Gfx8,
    Gfx900 "gfx900" Gfx9,
    Gfx904 "gfx904" Gfx9,
    Gfx906 "gfx906" Gfx9,
    Gfx908 "gfx908" Gfx9,
    Gfx9Generic "gfx9-generic" Gfx9,
    Gfx90a "gfx90a" Gfx9,
    Gfx942 "gfx942" Gfx9,
    Gfx950 "gfx950" Gfx9,
    Gfx94Generic "gfx9-4-generic" Gfx9,
    Gfx1010 "gfx1010" Gfx10,
    Gfx1011 "gfx1011" Gfx10,
    Gfx1013 "gfx1013" Gfx10,
    Gfx1030 "gfx1030" Gfx10,
    Gfx1100 "gfx1100" Gfx11,
    Gfx1150 "gfx1150" Gfx11,
    Gfx1200 "gfx1200" Gfx12,
    Gfx1250 "gfx1250" Gfx125,
}

impl InstructionSet {
    /// The set's bit in a mask of sets.
    #[inline]
    pub fn bit(self) -> u32 {
        1 << self as u32
    }

    /// Whether a branch by 0x3f words goes wrong, as on gfx10.1.
    pub fn mishandles_a_branch_offset(self) -> bool {
        (Self::Gfx1010..=Self::Gfx1013).contains(&self)
    }

    /// Whether vector and accumulation registers share one file, as from gfx90a to gfx950.
    pub fn has_unified_registers(self) -> bool {
        (Self::Gfx90a..=Self::Gfx94Generic).contains(&self)
    }
}
