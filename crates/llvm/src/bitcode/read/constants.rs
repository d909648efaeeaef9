//! Constants. They refer to each other in any order, so each is decoded when it is first used.

use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Asm, Effects, Op, Shape, Type};

use super::Reader;
use super::stream::{Fields, Pool, Stream, damaged};
use crate::bitcode::codes::{self, constant};
use crate::lower::{self, Constant, ConstantKind, not_on_gpu};

const MAX_DEPTH: u32 = 256;

/// How many nodes constants may unfold to: so many, and so many more for each byte of the file.
const BASE_ALLOWANCE: u64 = 1 << 22;
const ALLOWANCE_PER_BYTE: u64 = 16;

/// Those of the module, and after them those of the function that is being read.
pub struct ConstantTable {
    pool: Pool,
    entries: Vec<Entry>,
    /// Constants share their parts, so a few can stand for a vast tree. This is how many more nodes uses may unfold.
    allowance: u64,
}

struct Entry {
    code: u64,
    ty: u64,
    fields: Range<usize>,
    decoded: Option<Decoded>,
}

#[derive(Clone)]
struct Decoded {
    constant: Constant,
    size: Size,
}

/// Of a constant as a tree, apart from its root.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: u64,
    depth: u32,
}

/// The constant that is being decoded.
struct Parent {
    ty: Type,
    size: Size,
    ancestors: u32,
}

impl ConstantTable {
    pub fn new(file_size: usize) -> ConstantTable {
        ConstantTable {
            pool: Pool::default(),
            entries: Vec::new(),
            allowance: BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * file_size as u64,
        }
    }

    pub fn read(&mut self, mut stream: Stream) -> Result<()> {
        let mut ty = u64::MAX;
        while let Some(code) = stream.next_record()? {
            match code {
                constant::SET_TYPE => ty = stream.fields().next()?,
                _ => self.entries.push(Entry { code, ty, fields: self.pool.keep(stream.fields()), decoded: None }),
            }
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn truncate(&mut self, len: usize) {
        self.pool.truncate(self.entries.get(len).map_or(self.pool.len(), |first| first.fields.start));
        self.entries.truncate(len);
    }
}

impl Reader<'_> {
    /// The constant that has this number among the values.
    pub(super) fn constant(&mut self, id: u64) -> Result<Constant> {
        let Decoded { constant, size } = self.decoded(id, 0)?;
        let left = self.constants.allowance.checked_sub(size.nodes);
        self.constants.allowance = left.ok_or_else(|| Diagnostic::new("constants unfold to more than the limit"))?;
        Ok(constant)
    }

    /// A function's own constants are numbered after its parameters.
    fn position(&self, id: u64) -> Option<usize> {
        let position = (id as usize).checked_sub(self.outline.globals.len())?;
        let params = &self.symbols.params;
        let position = if position < params.end { position } else { position - params.len() };
        (position < self.constants.len() && !params.contains(&(id as usize - self.outline.globals.len())))
            .then_some(position)
    }

    fn record(&self, id: u64) -> Option<(u64, Fields<'_>)> {
        let entry = &self.constants.entries[self.position(id)?];
        Some((entry.code, self.constants.pool.get(&entry.fields)))
    }

    /// The value, if it is a plain integer.
    pub(super) fn integer(&self, id: u64) -> Option<u64> {
        let ty = self.types.value(self.constants.entries[self.position(id)?].ty).ok()?;
        match self.record(id)? {
            (constant::NULL, _) => Some(0),
            (constant::INTEGER, fields) => Some(codes::signed(fields.peek(0)) & warpsmith_ir::mask(ty.bits())),
            _ => None,
        }
    }

    /// The bits of a float.
    pub(super) fn float(&self, id: u64) -> Option<u64> {
        self.record(id).filter(|(code, _)| *code == constant::FLOAT).map(|(_, fields)| fields.peek(0))
    }

    /// The symbol whose address the value is, apart from casts.
    pub(super) fn global_behind(&self, mut id: u64) -> Option<usize> {
        for _ in 0..MAX_DEPTH {
            match self.record(id) {
                Some((constant::CAST, fields)) => id = fields.peek(2),
                _ => break,
            }
        }
        (id < self.outline.globals.len() as u64).then_some(id as usize)
    }

    pub(super) fn inline_asm(&self, id: u64) -> Result<Option<(Asm, Effects)>> {
        let mut fields = match self.record(id) {
            Some((constant::ASM_1 | constant::ASM_2 | constant::ASM_3, fields)) => fields,
            Some((constant::ASM, mut fields)) => fields.next().map(|_| fields)?,
            _ => return Ok(None),
        };
        let has_side_effects = fields.next()? & 1 != 0;
        let asm = Asm { template: fields.counted_text()?.into(), constraints: fields.counted_text()?.into() };
        let effects = lower::asm_effects(self.context.target(), &asm, has_side_effects);
        Ok(Some((asm, effects)))
    }

    fn decoded(&mut self, id: u64, ancestors: u32) -> Result<Decoded> {
        if id < self.outline.globals.len() as u64 {
            return Ok(Decoded { constant: self.address(id as usize)?, size: Size::default() });
        }
        let position = self.position(id).ok_or_else(|| damaged("a constant is undefined"))?;
        let entry = &self.constants.entries[position];
        let known_depth = entry.decoded.as_ref().map_or(0, |known| known.size.depth);
        if ancestors + known_depth > MAX_DEPTH {
            return Err(Diagnostic::new(format!(
                "a constant holds itself, or nests deeper than the limit of {MAX_DEPTH}"
            )));
        }
        if let Some(known) = &entry.decoded {
            return Ok(known.clone());
        }
        let mut parent = Parent { ty: self.types.value(entry.ty)?, size: Size::default(), ancestors };
        let code = entry.code;
        let fields = self.constants.pool.get(&entry.fields);
        let kind = match self.literal(code, fields, parent.ty)? {
            Some(kind) => kind,
            None => {
                // A constant that holds itself is copied at each level of nesting, so those copies count against the
                // limit too.
                let left = self.constants.allowance.checked_sub(fields.0.len() as u64);
                let fields = SmallVec::<[u64; 8]>::from_slice(fields.0);
                self.constants.allowance = left.ok_or_else(|| damaged("a constant holds itself"))?;
                self.compound(code, Fields(&fields), &mut parent)?
            }
        };
        let decoded = Decoded { constant: Constant { ty: parent.ty, kind }, size: parent.size };
        Ok(self.constants.entries[position].decoded.insert(decoded).clone())
    }

    /// A constant that refers to no other.
    fn literal(&self, code: u64, mut fields: Fields, ty: Type) -> Result<Option<ConstantKind>> {
        Ok(Some(match code {
            constant::NULL => ConstantKind::Bits(0),
            constant::UNDEF => ConstantKind::Undef,
            constant::POISON => ConstantKind::Poison,
            constant::FLOAT if ty.is_float() => Constant::bits(ty, fields.next()?).kind,
            constant::FLOAT if self.context.types.quad == Some(ty) => lower::quad_constant(ty, fields.array()?).kind,
            constant::INTEGER if ty.is_int() => Constant::bits(ty, codes::signed(fields.next()?)).kind,
            constant::WIDE_INTEGER if ty.is_int() => wide_integer(fields, ty),
            constant::STRING | constant::C_STRING | constant::DATA => {
                let numbers = fields.0.iter().copied().chain((code == constant::C_STRING).then_some(0));
                self.table(&numbers.collect::<Vec<_>>(), ty)?
            }
            _ => return Ok(None),
        }))
    }

    /// An array or a vector of plain numbers.
    fn table(&self, numbers: &[u64], ty: Type) -> Result<ConstantKind> {
        let element = self.member_type(ty, 0);
        let is_struct =
            self.context.types.aggregate(ty).is_some_and(|found| matches!(found.shape, Shape::Struct { .. }));
        if self.member_count(ty) != Some(numbers.len() as u64)
            || is_struct
            || !element.is_scalar()
            || !matches!(element.bits(), 8 | 16 | 32 | 64)
        {
            return Err(mistyped());
        }
        if ty.is_vector() {
            return Ok(members(numbers.iter().map(|&bits| Constant::bits(element, bits)).collect(), ty));
        }
        let width = element.bits() as usize / 8;
        Ok(ConstantKind::Bytes(
            numbers.iter().flat_map(|number| number.to_le_bytes().into_iter().take(width)).collect(),
        ))
    }

    fn member_count(&self, ty: Type) -> Option<u64> {
        match self.context.types.aggregate(ty).map(|aggregate| &aggregate.shape) {
            Some(Shape::Array { count, .. }) => Some(*count),
            Some(Shape::Struct { fields, .. }) => Some(fields.len() as u64),
            None => ty.is_vector().then_some(ty.lanes().into()),
        }
    }

    fn member_type(&self, ty: Type, position: u64) -> Type {
        self.context.types.member(ty, position).map_or(ty.scalar(), |member| member.ty)
    }

    fn operands(&mut self, ids: impl IntoIterator<Item = u64>, parent: &mut Parent) -> Result<Rc<[Constant]>> {
        let operands = ids.into_iter().map(|id| {
            let Decoded { constant, size } = self.decoded(id, parent.ancestors + 1)?;
            let data = if let ConstantKind::Bytes(bytes) = &constant.kind { bytes.len() as u64 / 64 } else { 0 };
            parent.size.nodes = parent.size.nodes.saturating_add(size.nodes).saturating_add(1 + data);
            parent.size.depth = parent.size.depth.max(size.depth + 1);
            Ok(constant)
        });
        operands.collect()
    }

    fn compound(&mut self, code: u64, mut fields: Fields, parent: &mut Parent) -> Result<ConstantKind> {
        let ty = parent.ty;
        let (op, ids): (_, &[u64]) = match (code, fields.0) {
            (constant::AGGREGATE, ids) => {
                let found = self.operands(ids.iter().copied(), parent)?;
                let fits = (0..).zip(&*found).all(|(position, member)| member.ty == self.member_type(ty, position));
                let fits = fits && self.member_count(ty) == Some(found.len() as u64);
                return if fits { Ok(members(found, ty)) } else { Err(mistyped()) };
            }
            (constant::LOCAL_EQUIVALENT | constant::NO_CFI, &[_, id]) => (Some(Op::Bitcast), &[id]),
            (constant::CAST, &[op, _, id]) => (codes::cast_op(op), &[id]),
            (constant::UNARY, &[_, id]) => (Some(Op::Fneg), &[id]),
            (constant::BINARY, &[op, a, b, ..]) => (codes::binary_op(op, ty.is_float()), &[a, b]),
            (constant::COMPARE, &[_, a, b, cond]) => (codes::comparison(cond), &[a, b]),
            (constant::SELECT, &[condition, a, b]) => (Some(Op::Select), &[condition, a, b]),
            (constant::EXTRACT_LANE, &[_, vector, _, lane]) => (Some(Op::ExtractLane), &[vector, lane]),
            (constant::INSERT_LANE, &[vector, scalar, _, lane]) => (Some(Op::InsertLane), &[vector, scalar, lane]),
            (constant::SHUFFLE | constant::SHUFFLE_RESIZING, &[.., a, b, mask]) => {
                let operands = self.operands([a, b, mask], parent)?;
                parent.size.nodes = parent.size.nodes.saturating_mul(ty.lanes().into());
                return shuffle(&operands, ty);
            }
            (constant::ELEMENT_OLD | constant::ELEMENT_IN_BOUNDS, _) => return self.element(fields, 0, parent),
            (constant::ELEMENT | constant::ELEMENT_IN_RANGE_OLD, _) => return self.element(fields, 1, parent),
            (constant::ELEMENT_IN_RANGE, all) => {
                let [_, _, bits] = fields.array()?;
                fields.skip_range(bits)?;
                return self.element(Fields(all), (all.len() - fields.0.len() - 1) as u64, parent);
            }
            (constant::BLOCK_ADDRESS, _) => return Err(not_on_gpu("the address of a block")),
            _ => (None, &[]),
        };
        let op = op.ok_or_else(|| damaged("a constant is malformed"))?;
        Ok(ConstantKind::Apply(op, self.operands(ids.iter().copied(), parent)?))
    }

    /// `getelementptr`: a type, `skipped` fields of promises, then a type and a value for each operand.
    fn element(&mut self, mut fields: Fields, skipped: u64, parent: &mut Parent) -> Result<ConstantKind> {
        let source = self.types.value(fields.next()?)?;
        fields.take(skipped)?;
        let operands = self.operands(fields.0.iter().skip(1).step_by(2).copied(), parent)?;
        let is_valid = |(base, indices): (&Constant, &[Constant])| {
            base.ty.scalar() == parent.ty.scalar() && indices.iter().all(|index| index.ty.is_int())
        };
        if operands.split_first().is_some_and(is_valid) {
            Ok(ConstantKind::Element(source, operands))
        } else {
            Err(mistyped())
        }
    }
}

fn mistyped() -> Diagnostic {
    damaged("a constant does not have its type")
}

/// A vector of one number becomes that number, as `splat` does in text.
fn members(members: Rc<[Constant]>, ty: Type) -> ConstantKind {
    let bits = |member: &Constant| if let ConstantKind::Bits(bits) = member.kind { Some(bits) } else { None };
    match members.first().and_then(bits) {
        Some(first) if ty.is_vector() && members.iter().all(|lane| bits(lane) == Some(first)) => {
            ConstantKind::Bits(first)
        }
        _ => ConstantKind::Members(members),
    }
}

fn wide_integer(words: Fields, ty: Type) -> ConstantKind {
    if ty.bits() <= 64 || words.0.iter().skip(1).all(|&word| word == 0) {
        return Constant::bits(ty, codes::signed(words.peek(0))).kind;
    }
    let bytes = words.0.iter().flat_map(|&word| codes::signed(word).to_le_bytes()).chain(std::iter::repeat(0));
    let kind = ConstantKind::Bytes(bytes.take(ty.bits().div_ceil(8) as usize).collect());
    if ty.is_scalar() {
        return kind;
    }
    ConstantKind::Members(vec![Constant { ty: ty.scalar(), kind }; ty.lanes() as usize].into())
}

fn shuffle(operands: &[Constant], ty: Type) -> Result<ConstantKind> {
    let count = u64::from(operands[0].ty.lanes());
    let lane = |lane: Option<u64>| match lane {
        None => ConstantKind::Poison,
        Some(lane) => {
            let vector = operands[usize::from(lane >= count)].clone();
            ConstantKind::Apply(Op::ExtractLane, [vector, Constant::bits(Type::I32, lane % count)].into())
        }
    };
    let mask = operands[2].shuffle_mask();
    if !ty.is_vector() || mask.len() != ty.lanes() as usize {
        return Err(mistyped());
    }
    Ok(ConstantKind::Members(mask.into_iter().map(|each| Constant { ty: ty.scalar(), kind: lane(each) }).collect()))
}
