//! Types. A typed pointer is read as an opaque one.

use std::rc::Rc;

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Space, Type, Types};

use super::stream::{Fields, Stream, damaged};
use crate::bitcode::codes::ty;
use crate::lower::{self, not_on_gpu};

#[derive(Default)]
pub struct TypeTable(Vec<Entry>);

enum Entry {
    Value(Type),
    TypedPointer {
        pointer: Type,
        pointee: u64,
    },
    Function(Rc<FunctionType>),
    Metadata,
    /// It may be declared and pointed to, but no value of ours can have it, for this reason.
    Unusable(Diagnostic),
}

pub struct FunctionType {
    pub result: u64,
    pub params: Box<[u64]>,
    pub variadic: bool,
}

impl TypeTable {
    pub fn read(&mut self, mut stream: Stream, types: &mut Types) -> Result<()> {
        while let Some(code) = stream.next_record()? {
            if !matches!(code, ty::COUNT | ty::NAME) {
                self.0.push(self.entry(code, stream.fields(), types).unwrap_or_else(Entry::Unusable));
            }
        }
        Ok(())
    }

    /// Only a pointer may refer to a later type.
    fn entry(&self, code: u64, mut fields: Fields, types: &mut Types) -> Result<Entry> {
        Ok(Entry::Value(match code {
            ty::VOID => Type::VOID,
            ty::HALF => Type::F16,
            ty::BFLOAT => Type::BF16,
            ty::FLOAT => Type::F32,
            ty::DOUBLE => Type::F64,
            // Convergence tokens only ever reach operand bundles, which are dropped.
            ty::TOKEN => Type::I1,
            ty::INTEGER => match fields.next()? {
                bits @ 1.. if bits <= Type::MAX_INT_BITS.into() => Type::int(bits as u32),
                _ => return Err(lower::int_width_fault()),
            },
            ty::POINTER => lower::pointer_type(types, space(fields.next()?)?)?,
            ty::TYPED_POINTER => {
                return Ok(Entry::TypedPointer {
                    pointee: fields.next()?,
                    pointer: lower::pointer_type(types, space(fields.peek(0))?)?,
                });
            }
            ty::ARRAY => types.array(self.value(fields.peek(1))?, fields.next()?)?,
            ty::VECTOR if fields.peek(2) != 0 => return Err(not_on_gpu("a scalable vector")),
            ty::VECTOR => lower::vector_type(self.value(fields.peek(1))?, fields.next()?)?,
            ty::STRUCT | ty::NAMED_STRUCT => {
                let packed = fields.next()? != 0;
                types.structure(&fields.0.iter().map(|&id| self.value(id)).collect::<Result<Vec<_>>>()?, packed)?
            }
            ty::FUNCTION => {
                let [variadic, result] = fields.array()?;
                let function = FunctionType { result, params: fields.0.into(), variadic: variadic != 0 };
                return Ok(Entry::Function(function.into()));
            }
            ty::METADATA => return Ok(Entry::Metadata),
            ty::OPAQUE => return Err(lower::opaque_fault()),
            ty::FP128 => lower::quad_type(types)?,
            ty::X86_FP80 => return Err(lower::unsupported_type("x86_fp80")),
            ty::PPC_FP128 => return Err(lower::unsupported_type("ppc_fp128")),
            ty::LABEL => return Err(lower::unsupported_type("label")),
            _ => return Err(not_on_gpu("a value of a type that belongs to another target")),
        }))
    }

    /// The type of a value, or `void`.
    #[inline]
    pub fn result(&self, id: u64) -> Result<Type> {
        match self.0.get(id as usize) {
            Some(Entry::Value(ty) | Entry::TypedPointer { pointer: ty, .. }) => Ok(*ty),
            Some(Entry::Unusable(why)) => Err(why.clone()),
            _ => Err(damaged("a value has no valid type")),
        }
    }

    #[inline]
    pub fn value(&self, id: u64) -> Result<Type> {
        self.result(id).and_then(|ty| if ty == Type::VOID { Err(damaged("a value is `void`")) } else { Ok(ty) })
    }

    pub fn pointee(&self, id: u64) -> Option<u64> {
        if let Entry::TypedPointer { pointee, .. } = self.0.get(id as usize)? { Some(*pointee) } else { None }
    }

    pub fn function(&self, id: u64) -> Result<Rc<FunctionType>> {
        match self.0.get(self.pointee(id).unwrap_or(id) as usize) {
            Some(Entry::Function(function)) => Ok(function.clone()),
            _ => Err(damaged("a function has no valid type")),
        }
    }

    pub fn is_metadata(&self, id: u64) -> bool {
        matches!(self.0.get(id as usize), Some(Entry::Metadata))
    }
}

pub fn space(number: u64) -> Result<Space> {
    let space = u16::try_from(number).ok().filter(|&space| space <= Space::MAX).map(Space);
    space.ok_or_else(|| Diagnostic::new(format!("an address space must be at most {}", Space::MAX)))
}
