//! Line and frame tables, and what becomes of them when a disassembly is edited.

mod common;

use common::{assemble, assemble_aloud, round_trip, section};
use gimli::{BaseAddresses, DebugFrame, DebugLine, DebugLineOffset, LittleEndian, Register, RegisterRule};
use gimli::{UnwindContext, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol};
use warpsmith_amdgpu::object::CodeObject;

const SOURCE: &str = include_str!("sources/debug.s");

fn program() -> CodeObject<'static> {
    assemble("gfx90a", &SOURCE.replace(".eh_frame, ", ""))
}

/// In a linked file: each row's distance from `f`, its file, its line and its column.
fn rows(file: &[u8]) -> Vec<[u64; 4]> {
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(file).unwrap();
    let start = file.symbol_by_name("f").unwrap().address();
    let lines = DebugLine::new(file.section_by_name(".debug_line").unwrap().data().unwrap(), LittleEndian);
    let mut program = lines.program(DebugLineOffset(0), 8, None, None).unwrap().rows();
    let mut rows = Vec::new();
    while let Some((_, row)) = program.next_row().unwrap() {
        let column = if let gimli::ColumnType::Column(column) = row.column() { column.get() } else { 0 };
        rows.push([row.address().wrapping_sub(start), row.file_index(), row.line().unwrap().get(), column]);
    }
    rows
}

#[test]
fn the_line_table_has_a_row_for_each_loc() {
    let first = [[0, 0, 3, 0], [4, 2, 400, 7], [4, 1, 2, 7], [84, 1, 9, 0], [1284, 1, 10, 0], [1288, 1, 10, 0]];
    assert_eq!(rows(&program().link().unwrap()), [&first[..], &[[1288, 1, 1, 0], [1292, 1, 1, 0]]].concat());
}

#[test]
fn the_frame_table_says_where_registers_are_saved() {
    let source = ".cfi_sections .debug_frame\n.cfi_startproc\n.cfi_def_cfa s32, 0\ns_nop 0\n.cfi_offset v1, -8\n\
                  s_endpgm\n.cfi_endproc";
    let bytes = section(&assemble("gfx90a", source), ".debug_frame");
    let frames = DebugFrame::new(&bytes, LittleEndian);
    let rule = |address: u64| {
        let mut context = UnwindContext::new();
        let row = frames.unwind_info_for_address(
            &BaseAddresses::default(),
            &mut context,
            address,
            DebugFrame::cie_from_offset,
        );
        row.unwrap().register(Register(2561))
    };
    assert_eq!([rule(0), rule(4)], [None, Some(RegisterRule::Offset(-8))]);
}

#[test]
fn an_edit_to_the_code_drops_the_debug_sections_with_a_warning() {
    for file in [program().write(), program().link().unwrap(), assemble("gfx90a", SOURCE).link().unwrap()] {
        let edited = round_trip(&file).replace("\nf:\n", "\nf:\ns_nop 1\n");
        let mut messages = Vec::new();
        let object = assemble_aloud(None, false, &edited, &mut messages).unwrap();
        assert_eq!(messages.len(), 1);
        assert!(object.sections.iter().all(|section| section.name.starts_with(b".text")));
        round_trip(&object.link().unwrap());
    }
}

#[test]
fn debug_addresses_follow_code_that_is_only_moved() {
    let file = program().link().unwrap();
    let moved = assemble("gfx90a", &format!("{}\n.rodata\n.zero 10000", round_trip(&file))).link().unwrap();
    assert_eq!(rows(&moved), rows(&file));
}
