//! The items that an op's custom syntax is made of.

use super::{NamedAttribute, Spec, TypeRule, Variable};
use crate::{Attr, Type};

/// Operand groups are named by their position in the signature.
pub(crate) enum Item {
    Literal(&'static str),
    /// Read if its first item is there; printed if any of its items has something to say.
    Optional(Vec<Item>),
    Operands(usize),
    /// The first operand of a group, apart from the rest.
    FirstOperand(usize),
    /// `%a : i32, %b : f32`
    TypedOperands(usize),
    /// `[%a, 4]`: operands, and the attribute that has the numbers between them.
    Mixed(usize, &'static str),
    /// The same in parentheses.
    Tuple(usize, &'static str),
    /// Operands, and the attribute that has the affine map of them.
    Mapped(usize, &'static str, MapForm),
    /// The types of all the operands.
    OperandTypes,
    /// The type of an operand whose row fixes it.
    TypeOf(usize),
    Types(Variable),
    FirstType(Variable),
    /// What follows an arrow.
    ResultTypes(Variable),
    /// The one result of a function type, which may stand in parentheses.
    ResultType(Variable),
    /// `: T`, unless the type is `index`.
    IndexOr(Variable),
    /// Nothing: the type is `i1`.
    ImpliedBool(Variable),
    /// A list that ends in the type of the predicate, if there is one. It is never printed.
    OlderTypes(Variable),
    Attribute(&'static str, Kind),
    /// The remaining attributes, perhaps after the keyword `attributes`.
    Dictionary {
        has_keyword: bool,
    },
    /// The dictionary in front of a contraction, which has its iterators as strings.
    Traits,
    /// The keyword that gives the op a token as its last result.
    Async,
    /// `^block(%a : i32)`
    Successor(usize),
    /// `1: ^block(…), 2: …`
    Cases,
    Region(usize),
    /// Any number, with commas between them.
    Regions,
    /// `case 1 {…} default {…}`
    CaseRegions,

    // These name the arguments of the next region.
    Argument(TypeRule),
    IndexArguments,
    /// `%argument = %operand, …`
    Assignments(usize),
    /// `%operand as %argument : !async.value<T>, …`
    Unwrapped(usize),
    /// A function's parameters and results.
    Signature,
    /// `workgroup(…) private(…)`
    Attributions,
    /// `blocks(…) in (…) threads(…) in (…)`
    LaunchGrid,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MapForm {
    /// `#map(%dimension)[%symbol]`
    Applied,
    /// `[%i + 1, symbol(%n)]`
    Subscripts,
    /// A number, a symbol, or an applied map after this keyword.
    Bound(&'static str),
}

/// How an attribute is spelt.
#[derive(Clone)]
pub(crate) enum Kind {
    Any,
    Array,
    Dialect,
    String,
    Type,
    /// `@name`, for a string.
    Symbol,
    Reference,
    /// A value, whose type is the variable's.
    Typed(Variable),
    /// A dense value without its type, or `uninitialized`.
    Initial,
    /// A number without its type: an integer of this width, or an index for `None`.
    Int(Option<u32>),
    /// `[1, 2]`, for an array of integers of this width.
    List(u32),
    /// Nothing, for an empty array.
    Empty,
    /// The `<…>` of the dialect attribute of this name.
    Angle(&'static str),
    /// An affine map without its `affine_map<>`.
    Map,
    /// One of these keywords.
    Word(Form, Vec<&'static str>),
    /// Keywords that each stand for some bits, with this separator.
    Bits(&'static str, Vec<(&'static str, i64)>),
}

/// What a keyword stands for.
#[derive(Clone)]
pub(crate) enum Form {
    Unit,
    String,
    /// Its position in the list, as an integer of this width.
    Position(u32),
    /// The same as an `i64`, and the keyword is in quotes.
    Quoted,
    /// This text, with the keyword for `_>`.
    Template(String),
}

impl Form {
    pub fn attr(&self, position: usize, word: &str) -> Attr {
        match self {
            Form::Unit => Attr::Unit,
            Form::String => Attr::string(word),
            Form::Position(bits) => Attr::Int(position as i128, Type::Int(*bits)),
            Form::Quoted => Attr::Int(position as i128, Type::Int(64)),
            Form::Template(prefix) => Attr::Opaque([prefix, word, ">"].concat().into()),
        }
    }
}

impl Kind {
    pub fn word_for(&self, value: &Attr) -> Option<&'static str> {
        let Kind::Word(form, words) = self else { return None };
        let word = match form {
            Form::Unit => words.first().filter(|_| *value == Attr::Unit),
            Form::String => words.iter().find(|&&word| Some(word) == value.text()),
            Form::Position(_) | Form::Quoted => words.get(usize::try_from(value.int()?).ok()?),
            Form::Template(_) => words.iter().find(|&&word| Some(word) == value.enumerator()),
        };
        word.copied().filter(|&word| word != "-")
    }
}

pub(super) fn parse(text: &'static str, spec: &mut Spec) -> Vec<Item> {
    sequence(&mut text.split(' '), spec, true)
}

/// Reads up to the `)` that closes an optional group.
fn sequence(words: &mut impl Iterator<Item = &'static str>, spec: &mut Spec, is_required: bool) -> Vec<Item> {
    let mut items = Vec::new();
    let mut open = 0;
    while let Some(word) = words.next() {
        match word {
            ")" if open == 0 => break,
            "(" => open += 1,
            ")" => open -= 1,
            _ => {}
        }
        let next = match word {
            "?(" => Item::Optional(sequence(words, spec, false)),
            _ => item(word, spec, is_required),
        };
        items.push(match (&items[..], next) {
            ([.., Item::Literal(")"), Item::Literal("->")], Item::Types(result)) if !result.is_list() => {
                Item::ResultType(result)
            }
            (_, next) => next,
        });
    }
    items
}

fn item(word: &'static str, spec: &mut Spec, is_required: bool) -> Item {
    let group = |name: &str| spec.group(name).unwrap_or_else(|| panic!("`{word}` names no operands"));
    let (head, tail) = word.split_once(':').unwrap_or((word, ""));
    match (head, word.split_at(1)) {
        (_, ("%", name)) => Item::Operands(group(name)),
        (_, ("'", literal)) => Item::Literal(literal),
        (_, ("^", name)) => {
            let item = Item::Successor(group(name));
            spec.successors.push(name);
            item
        }
        (_, ("$", _)) => {
            spec.attributes.push(NamedAttribute { name: &head[1..], kind: kind(tail), is_required });
            Item::Attribute(&head[1..], kind(tail))
        }
        ("{}" | "attributes{}", _) => Item::Dictionary { has_keyword: head != "{}" },
        ("first", _) => Item::FirstOperand(group(tail)),
        ("typed", _) => Item::TypedOperands(group(tail)),
        ("assign", _) => Item::Assignments(group(tail)),
        ("mixed" | "tuple" | "applied" | "subscripts" | "max" | "min", _)
            if let Some((operands, name)) = tail.split_once(':') =>
        {
            match head {
                "mixed" => Item::Mixed(group(operands), name),
                "tuple" => Item::Tuple(group(operands), name),
                "applied" => Item::Mapped(group(operands), name, MapForm::Applied),
                "subscripts" => Item::Mapped(group(operands), name, MapForm::Subscripts),
                _ => Item::Mapped(group(operands), name, MapForm::Bound(head)),
            }
        }
        ("unwrap", _) => Item::Unwrapped(group(tail)),
        ("type", _) => Item::TypeOf(group(tail)),
        ("operand_types", _) => Item::OperandTypes,
        ("first_type", _) => Item::FirstType(Variable::named(tail)),
        ("results", _) => Item::ResultTypes(Variable::named(tail)),
        ("index_or", _) => Item::IndexOr(Variable::named(tail)),
        ("implied", _) => Item::ImpliedBool(Variable::named(tail.trim_end_matches("=i1"))),
        ("older_types", _) => Item::OlderTypes(Variable::named(tail)),
        ("arg", _) => Item::Argument(TypeRule::parse(tail)),
        ("traits", _) => Item::Traits,
        ("async", _) => Item::Async,
        ("index_args", _) => Item::IndexArguments,
        ("signature", _) => Item::Signature,
        ("attributions", _) => Item::Attributions,
        ("launch_grid", _) => Item::LaunchGrid,
        ("cases", _) => {
            spec.has_cases = true;
            Item::Cases
        }
        ("region", _) => {
            let before = spec.regions.unwrap_or(0);
            spec.regions = Some(before + 1);
            Item::Region(before)
        }
        ("regions" | "case_regions", _) => {
            spec.regions = None;
            if head == "regions" { Item::Regions } else { Item::CaseRegions }
        }
        _ => Variable::parse(word).map_or(Item::Literal(word), Item::Types),
    }
}

fn kind(text: &'static str) -> Kind {
    let (head, list) = text.trim_end_matches(')').split_once('(').unwrap_or((text, ""));
    let words = |form: Form| Kind::Word(form, list.split(',').collect());
    let bits = || {
        list.split(',')
            .filter_map(|pair| pair.split_once('='))
            .filter_map(|(word, bits)| Some((word, bits.parse().ok()?)))
    };
    match (head, list.is_empty()) {
        ("any", _) => Kind::Any,
        ("array", _) => Kind::Array,
        ("dialect", _) => Kind::Dialect,
        ("string", _) => Kind::String,
        ("type", _) => Kind::Type,
        ("symbol", _) => Kind::Symbol,
        ("reference", _) => Kind::Reference,
        ("typed", _) => Kind::Typed(Variable::named(list)),
        ("initial", _) => Kind::Initial,
        ("index", _) => Kind::Int(None),
        ("map", _) => Kind::Map,
        ("i16", _) => Kind::Int(Some(16)),
        ("i32", true) => Kind::Int(Some(32)),
        ("i64", true) => Kind::Int(Some(64)),
        ("list32", _) => Kind::List(32),
        ("list64", _) => Kind::List(64),
        ("empty", _) => Kind::Empty,
        ("angle", _) => Kind::Angle(list),
        ("flag", _) => words(Form::Unit),
        ("word", _) => words(Form::String),
        ("i32", false) => words(Form::Position(32)),
        ("i64", false) => words(Form::Position(64)),
        ("quoted", _) => words(Form::Quoted),
        ("commas", _) => Kind::Bits(",", bits().collect()),
        ("bars", _) => Kind::Bits("|", bits().collect()),
        _ => {
            let prefix = head.strip_suffix("_>").unwrap_or_else(|| panic!("`{text}` is no kind of attribute"));
            words(Form::Template(prefix.replace('~', " ")))
        }
    }
}
