//! Statements with a promise that the optimiser may act on, and loops that it may do away with.

use super::types::{I1, I8, I32, I64};
use super::{SCOPED_ARRAYS, Writer};

impl Writer {
    pub(super) fn promise(&mut self) {
        match self.random.u8(..8) {
            0..3 => self.scoped_array(),
            3 => self.assumption(),
            4 => self.optional_pointer(),
            _ => self.sum_of_counter(),
        }
    }

    /// An array that lives for a statement or two, and may share its memory with another.
    fn scoped_array(&mut self) {
        let number = self.random.usize(..SCOPED_ARRAYS);
        if self.open_arrays.contains(&number) {
            return;
        }
        let array = format!("%scoped{number}");
        let slot =
            if self.amd.is_some() { format!("p5(ptr addrspace(5) {array}.own)") } else { format!("p0(ptr {array})") };
        put!(self, "call void @llvm.lifetime.start.{slot}");
        let source = value!(self, "getelementptr inbounds i8, ptr {}, i64 {}", self.input(), 16 * self.random.u8(..8));
        self.copy_region(&array, &source);
        self.open_arrays.push(number);
        for _ in 0..self.random.u8(1..3) {
            if self.random.bool() {
                let place = self.address(&array, 4);
                put!(self, "store i32 {}, ptr {place}", self.expression(I32, 0));
            }
            if self.fuel > 0 {
                self.statement();
            }
            for _ in 0..2 {
                let loaded = self.read(&array, I32);
                self.assign(loaded, I32);
            }
        }
        self.open_arrays.pop();
        put!(self, "call void @llvm.lifetime.end.{slot}");
    }

    fn assumption(&mut self) {
        if self.random.bool() {
            return put!(self, "call void @llvm.assume(i1 true) [ \"align\"(ptr {}, i64 16) ]", self.whole_region());
        }
        let bound = self.pick(&["ult i32 %n, 12", "sle i32 %n, 11", "sgt i32 %n, -1", "ult i32 %tid, 1024"]);
        let holds = value!(self, "icmp {bound}");
        put!(self, "call void @llvm.assume(i1 {holds})");
    }

    /// As Rust has them: a pointer that may be null, and a slice that is known by its two ends.
    fn optional_pointer(&mut self) {
        let region = self.whole_region();
        let [start, end] = [(); 2].map(|()| self.address(region, 4));
        let optional = value!(self, "select i1 {}, ptr {start}, ptr null", self.expression(I1, 1));
        let [optional, start, end] =
            [optional, start, end].map(|pointer| value!(self, "ptrtoint ptr {pointer} to i64"));
        let is_none = value!(self, "icmp eq i64 {optional}, 0");
        self.assign(is_none, I1);
        let length = value!(self, "sub i64 {end}, {start}");
        self.assign(length, I64);
    }

    /// A loop that only adds up its counter.
    fn sum_of_counter(&mut self) {
        let (cond, step) =
            self.pick(&[("slt", 1), ("ult", 1), ("ne", 1), ("slt", 3), ("ult", 4), ("sgt", -1), ("ne", -1)]);
        let start = match cond {
            "ult" => value!(self, "and i32 {}, 63", self.small()),
            _ => value!(self, "sext i8 {} to i32", self.expression(I8, 0)),
        };
        let distance = value!(self, "and i32 {}, 15", self.small());
        // The loop runs once even if its limit lies behind it, unless it waits to meet that.
        let distance = value!(self, "add i32 {distance}, {}", if cond == "ne" { 1 } else { self.random.i32(-3..2) });
        let limit = value!(self, "{} i32 {start}, {distance}", if step > 0 { "add" } else { "sub" });
        let limit = if cond == "ult" { value!(self, "and i32 {limit}, 127") } else { limit };
        let ty = self.pick(&[I32, I32, I64]);
        let [first, factor] = [(); 2].map(|()| self.expression(ty, 0));
        let [before, body, after, next, total] = self.names();
        put!(self, "br label %{before}\n{before}:\nbr label %{body}\n{body}:");
        let counter = value!(self, "phi i32 [ {start}, %{before} ], [ %{next}, %{body} ]");
        let sum = value!(self, "phi {ty} [ {first}, %{before} ], [ %{total}, %{body} ]");
        let flag = if self.one_in(4) {
            ""
        } else if cond == "ult" {
            "nuw"
        } else {
            "nsw"
        };
        put!(self, "%{next} = add {flag} i32 {counter}, {step}");
        let term = match ty == I64 {
            true => value!(self, "{} i32 {counter} to i64", self.pick(&["sext", "zext"])),
            false => self.pick(&[counter, format!("%{next}")]),
        };
        let term = value!(self, "{} {ty} {term}, {factor}", self.pick(&["mul", "add", "sub"]));
        put!(self, "%{total} = {} {ty} {sum}, {term}", self.pick(&["add", "sub"]));
        let again = value!(self, "icmp {cond} i32 %{next}, {limit}");
        put!(self, "br i1 {again}, label %{body}, label %{after}\n{after}:");
        let result = self.pick(&[sum, format!("%{total}")]);
        self.assign(result, ty);
    }
}
