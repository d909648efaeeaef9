//! What the linker fills in.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u64,
    pub kind: RelocationKind,
    pub anchor: Anchor,
    pub addend: i64,
}

/// What a relocation's addend is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    Zero,
    Section(u32),
    Symbol(u32),
}

macro_rules! kinds {
    ($($kind:ident $number:literal $name:literal $specifier:literal $bytes:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum RelocationKind { $($kind = $number),* }

        impl RelocationKind {
            const ALL: &[RelocationKind] = &[$(Self::$kind),*];

            /// Its name after `R_AMDGPU_`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name),* }
            }

            /// What follows a symbol to ask for it. Empty if nothing does.
            pub fn specifier(self) -> &'static str {
                match self { $(Self::$kind => $specifier),* }
            }

            /// How many bytes it changes.
            pub fn bytes(self) -> usize {
                match self { $(Self::$kind => $bytes),* }
            }
        }
    };
}

kinds! {
    None 0 "NONE" "" 0;
    Abs32Lo 1 "ABS32_LO" "@abs32@lo" 4;
    Abs32Hi 2 "ABS32_HI" "@abs32@hi" 4;
    Abs64 3 "ABS64" "@abs64" 8;
    Rel32 4 "REL32" "@rel32" 4;
    Rel64 5 "REL64" "@rel64" 8;
    Abs32 6 "ABS32" "" 4;
    Got 7 "GOTPCREL" "@gotpcrel" 4;
    GotLo 8 "GOTPCREL32_LO" "@gotpcrel32@lo" 4;
    GotHi 9 "GOTPCREL32_HI" "@gotpcrel32@hi" 4;
    Rel32Lo 10 "REL32_LO" "@rel32@lo" 4;
    Rel32Hi 11 "REL32_HI" "@rel32@hi" 4;
    Relative64 13 "RELATIVE64" "" 8;
    Rel16 14 "REL16" "" 2;
}

impl RelocationKind {
    pub fn numbered(number: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|&kind| kind as u32 == number)
    }

    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| Some(kind.name().as_bytes()) == name.strip_prefix(b"R_AMDGPU_"))
    }

    pub(crate) fn specified(specifier: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.specifier().eq_ignore_ascii_case(specifier))
    }

    /// Whether it leads to the symbol's entry in the global offset table.
    pub fn is_indirect(self) -> bool {
        matches!(self, Self::Got | Self::GotLo | Self::GotHi)
    }

    /// Whether it is counted from its own place.
    pub fn is_relative(self) -> bool {
        self.is_indirect() || matches!(self, Self::Rel32 | Self::Rel64 | Self::Rel32Lo | Self::Rel32Hi | Self::Rel16)
    }
}
