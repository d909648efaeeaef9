//! Variables, aliases, and the constant addresses of symbols.

use warpsmith_ir::{self as ir, Context, Initializer, Linkage, MemoryKind, Op, Space, SymbolId, Type};

use crate::form::{Operand, Symbol, SymbolKind, Ty, Value, Variable};

pub fn all(context: &Context) -> Vec<Symbol<'_>> {
    let symbols = context.symbols.values().filter_map(|data| {
        let (linkage, kind) = match &data.kind {
            ir::SymbolKind::Function(_) => return None,
            ir::SymbolKind::Variable(found) => {
                let linkage = if found.initializer.is_some() { data.linkage } else { Linkage::External };
                (linkage, SymbolKind::Variable(variable(context, found)))
            }
            &ir::SymbolKind::Alias(target, offset) => {
                (data.linkage, SymbolKind::Alias(address(context, target, offset, own_type(context, target))))
            }
        };
        Some(Symbol { name: (*data.name).into(), linkage, kind })
    });
    symbols.chain(retained(context)).collect()
}

/// The type of a symbol's address, before any cast.
pub fn own_type(context: &Context, symbol: SymbolId) -> Type {
    let target = match context.symbols[symbol].kind {
        ir::SymbolKind::Alias(target, _) => target,
        _ => symbol,
    };
    context.types.pointer(context.variable(target).map_or(Space::GENERIC, |variable| variable.space))
}

pub fn address(context: &Context, symbol: SymbolId, offset: i64, ty: Type) -> Operand<'_> {
    let own = own_type(context, symbol);
    let mut address = Operand::new(own, Value::Symbol((*context.symbols[symbol].name).into()));
    if own != ty {
        address = Operand::new(ty, Value::Cast(Op::SpaceCast, Box::new(address)));
    }
    if offset == 0 { address } else { Operand::new(ty, Value::Offset(Box::new(address), offset)) }
}

fn retained(context: &Context) -> Option<Symbol<'_>> {
    let retained = context.symbols.iter().filter(|(_, data)| data.retained);
    let list: Vec<_> = retained.map(|(symbol, _)| address(context, symbol, 0, Type::PTR)).collect();
    let ty = Ty::Array { count: list.len() as u64, element: Type::PTR };
    (!list.is_empty()).then(|| Symbol {
        name: "llvm.used".into(),
        linkage: Linkage::External,
        kind: SymbolKind::Retained(Operand::new(ty, Value::Members(list))),
    })
}

fn bytes(count: u64) -> Ty {
    Ty::Array { count, element: Type::I8 }
}

fn variable<'m>(context: &'m Context, variable: &'m ir::Variable) -> Variable<'m> {
    let &ir::Variable { space, is_constant, externally_initialized, size, align, .. } = variable;
    let (ty, initializer) = match &variable.initializer {
        None => (bytes(size), None),
        Some(_) if context.target().kind(space) == MemoryKind::Shared => (bytes(size), Some(Value::Undef)),
        Some(found) => {
            let Operand { ty, value } = initializer(context, found, size);
            (ty, Some(value))
        }
    };
    Variable { space, is_constant, externally_initialized, ty, initializer, align }
}

/// A packed struct of runs of bytes and of addresses.
fn initializer<'m>(context: &'m Context, initializer: &'m Initializer, size: u64) -> Operand<'m> {
    let mut fields = Vec::new();
    let mut done = 0;
    for relocation in initializer.relocations.iter().map(Some).chain([None]) {
        let end = relocation.map_or(size, |relocation| relocation.offset);
        let data = initializer.bytes.get(done as usize..initializer.bytes.len().min(end as usize)).unwrap_or_default();
        let zeros = end - done - data.len() as u64;
        fields.extend((!data.is_empty()).then(|| Operand::new(bytes(data.len() as u64), Value::Bytes(data))));
        fields.extend((zeros > 0).then(|| Operand::new(bytes(zeros), Value::Zero)));
        if let Some(relocation) = relocation {
            let whole = address(context, relocation.symbol, relocation.addend, relocation.ty);
            let stored = Type::int(8 * relocation.size as u32);
            fields.push(match stored == relocation.ty.as_int() {
                true => whole,
                false => Operand::new(stored, Value::Cast(Op::PtrToInt, Box::new(whole))),
            });
            done = end + context.types.size(stored);
        }
    }
    if fields.len() == 1 {
        return fields.remove(0);
    }
    let ty = Ty::Struct { fields: fields.iter().map(|field| field.ty.clone()).collect(), packed: true };
    Operand::new(ty, Value::Members(fields))
}
