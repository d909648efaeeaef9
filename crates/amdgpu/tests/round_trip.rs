//! Whatever the bytes, assembling their disassembly gives them back.

mod common;

use common::{assemble, round_trip, section, try_assemble};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use warpsmith_amdgpu::dis;
use warpsmith_amdgpu::isa::{InstructionSet, Isa};
use warpsmith_amdgpu::object::CodeObject;
use warpsmith_amdgpu::target::Processor;

const PROGRAM: &str = include_str!("sources/program.s");

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, max_shrink_iters: 200, ..Config::default() }
}

/// Checks the round trip of bare code, and returns its text.
fn raw_round_trip(set: InstructionSet, wave64: bool, code: &[u8]) -> String {
    let text = dis::raw(Isa::new(set, wave64), code);
    let again = try_assemble(Some(set.name()), wave64, &text).unwrap_or_else(|report| panic!("{set:?}: {report}"));
    let again = section(&again, ".text");
    if let Some(at) = again.iter().zip(code).position(|(a, b)| a != b).map(|at| at & !3) {
        panic!(
            "{set:?}: {} becomes {:02x?}",
            dis::raw(Isa::new(set, wave64), &code[at.saturating_sub(8)..(at + 8).min(code.len())]),
            &again[at..at + 4]
        );
    }
    assert_eq!(again.len(), code.len());
    text
}

/// Most random words are no instruction, so half of these have few bits set below the prefix and the opcode.
fn words() -> impl Strategy<Value = Vec<u8>> {
    let sparse = any::<[u32; 6]>().prop_map(|[top, a, b, c, d, e]| [top & 0xFFFF_0000 | a & b & 0xFFFF, c & d & e]);
    prop::collection::vec(prop_oneof![any::<[u32; 2]>(), sparse], 500)
        .prop_map(|words| words.concat().into_iter().flat_map(u32::to_le_bytes).collect())
}

fn plain_kernel(processor: Processor) -> CodeObject<'static> {
    let accum = if processor.set().has_unified_registers() { ".amdhsa_accum_offset 4" } else { "" };
    let source = format!(
        ".globl k\n.p2align 8\nk: s_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 8\n\
         .amdhsa_next_free_sgpr 8\n{accum}\n.end_amdhsa_kernel\n"
    );
    assemble(&processor.to_string(), &source)
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn of_any_instruction_bytes(set in prop::sample::select(InstructionSet::ALL), wave64: bool, code in words(), cut in 0..8_usize) {
        raw_round_trip(set, wave64, &code[..code.len() - cut]);
    }

    #[test]
    fn of_any_descriptor(
        processor in prop::sample::select(Processor::all().collect::<Vec<_>>()),
        flips in prop_oneof![prop::collection::vec(352..480_usize, 0..6), prop::collection::vec(0..512_usize, 0..256)],
    ) {
        let mut object = plain_kernel(processor);
        flips.iter().for_each(|bit| object.sections[1].data.to_mut()[bit / 8] ^= 1 << (bit % 8));
        let source = round_trip(&object.write());
        prop_assert!(source.contains(".amdhsa_kernel k") != source.contains("; This descriptor is in bytes: "));
    }

    #[test]
    fn of_any_bytes_between_symbols_and_relocations(noise in words(), share in 1..40_usize) {
        let mut object = assemble("gfx90a", PROGRAM);
        let mut noise = noise.into_iter();
        for section in &mut object.sections {
            section.data.to_mut().iter_mut().step_by(share).zip(&mut noise).for_each(|(byte, noise)| *byte = noise);
        }
        round_trip(&object.write());
    }

    #[test]
    fn a_damaged_file_is_refused_or_printed(linked: bool, damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..8)) {
        let object = assemble("gfx90a", PROGRAM);
        let mut file = if linked { object.link().unwrap() } else { object.write() };
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut file) = *byte);
        match CodeObject::read(&file) {
            Ok(object) => prop_assert!(dis::disassemble(&object).contains(".amdgcn_target")),
            Err(error) => prop_assert!(error.message().starts_with("it"), "{error}"),
        }
    }

    #[test]
    fn a_damaged_source_is_refused_or_round_trips(damage in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index)>(), 1..3)) {
        let mut source = PROGRAM.as_bytes().to_vec();
        damage.iter().for_each(|(at, from)| *at.get_mut(&mut source) = *from.get(PROGRAM.as_bytes()));
        match try_assemble(Some("gfx90a"), false, &String::from_utf8_lossy(&source)) {
            Ok(object) => drop(round_trip(&object.write())),
            Err(report) => prop_assert!(report.contains("k.s:"), "{report}"),
        }
    }
}

#[test]
fn of_every_value_of_the_operands_with_a_syntax_of_their_own() {
    let cases = [
        (
            InstructionSet::Gfx900,
            "s_waitcnt 0\ns_sendmsg 0\ns_getreg_b32 s0, 0\ns_set_gpr_idx_mode 0\nds_swizzle_b32 v0, v0",
        ),
        (InstructionSet::Gfx1200, "s_wait_alu 0\ns_delay_alu 0\ns_sendmsg 0\ns_version 0\ns_waitcnt 0"),
    ];
    for (set, line) in cases.into_iter().flat_map(|(set, lines)| lines.lines().map(move |line| (set, line))) {
        let plain = section(&assemble(set.name(), line), ".text");
        let code: Vec<u8> = (0..=u16::MAX).flat_map(|value| [&value.to_le_bytes(), &plain[2..]].concat()).collect();
        let text = raw_round_trip(set, false, &code);
        assert!(line.contains("gpr_idx") || !text.contains(".long"), "{line}");
    }
}

#[test]
fn of_register_counts_that_are_stored_rounded() {
    for (vgprs, sgprs) in [(50, 2), (50, 23), (42, 42), (256, 102), (0, 0)] {
        let source = format!(
            ".amdhsa_kernel my_kernel\n.amdhsa_next_free_vgpr {vgprs}\n.amdhsa_next_free_sgpr {sgprs}\n.end_amdhsa_kernel"
        );
        let object = assemble("gfx908", &source);
        let printed = dis::disassemble_symbol(&object, "my_kernel.kd").unwrap();
        assert!(printed.contains(".amdhsa_kernel my_kernel"), "{printed}");
        assert!(assemble("gfx908", &printed).write() == object.write(), "{printed}");
    }
}

#[test]
fn of_a_whole_program_linked_or_not() {
    let object = assemble("gfx90a", PROGRAM);
    for file in [object.write(), object.link().unwrap()] {
        let source = round_trip(&file);
        let wanted = [
            "table@rel32@lo+4",
            "helper@rel32@hi+12",
            "outside@gotpcrel32@lo+4",
            "s_cbranch_scc1 .L",
            ".amdhsa_kernel scale",
            ".name: !str 12",
        ];
        wanted.iter().for_each(|wanted| assert!(source.contains(wanted), "{wanted} is missing from\n{source}"));
    }
}

#[test]
fn an_edit_moves_what_points_past_it() {
    let edit = |source: &str| {
        source.replacen("\ts_getpc_b64", "\ts_sleep 1\n\ts_getpc_b64", 1).replacen(
            "\ts_cbranch_scc1",
            "\ts_sleep 2\n\ts_cbranch_scc1",
            1,
        )
    };
    let printed = dis::disassemble(&CodeObject::read(&assemble("gfx90a", PROGRAM).link().unwrap()).unwrap());
    assert_ne!(edit(&printed), printed);
    assert!(assemble("gfx90a", &edit(&printed)).link().unwrap() == assemble("gfx90a", &edit(PROGRAM)).link().unwrap());
}

#[test]
fn of_wave64_and_version_3_and_odd_names() {
    let wave64 = ".type k,@function\nk: v_cmp_eq_u32 vcc, v0, v1\n.rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 2\n.amdhsa_next_free_sgpr 0\n.end_amdhsa_kernel";
    assert!(
        round_trip(&try_assemble(Some("gfx1100"), true, wave64).unwrap().write())
            .contains("v_cmp_eq_u32_e32 vcc, v0, v1")
    );
    assert!(
        round_trip(&assemble("gfx906:sramecc+:xnack-", ".amdhsa_code_object_version 3").write()).contains("version 3")
    );
    let odd = "\"v0\": \"a b\\n\\\"\": twin: other: s_mov_b32 s0, \"exec\"@rel32@lo\n.rename other, \"twin\"\n.section \"x y\",\"a\"\n.quad \"v0\"";
    assert!(round_trip(&assemble("gfx900", odd).write()).contains(".rename twin."));
    for name in
        [".", ".Lwavefront_size", "UC_VERSION_MDP_BIT", ".amdgcn.next_free_vgpr", ".amdgcn.gfx_generation_minor"]
    {
        for symbol in [".set x, 0", "x:", ".quad x"] {
            let source = format!("{symbol}\n.globl x\n.rename x, \"{name}\"");
            assert!(round_trip(&assemble("gfx900", &source).write()).contains(&format!(", \"{name}\"\n")), "{source}");
        }
    }
}

#[test]
fn what_no_source_could_give_is_refused() {
    let whole = || assemble("gfx900", ".amdgpu_lds lds, 4, 4\n.bss\n.zero 1\n.section s,\"aG\",@progbits,g");
    let mut objects = [whole(), whole(), whole(), whole(), whole()];
    objects[0].symbols[0].value = 3;
    objects[1].symbols[0].size = u64::MAX;
    objects[2].sections[1].zeros = 1 << 47;
    objects[3].sections[1].name = Default::default();
    objects[4].sections[2].group.as_mut().unwrap().signature = Default::default();
    let mut files = objects.map(|object| object.write());
    // The writer names a group by a symbol in the group's own section, which has a name to fall back on.
    let name = files[4].windows(7).position(|bytes| bytes == b".group\0").unwrap();
    files[4][name] = 0;
    for file in files {
        let refusal = CodeObject::read(&file).err().unwrap();
        assert!(refusal.message().contains("it is damaged"), "{refusal}");
    }
    assert!(try_assemble(Some("gfx900"), false, ".section \"\"").is_err());
}

#[test]
fn of_an_instruction_with_more_addresses_than_its_signature_has_operands() {
    let source = "image_bvh64_intersect_ray v[8:11], [v[60:61], v161, v[70:72], v[30:32], v[20:22]], s[16:19]";
    assert!(round_trip(&assemble("gfx1100", source).write()).contains(source));
}
