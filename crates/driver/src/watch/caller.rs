//! Where in the program's own source a call or an access was made. Only a report looks that up.

use std::ffi::c_void;
use std::path::Path;

const MAX_FRAMES: usize = 40;
/// Of the folders and the files that are not the program's own: the system's headers, and CUDA's.
const FOREIGN_FOLDERS: [&str; 3] = ["/usr/include", "/usr/lib", "/rustc"];
const FOREIGN_FILES: [&str; 3] = ["cuda_runtime.h", "cuda_runtime_api.h", "cuda_device_runtime_api.h"];

/// Return addresses, from the innermost.
#[derive(Default, Debug)]
pub struct Caller(Vec<usize>);

impl Caller {
    pub fn here() -> Caller {
        let mut frames = Vec::with_capacity(MAX_FRAMES);
        backtrace::trace(|frame| {
            frames.push(frame.ip() as usize);
            frames.len() < MAX_FRAMES
        });
        Caller(frames)
    }

    /// For a signal's handler.
    pub fn interrupted_at(instruction: usize) -> Caller {
        let outer = Caller::here().0.into_iter().skip_while(|frame| *frame != instruction).skip(1);
        // A return address is looked up as the instruction before it.
        Caller([instruction + 1].into_iter().chain(outer).collect())
    }

    /// Such as "app.cu:12", if the program has a line table.
    pub fn place(&self) -> Option<String> {
        let mut place = None;
        for frame in &self.0 {
            backtrace::resolve(*frame as *mut c_void, |symbol| {
                let name = symbol.name().map(|name| name.to_string()).unwrap_or_default();
                if let (None, Some(file), Some(line @ 1..)) = (&place, symbol.filename(), symbol.lineno())
                    && is_programs_own(file, &name)
                {
                    place = Some(format!("{}:{line}", file.display()));
                }
            });
        }
        place
    }
}

fn is_programs_own(file: &Path, function: &str) -> bool {
    // A Rust program's own files are not told from those of our libraries, which the static runtime brings into it.
    let is_ours = file.extension().is_some_and(|extension| extension == "rs");
    let is_header = FOREIGN_FOLDERS.iter().any(|folder| file.starts_with(folder))
        || FOREIGN_FILES.iter().any(|name| file.ends_with(name));
    // The C library's line table names files that are not there.
    !is_ours && !is_header && !function.contains("__device_stub__") && file.exists()
}
