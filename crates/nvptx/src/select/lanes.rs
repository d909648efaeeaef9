//! Putting vectors and aggregates together, and taking them apart. Only lanes that share a register cost anything.

use warpsmith_ir::Value;

use super::Selector;
use super::plan::whole_word;
use crate::parts::{self, Class, Operand, Operands};

impl Selector<'_> {
    pub(super) fn build(&mut self, value: Value, members: &[Value]) {
        let ty = self.function.ty(value);
        let mut operands = Operands::new();
        if !parts::is_packed(ty) {
            members.iter().for_each(|&member| operands.extend(self.parts(member)));
            return self.define(value, &operands);
        }
        for lanes in members.chunks(32 / ty.bits() as usize) {
            operands.push(match whole_word(self.function, lanes) {
                Some((vector, word)) => self.part(vector, word),
                None if ty.bits() == 8 && lanes.iter().any(|&lane| self.function.bits(lane).is_none()) => {
                    self.four_bytes(lanes)
                }
                None => {
                    let lanes: Vec<_> = lanes.iter().map(|&lane| (self.operand(lane), ty.bits())).collect();
                    self.repack(&lanes, &[(Class::B32, 32)])[0]
                }
            });
        }
        self.define(value, &operands);
    }

    /// Three byte permutations, which need no masking.
    fn four_bytes(&mut self, lanes: &[Value]) -> Operand {
        let bytes = [0, 1, 2, 3].map(|lane| {
            let byte = self.operand(lanes[lane]);
            self.converted(byte, Class::B32)
        });
        let [low, high, word] = [(); 3].map(|()| self.fresh(Class::B32));
        self.emit("prmt.b32", (low, bytes[0], bytes[1], "0x3340"));
        self.emit("prmt.b32", (high, bytes[2], bytes[3], "0x3340"));
        self.emit("prmt.b32", (word, low, high, "0x5410"));
        word
    }

    pub(super) fn extract(&mut self, value: Value, whole: Value, index: u32) {
        let types = &self.context.types;
        let ty = self.function.ty(whole);
        if parts::is_packed(ty) {
            let per_word = 32 / ty.bits();
            let word = self.part(whole, (index / per_word) as usize);
            let lane = index % per_word;
            let operand = match per_word {
                2 => self.split(word, Class::B16, 2)[lane as usize],
                _ => self.shifted_down(word, 8 * lane, Class::B16),
            };
            return self.define(value, &[operand]);
        }
        let count = parts::classes(types, self.function.ty(value)).len();
        let start = match ty.is_vector() {
            true => index as usize * count,
            false => self.leaf_starts.entry(ty).or_insert_with(|| parts::leaf_starts(types, ty))[index as usize],
        };
        let operands: Operands = (start..start + count).map(|at| self.part(whole, at)).collect();
        self.define(value, &operands);
    }
}
