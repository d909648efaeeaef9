//! From any type to any other, and from lane to lane.

use super::Writer;
use super::types::{FLOAT, I32, Type, int};

impl Writer {
    pub(super) fn converted(&mut self, value: String, from: Type, to: Type) -> String {
        if from.lanes != to.lanes {
            return self.with_other_lanes(value, from, to);
        }
        let cast = match (from.float.is_some(), to.float.is_some()) {
            _ if from == to => return value,
            (true, true) if from.bits == to.bits => {
                let wide = self.converted(value, from, FLOAT.vector(from.lanes));
                return self.converted(wide, FLOAT.vector(from.lanes), to);
            }
            (true, true) => ["fpext", "fptrunc"][usize::from(to.bits < from.bits)],
            (true, false) if self.random.bool() => {
                let (ty, bits) = self.bits_of(value, from);
                return self.converted(bits, ty, to);
            }
            (true, false) => {
                let name = self.pick(&["fptosi", "fptoui"]);
                return value!(self, "call {to} @llvm.{name}.sat.{}.{}({from} {value})", to.suffix(), from.suffix());
            }
            (false, true) if from.bits == to.bits => self.pick(&["sitofp", "uitofp", "bitcast"]),
            (false, true) => self.pick(&["sitofp", "uitofp"]),
            (false, false) if to.bits < from.bits => "trunc",
            (false, false) if from.bits > 1 && self.one_in(8) => {
                let half = value!(self, "lshr {from} {value}, {}", from.number(1));
                return value!(self, "zext nneg {from} {half} to {to}");
            }
            (false, false) => self.pick(&["zext", "sext"]),
        };
        value!(self, "{cast} {from} {value} to {to}")
    }

    /// All of a value that is fixed, as integers of whole bytes.
    pub(super) fn bits_of(&mut self, value: String, ty: Type) -> (Type, String) {
        let bits = ty.with_bits(ty.bits.next_power_of_two().max(8));
        match ty.float {
            Some(_) => (bits, value!(self, "bitcast {ty} {} to {bits}", self.without_nan(value, ty))),
            None => (bits, self.converted(value, ty, bits)),
        }
    }

    fn with_other_lanes(&mut self, value: String, from: Type, to: Type) -> String {
        let (via, value) = match self.random.u8(..4) {
            0 if from.lanes > 1 && from.float.is_none() => {
                let name = self.pick(&["add", "xor", "umax", "smin"]);
                (
                    from.scalar(),
                    value!(self, "call {} @llvm.vector.reduce.{name}.{}({from} {value})", from.scalar(), from.suffix()),
                )
            }
            1 if from.lanes > 1 && from.float.is_none() => {
                (int(from.total_bits()), value!(self, "bitcast {from} {value} to i{}", from.total_bits()))
            }
            _ if from.lanes > 1 => {
                (from.scalar(), value!(self, "extractelement {from} {value}, i32 {}", self.lane(from)))
            }
            0 => {
                let lane = self.converted(value, from, to.scalar());
                let first = value!(self, "insertelement {to} poison, {} {lane}, i32 0", to.scalar());
                (to, value!(self, "shufflevector {to} {first}, {to} poison, {} zeroinitializer", I32.vector(to.lanes)))
            }
            _ => {
                let bits = self.converted(value, from, int(to.total_bits()));
                (to, value!(self, "bitcast i{} {bits} to {to}", to.total_bits()))
            }
        };
        self.converted(value, via, to)
    }

    fn lane(&mut self, ty: Type) -> String {
        if self.one_in(3) {
            value!(self, "urem i32 {}, {}", self.small(), ty.lanes)
        } else {
            self.random.u32(..ty.lanes).to_string()
        }
    }

    pub(super) fn rearranged(&mut self, ty: Type, depth: u32) -> String {
        let a = self.expression(ty, depth - 1);
        if self.random.bool() {
            let new = self.operand(ty.scalar(), depth);
            let lane = self.lane(ty);
            return value!(self, "insertelement {ty} {a}, {} {new}, i32 {lane}", ty.scalar());
        }
        let b = self.operand(ty, depth);
        let order: Vec<_> = (0..ty.lanes).map(|_| format!("i32 {}", self.random.u32(..2 * ty.lanes))).collect();
        value!(self, "shufflevector {ty} {a}, {ty} {b}, {} <{}>", I32.vector(ty.lanes), order.join(", "))
    }
}
