//! What threads do together.

use super::types::{I1, I8, I32, I64};
use super::{OUTPUT_BYTES, Writer};

const BARRIER: &str = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)";

impl Writer {
    /// All the block's threads must come here together.
    pub(super) fn collective(&mut self) {
        if self.amd.is_some() {
            return self.exchange();
        }
        match self.random.u8(..9) {
            0 => self.shuffle(-1),
            1 => {
                let (name, ty) = self.pick(&[("ballot", I32), ("any", I1), ("all", I1)]);
                let vote = self.expression(I1, 1);
                let outcome = value!(self, "call {ty} @llvm.nvvm.vote.{name}.sync(i32 {}, i1 {vote})", self.lanes(-1));
                self.assign(outcome, ty);
            }
            2 => {
                let vote = self.expression(I1, 1);
                let count = value!(self, "call i32 @llvm.nvvm.barrier.cta.red.popc.aligned.all(i32 0, i1 {vote})");
                self.assign(count, I32);
            }
            3 => {
                let [odd, after] = self.names();
                let is_odd = value!(self, "trunc i32 %tid to i1");
                put!(self, "br i1 {is_odd}, label %{odd}, label %{after}\n{odd}:");
                let outer = self.scope.clone();
                self.shuffle(0xaaaa_aaaa_u32 as i32);
                self.scope = outer;
                put!(self, "br label %{after}\n{after}:");
            }
            4 => self.hand_over(),
            _ => self.exchange(),
        }
    }

    /// Those of `wanted` that this thread's warp has.
    fn lanes(&mut self, wanted: i32) -> String {
        let is_last = value!(self, "icmp uge i32 %tid, {}", self.threads & !31);
        let last = (1 << (self.threads % 32)) - 1;
        value!(self, "select i1 {is_last}, i32 {}, i32 {wanted}", wanted & last)
    }

    fn shuffle(&mut self, wanted: i32) {
        let lanes = self.lanes(wanted);
        let offered = self.expression(I32, 1);
        let operands = match self.pick(&["bfly", "idx", "up"]) {
            "up" => format!("up.i32(i32 {lanes}, i32 {offered}, i32 2, i32 0)"),
            "idx" => format!("idx.i32(i32 {lanes}, i32 {offered}, i32 3, i32 31)"),
            _ => format!("bfly.i32(i32 {lanes}, i32 {offered}, i32 2, i32 31)"),
        };
        let taken = value!(self, "call i32 @llvm.nvvm.shfl.sync.{operands}");
        self.assign(taken, I32);
    }

    /// Between two barriers, each thread has its neighbour's memory in place of its own.
    fn exchange(&mut self) {
        let neighbour = value!(self, "xor i32 %tid, 1");
        let theirs = format!("%{}", self.name());
        let (space, variable) = self.pick(&[(3, "@shared"), (3, "@shared"), (1, "@own")]);
        self.share_of(&theirs, space, variable, &neighbour);
        let fenced = |name: &str, scope: &str| {
            let fence = format!("fence syncscope(\"{scope}\")");
            format!("{fence} release\ncall void @llvm.amdgcn.{name}()\n{fence} acquire")
        };
        let barrier = match (self.amd, self.one_in(4)) {
            (None, true) => format!("call void @llvm.nvvm.bar.warp.sync(i32 {})", self.lanes(-1)),
            (None, false) => BARRIER.to_owned(),
            (Some(_), true) => fenced("wave.barrier", "wavefront"),
            (Some(_), false) => fenced("s.barrier", "workgroup"),
        };
        let address = self.address(&theirs, 4);
        let value = self.expression(I32, 0);
        put!(self, "{barrier}");
        let old = value!(self, "load i32, ptr {address}");
        if self.random.bool() {
            put!(self, "store i32 {value}, ptr {address}");
        }
        put!(self, "{barrier}");
        self.assign(old, I32);
    }

    /// Even threads write for odd ones, whose own code has nothing but barriers between two reads of one place.
    fn hand_over(&mut self) {
        let neighbour = value!(self, "xor i32 %tid, 1");
        let [ours, theirs] = self.names().map(|name| format!("%{name}"));
        self.share_of(&ours, 3, "@shared", "%tid");
        self.share_of(&theirs, 3, "@shared", &neighbour);
        let [odd, even, after] = self.names();
        let is_odd = value!(self, "trunc i32 %tid to i1");
        let barrier = BARRIER.replace(".aligned", "");
        let value = self.expression(I32, 0);
        put!(self, "br i1 {is_odd}, label %{odd}, label %{even}");
        put!(self, "{even}:\n{barrier}\nstore i32 {value}, ptr {theirs}\n{barrier}\nbr label %{after}\n{odd}:");
        let old = value!(self, "load i32, ptr {ours}");
        put!(self, "{barrier}\n{barrier}");
        let new = value!(self, "load i32, ptr {ours}");
        let change = value!(self, "sub i32 {new}, {old}");
        self.assign(change, I32);
        put!(self, "br label %{after}\n{after}:");
    }

    /// All threads update one place. Each place has one operation, whose order makes no difference.
    pub(super) fn add_to_total(&mut self) {
        let updates = [("add", I32), ("xor", I64), ("umax", I32), ("add", I8), ("min", I8)];
        let index = self.random.usize(..updates.len());
        let (op, ty) = updates[index];
        let offset = self.threads as usize * OUTPUT_BYTES + [0, 8, 16, 20, 21][index];
        let total = value!(self, "getelementptr inbounds i8, ptr %out, i64 {offset}");
        let value = self.expression(ty, 1);
        value!(self, "atomicrmw {op} ptr {total}, {ty} {value} monotonic");
    }
}
