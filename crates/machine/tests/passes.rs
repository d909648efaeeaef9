//! Code that comes close to what a pass or a guard looks for, and must not be taken for it.

use warpsmith_base::Sources;
use warpsmith_device::{Launch, Memory};
use warpsmith_machine::Module;

/// Runs one warp, and gives each lane's `%x`. `%t` is the lane, and `%in` points to the words 0, 1, 2 and so on.
fn results(body: &str) -> Vec<u32> {
    let ptx = format!(
        ".version 8.0 .target sm_90 .address_size 64
        .entry k(.param .u64 in, .param .u64 out) {{
          .reg .pred %p, %q; .reg .b32 %t, %i, %x, %y; .reg .b64 %in, %out, %at, %wide;
          ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x;
          {body}
          mad.wide.u32 %out, %t, 4, %out; st.global.u32 [%out], %x;
        }}"
    );
    let mut sources = Sources::default();
    let mut memory = Memory::default();
    let syntax = warpsmith_ptx::parse(sources.add("passes.ptx", ptx).unwrap()).unwrap();
    let module = Module::load(syntax, &mut memory).unwrap();
    let [input, output] = ["in", "out"].map(|label| memory.allocate(256, label).unwrap());
    let words: Vec<u8> = (0..64).flat_map(u32::to_le_bytes).collect();
    memory.bytes_mut(input, 256).unwrap().copy_from_slice(&words);
    let arguments = [input, output].map(|address| address.to_le_bytes().to_vec()).into();
    module.launch(&mut memory, "k", &Launch { block: [32, 1, 1], arguments, ..Launch::default() }, None, &()).unwrap();
    memory.bytes(output, 128).unwrap().as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

fn each_lane(value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..32).map(value).collect()
}

#[test]
fn a_guard_holds_for_the_whole_line_that_sets_it() {
    let body = "setp.lt.u32 %p, %t, 16; setp.eq.u32 %q, 0, 1; @%p setp.lt.u32 %p|%q, %t, 8; selp.u32 %x, 1, 0, %q;";
    assert_eq!(results(body), each_lane(|lane| (8..16).contains(&lane).into()));
}

#[test]
fn an_address_keeps_the_index_that_it_was_made_with() {
    let body = "add.u32 %i, %t, 1; mad.wide.u32 %at, %i, 4, %in; add.u32 %i, %i, 5; ld.global.u32 %x, [%at];";
    assert_eq!(results(body), each_lane(|lane| lane + 1));
}

#[test]
fn half_of_a_register_is_no_index() {
    let body = "mul.wide.u32 %wide, %t, 4; add.u64 %wide, %wide, 0x500000000; sub.u64 %in, %in, 0x500000000;
        add.u64 %at, %in, %wide; ld.global.u32 %y, [%at]; add.u64 %in, %in, 0x500000000;
        cvt.u64.u32 %out, %wide; add.u64 %out, %in, %out; ld.global.u32 %x, [%out]; add.u32 %x, %x, %y;
        ld.param.u64 %out, [out];";
    assert_eq!(results(body), each_lane(|lane| 2 * lane));
}

#[test]
fn a_register_that_a_guard_sets_keeps_its_value_round_a_loop() {
    let body = "mov.u32 %i, 0; mov.u32 %x, 0;
        again: setp.eq.u32 %p, %i, 0; @%p add.u32 %y, %t, 7; add.u32 %x, %x, %y;
        mul.wide.u32 %wide, %i, %i; { .reg .b32 %low; cvt.u32.u64 %low, %wide; sub.u32 %x, %x, %low; }
        add.u32 %i, %i, 1; setp.lt.u32 %q, %i, 3; @%q bra again;";
    assert_eq!(results(body), each_lane(|lane| 3 * (lane + 7) - 5));
}

#[test]
fn the_one_nan_shows_wherever_bits_do() {
    let nan = "or.b32 %i, %t, 0xffc00100; add.f32 %y, %i, %i;";
    for rest in ["mov.b32 %x, %y;", "mul.f32 %x, %y, %y;", "fma.rn.f32 %i, %y, %y, %y; and.b32 %x, %i, %y;"] {
        assert_eq!(results(&format!("{nan} {rest}")), [0x7fff_ffff; 32], "{rest}");
    }
}
