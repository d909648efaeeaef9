//! `warpsmith opt`: the passes of `mlir-opt` that lead from a kernel to a binary.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use warpsmith_base::{Result, Sources};
use warpsmith_mlir::{self as mlir, BinaryOptions, Document, Syntax};

use super::{files, streams};

const AFTER_HELP: &str = "\
Examples:
  warpsmith opt kernel.mlir --convert-nvvm-to-llvm
  warpsmith opt program.mlir --gpu-kernel-outlining --nvvm-attach-target=chip=sm_80 --gpu-module-to-binary=format=isa
  warpsmith opt kernels.mlir --nvvm-attach-target='chip=sm_90a O=3' --nvvm-attach-target=chip=sm_80 --gpu-module-to-binary";

/// Run passes over MLIR, as mlir-opt does
///
/// The passes run in the order given. Ops of any dialect may be in generic syntax, and are kept as they are. A gpu.func
/// need not be lowered before it becomes a binary.
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Opt {
    /// MLIR text; `-` is standard input
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Treat the parts between lines of `// -----` as files of their own
    #[arg(long)]
    split_input_file: bool,
    /// Print every op in generic syntax
    #[arg(long)]
    mlir_print_op_generic: bool,
    #[command(flatten)]
    pipeline: Pipeline,
}

#[derive(Clone, Copy)]
enum Pass {
    ConvertInlinePtx,
    OutlineKernels,
    AttachTarget,
    ModulesToBinaries,
}

/// The passes on the command line, in order, each with its options.
struct Pipeline(Vec<(Pass, String)>);

impl Opt {
    pub fn run(self, sources: &mut Sources) -> Result<()> {
        let source = files::read(sources, &self.input)?;
        let documents = if self.split_input_file { mlir::read_split(source)? } else { vec![mlir::read(source)?] };
        let syntax = if self.mlir_print_op_generic { Syntax::Generic } else { Syntax::Custom };
        let mut texts = Vec::new();
        for mut document in documents {
            self.pipeline.0.iter().try_for_each(|(pass, options)| pass.run(sources, &mut document, options))?;
            texts.push(mlir::print(&document, syntax));
        }
        files::write(self.output.as_deref(), texts.join("\n// -----\n").as_bytes())
    }
}

impl Pass {
    const ALL: [Pass; 4] = [Pass::ConvertInlinePtx, Pass::OutlineKernels, Pass::AttachTarget, Pass::ModulesToBinaries];

    fn flag(self) -> &'static str {
        ["convert-nvvm-to-llvm", "gpu-kernel-outlining", "nvvm-attach-target", "gpu-module-to-binary"][self as usize]
    }

    fn argument(self) -> Arg {
        let (takes_options, help) = match self {
            Pass::ConvertInlinePtx => (false, "Turn nvvm.inline_ptx into llvm.inline_asm"),
            Pass::OutlineKernels => (false, "Move the body of each gpu.launch to a gpu.module of its own"),
            Pass::AttachTarget => (
                true,
                "Add a target to each gpu.module. Options: chip=SM features=+ptxNN O=0..3 fast ftz l=LIB,... \
                 module=REGEX triple=TRIPLE ptxas-cmd-options=WORDS",
            ),
            Pass::ModulesToBinaries => (
                true,
                "Compile each gpu.module to a gpu.binary, for each of its targets. Options: \
                 format=isa|llvm|bin|fatbin l=LIB,... opts=WORDS section=NAME toolkit=DIR",
            ),
        };
        let argument = Arg::new(self.flag()).long(self.flag()).help(help).help_heading("Passes");
        let argument = argument.action(ArgAction::Append).default_missing_value("");
        if takes_options {
            argument.num_args(0..=1).require_equals(true).value_name("OPTIONS")
        } else {
            argument.num_args(0)
        }
    }

    fn run(self, sources: &mut Sources, document: &mut Document, options: &str) -> Result<()> {
        match self {
            Pass::ConvertInlinePtx => mlir::convert_inline_ptx(document),
            Pass::OutlineKernels => mlir::outline_kernels(document),
            Pass::AttachTarget => mlir::attach_target(document, options),
            Pass::ModulesToBinaries => {
                let options = BinaryOptions::parse(options)?;
                mlir::modules_to_binaries(document, &options, |module, target| {
                    let compiled = warpsmith_compiler::serialize(sources, module, target, &options)?;
                    streams::complain(&compiled.listings);
                    Ok(compiled.bytes)
                })
            }
        }
    }
}

impl Args for Pipeline {
    fn augment_args(command: Command) -> Command {
        command.args(Pass::ALL.map(Pass::argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Pipeline::augment_args(command)
    }
}

impl FromArgMatches for Pipeline {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Pipeline, clap::Error> {
        let mut placed = Vec::new();
        for pass in Pass::ALL {
            let places = matches.indices_of(pass.flag()).into_iter().flatten();
            let options = matches.get_many::<String>(pass.flag()).into_iter().flatten();
            placed.extend(places.zip(options).map(|(place, options)| (place, (pass, options.clone()))));
        }
        placed.sort_by_key(|(place, _)| *place);
        Ok(Pipeline(placed.into_iter().map(|(_, step)| step).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Pipeline::from_arg_matches(matches).map(|pipeline| *self = pipeline)
    }
}
