//! Warps in lockstep give the same results and reports as warps that take turns, which those of a watched launch do.

use std::fmt::Write;
use std::num::NonZero;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use warpsmith_base::Sources;
use warpsmith_device::{Error, ErrorKind, Launch, Memory, Observer, Watch};
use warpsmith_machine::Module;

const INPUT_WORDS: usize = 1 << 14;
/// The output has this many columns, each with a word for every thread.
const COLUMNS: u32 = 4;
const TWICE: &str = ".func (.param .b32 y) twice(.param .b32 x) {
    .reg .b32 %x; ld.param.b32 %x, [x]; add.s32 %x, %x, %x; st.param.b32 [y], %x; ret; }";

#[derive(Default)]
struct Printed(Mutex<Vec<u8>>);

impl Observer for Printed {
    fn print(&self, text: &[u8]) {
        self.0.lock().unwrap().extend(text);
    }
}

/// `%t` is the thread's number in its block, `%g` that in the grid, and `%all` how many threads the grid has.
fn kernel(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.0 .target sm_90 .address_size 64
        {declarations}
        .entry k(.param .u64 in, .param .u64 out) {{
          .reg .pred %p; .reg .b32 %t, %g, %all, %size, %i, %a, %b, %sum, %n<9>; .reg .b64 %in, %out, %at, %w, %walk;
          ld.param.u64 %in, [in]; ld.param.u64 %out, [out];
          mov.u32 %a, %ntid.x; mov.u32 %b, %ntid.y; mul.lo.u32 %size, %a, %b;
          mov.u32 %t, %tid.x; mov.u32 %b, %tid.y; mad.lo.u32 %t, %b, %a, %t;
          mov.u32 %g, %ctaid.x; mad.lo.u32 %g, %g, %size, %t; mov.u32 %all, %nctaid.x; mul.lo.u32 %all, %all, %size;
          mov.u32 %sum, %g; mov.u32 %i, %g; mad.wide.u32 %walk, %g, 4, %in;
          {body}
        }}"
    )
}

/// What is printed, and the output.
fn run(ptx: &str, launch: &Launch, threads: usize) -> Result<(Vec<u8>, Vec<u8>), Error> {
    let mut sources = Sources::default();
    let mut memory = Memory::default();
    let printed = Printed::default();
    let module = Module::load(warpsmith_ptx::parse(sources.add("k.ptx", ptx).unwrap()).unwrap(), &mut memory)?;
    let size = 4 * COLUMNS as usize * (launch.blocks() * launch.threads_per_block()) as usize;
    let input = memory.allocate(4 * INPUT_WORDS as u64, "in")?;
    let output = memory.allocate(size as u64, "out")?;
    Rng::with_seed(1).fill(memory.bytes_mut(input, 4 * INPUT_WORDS)?);
    let launch = Launch { arguments: vec![input.to_le_bytes().into(), output.to_le_bytes().into()], ..launch.clone() };
    module.launch(&mut memory, "k", &launch, NonZero::new(threads), &printed)?;
    Ok((printed.0.into_inner().unwrap(), memory.bytes(output, size)?.into()))
}

/// Writes statements without races, whose addresses move in the patterns that kernels have, and now and then stray.
struct Writer {
    random: Rng,
    text: String,
    labels: u32,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn statements(&mut self, depth: u32, is_uniform: bool) {
        (0..self.random.u32(1..5)).for_each(|_| self.statement(depth, is_uniform));
    }

    fn statement(&mut self, depth: u32, is_uniform: bool) {
        let offset = self.pick(&[0, 0, 0, 4, 4, 4, 64, 64, 128, 400]);
        let column = self.random.u32(..COLUMNS);
        let offset = if self.random.u8(..20) == 0 { self.pick(&[2, -4, 4 * INPUT_WORDS as i64 - 900]) } else { offset };
        let amount = self.pick(&["1", "32", "%size", "%all", "%t", "%tid.y"]);
        let mix = "mad.lo.u32 %sum, %sum, 31, %a;";
        let line = match self.random.u8(..if depth < 3 { 20 } else { 16 }) {
            0 | 1 => format!("mul.wide.s32 %w, %i, 4; add.s64 %at, %in, %w; ld.global.u32 %a, [%at+{offset}]; {mix}"),
            2 => format!("ld.u32 %a, [%walk+{offset}]; {mix}"),
            3 => format!("mov.u32 %b, {amount}; add.s32 %i, %i, %b;"),
            4 => format!("mov.u32 %b, {amount}; mul.wide.u32 %w, %b, 4; add.s64 %walk, %walk, %w;"),
            5 => self.pick(&["mov.u32 %i, %tid.y;", "and.b32 %i, %sum, 1023;", "shl.b32 %i, %t, 1;"]).to_owned(),
            6 => "add.s32 %i, %i, 2147483600; ld.global.u32 %a, [%in]; add.s32 %i, %i, -2147483600;".to_owned(),
            7 => "setp.lt.u32 %p, %sum, 0x40000000; @%p add.s32 %i, %i, 3;".to_owned(),
            8 => "{ .reg .b64 %x; mad.wide.u32 %x, %i, 4, %in; ld.global.u32 %i, [%x]; and.b32 %i, %i, 7; }".into(),
            9 | 10 => format!(
                "mad.lo.u32 %b, %all, {column}, %g; mad.wide.u32 %at, %b, 4, %out;
                 ld.global.u32 %a, [%at]; {mix} st.global.u32 [%at], %sum;"
            ),
            11 => format!("activemask.b32 %a; {mix} call (%a), twice, (%sum); {mix}"),
            12 | 13 if is_uniform => format!(
                "mov.u32 %b, tile; mad.lo.u32 %a, %t, 4, %b; st.shared.u32 [%a], %sum; bar.sync 0;
                 mov.u32 %a, {}; mad.lo.u32 %a, %a, 4, %b; ld.shared.u32 %a, [%a+{}]; {mix} bar.sync 0;",
                self.pick(&["%t", "%tid.x", "%tid.y"]),
                offset.min(4)
            ),
            14 if is_uniform => format!("shfl.sync.up.b32 %a, %sum, 1, 0, -1; {mix}"),
            15 if is_uniform => format!(
                "mov.u32 %b, tile; mad.lo.u32 %a, %t, 4, %b; add.u32 %b, %a, 4; st.shared.u32 [%a], %b; bar.sync 0;
                 ld.shared.u32 %a, [%a]; ld.shared.u32 %a, [%a]; {mix} bar.sync 0;"
            ),
            16 | 17 => return self.repeat(depth, is_uniform),
            18 | 19 => return self.skip(depth),
            _ => "rem.u32 %a, %sum, 7; add.u32 %sum, %sum, %a;".to_owned(),
        };
        writeln!(self.text, "{line}").unwrap();
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    fn repeat(&mut self, depth: u32, is_uniform: bool) {
        let label = self.label();
        let rounds = self.pick(&["2", "3", "%ctaid.x", "%sum", "%warpid"]);
        writeln!(self.text, "mov.u32 %n{depth}, {rounds}; and.b32 %n{depth}, %n{depth}, 3; {label}:").unwrap();
        self.statements(depth + 1, is_uniform && !matches!(rounds, "%sum" | "%warpid"));
        writeln!(self.text, "add.s32 %n{depth}, %n{depth}, -1; setp.gt.s32 %p, %n{depth}, 0; @%p bra {label};")
            .unwrap();
    }

    fn skip(&mut self, depth: u32) {
        let label = self.label();
        let test = self.pick(&["%t, 5", "%t, 40", "%g, 100", "%sum, 0x80000000", "3, %t"]);
        writeln!(self.text, "setp.lt.u32 %p, {test}; @%p bra {label};").unwrap();
        self.statements(depth + 1, false);
        writeln!(self.text, "{label}:").unwrap();
    }
}

#[test]
fn random_kernels_store_and_report_the_same() {
    let mut faulty = 0;
    for seed in 0..600 {
        let mut writer = Writer { random: Rng::with_seed(seed), text: String::new(), labels: 0 };
        (0..4).for_each(|_| writer.statements(0, true));
        let last = "mad.wide.u32 %at, %g, 4, %out; st.global.u32 [%at], %sum;";
        let ptx = kernel(&format!(".shared .align 4 .b8 tile[4100]; {TWICE}"), &(writer.text.clone() + last));
        let block =
            writer.pick(&[[32, 1, 1], [64, 1, 1], [16, 4, 1], [16, 16, 1], [8, 5, 1], [100, 1, 1], [1024, 1, 1]]);
        let blocks = if block[0] == 1024 { 2 } else { writer.pick(&[1, 3, 17]) };
        let launch = Launch { grid: [blocks, 1, 1], block, ..Launch::default() };
        let expected = run(&ptx, &Launch { watch: Watch::Stores, ..launch.clone() }, 1);
        assert!(expected.as_ref().err().is_none_or(|it| matches!(it.kind, ErrorKind::Bounds | ErrorKind::Align)));
        faulty += u32::from(expected.is_err());
        for threads in [1, 2] {
            let found = run(&ptx, &launch, threads);
            assert!(found == expected, "seed {seed}: {:?} for {:?}\n{ptx}", found.err(), expected.err());
        }
    }
    assert!((30..300).contains(&faulty), "{faulty}");
}

#[test]
fn atomics_and_printing_keep_their_order() {
    let declarations = ".global .u32 next; .global .b8 format[4] = {37, 100, 32, 0};
        .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);";
    let body = "mad.wide.u32 %at, %g, 4, %out; atom.global.add.u32 %a, [next], 1; st.global.u32 [%at], %a;
        cvta.global.u64 %w, format; call (%b), vprintf, (%w, %at); call (%b), vprintf, (%w, %at);";
    let ptx = kernel(declarations, body);
    let launch = Launch { grid: [5, 1, 1], block: [96, 1, 1], ..Launch::default() };
    let (printed, tickets) = run(&ptx, &launch, 1).unwrap();
    assert!(tickets.starts_with(&(0..480u32).flat_map(u32::to_le_bytes).collect::<Vec<_>>()));
    assert_eq!(printed, run(&ptx, &Launch { watch: Watch::Stores, ..launch }, 1).unwrap().0);
}

#[test]
fn lockstep_ends_before_a_branch_to_atomics() {
    let body = "mad.wide.u32 %at, %g, 4, %out; setp.eq.u32 %p, %t, 3; @%p bra END;
        atom.global.add.u32 %a, [next], 1; atom.global.add.u32 %b, [next], 1; st.global.u32 [%at], %b; END:";
    let launch = Launch { grid: [5, 1, 1], block: [96, 1, 1], ..Launch::default() };
    let tickets = |watch| run(&kernel(".global .u32 next;", body), &Launch { watch, ..launch.clone() }, 1).unwrap().1;
    assert!(tickets(Watch::Nothing) == tickets(Watch::Stores));
}

#[test]
fn an_endless_loop_holds_up_no_other_warp() {
    let launch = Launch { grid: [4, 1, 1], block: [64, 1, 1], ..Launch::default() };
    let waits_for_the_last = "sub.u32 %a, %all, 1; setp.eq.u32 %p, %g, %a; @%p bra RELEASE;
        setp.ge.u32 %p, %g, 32; @%p ret;
        WAIT: ld.global.u32 %a, [%out]; setp.eq.u32 %p, %a, 0; @%p bra WAIT; ret;
        RELEASE: atom.global.exch.b32 %a, [%out], 1;";
    let is_waited_for = Launch { timeout: Some(Duration::from_secs(60)), ..launch.clone() };
    assert_eq!(run(&kernel("", waits_for_the_last), &is_waited_for, 1).unwrap().1[0], 1);
    assert_eq!(run(&kernel("", "SPIN: bra SPIN;"), &launch, 1).unwrap_err().kind, ErrorKind::Deadlock);

    let hasty = Launch { timeout: Some(Duration::from_millis(10)), ..launch };
    let late = run(&kernel("", "setp.lt.u32 %p, %g, 64; @%p ret; COUNT: add.s64 %w, %w, 1; bra COUNT;"), &hasty, 1);
    let late = late.unwrap_err();
    assert!(late.kind == ErrorKind::Timeout && late.to_string().contains("of block (1,0,0) loops"), "{late}");
}
