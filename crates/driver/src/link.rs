//! Linking. What comes out is PTX, where NVIDIA's driver gives a cubin; programs only hand it back to be loaded.

use warpsmith_base::Sources;
use warpsmith_device::{Memory, Watch};
use warpsmith_ptx::{Gpu, link_program, mentions};

use crate::error::{Error, LoadError, Result};
use crate::image::read_image;
use crate::modules::Code;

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
    max_registers: Option<u32>,
}

impl Link {
    pub fn new(gpu: &'static Gpu, max_registers: Option<u32>) -> Link {
        Link { gpu, inputs: Sources::default(), archive_names: Vec::new(), max_registers }
    }

    /// A faulty input is refused at once, and leaves the link as it was.
    pub fn add(&mut self, kind: InputKind, name: &str, bytes: &[u8]) -> Result<(), LoadError> {
        let image = if kind == InputKind::Object { warpsmith_fatbin::image_in_object(bytes) } else { bytes };
        let alone = read_image(name, image, self.gpu).map_err(|failure| match failure.error {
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
        let linked =
            join(&mut sources, self.max_registers).map_err(|fault| LoadError::invalid_ptx(&fault, &sources))?;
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
        join(sources, None).map_err(|fault| LoadError::invalid_ptx(&fault, sources))?;
    }
    Ok(())
}

/// Gives the linked text, and makes it the last of `sources`.
fn join(sources: &mut Sources, max_registers: Option<u32>) -> warpsmith_base::Result<Vec<u8>> {
    if mentions(sources, "cudaGraphSetConditional") {
        sources.add("<conditional nodes>", SET_CONDITIONAL)?;
    }
    link_program(sources, max_registers).map(|linked| linked.bytes.to_vec())
}
