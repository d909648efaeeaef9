//! The intrinsics that read what a kernel is started with.

use smallvec::smallvec;
use warpsmith_ir::{Context, Function, Op, Value};

use super::Selector;
use super::spread::split_pointer;
use super::words::{Words, ZERO};
use crate::code::Inputs;
use crate::program::Needs;

pub fn input_of(intrinsic: &str) -> Option<Inputs> {
    Some(match intrinsic.strip_prefix("llvm.amdgcn.")? {
        "dispatch.ptr" => Inputs::DISPATCH,
        "queue.ptr" => Inputs::QUEUE,
        "implicitarg.ptr" | "kernarg.segment.ptr" => Inputs::ARGUMENTS,
        "dispatch.id" => Inputs::DISPATCH_ID,
        "workgroup.id.x" => Inputs::GROUP_X,
        "workgroup.id.y" => Inputs::GROUP_Y,
        "workgroup.id.z" => Inputs::GROUP_Z,
        "workitem.id.x" => Inputs::ITEM_X,
        "workitem.id.y" => Inputs::ITEM_X | Inputs::ITEM_Y,
        "workitem.id.z" => Inputs::ITEM_X | Inputs::ITEM_Z,
        _ => return None,
    })
}

/// Without those of what it calls.
pub fn own_needs(context: &Context, function: &Function) -> Needs {
    let input = |value: Value| {
        if let Op::Intrinsic(id, _) = function.op(value) { input_of(&context.intrinsics[id].name) } else { None }
    };
    let inputs = function.insts().filter_map(input).fold(Inputs::empty(), Inputs::union);
    let mut needs = Needs { inputs, ..Needs::default() };
    if !inputs.contains(Inputs::ARGUMENTS) {
        return needs;
    }
    let hidden_offset = |pointer: Value| {
        let (base, offset, _) = split_pointer(function, pointer, |_| true);
        (input(base) == Some(Inputs::ARGUMENTS)).then_some(offset)
    };
    for value in function.insts() {
        for offset in function.args(value).iter().filter_map(|arg| hidden_offset(*arg)) {
            needs.hidden |= match function.op(value) {
                Op::PtrAdd if hidden_offset(value).is_some() => 0,
                Op::Load(_) if (0..256).contains(&offset) => {
                    let last = (offset as u64 + context.types.store_size(function.ty(value))).min(256) - 1;
                    (offset as u64 / 8..=last / 8).map(|bit| 1 << bit).sum()
                }
                _ => u32::MAX,
            };
        }
    }
    if function.blocks.values().flat_map(|block| block.exit.operands()).any(|value| hidden_offset(value).is_some()) {
        needs.hidden = u32::MAX;
    }
    needs
}

impl Selector<'_> {
    pub fn read_input(&mut self, intrinsic: &str, input: Inputs) -> Words {
        match intrinsic.rsplit_once("workitem.id.") {
            Some((_, axis)) => smallvec![self.item_id(usize::from(axis.as_bytes()[0] - b'x'))],
            None if !intrinsic.ends_with("kernarg.segment.ptr") => self.input(input),
            None if self.info.is_kernel => self.given_input(input),
            None => smallvec![ZERO; 2],
        }
    }
}
