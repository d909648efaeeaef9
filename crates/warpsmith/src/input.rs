//! What the library reads.

use std::fmt;
use std::path::{Path, PathBuf};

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
    Source(SourceLanguage, Option<PathBuf>),
}

/// A language that clang parses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SourceLanguage {
    /// For NVIDIA's GPUs.
    Cuda,
    /// For AMD's GPUs.
    Hip,
    /// OpenCL C, for AMD's GPUs.
    OpenCl,
}

impl SourceLanguage {
    /// By a file's extension: `.cu`, `.hip` or `.cl`.
    pub fn of_path(path: &Path) -> Option<SourceLanguage> {
        match path.extension()?.to_str()? {
            "cu" => Some(SourceLanguage::Cuda),
            "hip" => Some(SourceLanguage::Hip),
            "cl" => Some(SourceLanguage::OpenCl),
            _ => None,
        }
    }
}

impl Input {
    /// An input whose format is known from its contents: LLVM IR as text or bitcode, MLIR, PTX, or AMD code.
    pub fn new(name: impl Into<String>, contents: impl Into<Vec<u8>>) -> Input {
        Input { name: name.into(), contents: contents.into(), language: Language::KnownFromContents }
    }

    /// CUDA source. Compiling it starts [a clang](crate::Compiler::clang), which reads the headers that it includes.
    pub fn cuda(name: impl Into<String>, source: impl Into<Vec<u8>>) -> Input {
        Input::source(SourceLanguage::Cuda, name, source)
    }

    /// CUDA source that has just been read from `path`. clang reads it there again, and looks for headers beside it.
    pub fn cuda_from(path: impl Into<PathBuf>, source: impl Into<Vec<u8>>) -> Input {
        Input::source_from(SourceLanguage::Cuda, path, source)
    }

    /// As [`Input::cuda`], in any language.
    pub fn source(language: SourceLanguage, name: impl Into<String>, source: impl Into<Vec<u8>>) -> Input {
        Input { language: Language::Source(language, None), ..Input::new(name, source) }
    }

    /// As [`Input::cuda_from`], in any language.
    pub fn source_from(language: SourceLanguage, path: impl Into<PathBuf>, source: impl Into<Vec<u8>>) -> Input {
        let path = path.into();
        let name = path.display().to_string();
        Input { language: Language::Source(language, Some(path)), ..Input::new(name, source) }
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
