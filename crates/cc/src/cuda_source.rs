//! One file of CUDA source: clang's passes over it, one for each architecture and one for the host.

use std::path::{Path, PathBuf};
use std::process::Command;

use warpsmith_base::parallel_map;
use warpsmith_compiler::{Frontend, as_operand, hash_of};
use warpsmith_fatbin::Image;
use warpsmith_ptx::{Arch, Variant};

use crate::dependencies::Dependencies;
use crate::device_code::{Settings, Unit};
use crate::host_ir::{self, DeviceParts};
use crate::session::Build;
use crate::targets::Target;
use crate::{Result, relocatable};

/// nvcc preprocesses the device's side with the host's options too. Those that start so change what source means.
const FOR_BOTH_SIDES: [&str; 16] = [
    "-D",
    "-U",
    "-I",
    "-i",
    "-std=",
    "-fsigned-char",
    "-funsigned-char",
    "-fshort-",
    "-fpack-struct",
    "-fno-exceptions",
    "-fno-rtti",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-fconstexpr-",
    "-fms-extensions",
    "-Wno-",
];
/// Of those, the ones whose value may be the next word.
const WITH_VALUE: [&str; 7] = ["-D", "-U", "-I", "-include", "-isystem", "-iquote", "-idirafter"];
/// The first clang whose IR asks for the address of a thread-local variable at each use.
const OLDEST_CLANG: u32 = 16;

pub struct CudaSource<'a> {
    build: &'a Build<'a>,
    frontend: &'a Frontend,
    path: &'a Path,
    /// Differs between the compilations that one program may link, and is the same for the same one.
    module: String,
    targets: Vec<Target>,
    pub dependencies: Dependencies,
}

enum Pass {
    Host(Command),
    Device(Command, Target),
}

enum Product {
    HostIr(Vec<u8>),
    Device(Unit, Vec<Image>),
}

/// What the passes have made.
#[derive(Default)]
struct Products {
    host_ir: String,
    units: Vec<Unit>,
    images: Vec<Image>,
}

impl<'a> CudaSource<'a> {
    pub fn new(build: &'a Build<'a>, path: &'a Path) -> Result<CudaSource<'a>> {
        let frontend = build.frontend(path)?;
        if frontend.version < OLDEST_CLANG {
            let program = frontend.program.display();
            return Err(crate::failure(format!(
                "{program} is too old: whole programs need clang {OLDEST_CLANG} or later"
            )));
        }
        let options = build.options;
        let identity = (path.canonicalize().ok(), &options.output, &options.source_flags, &options.host_flags);
        let module = format!("__nv_{:016x}", hash_of(&identity));
        Ok(CudaSource {
            build,
            frontend,
            path,
            module,
            targets: build.targets(),
            dependencies: Dependencies::default(),
        })
    }

    /// As with nvcc, this is the device's side, for the newest architecture.
    pub fn preprocess(&mut self) -> Result<Vec<u8>> {
        let mut command = self.device_command(self.newest());
        self.build.run(command.arg("-E"))
    }

    /// Only finds what every pass would read.
    pub fn scan(&mut self) -> Result<()> {
        let mut commands = vec![self.host_command()];
        commands.extend(self.build.targets().iter().map(|target| self.device_command(target.arch)));
        commands.iter_mut().try_for_each(|command| self.build.run(command.arg("-E")).map(drop))
    }

    pub fn ptx(&mut self, arch: Arch) -> Result<Vec<u8>> {
        let command = self.device_command(arch);
        self.compile_device(command, arch).map(|(_, ptx)| ptx)
    }

    pub fn fatbin(&mut self) -> Result<Vec<u8>> {
        Ok(warpsmith_fatbin::write(&self.run_passes(false)?.images))
    }

    /// `None` means that a `main` was looked for, and there is none.
    pub fn object(&mut self) -> Result<Option<PathBuf>> {
        let Some(mut command) = self.host_back_end()? else { return Ok(None) };
        let object = self.build.scratch("o");
        self.build.run(command.args(["-c", "-o"]).arg(&object))?;
        Ok(Some(object))
    }

    /// C++ from which the host's compiler makes the same object. It holds only assembly.
    pub fn as_cpp(&mut self) -> Result<Vec<u8>> {
        let Some(mut command) = self.host_back_end()? else { return Ok(Vec::new()) };
        let assembly = self.build.run(command.args(["-S", "-fno-integrated-as", "-g0", "-o", "-"]))?;
        let quoted = |line: &[u8]| format!("\"{}\\n\"\n", line.escape_ascii());
        let lines: String = assembly.split(|&byte| byte == b'\n').map(quoted).collect();
        Ok(format!("__asm__(\n{lines}\".text\");\n").into_bytes())
    }

    /// Runs the passes, and gives a command that compiles the host's IR with the device code in it.
    fn host_back_end(&mut self) -> Result<Option<Command>> {
        let build = self.build;
        let products = self.run_passes(true)?;
        if build.options.looks_for_main && !host_ir::defines_main(&products.host_ir) {
            return Ok(None);
        }
        let fatbin = warpsmith_fatbin::write(&products.images);
        build.keep(self.path, "fatbin", &fatbin)?;
        let records = products.units.iter().flat_map(|unit| relocatable::record(&self.module, unit));
        let records = build.options.is_relocatable.then(|| build.scratch_with("device", records.collect::<Vec<_>>()));
        let records = records.transpose()?;
        let device = DeviceParts { fatbin: &fatbin, relocatable: records.as_deref().map(|file| (&*self.module, file)) };
        let ir = build.scratch_with("ll", host_ir::complete(&products.host_ir, &device))?;
        let mut command = Command::new(&self.frontend.program);
        self.add_host_flags(&mut command);
        command.arg("-w").arg(ir);
        Ok(Some(command))
    }

    fn run_passes(&mut self, has_host: bool) -> Result<Products> {
        let build = self.build;
        let mut passes = Vec::new();
        if has_host {
            if build.options.host_flags.iter().any(|flag| flag == "-fopenmp") {
                build.warn(&format!(
                    "OpenMP's pragmas are ignored in CUDA source, so {} has one thread",
                    self.path.display()
                ));
            }
            let mut command = self.host_command();
            command.args(["-S", "-emit-llvm", "-Xclang", "-fcuda-include-gpubinary", "-Xclang"]);
            command.arg(build.scratch_with("fatbin", host_ir::PLACEHOLDER)?);
            passes.push(Pass::Host(command));
        }
        for target in build.targets() {
            let mut command = self.device_command(target.arch);
            // Every pass would give the same warnings.
            command.args((!passes.is_empty()).then_some("-w"));
            passes.push(Pass::Device(command, target));
        }
        let mut products = Products::default();
        for product in parallel_map(build.threads(), passes, |pass| self.run_pass(pass)) {
            match product? {
                Product::HostIr(text) => products.host_ir = String::from_utf8_lossy(&text).into_owned(),
                Product::Device(unit, images) => {
                    products.units.push(unit);
                    products.images.extend(images);
                }
            }
        }
        Ok(products)
    }

    fn run_pass(&self, pass: Pass) -> Result<Product> {
        match pass {
            Pass::Host(mut command) => self.build.parse(&mut command).map(Product::HostIr),
            Pass::Device(command, target) => {
                let (unit, ptx) = self.compile_device(command, target.arch)?;
                Ok(Product::Device(
                    unit,
                    self.build.images(self.path, ptx, &target, self.build.options.is_relocatable)?,
                ))
            }
        }
    }

    fn compile_device(&self, mut command: Command, arch: Arch) -> Result<(Unit, Vec<u8>)> {
        let options = self.build.options;
        let bitcode = self.build.parse(command.args(["-c", "-emit-llvm"]))?;
        let unit = Unit { source: self.path.display().to_string(), arch, settings: Settings::of(options), bitcode };
        let ptx = self.build.ptx(&[&unit], arch, !options.is_relocatable && !options.keeps_device_functions)?;
        Ok((unit, ptx))
    }

    fn newest(&self) -> Arch {
        self.targets.last().map_or(Arch::DEFAULT, |target| target.arch)
    }

    fn device_command(&mut self, arch: Arch) -> Command {
        let options = self.build.options;
        let mut command = self.frontend.for_device(arch, Settings::of(options).flushes_subnormals);
        if options.has_fast_math {
            let prefix = if self.frontend.version < 18 { "cuda" } else { "gpu" };
            command.arg(format!("-f{prefix}-approx-transcendentals"));
        }
        let specific = [(Variant::Exact, "SPECIFIC"), (Variant::Family, "FAMILY_SPECIFIC")];
        for (_, name) in specific.iter().filter(|(variant, _)| arch.variant() >= *variant) {
            command.arg(format!("-D__CUDA_ARCH_{name}__={}0", arch.sm()));
        }
        self.add_common_flags(&mut command);
        let mut flags = options.host_flags.iter();
        while let Some(flag) = flags.next() {
            if FOR_BOTH_SIDES.iter().any(|start| flag.starts_with(start)) {
                command.arg(flag).args(WITH_VALUE.contains(&&**flag).then(|| flags.next()).flatten());
            }
        }
        command
    }

    fn host_command(&mut self) -> Command {
        let mut command = self.frontend.for_host(self.newest());
        self.add_common_flags(&mut command);
        self.add_host_flags(&mut command);
        command
    }

    fn add_host_flags(&self, command: &mut Command) {
        command.args(["-Qunused-arguments", "-Wno-ignored-optimization-argument"]);
        // With mangled names in the line tables, a report can tell a launch from the stub that it calls.
        command.arg("-fdebug-info-for-profiling").args(self.build.host_code_flags());
        // The program is linked by another compiler, which has neither clang's OpenMP library nor its optimiser.
        let is_usable = |flag: &&String| !["-fopenmp", "-flto", "-fno-fat-lto"].iter().any(|it| flag.starts_with(it));
        command.args(self.build.options.host_flags.iter().filter(is_usable));
    }

    fn add_common_flags(&mut self, command: &mut Command) {
        let Build { options, toolkit, version, .. } = self.build;
        toolkit.headers.add_to(command, &toolkit.own_headers());
        command.arg("-include").arg(toolkit.nvcc_macros()).arg("-idirafter").arg(toolkit.own_headers().join("spare"));
        command.args([
            format!("-DWARPSMITH_CUDA_MAJOR={}", version.major),
            format!("-DWARPSMITH_CUDA_MINOR={}", version.minor),
        ]);
        let implied = [options.is_relocatable.then_some("RDC"), options.debugs_device.then_some("DEBUG")];
        let announced = options.announced.iter().copied().chain(implied.into_iter().flatten());
        command.args(announced.map(|name| format!("-DWARPSMITH_{name}")));
        let mut numbers: Vec<_> = self.targets.iter().map(|target| format!("{}0", target.arch.sm())).collect();
        numbers.dedup();
        command.args(["-U__CUDA_ARCH_LIST__", &format!("-D__CUDA_ARCH_LIST__={}", numbers.join(","))]);
        command.arg(format!("-cuid={}", self.module));
        if options.is_relocatable {
            command.args(["-fgpu-rdc", "--no-offload-new-driver"]);
        }
        if options.has_stream_per_thread {
            // clang's driver passes this on only for HIP.
            command.args(["-Xclang", "-fgpu-default-stream=per-thread"]);
        }
        command.args(self.build.source_flags()).args(options.standard.iter().map(|name| format!("-std={name}")));
        self.dependencies.watch(self.build, command);
        command.args(["-o", "-"]).arg(as_operand(self.path));
    }
}
