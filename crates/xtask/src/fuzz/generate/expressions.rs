//! Random values of any type.

use super::Writer;
use super::types::{FIELDS, FLOATS, I1, I8, I32, I64, RECORD, Type};

const CONDITIONS: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

impl Writer {
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> String {
        let value = match self.random.u8(..16) {
            _ if depth == 0 => self.leaf(ty),
            0 | 1 => self.choice(ty, depth),
            2..5 => {
                let from = self.any_type();
                let value = self.expression(from, depth - 1);
                self.converted(value, from, ty)
            }
            5..10 if ty.lanes > 1 && self.random.bool() => self.rearranged(ty, depth),
            _ if ty.float.is_some() => self.float(ty, depth),
            5..14 if ty.bits == 1 => self.comparison(ty, depth),
            _ => self.integer(ty, depth),
        };
        self.scope.values.push((ty, value.clone()));
        value
    }

    /// The second operand of an operation.
    pub(super) fn operand(&mut self, ty: Type, depth: u32) -> String {
        let depth = self.random.u32(..depth);
        if self.one_in(3) { self.constant(ty) } else { self.expression(ty, depth) }
    }

    pub(super) fn number(&mut self, bits: u32) -> i128 {
        let bits = bits.min(128);
        let power = 1i128 << self.random.u32(..bits);
        let top = 1i128 << (bits - 1);
        let any = self.random.i128(..);
        let small = self.random.i128(-9..40);
        let last = self.last_number;
        let near_powers = [power, power.wrapping_sub(1), power.wrapping_neg(), top, top.wrapping_sub(1)];
        self.last_number = self.pick(&[&near_powers[..], &[0, 1, 1, -1, small, small, last, last, any]].concat());
        self.last_number
    }

    pub(super) fn constant(&mut self, ty: Type) -> String {
        if ty.lanes > 1 {
            let first = self.constant(ty.scalar());
            let is_splat = self.random.bool();
            let mut lane =
                || format!("{} {}", ty.scalar(), if is_splat { first.clone() } else { self.constant(ty.scalar()) });
            return format!("<{}>", (0..ty.lanes).map(|_| lane()).collect::<Vec<_>>().join(", "));
        }
        if ty.float.is_some() { self.float_constant(ty) } else { ty.number(self.number(ty.bits)) }
    }

    fn leaf(&mut self, ty: Type) -> String {
        let known = self.scope.values.iter().rev().filter(|known| known.0 == ty).nth(self.random.usize(..4)).cloned();
        let (from, value) = match self.random.u8(..16) {
            0 => return self.constant(ty),
            1..4 if let Some(known) = known => known,
            1..6 => (I32, self.small()),
            6..10 if self.scope.is_scalar => return self.read("%common", ty),
            6..9 => {
                let region = if self.one_in(4) { "%input".to_owned() } else { self.region() };
                return self.read(&region, ty);
            }
            9 if self.random.bool() => (I32, self.table_entry()),
            9 => {
                let whole = self.record();
                let (path, field) = self.pick(&FIELDS);
                (field, value!(self, "extractvalue {RECORD} {whole}, {path}"))
            }
            10 if self.random.bool() => (I8, self.read_at_wrapping_index()),
            _ => {
                let all = if self.scope.is_scalar { self.settable() } else { (0..self.variables.len()).collect() };
                let alike = all.iter().copied().filter(|&index| self.variables[index] == ty).collect::<Vec<_>>();
                let any = self.pick(&all);
                let index = self.pick(&[&alike[..], &alike, &[any]].concat());
                (self.variables[index], value!(self, "load {}, ptr %x{index}", self.variables[index]))
            }
        };
        self.converted(value, from, ty)
    }

    /// An `i32` from 0 to 63.
    pub(super) fn small(&mut self) -> String {
        let counters = &self.scope.counters;
        let own = if self.scope.is_scalar { "%n" } else { "%tid" };
        let small = self.pick(&[&counters[..], counters, &[own.to_owned(), "%n".to_owned()]].concat());
        if small == "%tid" && self.threads > 64 { value!(self, "and i32 %tid, 63") } else { small }
    }

    pub(super) fn record(&mut self) -> String {
        let old = value!(self, "load {RECORD}, ptr %aggregate");
        if self.random.bool() {
            return old;
        }
        let (path, field) = self.pick(&FIELDS);
        let condition = self.expression(I1, 0);
        let part = self.expression(field, 0);
        let new = value!(self, "insertvalue {RECORD} {old}, {field} {part}, {path}");
        if self.random.bool() { new } else { value!(self, "select i1 {condition}, {RECORD} {new}, {RECORD} {old}") }
    }

    /// Often a minimum, a maximum or an absolute value, or nearly one.
    fn choice(&mut self, ty: Type, depth: u32) -> String {
        let a = self.expression(ty, depth - 1);
        let mut b = self.operand(ty, depth);
        let tested = if self.random.bool() { I1 } else { ty.with_bits(1) };
        let condition = match self.random.u8(..4) {
            0 | 1 if ty.float.is_none() && tested.lanes == ty.lanes => self.compared(ty, &a, &b),
            2 if ty.float.is_none() && tested.lanes == ty.lanes => {
                b = value!(self, "sub {ty} {}, {a}", ty.number(0));
                let bound = ty.number(self.pick(&[0, 0, -1, 1]));
                self.compared(ty, &a, &bound)
            }
            _ => self.expression(tested, depth - 1),
        };
        let [a, b] = if self.random.bool() { [a, b] } else { [b, a] };
        value!(self, "select {tested} {condition}, {ty} {a}, {ty} {b}")
    }

    fn compared(&mut self, ty: Type, a: &str, b: &str) -> String {
        self.scope.compared.push((ty, a.to_owned(), b.to_owned()));
        value!(self, "icmp {} {ty} {a}, {b}", self.pick(&CONDITIONS))
    }

    pub(super) fn comparison(&mut self, result: Type, depth: u32) -> String {
        let mut earlier = self.scope.compared.iter().rev().filter(|earlier| earlier.0.lanes == result.lanes);
        let earlier = earlier.nth(self.random.usize(..3)).cloned();
        let ty = self.pick(&[I8, I32, I32, I32, I64]).vector(result.lanes);
        let (ty, a, b) = match self.random.u8(..12) {
            0..3 if let Some((ty, a, b)) = earlier => {
                if self.random.bool() {
                    (ty, a, b)
                } else {
                    (ty, b, a)
                }
            }
            3 => {
                let ty = self.pick(&FLOATS).vector(result.lanes);
                let a = self.expression(ty, depth - 1);
                let b = self.operand(ty, depth);
                let cond = self.pick(&["oeq", "one", "olt", "oge", "ord", "uno", "ueq", "une", "ugt", "ule"]);
                return value!(self, "fcmp {cond} {ty} {a}, {b}");
            }
            4 if result.lanes == 1 => return self.compared_pointers(),
            5 => {
                let a = self.expression(ty, depth - 1);
                (ty, value!(self, "add {ty} {a}, {}", self.constant(ty)), a)
            }
            6 | 7 => {
                let tested = self.integer(ty, depth);
                return value!(self, "icmp {} {ty} {tested}, {}", self.pick(&["eq", "ne"]), ty.number(0));
            }
            _ => (ty, self.expression(ty, depth - 1), self.operand(ty, depth)),
        };
        self.compared(ty, &a, &b)
    }
}
