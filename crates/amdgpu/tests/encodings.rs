//! Recorded instructions of every family, both ways.

mod common;

use common::{isa_of, section, try_assemble};
use warpsmith_amdgpu::dis;
use warpsmith_amdgpu::isa::{self, File, Instruction, InstructionSet, Isa, Mnemonic, Modifier, Register, Value};

#[test]
fn recorded_instructions_assemble_and_disassemble() {
    let files = [include_str!("sources/encodings.txt"), include_str!("sources/own_encodings.txt")];
    for line in files.into_iter().flat_map(str::lines).filter(|line| !line.starts_with('#')) {
        let [processor, words, text] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (processor, isa) = isa_of(processor);
        let (written, printed) = text.split_once(" => ").unwrap_or((text, text));
        let code: Vec<u8> =
            words.split('_').flat_map(|word| u32::from_str_radix(word, 16).unwrap().to_le_bytes()).collect();
        let object =
            try_assemble(Some(processor), isa.wave64, written).unwrap_or_else(|report| panic!("{line}\n{report}"));
        assert_eq!(section(&object, ".text"), code, "{line}");
        assert_eq!(dis::raw(isa, &code).trim(), printed);
    }
}

#[test]
fn a_typed_instruction_takes_the_shortest_form_that_holds_it() {
    let isa = Isa::new(InstructionSet::Gfx942, true);
    let vector = |first| Value::Register(Register::new(File::Vector, first, 1));
    let mut add = Instruction::new(Mnemonic::named(b"v_add_f32").unwrap());
    add.operands.extend([vector(0), Value::Float(0.5), vector(2)].map(Into::into));
    assert_eq!(isa::encode(isa, &add).map(|encoded| (encoded.bits, encoded.bytes)), Ok((0x0200_04F0, 4)));
    add.modifiers.push((Modifier::Clamp, 1));
    assert_eq!(isa::encode(isa, &add).map(|encoded| (encoded.bits, encoded.bytes)), Ok((0x0002_04F0_D101_8000, 8)));
}

#[test]
fn an_image_or_an_export_that_does_not_suit_its_modifiers_is_refused() {
    let cases = [
        ("gfx1030", "image_load v[0:1], v2, s[0:7] dmask:0x7 dim:1D", "this operand is 3 registers wide"),
        ("gfx1030", "image_load v0, v2, s[0:7] dmask:0x1 dim:2D", "this operand is 2 registers wide"),
        ("gfx1201", "image_load v0, [v2, v4], s[0:7] dmask:0x1 dim:3D", "a list of addresses has 3 items"),
        ("gfx1100", "image_load v0, [v2, s4], s[0:7] dmask:0x1 dim:2D", "must be in whole vector registers"),
        ("gfx1100", "image_load v0, v2, s[0:7] dmask:0x1 dim:4D", "expected one of 1D, 2D"),
        ("gfx90a", "image_load v[1:2], v4, s[0:7] dmask:0x3", "must be a multiple of 2"),
        ("gfx90a", "image_load v0, v18446744073709551615, s[0:7] dmask:0x1", "no register with this number"),
        ("gfx1030", "exp mrt0 v0, v1, off, off compr", "each pair of channels is in one register"),
    ];
    for (processor, text, cause) in cases {
        let report = try_assemble(Some(processor), false, text).unwrap_err();
        assert!(report.contains(cause), "{report}");
    }
}

#[test]
fn the_name_of_a_graphics_flag_is_a_symbol_elsewhere() {
    let object = try_assemble(Some("gfx942"), true, "done = 5\ns_mov_b32 s0 done\nv_accvgpr_read_b32 v0 a16").unwrap();
    let text = dis::raw(isa_of("gfx942").1, &section(&object, ".text"));
    assert_eq!(text, "\ts_mov_b32 s0, 5\n\tv_accvgpr_read_b32 v0, a16\n");
}
