//! The words that follow an instruction's operands.

macro_rules! modifiers {
    ($($modifier:ident $name:literal)* ; $($shared:ident $shared_name:literal)*) => {
        /// A setting of an instruction, such as `clamp`, `offset:16` or `row_shr:1`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Modifier { $($modifier,)* $($shared,)* }

        impl Modifier {
            pub const ALL: &[Modifier] = &[$(Self::$modifier,)* $(Self::$shared,)*];

            /// The word that starts it. Those that have several spellings are named by their kind.
            pub fn name(self) -> &'static str {
                match self { $(Self::$modifier => $name,)* $(Self::$shared => $shared_name,)* }
            }

            /// The modifier that is always spelled `name`.
            #[inline]
            pub fn named(name: &str) -> Option<Modifier> {
                match name { $($name => Some(Self::$modifier),)* _ => None }
            }
        }
    };
}

modifiers! {
    Clamp "clamp" High "high" OpSel "op_sel" OpSelHi "op_sel_hi" NegLo "neg_lo" NegHi "neg_hi" Neg "neg"
    ByteSel "byte_sel" Bitop3 "bitop3" Cbsz "cbsz" Abid "abid" Blgp "blgp" IndexKey "index_key"
    DstSel "dst_sel" DstUnused "dst_unused" Src0Sel "src0_sel" Src1Sel "src1_sel"
    Dpp8 "dpp8" RowMask "row_mask" BankMask "bank_mask" BoundCtrl "bound_ctrl" Fi "fi"
    Offset "offset" Offset0 "offset0" Offset1 "offset1" Format "format" Idxen "idxen" Offen "offen"
    Gds "gds" Lds "lds" Tfe "tfe" Glc "glc" Slc "slc" Dlc "dlc" Scc "scc" Sc0 "sc0" Sc1 "sc1" Nt "nt" Scope "scope"
    Dmask "dmask" Dim "dim" Unorm "unorm" Da "da" R128 "r128" A16 "a16" Lwe "lwe" D16 "d16"
    Done "done" Compr "compr" Vm "vm" RowEn "row_en"
    WaitExp "wait_exp" WaitVdst "wait_vdst" WaitVaVdst "wait_va_vdst" WaitVmVsrc "wait_vm_vsrc"
    UnusedSrc0 "unused_src0" UnusedSrc1 "unused_src1" UnusedSrc2 "unused_src2"
    ;
    Omod "omod" DppControl "dpp" LoadHint "th_load" StoreHint "th_store" AtomicHint "th_atomic"
}

const _: () = assert!(Modifier::ALL.len() <= u64::BITS as usize);

impl Modifier {
    /// The modifier's bit in a mask of modifiers.
    #[inline]
    pub fn bit(self) -> u64 {
        1 << self as u32
    }
}

/// How a modifier's value is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    /// The name alone, for 1.
    Flag,
    Decimal,
    Hex,
    /// Decimal up to 10, then hexadecimal.
    TruthTable,
    /// One element for each bit: `[0,1,1]`.
    List,
    /// `swizzle(SWAP,4)` and its kin.
    Swizzle,
    /// In a syntax that belongs to the modifier.
    Own,
}
