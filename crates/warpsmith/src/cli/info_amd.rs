//! `warpsmith info` for AMDGPU code objects.

use serde_json::{Value, json};
use warpsmith::amd::{self, Argument, Description, Kernel};
use warpsmith::{Input, Result};

pub fn report(input: &Input, as_json: bool) -> Result<String> {
    let objects = amd::describe(input)?;
    if as_json {
        return Ok(format!(
            "{:#}\n",
            json!({ "format": "amdgpu", "objects": Value::from_iter(objects.iter().map(object_json)) })
        ));
    }
    let number = |index: usize| if objects.len() > 1 { format!("object {index}: ") } else { String::new() };
    let texts = objects.iter().enumerate().map(|(index, object)| number(index) + &object_text(object));
    Ok(texts.collect::<Vec<_>>().join("\n"))
}

fn object_text(object: &Description) -> String {
    let form = if object.is_linked { "linked" } else { "relocatable" };
    let mut lines = vec![format!("AMDGPU code object version {} for {}, {form}", object.version, object.target)];
    lines.extend(object.kernels.iter().flat_map(|kernel| kernel_lines(object, kernel)));
    if lines.len() == 1 {
        lines.push("\nno kernels".to_owned());
    }
    lines.join("\n") + "\n"
}

fn kernel_lines(object: &Description, kernel: &Kernel) -> Vec<String> {
    let mut lines = vec![format!("\nkernel {}", kernel.name.escape_debug())];
    for (index, Argument { name, kind, type_name, offset, size, .. }) in kernel.arguments.iter().enumerate() {
        let words = [Some(kind), type_name.as_ref(), name.as_ref()]
            .into_iter()
            .flatten()
            .map(|word| word.escape_debug().to_string());
        lines.push(format!("  arg{index:<4} {size:3} bytes at {offset:<4} {}", words.collect::<Vec<_>>().join(" ")));
    }
    let counts =
        [("VGPRs", Some(kernel.vgprs)), ("AGPRs", kernel.agprs.filter(|&agprs| agprs > 0)), ("SGPRs", kernel.sgprs)];
    let dynamic = if kernel.has_dynamic_stack { ", and a dynamic stack" } else { "" };
    lines.push(format!("  kernarg {} bytes", kernel.kernarg_bytes));
    lines.extend(counts.into_iter().filter_map(|(file, count)| Some(format!("  {file}   {}", count?))));
    lines.push(format!("  LDS     {} bytes", kernel.lds_bytes));
    lines.push(format!("  scratch {} bytes{dynamic}", kernel.scratch_bytes));
    lines.push(format!("  wave    {} lanes", kernel.wave_size));
    if let (Some(vgprs), Some(sgprs)) = (kernel.vgpr_spills, kernel.sgpr_spills) {
        lines.push(format!("  spills  {vgprs} VGPRs, {sgprs} SGPRs"));
    }
    lines.extend(object.occupancy(kernel).map(|waves| format!("  occupancy {waves} waves on each SIMD")));
    lines
}

fn object_json(object: &Description) -> Value {
    let parameter = |it: &Argument| json!({ "name": it.name, "kind": it.kind, "type": it.type_name, "offset": it.offset, "size": it.size });
    let kernels = object.kernels.iter().map(|kernel| {
        json!({
            "name": kernel.name,
            "parameters": Value::from_iter(kernel.arguments.iter().map(parameter)),
            "kernarg_bytes": kernel.kernarg_bytes,
            "vgprs": kernel.vgprs,
            "agprs": kernel.agprs,
            "sgprs": kernel.sgprs,
            "vgpr_spills": kernel.vgpr_spills,
            "sgpr_spills": kernel.sgpr_spills,
            "occupancy": object.occupancy(kernel),
            "lds_bytes": kernel.lds_bytes,
            "scratch_bytes": kernel.scratch_bytes,
            "dynamic_stack": kernel.has_dynamic_stack,
            "wave_size": kernel.wave_size,
        })
    });
    json!({
        "target": object.target.to_string(),
        "version": object.version,
        "linked": object.is_linked,
        "kernels": Value::from_iter(kernels),
    })
}
