//! Random statements: stores, branches, loops and calls.

use super::kernel::{VARIABLES, Writer};

const MAX_DEPTH: u32 = 3;

impl Writer {
    pub fn statement(&mut self, depth: u32) {
        self.fuel = self.fuel.saturating_sub(1);
        match self.random.u8(..if depth < MAX_DEPTH { 24 } else { 15 }) {
            5..9 => self.store(),
            9 => self.transfer(),
            10 => {
                let region = self.pick(&self.regions.clone());
                self.line(format_args!("store ptr {region}, ptr %chosen"));
            }
            11 if self.helpers > 0 && self.counters.len() < 2 => self.call(),
            12 if !self.exits.is_empty() => {
                let (condition, after) = (self.expression(1, 2), self.name());
                let target = self.pick(&self.exits.concat());
                self.line(format_args!("br i1 {condition}, label %{target}, label %{after}"));
                self.label(&after);
            }
            15..18 => self.branch(depth),
            18..22 => self.counted_loop(depth),
            22 => self.switch(depth),
            23 => self.tangle(depth),
            _ => {
                let variable = self.random.usize(..VARIABLES.len());
                let value = self.expression(VARIABLES[variable], 1 + self.fuel % 3);
                self.line(format_args!("store i{} {value}, ptr %x{variable}", VARIABLES[variable]));
            }
        }
    }

    /// A block of that name, with a few statements, that goes on to `next`.
    fn arm(&mut self, name: &str, depth: u32, next: &str) {
        self.label(name);
        (0..self.random.u8(..4)).for_each(|_| self.statement(depth + 1));
        self.line(format_args!("br label %{next}"));
    }

    fn names<const N: usize>(&mut self) -> [String; N] {
        [(); N].map(|()| self.name())
    }

    fn store(&mut self) {
        let (region, bytes) = (self.region(), self.pick(&[1, 2, 4, 4, 4, 8]));
        // Sometimes a run of neighbours, which can be merged.
        let count = self.pick(&[1, 1, 2, 4]).min(16 / bytes);
        let first = self.address(&region, bytes * count);
        for index in 0..count {
            let (value, address) = (
                self.expression(8 * bytes, 1),
                self.value(format_args!("getelementptr inbounds i{}, ptr {first}, i64 {index}", 8 * bytes)),
            );
            self.line(format_args!(
                "store i{} {value}, ptr {address}, align {}",
                8 * bytes,
                if index == 0 { bytes * count } else { bytes }
            ));
        }
    }

    fn transfer(&mut self) {
        let [to, from] = [(); 2].map(|()| {
            let region = self.region();
            self.address(&region, 16)
        });
        let (length, byte) = (self.random.u32(0..=16), self.expression(8, 0));
        let operands = format!("i64 {length}, i1 false)");
        match self.random.u8(..3) {
            0 => self.line(format_args!("call void @llvm.memset.p0.i64(ptr align 16 {to}, i8 {byte}, {operands}")),
            1 => self.line(format_args!(
                "call void @llvm.memmove.p0.p0.i64(ptr align 4 {to}, ptr align 16 {from}, {operands}"
            )),
            _ => {
                let ty = self.pick(&["<4 x i32>", "<8 x i16>", "<4 x i8>", "{ i32, i32, i64 }", "i128"]);
                let whole = self.value(format_args!("load {ty}, ptr {from}, align 16"));
                self.line(format_args!("store {ty} {whole}, ptr {to}, align 16"));
            }
        }
    }

    fn call(&mut self) {
        let (helper, given, copied) =
            (self.random.usize(..self.helpers), self.pick(&self.regions.clone()), self.region());
        let arguments = format!("ptr {given}, ptr byval([16 x i32]) align 16 {copied}, i32 %n, i32 %tid");
        let pair = self.value(format_args!("call {{ i32, i64 }} @helper{helper}({arguments})"));
        for (field, ty, variable) in [(0, "i32", 0), (1, "i64", 4)] {
            let result = self.value(format_args!("extractvalue {{ i32, i64 }} {pair}, {field}"));
            self.line(format_args!("store {ty} {result}, ptr %x{variable}"));
        }
    }

    /// The condition is sometimes `a && b` or `a || b`, with the phi that front ends make for those.
    fn branch(&mut self, depth: u32) {
        let (mut condition, [then, otherwise, after]) = (self.expression(1, 2), self.names());
        if self.random.bool() {
            let ([first, second, join], is_or) = (self.names(), self.random.bool());
            let (if_true, if_false) = if is_or { (&join, &second) } else { (&second, &join) };
            self.line(format_args!(
                "br label %{first}\n{first}:\n  br i1 {condition}, label %{if_true}, label %{if_false}"
            ));
            self.label(&second);
            let rest = self.expression(1, 1);
            self.line(format_args!("br label %{join}\n{join}:"));
            condition = self.value(format_args!("phi i1 [ {is_or}, %{first} ], [ {rest}, %{second} ]"));
        }
        self.line(format_args!("br i1 {condition}, label %{then}, label %{otherwise}"));
        self.arm(&then, depth, &after);
        self.arm(&otherwise, depth + self.fuel % 2 * MAX_DEPTH, &after);
        self.label(&after);
    }

    fn switch(&mut self, depth: u32) {
        let (any, arms) = (self.expression(32, 1), self.names::<4>());
        let (value, step) = (self.value(format_args!("and i32 {any}, 15")), self.random.usize(1..4));
        let cases: String =
            (0..16).step_by(step).map(|case| format!(" i32 {case}, label %{}", self.pick(&arms))).collect();
        self.line(format_args!("switch i32 {value}, label %{} [{cases} ]", arms[0]));
        for index in 0..3 {
            let next = self.pick(&arms[index + 1..]);
            self.arm(&arms[index], depth + 1, &next);
        }
        self.label(&arms[3]);
    }

    /// Counts from `base + start` to `base + end`, where `base` may lie just short of a wrap-around.
    fn counted_loop(&mut self, depth: u32) {
        let [before, head, body, latch, after, next] = self.names();
        let [start, end] = [0..3, 0..13]
            .map(|range| if self.random.u8(..3) == 0 { self.small() } else { self.random.u32(range).to_string() });
        let [start, end] = [start, end].map(|bound| self.value(format_args!("and i32 {bound}, 15")));
        let (base, cond, flags) = self.pick(&[
            (0, "slt", "nsw"),
            (0, "slt", "nsw"),
            (0, "ult", "nuw"),
            (-8, "slt", "nsw"),
            (i32::MAX - 20, "slt", "nsw"),
            (-21, "ult", ""),
        ]);
        let [start, end] = [start, end].map(|bound| self.value(format_args!("add {flags} i32 {bound}, {base}")));
        let (step, tests_first, hint) = (
            self.pick(&[1, 1, 1, 2, 3]),
            self.random.bool(),
            self.pick(&["", "", ", !llvm.loop !0", ", !llvm.loop !1"]),
        );
        self.line(format_args!("br label %{before}\n{before}:\n  br label %{head}\n{head}:"));
        let counter = self.value(format_args!("phi i32 [ {start}, %{before} ], [ %{next}, %{latch} ]"));
        let test =
            if tests_first { self.value(format_args!("icmp {cond} i32 {counter}, {end}")) } else { "true".to_owned() };
        let rounds = self.value(format_args!("sub {} i32 {counter}, {base}", if base == 0 { "nsw" } else { "" }));
        // An address that stays put, or moves with the counter, which stays below 20.
        let walking = self.pick(&self.regions.clone());
        self.line(format_args!("br i1 {test}, label %{body}, label %{after}\n{body}:"));
        if self.random.bool() {
            let index = self.pick(&[rounds.as_str(), "5"]);
            let place = self.value(format_args!("getelementptr inbounds i16, ptr {walking}, i32 {index}"));
            let (old, added) = (self.value(format_args!("load i16, ptr {place}")), self.expression(16, 0));
            let new = self.value(format_args!("add i16 {old}, {added}"));
            self.line(format_args!("store i16 {new}, ptr {place}"));
        }
        self.counters.push(rounds);
        self.exits.push([latch.clone(), after.clone()]);
        let rest = self.name();
        self.line(format_args!("br label %{rest}"));
        self.arm(&rest, depth, &latch);
        self.exits.pop();
        self.counters.pop();
        self.line(format_args!("{latch}:\n  %{next} = add {flags} i32 {counter}, {step}"));
        match tests_first {
            true => self.line(format_args!("br label %{head}{hint}")),
            false => {
                let again = self.value(format_args!("icmp {cond} i32 %{next}, {end}"));
                self.line(format_args!("br i1 {again}, label %{head}, label %{after}{hint}"));
            }
        }
        self.label(&after);
    }

    /// A cycle with two entries, which is no natural loop.
    fn tangle(&mut self, depth: u32) {
        let (condition, [before, first, second, first_end, second_end, after, left_first, left_second]) =
            (self.expression(1, 1), self.names());
        self.line(format_args!("br label %{before}\n{before}:\n  br i1 {condition}, label %{first}, label %{second}"));
        for (name, end, left, (other, other_end, other_left)) in [
            (&first, &first_end, &left_first, (&second, &second_end, &left_second)),
            (&second, &second_end, &left_second, (&first, &first_end, &left_first)),
        ] {
            self.label(name);
            let (rounds, body) =
                (self.value(format_args!("phi i32 [ 3, %{before} ], [ %{other_left}, %{other_end} ]")), self.name());
            self.line(format_args!("br label %{body}"));
            self.arm(&body, depth + 1, end);
            self.line(format_args!("{end}:\n  %{left} = sub i32 {rounds}, 1"));
            let again = self.value(format_args!("icmp ne i32 %{left}, 0"));
            self.line(format_args!("br i1 {again}, label %{other}, label %{after}"));
        }
        self.label(&after);
    }
}
