//! From source to code objects.

use std::sync::Arc;

use warpsmith_amdgpu::asm;
use warpsmith_base::{Diagnostic, Sources};

use super::target::Target;
use crate::error::{Error, Result};
use crate::failure::with_sources;
use crate::input::Input;
use crate::notice::{Callback, Listener, Notice};

type Finder = dyn Fn(&str, &str) -> Result<Input> + Send + Sync;

/// Assembles the source that `llvm-mc` takes into a code object.
#[derive(Clone, Debug)]
#[must_use]
pub struct Assembler {
    options: asm::Options,
    is_shared: bool,
    includes: Vec<(String, Vec<u8>)>,
    finder: Callback<Finder>,
    listener: Listener,
}

impl Assembler {
    /// An assembler with the default of every setting.
    pub fn new() -> Assembler {
        let options = asm::Options { target: None, wave64: false, version: 6 };
        Assembler {
            options,
            is_shared: false,
            includes: Vec::new(),
            finder: Callback::default(),
            listener: Listener::default(),
        }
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

    /// Adds a file that `.include` and `.incbin` may name. The assembler itself reads no file from disk.
    pub fn include(mut self, name: &str, contents: impl AsRef<[u8]>) -> Assembler {
        self.includes.push((name.into(), contents.as_ref().into()));
        self
    }

    /// Supplies the files that [`include`](Assembler::include) has not. It gets the name that the directive gives, and the
    /// name of the file that holds the directive.
    pub fn on_include(mut self, finder: impl Fn(&str, &str) -> Result<Input> + Send + Sync + 'static) -> Assembler {
        self.finder = Callback::new(Arc::new(finder));
        self
    }

    /// Takes each warning, and what `.print` prints. An error from it is the assembler's. Without this they are dropped.
    pub fn on_notice(mut self, listener: impl Fn(Notice<'_>) -> Result<()> + Send + Sync + 'static) -> Assembler {
        self.listener = Callback::new(Arc::new(listener));
        self
    }

    /// Gives the bytes of an ELF file.
    pub fn assemble(&self, name: &str, source: impl AsRef<[u8]>) -> Result<Vec<u8>> {
        self.assemble_input(Input::new(name, source.as_ref()))
    }

    /// The same, with no copy of the source.
    pub fn assemble_input(&self, source: Input) -> Result<Vec<u8>> {
        self.assemble_and_tell(source, |_| ())
    }

    /// As [`assemble`](Assembler::assemble), and appends to `log` the warnings and what `.print` prints.
    pub fn assemble_with_log(&self, name: &str, source: impl AsRef<[u8]>, log: &mut String) -> Result<Vec<u8>> {
        self.assemble_and_tell(Input::new(name, source.as_ref()), |text| log.push_str(&String::from_utf8_lossy(text)))
    }

    fn assemble_and_tell(&self, source: Input, mut log: impl FnMut(&[u8])) -> Result<Vec<u8>> {
        if !(4..=6).contains(&self.options.version) {
            return Err(Error::argument(format!("code object version {} is not 4, 5 or 6", self.options.version)));
        }
        let mut include = |sources: &mut Sources, wanted: &str, includer: &str| {
            self.find(wanted, includer)?.add_to(sources).map(drop)
        };
        with_sources(|sources| {
            source.add_to(sources)?;
            let mut messages = Vec::new();
            let object = asm::assemble(sources, self.options, &mut include, &mut messages);
            for message in messages {
                match message {
                    asm::Message::Warning(warning) => {
                        let text = warning.render_warning(sources) + "\n";
                        log(text.as_bytes());
                        self.listener.tell(Notice::Warning(&text))?;
                    }
                    asm::Message::Print(mut text) => {
                        text.push(b'\n');
                        log(&text);
                        self.listener.tell(Notice::Print(&text))?;
                    }
                }
            }
            let object = object?;
            Ok(if self.is_shared { object.link()? } else { object.write() })
        })
    }

    /// The assembler puts the directive's place on the diagnostic.
    fn find(&self, wanted: &str, includer: &str) -> Result<Input, Diagnostic> {
        match (self.includes.iter().find(|(name, _)| name == wanted), &self.finder.0) {
            (Some((name, contents)), _) => Ok(Input::new(name, &contents[..])),
            (None, Some(finder)) => (finder.0)(wanted, includer)
                .map_err(|error| error.help().iter().fold(Diagnostic::new(error.message()), Diagnostic::with_help)),
            (None, None) => Err(Diagnostic::new(format!("cannot find the file `{wanted}`"))),
        }
    }
}

impl Default for Assembler {
    fn default() -> Assembler {
        Assembler::new()
    }
}
