//! Our C libraries: where they are, and the names by which programs ask for them.

use std::path::PathBuf;

use warpsmith_base::{Diagnostic, Result};
use warpsmith_compiler::cache_folder;

use crate::cache::Contents;

/// Where Warpsmith's own files are.
#[derive(Clone)]
pub struct Installation {
    /// The `warpsmith` program.
    pub program: PathBuf,
    /// The folder of the C libraries.
    pub libraries: PathBuf,
}

/// One of our libraries.
pub struct Library {
    /// Its name in an installation.
    pub file: &'static str,
    /// The names that programs and linkers ask for.
    pub names: &'static [&'static str],
}

impl Library {
    pub const DRIVER: Library = Library { file: "libwarpsmith_cuda.so", names: &["libcuda.so.1", "libcuda.so"] };
    pub const NVVM: Library = Library { file: "libwarpsmith_nvvm.so", names: &["libnvvm.so.4", "libnvvm.so"] };
    pub const MLIR_RUNTIME: Library =
        Library { file: "libwarpsmith_mlir_runtime.so", names: &["libmlir_cuda_runtime.so"] };

    /// The shared runtime for a major version of the headers, which `-lcudart` finds, and then the other one.
    pub fn runtimes(major: u32) -> [Library; 2] {
        let for_12 = |names| Library { file: "libwarpsmith_cudart.so", names };
        let for_13 = |names| Library { file: "libwarpsmith_cudart13.so", names };
        match major {
            ..=12 => [for_12(&["libcudart.so", "libcudart.so.12"]), for_13(&["libcudart.so.13"])],
            _ => [for_13(&["libcudart.so", "libcudart.so.13"]), for_12(&["libcudart.so.12"])],
        }
    }

    pub(crate) fn static_runtime(major: u32) -> Library {
        let file = if major <= 12 { "libwarpsmith_cudart.a" } else { "libwarpsmith_cudart13.a" };
        Library { file, names: &["libcudart_static.a"] }
    }
}

impl Installation {
    /// A folder for the loader, in which these libraries have their own names and those that programs ask for.
    pub fn links_to(&self, libraries: &[Library]) -> Result<PathBuf> {
        let mut contents = Contents::default();
        for library in libraries {
            let file = self.libraries.join(library.file);
            [&library.file].into_iter().chain(library.names).for_each(|name| contents.link(name, &file));
        }
        let folder = cache_folder("exec", &contents)?;
        if folder.to_string_lossy().contains([':', ';']) {
            let path = folder.display();
            return Err(Diagnostic::new(format!("the loader cannot take a path with `:` or `;`: {path}")));
        }
        contents.provide(&folder).map(|()| folder)
    }
}
