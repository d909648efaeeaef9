//! The errors that the commands find by themselves.

use warpsmith::{Error, ErrorKind};

/// The command line asks for something that cannot be done.
pub fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

/// The system could not read, write or start something.
pub fn io_failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Io, message)
}
