//! The host's own compiler, linker and archiver.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use warpsmith_compiler::{as_operand, toolkit};

use crate::dependencies::Dependencies;
use crate::libraries::Library;
use crate::options::{Language, Runtime};
use crate::session::Build;
use crate::{Error, Result};

impl Build<'_> {
    /// That of `-ccbin`, else GCC as with nvcc, else clang.
    pub fn host_compiler(&self, language: Language) -> Command {
        let name = if language == Language::C { "gcc" } else { "g++" };
        match &self.options.host_compiler {
            Some(folder) if folder.is_dir() => Command::new(folder.join(name)),
            Some(program) => Command::new(program),
            None if toolkit::program_in(toolkit::paths_in("PATH"), name).is_some() => Command::new(name),
            None => self.frontend(Path::new("")).map_or_else(|_| Command::new(name), |it| Command::new(&it.program)),
        }
    }

    /// What every compiler of source is told.
    pub fn source_flags(&self) -> impl Iterator<Item = &str> {
        let options = self.options;
        let implied = [
            options.has_stream_per_thread.then_some("-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"),
            options.is_quiet.then_some("-w"),
        ];
        implied.into_iter().flatten().chain(options.source_flags.iter().map(String::as_str))
    }

    /// What other options imply for host code. The user's own flags follow these, and so win.
    pub fn host_code_flags(&self) -> impl Iterator<Item = &str> {
        let options = self.options;
        // The sanitizer finds the source of the host's side of a race in the line tables.
        let has_lines = options.sanitizes || options.has_line_tables || options.debugs_device;
        [has_lines.then_some("-g1"), options.is_shared.then_some("-fPIC")].into_iter().flatten()
    }

    /// A command for C or C++ source, which lacks only what to make of it.
    pub fn host_source(&self, source: &Path, language: Language, dependencies: &mut Dependencies) -> Command {
        let mut command = self.host_compiler(language);
        command.args([
            "-x",
            if language == Language::C { "c" } else { "c++" },
            "-D__NVCC__",
            "-D__CUDACC_VER_BUILD__=0",
        ]);
        command.arg(format!("-D__CUDACC_VER_MAJOR__={}", self.version.major));
        command.arg(format!("-D__CUDACC_VER_MINOR__={}", self.version.minor));
        command.args(self.source_flags()).args(self.host_code_flags()).args(&self.options.host_flags);
        let standard = self.options.standard.as_ref().filter(|_| language == Language::Cpp);
        command.args(standard.map(|name| format!("-std={name}")));
        self.toolkit.header_folders().iter().for_each(|folder| _ = command.arg("-isystem").arg(folder));
        dependencies.watch(self, &mut command);
        command.arg(as_operand(source));
        command
    }

    /// The option by which the linker finds our libraries.
    pub fn library_flag(&self) -> OsString {
        ["-L".as_ref(), self.toolkit.libraries().as_os_str()].into_iter().collect()
    }

    pub fn link(&self, files: &[PathBuf]) -> Result<PathBuf> {
        let options = self.options;
        let linked = self.scratch("out");
        let mut command = self.host_compiler(Language::Cpp);
        command.args(&options.host_flags).args(&options.link_flags).args(options.is_shared.then_some("-shared"));
        // As with nvcc, the order of archives does not matter.
        command.arg("-Wl,--start-group");
        options.linker_words.iter().for_each(|word| _ = command.args(["-Xlinker", word]));
        command.args(files.iter().map(|file| as_operand(file)));
        // Ours come first, so that a makefile which names the real toolkit's folder still gets a runtime that works.
        command.arg(self.library_flag());
        options.library_folders.iter().for_each(|folder| _ = command.arg("-L").arg(folder));
        command.args(options.libraries.iter().map(|name| format!("-l{name}")));
        if options.links_partly {
            command.args(["-Wl,--end-group", "-r", "-nostdlib"]);
        } else {
            // `-ccbin` may name a compiler of C, which adds neither of the last two.
            command.args(self.runtime_flags()?).args(["-Wl,--end-group", "-lstdc++", "-lm"]);
        }
        let printed = self.run(command.arg("-o").arg(&linked))?;
        self.caller.print(&printed).map(|()| linked)
    }

    fn runtime_flags(&self) -> Result<&'static [&'static str]> {
        let [shared, _] = Library::runtimes(self.version.major);
        let (library, flags): (_, &[_]) = match self.options.runtime {
            Runtime::None => return Ok(&[]),
            Runtime::Shared => (shared, &["-lcudadevrt", "-lcudart"]),
            // Each program and shared library keeps its copy of the runtime to itself, as with NVIDIA's.
            Runtime::Static => (
                Library::static_runtime(self.version.major),
                &[
                    "-lcudadevrt",
                    "-lcudart_static",
                    "-lrt",
                    "-lpthread",
                    "-ldl",
                    "-Wl,--exclude-libs,libcudart_static.a",
                ],
            ),
        };
        let is_there = self.toolkit.libraries().join(library.names[0]).is_file();
        if is_there { Ok(flags) } else { Err(Error::MissingLibrary(library.file)) }
    }

    pub fn archive(&self, objects: &[PathBuf]) -> Result<PathBuf> {
        let archive = self.scratch("a");
        let mut command = Command::new(self.options.archiver.as_deref().unwrap_or(Path::new("ar")));
        command.arg("qcs").args(&self.options.archiver_flags).arg(&archive);
        self.run(command.args(objects.iter().map(|object| as_operand(object)))).map(|_| archive)
    }
}
