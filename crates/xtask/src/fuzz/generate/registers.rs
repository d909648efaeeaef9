//! What strains a back end that gives out its own registers and stack memory.

use super::Writer;
use super::types::{DOUBLE, FLOAT, HALF, I32, I64};

impl Writer {
    /// Many values stay alive over the next statements.
    pub(super) fn crowd_registers(&mut self) {
        let ty = self.pick(&[I32, I64, I32.vector(4)]);
        let count = self.pick(&[6, 12, 40]);
        let mut values = vec![self.expression(ty, 0)];
        for index in 0..count {
            let product = value!(self, "mul {ty} {}, {}", values[index], ty.number(2 * index as i128 + 3));
            values.push(value!(self, "xor {ty} {product}, {}", values[index / 2]));
        }
        (0..2).for_each(|_| self.statement());
        let seed = self.expression(ty, 0);
        let mixed = values.into_iter().rev().fold(seed, |all, value| {
            let sum = value!(self, "add {ty} {all}, {value}");
            value!(self, "xor {ty} {sum}, {}", value!(self, "lshr {ty} {all}, {}", ty.number(1)))
        });
        self.assign(mixed, ty);
    }

    /// An array, whose length may be known only at run time, has its end filled, and is then read at a variable index.
    pub(super) fn use_fresh_stack(&mut self) {
        let is_restored = self.random.bool();
        let saved = is_restored.then(|| value!(self, "call ptr addrspace(5) @llvm.stacksave.p5()"));
        let length = if self.random.bool() { "4".to_owned() } else { value!(self, "add i32 {}, 4", self.small()) };
        let array = value!(self, "alloca i32, i32 {length}, align {}, addrspace(5)", self.pick(&[4, 16, 64]));
        let start = value!(self, "sub i32 {length}, 4");
        let array = value!(self, "getelementptr inbounds i32, ptr addrspace(5) {array}, i32 {start}");
        for index in 0..4 {
            let place = value!(self, "getelementptr inbounds i32, ptr addrspace(5) {array}, i32 {index}");
            put!(self, "store i32 {}, ptr addrspace(5) {place}", self.expression(I32, 0));
        }
        if self.fuel > 0 {
            self.statement();
        }
        let index = value!(self, "and i32 {}, 3", self.expression(I32, 0));
        let place = value!(self, "getelementptr inbounds i32, ptr addrspace(5) {array}, i32 {index}");
        let word = value!(self, "load i32, ptr addrspace(5) {place}");
        self.assign(word, I32);
        saved.into_iter().for_each(|saved| put!(self, "call void @llvm.stackrestore.p5(ptr addrspace(5) {saved})"));
    }

    /// On small whole numbers, which no processor rounds or flushes.
    pub(super) fn update_float(&mut self) {
        let ty = self.pick(&[FLOAT, FLOAT, DOUBLE, HALF, HALF.vector(2)]);
        let region = self.whole_region();
        let address = self.address(region, ty.total_bits() / 8);
        let small = ty.with_bits(8);
        let [old, operand] = [(); 2].map(|()| value!(self, "sitofp {small} {} to {ty}", self.expression(small, 0)));
        put!(self, "store {ty} {old}, ptr {address}");
        let op = self.pick(&["fadd", "fadd", "fsub", "fmin", "fmax"]);
        let found = value!(self, "atomicrmw {op} ptr {address}, {ty} {operand} syncscope(\"agent\") monotonic");
        self.assign(found, ty);
    }
}
