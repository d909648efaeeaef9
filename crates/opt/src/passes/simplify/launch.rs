//! What an AMD kernel's attributes say about the sizes of its launch, which it reads from memory.

use warpsmith_ir::{Build, Dimension, IntCond, Op, Primitive, Type, Value};

use super::Simplifier;
use crate::location::Location;

const HIDDEN_ARGUMENTS: &str = "llvm.amdgcn.implicitarg.ptr";
const DISPATCH_PACKET: &str = "llvm.amdgcn.dispatch.ptr";

impl Simplifier<'_> {
    /// The intrinsic that gives the base of a place.
    fn launch_record(&self, location: Location) -> Option<&str> {
        let Op::Intrinsic(id, _) = self.function.op(location.base) else { return None };
        let name = &*self.scope.context.intrinsics[id].name;
        let has_sizes = name != HIDDEN_ARGUMENTS || self.scope.context.code_object_version.is_none_or(|it| it >= 5);
        (has_sizes && self.scope.info.is_kernel).then_some(name)
    }

    pub(super) fn launch_size(&mut self, location: Location, ty: Type) -> Option<Value> {
        let bounds = &self.scope.info.bounds;
        let size = match (self.launch_record(location).filter(|_| ty == Type::I16)?, location.offset) {
            // The sizes of the blocks at the edge of the grid, where those are smaller.
            (HIDDEN_ARGUMENTS, 18 | 20 | 22) if bounds.has_whole_blocks => 0,
            (HIDDEN_ARGUMENTS, offset @ (12 | 14 | 16)) => bounds.required_threads?[(offset as usize - 12) / 2],
            (DISPATCH_PACKET, offset @ (4 | 6 | 8)) => bounds.required_threads?[(offset as usize - 4) / 2],
            _ => return None,
        };
        Some(self.constant(ty, size.into()))
    }

    /// Decides whether a block's index is below the number of whole blocks.
    pub(super) fn is_whole_block(&mut self, cond: IntCond, a: Value, b: Value) -> Option<Value> {
        let (index, count) = match cond {
            _ if !self.scope.info.bounds.has_whole_blocks => return None,
            IntCond::Ult => (a, b),
            IntCond::Ugt => (b, a),
            _ => return None,
        };
        let (Op::Intrinsic(id, _), Op::Load(_)) = (self.function.op(index), self.function.op(count)) else {
            return None;
        };
        let Primitive::Dimension(Dimension::BlockIndex, axis) = self.scope.context.intrinsics[id].primitive? else {
            return None;
        };
        let location = Location::of_plain_access(self.scope, self.function, count)?;
        let is_count = self.launch_record(location)? == HIDDEN_ARGUMENTS && location.offset == 4 * axis as i64;
        is_count.then(|| self.constant(Type::I1, 1))
    }
}
