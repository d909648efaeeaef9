//! Writes random kernels without races, in which registers are uniform, affine and varying by turns.

use std::fmt::Write;

use fastrand::Rng;

pub const INPUT_BYTES: usize = 1 << 15;
/// The kernel's last stores take the first 112, and columns of each size the rest.
pub const OUTPUT_BYTES_PER_THREAD: usize = 112 + 32;

/// `%t` is the thread's number in its block, `%g` that in the grid, and `%all` how many threads the grid has. The body may
/// change `%r0` to `%r7`, `%d0` to `%d3`, `%h0`, `%h1` and `%p0` to `%p2`, which are all stored at the end.
pub fn kernel(body: &str) -> String {
    format!(
        ".version 8.0 .target sm_90 .address_size 64
        .shared .align 16 .b8 tile[2304];
        .func (.param .b32 y) sum(.param .b32 x) {{
          .reg .b32 %x, %y; .reg .pred %p; ld.param.b32 %x, [x]; and.b32 %x, %x, 3; mov.b32 %y, 1;
          AGAIN: mad.lo.u32 %y, %y, 5, %x; sub.s32 %x, %x, 1; setp.gt.s32 %p, %x, 0; @%p bra AGAIN;
          st.param.b32 [y], %y; ret;
        }}
        .entry k(.param .u64 in, .param .u64 out, .param .u32 n) {{
          .local .align 16 .b8 own[32];
          .reg .pred %p<3>, %q; .reg .b16 %h<2>; .reg .b32 %r<8>, %t, %g, %all, %n, %a, %b, %c<4>;
          .reg .b64 %d<4>, %in, %out, %mine, %at, %w;
          ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u32 %n, [n];
          {{ .reg .b32 %x, %y, %z, %i, %j, %k, %u, %v, %s;
            mov.u32 %x, %ntid.x; mov.u32 %y, %ntid.y; mov.u32 %z, %ntid.z;
            mov.u32 %i, %tid.x; mov.u32 %j, %tid.y; mov.u32 %k, %tid.z; mov.u32 %u, %ctaid.x; mov.u32 %v, %nctaid.x;
            mad.lo.u32 %s, %k, %y, %j; mad.lo.u32 %t, %s, %x, %i; mul.lo.u32 %s, %x, %y; mul.lo.u32 %s, %s, %z;
            mad.lo.u32 %g, %u, %s, %t; mul.lo.u32 %all, %v, %s; }}
          mad.wide.u32 %mine, %g, 112, %out;
          mov.u32 %r0, %t; mov.u32 %r1, %g; mov.u32 %r2, %n; mov.u32 %r3, %tid.x; mov.u32 %r4, %ctaid.x; mov.u32 %r5, 7;
          mov.u32 %r6, %laneid; mul.lo.u32 %r7, %g, 0x9e3779b9; mov.b16 %h0, 0x8001; cvt.u16.u32 %h1, %t;
          cvt.u64.u32 %d0, %g; mov.u64 %d1, -5; cvt.u64.u32 %d2, %n; mul.wide.s32 %d3, %r7, %r7;
          setp.lt.u32 %p0, %t, 40; setp.lt.u32 %p1, %n, 20; setp.lt.s32 %p2, %r7, 0;
          st.local.v4.b32 [own], {{%t, %g, %n, %n}}; st.local.v4.b32 [own+16], {{%r7, %g, %t, %n}};
          {body}
          st.global.v4.b32 [%mine], {{%r0, %r1, %r2, %r3}}; st.global.v4.b32 [%mine+16], {{%r4, %r5, %r6, %r7}};
          st.global.v2.b64 [%mine+32], {{%d0, %d1}}; st.global.v2.b64 [%mine+48], {{%d2, %d3}};
          st.global.v2.b16 [%mine+64], {{%h0, %h1}};
          @%p0 st.global.b8 [%mine+80], 1; @%p1 st.global.b8 [%mine+81], 1; @%p2 st.global.b8 [%mine+82], 1;
        }}"
    )
}

/// In these, `R`, `D`, `H` and `P` stand for a register of 32, 64 or 16 bits or a predicate, and `V`, `W` and `F` for a
/// register or a constant of 32 bits, of 64, or of a float. `(a|b)` stands for either.
const AFFINE: &[&str] = &[
    "(add|sub|mul.lo).s32 R, R, V",
    "(add|sub).s32 R, R, V",
    "mad.lo.s32 R, R, V, V",
    "mov.b32 R, (V|%t|%g|%n|%tid.x|%tid.y|%laneid|%warpid|%ctaid.x|%lanemask_lt)",
    "(and|or|xor).b32 R, (R|%t|%g), (V|31|15|-32|3)",
    "(shl.b32|shr.u32|shr.s32) R, (R|%t|%g), (1|2|4|5|31|32|V)",
    "(add|sub|mul.lo).s64 D, D, W",
    "mul.wide.(s|u)32 D, R, (4|V)",
    "cvt.(s64.s|u64.u)32 D, R",
    "cvt.u32.u64 R, D",
    "mov.b64 D, (W|{R, R})",
    "shl.b64 D, D, (2|33)",
    "setp.(lt|le|eq|ne|gt|ge).(s|u)32 P, R, V",
    "selp.b32 R, V, V, P",
];
const OTHERS: &[&str] = &[
    "(min|max|mul.hi).(s|u)32 R, R, V",
    "(min|max).(s|u)64 D, D, W",
    "(div|rem).(s|u)32 R, R, V",
    "(abs.s32|neg.s32|not.b32|popc.b32) R, R",
    "(and|or|xor).b64 D, D, W",
    "(shl.b|shr.u|shr.s)64 D, D, (3|31|32|47|64|V)",
    "shf.(l|r).(wrap|clamp).b32 R, R, R, V",
    "prmt.b32 R, R, R, (0x0123|0x5140|0x7777|0x9a01|R)",
    "bfe.(u|s)32 R, R, (3|R), (5|R)",
    "mov.b64 {R, _}, D",
    "mov.b64 {_, R}, D",
    "mov.b32 R, {H, H}",
    "mov.b32 {%h0, %h1}, R",
    "cvt.(s32.s16|u32.u16|s32.s8) R, H",
    "cvt.(s64.s|u64.u)16 D, H",
    "cvt.u16.u32 H, R",
    "(add.s|mul.lo.s|and.b)16 H, H, H",
    "shr.(s|u)16 H, H, (3|V)",
    "selp.b64 D, W, W, P",
    "setp.(lt|eq|ge).(s|u)64 P, D, W",
    "setp.(lt|eq|ge).(s|u)16 P, H, H",
    "setp.(lt|gt).(and|or|xor).s32 P, R, V, (|!)P",
    "(and|or|xor).pred P, P, P",
    "not.pred P, P",
    "add.cc.u32 R, R, V; addc.u32 R, R, V",
    "activemask.b32 R",
    "(add|sub|mul|div.rn|div.full|min|max).f32 R, R, F",
    "fma.rn.f32 R, R, F, F",
    "(neg|abs|sqrt.rn|rcp.rn|cvt.sat.f32).f32 R, R",
    "cvt.rn.f32.(s|u)32 R, R",
    "cvt.r(n|z|m|p)i.(f|s)32.f32 R, R",
    "setp.(lt|le|eq|neu|gtu|ge|nan).f32 P, R, F",
    "or.b64 D, D, 0x7ff0000000000000",
    "(add|sub|mul|div.rn).f64 D, D, D",
    "fma.rn.f64 D, D, D, D",
    "(neg|abs|sqrt.rn).f64 D, D",
    "setp.(lt|le|eq|neu).f64 P, D, D",
    "cvt.f64.f32 D, R",
    "cvt.rn.f32.f64 R, D",
    "cvt.rn.f64.s32 D, R",
    "ld.local.b32 R, [own+(0|12|28)]",
    "st.local.v2.b32 [own+(8|16)], {R, R}",
];
/// All the lanes of a warp that have not exited are at these.
const COLLECTIVES: &[&str] = &[
    "shfl.sync.(up|down|bfly|idx).b32 R(|/P), R, (1|4|16|%laneid|R), (31|0|0x181f|0x1000), -1",
    "vote.sync.ballot.b32 R, P, -1",
    "vote.sync.(any|all).pred P, P, -1",
];
const WORDS: &[&str] = &["0", "1", "-1", "3", "32", "100", "0x7fffffe8", "0x80000000", "-20", "%n", "%all"];
const WIDES: &[&str] = &["0", "-1", "12", "0xfffffff0", "0x7ffffffffffffff0", "0xfff4000000000001"];
const FLOATS: &[&str] = &["0f00000000", "0f80000000", "0f3fc00000", "0f7f800000", "0fffc00001", "0f4f000000"];
/// The type and the registers of an access, and its size.
const ACCESSES: &[(&str, &str, usize)] = &[
    (".b32", "R", 4),
    (".b32", "R", 4),
    (".b32", "R", 4),
    (".(u|s)8", "R", 1),
    (".(u|s)16", "R", 2),
    (".b64", "D", 8),
    (".v2.b32", "{%r1, %r6}", 8),
    (".v4.b32", "{%r7, %r2, %r3, %r4}", 16),
];

struct Writer<'r> {
    random: &'r mut Rng,
    text: String,
    labels: u32,
    calls: bool,
}

pub fn random_body(random: &mut Rng) -> String {
    let mut writer = Writer { calls: random.u8(..8) == 0, random, text: String::new(), labels: 0 };
    (0..writer.random.u32(1..4)).for_each(|_| writer.statements(0, true));
    writer.text
}

impl Writer<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn expand(&mut self, template: &str) -> String {
        let mut text = template.to_owned();
        while let Some((before, rest)) = text.split_once('(') {
            let (choices, after) = rest.split_once(')').unwrap();
            text = format!("{before}{}{after}", self.pick(&choices.split('|').collect::<Vec<_>>()));
        }
        let mut operand = |letter: char| match (letter, self.random.bool()) {
            ('V', true) => self.pick(WORDS).to_owned(),
            ('W', true) => self.pick(WIDES).to_owned(),
            ('F', true) => self.pick(FLOATS).to_owned(),
            ('R' | 'V' | 'F', _) => format!("%r{}", self.random.u8(..8)),
            ('D' | 'W', _) => format!("%d{}", self.random.u8(..4)),
            ('H', _) => format!("%h{}", self.random.u8(..2)),
            ('P', _) => format!("%p{}", self.random.u8(..3)),
            ('/', _) => "|".to_owned(),
            _ => letter.to_string(),
        };
        text.chars().map(&mut operand).collect()
    }

    fn line(&mut self, template: &str) {
        let line = self.expand(template);
        writeln!(self.text, "{line};").unwrap();
    }

    fn guard(&mut self) -> &'static str {
        if self.random.u8(..6) == 0 { "@(|!)P " } else { "" }
    }

    fn statements(&mut self, depth: u32, is_uniform: bool) {
        (0..self.random.u32(1..9)).for_each(|_| self.statement(depth, is_uniform));
    }

    fn statement(&mut self, depth: u32, is_uniform: bool) {
        let guard = self.guard();
        match self.random.u8(..if depth < 3 { 24 } else { 20 }) {
            0..7 => {
                let template = self.pick(AFFINE);
                self.line(&format!("{guard}{template}"));
            }
            7..12 => {
                let template = self.pick(OTHERS);
                self.line(&format!("{guard}{template}"));
            }
            12..15 => self.load(guard),
            15 | 16 => self.use_own_column(guard),
            17 if is_uniform => self.exchange(guard),
            18 if is_uniform => {
                let template = self.pick(COLLECTIVES);
                self.line(template);
            }
            19 if self.calls => {
                let call = format!("call ({}), sum, ({});", self.expand("R"), self.expand("R"));
                writeln!(self.text, "{call}").unwrap();
            }
            19 if depth > 0 && self.random.u8(..4) == 0 => self.line("setp.eq.u32 %q, %t, (3|33); @%q ret"),
            17..20 => self.line(
                "and.b32 %a, R, 28; mov.u64 %at, own; cvt.u64.u32 %w, %a; add.u64 %at, %at, %w; ld.local.b32 R, [%at]",
            ),
            20 | 21 => self.repeat(depth, is_uniform),
            _ => self.choose(depth, is_uniform),
        }
    }

    /// Now and then the address strays.
    fn load(&mut self, guard: &str) {
        let (ty, registers, size) = self.pick(ACCESSES);
        let index = self.pick(&[
            "mov.b32 %a, (%t|%g|%n|%tid.y)",
            "and.b32 %a, R, (255|31|1023)",
            "mad.lo.u32 %a, %t, (2|3|%n), 1",
        ]);
        let index = if self.random.u8(..30) == 0 { "sub.s32 %a, (%t|R), 1" } else { index };
        let offset = if self.random.u8(..30) == 0 {
            self.pick(&[2, INPUT_BYTES - 37 * size])
        } else {
            size * self.random.usize(..3)
        };
        self.line(&format!(
            "{index}; mad.wide.(s|u)32 %at, %a, {size}, %in; {guard}ld(.global|){ty} {registers}, [%at+{offset}]"
        ));
    }

    /// Each size has a column of its own, so that no two threads share any bytes.
    fn use_own_column(&mut self, guard: &str) {
        let (ty, registers, size) = self.pick(ACCESSES);
        let start = 112 + size;
        let index = if size == 2 || size == 8 { "sub.u32 %a, %all, %g; sub.u32 %a, %a, 1" } else { "mov.u32 %a, %g" };
        self.line(&format!("mad.wide.u32 %at, %all, {start}, %out; {index}; mad.wide.u32 %at, %a, {size}, %at"));
        if self.random.bool() {
            self.line(&format!("ld(.global|){ty} {registers}, [%at]"));
        }
        self.line(&format!("{guard}st(.global|){ty} [%at], {registers}"));
    }

    /// Through shared memory. Lanes that store to the same place are in one warp.
    fn exchange(&mut self, guard: &str) {
        let (ty, registers, size) = self.pick(ACCESSES);
        for (index, access) in [
            ("(mov.b32 %a, %t|and.b32 %a, %t, -4|xor.b32 %a, %t, 5)", format!("{guard}st#{ty} [$], {registers}")),
            (
                "(mov.b32 %a, %t|and.b32 %a, R, 127|mov.b32 %a, %tid.y|add.s32 %a, %t, 1)",
                format!("ld#{ty} {registers}, [$]"),
            ),
        ] {
            let (address, space, register) = match self.random.u8(..3) {
                0 => (format!("cvta.shared.u64 %at, tile; mad.wide.u32 %at, %a, {size}, %at"), "", "%at"),
                1 => (format!("mov.u64 %at, tile; mad.wide.u32 %at, %a, {size}, %at"), ".shared", "%at"),
                _ => (format!("mov.u32 %b, tile; mad.lo.u32 %b, %a, {size}, %b"), ".shared", "%b"),
            };
            self.line(&format!(
                "{index}; {address}; {}; bar.sync 0",
                access.replace('#', space).replace('$', register)
            ));
        }
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("label{}", self.labels)
    }

    fn repeat(&mut self, depth: u32, is_uniform: bool) {
        let [start, end] = [self.label(), self.label()];
        let rounds = self.pick(&["2", "3", "%n", "%ctaid.x", "R", "%warpid", "%t"]);
        let leaves_early = self.random.u8(..4) == 0;
        let is_uniform = is_uniform && !leaves_early && !matches!(rounds, "R" | "%warpid" | "%t");
        self.line(&format!(
            "mov.u32 %c{depth}, {rounds}; and.b32 %c{depth}, %c{depth}, 3; {start}: sub.s32 %c{depth}, %c{depth}, 1"
        ));
        self.statements(depth + 1, is_uniform);
        if leaves_early {
            self.line(&format!("@P bra {end}"));
            self.statements(depth + 1, false);
        }
        self.line(&format!("setp.gt.s32 %q, %c{depth}, 0; @%q bra {start}; {end}: mov.b32 %a, 0"));
    }

    fn choose(&mut self, depth: u32, is_uniform: bool) {
        let [otherwise, end] = [self.label(), self.label()];
        let test = self.pick(&[
            "setp.lt.u32 %q, %n, 20",
            "setp.lt.u32 %q, %t, (5|32|40)",
            "mov.pred %q, P",
            "setp.lt.s32 %q, R, V",
        ]);
        let is_uniform = is_uniform && test.contains("%n");
        self.line(&format!("{test}; @(|!)%q bra {otherwise}"));
        self.statements(depth + 1, is_uniform);
        self.line(&format!("bra {end}; {otherwise}: mov.b32 %a, 0"));
        if self.random.bool() {
            self.statements(depth + 1, is_uniform);
        }
        self.line(&format!("{end}: mov.b32 %a, 0"));
    }
}
