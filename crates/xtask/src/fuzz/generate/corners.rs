//! Valid IR that front ends seldom write, and that a GPU does not forgive a compiler for getting nearly right.

use super::Writer;
use super::types::{FLOAT, FLOATS, HALF, I1, I32, I64, Type, int};

/// Each with the offset of the second member of `{ i8, i256 }`.
const LAYOUTS: [(&str, u32); 5] = [
    ("", 32),
    ("", 32),
    ("e-i64:64-i128:128-v16:16-v32:32-n16:32:64", 16),
    ("e-i64:64-v16:16-v32:32-n16:32:64", 8),
    ("e-p3:32:32-p4:32:32-p5:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64", 32),
];
const AMD_LAYOUT: (&str, u32) = ("e-p3:32:32-p5:32:32-p8:128:128-i64:64-v96:128-n32:64-S32-A5-G1", 8);
const QUAD: &str = "{ i32, i32, i32, i32 }";

impl Writer {
    /// The data layout, and the functions that the statements below call.
    pub(super) fn preamble(&mut self) {
        let (layout, wide_offset) = if self.amd.is_some() { AMD_LAYOUT } else { self.pick(&LAYOUTS) };
        self.wide_offset = wide_offset;
        put!(self, "target datalayout = \"{layout}\"");
        let inlining = self.pick(&["", "noinline"]);
        put!(self, "define internal ptr @same(ptr %p) {inlining} {{\nret ptr %p\n}}");
        let passed = if self.amd.is_some() { "ptr addrspace(5)" } else { "ptr" };
        put!(self, "define internal i64 @unpack({passed} byval({{ i64 }}) align 1 %p) {inlining} {{");
        put!(self, "%word = load i64, {passed} %p, align 1\nret i64 %word\n}}");
        put!(self, "define internal i32 @third(i32 %n, {QUAD} %all) {{");
        put!(self, "%word = extractvalue {QUAD} %all, 2\nret i32 %word\n}}");
        put!(self, "@to_third = internal addrspace(1) global ptr @third");
        if self.amd.is_some() {
            return put!(self, "target triple = \"amdgcn-amd-amdhsa\"");
        }
        // The second parameter is aligned to 16.
        put!(self, "!nvvm.annotations = !{{!2}}\n!2 = !{{ptr @third, !\"align\", i32 131088}}\n!3 = !{{i32 131088}}");
    }

    pub(super) fn corner(&mut self) {
        match self.random.u8(..9) {
            0 | 1 => self.step_out_and_back(),
            2 => self.pass_misaligned(),
            3 => self.pass_overaligned(),
            4 | 5 => self.change_sign_of_nan(),
            6 => self.canonicalize(),
            7 => self.rough_remainder(),
            _ => self.check_layout(),
        }
    }

    /// Without `inbounds`, a pointer may go any distance from its object, and be kept or compared while it is there.
    fn step_out_and_back(&mut self) {
        let region =
            if self.regions.contains(&"%shared") && self.random.bool() { "%shared" } else { self.whole_region() };
        let count = value!(self, "zext i32 {} to i64", self.small());
        let distance = value!(self, "mul i64 {count}, {}", self.pick(&[1i64, -1]) << self.pick(&[4, 12, 28, 32]));
        let away = value!(self, "getelementptr i8, ptr {region}, i64 {distance}");
        let kept = match self.random.u8(..4) {
            0 => {
                let other = value!(self, "getelementptr i8, ptr {}, i64 {distance}", self.whole_region());
                value!(self, "select i1 {}, ptr {away}, ptr {other}", self.expression(I1, 1))
            }
            1 => value!(self, "call ptr @same(ptr {away})"),
            2 => {
                put!(self, "store volatile ptr {away}, ptr %kept");
                value!(self, "load volatile ptr, ptr %kept")
            }
            _ => {
                let is_home = value!(self, "icmp eq ptr {away}, {region}");
                self.assign(is_home, I1);
                away
            }
        };
        let back = value!(self, "getelementptr i8, ptr {kept}, i64 {}", value!(self, "sub i64 0, {distance}"));
        let word = value!(self, "load i32, ptr {back}");
        self.assign(word, I32);
    }

    fn pass_misaligned(&mut self) {
        let (ty, region) =
            if self.amd.is_some() { ("ptr addrspace(5)", "%array.own") } else { ("ptr", self.whole_region()) };
        let odd = value!(self, "getelementptr i8, {ty} {region}, i64 {}", self.random.u8(..16));
        let word = value!(self, "call i64 @unpack({ty} byval({{ i64 }}) align 1 {odd})");
        self.assign(word, I64);
    }

    fn pass_overaligned(&mut self) {
        let all = value!(self, "load {QUAD}, ptr {}", self.whole_region());
        let callee = value!(self, "load volatile ptr, ptr addrspace(1) @to_third");
        let alignment = if self.amd.is_some() { "" } else { ", !callalign !3" };
        let word = value!(self, "call i32 {callee}(i32 1, {QUAD} {all}){alignment}");
        self.assign(word, I32);
    }

    /// A float whose bits are all fixed, and that is most likely a NaN.
    fn nan(&mut self, ty: Type) -> String {
        let bits = ty.with_bits(ty.bits);
        // Eight bits cover the exponent of all but a double.
        let length = if ty.bits == 64 { 11 } else { 8 };
        let exponent = ((1 << length) - 1) << (ty.bits - 1 - length);
        let set = value!(self, "or {bits} {}, {}", self.expression(bits, 1), bits.number(exponent));
        value!(self, "bitcast {bits} {set} to {ty}")
    }

    fn change_sign_of_nan(&mut self) {
        let ty = if self.one_in(4) { HALF.vector(2) } else { self.pick(&FLOATS) };
        let suffix = ty.suffix();
        let bits = ty.with_bits(ty.bits);
        let mut value = self.nan(ty);
        for _ in 0..self.random.u8(1..4) {
            value = match self.random.u8(..5) {
                0 | 1 => value!(self, "fneg {ty} {value}"),
                2 => value!(self, "call {ty} @llvm.fabs.{suffix}({ty} {value})"),
                3 => value!(self, "call {ty} @llvm.copysign.{suffix}({ty} {}, {ty} {value})", self.nan(ty)),
                _ => value!(self, "select i1 {}, {ty} {value}, {ty} {}", self.expression(I1, 0), self.nan(ty)),
            };
        }
        let seen = value!(self, "bitcast {ty} {value} to {bits}");
        self.assign(seen, bits);
    }

    fn canonicalize(&mut self) {
        let ty = self.pick(&FLOATS);
        let canonical = value!(self, "call {ty} @llvm.canonicalize.{}({ty} {})", ty.suffix(), self.nan(ty));
        let is_signalling = value!(self, "call i1 @llvm.is.fpclass.{}({ty} {canonical}, i32 1)", ty.suffix());
        self.assign(is_signalling, I1);
    }

    /// However rough it may be, the remainder of two finite numbers is finite.
    fn rough_remainder(&mut self) {
        let [x, y] = [(); 2].map(|()| {
            let finite = value!(self, "and i32 {}, {}", self.expression(I32, 1), 0x7eff_ffff);
            value!(self, "bitcast i32 {} to float", value!(self, "or i32 {finite}, 1"))
        });
        let rest = value!(self, "frem afn ninf {FLOAT} {x}, {y}");
        let is_finite = value!(self, "call i1 @llvm.is.fpclass.f32(float {rest}, i32 504)");
        self.assign(is_finite, I1);
    }

    /// The interpreter has the same reader as the compiler, so here the kernel itself traps on a wrong answer.
    fn check_layout(&mut self) {
        let member = value!(self, "getelementptr {{ i8, {} }}, ptr %array, i64 0, i32 1", int(256));
        let expected = value!(self, "getelementptr i8, ptr %array, i64 {}", self.wide_offset);
        let is_right = value!(self, "icmp eq ptr {member}, {expected}");
        let [wrong, right] = self.names();
        put!(self, "br i1 {is_right}, label %{right}, label %{wrong}");
        put!(self, "{wrong}:\ncall void @llvm.trap()\nunreachable\n{right}:");
    }
}
