//! Our PTX for an intrinsic and llc's assemble to the same machine code, so they agree on every operand and modifier.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSection};
use warpsmith_intrinsics::{Kind, Param, Row, Values, all};
use warpsmith_ir::Type;
use warpsmith_ptx::{Arch, Version};

/// How many rows of each family are compared, unless `WARPSMITH_EVERY_INTRINSIC` is set.
const SAMPLE: usize = 3;

/// llc has no counterpart for these. It lacks NVIDIA's mode operands, needs a texture variable for a handle, prints a
/// mask over 32767 as a negative number, and takes a generic address for a global one in `ldu`.
fn is_comparable(row: &Row) -> bool {
    let is_generic_ldu = row.name().starts_with("ldu.") && row.full_name().ends_with(".p0");
    !is_generic_ldu && !["shfl.sync.i32", "vote.sync", "texsurf.handle.internal", "pm.event.mask"].contains(&row.name())
}

fn rows() -> Vec<&'static Row> {
    let mut families: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
    for row in all().filter(|found| found.is_canonical()).flat_map(|found| found.rows()) {
        if row.is_instruction() && is_comparable(row) {
            families.entry(row.name().split('.').next().unwrap()).or_default().push(row);
        }
    }
    let wanted = if std::env::var_os("WARPSMITH_EVERY_INTRINSIC").is_some() { usize::MAX } else { SAMPLE };
    families.values().flat_map(|rows| rows.iter().copied().rev().step_by(rows.len().div_ceil(wanted))).collect()
}

/// The newest target that has the row.
fn target(row: &Row) -> (&'static str, Version) {
    let newest = Version::new(8, 8);
    let archs = ["sm_90a", "sm_100a", "sm_103a", "sm_120a", "sm_61", "sm_72"].into_iter();
    let mut targets = archs.filter_map(|name| {
        let arch: Arch = name.parse().unwrap();
        Some((name, if row.gate().admits(arch, newest) { newest } else { row.gate().lowest_version(arch)? }))
    });
    targets.next().unwrap()
}

/// The body of a kernel, whose loads and stores are volatile and scalar so that both compilers leave them as they are.
#[derive(Default)]
struct Body {
    text: String,
    values: usize,
}

impl Body {
    fn define(&mut self, instruction: String) -> String {
        self.values += 1;
        writeln!(self.text, "%v{} = {instruction}", self.values).unwrap();
        format!("%v{}", self.values)
    }

    /// An address that nothing else uses.
    fn place(&mut self) -> String {
        self.define(format!("getelementptr i128, ptr addrspace(1) %memory, i64 {}", self.values))
    }

    fn load(&mut self, kind: Kind) -> String {
        match kind {
            Kind::Is(Type::I1) => {
                let word = self.load(Kind::Is(Type::I32));
                self.define(format!("icmp ne i32 {word}, 0"))
            }
            Kind::Is(ty) if is_list(ty) => (0..ty.lanes()).fold("poison".to_owned(), |vector, lane| {
                let value = self.load(Kind::Is(ty.scalar()));
                self.define(format!("insertelement {ty} {vector}, {} {value}, i32 {lane}", ty.scalar()))
            }),
            _ => {
                let place = self.place();
                self.define(format!("load volatile {kind}, ptr addrspace(1) {place}"))
            }
        }
    }

    fn store(&mut self, kind: Kind, value: &str) {
        match kind {
            Kind::Is(Type::I1) => {
                let word = self.define(format!("zext i1 {value} to i32"));
                self.store(Kind::Is(Type::I32), &word);
            }
            Kind::Is(ty) if is_list(ty) => {
                for lane in 0..ty.lanes() {
                    let value = self.define(format!("extractelement {ty} {value}, i32 {lane}"));
                    self.store(Kind::Is(ty.scalar()), &value);
                }
            }
            _ => {
                let place = self.place();
                writeln!(self.text, "store volatile {kind} {value}, ptr addrspace(1) {place}").unwrap();
            }
        }
    }
}

/// Whether it is a vector with a register for each lane.
fn is_list(ty: Type) -> bool {
    ty.is_vector() && (ty.bits() >= 32 || ty.total_bits() < 32)
}

/// Loads the arguments, makes the call with each immediate at its highest, and stores the results.
fn kernel(number: usize, row: &Row) -> String {
    let mut body = Body::default();
    let argument = |&Param { kind, values }: &Param| match values {
        Values::Always(set) => format!("{kind} {}", set.high),
        _ => format!("{kind} {}", body.load(kind)),
    };
    let args: Vec<String> = row.params().iter().map(argument).collect();
    let result = result_type(row);
    let named = if row.results().is_empty() { "" } else { "%r = " };
    writeln!(body.text, "{named}call {result} @{}({})", row.full_name(), args.join(", ")).unwrap();
    for (n, param) in row.results().iter().enumerate() {
        let is_whole = row.results().len() == 1;
        let value = if is_whole { "%r".to_owned() } else { body.define(format!("extractvalue {result} %r, {n}")) };
        body.store(param.kind, &value);
    }
    format!("define ptx_kernel void @k{number}(ptr addrspace(1) %memory) {{\n{}ret void\n}}\n", body.text)
}

fn types(params: &[Param]) -> String {
    params.iter().map(|param| param.kind.to_string()).collect::<Vec<_>>().join(", ")
}

fn result_type(row: &Row) -> String {
    match row.results() {
        [] => "void".to_owned(),
        [only] => only.kind.to_string(),
        several => format!("{{ {} }}", types(several)),
    }
}

fn module(rows: &[&Row]) -> String {
    let declaration =
        |row: &&Row| format!("declare {} @{}({})\n", result_type(row), row.full_name(), types(row.params()));
    let mut declarations: Vec<String> = rows.iter().map(declaration).collect();
    declarations.sort();
    declarations.dedup();
    let kernels: String = rows.iter().enumerate().map(|(number, row)| kernel(number, row)).collect();
    format!("target triple = \"nvptx64-nvidia-cuda\"\n{}{kernels}", declarations.concat())
}

fn run(program: &str, args: &str, folder: &Path) {
    let done = Command::new(program).args(args.split(' ')).current_dir(folder).output().unwrap();
    assert!(done.status.success(), "{program} {args}: {}", String::from_utf8_lossy(&done.stderr));
}

/// The machine code of each kernel in `STEM.ptx`, by the name of its section.
fn assemble(stem: &str, arch: &str, folder: &Path) -> HashMap<String, Vec<u8>> {
    run("ptxas", &format!("-w -arch {arch} {stem}.ptx -o {stem}.cubin"), folder);
    let cubin = std::fs::read(folder.join(format!("{stem}.cubin"))).unwrap();
    let cubin = object::File::parse(&*cubin).unwrap();
    let code = cubin.sections().filter(|section| section.name().unwrap().starts_with(".text."));
    code.map(|section| (section.name().unwrap().to_owned(), section.data().unwrap().to_vec())).collect()
}

#[test]
#[ignore = "needs ptxas and LLVM 22"]
fn our_ptx_and_llcs_assemble_to_the_same_machine_code() {
    let mut by_target: BTreeMap<(&str, Version), Vec<&Row>> = BTreeMap::new();
    for row in rows() {
        by_target.entry(target(row)).or_default().push(row);
    }
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    let mut differing = Vec::new();
    for ((arch, version), rows) in &by_target {
        for rows in rows.chunks(200) {
            std::fs::write(folder.join("k.ll"), module(rows)).unwrap();
            let feature = format!("+ptx{}{}", version.major(), version.minor());
            run("llc-22", &format!("-mcpu={arch} -mattr={feature} k.ll -o llc.ptx"), folder);
            run(
                env!("CARGO_BIN_EXE_warpsmith"),
                &format!("compile k.ll --arch {arch} --ptx {version} -o ours.ptx"),
                folder,
            );
            let [ours, llcs] = ["ours", "llc"].map(|stem| assemble(stem, arch, folder));
            let sections = (0..).map(|number| format!(".text.k{number}"));
            let unequal = rows.iter().zip(sections).filter(|(_, section)| ours[section] != llcs[section]);
            differing.extend(unequal.map(|(row, _)| format!("{}: {}", row.full_name(), row.template())));
        }
    }
    assert!(differing.is_empty(), "the machine code differs for:\n{}", differing.join("\n"));
}
