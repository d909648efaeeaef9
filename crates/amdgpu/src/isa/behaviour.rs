//! The terms in which `tables/effects.txt` says what an instruction does.

/// The part of the processor that runs an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Salu,
    Valu,
    /// Reciprocals, roots, logarithms, powers, sines and cosines.
    Transcendental,
    /// MFMA and WMMA.
    Matrix,
    Smem,
    /// Buffer, global, scratch and image instructions.
    Vmem,
    /// Those whose address may be in LDS or in memory.
    Flat,
    Lds,
    /// Exports, and the loads of attributes that share their counter.
    Export,
    Branch,
    Message,
    /// Waits, barriers, `s_nop`, `s_endpgm` and settings.
    Control,
}

impl Unit {
    pub fn is_vector_alu(self) -> bool {
        matches!(self, Unit::Valu | Unit::Transcendental | Unit::Matrix)
    }
}

/// Where the wave goes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// To its `Role::Target`.
    Branch,
    ConditionalBranch,
    /// To an address in registers.
    Jump,
    /// To a function, which returns to the next instruction.
    Call,
    End,
}

/// What an instruction does to memory, LDS included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    None,
    Load,
    Store,
    Atomic,
    /// Invalidates a cache, or writes it back.
    Cache,
}

/// What an instruction does with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub role: Role,
    pub access: Access,
    pub number: NumberType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A result: of arithmetic, of a load, a carry, or a comparison's mask.
    Destination,
    Source,
    /// Each lane's address, or its part of one.
    Address,
    /// The scalar part of an address.
    Base,
    /// What a store or an atomic sends to memory.
    Data,
    /// The descriptor of a buffer, an image or a sampler.
    Resource,
    Offset,
    /// A number in the instruction, which is no source of arithmetic or has its own spelling.
    Immediate,
    /// The distance to a branch's target.
    Target,
    /// `off`.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// The new value is computed from the old: `v_fmac`, `s_addk`, `v_swap`, a buffer atomic that returns.
    Update,
    /// Some of the old value may stay, unseen by the arithmetic: a half, a byte, the other lanes of `v_writelane` and
    /// of DPP, all of it in `s_cmov`. Lanes that `exec` turns off do not count.
    Merge,
}

impl Access {
    /// Whether the value that the register had matters.
    pub fn reads(self) -> bool {
        self != Access::Write
    }

    pub fn writes(self) -> bool {
        self != Access::Read
    }
}

/// The type of an operand's elements, as its mnemonic names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberType {
    pub kind: Kind,
    pub bits: u16,
    /// Whether a lane holds several elements.
    pub packed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Addresses, descriptors, immediates, and the data of a mnemonic that names no type. `bits` is 0.
    Untyped,
    Bits,
    Signed,
    Unsigned,
    /// Signed or unsigned, as a modifier says.
    Integer,
    /// `f16`, `f32` and `f64`, and `fp4`, `fp6` and `fp8`.
    Float,
    /// `bf6`, `bf8` and `bf16`.
    BrainFloat,
    /// A bit for each lane. `bits` is 0.
    Mask,
}

/// A set of the registers that instructions use without naming them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Implicit(u8);

impl Implicit {
    pub const NONE: Implicit = Implicit(0);
    pub const VCC: Implicit = Implicit(1);
    pub const EXEC: Implicit = Implicit(2);
    pub const SCC: Implicit = Implicit(4);
    pub const M0: Implicit = Implicit(8);
    pub const MODE: Implicit = Implicit(16);

    pub const fn with(self, other: Implicit) -> Implicit {
        Implicit(self.0 | other.0)
    }

    pub fn has(self, other: Implicit) -> bool {
        self.0 & other.0 != 0
    }
}
