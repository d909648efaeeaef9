//! The functions that the driver supplies, and hints that change nothing here.

use warpsmith_base::{Diagnostic, Result};

use crate::decode::decoder::Decoder;
use crate::program::{Field, Operation, Service, SystemCall};

pub fn hint(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    d.ignore(|_| true);
    d.ignore_args();
    match name {
        "nanosleep" => d.emit(Operation::Poll),
        "createpolicy" => {
            let policy = d.constant(0, 64);
            let result = d.arg(0)?;
            d.assign(result, policy)?;
        }
        _ => {}
    }
    Ok(())
}

/// A call of a function that the module only declares.
pub fn call(d: &mut Decoder<'_>, name: &str, arguments: Vec<Field>, result: Option<Field>) -> Result<()> {
    let service = match (name, arguments.len()) {
        ("vprintf", 2) => Service::Print,
        ("malloc", 1) => Service::Malloc,
        ("free", 1) => Service::Free,
        ("__assertfail", 5) => Service::FailAssertion,
        _ => {
            let missing = Diagnostic::new(format!("`{name}` is called, but this module does not define it"));
            return Err(missing.with_help("the machine itself supplies vprintf, malloc, free and __assertfail"));
        }
    };
    d.emit_system_call(SystemCall { service, arguments, result });
    Ok(())
}
