//! Integer arithmetic, comparisons and selects.

use warpsmith_ir::{IntCond, Op, Value, mask};

use super::Selector;
use super::plan::{Factor, byte_of_word, widening_product};
use crate::features::Since;
use crate::parts::{self, Class, Operand};

impl Selector<'_> {
    pub(super) fn integer(&mut self, value: Value) {
        use Op::*;
        let inst = &self.function[value];
        let args = self.function.args(value);
        if let (Mul | Shl, Some(product)) = (inst.op, widening_product(self.function, value)) {
            let left = self.operand(product.left);
            let right = match product.right {
                Factor::Value(right) => self.operand(right),
                Factor::Constant(bits) => Operand::immediate(Class::B32, bits),
            };
            let result = self.result(value);
            return self.emit(if product.is_signed { "mul.wide.s32" } else { "mul.wide.u32" }, (result, left, right));
        }
        let opcode = match inst.op {
            Trunc if let Some((word, amount)) = byte_of_word(self.function, value) => {
                let word = self.operand(word);
                let byte = self.fresh(Class::B32);
                self.emit("bfe.u32", (byte, word, amount, 8u32));
                let byte = self.converted(byte, Class::B16);
                return self.define(value, &[byte]);
            }
            Trunc | Zext | Sext => return self.resize(value, args[0]),
            Add | Sub if inst.ty.bits() > 64 => return self.carry_chain(value, args),
            And | Or | Xor => return self.logic(value, args),
            Shl | Lshr | Ashr => return self.shift(value, args),
            Ctpop | Ctlz | Bswap | Fshl | Fshr => return self.bit_operation(value, args),
            Add | PtrAdd => "add.s",
            Sub if self.function.bits(args[0]) == Some(0) => return self.plain(value, "neg.s", &args[1..]),
            Sub => "sub.s",
            Mul => "mul.lo.s",
            SmulHigh => "mul.hi.s",
            UmulHigh => "mul.hi.u",
            Sdiv => "div.s",
            Udiv => "div.u",
            Srem => "rem.s",
            Urem => "rem.u",
            Smin => "min.s",
            Smax => "max.s",
            Umin => "min.u",
            Umax => "max.u",
            Abs => "abs.s",
            Bitreverse => "brev.b",
            Icmp(cond) => comparison(cond),
            op => unreachable!("{op:?} was legalised"),
        };
        self.plain(value, opcode, args);
    }

    /// The opcode lacks only the width of the operands.
    #[inline]
    fn plain(&mut self, value: Value, opcode: &str, args: &[Value]) {
        let first = self.operand(args[0]);
        let second = args.get(1).map(|&arg| (", ", self.operand(arg)));
        let result = self.result(value);
        self.emit((opcode, first.class().bits()), (result, (first, second)));
    }

    fn logic(&mut self, value: Value, args: &[Value]) {
        let inst = &self.function[value];
        let left = self.operand(args[0]);
        let right = self.operand(args[1]);
        let result = self.result(value);
        let suffix = result.class().suffix();
        match inst.op {
            Op::Xor if self.function.bits(args[1]) == Some(mask(inst.ty.bits())) => {
                self.emit(("not", suffix), (result, left))
            }
            Op::Xor => self.emit(("xor", suffix), (result, left, right)),
            Op::And => self.emit(("and", suffix), (result, left, right)),
            _ => self.emit(("or", suffix), (result, left, right)),
        }
    }

    fn shift(&mut self, value: Value, args: &[Value]) {
        let shifted = self.operand(args[0]);
        let amount = self.operand(args[1]);
        let amount = self.extended(amount, self.function.ty(value).bits(), Class::B32, false);
        let opcode = match self.function.op(value) {
            Op::Shl => "shl.b",
            Op::Lshr => "shr.u",
            _ => "shr.s",
        };
        let result = self.result(value);
        self.emit((opcode, result.class().bits()), (result, shifted, amount));
    }

    fn bit_operation(&mut self, value: Value, args: &[Value]) {
        let op = self.function.op(value);
        let first = self.operand(args[0]);
        if let Op::Ctpop | Op::Ctlz = op {
            let count = self.fresh(Class::B32);
            self.emit((if op == Op::Ctpop { "popc" } else { "clz" }, first.class().suffix()), (count, first));
            let count = self.converted(count, first.class());
            return self.define(value, &[count]);
        }
        let result = self.result(value);
        if op == Op::Bswap {
            return self.emit("prmt.b32", (result, first, 0u32, "0x0123"));
        }
        let low = self.operand(args[1]);
        let amount = self.operand(args[2]);
        self.emit(if op == Op::Fshl { "shf.l.wrap.b32" } else { "shf.r.wrap.b32" }, (result, low, first, amount));
    }

    fn carry_chain(&mut self, value: Value, args: &[Value]) {
        let opcode = if self.function.op(value) == Op::Add { "add" } else { "sub" };
        let left = self.parts(args[0]);
        let right = self.parts(args[1]);
        let results = self.results(value);
        // 64-bit carries came with PTX 4.3, and only the oldest targets start at an earlier version.
        self.require(Since(50, 43), "arithmetic on integers of over 64 bits");
        for (at, &result) in results.iter().enumerate() {
            let takes = (at > 0).then_some("c");
            let gives = (at + 1 < results.len()).then_some(".cc");
            self.emit((opcode, takes, gives, ".u64"), (result, left[at], right[at]));
        }
    }

    fn resize(&mut self, value: Value, source: Value) {
        let inst = &self.function[value];
        let from = self.function.ty(source).bits();
        let mut operands = self.parts(source);
        let classes = parts::classes(&self.context.types, inst.ty);
        operands.truncate(classes.len());
        let top = operands.len() - 1;
        let is_signed = inst.op == Op::Sext;
        operands[top] = match inst.op {
            Op::Trunc => self.converted(operands[top], classes[top]),
            _ => self.extended(operands[top], from - 64 * top as u32, classes[top], is_signed),
        };
        if operands.len() < classes.len() {
            let fill = if is_signed { self.fresh(Class::B64) } else { Operand::Immediate(Class::B64, 0) };
            if is_signed {
                self.emit("shr.s64", (fill, operands[top], 63u32));
            }
            operands.resize(classes.len(), fill);
        }
        self.define(value, &operands);
    }

    pub(super) fn select(&mut self, value: Value, args: &[Value]) {
        let condition = self.register(args[0]);
        let then = self.parts(args[1]);
        let otherwise = self.parts(args[2]);
        for (at, result) in self.results(value).into_iter().enumerate() {
            if result.class() != Class::Pred {
                self.emit(("selp", result.class().suffix()), (result, then[at], otherwise[at], condition));
                continue;
            }
            let [inverse, first, second] = [(); 3].map(|()| self.fresh(Class::Pred));
            match (then[at], otherwise[at]) {
                (then, Operand::Immediate(_, 0)) => self.emit("and.pred", (result, condition, then)),
                (Operand::Immediate(_, 1), otherwise) => self.emit("or.pred", (result, condition, otherwise)),
                (then, otherwise) => {
                    self.emit("not.pred", (inverse, condition));
                    self.emit("and.pred", (first, condition, then));
                    self.emit("and.pred", (second, inverse, otherwise));
                    self.emit("or.pred", (result, first, second));
                }
            }
        }
    }
}

fn comparison(cond: IntCond) -> &'static str {
    match cond {
        IntCond::Eq => "setp.eq.b",
        IntCond::Ne => "setp.ne.b",
        IntCond::Ugt => "setp.gt.u",
        IntCond::Uge => "setp.ge.u",
        IntCond::Ult => "setp.lt.u",
        IntCond::Ule => "setp.le.u",
        IntCond::Sgt => "setp.gt.s",
        IntCond::Sge => "setp.ge.s",
        IntCond::Slt => "setp.lt.s",
        IntCond::Sle => "setp.le.s",
    }
}
