//! Assembling and disassembling AMDGPU code objects.
//!
//! Assembling what [`disassemble`] prints gives the same bytes again.
//!
//! ```
//! use warpsmith::amd::{Assembler, disassemble};
//!
//! let object = Assembler::new().target("gfx942".parse()?).assemble("end.s", "end: s_endpgm")?;
//! let source = disassemble(&object)?;
//! assert!(source.contains("s_endpgm"));
//! assert_eq!(Assembler::new().assemble("again.s", &source)?, object);
//! # Ok::<(), warpsmith::Error>(())
//! ```

use std::fmt;
use std::str::FromStr;

use warpsmith_amdgpu::object::CodeObject;
use warpsmith_amdgpu::{asm, dis, target};
use warpsmith_base::{Diagnostic, Sources};

use crate::error::with_sources;
use crate::{Error, Result};

/// An AMD processor and its features, made by parsing its name: `gfx942` or `gfx90a:xnack+`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target(target::Target);

/// Assembles the source that `llvm-mc` takes into a code object.
#[derive(Clone, Debug)]
#[must_use]
pub struct Assembler {
    options: asm::Options,
    is_shared: bool,
    includes: Vec<(String, Vec<u8>)>,
}

impl Assembler {
    /// An assembler with the default of every setting.
    pub fn new() -> Assembler {
        let options = asm::Options { target: None, wave64: false, version: 6 };
        Assembler { options, is_shared: false, includes: Vec::new() }
    }

    /// The processor. By default it is the source's `.amdgcn_target`.
    pub fn target(mut self, target: Target) -> Assembler {
        self.options.target = Some(target.0);
        self
    }

    /// Whether waves have 64 lanes on gfx10 and later. By default they have 32.
    pub fn wave64(mut self, is_wave64: bool) -> Assembler {
        self.options.wave64 = is_wave64;
        self
    }

    /// The code object version, from 4 to 6, unless the source names one. The default is 6.
    pub fn code_object_version(mut self, version: u8) -> Assembler {
        self.options.version = version;
        self
    }

    /// Whether to make a loadable object (`.hsaco`). By default it is a relocatable one.
    pub fn shared(mut self, is_shared: bool) -> Assembler {
        self.is_shared = is_shared;
        self
    }

    /// Adds a file that `.include` and `.incbin` may name. No file is ever read from disk.
    pub fn include(mut self, name: &str, contents: impl AsRef<[u8]>) -> Assembler {
        self.includes.push((name.into(), contents.as_ref().into()));
        self
    }

    /// Gives the bytes of an ELF file.
    pub fn assemble(&self, name: &str, source: impl AsRef<[u8]>) -> Result<Vec<u8>> {
        self.assemble_with_log(name, source, &mut String::new())
    }

    /// The same, and appends to `log` the warnings and what `.print` prints.
    pub fn assemble_with_log(&self, name: &str, source: impl AsRef<[u8]>, log: &mut String) -> Result<Vec<u8>> {
        if !(4..=6).contains(&self.options.version) {
            return Err(Error::argument(format!("code object version {} is not 4, 5 or 6", self.options.version)));
        }
        let mut include = |sources: &mut Sources, wanted: &str, _includer: &str| {
            let found = self.includes.iter().find(|(name, _)| name == wanted);
            let (_, contents) = found.ok_or_else(|| Diagnostic::new(format!("cannot find the file `{wanted}`")))?;
            sources.add(wanted, &contents[..]).map(drop)
        };
        with_sources(|sources| {
            sources.add(name, source.as_ref())?;
            let mut messages = Vec::new();
            let object = asm::assemble(sources, self.options, &mut include, &mut messages);
            log.extend(messages.iter().map(|message| match message {
                asm::Message::Warning(warning) => warning.render_warning(sources) + "\n",
                asm::Message::Print(text) => format!("{}\n", String::from_utf8_lossy(text)),
            }));
            let object = object?;
            if self.is_shared { object.link() } else { Ok(object.write()) }
        })
    }
}

impl Default for Assembler {
    fn default() -> Assembler {
        Assembler::new()
    }
}

/// Prints a relocatable or a loadable code object as source: its target, code, data, descriptors and metadata.
pub fn disassemble(object: &[u8]) -> Result<String> {
    with_sources(|_| CodeObject::read(object).map(|object| dis::disassemble(&object)))
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Target> {
        text.parse().map(Target).map_err(Error::argument)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}
