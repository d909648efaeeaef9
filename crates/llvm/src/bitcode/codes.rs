//! The numbers that bitcode gives to blocks, records and operations.

use warpsmith_ir::{AtomicOp, Flags, FloatCond, IntCond, Op, Ordering};

pub const MAGIC: &[u8] = b"BC\xC0\xDE";
pub const WRAPPER_MAGIC: &[u8] = b"\xDE\xC0\x17\x0B";

macro_rules! codes {
    ($($group:ident { $($name:ident = $code:literal),* $(,)? })*) => {
        $(pub mod $group { $(pub const $name: u64 = $code;)* })*
    };
}

codes! {
    entry { END_BLOCK = 0, ENTER_BLOCK = 1, DEFINE_ABBREVIATION = 2, UNABBREVIATED = 3, FIRST_ABBREVIATION = 4 }
    encoding { FIXED = 1, VARIABLE = 2, ARRAY = 3, LETTER = 4, BLOB = 5 }
    // Those of the blocks that have only one or two kinds.
    record {
        SET_BLOCK = 1, PRODUCER = 1, EPOCH = 2, STRINGS = 1, SCOPE_NAME = 1, ATTRIBUTE_LIST = 2, ATTRIBUTE_GROUP = 3,
        NAME_WITH_OFFSET = 3,
    }
    block {
        INFO = 0, MODULE = 8, ATTRIBUTE_LISTS = 9, ATTRIBUTE_GROUPS = 10, CONSTANTS = 11, FUNCTION = 12,
        IDENTIFICATION = 13, VALUE_NAMES = 14, METADATA = 15, ATTACHMENTS = 16, TYPES = 17, BUNDLE_TAGS = 21,
        METADATA_KINDS = 22, STRINGS = 23, SCOPE_NAMES = 26,
    }
    module {
        VERSION = 1, TRIPLE = 2, DATA_LAYOUT = 3, ASM = 4, SECTION = 5, VARIABLE = 7, FUNCTION = 8, ALIAS = 14,
        IFUNC = 18,
    }
    ty {
        COUNT = 1, VOID = 2, FLOAT = 3, DOUBLE = 4, LABEL = 5, OPAQUE = 6, INTEGER = 7, TYPED_POINTER = 8, HALF = 10,
        ARRAY = 11, VECTOR = 12, X86_FP80 = 13, FP128 = 14, PPC_FP128 = 15, METADATA = 16, STRUCT = 18, NAME = 19,
        NAMED_STRUCT = 20, FUNCTION = 21, TOKEN = 22, BFLOAT = 23, POINTER = 25,
    }
    constant {
        SET_TYPE = 1, NULL = 2, UNDEF = 3, INTEGER = 4, WIDE_INTEGER = 5, FLOAT = 6, AGGREGATE = 7, STRING = 8,
        C_STRING = 9, BINARY = 10, CAST = 11, ELEMENT_OLD = 12, SELECT = 13, EXTRACT_LANE = 14, INSERT_LANE = 15,
        SHUFFLE = 16, COMPARE = 17, ASM_1 = 18, SHUFFLE_RESIZING = 19, ELEMENT_IN_BOUNDS = 20, BLOCK_ADDRESS = 21,
        DATA = 22, ASM_2 = 23, ELEMENT_IN_RANGE_OLD = 24, UNARY = 25, POISON = 26, LOCAL_EQUIVALENT = 27, ASM_3 = 28,
        NO_CFI = 29, ASM = 30, ELEMENT_IN_RANGE = 31, ELEMENT = 32,
    }
    inst {
        DECLARE_BLOCKS = 1, BINARY = 2, CAST = 3, EXTRACT_LANE = 6, INSERT_LANE = 7, SHUFFLE = 8, RETURN = 10,
        BRANCH = 11, SWITCH = 12, INVOKE = 13, UNREACHABLE = 15, PHI = 16, ALLOCA = 19, LOAD = 20, VARIADIC_ARG = 23,
        EXTRACT_MEMBER = 26, INSERT_MEMBER = 27, COMPARE = 28, SELECT = 29, INDIRECT_BRANCH = 31, SAME_LINE = 33,
        CALL = 34, LINE = 35, FENCE = 36, ATOMIC_OLD = 38, RESUME = 39, ATOMIC_LOAD = 41, ELEMENT = 43, STORE = 44,
        ATOMIC_STORE = 45, COMPARE_EXCHANGE = 46, LANDING_PAD = 47, CATCH_SWITCH = 52, BUNDLE = 55, UNARY = 56,
        CALL_BRANCH = 57, FREEZE = 58, ATOMIC = 59, BLOCK_ADDRESS_USERS = 60, LAST_DEBUG_RECORD = 66,
    }
    metadata {
        STRING = 1, VALUE = 2, NODE = 3, NAME = 4, DISTINCT_NODE = 5, KIND = 6, LOCATION = 7, NAMED_NODE = 10, ATTACHMENT = 11,
        FILE = 16, SUBPROGRAM = 21, LEXICAL_BLOCK = 22, LEXICAL_BLOCK_FILE = 23, STRINGS = 35, GLOBAL_ATTACHMENT = 36,
        INDEX_OFFSET = 38, INDEX = 39,
    }
    attribute {
        PLAIN = 0, NUMBER = 1, KEY = 3, KEY_AND_VALUE = 4, WITHOUT_TYPE = 5, TYPE = 6, RANGE = 7, RANGES = 8,
        ALIGN = 1, BY_VALUE = 3, STACK_ALIGN = 25, BY_REFERENCE = 69, MEMORY = 86, FUNCTION_SLOT = 0xffff_ffff,
    }
    call { MUST_BE_TAIL = 0x4000, EXPLICIT_TYPE = 0x8000, HAS_FLAGS = 0x2_0000 }
    alloca { EXPLICIT_TYPE = 0x40 }
    variable { IS_CONSTANT = 1, EXPLICIT_TYPE = 2, SPACE_SHIFT = 2 }
}

/// The attributes without an operand that matter to us.
pub fn attribute_name<'a>(code: u64) -> Option<&'a str> {
    Some(match code {
        2 => "alwaysinline",
        9 => "noalias",
        14 => "noinline",
        17 => "noreturn",
        36 => "cold",
        20 => "readnone",
        21 => "readonly",
        24 => "signext",
        38 => "inalloca",
        43 => "convergent",
        65 => "preallocated",
        _ => return None,
    })
}

/// The lowest code that one of these functions gives this meaning.
pub fn code_of<T: PartialEq>(wanted: T, meaning: impl Fn(u64) -> Option<T>) -> u64 {
    let code = (0..64).find(|&code| meaning(code).is_some_and(|found| found == wanted));
    code.expect("what LLVM has a name for, it has a code for")
}

fn nth<T: Copy>(table: &[T], code: u64) -> Option<T> {
    table.get(usize::try_from(code).ok()?).copied()
}

pub fn binary_op(code: u64, is_float: bool) -> Option<Op> {
    use Op::*;
    match is_float {
        true => nth(&[Some(Fadd), Some(Fsub), Some(Fmul), None, Some(Fdiv), None, Some(Frem)], code)?,
        false => nth(&[Add, Sub, Mul, Udiv, Sdiv, Urem, Srem, Shl, Lshr, Ashr, And, Or, Xor], code),
    }
}

/// To us this and `fptrunc`, the code before it, are one operation.
pub const FLOAT_EXTEND: u64 = 8;

pub fn cast_op(code: u64) -> Option<Op> {
    use Op::*;
    let floats = [FloatToUnsigned, FloatToSigned, UnsignedToFloat, SignedToFloat, FloatCast, FloatCast];
    match code {
        0..3 => nth(&[Trunc, Zext, Sext], code),
        3..9 => nth(&floats, code - 3),
        _ => nth(&[PtrToInt, IntToPtr, Bitcast, SpaceCast, PtrToInt], code - 9),
    }
}

pub fn comparison(code: u64) -> Option<Op> {
    use IntCond::*;
    match code {
        0..16 => Some(Op::Fcmp(FloatCond(code as u8))),
        _ => nth(&[Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle], code.checked_sub(32)?).map(Op::Icmp),
    }
}

pub fn atomic_op(code: u64) -> Option<AtomicOp> {
    use AtomicOp::*;
    let later = [IncrementWrap, DecrementWrap, SubIfEnough, UsubSat, Maximum, Minimum, MaximumNum, MinimumNum];
    match code {
        0..15 => {
            nth(&[Exchange, Add, Sub, And, Nand, Or, Xor, Smax, Smin, Umax, Umin, Fadd, Fsub, MaxNum, MinNum], code)
        }
        _ => nth(&later, code - 15),
    }
}

pub fn ordering(code: u64) -> Option<Ordering> {
    use Ordering::*;
    nth(&[NotAtomic, Relaxed, Relaxed, Acquire, Release, AcquireRelease, Sequential], code)
}

/// What each bit of an instruction's flags stands for, from the lowest. Anything that may be fast maths says so.
pub fn flag_bits(op: Op) -> &'static [Flags] {
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => &[Flags::NO_UNSIGNED_WRAP, Flags::NO_SIGNED_WRAP],
        Op::Udiv | Op::Sdiv | Op::Lshr | Op::Ashr => &[Flags::EXACT],
        Op::Or => &[Flags::DISJOINT],
        Op::Zext | Op::UnsignedToFloat => &[Flags::NON_NEGATIVE],
        Op::PtrAdd => &[Flags::IN_BOUNDS],
        Op::Fadd | Op::Fsub | Op::Fmul | Op::Fdiv | Op::Frem | Op::Fneg => FAST_MATH_BITS,
        Op::Fcmp(_) | Op::FloatCast | Op::Select => FAST_MATH_BITS,
        _ => &[],
    }
}

pub const FAST_MATH_BITS: &[Flags] = &[
    Flags::FAST,
    Flags::NO_NANS,
    Flags::NO_INFINITIES,
    Flags::NO_SIGNED_ZEROS,
    Flags::RECIPROCAL,
    Flags::CONTRACT,
    Flags::APPROXIMATE,
    Flags::REASSOCIATE,
];

pub fn flags(meanings: &[Flags], bits: u64) -> Flags {
    (0..).zip(meanings).filter(|(bit, _)| bits >> bit & 1 != 0).map(|(_, &flag)| flag).collect()
}

/// A signed number has its sign in the lowest bit. "Minus zero" is the lowest number.
pub fn signed(field: u64) -> u64 {
    match field {
        1 => 1 << 63,
        _ if field & 1 == 0 => field >> 1,
        _ => (field >> 1).wrapping_neg(),
    }
}
