//! What the library reads.

use std::fmt;
use std::path::PathBuf;

use warpsmith_base::{SourceId, Sources};

/// The contents of a file, and the name that errors call it by.
#[derive(Clone)]
pub struct Input {
    name: String,
    contents: Vec<u8>,
    pub(crate) language: Language,
}

#[derive(Clone)]
pub(crate) enum Language {
    KnownFromContents,
    /// With the file that it came from, if there is one.
    Cuda(Option<PathBuf>),
}

impl Input {
    /// An input whose format is known from its contents: LLVM IR as text or bitcode, MLIR, PTX, or AMD code.
    pub fn new(name: impl Into<String>, contents: impl Into<Vec<u8>>) -> Input {
        Input { name: name.into(), contents: contents.into(), language: Language::KnownFromContents }
    }

    /// CUDA source. Compiling it starts [a clang](crate::Compiler::clang), which reads the headers that it includes.
    pub fn cuda(name: impl Into<String>, source: impl Into<Vec<u8>>) -> Input {
        Input { language: Language::Cuda(None), ..Input::new(name, source) }
    }

    /// CUDA source that has just been read from `path`. clang reads it there again, and looks for headers beside it.
    pub fn cuda_from(path: impl Into<PathBuf>, source: impl Into<Vec<u8>>) -> Input {
        let path = path.into();
        let name = path.display().to_string();
        Input { language: Language::Cuda(Some(path)), ..Input::new(name, source) }
    }

    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its bytes.
    pub fn contents(&self) -> &[u8] {
        &self.contents
    }

    pub(crate) fn add_to(self, sources: &mut Sources) -> warpsmith_base::Result<SourceId> {
        Ok(sources.add(self.name, self.contents)?.id)
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("name", &self.name).finish_non_exhaustive()
    }
}
