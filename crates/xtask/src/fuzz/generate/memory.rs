//! Addresses, and all that reads or writes through them.

use super::Writer;
use super::types::{I1, I8, I16, I32, I64, Type, int};

impl Writer {
    /// Names the 64 bytes that a thread has of a variable.
    pub(super) fn share_of(&mut self, name: &str, space: u32, variable: &str, thread: &str) {
        let generic = format!("ptr addrspacecast (ptr addrspace({space}) {variable} to ptr)");
        put!(self, "{name} = getelementptr inbounds [16 x i32], {generic}, i32 {thread}");
    }

    pub(super) fn copy_region(&mut self, to: &str, from: &str) {
        put!(self, "call void @llvm.memcpy.p0.p0.i64(ptr align 16 {to}, ptr align 16 {from}, i64 64, i1 false)");
    }

    /// One whose address may be taken anywhere.
    pub(super) fn whole_region(&mut self) -> &'static str {
        self.regions[self.random.usize(..self.regions.len())]
    }

    /// `%record` is only ever accessed at constant offsets, so that it can always be replaced by registers.
    pub(super) fn region(&mut self) -> String {
        match self.random.u8(..24) {
            0..3 => value!(self, "load ptr, ptr %chosen"),
            3..9 => "%record".to_owned(),
            9 => {
                let [a, b] = [(); 2].map(|()| self.whole_region());
                let condition = self.expression(I1, 0);
                value!(self, "select i1 {condition}, ptr {a}, ptr {b}")
            }
            10 if self.one_in(3) => {
                let address = value!(self, "ptrtoint ptr {} to i64", self.whole_region());
                value!(self, "inttoptr i64 {address} to ptr")
            }
            _ => self.whole_region().to_owned(),
        }
    }

    /// An `i32` below `count`, which is a power of two.
    fn index(&mut self, count: u32) -> String {
        let any = if self.one_in(4) { self.expression(I32, 1) } else { self.small() };
        let low = value!(self, "and i32 {any}, {}", count / 2 - 1);
        match self.pick(&["add nsw", "add nuw", "add", "sub nsw", "or disjoint"]) {
            "sub nsw" => value!(self, "sub nsw i32 {}, {low}", self.random.u32(count / 2..count)),
            "or disjoint" => value!(self, "or disjoint i32 {low}, {}", count / 2),
            op => value!(self, "{op} i32 {low}, {}", self.random.u32(0..=count / 2)),
        }
    }

    /// An aligned place of `bytes` bytes in a region. Most are near its start, so that they meet.
    pub(super) fn address(&mut self, region: &str, bytes: u32) -> String {
        let count = 64 / bytes;
        let index = if region == "%record" || !self.one_in(3) {
            self.random.u32(..count.min(6)).to_string()
        } else {
            self.index(count)
        };
        value!(
            self,
            "getelementptr {} [{bytes} x i8], ptr {region}, i32 {index}",
            self.pick(&["inbounds", "inbounds", ""])
        )
    }

    /// An operand for an access, which may name its address space or be misaligned, and its alignment.
    fn place(&mut self, region: &str, bytes: u32) -> String {
        if self.one_in(12) {
            let odd = value!(self, "getelementptr inbounds i8, ptr {region}, i64 {}", self.random.u32(..20));
            return format!("ptr {odd}, align 1");
        }
        let address = self.address(region, bytes);
        match [("%global", 1), ("%shared", 3), ("%array", 5)].into_iter().find(|known| known.0 == region) {
            Some((_, space)) if self.one_in(6) => {
                let cast = value!(self, "addrspacecast ptr {address} to ptr addrspace({space})");
                format!("ptr addrspace({space}) {cast}, align {bytes}")
            }
            _ => format!("ptr {address}, align {bytes}"),
        }
    }

    pub(super) fn read(&mut self, region: &str, ty: Type) -> String {
        let is_plain = ty.bits >= 8 && ty.total_bits().is_power_of_two() && ty.total_bits() <= 128;
        let stored = if is_plain && !self.one_in(4) { ty } else { self.pick(&[I8, I16, I32, I32, I64]) };
        let place = self.place(region, stored.total_bits() / 8);
        let kind = self.volatility(region);
        let loaded = value!(self, "load {kind} {stored}, {place}");
        self.converted(loaded, stored, ty)
    }

    fn volatility(&mut self, region: &str) -> &'static str {
        if region != "%record" && self.one_in(24) { "volatile" } else { "" }
    }

    pub(super) fn table_entry(&mut self) -> String {
        let index = if self.random.bool() { self.index(4) } else { self.random.u32(..4).to_string() };
        let (ty, table) = self.pick(&[("ptr addrspace(4)", "@table"), ("ptr", "%table")]);
        let entry = value!(self, "getelementptr inbounds i32, {ty} {table}, i32 {index}");
        value!(self, "load i32, {ty} {entry}")
    }

    pub(super) fn read_at_wrapping_index(&mut self) -> String {
        let any = self.expression(I8, 0);
        let number = self.constant(I8);
        let index = value!(self, "{} i8 {any}, {number}", self.pick(&["add", "add", "sub", "mul", "or"]));
        self.input_byte(&index)
    }

    /// Every `i8` is a good index into the input, with either sign.
    pub(super) fn input_byte(&mut self, index: &str) -> String {
        let (extension, middle) = self.pick(&[("zext", 0), ("sext", 128)]);
        let base = value!(self, "getelementptr inbounds i8, ptr {}, i64 {middle}", self.input());
        let wide = value!(self, "{extension} i8 {index} to i64");
        let address = value!(self, "getelementptr inbounds i8, ptr {base}, i64 {wide}");
        value!(self, "load i8, ptr {address}")
    }

    pub(super) fn compared_pointers(&mut self) -> String {
        let first = self.whole_region();
        let (second, cond) = if self.random.bool() {
            (self.region(), "eq")
        } else {
            (first.to_owned(), self.pick(&["ult", "uge", "ne"]))
        };
        // Comparing its address would keep `%record` in memory.
        let second = if second == "%record" { first } else { &second };
        let [a, b] = [first, second].map(|region| self.address(region, 4));
        value!(self, "icmp {cond} ptr {a}, {b}")
    }

    pub(super) fn store(&mut self) {
        let region = self.region();
        let ty = self.any_type();
        let ty = if ty.lanes == 3 { I32 } else { ty };
        let value = self.expression(ty, 2);
        let (ty, value) = if ty.float.is_some() { (ty, self.without_nan(value, ty)) } else { self.bits_of(value, ty) };
        let place = self.place(&region, ty.total_bits() / 8);
        let kind = self.volatility(&region);
        put!(self, "store {kind} {ty} {value}, {place}");
    }

    /// Loads or stores that could be merged, in any order and with other accesses between them.
    pub(super) fn neighbours(&mut self) {
        let region = self.region();
        let bytes = self.pick(&[1, 2, 4, 4, 4, 8]);
        let is_storing = self.random.bool();
        let count = self.pick(&[2, 4]).min(16 / bytes);
        let ty = int(8 * bytes);
        let first = self.address(&region, bytes * count);
        let mut order = (0..count).collect::<Vec<_>>();
        if self.one_in(3) {
            self.random.shuffle(&mut order);
        }
        let mut sum = self.expression(ty, 0);
        for index in order {
            let address = value!(self, "getelementptr inbounds {ty}, ptr {first}, i64 {index}");
            let place = format!("ptr {address}, align {}", if index == 0 { bytes * count } else { bytes });
            if self.one_in(4) {
                let other = if self.random.bool() { region.clone() } else { self.region() };
                let other = self.address(&other, bytes);
                let value = self.expression(ty, 0);
                put!(self, "store {ty} {value}, ptr {other}");
            }
            let more = if is_storing { self.expression(ty, 0) } else { value!(self, "load {ty}, {place}") };
            sum = value!(self, "sub {ty} {more}, {sum}");
            if is_storing {
                put!(self, "store {ty} {sum}, {place}");
            }
        }
        self.assign(sum, ty);
    }

    /// Two accesses of one place, with anything between them.
    pub(super) fn revisit(&mut self) {
        let region = self.region();
        let ty = self.pick(&[I32, I32, I64, I16]);
        let address = self.address(&region, ty.bits / 8);
        for is_first in [true, false] {
            if self.random.bool() {
                put!(self, "store {ty} {}, ptr {address}", self.expression(ty, 0));
            } else {
                let loaded = value!(self, "load {ty}, ptr {address}");
                self.assign(loaded, ty);
            }
            if is_first {
                self.statement();
            }
        }
    }

    pub(super) fn transfer(&mut self) {
        let [to, from] = [(); 2].map(|()| {
            let region = self.region();
            (self.address(&region, 16), region == "%record")
        });
        let is_fixed = to.1 || from.1 || self.random.bool();
        let length = if is_fixed { self.random.u32(0..=16).to_string() } else { self.index(16) };
        let to = to.0;
        let from = from.0;
        let rest = format!("i32 {length}, i1 false)");
        match self.random.u8(..4) {
            0 => put!(self, "call void @llvm.memset.p0.i32(ptr align 16 {to}, i8 {}, {rest}", self.expression(I8, 0)),
            1 => put!(self, "call void @llvm.memmove.p0.p0.i32(ptr align 4 {to}, ptr align 16 {from}, {rest}"),
            2 => {
                let region = self.region();
                let [to, from] =
                    [(); 2].map(|()| value!(self, "getelementptr i8, ptr {region}, i64 {}", self.random.u8(..9)));
                put!(self, "call void @llvm.memmove.p0.p0.i32(ptr {to}, ptr {from}, {rest}");
            }
            _ => {
                let ty = self.pick(&["<4 x i32>", "<8 x i16>", "<4 x i8>", "{ i32, i32, i64 }", "[3 x i16]", "i128"]);
                let whole = value!(self, "load {ty}, ptr {from}, align 16");
                put!(self, "store {ty} {whole}, ptr {to}, align 16");
            }
        }
    }

    /// On the thread's own memory, where any operation has one result.
    pub(super) fn atomic(&mut self) {
        let region = self.whole_region();
        let ty = self.pick(&[I32, I32, I32, I64, I16, I8]);
        let address = self.address(region, ty.bits / 8);
        let operand = self.expression(ty, 1);
        let scope = if self.amd.is_some() { self.pick(&["wavefront", "workgroup", "agent"]) } else { "block" };
        let order =
            self.pick(&["monotonic", "monotonic", "seq_cst", &format!("syncscope(\"{scope}\") acquire")]).to_owned();
        let ops = "xchg add sub and nand or xor min max umin umax uinc_wrap udec_wrap usub_cond usub_sat cmpxchg cmpxchg load";
        let old = match self.pick(&ops.split(' ').collect::<Vec<_>>()) {
            "load" => value!(self, "load atomic {ty}, ptr {address} {order}, align {}", ty.bits / 8),
            "cmpxchg" => {
                let guess =
                    if self.random.bool() { value!(self, "load {ty}, ptr {address}") } else { self.constant(ty) };
                let pair = value!(self, "cmpxchg ptr {address}, {ty} {guess}, {ty} {operand} {order} monotonic");
                value!(self, "extractvalue {{ {ty}, i1 }} {pair}, 0")
            }
            op => value!(self, "atomicrmw {op} ptr {address}, {ty} {operand} {order}"),
        };
        self.assign(old, ty);
    }
}
