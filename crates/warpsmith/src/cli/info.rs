//! `warpsmith info`: lists a file's kernels, with their parameters and resources.

use std::path::PathBuf;

use serde_json::{Value, json};
use warpsmith::ptx::{self, Description};
use warpsmith::{Emit, Input, Result, amd};

use super::gpu::Gpu;
use super::source::Source;
use super::{files, info_amd};

/// List the kernels in a file, with their parameters and resources
///
/// The parameters are what `warpsmith run` needs arguments for. The resources include those of the functions that a
/// kernel calls. Registers, spills and occupancy are listed only for AMD code, since for PTX it is ptxas that decides them.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  warpsmith info saxpy.ptx\n  warpsmith info saxpy.ptx --json")]
pub struct Info {
    /// PTX from any compiler, an AMD code object, bundle or HIP library, or anything that `compile` takes; `-` is standard input
    file: PathBuf,
    /// The GPU to compile for, if FILE is not compiled yet [default: the module's target-cpu, else sm_75]
    #[arg(long, value_name = "GPU")]
    arch: Option<Gpu>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: Source,
}

impl Info {
    pub fn run(self) -> Result<()> {
        let mut input = self.source.read(&self.file)?;
        let compiler = self.arch.into_iter().fold(self.source.compiler(), Gpu::choose);
        if !amd::is_container(input.contents()) && compiler.loadable_form(&input) == Emit::Hsaco {
            input = Input::new(input.name().to_owned(), compiler.compile_to(Emit::Hsaco, [input])?);
        }
        if amd::is_container(input.contents()) {
            return files::write(None, info_amd::report(&input, self.json)?.as_bytes());
        }
        let module = ptx::describe(compiler.ptx_of(input)?)?;
        let report = if self.json { format!("{:#}\n", ptx_json(&module)) } else { ptx_text(&module) };
        files::write(None, report.as_bytes())
    }
}

fn ptx_text(module: &Description) -> String {
    let mut lines = vec![format!("PTX {} for {}", module.version, module.target)];
    for (kernel, resources) in &module.kernels {
        lines.push(format!("\nkernel {}", kernel.name));
        let parameters = kernel.parameters.iter().enumerate();
        lines.extend(parameters.map(|(at, parameter)| format!("  arg{at:<4} {parameter:12} {}", parameter.name)));
        let dynamic = if resources.has_dynamic_shared { ", and dynamic (--shared)" } else { "" };
        lines.push(format!("  shared  {} bytes{dynamic}", resources.shared_bytes));
        lines.push(format!("  local   {} bytes", resources.local_bytes));
        for (name, values) in &resources.directives {
            let values: Vec<String> = values.iter().map(u32::to_string).collect();
            lines.push(format!("  {name:7} {}", values.join(",")).trim_end().to_owned());
        }
    }
    if module.kernels.is_empty() {
        lines.push("\nno kernels".to_owned());
    }
    lines.join("\n") + "\n"
}

fn ptx_json(module: &Description) -> Value {
    let kernels = module.kernels.iter().map(|(kernel, resources)| {
        let parameters = kernel.parameters.iter().map(|parameter| {
            json!({
                "name": parameter.name,
                "type": parameter.type_name,
                "aggregate": parameter.is_aggregate,
                "pointer": parameter.is_pointer,
                "offset": parameter.offset,
                "size": parameter.size,
                "align": parameter.align,
            })
        });
        let directives = resources.directives.iter().map(|(name, values)| (name, json!(values)));
        json!({
            "name": kernel.name,
            "parameters": Value::from_iter(parameters),
            "shared_bytes": resources.shared_bytes,
            "dynamic_shared": resources.has_dynamic_shared,
            "local_bytes": resources.local_bytes,
            "directives": Value::from_iter(directives),
        })
    });
    let version = module.version.to_string();
    json!({ "format": "ptx", "version": version, "target": module.target, "kernels": Value::from_iter(kernels) })
}
