//! Why an instruction has no encoding.

use std::fmt;

use super::Modifier;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The operand at fault, counted through both halves of a dual-issue pair.
    pub operand: Option<u8>,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    NotOnProcessor,
    OperandCount(u8),
    AddressCount(u8),
    UnknownModifier(Modifier),
    MissingModifier(Modifier),
    ModifierValue(Modifier),
    Width(u8),
    Alignment(u8),
    /// Any other rule, as a sentence.
    Rule(&'static str),
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Refusal {
        Refusal { operand: None, reason }
    }
}

impl Refusal {
    /// How far the attempt came. Of a mnemonic's forms, the one that came furthest is the one that was meant.
    pub(super) fn progress(self) -> u32 {
        match (self.reason, self.operand) {
            (Reason::NotOnProcessor, _) => 0,
            (Reason::UnknownModifier(_), _) => 1,
            (Reason::MissingModifier(_), _) => u32::MAX - 1,
            (Reason::OperandCount(_), _) => 3,
            (Reason::Width(_) | Reason::Alignment(_), Some(operand)) => 5 + 2 * u32::from(operand),
            (_, Some(operand)) => 4 + 2 * u32::from(operand),
            (_, None) => u32::MAX,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let described = |modifier: Modifier| match modifier {
            Modifier::Omod => "`mul` or `div`".to_owned(),
            Modifier::DppControl => "a DPP control such as `row_shr`".to_owned(),
            Modifier::LoadHint => "`th:TH_LOAD_…`".to_owned(),
            Modifier::StoreHint => "`th:TH_STORE_…`".to_owned(),
            Modifier::AtomicHint => "`th:TH_ATOMIC_…`".to_owned(),
            _ => format!("`{}`", modifier.name()),
        };
        match *self {
            Reason::NotOnProcessor => f.write_str("the processor does not have this instruction"),
            Reason::OperandCount(1) => f.write_str("the instruction takes 1 operand"),
            Reason::OperandCount(count) => write!(f, "the instruction takes {count} operands"),
            Reason::AddressCount(1) => f.write_str("with these modifiers the address is a single register"),
            Reason::AddressCount(count) => write!(f, "with these modifiers a list of addresses has {count} items"),
            Reason::UnknownModifier(modifier) => write!(f, "the instruction does not take {}", described(modifier)),
            Reason::MissingModifier(modifier) => write!(f, "the instruction needs {}", described(modifier)),
            Reason::ModifierValue(modifier) => write!(f, "{} cannot have this value here", described(modifier)),
            Reason::Width(1) => f.write_str("this operand is a single register"),
            Reason::Width(count) => write!(f, "this operand is {count} registers wide"),
            Reason::Alignment(step) => write!(f, "the first register's number must be a multiple of {step}"),
            Reason::Rule(sentence) => f.write_str(sentence),
        }
    }
}
