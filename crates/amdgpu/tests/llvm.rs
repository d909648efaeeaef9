//! Comparisons with LLVM 22's tools.

mod common;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use common::{assemble, isa_of, section};
use warpsmith_amdgpu::dis;
use warpsmith_amdgpu::hazards::{Rules, find_in_code};
use warpsmith_amdgpu::object::CodeObject;

const PROGRAM: &str = include_str!("sources/program.s");
const DEBUG: &str = include_str!("sources/debug.s");

/// Runs a tool in `folder`, and returns what it printed.
fn run(folder: &Path, command: &str, input: &[u8]) -> Vec<u8> {
    let mut words = command.split(' ');
    let mut tool = Command::new(words.next().unwrap());
    let mut child = tool.args(words).current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command}");
    output.stdout
}

fn llvm_mc(processor: &str, source: &str) -> Vec<u8> {
    let command = format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={processor} -filetype=obj");
    run(Path::new("."), &command, source.as_bytes())
}

/// The file that we would write for the same sections, symbols and relocations.
fn canonical(file: &[u8]) -> Vec<u8> {
    CodeObject::read(file).unwrap().write()
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_mc_makes_the_same_object_of_a_source_and_of_our_disassembly() {
    let ours = assemble("gfx90a", PROGRAM);
    assert!(canonical(&llvm_mc("gfx90a", PROGRAM)) == ours.write());
    assert!(canonical(&llvm_mc("gfx90a", &dis::disassemble(&ours))) == ours.write());
}

#[test]
#[ignore = "needs LLVM 22"]
fn line_and_frame_tables_are_llvm_mcs() {
    let listed = |object: CodeObject| {
        let mut parts: Vec<String> = Vec::new();
        for section in &object.sections {
            let relocations = section.relocations.iter().map(|it| (it.offset, it.kind, it.addend));
            parts.push(format!("{:?} {:?} {:?}", section.name, section.data, relocations.collect::<Vec<_>>()));
        }
        parts.sort();
        parts
    };
    let mut sources = vec![DEBUG.to_owned(), DEBUG.replace(".file 0", "; .file 0").replace(".loc 0", ".loc 1")];
    for flags in ["-O0 -g -gembed-source", "-O2 -g -ffunction-sections", "-O2 -gdwarf-4"] {
        let clang = format!("clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib {flags} -S -x c - -o -");
        let program = "int g;\nint f(int x) { while (x < g) x *= 3; return x; }\nint h(int y) {\nreturn f(y) + 1;\n}";
        sources.push(String::from_utf8(run(Path::new("."), &clang, program.as_bytes())).unwrap());
    }
    for source in sources {
        let theirs = llvm_mc("gfx90a", &source);
        assert_eq!(listed(assemble("gfx90a", &source)), listed(CodeObject::read(&theirs).unwrap()), "{source}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn we_lay_an_object_out_as_lld_does() {
    let folder = tempfile::tempdir().unwrap();
    let object = assemble("gfx90a", PROGRAM);
    std::fs::write(folder.path().join("k.o"), object.write()).unwrap();
    std::fs::write(folder.path().join("ours"), object.link().unwrap()).unwrap();
    run(folder.path(), "ld.lld-22 -shared k.o -o theirs", b"");
    let [ours, theirs] = ["ours", "theirs"].map(|file| {
        let listing =
            run(folder.path(), &format!("llvm-readelf-22 -l -d -x .text -x .rodata -x .data -x .note -x .dynstr -x .gnu.hash -x .hash -x .rela.dyn {file}"), b"");
        let relocations = String::from_utf8(run(folder.path(), &format!("llvm-objdump-22 -R {file}"), b"")).unwrap();
        let listing = String::from_utf8(listing).unwrap() + relocations.split_once("DYNAMIC").unwrap().1;
        listing.lines().filter(|line| !line.contains(".symtab")).collect::<Vec<_>>().join("\n")
    });
    assert_eq!(ours, theirs);
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_recorded_encodings_are_llvm_mcs() {
    for line in
        include_str!("sources/encodings.txt").lines().filter(|line| !line.starts_with('#') && !line.contains("/64"))
    {
        let [processor, _, text] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        if text.contains("=>") {
            let text = text.split(" => ").next().unwrap();
            let theirs = llvm_mc(processor, text);
            assert_eq!(
                section(&CodeObject::read(&theirs).unwrap(), ".text"),
                section(&assemble(processor, text), ".text"),
                "{line}"
            );
        }
    }
}

const MFMA: &str = "
    define amdgpu_kernel void @product(ptr addrspace(1) %out, float %x) {
      %sum = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %x, float %x, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
      store <4 x float> %sum, ptr addrspace(1) %out
      ret void
    }";

#[test]
#[ignore = "needs LLVM 22"]
fn llcs_code_lacks_no_wait_state_and_has_none_to_spare() {
    for processor in ["gfx900", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"] {
        let (_, isa) = isa_of(processor);
        let hazards = |rules: &Rules, lines: &[&str]| {
            find_in_code(rules, &section(&assemble(processor, &lines.join("\n")), ".text"))
        };
        let source =
            include_str!("sources/dependent.ll").to_owned() + if isa.set.has_unified_registers() { MFMA } else { "" };
        let llc = format!("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu={processor}");
        let assembly = String::from_utf8(run(Path::new("."), &llc, source.as_bytes())).unwrap();
        let lines: Vec<&str> = assembly.lines().collect();
        assert_eq!(hazards(&Rules::to_check(isa), &lines), [], "{assembly}");
        let is_wait =
            |line: &str| ["s_nop", "s_waitcnt_depctr", "s_wait_alu"].iter().any(|name| line.trim().starts_with(name));
        let waits: Vec<usize> = (0..lines.len()).filter(|&index| is_wait(lines[index])).collect();
        assert!(!waits.is_empty(), "{assembly}");
        let all_rules = Rules::to_insert(processor.parse().unwrap(), isa.wave64);
        for wait in waits {
            let without = [&lines[..wait], &lines[wait + 1..]].concat();
            assert_ne!(hazards(&all_rules, &without), [], "line {} of\n{assembly}", wait + 1);
        }
    }
}
