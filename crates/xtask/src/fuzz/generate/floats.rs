//! Float arithmetic whose every result is fixed to the last bit, but for the bits of a NaN.

use super::Writer;
use super::types::{DOUBLE, FLOAT, I8, Type};

impl Writer {
    pub(super) fn float_constant(&mut self, ty: Type) -> String {
        let any = f64::from(self.random.i16(..)) / 64.0;
        let number = self.pick(&[0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, -2.5, f64::INFINITY, f64::NAN, any, any]);
        match (ty.float, number) {
            (_, number) if ty.bits > 16 => format!("0x{:016X}", number.to_bits()),
            (Some("bfloat"), number) => format!("0xR{:04X}", (number as f32).to_bits() >> 16),
            _ => format!("0xH{:04X}", self.pick(&[0, 0x8000, 0x3c00, 0x4000, 0xc100, 0x7c00, 1, any as i16 as u16])),
        }
    }

    pub(super) fn float(&mut self, ty: Type, depth: u32) -> String {
        let a = self.expression(ty, depth - 1);
        let b = self.operand(ty, depth);
        let suffix = ty.suffix();
        let op = self.pick(&["fadd", "fsub", "fmul", "fdiv"]);
        match self.random.u8(..14) {
            0 | 1 => {
                let negated = value!(self, "fneg {ty} {a}");
                let [a, b] = self.pick(&[[&negated, &b], [&b, &negated]]);
                value!(self, "{op} {ty} {a}, {b}")
            }
            2 | 3 => {
                let name = self.pick(&["fabs", "sqrt", "floor", "ceil", "trunc", "rint", "round"]);
                value!(self, "call {ty} @llvm.{name}.{suffix}({ty} {a})")
            }
            4 => {
                let name = self.pick(&["minimum", "maximum", "copysign"]);
                let b = self.without_nan(b, ty);
                value!(self, "call {ty} @llvm.{name}.{suffix}({ty} {a}, {ty} {b})")
            }
            5 => value!(self, "call {ty} @llvm.fma.{suffix}({ty} {a}, {ty} {b}, {ty} {})", self.operand(ty, 1)),
            6 | 7 if ty.bits > 16 => self.contracted(ty),
            8 if ty == FLOAT => {
                let [a, b] = [a, b].map(|narrow| value!(self, "fpext float {narrow} to double"));
                let b = if self.one_in(3) { format!("0x{:016X}", self.pick(&[0.1f64, 3.0]).to_bits()) } else { b };
                let wide = value!(self, "{op} double {a}, {b}");
                self.converted(wide, DOUBLE, ty)
            }
            9 if self.one_in(4) => value!(self, "frem {ty} {a}, {b}"),
            _ => value!(self, "{op} {ty} {a}, {b}"),
        }
    }

    /// On small whole numbers, where it makes no difference whether a product is rounded.
    fn contracted(&mut self, ty: Type) -> String {
        let small = I8.vector(ty.lanes);
        let [a, b, c] = [(); 3].map(|()| value!(self, "sitofp {small} {} to {ty}", self.expression(small, 0)));
        let product = value!(self, "fmul contract nnan {ty} {a}, {b}");
        let [left, right] = self.pick(&[[&product, &c], [&c, &product], [&product, &product]]);
        value!(self, "{} contract nnan ninf {ty} {left}, {right}", self.pick(&["fadd", "fsub"]))
    }

    pub(super) fn without_nan(&mut self, value: String, ty: Type) -> String {
        let is_nan = value!(self, "fcmp uno {ty} {value}, {value}");
        value!(self, "select {} {is_nan}, {ty} zeroinitializer, {ty} {value}", ty.with_bits(1))
    }
}
