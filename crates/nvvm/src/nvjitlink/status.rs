//! `nvJitLinkResult`.

use warpsmith_ffi::Null;

pub type Result<T = ()> = std::result::Result<T, Status>;

#[derive(Clone, Copy)]
#[repr(C)]
pub enum Status {
    Success = 0,
    UnrecognizedOption = 1,
    MissingArch = 2,
    InvalidInput = 3,
    PtxCompile = 4,
    Internal = 6,
    UnrecognizedInput = 8,
    NullInput = 10,
    IncompatibleOptions = 11,
    IncorrectInputType = 12,
    ArchMismatch = 13,
    UnrecognizedArch = 16,
    LtoNotEnabled = 18,
}

impl From<Null> for Status {
    fn from(Null: Null) -> Status {
        Status::NullInput
    }
}
