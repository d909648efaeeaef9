//! `warpsmith opt`: the passes of `mlir-opt` that lead from a kernel to a binary.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use warpsmith::Result;
use warpsmith::mlir::{Pass, Pipeline};

use super::{files, notices};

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
    passes: Passes,
}

/// A pass's flag.
struct Flag {
    pass: Pass,
    name: &'static str,
    takes_options: bool,
    help: &'static str,
}

const FLAGS: [Flag; 5] = [
    Flag {
        pass: Pass::ConvertInlinePtx,
        name: "convert-nvvm-to-llvm",
        takes_options: false,
        help: "Turn nvvm.inline_ptx into llvm.inline_asm",
    },
    Flag {
        pass: Pass::OutlineKernels,
        name: "gpu-kernel-outlining",
        takes_options: false,
        help: "Move the body of each gpu.launch to a gpu.module of its own",
    },
    Flag {
        pass: Pass::AttachTarget,
        name: "nvvm-attach-target",
        takes_options: true,
        help: "Add a target to each gpu.module. Options: chip=SM features=+ptxNN O=0..3 fast ftz l=LIB,... \
               module=REGEX triple=TRIPLE ptxas-cmd-options=WORDS",
    },
    Flag {
        pass: Pass::AttachAmdTarget,
        name: "rocdl-attach-target",
        takes_options: true,
        help: "Add an AMD target to each gpu.module. Options: chip=GFX features=+wavefrontsize64 abi=400|500|600 O=0..3 \
               daz fast unsafe-math l=LIB,... module=REGEX triple=TRIPLE",
    },
    Flag {
        pass: Pass::ModulesToBinaries,
        name: "gpu-module-to-binary",
        takes_options: true,
        help: "Compile each gpu.module to a gpu.binary, for each of its targets. Options: \
               format=isa|llvm|bin|fatbin l=LIB,... opts=WORDS section=NAME toolkit=DIR",
    },
];

/// The passes on the command line, in order, each with its options.
struct Passes(Vec<(Pass, String)>);

impl Opt {
    pub fn run(self) -> Result<()> {
        let pipeline =
            self.passes.0.iter().fold(Pipeline::new(), |pipeline, (pass, options)| pipeline.pass(*pass, options));
        let pipeline = pipeline.split_input(self.split_input_file).print_generic(self.mlir_print_op_generic);
        let text = pipeline.on_notice(notices::deliver).run(files::read(&self.input)?)?;
        files::write(self.output.as_deref(), text.as_bytes())
    }
}

impl Flag {
    fn argument(self) -> Arg {
        let argument = Arg::new(self.name).long(self.name).help(self.help).help_heading("Passes");
        let argument = argument.action(ArgAction::Append).default_missing_value("");
        if self.takes_options {
            argument.num_args(0..=1).require_equals(true).value_name("OPTIONS")
        } else {
            argument.num_args(0)
        }
    }
}

impl Args for Passes {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.map(Flag::argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Passes::augment_args(command)
    }
}

impl FromArgMatches for Passes {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Passes, clap::Error> {
        let mut placed = Vec::new();
        for Flag { pass, name, .. } in FLAGS {
            let places = matches.indices_of(name).into_iter().flatten();
            let options = matches.get_many::<String>(name).into_iter().flatten();
            placed.extend(places.zip(options).map(|(place, options)| (place, (pass, options.clone()))));
        }
        placed.sort_by_key(|(place, _)| *place);
        Ok(Passes(placed.into_iter().map(|(_, step)| step).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Passes::from_arg_matches(matches).map(|passes| *self = passes)
    }
}
