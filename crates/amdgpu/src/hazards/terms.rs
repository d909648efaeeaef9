//! The two sets of bits by which rules recognise an instruction.

macro_rules! bits {
    ($type:ty, $index:expr;) => {};
    ($type:ty, $index:expr; $(#[$doc:meta])* $name:ident $($rest:tt)*) => {
        $(#[$doc])* pub const $name: $type = 1 << ($index);
        bits! { $type, $index + 1; $($rest)* }
    };
}

/// What an instruction is.
pub mod traits {
    pub type Traits = u64;

    bits! { Traits, 0;
        ANY SALU
        /// Branches, messages, waits and the other instructions of the scalar unit that compute nothing.
        CONTROL
        SMEM VALU
        /// Buffer and image instructions.
        BUFFER
        /// Flat, global and scratch instructions.
        FLAT
        LDS EXPORT
        BRANCH CALL JUMP RETURN_FROM_TRAP DENORM_MODE SETS_VSKIP
        /// `s_waitcnt` and its kin, and those of them that empty a counter.
        WAIT DRAINS_LGKM DRAINS_STORES DRAINS_ALL
        /// `s_waitcnt_depctr` or `s_wait_alu`, with a zero in this field.
        DRAINS_SA_SDST DRAINS_VA_VDST DRAINS_VA_SDST DRAINS_VA_VCC DRAINS_VM_VSRC
        STORE FLOAT_ATOMIC LOADS_TO_LDS
        /// `ds_append` and `ds_consume`.
        COUNTS_LANES
        /// It writes a register that it also reads.
        OVERWRITES_SOURCE
        VECTOR_NOP TRANSCENDENTAL DOT DPP DIV_FMAS FMA_F64 READ_LANE WRITE_LANE PERMLANE COMPARE
        ACCUMULATOR_READ ACCUMULATOR_WRITE
        /// It puts its result in a chosen part of the register.
        SHIFTS_RESULT
        /// A packed instruction with the first element of `op_sel_hi` set.
        PACKED_HIGH
        /// It reads just two vector registers.
        TWO_VECTORS
        WMMA MFMA
        /// The manuals' kinds of MFMA: of narrow inputs, of `f32` (which is XDL before gfx942), and of `f64`.
        XDL SGEMM DGEMM
        TWO_PASSES FOUR_PASSES
    }

    pub const SCALAR: Traits = SALU | CONTROL;
    pub const VMEM: Traits = BUFFER | FLAT;
    pub const VECTOR_MEMORY: Traits = VMEM | LDS | EXPORT;
}

/// How an instruction uses some registers. Vector registers include accumulation registers.
pub mod uses {
    pub type Uses = u32;

    bits! { Uses, 0;
        /// The matrix C, or the sum that a dot product adds to.
        ADDEND
        /// What a store sends, if that is wider than 64 bits and the hardware reads it late.
        WIDE_DATA
        /// Any other vector register that is read.
        VECTOR_SOURCE
        /// A result that may keep some of its old value.
        VECTOR_KEEP
        VECTOR_WRITE
        /// Scalar registers other than `vcc`, `exec` and `m0`.
        SGPR_READ SGPR_WRITE
        VCC_READ VCC_WRITE
        EXEC_SOURCE EXEC_IMPLIED EXEC_WRITE
        M0_SOURCE M0_IMPLIED M0_WRITE
        /// These are in addition to one of the reads above.
        LANE_SELECT MASK
        /// A scalar register that is read, but not as a carry. AMD's manuals call it a constant.
        CONSTANT
        /// `vcc` or `exec`, read through `src_vccz` or `src_execz`.
        ZERO_FLAG
        /// `s0`, for which LLVM takes any `ttmp` register that is read.
        MISTAKEN_READ
        HARDWARE_READ HARDWARE_WRITE
    }

    pub const VECTOR_READ: Uses = ADDEND | WIDE_DATA | VECTOR_SOURCE;
    pub const SCALAR_READ: Uses = SGPR_READ | VCC_READ | EXEC_SOURCE | M0_SOURCE | M0_IMPLIED;
    pub const SCALAR_WRITE: Uses = SGPR_WRITE | VCC_WRITE | EXEC_WRITE | M0_WRITE;
    pub const ANY_READ: Uses = VECTOR_READ | SCALAR_READ;
    pub const ANY_WRITE: Uses = VECTOR_WRITE | SCALAR_WRITE;
}
