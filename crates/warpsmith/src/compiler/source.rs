//! The settings for CUDA, HIP and OpenCL source, and the step from it to IR.

use std::path::{Path, PathBuf};

use warpsmith_base::{SourceId, Sources};
use warpsmith_compiler::Clang;

use super::Compiler;
use crate::error::{Error, Result};
use crate::failure::Failure;
use crate::input::{Input, Language, SourceLanguage};
use crate::notice::Notice;

/// For [source](Input::source), which clang parses. No CUDA toolkit or ROCm is needed, but its headers are used if it is found.
///
/// ```no_run
/// use warpsmith::{Compiler, Emit, Input};
///
/// let source = Input::cuda("fill.cu", "__global__ void fill(int *out) { out[threadIdx.x] = VALUE; }");
/// let ptx = Compiler::new().define("VALUE=7").compile_to(Emit::Ptx, [source])?;
/// # Ok::<(), warpsmith::Error>(())
/// ```
impl Compiler {
    /// The clang to start. By default it is `clang`, or else the newest `clang-NN` on the search path.
    pub fn clang(mut self, program: impl Into<PathBuf>) -> Compiler {
        self.clang.program = Some(program.into());
        self
    }

    /// Adds a folder to look for headers in.
    pub fn include_folder(mut self, folder: impl Into<PathBuf>) -> Compiler {
        self.clang.include_folders.push(folder.into());
        self
    }

    /// Defines a macro, given as `NAME` or `NAME=VALUE`.
    pub fn define(mut self, definition: &str) -> Compiler {
        self.clang.definitions.push(definition.into());
        self
    }

    /// The version of C++, such as `c++20`, or of OpenCL C, such as `CL2.0`. The default is clang's.
    pub fn cpp_standard(mut self, standard: &str) -> Compiler {
        self.clang.standard = Some(standard.into());
        self
    }

    /// Whether source keeps to C's rule that memory is accessed only as the type that it holds. By default it is taken to.
    pub fn strict_aliasing(mut self, is_strict: bool) -> Compiler {
        self.clang.has_loose_aliasing = !is_strict;
        self
    }

    /// Adds the input itself, or if it is source the IR that clang makes of it.
    pub(crate) fn add_parsed(&self, sources: &mut Sources, input: Input) -> Result<SourceId, Failure> {
        let Language::Source(language, path) = input.language.clone() else { return Ok(input.add_to(sources)?) };
        let language = match language {
            SourceLanguage::Cuda => warpsmith_compiler::Language::Cuda,
            SourceLanguage::Hip => warpsmith_compiler::Language::Hip,
            SourceLanguage::OpenCl => warpsmith_compiler::Language::OpenCl,
        };
        if self.clang.definitions.iter().any(String::is_empty) {
            return Err(Error::argument("a macro's definition is empty").into());
        }
        let name = input.name().to_owned();
        let named = path.is_none().then(|| with_line_directive(&input));
        let original = input.add_to(sources)?;
        let source = named.map_or(Ok(original), |named| named.add_to(sources))?;
        let clang = Clang { has_libraries: !self.libraries.is_empty(), ..self.clang.clone() };
        let path = path.as_deref().unwrap_or(Path::new("-"));
        let mut headers = Vec::new();
        let parsed = clang.parse(language, sources.get(source), path, &self.options, &mut headers);
        sources.paths_read.extend(headers);
        self.listener.tell_of_files(sources)?;
        let parsed = parsed?;
        self.listener.tell(Notice::Warning(&parsed.warnings))?;
        let bitcode = sources.add(name, parsed.bitcode)?.id;
        sources.translations.push((bitcode, original));
        Ok(bitcode)
    }
}

/// Source in memory reaches clang on standard input, so its errors and line table have to be told the name.
fn with_line_directive(input: &Input) -> Input {
    let escaped: String = input.name().bytes().map(|byte| format!("\\{byte:03o}")).collect();
    let text = input.contents().strip_prefix("\u{feff}".as_bytes()).unwrap_or(input.contents());
    Input::new(input.name(), [format!("#line 1 \"{escaped}\"\n").as_bytes(), text].concat())
}
