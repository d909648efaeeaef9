//! The assembler's language, and what it says about faults.

mod common;

use common::{assemble, assemble_aloud, round_trip, section, try_assemble};
use warpsmith_amdgpu::asm::Message;
use warpsmith_amdgpu::target::Processor;

#[test]
fn each_source_gives_the_bytes_of_its_plainer_twin() {
    let twins = [
        (
            ".byte 1 + 2 * 3, 1 | 2 + 4, 1 << 2 + 1, 3 > 2, !5, ~0 & 7, 'a', 010, 0b11, 0ffh",
            ".byte 7, 7, 5, -1, 0, 7, 97, 8, 3, 255",
        ),
        (
            ".byte max(1, 9, 4), alignto(5, 4), or(1, 4), extrasgprs(1, 0, 0), totalnumvgprs(3, 2)",
            ".byte 9, 8, 5, 2, 3",
        ),
        ("a: .byte b - a, later\nb: later = 7", ".byte 2, 7"),
        ("x = 1\n.byte x\nx = x + 1\n.byte x", ".byte 1, 2"),
        ("a:\nx = a\n.byte x - a\nx = x + 2\n.byte x - a", ".byte 0, 2"),
        (".rept 2\n.rept 2\n.byte 1\n.endr\n.byte \\+\n.endr", ".byte 1, 1, 0, 1, 1, 1"),
        (".irp n, 1, 2 + 3 4\n.byte \\n\n.endr\n.irpc c, 67\n.byte 1\\c\n.endr", ".byte 1, 5, 4, 16, 17"),
        (
            ".macro m a, b=2, c:vararg\n.byte \\a\\()0, \\b, \\@\n.ifb \\c\n.exitm\n.endif\n.byte \\c\n.endm\nm 1\nm b=3, a=2\nm 3 4 5, 6",
            ".byte 10, 2, 0, 20, 3, 1, 30, 4, 2, 5, 6",
        ),
        (
            ".if 0\n.if 1\n.error\n.endif\n.elseif 2\n.byte 1\n.else\n.byte 2\n.endif\n.ifndef no\n.byte 3\n.endif",
            ".byte 1, 3",
        ),
        (".include \"five.inc\"\n.byte FIVE\n.incbin \"five.inc\", 1, 3", ".byte 5\n.ascii \"set\""),
        ("\u{feff}# note\r\n.byte 1 ; größe\r\n/* two\r\nlines */ .byte 2 // end\0", ".byte 1, 2"),
        (".byte 1\n.p2align 3\n.balign 16, 7\n.p2align 8,,4", ".long 1, 0xbf800000\n.fill 8, 1, 7"),
        (
            ".uleb128 300\n.sleb128 -129\n.float 1\n.asciz \"\\x41\\101\\t\"",
            ".byte 0xac, 2, 0xff, 0x7e\n.long 0x3f800000\n.byte 65, 65, 9, 0",
        ),
        (".altmacro\n.macro m n\nv_mov_b32 v\\n, 0\n.endm\nx = 3\nm %x + 1", "v_mov_b32 v4, 0"),
        (
            "v_add_f32 v0, neg(1.5), v1\nv_pk_add_f16 v0, v1, v2 op_sel_hi:[1,1,1]",
            "v_add_f32 v0, -1.5, v1\nv_pk_add_f16 v0, v1, v2",
        ),
        // Each lies just above a tie, which rounding twice would lose.
        ("v_add_f16 v0, 1.00048828125001, v1", "v_add_f16 v0, 0x3c01, v1"),
        (".float 1.00000005960464477539062500001, - 2e+0", ".long 0x3f800001, 0xc0000000"),
        (".macro m s\n.ifb \"\\s;\"\n.else\n.byte 1\n.endif\n.endm\nm", ".byte 1"),
        (".byte x\nx = 1\nx = 2\n.byte x", ".byte 1, 2"),
        (".float nan\n.double -nan", ".long 0x7fffffff, -1, -1"),
        ("a: .uleb128 b - a\n.sleb128 a - b\n.zero 125\nb:", ".uleb128 129\n.sleb128 -129\n.zero 125"),
        ("1: s_branch 1f\ns_branch 1b\n1:", "s_branch 1\ns_branch -2"),
        ("v_mov_b32 v0, later\nlater = 5", "v_mov_b32 v0, lit(5)"),
        (
            "v_mov_b32 v[2 * 3], s9\n.byte .amdgcn.next_free_vgpr, .amdgcn.next_free_sgpr\n.end\nrubbish",
            "v_mov_b32 v6, s9\n.byte 7, 10",
        ),
    ];
    for (source, twin) in twins {
        assert_eq!(
            section(&assemble("gfx900", source), ".text"),
            section(&assemble("gfx900", twin), ".text"),
            "{source}"
        );
    }
}

#[test]
fn on_gfx10_1_no_branch_to_a_label_has_the_offset_0x3f() {
    let code = |target: &str, source: &str| section(&assemble(target, source), ".text");
    let gap = |words: u32| format!(".fill {words}, 4, 0x7e000000");
    let one = format!("s_cbranch_execz end\n{}\nend:", gap(63));
    assert_eq!(code("gfx1012", &one), code("gfx1012", &format!("s_cbranch_execz 64\ns_nop 0\n{}", gap(63))));
    assert_eq!(code("gfx1030", &one), code("gfx1030", &format!("s_cbranch_execz 63\n{}", gap(63))));
    // Padding the second makes the first need it too.
    let two = format!("s_branch a\ns_branch b\n{}\na: {}\nb:", gap(61), gap(2));
    let padded = format!("s_branch 64\ns_nop 0\ns_branch 64\ns_nop 0\n{}", gap(63));
    assert_eq!(code("gfx1010", &two), code("gfx1010", &padded));
    let stored = one.replace("end", ".L0_100");
    assert_eq!(code("gfx1012", &stored), code("gfx1030", &stored));
    assert_eq!(code("gfx1012", &format!("s_nop 0\n{stored}"))[4..], code("gfx1012", &one));
    let source = round_trip(&assemble("gfx1010", &format!("s_branch 63\n{}", gap(63))).write());
    assert!(source.contains("mishandles"), "{source}");
}

#[test]
fn warnings_and_prints_are_given_once_even_if_assembling_fails() {
    let source = ".warning \"mind\"\n.if 0\n.warning\n.endif\n.print \"said\"\n.uleb128 b - a\na: .zero 200\nb:";
    for ending in ["", "\n.error"] {
        let mut messages = Vec::new();
        let object = assemble_aloud(Some("gfx900"), false, &format!("{source}{ending}"), &mut messages);
        assert_eq!(object.is_ok(), ending.is_empty());
        let [Message::Warning(warning), Message::Print(text)] = &messages[..] else { panic!("{messages:?}") };
        assert!(warning.message() == "mind" && text == b"said");
    }
}

#[test]
fn before_gfx10_only_may_a_format_be_given_in_parts() {
    let load = "tbuffer_load_format_x v4, off, s[8:11], dfmt:4, nfmt:7, s3";
    assert!(try_assemble(Some("gfx900"), false, load).is_ok());
    assert!(try_assemble(Some("gfx1030"), false, load).unwrap_err().contains("no `dfmt`"));
}

#[test]
fn long_chains_and_unclosed_text_are_read_in_one_pass() {
    let aliases: String =
        (0..100_000).map(|number| format!(".globl a{0}\na{0} = a{number} + 1\n", number + 1)).collect();
    let object = assemble("gfx900", &format!("a0:\n{aliases}"));
    assert_eq!(object.symbols.last().unwrap().value, 100_000);
    let skipped = format!(".if 0\n{}\"{}\n.endif\n.byte 1", "/* \n".repeat(500_000), "\\\"".repeat(500_000));
    assert_eq!(section(&assemble("gfx900", &skipped), ".text"), [1]);
}

#[test]
fn every_processor_ends_a_program_and_pads_with_no_operation() {
    for processor in Processor::all() {
        let end: u32 = if processor.version()[0] >= 11 { 0xBFB0_0000 } else { 0xBF81_0000 };
        let code = section(&assemble(&processor.to_string(), "s_endpgm\n.p2align 3"), ".text");
        assert_eq!(code, [end, 0xBF80_0000].map(u32::to_le_bytes).concat(), "{processor}");
    }
}

#[test]
fn a_fault_is_named_with_its_place() {
    let kernel = |lines: &str| format!(".amdhsa_kernel k\n.amdhsa_next_free_sgpr 8\n{lines}\n.end_amdhsa_kernel");
    let faults = [
        ("v_ad_f32 v0, v1, v2".to_owned(), "k.s:1:1", "did you mean `v_add_f32`"),
        ("v_wmma_f32_16x16x16_f16 v0".to_owned(), "k.s:1:1", "gfx1100"),
        ("v_add_f32 v0, s1, s2".to_owned(), "k.s:1:1", "only one scalar"),
        ("v_add_f64 v[0:1], v[3:4], v[6:7]".to_owned(), "k.s:1:19", "multiple of 2"),
        ("s_mov_b64 s[0:1], s2".to_owned(), "k.s:1:19", "2 registers wide"),
        ("s_add_u32 s0, 100, 200".to_owned(), "k.s:1:20", "one literal"),
        ("v_fma_f32 v0, v1, 1.5, v2".to_owned(), "k.s:1:19", "no literal"),
        ("global_load_dword v0, v[0:1], off offset:4096".to_owned(), "k.s:1:1", "`offset` cannot"),
        ("global_atomic_add v0, v[0:1], v2, off".to_owned(), "k.s:1:1", "`glc`"),
        ("s_waitcnt vmcnt(64)".to_owned(), "k.s:1:17", "from 0 to 63"),
        ("s_branch nowhere".to_owned(), "k.s:1:10", "`nowhere` is not defined"),
        ("s_branch far\n.zero 200000\nfar:".to_owned(), "k.s:1:10", "128 KiB"),
        ("UC_VERSION_GFX7:".to_owned(), "k.s:1:1", "is predefined"),
        ("a:\na:".to_owned(), "k.s:2:1", "already defined"),
        ("a = b\nb = a\n.long a".to_owned(), "k.s:3:7", "in terms of itself"),
        (".byte 256".to_owned(), "k.s:1:7", "does not fit"),
        (".macro m\ns_nopp\n.endm\n\nm".to_owned(), "k.s:5:1", "the line, expanded, is `s_nopp`"),
        (".rept 2\n\ns_nopp\n.endr".to_owned(), "k.s:3:1", "s_nopp"),
        (".include \"faulty.inc\"".to_owned(), "faulty.inc:2:1", "s_nopp"),
        (".if 1".to_owned(), "k.s:1:1", "no `.endif`"),
        (".amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"".to_owned(), "k.s:1:1", "is for gfx900"),
        (".amdgpu_metadata\na: 1\nb: [\n}\n.end_amdgpu_metadata".to_owned(), "k.s:4:1", "metadata is invalid"),
        (kernel(".amdhsa_accum_offset 4"), "k.s:1:1", "`.amdhsa_next_free_vgpr` is required"),
        (kernel(".amdhsa_next_free_vgpr 513"), "k.s:3:1", "from 0 to 512"),
        (kernel(".amdhsa_wavefront_size32 1"), "k.s:3:1", "gfx90a does not have"),
        (".file 1 \"a.c\"\n.loc 2 1".to_owned(), "k.s:2:6", "no `.file` has declared file 2"),
        (".file 2 \"a.c\"".to_owned(), "k.s:1:1", "file 1 is not declared"),
        (".cfi_undefined 16".to_owned(), "k.s:1:1", "follows no `.cfi_startproc`"),
        (".cfi_startproc".to_owned(), "k.s:1:1", "no `.cfi_endproc`"),
        (".cfi_startproc\n.cfi_lsda 0, x".to_owned(), "k.s:2:1", "unknown directive"),
        (".uleb128 nowhere".to_owned(), "k.s:1:10", "`nowhere` is not defined"),
        // The limits.
        (".macro m\nm\n.endm\nm".to_owned(), "k.s:4:1", "nested only 1000 deep"),
        (".include \"self.inc\"".to_owned(), "self.inc:1:1", "nested only 1000 deep"),
        (".rept 1 << 40\n.endr".to_owned(), "k.s:1:1", "256 MiB"),
        (".zero 1 << 40".to_owned(), "k.s:1:1", "512 MiB"),
        (format!(".long {}1", "(".repeat(100_000)), "k.s:1", "nested only 256 deep"),
        (format!(".amdgpu_metadata\n{}\n.end_amdgpu_metadata", "- ".repeat(100_000)), "k.s:2", "nested only 64 deep"),
    ];
    for (source, place, cause) in faults {
        let report = try_assemble(Some("gfx90a"), false, &source).unwrap_err();
        assert!(report.contains(place) && report.contains(cause), "{place} or {cause} is missing from\n{report}");
    }
}

#[test]
fn what_the_loader_cannot_do_is_not_linked() {
    for (source, cause) in [
        ("s_mov_b32 s0, x@rel32@lo", "another object may define it"),
        (".hidden x", "`x` is not defined"),
        ("a: .quad a", "writable"),
        (".section .hash\n.zero 1000\n.quad 0", "one that the linker makes"),
        (
            &"abcd".chars().map(|name| format!(".section {name},\"a\"\n.p2align 29\n.byte 1\n")).collect::<String>(),
            "1 GiB",
        ),
    ] {
        let error = assemble("gfx900", source).link().unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}
