//! Random values and addresses.

use super::kernel::{VARIABLES, Writer};

impl Writer {
    pub fn constant(&mut self, bits: u32) -> String {
        let (power, any) = (1i64 << self.random.u32(0..bits), self.random.i64(..));
        let number =
            self.pick(&[0, 1, 1, -1, 2, 3, 7, -8, 100, power, power.wrapping_sub(1), power.wrapping_neg(), any]);
        (number << (64 - bits) >> (64 - bits)).to_string()
    }

    pub fn resized(&mut self, value: String, from: u32, to: u32) -> String {
        let cast = if to < from { "trunc" } else { self.pick(&["zext", "sext"]) };
        if from == to { value } else { self.value(format_args!("{cast} i{from} {value} to i{to}")) }
    }

    pub fn expression(&mut self, bits: u32, depth: u32) -> String {
        if depth == 0 {
            return self.leaf(bits);
        }
        if bits == 1 && self.random.u8(..4) > 0 {
            return self.comparison(depth);
        }
        let (a, other_depth) = (self.expression(bits, depth - 1), self.random.u32(..depth));
        let b = if self.random.bool() { self.constant(bits) } else { self.expression(bits, other_depth) };
        match self.random.u8(..16) {
            0..7 => {
                let op = self.pick(&["add", "add", "sub", "mul", "and", "or", "xor"]);
                self.value(format_args!("{op} i{bits} {a}, {b}"))
            }
            7 | 8 if bits > 1 => {
                let amount = self.value(format_args!("urem i{bits} {b}, {bits}"));
                let op = self.pick(&["shl", "lshr", "ashr"]);
                self.value(format_args!("{op} i{bits} {a}, {amount}"))
            }
            9 if bits > 1 => {
                // Neither 0 nor -1.
                let next = self.value(format_args!("add i{bits} {b}, 1"));
                let is_safe = self.value(format_args!("icmp ugt i{bits} {next}, 1"));
                let divisor = self.value(format_args!("select i1 {is_safe}, i{bits} {b}, i{bits} 5"));
                let op = self.pick(&["udiv", "sdiv", "urem", "srem"]);
                self.value(format_args!("{op} i{bits} {a}, {divisor}"))
            }
            10 => {
                let name = self.pick(&["smin", "smax", "umin", "umax", "uadd.sat", "ssub.sat"]);
                self.value(format_args!("call i{bits} @llvm.{name}.i{bits}(i{bits} {a}, i{bits} {b})"))
            }
            11 => {
                let cond = self.pick(&["slt", "ugt", "sge", "eq"]);
                let own = self.value(format_args!("icmp {cond} i{bits} {a}, {b}"));
                let condition = if self.random.bool() { own } else { self.expression(1, depth - 1) };
                self.value(format_args!("select i1 {condition}, i{bits} {a}, i{bits} {b}"))
            }
            12 => {
                let [a, b] = [a, b].map(|operand| self.value(format_args!("sitofp i{bits} {operand} to float")));
                let op = self.pick(&["fadd", "fsub", "fmul"]);
                let result = self.value(format_args!("{op} float {a}, {b}"));
                self.value(format_args!("call i{bits} @llvm.fptosi.sat.i{bits}.f32(float {result})"))
            }
            _ => {
                let via = self.pick(&[1, 8, 16, 32, 32, 64, 64, 128]);
                let (left, right) = (self.resized(a, bits, via), self.resized(b, bits, via));
                let op = self.pick(&["add", "mul", "xor", "sub"]);
                let result = self.value(format_args!("{op} i{via} {left}, {right}"));
                let shifted =
                    self.value(format_args!("lshr i{via} {result}, {}", [0, via / 2][usize::from(depth > 1)]));
                self.resized(shifted, via, bits)
            }
        }
    }

    fn comparison(&mut self, depth: u32) -> String {
        let bits = self.pick(&[8, 32, 32, 32, 64]);
        let (a, b) =
            (self.expression(bits, depth - 1), if self.random.bool() { self.constant(bits) } else { self.leaf(bits) });
        let cond = self.pick(&["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]);
        self.value(format_args!("icmp {cond} i{bits} {a}, {b}"))
    }

    fn leaf(&mut self, bits: u32) -> String {
        match self.random.u8(..10) {
            0 => self.constant(bits),
            1 | 2 => {
                let small = self.small();
                self.resized(small, 32, bits)
            }
            3..6 => {
                let region = if self.random.u8(..4) == 0 { "%seed".to_owned() } else { self.region() };
                self.read(&region, bits)
            }
            6 => {
                let index = self.index(4);
                let (ty, table) = self.pick(&[("ptr addrspace(4)", "@table"), ("ptr", "%table")]);
                let entry = self.value(format_args!("getelementptr inbounds i32, {ty} {table}, i32 {index}"));
                let loaded = self.value(format_args!("load i32, {ty} {entry}"));
                self.resized(loaded, 32, bits)
            }
            _ => {
                let variable = self.random.usize(..VARIABLES.len());
                let loaded = self.value(format_args!("load i{}, ptr %x{variable}", VARIABLES[variable]));
                self.resized(loaded, VARIABLES[variable], bits)
            }
        }
    }

    /// An `i32` from 0 to 63.
    pub fn small(&mut self) -> String {
        let choices = [&self.counters[..], &self.counters, &["%tid".to_owned(), "%n".to_owned()]].concat();
        self.pick(&choices)
    }

    /// An `i32` below `count`, which is a power of two.
    fn index(&mut self, count: u32) -> String {
        let any = if self.random.u8(..4) > 0 { self.small() } else { self.expression(32, 1) };
        let low = self.value(format_args!("and i32 {any}, {}", count / 2 - 1));
        let (op, rest) = (self.pick(&["add nsw", "add nuw", "add"]), self.random.u32(0..=count / 2));
        self.value(format_args!("{op} i32 {low}, {rest}"))
    }

    /// `%record` is only ever accessed at constant offsets, so that it can always be replaced by registers.
    pub fn region(&mut self) -> String {
        match self.random.u8(..6) {
            0 => self.value("load ptr, ptr %chosen"),
            1 | 2 => "%record".to_owned(),
            _ => self.pick(&self.regions.clone()),
        }
    }

    /// An aligned place of `bytes` bytes in a region.
    pub fn address(&mut self, region: &str, bytes: u32) -> String {
        let count = 64 / bytes;
        let index = if region == "%record" || self.random.bool() {
            self.random.u32(..count.min(6)).to_string()
        } else {
            self.index(count)
        };
        self.value(format_args!("getelementptr inbounds [{bytes} x i8], ptr {region}, i32 {index}"))
    }

    fn read(&mut self, region: &str, bits: u32) -> String {
        let bytes = self.pick(&[1, 2, 4, 4, 4, 8]);
        let address = self.address(region, bytes);
        let loaded = self.value(format_args!("load i{}, ptr {address}", 8 * bytes));
        self.resized(loaded, 8 * bytes, bits)
    }
}
