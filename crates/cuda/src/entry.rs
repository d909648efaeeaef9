//! How a function becomes a C symbol.

use warpsmith_driver::{Error, Result};
use warpsmith_ffi::guard;
use warpsmith_ffi::kernels::verdict;

use crate::status::Status;

/// Defines the entry points of a module, and its `address_of`, which finds them by name.
///
/// `fn first | second(parameters) { body }` exports one body under several names. The body gives a `Result`. Under a
/// later name that ends in `_ptsz` or `_ptds`, the null stream is the thread's own.
macro_rules! entry_points {
    ($($(#[doc = $doc:literal])* fn $name:ident $(| $alias:ident)* ($($parameters:tt)*) $body:block)*) => {
        $(entry_points!(@define $name [$($alias)*] ($($parameters)*) $body);)*

        pub fn address_of(name: &str) -> Option<usize> {
            match name {
                $(
                    stringify!($name) => Some($name as *const () as usize),
                    $(stringify!($alias) => Some($alias as *const () as usize),)*
                )*
                _ => None,
            }
        }
    };
    (@define $name:ident [$($alias:ident)*] $parameters:tt $body:block) => {
        entry_points!(@body $name $parameters $body);
        $(entry_points!(@alias $alias $name $parameters);)*
    };
    (@body $name:ident ($($parameter:ident: $type:ty),* $(,)?) $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> $crate::status::Status {
            $crate::entry::run(|| $body)
        }
    };
    (@alias $alias:ident $name:ident ($($parameter:ident: $type:ty),* $(,)?)) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $alias($($parameter: $type),*) -> $crate::status::Status {
            // SAFETY: the two have the same contract.
            let call = || unsafe { $name($($parameter),*) };
            if stringify!($alias).ends_with("_ptsz") || stringify!($alias).ends_with("_ptds") {
                warpsmith_driver::process::with_per_thread_default(call)
            } else {
                call()
            }
        }
    };
}

pub fn run(body: impl FnOnce() -> Result) -> Status {
    guard(body).map_or(Status::UNKNOWN, tell)
}

/// The code that the program is about to get. Once it knows of a fault, the exit status is its own to choose.
pub fn tell(result: Result) -> Status {
    if let Err(Error::Fault(_)) = result {
        verdict::note_reported();
    }
    result.map_or_else(Status::from, |()| Status::SUCCESS)
}

#[cfg(test)]
mod tests {
    use crate::status::Status;

    entry_points! {
        fn cuTestPanic | cuTestPanic_ptsz(value: u32) {
            assert_eq!(value, 0);
            Ok(())
        }
    }

    #[test]
    fn a_panic_is_an_error_code() {
        // SAFETY: it takes no pointer.
        assert_eq!(unsafe { [cuTestPanic(1), cuTestPanic_ptsz(0)] }, [Status::UNKNOWN, Status::SUCCESS]);
        assert_eq!(address_of("cuTestPanic_ptsz"), Some(cuTestPanic_ptsz as *const () as usize));
    }
}
