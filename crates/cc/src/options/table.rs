//! Each of nvcc's options, and what becomes of it.

use Action::{Files, Flag, Ignored, IgnoredValue, List, Refused, Value, Words};

use super::{Language, Options, Phase, Question, Runtime};

pub struct Spec {
    /// What follows `--`.
    pub long: &'static str,
    /// What follows `-`.
    pub short: &'static str,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Action {
    Flag(fn(&mut Options)),
    /// `None` refuses the value.
    Value(fn(&mut Options, &str) -> Option<()>),
    /// Takes each item of a list with commas.
    List(fn(&mut Options, String)),
    /// A list of words for another tool.
    Words(fn(&mut Options) -> &mut Vec<String>),
    /// A list of files of options.
    Files,
    Ignored,
    IgnoredValue,
    /// With the reason.
    Refused(&'static str),
}

/// The options whose value may follow with nothing between.
pub const JOINED: [&str; 8] = ["isystem", "D", "U", "I", "L", "l", "O", "t"];

#[rustfmt::skip]
pub const OPTIONS: &[Spec] = &[
    // How far to go.
    option("preprocess", "E", Flag(|it| it.stop_at(Phase::Preprocess))),
    option("generate-dependencies", "M", Flag(|it| it.stop_at(Phase::Dependencies))),
    option("ptx", "ptx", Flag(|it| it.stop_at(Phase::Ptx))),
    option("cuda", "cuda", Flag(|it| it.stop_at(Phase::Cpp))),
    option("cubin", "cubin", Flag(|it| it.stop_at(Phase::Cubin))),
    option("fatbin", "fatbin", Flag(|it| it.stop_at(Phase::Fatbin))),
    option("compile", "c", Flag(|it| it.stop_at(Phase::Object))),
    option("device-link", "dlink", Flag(|it| it.stop_at(Phase::DeviceLink))),
    option("lib", "lib", Flag(|it| it.stop_at(Phase::Archive))),
    option("link", "link", Flag(|it| it.stop_at(Phase::Link))),
    option("run", "run", Flag(|it| it.stop_at(Phase::Run))),
    option("device-c", "dc", Flag(|it| it.compile(true))),
    option("device-w", "dw", Flag(|it| it.compile(false))),
    option("shared", "shared", Flag(|it| it.is_shared = true)),
    option("relocatable-link", "r", Flag(|it| it.links_partly = true)),
    option("no-device-link", "nodlink", Flag(|it| it.skips_device_link = true)),
    option("help", "h", Flag(|it| it.question = Some(Question::Help))),
    option("version", "V", Flag(|it| it.question = Some(Question::Version))),
    option("list-gpu-code", "code-ls", Flag(|it| it.question = Some(Question::Gpus("sm")))),
    option("list-gpu-arch", "arch-ls", Flag(|it| it.question = Some(Question::Gpus("compute")))),
    // Rules for make.
    option("generate-nonsystem-dependencies", "MM", Flag(|it| it.own_rules().stop_at(Phase::Dependencies))),
    option("generate-dependencies-with-compile", "MD", Flag(|it| it.rules.with_compile = true)),
    option("generate-nonsystem-dependencies-with-compile", "MMD", Flag(|it| it.own_rules().rules.with_compile = true)),
    option("generate-dependency-targets", "MP", Flag(|it| it.rules.has_phony_targets = true)),
    option("dependency-output", "MF", Value(|it, value| set(&mut it.rules.file, value))),
    option("dependency-target-name", "MT", Value(|it, value| set(&mut it.rules.target, value))),
    // Files and tools.
    option("output-file", "o", Value(|it, value| set(&mut it.output, value))),
    option("output-directory", "odir", Value(|it, value| set(&mut it.output_folder, value))),
    option("compiler-bindir", "ccbin", Value(|it, value| set(&mut it.host_compiler, value))),
    option("archiver-binary", "arbin", Value(|it, value| set(&mut it.archiver, value))),
    option("keep-dir", "keep-dir", Value(|it, value| set(&mut it.keep_folder, value))),
    option("x", "x", Value(|it, value| choose(&mut it.language, value, LANGUAGES))),
    option("cudart", "cudart", Value(|it, value| choose(&mut it.runtime, value, RUNTIMES))),
    option("library", "l", List(|it, item| it.libraries.push(item))),
    option("library-path", "L", List(|it, item| it.library_folders.push(item.into()))),
    option("options-file", "optf", Files),
    option("compiler-options", "Xcompiler", Words(|it| &mut it.host_flags)),
    option("archive-options", "Xarchive", Words(|it| &mut it.archiver_flags)),
    option("ptxas-options", "Xptxas", Words(|it| &mut it.ptxas_flags)),
    option("run-args", "run-args", Words(|it| &mut it.run_arguments)),
    option("linker-options", "Xlinker", Words(|it| &mut it.linker_words)),
    option("forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler", Flag(|it| it.forwards_to_compiler = true)),
    option("forward-unknown-to-host-linker", "forward-unknown-to-host-linker", Flag(|it| it.forwards_to_linker = true)),
    option("forward-unknown-opts", "forward-unknown-opts", Flag(|it| it.forwards_to_compiler = true)),
    option("verbose", "v", Flag(|it| it.is_verbose = true)),
    option("verbose2", "v2", Flag(|it| it.is_verbose = true)),
    option("dryrun", "dryrun", Flag(|it| it.is_dry_run = true)),
    option("keep", "keep", Flag(|it| it.keeps_files = true)),
    option("save-temps", "save-temps", Flag(|it| it.keeps_files = true)),
    option("threads", "t", Value(|it, value| set(&mut it.threads, value.parse::<usize>().ok()?))),
    option("split-compile", "split-compile", Value(|it, value| set(&mut it.assembler_threads, value.parse::<usize>().ok()?))),
    // Source.
    option("define-macro", "D", List(|it, item| it.source_flags.push(format!("-D{item}")))),
    option("undefine-macro", "U", List(|it, item| it.source_flags.push(format!("-U{item}")))),
    option("include-path", "I", List(|it, item| it.source_flags.extend(["-I".into(), item]))),
    option("system-include", "isystem", List(|it, item| it.source_flags.extend(["-isystem".into(), item]))),
    option("pre-include", "include", List(|it, item| it.source_flags.extend(["-include".into(), item]))),
    option("std", "std", Value(|it, value| set(&mut it.standard, value))),
    option("ftemplate-depth", "ftemplate-depth", Value(|it, value| add(&mut it.source_flags, "-ftemplate-depth=", value))),
    option("ftemplate-backtrace-limit", "ftemplate-backtrace-limit", Value(|it, value| add(&mut it.source_flags, "-ftemplate-backtrace-limit=", value))),
    option("no-exceptions", "noeh", Flag(|it| it.source_flags.push("-fno-exceptions".into()))),
    option("extended-lambda", "extended-lambda", Flag(|it| it.announced.push("EXTENDED_LAMBDA"))),
    option("expt-extended-lambda", "expt-extended-lambda", Flag(|it| it.announced.push("EXTENDED_LAMBDA"))),
    option("expt-relaxed-constexpr", "expt-relaxed-constexpr", Flag(|it| it.announced.push("RELAXED_CONSTEXPR"))),
    option("default-stream", "default-stream", Value(|it, value| choose(&mut it.has_stream_per_thread, value, STREAMS))),
    option("disable-warnings", "w", Flag(|it| it.is_quiet = true)),
    option("Wreorder", "Wreorder", Flag(|it| it.source_flags.push("-Wreorder".into()))),
    option("Wconversion", "Wconversion", Flag(|it| it.source_flags.push("-Wconversion".into()))),
    option("Wno-deprecated-declarations", "Wno-deprecated-declarations", Flag(|it| it.source_flags.push("-Wno-deprecated-declarations".into()))),
    option("Werror", "Werror", Value(make_errors)),
    // Host code.
    option("optimize", "O", Value(|it, value| add(&mut it.host_flags, "-O", value))),
    option("debug", "g", Flag(|it| it.host_flags.push("-g".into()))),
    option("profile", "pg", Flag(|it| it.host_flags.push("-pg".into()))),
    option("stdlib", "stdlib", Value(|_, value| (value == "libstdc++").then_some(()))),
    option("machine", "m", Value(|_, value| (value == "64").then_some(()))),
    // Device code.
    option("gpu-architecture", "arch", Value(|it, value| set(&mut it.arch, value))),
    option("gpu-code", "code", List(|it, item| it.codes.push(item))),
    option("generate-code", "gencode", Value(|it, value| add(&mut it.gencodes, "", value))),
    option("relocatable-device-code", "rdc", Value(|it, value| choose(&mut it.is_relocatable, value, TRUTHS))),
    option("keep-device-functions", "keep-device-functions", Flag(|it| it.keeps_device_functions = true)),
    option("use_fast_math", "use_fast_math", Flag(|it| it.has_fast_math = true)),
    option("ftz", "ftz", Value(|it, value| set(&mut it.flushes_subnormals, value.parse::<bool>().ok()?))),
    option("prec-div", "prec-div", Value(|it, value| set(&mut it.arithmetic.precise_division, value.parse::<bool>().ok()?))),
    option("prec-sqrt", "prec-sqrt", Value(|it, value| set(&mut it.arithmetic.precise_sqrt, value.parse::<bool>().ok()?))),
    option("fmad", "fmad", Value(|it, value| set(&mut it.arithmetic.contract, value.parse::<bool>().ok()?))),
    option("device-debug", "G", Flag(|it| it.debugs_device = true)),
    option("generate-line-info", "lineinfo", Flag(|it| it.has_line_tables = true)),
    option("fdevice-sanitize", "fdevice-sanitize", Value(|it, value| choose(&mut it.sanitizes, value, &[("memcheck", true)]))),
    option("maxrregcount", "maxrregcount", Value(|it, value| add(&mut it.ptxas_flags, "--maxrregcount=", value))),
    option("resource-usage", "res-usage", Flag(|it| it.ptxas_flags.push("--verbose".into()))),
    // These change only how fast the build or its code is, or what is said, or they ask for what is so anyway.
    option("m64", "m64", Ignored),
    option("objdir-as-tempdir", "objtemp", Ignored),
    option("allow-unsupported-compiler", "allow-unsupported-compiler", Ignored),
    option("use-local-env", "use-local-env", Ignored),
    option("force-cl-env-setup", "force-cl-env-setup", Ignored),
    option("dlink-time-opt", "dlto", Ignored),
    option("lto", "lto", Ignored),
    option("gen-opt-lto", "gen-opt-lto", Ignored),
    option("no-host-device-initializer-list", "nohdinitlist", Ignored),
    option("no-host-device-move-forward", "nohdmoveforward", Ignored),
    option("dont-use-profile", "noprof", Ignored),
    option("no-align-double", "no-align-double", Ignored),
    option("extra-device-vectorization", "extra-device-vectorization", Ignored),
    option("prune", "prune", Ignored),
    option("source-in-ptx", "src-in-ptx", Ignored),
    option("restrict", "restrict", Ignored),
    option("Wdefault-stream-launch", "Wdefault-stream-launch", Ignored),
    option("Wmissing-launch-bounds", "Wmissing-launch-bounds", Ignored),
    option("Wext-lambda-captures-this", "Wext-lambda-captures-this", Ignored),
    option("Wno-deprecated-gpu-targets", "Wno-deprecated-gpu-targets", Ignored),
    option("extensible-whole-program", "ewp", Ignored),
    option("no-compress", "no-compress", Ignored),
    option("display-error-number", "err-no", Ignored),
    option("no-display-error-number", "no-err-no", Ignored),
    option("augment-host-linker-script", "aug-hls", Ignored),
    option("relocatable-ptx", "reloc-ptx", Ignored),
    option("concat", "concat", Ignored),
    option("jobserver", "jobserver", Ignored),
    option("skip-ptx-semantics-check", "skip-ptx-semantics-check", Ignored),
    option("utf-8", "utf-8", Ignored),
    option("simt-only", "simt-only", Ignored),
    option("fdevice-syntax-only", "fdevice-syntax-only", Ignored),
    option("cudadevrt", "cudadevrt", IgnoredValue),
    option("target-directory", "target-dir", IgnoredValue),
    option("optimization-info", "opt-info", IgnoredValue),
    option("Ofast-compile", "Ofc", IgnoredValue),
    option("dopt", "dopt", IgnoredValue),
    option("nvlink-options", "Xnvlink", IgnoredValue),
    option("nvprune-options", "Xnvprune", IgnoredValue),
    option("fatbin-options", "Xfatbin", IgnoredValue),
    option("cudafe-options", "Xcudafe", IgnoredValue),
    option("cicc-options", "Xcicc", IgnoredValue),
    option("static-global-template-stub", "static-global-template-stub", IgnoredValue),
    option("device-entity-has-hidden-visibility", "device-entity-has-hidden-visibility", IgnoredValue),
    option("fmax-errors", "fmax-errors", IgnoredValue),
    option("split-compile-extended", "split-compile-extended", IgnoredValue),
    option("fdevice-time-trace", "fdevice-time-trace", IgnoredValue),
    option("fdevice-time-trace-granularity", "fdevice-time-trace-granularity", IgnoredValue),
    option("time", "time", IgnoredValue),
    option("input-drive-prefix", "idp", IgnoredValue),
    option("dependency-drive-prefix", "ddp", IgnoredValue),
    option("drive-prefix", "dp", IgnoredValue),
    option("entries", "e", IgnoredValue),
    option("diag-error", "diag-error", IgnoredValue),
    option("diag-suppress", "diag-suppress", IgnoredValue),
    option("diag-warn", "diag-warn", IgnoredValue),
    option("brief-diagnostics", "brief-diag", IgnoredValue),
    option("jump-table-density", "jtd", IgnoredValue),
    option("device-stack-protector", "device-stack-protector", IgnoredValue),
    option("compress-mode", "compress-mode", IgnoredValue),
    option("frandom-seed", "frandom-seed", IgnoredValue),
    // What cannot be done.
    option("optix-ir", "optix-ir", Refused("it needs NVIDIA's own compiler")),
    option("ltoir", "ltoir", Refused("it needs NVIDIA's own compiler")),
    option("apply-controls", "apply-controls", Refused("it needs NVIDIA's own compiler")),
    option("compile-as-tools-patch", "astoolspatch", Refused("it needs NVIDIA's own compiler")),
    option("safety-compatibility", "safety-compat", Refused("it needs NVIDIA's own compiler")),
    option("enable-tile", "enable-tile", Refused("tile code cannot be compiled")),
    option("tile-preview", "tile-preview", Refused("tile code cannot be compiled")),
    option("tile-only", "tile-only", Refused("tile code cannot be compiled")),
    option("tilebc", "tilebc", Refused("tile code cannot be compiled")),
    option("tilecubin", "tilecubin", Refused("tile code cannot be compiled")),
    option("tilefatbin", "tilefatbin", Refused("tile code cannot be compiled")),
    option("tileiras-options", "Xtileiras", Refused("tile code cannot be compiled")),
    option("libdevice-directory", "ldir", Refused("libdevice is that of the toolkit, which CUDA_PATH names")),
    option("clean-targets", "clean", Refused("remove the files by name")),
    option("qpp-config", "qpp-config", Refused("it is for QNX")),
    option("host-linker-script", "hls", Refused("no linker script is written")),
];

type Choices<T> = &'static [(&'static str, T)];

const TRUTHS: Choices<bool> = &[("true", true), ("false", false)];
const STREAMS: Choices<bool> = &[("legacy", false), ("null", false), ("per-thread", true)];
const RUNTIMES: Choices<Runtime> = &[("static", Runtime::Static), ("shared", Runtime::Shared), ("none", Runtime::None)];
const LANGUAGES: Choices<Option<Language>> =
    &[("c", Some(Language::C)), ("c++", Some(Language::Cpp)), ("cu", Some(Language::Cuda))];

/// What `-Werror` takes, with the option for a compiler where one has that warning.
const KINDS_OF_ERROR: Choices<Option<&str>> = &[
    ("all-warnings", Some("-Werror")),
    ("reorder", Some("-Werror=reorder")),
    ("deprecated-declarations", Some("-Werror=deprecated-declarations")),
    ("cross-execution-space-call", None),
    ("default-stream-launch", None),
    ("missing-launch-bounds", None),
    ("ext-lambda-captures-this", None),
];

const fn option(long: &'static str, short: &'static str, action: Action) -> Spec {
    Spec { long, short, action }
}

fn set<T>(setting: &mut Option<T>, value: impl Into<T>) -> Option<()> {
    *setting = Some(value.into());
    Some(())
}

fn add(flags: &mut Vec<String>, name: &str, value: &str) -> Option<()> {
    flags.push(format!("{name}{value}"));
    Some(())
}

fn choose<T: Copy>(setting: &mut T, value: &str, choices: &[(&str, T)]) -> Option<()> {
    choices.iter().find(|(name, _)| *name == value).map(|&(_, chosen)| *setting = chosen)
}

fn make_errors(options: &mut Options, kinds: &str) -> Option<()> {
    kinds.split(',').try_for_each(|kind| {
        let (_, flag) = KINDS_OF_ERROR.iter().find(|(name, _)| *name == kind)?;
        options.source_flags.extend(flag.map(str::to_owned));
        Some(())
    })
}

pub fn are_kinds_of_error(kinds: &str) -> bool {
    make_errors(&mut Options::default(), kinds).is_some()
}

impl Options {
    /// Of several phases the earliest holds, so `-c -ptx` gives PTX.
    fn stop_at(&mut self, phase: Phase) {
        self.phase = if self.phase == Phase::Link { phase } else { self.phase.min(phase) };
    }

    fn compile(&mut self, is_relocatable: bool) {
        self.stop_at(Phase::Object);
        self.is_relocatable = is_relocatable;
    }

    fn own_rules(&mut self) -> &mut Options {
        self.rules.omits_system_headers = true;
        self
    }
}

pub fn help() -> String {
    let list = |is_wanted: fn(&Action) -> bool| -> String {
        let line = |spec: &Spec| {
            let rest = match spec.action {
                Flag(_) | Ignored => String::new(),
                Value(_) | IgnoredValue => " VALUE".to_owned(),
                List(_) | Words(_) | Files => " VALUE,...".to_owned(),
                Refused(reason) => format!(": {reason}"),
            };
            format!("  --{}, -{}{rest}\n", spec.long, spec.short)
        };
        OPTIONS.iter().filter(|spec| is_wanted(&spec.action)).map(line).collect()
    };
    format!(
        "Build CUDA programs, with the command line of NVIDIA's nvcc\n\n\
         Usage: warpsmith cc [OPTIONS] FILES\n\n\
         Options that mean what they mean to nvcc:\n{}\nOptions that are taken, and change nothing:\n{}\n\
         Options that are refused:\n{}",
        list(|action| !matches!(action, Ignored | IgnoredValue | Refused(_))),
        list(|action| matches!(action, Ignored | IgnoredValue)),
        list(|action| matches!(action, Refused(_))),
    )
}
