//! How time and memory grow with the input, in the shapes that make compilers slow.

use std::fs;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::Result;

use super::Workshop;
use super::shapes::SHAPES;
use crate::measure::{Cost, output};

fn file_name(name: &str, size: usize) -> String {
    format!("{size}-{}.ll", name.replace(' ', "-"))
}

/// Writes each shape at both sizes.
pub fn write_shapes(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for (name, size, shape) in SHAPES {
        [size / 10, size]
            .into_iter()
            .try_for_each(|size| fs::write(folder.join(file_name(name, size)), shape(size)))?;
    }
    Ok(())
}

pub fn run(workshop: &Workshop) -> Result<()> {
    // Another process makes them, because Linux counts this one's peak memory as that of all that it starts.
    output(workshop.folder, std::env::current_exe()?, "shapes .")?;
    fs::write(workshop.folder.join("idle.ll"), "define ptx_kernel void @k() {\n  ret void\n}\n")?;
    measure(workshop, "sm_90", |file| Ok(file.to_owned()))?;
    measure(workshop, "gfx942 --emit obj", |file| for_amd(workshop.folder, file))
}

/// Makes `%n` differ between lanes. It goes line by line, to keep this process small.
fn for_amd(folder: &Path, file: &str) -> Result<String> {
    let name = format!("amd-{file}");
    let mut out = BufWriter::new(fs::File::create(folder.join(&name))?);
    let mut has_parameter = false;
    for line in BufReader::new(fs::File::open(folder.join(file))?).lines() {
        let line = line?;
        if line.starts_with("define ptx_kernel") {
            has_parameter = line.contains("i32 %n)");
            writeln!(out, "{}", line.replace("ptx_kernel", "amdgpu_kernel").replace("i32 %n)", "i32 %given)"))?;
        } else if std::mem::take(&mut has_parameter) {
            writeln!(out, "{line}\n%lane = call i32 @llvm.amdgcn.workitem.id.x()\n%n = add i32 %given, %lane")?;
        } else {
            writeln!(out, "{line}")?;
        }
    }
    out.flush()?;
    Ok(name)
}

fn measure(workshop: &Workshop, target: &str, prepare: impl Fn(&str) -> Result<String>) -> Result<()> {
    let cost = |file: &str| workshop.ours(&format!("compile {} -j 1 --arch {target} -o grown", prepare(file)?), 5);
    let idle = cost("idle.ll")?;
    println!("At ten times the size, net of start-up, with --arch {target}");
    println!("  {:34} {:>16} {:>8} {:>10} {:>8}", "", "ms", "growth", "MB", "growth");
    for (name, size, _) in SHAPES {
        let small = cost(&file_name(name, size / 10))?;
        let large = cost(&file_name(name, size))?;
        let growth =
            |part: fn(Cost) -> f64| (part(large) - part(idle)) / (part(small) - part(idle)).max(part(idle) / 10.0);
        println!(
            "  {:34} {:>16} {:8.1} {:>10} {:8.1}",
            format!("{size} {name}"),
            format!("{:.1}/{:.1}", 1e3 * small.seconds, 1e3 * large.seconds),
            growth(|cost| cost.seconds),
            format!("{:.0}/{:.0}", small.megabytes, large.megabytes),
            growth(|cost| cost.megabytes),
        );
    }
    Ok(())
}

#[test]
fn every_shape_is_within_the_limits() {
    use warpsmith_compiler::{Inputs, Options, read_unoptimized};
    for (name, size, shape) in SHAPES {
        let mut sources = warpsmith_base::Sources::default();
        let inputs = Inputs { modules: vec![sources.add(name, shape(size)).unwrap().id], ..Inputs::default() };
        assert_eq!(read_unoptimized(&mut sources, &inputs, &Options::default()).err().map(|it| it.to_string()), None);
    }
}
