//! What a row takes and gives, and whether a call fits it.

use std::fmt;

use warpsmith_base::Diagnostic;
use warpsmith_ir::{Space, Type};

use crate::Row;
use crate::space;

/// An argument of a call.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub ty: Type,
    /// Its value, if it is an integer constant.
    pub constant: Option<u64>,
}

/// A parameter or a result of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    pub kind: Kind,
    pub values: Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Is(Type),
    Pointer(Space),
    AnyPointer,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    Any,
    /// An argument must be a constant from this set; a result always lies in it.
    Always(Set),
    /// Any register serves, but ptxas refuses a constant outside this set.
    IfConstant(Set),
}

/// The multiples of `step` from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Set {
    pub low: u32,
    pub high: u32,
    pub step: u32,
}

/// How far a call's types may stray from a row's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Exact,
    /// As LLVM spelt it before it had bfloat, or an address space for the cluster's shared memory.
    Older,
    /// As C would convert: integers for halves and booleans, and generic pointers for any other.
    Converted,
}

impl Set {
    fn contains(self, value: u64) -> bool {
        (self.low.into()..=self.high.into()).contains(&value) && value.is_multiple_of(self.step.into())
    }
}

impl Kind {
    pub(crate) fn takes(self, ty: Type, fit: Fit) -> bool {
        let is_pointer = ty.is_pointer() && ty.is_scalar();
        match self {
            Kind::Any => ty != Type::VOID,
            Kind::AnyPointer => is_pointer,
            Kind::Pointer(space) if is_pointer => {
                ty.space() == space
                    || fit >= Fit::Older && (space, ty.space()) == (space::CLUSTER, space::SHARED)
                    || fit >= Fit::Converted && ty.space() == Space::GENERIC && space != space::TENSOR
            }
            Kind::Pointer(_) => false,
            Kind::Is(wanted) => {
                let is_its_bits = ty.is_int() && ty.total_bits() == wanted.total_bits();
                ty == wanted
                    || fit >= Fit::Older && wanted.scalar() == Type::BF16 && is_its_bits
                    || fit >= Fit::Converted && wanted.scalar() == Type::F16 && is_its_bits
                    || fit >= Fit::Converted && wanted == Type::I1 && (ty == Type::I8 || ty == Type::I32)
            }
        }
    }
}

impl Param {
    /// Whether the operand is the constant that an immediate asks for. Other parameters take any.
    fn takes_flag(&self, operand: &Operand) -> bool {
        match self.values {
            Values::Always(set) => operand.constant.is_some_and(|value| set.contains(value)),
            _ => true,
        }
    }
}

impl Row {
    pub(crate) fn takes_types(&self, operands: &[Operand], fit: Fit) -> bool {
        let params = self.params();
        params.len() == operands.len() && params.iter().zip(operands).all(|(param, arg)| param.kind.takes(arg.ty, fit))
    }

    pub(crate) fn gives(&self, types: &[Type], fit: Fit) -> bool {
        let results = self.results();
        results.len() == types.len() && results.iter().zip(types).all(|(result, &ty)| result.kind.takes(ty, fit))
    }

    pub(crate) fn takes_flags(&self, operands: &[Operand]) -> bool {
        self.params().iter().zip(operands).all(|(param, operand)| param.takes_flag(operand))
    }

    /// Refuses the constants that ptxas would. This waits for selection, because dead code may hold any.
    pub(crate) fn check_constants(&self, name: &str, operands: &[Operand]) -> Result<(), Diagnostic> {
        for (position, (param, operand)) in (1..).zip(self.params().iter().zip(operands)) {
            if let (Values::IfConstant(set), Some(value)) = (param.values, operand.constant)
                && !set.contains(value)
            {
                return Err(Diagnostic::new(format!("argument {position} of `{name}` must be {set}, not {value}")));
            }
        }
        Ok(())
    }
}

/// Says why none of `rows` fits a call.
#[cold]
pub(crate) fn mismatch(name: &str, rows: &[Row], operands: &[Operand], results: &[Type], fit: Fit) -> Diagnostic {
    let mut typed: Vec<&Row> =
        rows.iter().filter(|row| row.takes_types(operands, fit) && row.gives(results, fit)).collect();
    if typed.is_empty() {
        return wrong_types(name, rows, operands, results);
    }
    for (position, operand) in operands.iter().enumerate() {
        let flags: Vec<Values> = typed.iter().map(|row| row.params()[position].values).collect();
        typed.retain(|row| row.params()[position].takes_flag(operand));
        if typed.is_empty() {
            let sets =
                flags.iter().filter_map(|values| if let Values::Always(set) = values { Some(*set) } else { None });
            let given = operand.constant.map_or("a variable".to_owned(), |value| value.to_string());
            let position = position + 1;
            let wanted = describe(sets.collect());
            return Diagnostic::new(format!(
                "argument {position} of `{name}` must be a constant, {wanted}, not {given}"
            ));
        }
    }
    Diagnostic::new(format!("`{name}` has no PTX of its own, and should have been upgraded on reading"))
}

/// "0 to 3", or "0, 1 or 16".
fn describe(mut sets: Vec<Set>) -> String {
    sets.sort_by_key(|set| set.low);
    sets.dedup_by(|next, kept| {
        let joins = next.step == kept.step && next.low <= kept.high.saturating_add(1);
        kept.high = if joins { kept.high.max(next.high) } else { kept.high };
        joins
    });
    sets.iter().map(Set::to_string).collect::<Vec<_>>().join(" or ")
}

fn wrong_types(name: &str, rows: &[Row], operands: &[Operand], results: &[Type]) -> Diagnostic {
    const MOST_SHOWN: usize = 6;
    let kinds = |params: &[Param]| params.iter().map(|param| param.kind).collect::<Vec<_>>();
    let mut wanted: Vec<String> = Vec::new();
    for signature in rows.iter().map(|row| spell(&kinds(row.params()), &kinds(row.results()))) {
        if !wanted.contains(&signature) {
            wanted.push(signature);
        }
    }
    let given = spell(&operands.iter().map(|operand| operand.ty).collect::<Vec<_>>(), results);
    let more = if wanted.len() > MOST_SHOWN { ", among others" } else { "" };
    wanted.truncate(MOST_SHOWN);
    Diagnostic::new(format!("`{name}` is called with the wrong type, `{given}`"))
        .with_help(format!("its type is `{}`{more}", wanted.join("` or `")))
}

/// A function type, as LLVM writes it.
fn spell(params: &[impl ToString], results: &[impl ToString]) -> String {
    let params: Vec<String> = params.iter().map(ToString::to_string).collect();
    let result = match &results.iter().map(ToString::to_string).collect::<Vec<_>>()[..] {
        [] => "void".to_owned(),
        [only] => only.clone(),
        several => format!("{{ {} }}", several.join(", ")),
    };
    format!("{result} ({})", params.join(", "))
}

impl fmt::Display for Set {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Set { low, high, .. } if low == high => write!(f, "{low}"),
            Set { low, high, step: 1 } => write!(f, "from {low} to {high}"),
            Set { low, high, step } => write!(f, "a multiple of {step} from {low} to {high}"),
        }
    }
}

/// In LLVM's spelling.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Kind::Is(ty) => ty.fmt(f),
            Kind::Pointer(Space::GENERIC) | Kind::AnyPointer => f.write_str("ptr"),
            Kind::Pointer(space) => write!(f, "ptr addrspace({})", space.0),
            Kind::Any => f.write_str("T"),
        }
    }
}
