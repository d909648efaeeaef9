//! What a command line builds, from which inputs, and under which names.

use std::fs;
use std::path::{Path, PathBuf};

use warpsmith_ptx::Arch;

use crate::cuda_source::CudaSource;
use crate::dependencies::Dependencies;
use crate::options::{self, Language, Options, Phase, Question};
use crate::session::{Build, as_typed, renamed};
use crate::targets::{self, Target};
use crate::{Caller, Error, Result, cannot, failure};

pub enum Outcome {
    Done,
    /// `-run` asks for this program to be started, with these arguments.
    Run(PathBuf, Vec<String>),
    /// The source of [`Options::for_one_program`] has no `main`.
    NoMain,
}

pub fn build(options: &Options, caller: &dyn Caller) -> Result<Outcome> {
    if let Some(Question::Help) = options.question {
        return caller.print(options::help().as_bytes()).map(|()| Outcome::Done);
    }
    let build = Build::new(options, caller)?;
    if let Some(question) = options.question {
        return caller.print(build.answer(question).as_bytes()).map(|()| Outcome::Done);
    }
    build.trace_layout();
    build.check_inputs()?;
    match options.phase {
        Phase::Preprocess | Phase::Dependencies => build.print_texts().map(|()| Outcome::Done),
        Phase::Ptx | Phase::Cpp | Phase::Cubin | Phase::Fatbin | Phase::Object => {
            build.compile_each().map(|()| Outcome::Done)
        }
        Phase::DeviceLink | Phase::Archive | Phase::Link | Phase::Run => build.combine(),
    }
}

impl Build<'_> {
    fn answer(&self, question: Question) -> String {
        if let Question::Gpus(prefix) = question {
            return targets::every_gpu(self.version.oldest_gpu())
                .map(|gpu| format!("{prefix}_{}\n", gpu.sm()))
                .collect();
        }
        // Build systems know nvcc by the first line, and take the toolkit's version from the second.
        let release = format!("{}.{}", self.version.major, self.version.minor);
        format!(
            "nvcc: NVIDIA (R) Cuda compiler driver stand-in, from Warpsmith {}\n\
             Cuda compilation tools, release {release}, V{release}.0\n",
            env!("CARGO_PKG_VERSION")
        )
    }

    /// CMake finds the toolkit from these lines.
    fn trace_layout(&self) {
        let root = &self.toolkit.root;
        self.trace(&format!("_HERE_={}", self.toolkit.programs().display()));
        self.trace(&format!("TOP={}", root.display()));
        self.trace(&format!("NVVMIR_LIBRARY_DIR={}", root.join("nvvm/libdevice").display()));
        self.trace(&format!("PATH={}", std::env::var_os("PATH").unwrap_or_default().display()));
        let folders = self.toolkit.header_folders();
        self.trace(&format!("INCLUDES={}", as_typed(folders.iter().map(|folder| format!("-I{}", folder.display())))));
        self.trace(&format!("LIBRARIES={}", as_typed([self.library_flag()])));
    }

    fn check_inputs(&self) -> Result<()> {
        let options = self.options;
        // A device link may find all of its code through `-l`.
        if options.inputs.is_empty() && (options.libraries.is_empty() || options.phase < Phase::DeviceLink) {
            return Err(Error::Usage("there are no input files".into()));
        }
        for input in &options.inputs {
            let name = input.display();
            match options.language_of(input) {
                None if !options::is_for_linker(input) => {
                    return Err(failure(format!(
                        "the name of {name} does not tell its language; `-x cu` makes it CUDA source"
                    )));
                }
                Some(Language::Ptx) if !matches!(options.phase, Phase::Cubin | Phase::Fatbin) => {
                    return Err(failure(format!("{name} is PTX, which only `-cubin` and `-fatbin` take")));
                }
                Some(Language::C | Language::Cpp) if (Phase::Ptx..Phase::Object).contains(&options.phase) => {
                    return Err(failure(format!("{name} has no device code; `-x cu` makes it CUDA source")));
                }
                _ if options.is_dry_run => {}
                _ => _ = input.metadata().map_err(cannot("read", input))?,
            }
        }
        if options.phase == Phase::Cpp && options.is_relocatable {
            return Err(Error::Usage("`-cuda` does not go with relocatable device code".into()));
        }
        let has_output_for_each = (Phase::Ptx..=Phase::Object).contains(&options.phase);
        if has_output_for_each && options.output.is_some() && self.sources().count() > 1 {
            return Err(Error::Usage("`-o` names one file, and each source needs its own".into()));
        }
        options.output.iter().try_for_each(|output| self.refuse_to_overwrite(output))
    }

    fn sources(&self) -> impl Iterator<Item = (&Path, Language)> {
        self.options.inputs.iter().filter_map(|input| Some((&**input, self.options.language_of(input)?)))
    }

    fn in_output_folder(&self, name: impl AsRef<Path>) -> PathBuf {
        self.options.output_folder.as_deref().unwrap_or(Path::new("")).join(name)
    }

    fn output_or(&self, default: impl AsRef<Path>) -> PathBuf {
        self.options.output.clone().unwrap_or_else(|| self.in_output_folder(default))
    }

    /// For `-E` and `-M`.
    fn print_texts(&self) -> Result<()> {
        let options = self.options;
        let wants_rules = options.phase == Phase::Dependencies;
        let mut texts = Vec::new();
        for (path, language) in self.sources() {
            let mut dependencies = Dependencies::default();
            let text = if language == Language::Cuda {
                let mut source = CudaSource::new(self, path)?;
                let text = if wants_rules { source.scan().map(|()| Vec::new()) } else { source.preprocess() };
                dependencies = source.dependencies;
                text?
            } else {
                self.run(self.host_source(path, language, &mut dependencies).arg("-E"))?
            };
            let object = self.in_output_folder(renamed(path, "o"));
            if wants_rules {
                texts.extend(dependencies.rule(self, &object));
            } else {
                texts.extend(text);
                self.write_rule(&dependencies, options.output.as_ref().unwrap_or(&object))?;
            }
        }
        let output = options.rules.file.as_ref().filter(|_| wants_rules).or(options.output.as_ref());
        self.deliver(output.map(PathBuf::as_path), &texts)
    }

    fn write_rule(&self, dependencies: &Dependencies, output: &Path) -> Result<()> {
        let rules = &self.options.rules;
        if !rules.with_compile {
            return Ok(());
        }
        let file = rules.file.clone().unwrap_or_else(|| output.with_extension("d"));
        self.deliver(Some(&file), &dependencies.rule(self, output))
    }

    fn compile_each(&self) -> Result<()> {
        for (path, language) in self.sources() {
            let ending = match self.options.phase {
                Phase::Ptx => "ptx",
                Phase::Cpp => "cu.cpp.ii",
                Phase::Cubin => "cubin",
                Phase::Fatbin => "fatbin",
                _ => "o",
            };
            let output = self.output_or(renamed(path, ending));
            if self.options.phase == Phase::Object {
                self.object(path, language, &output)?.iter().try_for_each(|made| self.deliver_file(&output, made))?;
            } else {
                self.deliver(Some(&output), &self.device_file(path, language, &output)?)?;
            }
        }
        Ok(())
    }

    /// For `-ptx`, `-cuda`, `-cubin` and `-fatbin`.
    fn device_file(&self, path: &Path, language: Language, output: &Path) -> Result<Vec<u8>> {
        let Options { phase, is_relocatable, is_for_cpu, .. } = *self.options;
        // PyCUDA loads what `-cubin` writes. The CPU needs PTX, and a driver takes a fatbin wherever it takes a cubin.
        let phase = if phase == Phase::Cubin && is_for_cpu { Phase::Fatbin } else { phase };
        if language == Language::Ptx {
            let ptx = fs::read(path).map_err(cannot("read", path))?;
            if phase == Phase::Cubin {
                return Ok(self.cubin(&ptx, self.only_target()?.1, is_relocatable)?);
            }
            let images = |target: &Target| self.images(path, ptx.clone(), target, is_relocatable);
            let images = self.targets().iter().map(images).collect::<Result<Vec<_>>>()?;
            return Ok(warpsmith_fatbin::write(&images.into_iter().flatten().collect::<Vec<_>>()));
        }
        let mut source = CudaSource::new(self, path)?;
        let made = if phase == Phase::Fatbin {
            source.fatbin()?
        } else if phase == Phase::Cpp {
            source.as_cpp()?
        } else {
            let (arch, gpu) = self.only_target()?;
            let ptx = source.ptx(arch)?;
            if phase == Phase::Cubin { self.cubin(&ptx, gpu, is_relocatable)? } else { ptx }
        };
        self.write_rule(&source.dependencies, output).map(|()| made)
    }

    /// The architecture of the PTX, and the GPU of the cubin.
    fn only_target(&self) -> Result<(Arch, Arch)> {
        match &self.targets()[..] {
            [Target { arch, cubins }] if cubins.len() <= 1 || self.options.phase == Phase::Ptx => {
                Ok((*arch, cubins.first().copied().unwrap_or(*arch)))
            }
            _ => Err(Error::Usage("`-ptx` and `-cubin` are for one GPU, and several are named".into())),
        }
    }

    /// `output` is what its rule for `make` is about. `None` is as for [`CudaSource::object`].
    fn object(&self, path: &Path, language: Language, output: &Path) -> Result<Option<PathBuf>> {
        if language == Language::Cuda {
            let mut source = CudaSource::new(self, path)?;
            let object = source.object()?;
            return self.write_rule(&source.dependencies, output).map(|()| object);
        }
        let mut dependencies = Dependencies::default();
        let object = self.scratch("o");
        self.run(self.host_source(path, language, &mut dependencies).args(["-c", "-o"]).arg(&object))?;
        self.write_rule(&dependencies, output).map(|()| Some(object))
    }

    /// Makes one file of all the inputs.
    fn combine(&self) -> Result<Outcome> {
        let options = self.options;
        let output = self.output_or(match options.phase {
            Phase::DeviceLink => "a_dlink.o",
            Phase::Archive => "a.a",
            _ => "a.out",
        });
        let mut files = Vec::new();
        for input in &options.inputs {
            let language = options.language_of(input);
            match language.map(|language| self.object(input, language, &output)).transpose()? {
                Some(Some(object)) => files.push(object),
                Some(None) => return Ok(Outcome::NoMain),
                None => files.push(input.clone()),
            }
        }
        let made = match options.phase {
            Phase::DeviceLink => self.device_link(&self.unlinked_modules(&files)?)?,
            Phase::Archive => self.archive(&files)?,
            _ => {
                let modules = if options.skips_device_link { Vec::new() } else { self.unlinked_modules(&files)? };
                if !modules.is_empty() {
                    files.push(self.device_link(&modules)?);
                }
                self.link(&files)?
            }
        };
        self.deliver_file(&output, &made)?;
        let runs = options.phase == Phase::Run && !options.is_dry_run;
        Ok(if runs { Outcome::Run(Path::new(".").join(output), options.run_arguments.clone()) } else { Outcome::Done })
    }
}
