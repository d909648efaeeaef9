//! A kernel whose blocks race is the user's bug, and yet its run is defined: each word read is one that was written.

use std::num::NonZero;

use warpsmith_base::Sources;
use warpsmith_device::{Launch, Memory};
use warpsmith_machine::Module;

const BLOCKS: u32 = 64;
const THREADS: u32 = 64;

/// Every block stores its own word to the same places, and reads them back. `access` uses `%at`, `%own` and `%seen`.
fn race(access: &str) -> Vec<u32> {
    let ptx = format!(
        ".version 8.0 .target sm_90 .address_size 64
        .entry k(.param .u64 data, .param .u64 out) {{
          .reg .pred %p; .reg .b32 %t, %g, %own, %seen, %other, %round; .reg .b64 %data, %out, %at;
          ld.param.u64 %data, [data]; ld.param.u64 %out, [out];
          mov.u32 %t, %tid.x; mov.u32 %g, %ctaid.x;
          mad.lo.u32 %own, %g, 0x01010101, 0x01010101; mov.u32 %round, 0;
          again: {access}
          add.u32 %round, %round, 1; setp.lt.u32 %p, %round, 200; @%p bra again;
          mad.lo.u32 %g, %g, {THREADS}, %t; mad.wide.u32 %out, %g, 4, %out; st.global.u32 [%out], %seen;
        }}"
    );
    let mut sources = Sources::default();
    let mut memory = Memory::default();
    let syntax = warpsmith_ptx::parse(sources.add("racy.ptx", ptx).unwrap()).unwrap();
    let module = Module::load(syntax, &mut memory).unwrap();
    let size = 4 * BLOCKS * THREADS;
    let buffers = ["data", "out"].map(|label| memory.allocate(size.into(), label).unwrap());
    let arguments = buffers.map(|address| address.to_le_bytes().to_vec()).into();
    let launch = Launch { grid: [BLOCKS, 1, 1], block: [THREADS, 1, 1], arguments, ..Launch::default() };
    module.launch(&mut memory, "k", &launch, NonZero::new(4), &()).unwrap();
    memory
        .bytes(buffers[1], size as usize)
        .unwrap()
        .as_chunks()
        .0
        .iter()
        .map(|word| u32::from_le_bytes(*word))
        .collect()
}

#[test]
fn racing_words_are_never_torn_or_invented() {
    let word = "st.global.u32 [%at], %own; ld.global.u32 %seen, [%at];";
    let accesses = [
        format!("mad.wide.u32 %at, %t, 4, %data; {word}"),
        format!("mad.wide.u32 %at, %t, 12, %data; {word}"),
        format!("mov.b64 %at, %data; {word}"),
        format!("mul.lo.u32 %other, %t, %t; mad.wide.u32 %at, %other, 4, %data; {word}"),
        "mad.wide.u32 %at, %t, 8, %data; st.global.v2.u32 [%at], {%own, %own}; ld.global.v2.u32 {%other, %seen}, [%at];"
            .into(),
        "mad.wide.u32 %at, %t, 4, %data; atom.global.exch.b32 %other, [%at], %own; ld.global.u32 %seen, [%at];".into(),
    ];
    for access in accesses {
        let was_written = |word: &u32| word.is_multiple_of(0x0101_0101) && (1..=BLOCKS).contains(&(word & 0xff));
        assert!(race(&access).iter().all(was_written), "{access}");
    }
}
