//! Vectors: lane by lane, or by 32-bit registers where there is a packed instruction.

use warpsmith_ir::{Build, Flags, IntCond, Op, Type, Value, Values};

use super::Legalizer;
use crate::legality::Legality;

impl<L: Legality> Legalizer<'_, L> {
    pub(super) fn by_lanes(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        let per_register = (32 / ty.bits()).max(1);
        let piece = ty.vector(per_register);
        let is_packed = self.legality.has_vector(op, piece, piece.with_scalar(self.ty(args[0]).scalar()));
        let as_fma = self.is_done_as_fma(op, piece);
        if as_fma && ty == piece {
            return self.float(op, ty, args, flags);
        }
        let mut lanes = Values::new();
        while (is_packed || as_fma) && lanes.len() as u32 + per_register <= ty.lanes() {
            let first = lanes.len() as u32;
            let pieces: Values = args.iter().map(|&arg| self.piece(arg, first, per_register)).collect();
            let result = self.emit(op, piece, &pieces, flags);
            lanes.extend((0..per_register).map(|lane| self.lane(result, lane)));
        }
        for lane in lanes.len() as u32..ty.lanes() {
            let scalars: Values = args.iter().map(|&arg| self.lane(arg, lane)).collect();
            lanes.push(self.emit(op, ty.scalar(), &scalars, flags));
        }
        self.make(Op::Build, ty, &lanes)
    }

    fn piece(&mut self, vector: Value, first: u32, count: u32) -> Value {
        let lanes: Values = (first..first + count).map(|lane| self.lane(vector, lane)).collect();
        self.make(Op::Build, self.ty(vector).vector(count), &lanes)
    }

    /// Registers cannot be indexed, so a lane number that is not constant is compared with each in turn.
    pub(super) fn lane_access(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let count = self.ty(args[0]).lanes();
        let mut lanes: Values = (0..count).map(|lane| self.lane(args[0], lane)).collect();
        if let Op::Insert(lane) = op {
            lanes[lane as usize] = args[1];
            return self.make(Op::Build, ty, &lanes);
        }
        let index = self.resize(Op::Zext, args[args.len() - 1], Type::I32);
        let mut chosen = lanes[0];
        for (number, lane) in (0..).zip(&mut lanes) {
            let is_this = self.icmp_const(IntCond::Eq, index, number);
            match op {
                Op::ExtractLane => chosen = self.select(is_this, *lane, chosen),
                _ => *lane = self.select(is_this, args[1], *lane),
            }
        }
        if op == Op::ExtractLane { chosen } else { self.make(Op::Build, ty, &lanes) }
    }
}
