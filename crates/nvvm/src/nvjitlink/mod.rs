//! nvJitLink's entry points.

mod calls;
mod link;
mod options;
mod status;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};

use link::Link;
use status::{Result, Status};
use warpsmith_base::{Handle, Handles};
use warpsmith_ffi::{In, Out, Text, guard, lock};

/// The CUDA version whose `nvJitLink.h` this is.
const VERSION: [u32; 2] = [13, 5];

/// Each has a lock of its own, so that threads link side by side.
static LINKS: Mutex<Handles<Arc<Mutex<Link>>>> = Mutex::new(Handles::new());

fn with_link(handle: Handle, body: impl FnOnce(&mut Link) -> Result) -> Result {
    let link = lock(&LINKS).get(&handle).cloned();
    let link = link.ok_or(if handle == Handle::NULL { Status::NullInput } else { Status::InvalidInput })?;
    body(&mut lock(&link))
}

/// Exports each function under its own name, and under the one that `nvJitLink.h` gives it in each version of CUDA.
macro_rules! entry_points {
    ($($(#[doc = $doc:literal])* fn $name:ident $parameters:tt $body:block)*) => {
        $(entry_points!(@versions $name $parameters $body
            "12_0" "12_1" "12_2" "12_3" "12_4" "12_5" "12_6" "12_7" "12_8" "12_9"
            "13_0" "13_1" "13_2" "13_3" "13_4" "13_5");)*
    };
    (@versions $name:ident $parameters:tt $body:block $($version:literal)*) => {
        const _: () = {
            fn run $parameters -> Status {
                guard(|| -> Result { $body }).map_or(Status::Internal, |result| result.err().unwrap_or(Status::Success))
            }
            entry_points!(@export stringify!($name), run $parameters);
            $(entry_points!(@export concat!("__", stringify!($name), "_", $version), run $parameters);)*
        };
    };
    (@export $symbol:expr, $run:ident ($($parameter:ident: $type:ty),*)) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn exported($($parameter: $type),*) -> Status {
                $run($($parameter),*)
            }
        };
    };
}

entry_points! {
    fn nvJitLinkVersion(major: Out<u32>, minor: Out<u32>) {
        major.write(VERSION[0]).and(minor.write(VERSION[1]))
    }

    /// Refused options still give a handle, from which the log can be read.
    fn nvJitLinkCreate(out: Out<Handle>, count: u32, options: In<Text>) {
        let words = options.words(count as usize)?;
        out.required()?;
        let mut link = Link::default();
        let configured = link.configure(&words);
        out.write(lock(&LINKS).add(Arc::new(Mutex::new(link)))).and(configured)
    }

    fn nvJitLinkDestroy(handle: Out<Handle>) {
        lock(&LINKS).remove(&handle.input().read()?).ok_or(Status::InvalidInput)?;
        handle.write(Handle::NULL)
    }

    fn nvJitLinkAddData(handle: Handle, kind: u32, data: In<u8>, size: usize, name: Text) {
        let name = name.read().ok().filter(|name| !name.is_empty()).unwrap_or("<unnamed>".into());
        with_link(handle, |link| link.add(kind, &name, data.slice(size)?))
    }

    fn nvJitLinkAddFile(handle: Handle, kind: u32, path: Text) {
        with_link(handle, |link| {
            let name = path.read()?;
            let bytes = std::fs::read(OsStr::from_bytes(path.bytes()?));
            let bytes = bytes.map_err(|error| link.fail(Status::InvalidInput, &format!("cannot read {name}: {error}")))?;
            link.add(kind, &name, &bytes)
        })
    }

    fn nvJitLinkComplete(handle: Handle) {
        with_link(handle, Link::complete)
    }

    fn nvJitLinkGetLinkedCubinSize(handle: Handle, size: Out<usize>) {
        with_link(handle, |link| size.write(link.cubin()?.len()))
    }

    fn nvJitLinkGetLinkedCubin(handle: Handle, buffer: Out<u8>) {
        with_link(handle, |link| buffer.write_all(&link.cubin()?))
    }

    fn nvJitLinkGetLinkedPtxSize(handle: Handle, size: Out<usize>) {
        with_link(handle, |link| size.write(link.ptx()?.len()))
    }

    fn nvJitLinkGetLinkedPtx(handle: Handle, buffer: Out<u8>) {
        with_link(handle, |link| buffer.write_all(&link.ptx()?))
    }

    fn nvJitLinkGetLinkedLTOIRSize(handle: Handle, size: Out<usize>) {
        with_link(handle, |link| size.write(link.lto_ir()?.len()))
    }

    fn nvJitLinkGetLinkedLTOIR(handle: Handle, buffer: Out<u8>) {
        with_link(handle, |link| buffer.write_all(&link.lto_ir()?))
    }

    fn nvJitLinkGetErrorLogSize(handle: Handle, size: Out<usize>) {
        with_link(handle, |link| size.write(link.log.len() + 1))
    }

    fn nvJitLinkGetErrorLog(handle: Handle, buffer: Out<u8>) {
        with_link(handle, |link| buffer.write_terminated(link.log.as_bytes()))
    }

    fn nvJitLinkGetInfoLogSize(handle: Handle, size: Out<usize>) {
        with_link(handle, |_| size.write(1))
    }

    fn nvJitLinkGetInfoLog(handle: Handle, buffer: Out<u8>) {
        with_link(handle, |_| buffer.write_terminated(b""))
    }
}
