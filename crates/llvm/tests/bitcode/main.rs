//! Bitcode against the text that it stands for. `llvm-as` made the `.bc` files from the `.ll` files beside them:
//! version 22 `everything.bc`, and version 14 `typed.bc`.

use std::process::Command;

use warpsmith_base::{Result, Sources};
use warpsmith_intrinsics::NVPTX;
use warpsmith_ir::{DebugLine, EntityRef, Loc, Module, verify};
use warpsmith_llvm::{is_bitcode, print, read_bitcode, read_bitcode_library, read_text, write_bitcode};

const EVERYTHING: (&[u8], &[u8]) = (include_bytes!("everything.ll"), include_bytes!("everything.bc"));
const TYPED: (&[u8], &[u8]) = (include_bytes!("typed.ll"), include_bytes!("typed.bc"));
const FAR_CALLS: &[u8] = b"declare signext i8 @far() addrspace(1)
define void @near(ptr addrspace(1) %pointer) {
  %direct = call signext addrspace(1) i8 @far()
  call addrspace(1) void %pointer(i8 %direct)
  ret void
}";
const FAR_ALIAS: &[u8] = b"@table = addrspace(4) constant [2 x i32] [i32 1, i32 2]
@second = alias i32, getelementptr (i32, ptr addrspace(4) @table, i64 1)
define i32 @get() {
  %found = load i32, ptr addrspace(4) @second
  ret i32 %found
}";

fn read(bytes: &[u8]) -> Result<Module> {
    let mut sources = Sources::default();
    let source = sources.add("input", bytes)?;
    let module = if is_bitcode(bytes) { read_bitcode(source, &NVPTX) } else { read_text(source, &NVPTX) }?;
    verify(&module).map(|()| module)
}

/// The readers make symbols in different orders, so each definition is compared on its own.
fn definitions(bytes: &[u8]) -> Vec<String> {
    let text = print(&read(bytes).unwrap()).replace("\n  ", "; ").replace("\nb", "; b");
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn bitcode_reads_as_its_text_does() {
    for (text, bitcode) in [EVERYTHING, TYPED] {
        assert_eq!(definitions(bitcode), definitions(text));
    }
}

#[test]
fn debug_lines_and_module_flags_are_read() {
    let (text, bitcode) = (read(TYPED.0).unwrap().context, read(TYPED.1).unwrap().context);
    assert_eq!(bitcode.files, ["/source/walk.cu", "/source/list.h"]);
    let lines = |context: &warpsmith_ir::Context| -> Vec<Vec<_>> {
        let named =
            |it: DebugLine| (it.file, it.line, it.column, context.source_functions[it.function as usize].clone());
        (0..context.locations.values().len())
            .map(|at| context.inlined_lines(Loc::new(at)).map(named).collect())
            .collect()
    };
    assert_eq!(lines(&bitcode), lines(&text));
    assert!(bitcode.reflect_ftz);
}

#[test]
fn written_bitcode_means_what_is_printed() {
    for text in [EVERYTHING.0, TYPED.0, FAR_CALLS, FAR_ALIAS] {
        let module = read(text).unwrap();
        assert_eq!(definitions(&write_bitcode(&module)), definitions(print(&module).as_bytes()));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_reads_written_bitcode_as_it_reads_what_is_printed() {
    let folder = tempfile::tempdir().unwrap();
    let as_llvm_sees = |bytes: &[u8]| {
        std::fs::write(folder.path().join("input"), bytes).unwrap();
        let ended =
            Command::new("opt-22").args(["-S", "-passes=strip", "input"]).current_dir(&folder).output().unwrap();
        assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
        String::from_utf8(ended.stdout).unwrap()
    };
    for text in [EVERYTHING.0, TYPED.0, FAR_CALLS, FAR_ALIAS] {
        let module = read(text).unwrap();
        assert_eq!(as_llvm_sees(&write_bitcode(&module)), as_llvm_sees(print(&module).as_bytes()));
    }
}

#[test]
fn a_wrapper_and_padding_change_nothing() {
    let header = [0x0b17_c0de, 0, 20, TYPED.1.len() as u32, 0].map(u32::to_le_bytes).concat();
    assert_eq!(definitions(&[&header, TYPED.1, &[0; 12]].concat()), definitions(TYPED.1));
    assert_eq!(definitions(&[TYPED.1, &[0]].concat()), definitions(TYPED.1));
}

#[test]
fn of_a_library_only_what_is_needed_is_read() {
    let mut sources = Sources::default();
    let library =
        read_bitcode_library(sources.add("library", EVERYTHING.1).unwrap(), &NVPTX, |name| name == "addresses")
            .unwrap();
    let mut names: Vec<_> = library.context.symbols.values().map(|symbol| &*symbol.name).collect();
    names.sort_unstable();
    assert_eq!(names, ["addresses", "callee", "table"]);
    assert_eq!(library.definitions().count(), 1);
}

fn flipped(whole: &[u8], bit: usize) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    bytes[bit / 8] ^= 1 << (bit % 8);
    bytes
}

#[test]
fn no_flipped_bit_or_cut_causes_a_panic() {
    let written = write_bitcode(&read(EVERYTHING.0).unwrap());
    for whole in [EVERYTHING.1, TYPED.1, &written] {
        let damaged = (32..8 * whole.len()).step_by(3).map(|bit| flipped(whole, bit));
        assert!(damaged.filter(|bytes| read(bytes).is_err()).count() > whole.len() / 2);
        assert!((4..whole.len()).step_by(7).all(|length| read(&whole[..length]).is_err()));
    }
}

/// One bit of a variable's record says whether its type is that of its address.
#[test]
fn an_address_has_to_be_a_pointer() {
    let whole = write_bitcode(&read(b"@g = global i8 1").unwrap());
    let mut refusals = (32..8 * whole.len()).filter_map(|bit| read(&flipped(&whole, bit)).err());
    assert!(refusals.any(|refusal| refusal.message().contains("a variable's address is no pointer")));
}
