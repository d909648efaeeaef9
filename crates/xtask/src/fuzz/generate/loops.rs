//! Loops of up to a dozen rounds: up and down, in odd strides, and right up to where the counter wraps, or across it.

use super::types::{I8, I16, I32, I64, Type};
use super::{Company, Writer};

/// No loop's bound is further off than this many steps.
const MAX_ROUNDS: i128 = 11;

/// A counter, or a pointer, and the test that keeps its loop going.
struct Count {
    ty: String,
    start: String,
    end: String,
    cond: String,
    /// The instruction that steps it, with `#` for its value.
    step: String,
    kind: Kind,
}

enum Kind {
    /// The extension is that through which it never wraps.
    Integer { ty: Type, step: i128, extension: Option<&'static str> },
    /// To an `i32`, which it reaches one step late if it counts down.
    Pointer { counts_down: bool },
}

impl Writer {
    pub(super) fn any_loop(&mut self) {
        // Where lanes may break out, a compiler may move a block out of the loop, and so change which lanes meet there.
        let outside = self.scope.company;
        let company = match outside {
            Company::Block if self.one_in(3) => Company::Block,
            Company::Block | Company::Lanes if self.amd.is_some() && self.one_in(3) => Company::Lanes,
            _ => Company::Unknown,
        };
        let rounds = match self.random.u8(..4) {
            0 => "%n".to_owned(),
            1 if company != Company::Block => value!(self, "and i32 {}, 7", self.small()),
            _ => self.random.i128(0..=MAX_ROUNDS).to_string(),
        };
        let count = if self.one_in(6) { self.pointer_count(&rounds) } else { self.integer_count(&rounds) };
        // A loop that tests for its exact end must test before its first round.
        let tests_first = count.cond == "ne" && rounds.parse().unwrap_or(0) == 0 || self.random.bool();
        let [before, head, body, rest, latch, after, next, later] = self.names();
        let Count { ty, start, end, cond, .. } = &count;
        put!(self, "br label %{before}\n{before}:\nbr label %{head}\n{head}:");
        let counter = value!(self, "phi {ty} [ {start}, %{before} ], [ %{next}, %{latch} ]");
        let round = value!(self, "phi i32 [ 0, %{before} ], [ %{later}, %{latch} ]");
        let test = if tests_first { value!(self, "icmp {cond} {ty} {counter}, {end}") } else { "true".to_owned() };
        put!(self, "br i1 {test}, label %{body}, label %{after}\n{body}:");

        let outer = self.scope.clone();
        self.scope.counters.push(round.clone());
        if company != Company::Unknown {
            self.scope.exits.clear();
        } else {
            self.scope.exits.extend([latch.clone(), after.clone()]);
        }
        (0..self.random.u8(..3)).for_each(|_| self.use_counter(&count, &counter));
        put!(self, "br label %{rest}");
        self.arm(&rest, company, &latch);
        self.scope = outer;

        put!(self, "{latch}:\n%{next} = {}\n%{later} = add nuw nsw i32 {round}, 1", count.step.replace('#', &counter));
        let hint = self.pick(&["", "", "", ", !llvm.loop !0", ", !llvm.loop !1"]);
        if tests_first {
            put!(self, "br label %{head}{hint}\n{after}:");
        } else {
            let again = value!(self, "icmp {cond} {ty} %{next}, {end}");
            put!(self, "br i1 {again}, label %{head}, label %{after}{hint}\n{after}:");
        }
        if let Kind::Integer { ty, .. } = count.kind {
            self.scope.values.push((ty, counter));
        }
    }

    fn integer_count(&mut self, rounds: &str) -> Count {
        let ty = self.pick(&[I32, I32, I32, I32, I64, I16, I8, I8]);
        let stride =
            self.pick(&[1, 1, 1, 1, 2, 3, 4, 5, 7, if ty == I8 { 9 } else { 32 }, if ty == I8 { 2 } else { 1001 }]);
        let is_signed = self.random.bool();
        let counts_down = self.one_in(3);
        let is_exact = self.one_in(4);
        let wraps = is_exact && self.random.bool();
        let is_inclusive = !is_exact && self.one_in(4);
        // The last value that the counter takes may be the very last before it wraps.
        let most = rounds.parse().unwrap_or(MAX_ROUNDS).max(1) + i128::from(is_inclusive);
        let lowest = if is_signed { -1 << (ty.bits - 1) } else { 0 };
        let highest = lowest + (1 << ty.bits) - 1 - most * stride;
        let low = match self.random.u8(..6) {
            _ if wraps => highest + self.random.i128(1..=most * stride),
            0 => lowest,
            1 => highest,
            2 => (-stride * self.random.i128(0..4)).max(lowest),
            _ => 0,
        };
        let (start, step) = if counts_down { (low + most * stride, -stride) } else { (low, stride) };
        let slack = if is_exact || is_inclusive { 0 } else { self.random.i128(0..stride) * step.signum() };
        // With no rounds, a bound that falls short could lie across the wrap.
        let slack = if rounds.parse().unwrap_or(0) == 0 && (low == lowest || low == highest) { 0 } else { slack };
        let end = match rounds.parse::<i128>() {
            Ok(rounds) => ty.number(start + rounds * step - slack),
            Err(_) => {
                let rounds = self.converted(rounds.to_owned(), I32, ty);
                let distance = value!(self, "mul {ty} {rounds}, {}", ty.number(step));
                value!(self, "add {ty} {distance}, {}", ty.number(start - slack))
            }
        };
        let (sign, extension) = if is_signed { ("s", "sext") } else { ("u", "zext") };
        let order = format!("{sign}{}{}", if counts_down { "g" } else { "l" }, if is_inclusive { "e" } else { "t" });
        let flag = if wraps || self.one_in(4) { String::new() } else { format!("n{sign}w") };
        Count {
            ty: ty.to_string(),
            start: ty.number(start),
            end,
            cond: if is_exact { "ne".to_owned() } else { order },
            step: format!("{} {flag} {ty} #, {stride}", if counts_down { "sub" } else { "add" }),
            kind: Kind::Integer { ty, step, extension: (!wraps).then_some(extension) },
        }
    }

    fn pointer_count(&mut self, rounds: &str) -> Count {
        let first = value!(self, "getelementptr i32, ptr {}, i64 1", self.whole_region());
        let counts_down = self.random.bool();
        let last = value!(self, "getelementptr inbounds i32, ptr {first}, i32 {rounds}");
        let (start, end, order, step) = if counts_down { (last, first, "ugt", -1) } else { (first, last, "ult", 1) };
        let cond = self.pick(&[order, "ne"]).to_owned();
        let step = format!("getelementptr inbounds i32, ptr #, i64 {step}");
        Count { ty: "ptr".to_owned(), start, end, cond, step, kind: Kind::Pointer { counts_down } }
    }

    /// Updates a place that moves with the counter, or one that stays put.
    fn use_counter(&mut self, count: &Count, counter: &str) {
        let region = self.whole_region();
        let (ty, place) = match count.kind {
            Kind::Integer { ty: I8, .. } if self.random.bool() => {
                let byte = self.input_byte(counter);
                return self.assign(byte, I8);
            }
            Kind::Integer { ty, .. } if self.one_in(4) => return self.scope.values.push((ty, counter.to_owned())),
            _ if self.one_in(3) => {
                (I32, value!(self, "getelementptr inbounds i32, ptr {region}, i64 {}", self.random.u8(..4)))
            }
            Kind::Pointer { counts_down } => {
                (I32, value!(self, "getelementptr inbounds i32, ptr {counter}, i64 {}", -i32::from(counts_down)))
            }
            Kind::Integer { ty, step: step @ -4..=4, extension: Some(extension) } => {
                let mut widened = |value: &str| {
                    if ty == I64 { value.to_owned() } else { value!(self, "{extension} {ty} {value} to i64") }
                };
                let first = widened(&count.start);
                let index = widened(counter);
                let back = value!(self, "sub i64 {}, {first}", if step < 0 { 60 } else { 2 });
                let base = value!(self, "getelementptr i8, ptr {region}, i64 {back}");
                (I8, value!(self, "getelementptr i8, ptr {base}, i64 {index}"))
            }
            Kind::Integer { .. } => {
                let round = self.scope.counters.last().cloned().unwrap_or_default();
                let index = value!(self, "add nsw i32 {round}, {}", self.random.u8(..3));
                (I32, value!(self, "getelementptr inbounds i32, ptr {region}, i32 {index}"))
            }
        };
        let old = value!(self, "load {ty}, ptr {place}");
        if self.one_in(3) {
            return self.assign(old, ty);
        }
        let new = value!(self, "add {ty} {old}, {}", self.expression(ty, 0));
        put!(self, "store {ty} {new}, ptr {place}");
    }
}
