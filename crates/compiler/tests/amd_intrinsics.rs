//! Every row of AMD's table whose types it names gives valid code on some processor, and on the others a refusal by name.

use warpsmith_amd_intrinsics::Row;
use warpsmith_base::Sources;
use warpsmith_compiler::{AmdOptions, Emit, Inputs, Options, compile};

const PROCESSORS: [&str; 6] = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"];

/// The sums that an MFMA gives each lane.
fn sums(row: &Row) -> Option<String> {
    let mut parts = row.name.strip_prefix("mfma.")?.split('.');
    let element = parts.next()?;
    let mut sizes = parts.next()?.split(|letter: char| !letter.is_ascii_digit()).map(|size| size.parse::<u32>());
    let [side, _, depth] = [sizes.next()?.ok()?, sizes.next()?.ok()?, sizes.next()?.ok()?];
    let inputs = match row.signature.split(' ').nth(1)? {
        "f32" | "f64" => 1,
        "v2i16" => 2,
        "v4f16" | "v4i16" | "i32" => 4,
        _ => 0,
    };
    let blocks = (64 * inputs / (side * depth)).max(1);
    Some(if (side, element) == (4, "f64") {
        "f64".to_owned()
    } else {
        format!("v{}{element}", side * side * blocks / 64)
    })
}

fn spelled(word: &str, row: &Row) -> Option<String> {
    Some(match (word, word.split_at(1)) {
        ("T", _) if row.name.starts_with("mfma") => spelled(&sums(row)?, row)?,
        ("T", _) if row.name.contains("dot") => return None,
        ("T", _) => "i32".to_owned(),
        ("any", _) => return None,
        ("rsrc", _) => "<4 x i32>".to_owned(),
        ("F" | "f32", _) => "float".to_owned(),
        ("f16", _) => "half".to_owned(),
        ("bf16", _) => "bfloat".to_owned(),
        ("f64", _) => "double".to_owned(),
        _ if let Some((first, second)) = word.split_once('+') => format!("{{ {}, {second} }}", spelled(first, row)?),
        (_, ("p", space)) => format!("ptr addrspace({space})"),
        (_, ("v", rest)) if word != "void" => {
            let (lanes, scalar) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
            format!("<{lanes} x {}>", spelled(scalar, row)?)
        }
        _ => word.to_owned(),
    })
}

fn module(row: &Row) -> Option<String> {
    let mut words = row.signature.split(' ');
    let result = spelled(words.next()?, row)?;
    let mut body = String::new();
    let mut args = Vec::new();
    for (index, word) in words.enumerate() {
        let ty = spelled(word.trim_start_matches('#'), row)?;
        if word.starts_with('#') {
            // Where that is the size of a load into LDS, it cannot be zero.
            args.push(format!("{ty} {}", if row.name.ends_with("lds") && index == 2 { 4 } else { 0 }));
        } else {
            body += &format!("%a{index} = load volatile {ty}, ptr addrspace(1) %p\n");
            args.push(format!("{ty} %a{index}"));
        }
    }
    let prefix = if row.name.ends_with("counter") { "llvm" } else { "llvm.amdgcn" };
    let call = format!("call {result} @{prefix}.{}({})", row.name, args.join(", "));
    body += &if result == "void" { call } else { format!("%r = {call}\nstore {result} %r, ptr addrspace(1) %p") };
    Some(format!("define amdgpu_kernel void @k(ptr addrspace(1) %p) {{\n{body}\nret void\n}}\n"))
}

fn outcome(text: &str, processor: &str) -> Result<(), String> {
    let mut sources = Sources::default();
    let inputs = Inputs { modules: vec![sources.add("k.ll", text).unwrap().id], ..Inputs::default() };
    let amd = AmdOptions { target: Some(processor.parse().unwrap()), ..AmdOptions::default() };
    let options = Options { amd, emit: Emit::Hsaco, verify_each: true, ..Options::default() };
    compile(&mut sources, &inputs, &options).map(drop).map_err(|error| error.message().to_owned())
}

#[test]
fn every_row_compiles_where_its_instruction_exists() {
    let mut faults = Vec::new();
    let mut tried = 0;
    for row in warpsmith_amd_intrinsics::all() {
        let Some(text) = module(row) else { continue };
        let refusals: Vec<String> = PROCESSORS.iter().filter_map(|processor| outcome(&text, processor).err()).collect();
        let is_unexplained = |why: &&String| !why.contains("does not have") || refusals.len() == PROCESSORS.len();
        faults.extend(refusals.iter().find(is_unexplained).map(|why| format!("{}: {why}", row.name)));
        tried += 1;
    }
    assert!(tried > 250 && faults.is_empty(), "{tried} were tried\n{}", faults.join("\n"));
}
