//! GPU code as an object file for the host's linker.

use std::path::Path;

use warpsmith_base::{Diagnostic, SourceId, Sources};
use warpsmith_compiler::{Embedded, Format, Host, write_host_object};
use warpsmith_mlir::{self as mlir, Binary, ObjectFormat};

use super::{Compiler, Emit};
use crate::error::{Error, Result};
use crate::failure::{Failure, with_sources};
use crate::input::Input;

/// What [`Compiler::embed`] writes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Embedding {
    /// The name to define. By default it is the `gpu.binary`'s name, or else the stem of the input's.
    pub symbol: Option<String>,
    /// What to embed, if the input has to be compiled.
    pub emit: Emit,
    /// The machine that will link it: `x86_64` or `aarch64`, then `linux`, `macos` or `windows`, as in `aarch64-linux`. By
    /// default it is this one.
    pub host: Option<String>,
}

impl Compiler {
    /// Makes an object file that holds each `gpu.binary` of an MLIR input, or else the input as one module.
    ///
    /// For each it defines `NAME`, the bytes, and `NAME_size`, a 64-bit number. One NUL follows PTX, and is not counted.
    ///
    /// ```
    /// use warpsmith::{Compiler, Embedding, Input};
    ///
    /// let mut embedding = Embedding::default();
    /// embedding.host = Some("aarch64-linux".into());
    /// let object = Compiler::new().embed(Input::new("idle.ll", "define ptx_kernel void @k() { ret void }"), &embedding)?;
    /// assert!(object.starts_with(b"\x7fELF") && object.windows(9).any(|name| name == b"idle_size"));
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn embed(&self, input: Input, embedding: &Embedding) -> Result<Vec<u8>> {
        let host = embedding.host.as_deref().map_or_else(Host::this_machine, Host::parse);
        let host = host.map_err(Error::argument_from)?;
        with_sources(|sources| {
            let id = self.add_parsed(sources, input)?;
            let source = sources.get(id);
            let document = (Format::of(source) == Format::Mlir).then(|| mlir::read(source)).transpose()?;
            let binaries = document.as_ref().map_or(Ok(Vec::new()), mlir::binaries)?;
            match document.iter().flat_map(mlir::device_modules).next() {
                _ if binaries.is_empty() => self.embed_module(sources, id, embedding, host),
                None => Ok(embed_binaries(&binaries, embedding, host)?),
                Some(module) => {
                    Err(module.fault("would be left out").with_help("run --gpu-module-to-binary first").into())
                }
            }
        })
    }

    fn embed_module(
        &self,
        sources: &mut Sources,
        id: SourceId,
        embedding: &Embedding,
        host: Host,
    ) -> Result<Vec<u8>, Failure> {
        let stem = Path::new(sources.get(id).name).file_stem().unwrap_or_default().to_string_lossy();
        let name = embedding.symbol.clone().unwrap_or_else(|| stem.replace(|c: char| !c.is_alphanumeric(), "_"));
        let is_ptx = embedding.emit == Emit::Ptx;
        let bytes = if is_ptx {
            let ptx = self.add_ptx(sources, id)?;
            sources.get(ptx).text().bytes.to_vec()
        } else {
            self.compile_parsed(sources, vec![id], embedding.emit)?
        };
        Ok(write_host_object(host, &[Embedded { name: &name, bytes: &bytes, is_ptx }])?)
    }
}

fn embed_binaries(binaries: &[Binary], embedding: &Embedding, host: Host) -> Result<Vec<u8>, Diagnostic> {
    if let (Some(_), [_, second, ..]) = (&embedding.symbol, binaries) {
        return Err(Diagnostic::at(second.span, "--symbol gives one name, but there are several binaries"));
    }
    let items = binaries.iter().map(|binary| Embedded {
        name: embedding.symbol.as_deref().unwrap_or(binary.name),
        bytes: binary.selected.bytes,
        is_ptx: binary.selected.format == ObjectFormat::Ptx,
    });
    write_host_object(host, &items.collect::<Vec<_>>())
}
