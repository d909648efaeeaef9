//! Linking.

use std::sync::Mutex;

use warpsmith_base::{Handle, Handles};
use warpsmith_driver::process::{with_context, with_driver};
use warpsmith_driver::{Error, InputKind, Link, Result, ensure};
use warpsmith_ffi::{In, Out, Text, lock};

use crate::jit::{Jit, check_input_options};
use crate::module::read_file;

// `CUjitInputType`
const INPUT_CUBIN: u32 = 0;
const INPUT_PTX: u32 = 1;
const INPUT_FATBIN: u32 = 2;
const INPUT_OBJECT: u32 = 3;
const INPUT_LIBRARY: u32 = 4;
const INPUT_NVVM: u32 = 5;

/// It is locked only under the driver's lock.
static LINKS: Mutex<Handles<LinkState>> = Mutex::new(Handles::new());

/// What a `CUlinkState` names.
struct LinkState {
    link: Link,
    jit: Jit,
    /// With a NUL. It is lent to the program.
    linked: Vec<u8>,
}

fn with_link(handle: Handle, body: impl FnOnce(&mut LinkState) -> Result) -> Result {
    with_driver(|_| body(lock(&LINKS).get_mut(&handle).ok_or(Error::InvalidHandle)?))
}

fn add(handle: Handle, kind: u32, name: &str, bytes: &[u8]) -> Result {
    with_link(handle, |LinkState { link, jit, .. }| {
        ensure(!bytes.is_empty())?;
        match kind {
            INPUT_CUBIN | INPUT_FATBIN => jit.run(|| link.add(InputKind::Binary, name, bytes))?,
            INPUT_PTX => jit.run(|| link.add(InputKind::Ptx, name, bytes))?,
            INPUT_OBJECT => jit.run(|| link.add(InputKind::Object, name, bytes))?,
            INPUT_LIBRARY => link.add_archive(name),
            INPUT_NVVM => return Err(Error::NotSupported),
            _ => return Err(Error::InvalidValue),
        }
        Ok(())
    })
}

entry_points! {
    fn cuLinkCreate_v2 | cuLinkCreate(count: u32, options: In<u32>, values: Out<usize>, out: Out<Handle>) {
        with_context(|driver, _| {
            let jit = Jit::new(count, options, values)?;
            let link = Link::new(driver.gpu, jit.max_registers);
            out.required()?.write(lock(&LINKS).add(LinkState { link, jit, linked: Vec::new() }))
        })
    }

    fn cuLinkAddData_v2 | cuLinkAddData(
        link: Handle, kind: u32, data: In<u8>, size: usize, name: Text, count: u32, options: In<u32>, _values: usize,
    ) {
        check_input_options(count, options)?;
        add(link, kind, &name.read().unwrap_or("<input>".into()), data.slice(size)?)
    }

    fn cuLinkAddFile_v2 | cuLinkAddFile(
        link: Handle, kind: u32, path: Text, count: u32, options: In<u32>, _values: usize,
    ) {
        check_input_options(count, options)?;
        read_file(path).and_then(|(name, bytes)| add(link, kind, &name, &bytes))
    }

    /// The result is the link's, until that is destroyed.
    fn cuLinkComplete(handle: Handle, out: Out<*const u8>, size: Out<usize>) {
        with_link(handle, |LinkState { link, jit, linked }| {
            *linked = jit.run(|| link.complete())?;
            linked.push(0);
            size.offer(linked.len());
            out.write(linked.as_ptr())
        })
    }

    fn cuLinkDestroy(link: Handle) {
        with_driver(|_| lock(&LINKS).remove(&link).map(drop).ok_or(Error::InvalidHandle))
    }
}
