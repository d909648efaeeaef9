//! LLVM's constants. In a function they become values and instructions; in a variable, bytes and relocations.

use std::rc::Rc;

use warpsmith_base::{Diagnostic, Result, little_endian};
use warpsmith_ir::{
    Build, Builder, Flags, Initializer, Op, Relocation, SymbolId, Type, Types, Value, Values, mask, signed,
};

use super::instructions::{cast, element_pointer, step};

#[derive(Clone, Debug)]
pub struct Constant {
    pub ty: Type,
    pub kind: ConstantKind,
}

#[derive(Clone, Debug)]
pub enum ConstantKind {
    /// As in [`Op::Const`], so 0 is also null and `zeroinitializer`.
    Bits(u64),
    Undef,
    Poison,
    Symbol(SymbolId),
    /// The value as it lies in memory: a wide integer, or numbers of 8 to 64 bits in an array of any rank.
    Bytes(Rc<[u8]>),
    /// The members of an aggregate, or the lanes of a vector.
    Members(Rc<[Constant]>),
    /// A cast, a binary operation, a comparison or a select.
    Apply(Op, Rc<[Constant]>),
    /// `getelementptr` over this type.
    Element(Type, Rc<[Constant]>),
}

/// A number, or an address that only the loader knows.
#[derive(Clone, Copy)]
struct Scalar {
    bits: u64,
    base: Option<Base>,
}

/// The address of a symbol, as a pointer of this type, of which the low `width` bits are left.
#[derive(Clone, Copy, PartialEq)]
struct Base {
    symbol: SymbolId,
    pointer: Type,
    width: u32,
}

impl Constant {
    pub fn bits(ty: Type, bits: u64) -> Constant {
        Constant { ty, kind: ConstantKind::Bits(bits & mask(ty.bits())) }
    }

    /// The symbol whose address this is, apart from casts.
    pub fn symbol(&self) -> Option<SymbolId> {
        match &self.kind {
            ConstantKind::Symbol(symbol) => Some(*symbol),
            ConstantKind::Apply(Op::Bitcast | Op::SpaceCast, operands) => operands[0].symbol(),
            _ => None,
        }
    }

    /// The lanes that it picks as the mask of a `shufflevector`, with `None` for a poison lane.
    pub fn shuffle_mask(&self) -> Vec<Option<u64>> {
        let lane = |kind: &ConstantKind| if let ConstantKind::Bits(lane) = kind { Some(*lane) } else { None };
        match &self.kind {
            ConstantKind::Members(lanes) if self.ty.is_vector() => lanes.iter().map(|each| lane(&each.kind)).collect(),
            same => vec![lane(same); self.ty.lanes() as usize],
        }
    }

    pub fn for_each_symbol(&self, visit: &mut impl FnMut(SymbolId)) {
        match &self.kind {
            ConstantKind::Symbol(symbol) => visit(*symbol),
            ConstantKind::Members(inner) | ConstantKind::Apply(_, inner) | ConstantKind::Element(_, inner) => {
                inner.iter().for_each(|constant| constant.for_each_symbol(visit));
            }
            _ => {}
        }
    }

    /// The constant as a value of the function that is being built.
    pub fn build(&self, builder: &mut Builder) -> Result<Value> {
        let ty = self.ty;
        let is_spelt_out = matches!(self.kind, ConstantKind::Bytes(_) | ConstantKind::Members(_));
        if is_spelt_out && builder.context.types.leaf_count(ty) > Types::MAX_VALUE_LEAVES {
            let limit = Types::MAX_VALUE_LEAVES;
            return Err(Diagnostic::new(format!("an aggregate value may have at most {limit} scalars")));
        }
        let mut values = |constants: &[Constant]| -> Result<Values> {
            let filled = constants.iter().filter(|constant| builder.context.types.leaf_count(constant.ty) > 0);
            filled.collect::<Vec<_>>().into_iter().map(|constant| constant.build(builder)).collect()
        };
        Ok(match &self.kind {
            ConstantKind::Bits(bits) => builder.constant(ty, *bits),
            ConstantKind::Undef => builder.function.undef(ty),
            ConstantKind::Poison => builder.function.poison(ty),
            ConstantKind::Symbol(symbol) => builder.function.symbol(*symbol, ty),
            ConstantKind::Bytes(bytes) => from_bytes(builder, ty, bytes),
            ConstantKind::Members(members) => {
                let members = values(members)?;
                builder.make(Op::Build, ty, &members)
            }
            ConstantKind::Apply(op, operands) => match values(operands)?[..] {
                [operand] => cast(builder, *op, operand, ty, Flags::empty()),
                ref operands => builder.make(*op, ty, operands),
            },
            ConstantKind::Element(source, operands) => {
                let operands = values(operands)?;
                element_pointer(builder, *source, &operands, Flags::empty())?
            }
        })
    }

    /// The constant as the contents of a variable.
    pub fn initializer(&self, types: &Types) -> Result<Initializer> {
        let mut initializer = Initializer::default();
        self.write(types, 0, &mut initializer)?;
        Ok(initializer)
    }

    /// The symbol and offset of a constant address.
    pub fn address(&self, types: &Types) -> Result<(SymbolId, i64)> {
        let scalar = self.evaluate(types)?;
        let base = scalar.base.filter(|base| base.width == base.pointer.bits());
        Ok((base.ok_or_else(|| Diagnostic::new("expected the address of a symbol"))?.symbol, scalar.bits as i64))
    }

    fn write(&self, types: &Types, offset: u64, out: &mut Initializer) -> Result<()> {
        let ty = self.ty;
        let lane_bits = u64::from(self.ty.bits());
        match &self.kind {
            ConstantKind::Bits(0) | ConstantKind::Undef | ConstantKind::Poison => Ok(()),
            ConstantKind::Bytes(bytes) => write_bytes(out, offset, bytes),
            ConstantKind::Members(members) if ty.is_aggregate() => {
                (0..).zip(&members[..]).try_for_each(|(n, member)| {
                    member.write(types, offset + types.member(ty, n).map_or(0, |member| member.offset), out)
                })
            }
            ConstantKind::Members(lanes) if lane_bits.is_multiple_of(8) => {
                (0..).zip(&lanes[..]).try_for_each(|(n, lane)| lane.write(types, offset + n * lane_bits / 8, out))
            }
            ConstantKind::Members(lanes) => (0..)
                .zip(&lanes[..])
                .try_for_each(|(n, lane)| write_bits(out, offset, n * lane_bits, lane.evaluate(types)?.bits)),
            ConstantKind::Bits(bits) => {
                (0..ty.lanes().into()).try_for_each(|n: u64| write_bits(out, offset, n * lane_bits, *bits))
            }
            _ => match self.evaluate(types)? {
                Scalar { bits, base: None } => write_bits(out, offset, 0, bits & mask(ty.bits())),
                Scalar { bits, base: Some(Base { symbol, pointer, width }) } if width.is_multiple_of(8) => {
                    let addend = signed(bits, width);
                    let size = (width / 8).into();
                    out.relocations.push(Relocation { offset, symbol, addend, ty: pointer, size });
                    Ok(())
                }
                _ => Err(Diagnostic::new("an initialiser can hold only whole bytes of an address")),
            },
        }
    }

    fn evaluate(&self, types: &Types) -> Result<Scalar> {
        let unknown = || Diagnostic::new("this expression has no value before the module is loaded");
        if !self.ty.is_scalar() || self.ty.bits() > 64 {
            return Err(unknown());
        }
        let number = |bits| Scalar { bits, base: None };
        let whole = |symbol| Some(Base { symbol, pointer: self.ty, width: self.ty.bits() });
        // Once a part of an address has been widened, a carry out of it would count, and a loader cannot give that.
        let summand = |constant: &Constant| {
            let scalar = constant.evaluate(types)?;
            if scalar.base.is_some_and(|base| base.width < constant.ty.bits()) { Err(unknown()) } else { Ok(scalar) }
        };
        let extended = |constant: &Constant| match constant.evaluate(types)? {
            Scalar { bits, base: None } => Ok(signed(bits, constant.ty.bits()) as u64),
            _ => Err(unknown()),
        };
        Ok(match &self.kind {
            ConstantKind::Bits(bits) => number(*bits),
            ConstantKind::Undef | ConstantKind::Poison => number(0),
            ConstantKind::Symbol(symbol) => Scalar { bits: 0, base: whole(*symbol) },
            ConstantKind::Element(source, operands) => {
                let mut address = summand(operands.first().ok_or_else(unknown)?)?;
                let mut outer = None;
                for index in &operands[1..] {
                    let index = extended(index)?;
                    let (inner, taken) = step(types, *source, outer, Some(index))?;
                    address.bits = address.bits.wrapping_add(taken.offset(index));
                    outer = Some(inner);
                }
                address
            }
            ConstantKind::Apply(op, operands) => {
                let first = summand(&operands[0])?;
                let low = first.bits & mask(operands[0].ty.bits());
                match (op, first.base, operands.get(1).map(summand).transpose()?) {
                    (Op::SpaceCast, Some(base), None) => Scalar { base: whole(base.symbol), ..first },
                    (Op::SpaceCast, None, None) if low == types.target.null_in(operands[0].ty.space()) => {
                        number(types.target.null_in(self.ty.space()))
                    }
                    (Op::Sext, None, None) => number(extended(&operands[0])?),
                    (Op::Zext | Op::IntToPtr | Op::PtrToInt, None, None) => number(low),
                    (Op::Bitcast | Op::SpaceCast | Op::Trunc | Op::Zext | Op::IntToPtr | Op::PtrToInt, base, None) => {
                        Scalar {
                            base: base.map(|base| Base { width: base.width.min(self.ty.bits()), ..base }),
                            ..first
                        }
                    }
                    (Op::Add, None, Some(second)) | (Op::Add, _, Some(second @ Scalar { base: None, .. })) => {
                        Scalar { bits: first.bits.wrapping_add(second.bits), base: first.base.or(second.base) }
                    }
                    (Op::Sub, base, Some(second)) if second.base.is_none() || second.base == base => {
                        Scalar { bits: first.bits.wrapping_sub(second.bits), base: base.xor(second.base) }
                    }
                    (_, None, Some(Scalar { bits, base: None })) => number(match op {
                        Op::Mul => low.wrapping_mul(bits),
                        Op::And => low & bits,
                        Op::Or => low | bits,
                        Op::Xor => low ^ bits,
                        Op::Shl => low.wrapping_shl(bits as u32),
                        Op::Lshr => low.wrapping_shr(bits as u32),
                        _ => return Err(unknown()),
                    }),
                    _ => return Err(unknown()),
                }
            }
            ConstantKind::Bytes(_) | ConstantKind::Members(_) => return Err(unknown()),
        })
    }
}

/// The value of [`ConstantKind::Bytes`], where `bytes` start with it.
fn from_bytes(builder: &mut Builder, ty: Type, bytes: &[u8]) -> Value {
    let bytes = &bytes[..bytes.len().min(builder.context.types.size(ty) as usize)];
    if bytes.is_empty() {
        return builder.constant(ty, 0);
    }
    if ty.is_aggregate() {
        let members: Vec<_> = (0..).map_while(|index| builder.context.types.member(ty, index)).collect();
        let parts = members.iter().map(|member| from_bytes(builder, member.ty, &bytes[member.offset as usize..]));
        let parts: Values = parts.collect();
        return builder.make(Op::Build, ty, &parts);
    }
    if ty.bits() <= 64 {
        return builder.constant(ty, little_endian(bytes));
    }
    let parts: Values = bytes.chunks(8).map(|word| builder.constant(Type::I64, little_endian(word))).collect();
    let words = builder.make(Op::Build, Type::I64.vector(parts.len() as u32), &parts);
    let whole = builder.make(Op::Bitcast, Type::int(64 * parts.len() as u32), &[words]);
    builder.cast(Op::Trunc, whole, ty)
}

/// The most data, apart from trailing zeros, that one variable may be initialised with.
const MAX_INITIALIZER_BYTES: u64 = 1 << 28;

/// Merges with what is there, since lanes may share a byte.
fn write_bytes(out: &mut Initializer, offset: u64, bytes: &[u8]) -> Result<()> {
    let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else { return Ok(()) };
    let end = offset + last as u64 + 1;
    if end > MAX_INITIALIZER_BYTES {
        return Err(Diagnostic::new("this initialiser is over the limit of 256 MiB"));
    }
    out.bytes.resize(out.bytes.len().max(end as usize), 0);
    out.bytes[offset as usize..].iter_mut().zip(bytes).for_each(|(old, new)| *old |= new);
    Ok(())
}

fn write_bits(out: &mut Initializer, offset: u64, bit: u64, bits: u64) -> Result<()> {
    write_bytes(out, offset + bit / 8, &(u128::from(bits) << (bit % 8)).to_le_bytes())
}
