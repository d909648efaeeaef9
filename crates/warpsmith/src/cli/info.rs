//! `warpsmith info`: lists a file's kernels, with their parameters and resources.

use std::path::PathBuf;

use serde_json::{Value, json};
use warpsmith_amdgpu::read::bundle;
use warpsmith_base::{Result, Sources};
use warpsmith_ptx::Resources;
use warpsmith_ptx::syntax::Module;

use super::compile::Settings;
use super::cuda::Cuda;
use super::{files, info_amd};

/// List the kernels in a file, with their parameters and resources
///
/// The parameters are what `warpsmith run` needs arguments for. The resources include those of the functions that a
/// kernel calls. Registers are listed only for AMD code objects, since for PTX it is ptxas that decides them.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  warpsmith info saxpy.ptx\n  warpsmith info saxpy.ptx --json")]
pub struct Info {
    /// PTX from any compiler, an AMD code object, bundle or HIP library, or anything that `compile` takes; `-` is standard input
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cuda: Cuda,
}

impl Info {
    pub fn run(self, sources: &mut Sources) -> Result<()> {
        let input = files::read(sources, &self.file)?;
        if bundle::is_container(input.bytes) {
            return files::write(None, info_amd::report(input, self.json)?.as_bytes());
        }
        let id = input.id;
        let module = warpsmith_ptx::parse(Settings::with_cuda(self.cuda).ptx_from(sources, id, &self.file, None)?)?;
        let report = if self.json { format!("{:#}\n", ptx_json(&module)) } else { ptx_text(&module) };
        files::write(None, report.as_bytes())
    }
}

fn ptx_text(module: &Module) -> String {
    let mut lines = vec![format!("PTX {} for {}", module.version, &module[module.target[0]])];
    for (function, resources) in module.kernels().zip(Resources::of_kernels(module)) {
        let kernel = module.signature(function);
        lines.push(format!("\nkernel {}", kernel.name));
        let parameters = kernel.parameters.iter().enumerate();
        lines.extend(
            parameters.map(|(at, parameter)| format!("  arg{at:<4} {:12} {}", parameter.describe(), parameter.name)),
        );
        let dynamic = if resources.has_dynamic_shared { ", and dynamic (--shared)" } else { "" };
        lines.push(format!("  shared  {} bytes{dynamic}", resources.shared_bytes));
        lines.push(format!("  local   {} bytes", resources.local_bytes));
        for (name, values) in &function.directives {
            let values: Vec<String> = values.iter().map(u32::to_string).collect();
            lines.push(format!("  {:7} {}", &module[*name], values.join(",")).trim_end().to_owned());
        }
    }
    if module.kernels().next().is_none() {
        lines.push("\nno kernels".to_owned());
    }
    lines.join("\n") + "\n"
}

fn ptx_json(module: &Module) -> Value {
    let kernels = module.kernels().zip(Resources::of_kernels(module)).map(|(function, resources)| {
        let kernel = module.signature(function);
        let parameters = kernel.parameters.iter().map(|parameter| {
            json!({
                "name": parameter.name,
                "type": parameter.ty,
                "aggregate": parameter.is_aggregate,
                "pointer": parameter.is_pointer,
                "offset": parameter.offset,
                "size": parameter.size,
                "align": parameter.align,
            })
        });
        let directives = function.directives.iter().map(|(name, values)| (&module[*name], json!(values)));
        json!({
            "name": kernel.name,
            "parameters": Value::from_iter(parameters),
            "shared_bytes": resources.shared_bytes,
            "dynamic_shared": resources.has_dynamic_shared,
            "local_bytes": resources.local_bytes,
            "directives": Value::from_iter(directives),
        })
    });
    let (version, target) = (module.version.to_string(), &module[module.target[0]]);
    json!({ "format": "ptx", "version": version, "target": target, "kernels": Value::from_iter(kernels) })
}
