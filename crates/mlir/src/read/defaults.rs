//! The attributes that a file may leave out. An op has the same ones whichever syntax it was read from.

use std::rc::Rc;

use crate::affine::innermost_map;
use crate::{Attr, Op, Type, Values};

/// Adds the attributes that custom syntax may leave out, and generic syntax may not.
pub(super) fn infer(op: &mut Op, results: &[Type], values: &Values) {
    let mut inferred = Vec::new();
    if op.is("llvm.mlir.global") {
        inferred.push(("linkage", Attr::opaque("#llvm.linkage<external>")));
        let length = op.attr("value").and_then(Attr::bytes).map(|text| text.len() as u64);
        inferred.extend(length.map(|bytes| ("global_type", Attr::Type(Type::Array(bytes, Rc::new(Type::Int(8)))))));
    } else if op.name.starts_with("vector.transfer_") {
        let vector = op.group("value").first().map(|&value| &values[value]).or(results.first());
        let rank = vector.map_or(0, |vector| vector.shape().len());
        inferred.push(("permutation_map", innermost_map(op.group("indices").len(), rank)));
        inferred.push(("in_bounds", Attr::Array(vec![Attr::Int(0, Type::Int(1)); rank].into())));
    } else if op.is("vector.contract") || op.is("vector.outerproduct") {
        inferred.push(("kind", Attr::opaque("#vector.kind<add>")));
    } else if op.is("affine.for") {
        inferred.push(("step", Attr::Int(1, Type::Index)));
    } else if op.is("scf.forall") {
        let rank = op.regions[0].args().len() - op.group("outputs").len();
        inferred.push(("staticLowerBound", Attr::Ints(64, vec![0; rank].into())));
        inferred.push(("staticStep", Attr::Ints(64, vec![1; rank].into())));
    } else if op.name.starts_with("nvvm.mma.") {
        for (group, name) in [("a", "multiplicandAPtxType"), ("b", "multiplicandBPtxType")] {
            let ty = match op.group(group).first().map(|&value| values[value].element()) {
                Some(Type::F16) => "f16",
                Some(Type::F32) => "tf32",
                Some(Type::F64) => "f64",
                _ => continue,
            };
            inferred.push((name, Attr::opaque(&format!("#nvvm.mma_type<{ty}>"))));
        }
    }
    inferred.retain(|(name, _)| !op.has(name));
    inferred.into_iter().for_each(|(name, value)| op.set(name, value));
}

/// Whether an op means the same without this property. The reader drops those.
pub(super) fn is_default(name: &str, value: &Attr) -> bool {
    match (name, value) {
        ("overflowFlags" | "noWrapFlags" | "ordering" | "unnamed_addr" | "visibility_" | "abs" | "nan", _) => {
            value.int() == Some(0) || value.enumerator() == Some("none")
        }
        ("fastmath" | "fastmathFlags" | "TailCallKind" | "tail_call_kind", _) => value.enumerator() == Some("none"),
        ("offloadingHandler", Attr::Record(handler)) => handler.fields.is_empty(),
        ("relaxed" | "noinc" | "relu", _) => value.int() == Some(0),
        ("modeA" | "modeB", _) => value.enumerator() == Some("NON_TRANSPOSE"),
        ("CConv", _) => value.enumerator() == Some("ccc"),
        ("punctuation", _) => value.enumerator() == Some("newline"),
        ("cluster_stride", _) => value.int() == Some(1),
        ("value", Attr::Opaque(text)) => &**text == "#ub.poison",
        _ => false,
    }
}
