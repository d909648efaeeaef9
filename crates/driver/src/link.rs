//! Linking. What comes out is PTX, where NVIDIA's driver gives a cubin; programs only hand it back to be loaded.

use memchr::memmem;
use warpsmith_base::Sources;
use warpsmith_device::{Memory, Watch};
use warpsmith_ptx::Gpu;

use crate::error::{Error, LoadError, Result};
use crate::image::read_image;
use crate::modules::Code;

/// Stands in for the part of NVIDIA's `libcudadevrt.a` that synchronises a grid.
const GRID_SYNC: &str = include_str!("grid_sync.ptx");
const SET_CONDITIONAL: &str = include_str!("graph/set_conditional.ptx");

/// What a program says that an input is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    Ptx,
    /// A fatbin or a cubin.
    Binary,
    /// A host object with a fatbin in it.
    Object,
}

/// The inputs of a link.
pub struct Link {
    gpu: &'static Gpu,
    inputs: Sources,
    archive_names: Vec<String>,
}

impl Link {
    pub fn new(gpu: &'static Gpu) -> Link {
        Link { gpu, inputs: Sources::default(), archive_names: Vec::new() }
    }

    /// A faulty input is refused at once, and leaves the link as it was.
    pub fn add(&mut self, kind: InputKind, name: &str, bytes: &[u8]) -> Result<(), LoadError> {
        let start = if kind == InputKind::Object { memmem::find(bytes, &warpsmith_fatbin::MAGIC) } else { None };
        let alone =
            read_image(name, &bytes[start.unwrap_or(0)..], self.gpu).map_err(|failure| match failure.error {
                Error::InvalidImage if kind == InputKind::Ptx => LoadError { error: Error::InvalidPtx, ..failure },
                _ => failure,
            })?;
        let accept = |input| warpsmith_ptx::parse(input).and_then(|_| self.inputs.add(name, input.bytes).map(drop));
        alone.iter().try_for_each(accept).map_err(|fault| LoadError::invalid_ptx(&fault, &alone))
    }

    /// A static library is not searched. Its name goes into the report of a link that fails.
    pub fn add_archive(&mut self, name: &str) {
        self.archive_names.push(name.to_owned());
    }

    /// Gives an image that [`Driver::load`](crate::Driver::load) takes.
    pub fn complete(&self) -> Result<Vec<u8>, LoadError> {
        let mut sources = self.inputs.clone();
        let linked = join(&mut sources).map_err(|fault| LoadError::invalid_ptx(&fault, &sources))?;
        // Loading it finds what no input defines.
        Code::load(self.gpu, sources, &mut Memory::default(), Watch::Nothing).map_err(|mut failure| {
            for name in &self.archive_names {
                failure.report += &format!("\nnote: {name} is a static library, and those are not searched");
            }
            failure
        })?;
        Ok(linked)
    }
}

/// Links a module with what NVIDIA's driver supplies for graphs, if it calls that.
pub(crate) fn supply_graph_functions(sources: &mut Sources) -> Result<(), LoadError> {
    if mentions(sources, "cudaGraphSetConditional") {
        join(sources).map_err(|fault| LoadError::invalid_ptx(&fault, sources))?;
    }
    Ok(())
}

fn mentions(sources: &Sources, name: &str) -> bool {
    sources.iter().any(|input| memmem::find(input.bytes, name.as_bytes()).is_some())
}

/// Gives the linked text, and makes it the last of `sources`.
fn join(sources: &mut Sources) -> warpsmith_base::Result<Vec<u8>> {
    if mentions(sources, "cudaGraphSetConditional") {
        sources.add("<conditional nodes>", SET_CONDITIONAL)?;
    }
    if mentions(sources, "cudaCG") {
        sources.add("<grid synchronisation>", GRID_SYNC)?;
    }
    let text = match &sources.iter().collect::<Vec<_>>()[..] {
        [only] => only.text().bytes.to_vec(),
        inputs => warpsmith_ptx::link(inputs)?,
    };
    sources.add("<linked module>", text).map(|linked| linked.bytes.to_vec())
}
