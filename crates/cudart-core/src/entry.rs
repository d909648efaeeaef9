//! How a function becomes a C symbol.

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use crate::status::Status;
use crate::status::{Error, Result};

/// Defines C functions just as they are written.
///
/// The symbols are protected. So a shared library that links the static runtime calls its own copy, as it would with
/// NVIDIA's, and not another in the process, which may be for another version of CUDA.
#[macro_export]
macro_rules! export {
    ($(
        $(#[doc = $doc:literal])*
        fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block
    )*) => {$(
        #[cfg(target_os = "linux")]
        ::std::arch::global_asm!(concat!(".protected ", stringify!($name)));

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) $(-> $result)? $body
    )*};
}

/// Defines entry points whose bodies give a `Result`. An error also becomes the thread's last.
///
/// - `fn first | second(parameters)` exports one body under two names.
/// - `fn plain / per_thread(parameters)` adds the name that `--default-stream per-thread` selects. There, null in the
///   parameter that is called `stream` means the thread's own stream.
/// - `[default]` before the parameters gives the body the default stream, for a call that takes none.
#[macro_export]
macro_rules! entry_points {
    ($(
        $(#[doc = $doc:literal])*
        fn $name:ident $(| $alias:ident)? $(/ $per_thread:ident)? $([$default:ident])? ($($parameters:tt)*) $body:block
    )*) => {$(
        $crate::entry_points!(@one [$name] NULL [$($default)?] ($($parameters)*) $body);
        $crate::entry_points!(@one [$($alias)?] NULL [$($default)?] ($($parameters)*) $body);
        $crate::entry_points!(@one [$($per_thread)?] PER_THREAD [$($default)?] ($($parameters)*) $body);
    )*};
    (@one [] $($rest:tt)*) => {};
    (@one [$name:ident] $which:ident [$($default:ident)?] ($($parameter:ident: $type:ty),* $(,)?) $body:block) => {
        $crate::export! {
            fn $name($($parameter: $type),*) -> $crate::entry::Status {
                $(let $default = $crate::prelude::Stream::$which;)?
                $($crate::entry_points!(@resolve $parameter $parameter $which);)*
                $crate::entry::run(|| $body)
            }
        }
    };
    (@resolve stream $parameter:ident $which:ident) => {
        let $parameter = $parameter.or($crate::prelude::Stream::$which);
    };
    (@resolve $($other:tt)*) => {};
}

/// Defines entry points that are a function of the driver under another name.
#[macro_export]
macro_rules! forward {
    ($($name:ident $(/ $per_thread:ident)? => $function:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {
        $crate::entry_points! {
            $(fn $name $(/ $per_thread)?($($parameter: $type),*) {
                $crate::call!($function($($parameter),*))
            })*
        }
    };
}

/// A panic must not unwind into C.
pub fn run(body: impl FnOnce() -> Result) -> Status {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Error::Unknown));
    result.err().inspect(|error| crate::error::remember(*error))
}
