//! Linking. What comes out is PTX, where NVIDIA's driver gives a cubin; programs only hand it back to be loaded.

use memchr::memmem;
use warpsmith_base::Sources;
use warpsmith_ffi::{Handle, In, Out, Text};
use warpsmith_runtime::Device;

use crate::jit::{Failure, Jit, check_input_options};
use crate::module::{invalid_ptx, read_file, read_image};
use crate::state::{Driver, with_context, with_driver};
use crate::status::{Result, Status, ensure};

const INPUT_PTX: u32 = 1;
const INPUT_OBJECT: u32 = 3;
const INPUT_LIBRARY: u32 = 4;
const INPUT_NVVM: u32 = 5;

/// Stands in for the part of NVIDIA's `libcudadevrt.a` that synchronises a grid.
const GRID_SYNC: &str = include_str!("grid_sync.ptx");

#[derive(Default)]
pub struct Link {
    jit: Jit,
    inputs: Sources,
    /// The names of static libraries, which are not searched.
    archives: Vec<String>,
    /// With a NUL.
    linked: Vec<u8>,
}

impl Link {
    fn add(&mut self, kind: u32, name: &str, bytes: &[u8], sm: u8) -> Result {
        ensure(kind <= INPUT_NVVM && !bytes.is_empty())?;
        let image = match kind {
            INPUT_NVVM => return Err(Status::NOT_SUPPORTED),
            INPUT_LIBRARY => {
                self.archives.push(name.to_owned());
                return Ok(());
            }
            INPUT_OBJECT => &bytes[memmem::find(bytes, &warpsmith_fatbin::MAGIC).unwrap_or(0)..],
            _ => bytes,
        };
        // A faulty input is refused now, and leaves the link as it was.
        let mut alone = Sources::default();
        self.jit.run(|| {
            read_image(&mut alone, name, image, sm).map_err(|failure| match failure.status {
                Status::INVALID_IMAGE if kind == INPUT_PTX => Failure { status: Status::INVALID_PTX, ..failure },
                _ => failure,
            })?;
            let mut accept = |input| warpsmith_ptx::parse(input).and(self.inputs.add(name, input.bytes).map(drop));
            alone.iter().try_for_each(&mut accept).map_err(|fault| invalid_ptx(&fault, &alone))
        })
    }

    fn complete(&self, driver: &mut Driver) -> std::result::Result<Vec<u8>, Failure> {
        let mut sources = self.inputs.clone();
        let mut link = || {
            if sources.iter().any(|input| memmem::find(input.bytes, b"cudaCG").is_some()) {
                sources.add("<grid synchronisation>", GRID_SYNC)?;
            }
            let text = match &sources.iter().collect::<Vec<_>>()[..] {
                [only] => only.text().bytes.to_vec(),
                inputs => warpsmith_ptx::link(inputs)?,
            };
            sources.add("<linked module>", text).map(|linked| [linked.bytes, b"\0"].concat())
        };
        let linked = link().map_err(|fault| invalid_ptx(&fault, &sources))?;
        // Loading it finds what no input defines.
        let loaded = driver.load_verified(&sources).map_err(|mut failure| {
            for name in &self.archives {
                failure.report += &format!("\nnote: {name} is a static library, and those are not searched");
            }
            failure
        })?;
        driver.cpu.unload(loaded).map(|()| linked).map_err(|error| invalid_ptx(&error.diagnostic, &sources))
    }
}

fn add(link: Handle, kind: u32, name: &str, bytes: &[u8]) -> Result {
    with_driver(|driver| {
        driver.links.get_mut(&link).ok_or(Status::INVALID_HANDLE)?.add(kind, name, bytes, driver.gpu.sm)
    })
}

entry_points! {
    fn cuLinkCreate_v2 | cuLinkCreate(count: u32, options: In<u32>, values: Out<usize>, out: Out<Handle>) {
        with_context(|driver, _| {
            out.required()?.write(driver.links.add(Link { jit: Jit::new(count, options, values)?, ..Link::default() }))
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
        with_driver(|driver| {
            let mut link = driver.links.remove(&handle).ok_or(Status::INVALID_HANDLE)?;
            let result = link.jit.run(|| link.complete(driver)).and_then(|linked| {
                link.linked = linked;
                size.offer(link.linked.len());
                out.write(link.linked.as_ptr())
            });
            driver.links.insert(handle, link);
            result
        })
    }

    fn cuLinkDestroy(link: Handle) {
        with_driver(|driver| driver.links.remove(&link).map(drop).ok_or(Status::INVALID_HANDLE))
    }
}
