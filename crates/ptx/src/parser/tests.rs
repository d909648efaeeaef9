use warpsmith_base::Sources;

use super::*;
use crate::syntax::{Constant, Loc, Operand, Relocation, Statement};

const HEADER: &str = ".version 8.0\n.target sm_80, debug\n.address_size 64\n";

const KITCHEN_SINK: &str = r#"
.extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);
.weak .func stop() .noreturn { trap; }
.alias halt, stop;
.global .attribute(.managed) .align 8 .u64 table[] = {stop, generic(table)+8};
.global .samplerref sampler = { addr_mode_0 = clamp_to_border, filter_mode = nearest };
.extern .shared .align 16 .b8 dynamic[];
.visible .entry k(.param .u64 .ptr .global .align 1 p, .param .align 8 .b8 s[24]) .maxntid 128, 1, 1 .pragma "x"; {
  .reg.b32 %r<4>, t; /* a comment */
  .loc 1 7 3, function_name $L__info+4, inlined_at 1 9 1
  { .reg .pred p; WAIT: @!p bra.uni WAIT; }
  ld .shared::cta .v2.b32 {%r0, _}, [%r1+-8];
  shfl.sync.up.b32 %r0|p, %r1, 1, 0, -1;
  list: .branchtargets A, B;
  proto: .callprototype (.param .b32 _) _ (.param .b32 _);
  call (r), %rd1, (a), proto;
}
.file 1 "gr\303\266\303\237e \"x\".cu", 1700000000, 12
.section .debug_info { .b32 .debug_abbrev $L__end: .b8 1, 2 }
"#;

fn parsed(text: &str) -> Result<Module> {
    parse(Sources::default().add("k.ptx", format!("{HEADER}{text}"))?)
}

fn bytes_of(declaration: &str) -> Vec<u8> {
    parsed(declaration).unwrap().variables.remove(0).bytes
}

#[test]
fn reads_what_producers_write() {
    let module = parsed(KITCHEN_SINK).unwrap();
    assert_eq!(module.files, [(1, "größe \"x\".cu".to_owned())]);
    assert_eq!(module.variables.iter().map(|variable| variable.size).collect::<Vec<_>>(), [16, 8, 0]);
    let kernel = module.kernels().next().unwrap();
    let layout: Vec<_> = kernel.parameters.iter().map(|p| (p.size, p.align, p.is_pointer)).collect();
    assert_eq!(layout, [(8, 8, true), (24, 8, false)]);
    let body = kernel.body.as_ref().unwrap();
    assert!(matches!(body[2], Statement::Loc(Loc { file: 1, line: 7, column: 3 })));
    let Statement::Instruction(load) = &body[8] else { panic!("{:?}", body[8]) };
    assert_eq!(&module[load.opcode], "ld.shared::cta.v2.b32");
    assert!(matches!(&load.operands[1], Operand::Address(parts) if matches!(parts[..], [Operand::Offset(_, -8)])));
}

#[test]
fn initialisers_become_bytes_and_relocations() {
    assert_eq!(bytes_of(".const .s16 a[2][2] = {{-1}, {010, 0b11}};"), [255, 255, 0, 0, 8, 0, 3, 0]);
    assert_eq!(bytes_of(".global .f32 a[] = {1.5e+0, 0fFF800001};"), [0, 0, 0xc0, 0x3f, 1, 0, 0x80, 0xff]);
    assert_eq!(bytes_of(".global .u8 a[] = {0xFF00(0x1234), 1 + 2 * 3 << 1, -1 < 0U ? 1 : WARP_SZ};"), [0x12, 14, 32]);
    let module = parsed(".global .u8 a[8] = {7, 0xFF00(generic(a)+4)};").unwrap();
    let Relocation { offset, size, addend, generic, shift, .. } = module.variables[0].relocations[0];
    assert_eq!((offset, size, addend, generic, shift), (1, 1, 4, true, 8));
    assert_eq!(Constant::Double(1.0).bits_as(crate::Type::Bits(32)), 0x3f80_0000);
}

#[test]
fn faults_are_named() {
    for (text, wanted) in [
        (".global .u8 a[1] = {1, 2};", "too many values"),
        (".global .u8 a = 1 / 0;", "`/` has no value"),
        (".global .u64 a[1099511627776];", "limit of 256 GiB"),
        (".global .align 3 .u8 a;", "power of two"),
        (".entry k() { mov.b32 %r, 0f12; }", "a valid number"),
        (".entry k() { ret }", "found `}`"),
        (&format!(".entry k() {}", "{".repeat(100_000)), "nested too deeply"),
        (&format!(".global .u8 a = {};", "-(".repeat(100_000)), "nested too deeply"),
    ] {
        let message = parsed(text).unwrap_err().to_string();
        assert!(message.contains(wanted), "{message}");
    }
}

#[test]
fn a_file_cut_inside_a_kernel_is_refused() {
    let kernel = KITCHEN_SINK.find(".visible .entry").unwrap() + 1..KITCHEN_SINK.find("\n.file").unwrap();
    assert!(kernel.into_iter().all(|end| parsed(&KITCHEN_SINK[..end]).is_err()));
}
