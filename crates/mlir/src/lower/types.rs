//! The IR types of MLIR's.

use smallvec::{SmallVec, smallvec};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{self as ir, MemoryKind, Space, Target, Types};
use warpsmith_llvm::lower::{pointer_type, vector_type};

use super::Side;
use crate::types::{Layout, MemRef};
use crate::{Attr, Type};

pub(super) type PartTypes = SmallVec<[ir::Type; 4]>;

/// The threads that share an accumulator.
pub(super) const WARPGROUP: u64 = 128;

/// How many elements a shape has; 0 unless that is fixed.
pub(super) fn volume(shape: &[i64]) -> u64 {
    shape.iter().fold(1, |all, &size| all.saturating_mul(size.max(0) as u64))
}

pub(super) fn unsupported(ty: &Type) -> Diagnostic {
    Diagnostic::new(format!("the type {ty} cannot be compiled here"))
}

impl Side {
    /// The type of a value that has one part.
    pub(super) fn ty(self, types: &mut Types, ty: &Type) -> Result<ir::Type> {
        Ok(match ty {
            Type::Int(bits @ 1..=ir::Type::MAX_INT_BITS) => ir::Type::int(*bits),
            Type::Index => ir::Type::I64,
            Type::F16 => ir::Type::F16,
            Type::BF16 => ir::Type::BF16,
            Type::F32 => ir::Type::F32,
            Type::F64 => ir::Type::F64,
            Type::Function(_) => ir::Type::PTR,
            Type::Pointer(space) => pointer_type(types, self.numbered_space((*space).into())?)?,
            Type::Vector(vector) => vector_type(self.ty(types, &vector.element)?, volume(&vector.shape))?,
            Type::Matrix(matrix, operand) => {
                // Each lane holds a part, but twice its share of a factor of half floats.
                let is_doubled = matrix.element == Type::F16 && *operand != 'C';
                vector_type(self.ty(types, &matrix.element)?, if is_doubled { 16 } else { volume(&matrix.shape) / 32 })?
            }
            Type::Token if self == Side::Host => ir::Type::I64,
            Type::Record(record) => match (record.name, record.get("fragmented").and_then(Attr::ty)) {
                ("!nvgpu.mbarrier.group", _) => types.pointer(types.target.space(MemoryKind::Shared)),
                ("!nvgpu.tensormap.descriptor", _) => ir::Type::PTR,
                ("!nvgpu.warpgroup.descriptor", _) => ir::Type::I64,
                (_, Some(sums)) => vector_type(self.ty(types, sums.element())?, volume(sums.shape()) / WARPGROUP)?,
                _ => return Err(unsupported(ty)),
            },
            Type::Opaque(name) if &**name == "!nvgpu.mbarrier.token" => ir::Type::I64,
            Type::Array(count, element) => {
                let element = self.ty(types, element)?;
                types.array(element, *count)?
            }
            Type::Struct(structure) => {
                let fields = structure.fields.iter().map(|field| self.ty(types, field)).collect::<Result<Vec<_>>>()?;
                types.structure(&fields, structure.packed)?
            }
            Type::Opaque(name) if let "si8" | "si16" | "si32" | "si64" | "ui8" | "ui16" | "ui32" | "ui64" = &**name => {
                ir::Type::int(name[2..].parse().unwrap_or(64))
            }
            _ => return Err(unsupported(ty)),
        })
    }

    /// A memref has two pointers, an offset, sizes and strides. With no rank, it has the rank and a pointer to those.
    pub(super) fn parts(self, types: &mut Types, ty: &Type) -> Result<PartTypes> {
        let memref = match ty {
            Type::Token if self == Side::Device => return Ok(PartTypes::new()),
            Type::Opaque(name) if let "!async.token" | "!nvgpu.device.async.token" = &**name => {
                return Ok(PartTypes::new());
            }
            Type::Future(value) => return self.parts(types, value),
            Type::MemRef(memref) if !matches!(memref.layout, Layout::Map(_)) => memref,
            _ => return Ok(smallvec![self.ty(types, ty)?]),
        };
        let Some(shape) = &memref.shape else { return Ok(smallvec![ir::Type::I64, ir::Type::PTR]) };
        let mut parts: PartTypes = smallvec![types.pointer(self.space(types.target, memref)?); 2];
        parts.resize(3 + 2 * shape.len(), ir::Type::I64);
        Ok(parts)
    }

    pub(super) fn all_parts<'a>(
        self,
        types: &mut Types,
        list: impl IntoIterator<Item = &'a Type>,
    ) -> Result<PartTypes> {
        let mut all = PartTypes::new();
        list.into_iter().try_for_each(|ty| self.parts(types, ty).map(|parts| all.extend(parts)))?;
        if all.len() >= ir::Inst::MAX_OPERANDS {
            return Err(Diagnostic::new(format!("a list of values is over the limit of {}", ir::Inst::MAX_OPERANDS)));
        }
        Ok(all)
    }

    pub(super) fn space(self, target: &Target, memref: &MemRef) -> Result<Space> {
        let kind = match &memref.space {
            None => MemoryKind::Generic,
            Some(Attr::Int(number, _)) => return self.numbered_space(*number as i64),
            Some(space) => match space.enumerator() {
                Some("private" | "generic") => MemoryKind::Generic,
                Some("global") => MemoryKind::Global,
                Some("workgroup" | "shared") => MemoryKind::Shared,
                Some("constant") => MemoryKind::Constant,
                _ => return Err(Diagnostic::new(format!("unknown memory space {space}"))),
            },
        };
        Ok(target.space(kind))
    }

    /// The host has only one.
    pub(super) fn numbered_space(self, number: i64) -> Result<Space> {
        match u16::try_from(number) {
            _ if self == Side::Host => Ok(Space::GENERIC),
            Ok(number @ ..=Space::MAX) => Ok(Space(number)),
            _ => Err(Diagnostic::new(format!("there is no address space {number}"))),
        }
    }
}

/// The bytes of a memref whose shape is static.
pub(super) fn static_size(memref: &MemRef, element: u64) -> Result<u64> {
    let size =
        memref.shape.as_ref().filter(|_| memref.layout == Layout::RowMajor).and_then(|shape| {
            shape.iter().try_fold(element, |size, &extent| size.checked_mul(extent.try_into().ok()?))
        });
    let faulty = || Diagnostic::new(format!("{memref} must have a static shape, no layout, and under 2^47 bytes"));
    size.filter(|&size| size < Types::MAX_SIZE).ok_or_else(faulty)
}

/// What a function returns for these parts.
pub(super) fn packed(types: &mut Types, parts: &[ir::Type]) -> Result<ir::Type> {
    match parts {
        [] => Ok(ir::Type::VOID),
        [only] => Ok(*only),
        _ => types.structure(parts, false),
    }
}
