//! A sanitized launch on several threads ends as it does on one: the same fault, memory, text and footprint.

use std::collections::HashSet;
use std::num::NonZero;
use std::sync::{Condvar, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use warpsmith_base::Sources;
use warpsmith_device::{Error, ErrorKind, Footprint, Launch, Memory, Observer, Use, Watch};
use warpsmith_machine::Module;

const BLOCKS: u32 = 512;
const BYTES: usize = 4 * 32 * BLOCKS as usize;

/// Every thread adds 1 to its word of `data`, which shows if it runs twice. Then come the lines of the test.
const KERNEL: &str = "
.version 8.0 .target sm_90 .address_size 64
.extern .func (.param .b32 r) vprintf(.param .b64 format, .param .b64 values);
.global .b8 text[3] = {104, 105, 0};
.entry k(.param .u64 data, .param .u64 fresh) {
  .reg .b32 %t, %b, %v, %w;
  .reg .b64 %data, %fresh, %own, %new, %text;
  .reg .pred %first, %last, %p;
  ld.param.u64 %data, [data];
  ld.param.u64 %fresh, [fresh];
  mov.u32 %t, %tid.x;
  mov.u32 %b, %ctaid.x;
  mad.lo.u32 %t, %b, 32, %t;
  setp.eq.u32 %first, %t, 0;
  setp.eq.u32 %last, %t, 16383;
  mad.wide.u32 %own, %t, 4, %data;
  mad.wide.u32 %new, %t, 4, %fresh;
  ld.global.u32 %v, [%own];
  add.u32 %v, %v, 1;
  st.global.u32 [%own], %v;
  LINES
}";
const PRINT: &str = "{ .param .b64 a; .param .b64 b; .param .b32 r; cvta.global.u64 %text, text;
    st.param.b64 [a], %text; st.param.b64 [b], 0; @%first call (r), vprintf, (a, b); }";

#[derive(Default)]
struct Witness {
    /// Whether the first thread has to wait for another, so that the blocks are surely shared out.
    expects_threads: bool,
    threads: Mutex<HashSet<ThreadId>>,
    has_come: Condvar,
    printed: Mutex<Vec<u8>>,
    uses: Mutex<Vec<Use>>,
    /// How many times the count of the blocks that have ended has come to them all.
    endings: Mutex<u32>,
}

impl Observer for Witness {
    fn print(&self, text: &[u8]) {
        self.printed.lock().unwrap().extend(text);
    }

    fn progress(&self, done: u64, blocks: u64) {
        *self.endings.lock().unwrap() += u32::from(done == blocks);
        let mut threads = self.threads.lock().unwrap();
        let is_new = threads.insert(thread::current().id());
        self.has_come.notify_all();
        if self.expects_threads && is_new && threads.len() == 1 {
            // A launch starts its other threads only after a while.
            thread::sleep(Duration::from_millis(1));
        } else if self.expects_threads {
            drop(self.has_come.wait_timeout_while(threads, Duration::from_millis(500), |threads| threads.len() < 2));
        }
    }

    fn wants_footprint(&self) -> bool {
        true
    }

    fn note_footprint(&self, footprint: Footprint) {
        *self.uses.lock().unwrap() = footprint.uses;
    }
}

#[derive(Debug, PartialEq)]
struct Ending {
    result: Result<(), Error>,
    buffers: [Vec<u8>; 2],
    /// Of `fresh`.
    uninitialised: Vec<std::ops::Range<u64>>,
    printed: Vec<u8>,
    uses: Vec<Use>,
}

/// Also tells whether all the blocks ran just once, on several threads.
fn run(lines: &str, threads: usize) -> (Ending, bool) {
    let mut sources = Sources::default();
    let mut memory = Memory::default();
    let syntax = warpsmith_ptx::parse(sources.add("k.ptx", KERNEL.replace("LINES", lines)).unwrap()).unwrap();
    let module = Module::load(syntax, &mut memory).unwrap();
    let data = memory.allocate(BYTES as u64 + 4, "data").unwrap();
    let fresh = memory.allocate_uninitialised(BYTES as u64, "fresh").unwrap();
    let arguments = vec![data.to_le_bytes().into(), fresh.to_le_bytes().into()];
    let launch =
        Launch { grid: [BLOCKS, 1, 1], block: [32, 1, 1], arguments, watch: Watch::Sanitize, ..Launch::default() };
    let witness = Witness { expects_threads: threads > 1, ..Witness::default() };
    let result = module.launch(&mut memory, "k", &launch, NonZero::new(threads), &witness);
    let uninitialised = memory.written()[&fresh].gaps(fresh..fresh + BYTES as u64);
    let ending = Ending {
        result,
        buffers: [(data, BYTES + 4), (fresh, BYTES)].map(|(start, size)| memory.bytes(start, size).unwrap().to_vec()),
        uninitialised,
        printed: witness.printed.into_inner().unwrap(),
        uses: witness.uses.into_inner().unwrap(),
    };
    (ending, witness.threads.into_inner().unwrap().len() > 1 && witness.endings.into_inner().unwrap() == 1)
}

#[track_caller]
fn ends_alike(lines: &str, fault: Option<ErrorKind>) -> bool {
    let (alone, _) = run(lines, 1);
    assert_eq!(alone.result.as_ref().err().map(|error| error.kind), fault, "{lines}");
    let (together, has_stood) = run(lines, 3);
    assert_eq!(alone.result, together.result, "{lines}");
    assert!(alone == together, "{lines}");
    has_stood
}

#[test]
fn blocks_that_keep_to_themselves_run_once() {
    for lines in [
        "",
        PRINT,
        "st.global.u16 [%new+2], %t; ld.global.u16 %w, [%new+2]; st.global.u32 [%own], %w;",
        "st.global.u32 [%new], %t; ld.global.u32 %w, [%data+65536];",
        "red.global.add.u32 [%data+65536], %t; atom.global.add.u32 %w, [%data+65536], 1;",
    ] {
        assert!(ends_alike(lines, None), "{lines}");
    }
}

#[test]
fn a_race_between_the_first_block_and_the_last_is_found() {
    for lines in [
        "@%last st.global.u32 [%data], %t;",
        "@%last ld.global.u32 %w, [%data];",
        "@%first ld.global.u8 %w, [%data+65535];",
        "@%last red.global.add.u32 [%data], 1;",
        "@%first red.global.add.u32 [%data+65536], 1; @%last ld.global.u32 %w, [%data+65536];",
        "@%first st.global.u32 [%fresh], 1; @%last ld.global.u32 %w, [%fresh]; @%last st.global.u32 [%own], %w;",
    ] {
        ends_alike(&format!("{PRINT} {lines}"), Some(ErrorKind::Race));
    }
}

#[test]
fn a_race_is_found_though_the_kernel_never_ends() {
    ends_alike("@%last st.global.u32 [%data], %t; AGAIN: add.u32 %v, %v, 1; @%last bra AGAIN;", Some(ErrorKind::Race));
}

#[test]
fn other_faults_leave_the_same_memory() {
    ends_alike("st.global.u32 [%new+8], %t;", Some(ErrorKind::Bounds));
    ends_alike("@%last ld.global.u32 %v, [%new]; st.global.u32 [%own], %v;", Some(ErrorKind::Uninitialised));
    ends_alike("@%last red.global.add.u32 [%new], 1;", Some(ErrorKind::Uninitialised));
}

#[test]
fn blocks_that_agree_or_talk_are_no_fault() {
    ends_alike(&format!("{PRINT} st.global.u32 [%data+65536], 1;"), None);
    ends_alike("atom.global.add.u32 %w, [%data+65536], 1; st.global.u32 [%new], %w;", None);
}
