//! Runs both compilers' PTX for a kernel on both devices, and compares the buffers.

use anyhow::{Context, Result, ensure};
use warpsmith_base::{Scalar, little_endian};
use warpsmith_runtime::Device;

use super::launches::{Buffer, Compiler, Recipe};

/// Prints a line for the kernel, and one for each difference. Tells whether all agree.
pub fn kernel(recipe: &Recipe, gpu: &mut dyn Device, cpu: &mut dyn Device) -> Result<bool> {
    let problem = recipe.at_scale(1)?;
    let solve = |compiler: Compiler, device: &mut dyn Device| {
        let program = recipe.load(compiler, device)?;
        let results = problem.solve(&program, device).with_context(|| format!("on {}", device.name()))?;
        let has_written = problem.buffers.iter().zip(&results).any(|(before, after)| before.bytes != *after);
        ensure!(has_written, "on {}, the kernel changes no buffer", device.name());
        program.unload(device).map(|()| results)
    };
    let ours_on_gpu = solve(Compiler::Ours, gpu)?;
    let llvm_on_gpu = solve(Compiler::Llvm, gpu)?;
    let pairs = [
        ("our PTX, on the CPU and on the device", &solve(Compiler::Ours, cpu)?, &ours_on_gpu),
        ("LLVM's PTX, on the CPU and on the device", &solve(Compiler::Llvm, cpu)?, &llvm_on_gpu),
        ("our PTX and LLVM's, on the device", &ours_on_gpu, &llvm_on_gpu),
    ];
    let tolerance = recipe.tolerance()?;
    let mut line = format!("{:18}", recipe.name);
    let mut details = String::new();
    for (what, first, second) in pairs {
        let buffers = problem.buffers.iter().zip(first.iter().zip(second));
        let gaps = buffers.filter_map(|(buffer, (first, second))| widest_gap(buffer, first, second));
        let cell = match gaps.max_by(|first, second| first.size.total_cmp(&second.size)) {
            None => "same".to_owned(),
            Some(gap) if gap.size <= tolerance => format!("within {:.0e}", gap.size),
            Some(gap) => {
                details += &format!("    {what}: {}\n", gap.description);
                "DIFFERS".to_owned()
            }
        };
        line += &format!(" {cell:>18}");
    }
    print!("{line}\n{details}");
    Ok(details.is_empty())
}

struct Gap {
    /// Relative to the larger of 1 and the value. It is infinite for integers, and for what is no finite number.
    size: f64,
    description: String,
}

fn widest_gap(buffer: &Buffer, first: &[u8], second: &[u8]) -> Option<Gap> {
    let element = buffer.element;
    let size = |first: &[u8], second: &[u8]| {
        let Scalar::Float(format) = element else { return f64::INFINITY };
        let [first, second] = [first, second].map(|bytes| format.to_f64(little_endian(bytes)));
        Some((first - second).abs() / first.abs().max(1.0)).filter(|size| size.is_finite()).unwrap_or(f64::INFINITY)
    };
    let pairs = first.chunks(element.size()).zip(second.chunks(element.size())).enumerate();
    let differing = pairs.filter(|(_, (first, second))| first != second);
    let sized = differing.map(|(index, (first, second))| (size(first, second), index, first, second));
    let (size, index, first, second) = sized.max_by(|first, second| first.0.total_cmp(&second.0))?;
    let [first, second] = [first, second].map(|bytes| element.show(bytes));
    Some(Gap { size, description: format!("element {index} of arg{} is {first} and {second}", buffer.position) })
}

#[cfg(test)]
mod tests {
    use warpsmith_base::float::Format;

    use super::*;

    #[test]
    fn only_finite_floats_can_be_near() {
        let gap = |element: Scalar, first: f32, second: f32| {
            let buffer = Buffer { position: 0, element, bytes: Vec::new() };
            widest_gap(&buffer, &first.to_le_bytes(), &second.to_le_bytes()).map(|gap| gap.size)
        };
        let float = Scalar::Float(Format::F32);
        assert_eq!([gap(float, 3.0, 3.0), gap(float, 4.0, 5.0), gap(float, 0.0, 0.5)], [None, Some(0.25), Some(0.5)]);
        assert_eq!([gap(float, f32::NAN, 1.0), gap(Scalar::Signed(4), 4.0, 5.0)], [Some(f64::INFINITY); 2]);
    }
}
