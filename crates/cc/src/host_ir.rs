//! The changes to the IR text that clang makes of the host's side, before clang compiles it. They concern only the
//! registration that clang itself generates, and the variables that our own header marks.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;

use crate::relocatable::{REGISTRAR, SECTION};

/// What clang is given as the fatbin, so that both sides can be parsed at once.
pub const PLACEHOLDER: &str = "the place of Warpsmith's fatbin";
const MANAGED_SECTION: &str = "section \"warpsmith.managed\"";

pub struct DeviceParts<'a> {
    pub fatbin: &'a [u8],
    /// For relocatable code, the module's name and the file of its records.
    pub relocatable: Option<(&'a str, &'a Path)>,
}

pub fn defines_main(ir: &str) -> bool {
    ir.lines().any(|line| line.starts_with("define ") && line.contains(" @main("))
}

pub fn complete(ir: &str, device: &DeviceParts) -> String {
    let managed: Vec<Managed> = ir.lines().filter_map(Managed::declared_by).collect();
    let managed_names: HashSet<&str> = managed.iter().map(|variable| variable.name).collect();
    let placeholder = format!("[{} x i8] c\"{PLACEHOLDER}\"", PLACEHOLDER.len());
    let mut out = String::new();
    for line in ir.lines() {
        let changed = if line.starts_with('@') && line.contains(&placeholder) {
            Some(line.replace(&placeholder, &format!("[{} x i8] c\"{}\"", device.fatbin.len(), escaped(device.fatbin))))
        } else if line.starts_with("@llvm.global_ctors ") {
            // As with nvcc, the program's own constructors can launch kernels.
            Some(line.replace("i32 65535, ptr @__cuda_module_ctor", "i32 101, ptr @__cuda_module_ctor"))
        } else if let Some(variable) = Managed::declared_by(line) {
            Some(variable.pointer())
        } else if line.starts_with("declare void @__cudaRegisterManagedVar(") {
            // clang declares the function of HIP's runtime, and never calls it.
            Some("declare void @__cudaRegisterManagedVar(ptr, ptr, ptr, ptr, i32, i64, i32, i32)".to_owned())
        } else if managed.is_empty() {
            None
        } else {
            redirect_use(line, &managed_names)
        };
        out.push_str(changed.as_deref().unwrap_or(line));
        out.push('\n');
    }
    if !managed.is_empty() {
        out.push_str("@warpsmith.handle = internal global ptr null\n");
        if !ir.contains("@__cudaInitModule(") {
            out.push_str("declare i8 @__cudaInitModule(ptr)\n");
        }
        out.extend(managed.iter().map(Managed::accessor));
    }
    device.relocatable.into_iter().fold(out, |ir, (module, records)| with_records(ir, module, records))
}

/// clang names a module after its source alone, which may be compiled twice for one program.
fn with_records(mut ir: String, module: &str, records: &Path) -> String {
    let declaration = format!("declare void @{REGISTRAR}");
    let own_name = ir.lines().find_map(|line| Some(line.strip_prefix(&declaration)?.split_once('(')?.0.to_owned()));
    let Some(own_name) = own_name else { return ir };
    for prefix in [REGISTRAR, "__fatbinwrap"] {
        ir = ir.replace(&format!("@{prefix}{own_name}"), &format!("@{prefix}{module}"));
    }
    let path: String = records.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
    let assembly = format!(".pushsection {SECTION},\"e\"\n.incbin \"{path}\"\n.popsection");
    ir + &format!("module asm \"{}\"\n", escaped(assembly.as_bytes()))
}

fn escaped(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, &byte| {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => drop(write!(text, "\\{byte:02X}")),
        }
        text
    })
}

/// A `__managed__` variable. It becomes a pointer that the runtime fills in, and a function that reads the pointer.
struct Managed<'a> {
    /// With its `@`.
    name: &'a str,
    linkage: &'a str,
}

impl<'a> Managed<'a> {
    fn declared_by(line: &'a str) -> Option<Managed<'a>> {
        let (name, rest) =
            (line.starts_with('@') && line.contains(MANAGED_SECTION)).then(|| line.split_once(" = "))??;
        let linkage = match rest.split(' ').next()? {
            linkage @ ("internal" | "external") => linkage,
            "linkonce_odr" | "weak_odr" | "weak" => "weak_odr",
            _ => "",
        };
        Some(Managed { name, linkage })
    }

    fn pointer(&self) -> String {
        let Managed { name, linkage } = self;
        format!("{name} = {linkage} global ptr{}", if *linkage == "external" { "" } else { " null" })
    }

    fn accessor(&self) -> String {
        let Managed { name, linkage } = self;
        let accessor = accessor_of(name);
        if *linkage == "external" {
            return format!("declare ptr {accessor}()\n");
        }
        // A program that runs with no device has nothing at the address, and stops at its first use, as with nvcc.
        format!(
            "define {linkage} ptr {accessor}() {{
  %known = load ptr, ptr {name}
  %is_unknown = icmp eq ptr %known, null
  br i1 %is_unknown, label %ask, label %done
ask:
  %handle = load ptr, ptr @warpsmith.handle
  call i8 @__cudaInitModule(ptr %handle)
  br label %done
done:
  %address = load ptr, ptr {name}
  ret ptr %address
}}
"
        )
    }
}

fn accessor_of(name: &str) -> String {
    format!("@\"{}.address\"", name[1..].trim_matches('"'))
}

/// Changes an instruction that takes the address of a managed variable, or that registers one.
fn redirect_use(line: &str, managed: &HashSet<&str>) -> Option<String> {
    if let Some((start, rest)) = line.split_once("@llvm.threadlocal.address.p0(") {
        let (operand, end) = rest.split_once(')')?;
        let name = managed.get(&operand[operand.find('@')?..])?;
        return Some(format!("{start}{}(){end}", accessor_of(name)));
    }
    let operands = line.strip_prefix("  call void @__cudaRegisterVar(")?;
    let (handle, rest) = operands.split_once(", ptr ")?;
    managed.get(rest.split_once(", ")?.0)?;
    Some(format!("  store {handle}, ptr @warpsmith.handle\n  call void @__cudaRegisterManagedVar({operands}"))
}
