//! The operations of one step, each done once, on scalars and on chunks of eight lanes.
//!
//! A whole warp's values would fill the host's registers four times as fast as a chunk's. So the nodes are run in phases,
//! and in each phase first the scalar ones and then those of one chunk after another. A phase ends only where a node needs
//! what would come later in it.

use rustc_hash::FxHashMap;

use super::form::{Facts, Known, at_width};
use super::op::{Integer, Op};

pub const CHUNKS: usize = 4;
pub const CHUNK_LANES: usize = 8;
pub const CHUNK_BYTES: i32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(u32);

impl Id {
    const NONE: Id = Id(u32::MAX);
    /// These five are always in registers. The first four are addresses, and the last has the active lanes.
    pub const FRAME: Id = Id(0);
    pub const ROWS: Id = Id(1);
    pub const WORKSPACE: Id = Id(2);
    pub const CONSTANTS: Id = Id(3);
    pub const MASK: Id = Id(4);
    pub const GIVEN: usize = 5;

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A word for each lane.
pub type Chunks = [Id; CHUNKS];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    operands: [Id; 4],
}

impl Node {
    fn new(op: Op, given: &[Id]) -> Node {
        Node { op, operands: std::array::from_fn(|index| given.get(index).copied().unwrap_or(Id::NONE)) }
    }

    pub fn operands(&self) -> &[Id] {
        &self.operands[..self.operands.iter().take_while(|id| **id != Id::NONE).count()]
    }

    /// The address and the offset that a plain load or store uses.
    pub fn place(&self) -> Option<(Id, i32)> {
        use Op::*;
        let (Load { offset, .. } | LoadChunk { offset, .. } | Store { offset, .. } | StoreChunk { offset }) = self.op
        else {
            return None;
        };
        Some((self.operands[0], offset))
    }
}

/// When a node is run.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    phase: u32,
    /// 0 for scalars, and then one for each chunk.
    part: u8,
    after: u32,
}

pub struct Graph {
    nodes: Vec<(Node, Turn, Facts)>,
    existing: FxHashMap<Node, Id>,
    phase: u32,
    last_check: Turn,
    /// For each place in the frame or the rows.
    last_loads: FxHashMap<(Id, i32), Turn>,
}

impl Default for Graph {
    fn default() -> Graph {
        Graph {
            nodes: vec![(Node::new(Op::Given, &[]), Turn::default(), Facts::default()); Id::GIVEN],
            existing: FxHashMap::default(),
            phase: 0,
            last_check: Turn::default(),
            last_loads: FxHashMap::default(),
        }
    }
}

impl Graph {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn node(&self, id: Id) -> &Node {
        &self.nodes[id.index()].0
    }

    pub fn facts(&self, id: Id) -> Facts {
        self.nodes[id.index()].2
    }

    pub fn with_facts(&mut self, id: Id, facts: Facts) -> Id {
        self.nodes[id.index()].2 = facts;
        facts.literal().map_or(id, |value| self.literal(value))
    }

    pub fn literal_of(&self, id: Id) -> Option<u64> {
        if let Op::Literal(value) = self.node(id).op { Some(value) } else { None }
    }

    fn turn(&self, id: Id) -> Turn {
        self.nodes[id.index()].1
    }

    /// Whatever is added from here on runs after all that is there.
    pub fn end_phase(&mut self) {
        self.phase += 1;
    }

    fn push(&mut self, node: Node, turn: Turn) -> Id {
        if node.op.is_check() {
            self.last_check = turn;
        }
        if let Some(place @ (Id::FRAME | Id::ROWS, _)) = node.place() {
            let last = self.last_loads.entry(place).or_default();
            *last = turn.max(*last);
        }
        self.nodes.push((node, turn, Facts::default()));
        Id(self.nodes.len() as u32 - 1)
    }

    fn add(&mut self, part: u8, op: Op, operands: &[Id]) -> Id {
        let node = Node::new(op, operands);
        let mut turn = Turn { phase: self.phase, part, after: self.nodes.len() as u32 };
        if let Some(&same) = self.existing.get(&node).filter(|same| !op.is_store() && self.turn(**same) < turn) {
            return same;
        }
        if operands.iter().any(|operand| self.turn(*operand) > turn) {
            self.end_phase();
            turn.phase = self.phase;
        }
        let id = self.push(node, turn);
        self.existing.insert(node, id);
        id
    }

    pub fn scalar(&mut self, op: Op, operands: &[Id]) -> Id {
        self.add(0, op, operands)
    }

    pub fn in_chunk(&mut self, chunk: usize, op: Op, operands: &[Id]) -> Id {
        self.add(chunk as u8 + 1, op, operands)
    }

    /// Stores a variable as early as it may be, which frees its register. All checks, and all loads of the old value, have
    /// to be in the graph already.
    pub fn commit(&mut self, op: Op, address: Id, value: Id) {
        let node = Node::new(op, &[address, value]);
        let last_load = node.place().and_then(|place| self.last_loads.get(&place)).copied().unwrap_or_default();
        self.push(node, self.turn(value).max(self.last_check).max(last_load));
    }

    /// Gives back the memory that only adding nodes needs.
    pub fn finished(self) -> Graph {
        Graph { existing: FxHashMap::default(), last_loads: FxHashMap::default(), ..self }
    }

    /// The nodes that matter, in order.
    pub fn schedule(&self) -> Vec<Id> {
        let mut is_needed = vec![false; self.nodes.len()];
        let mut order = Vec::new();
        for (index, (node, ..)) in self.nodes.iter().enumerate().skip(Id::GIVEN).rev() {
            if is_needed[index] || node.op.is_check() || node.op.is_store() {
                node.operands().iter().for_each(|operand| is_needed[operand.index()] = true);
                order.push(Id(index as u32));
            }
        }
        order.sort_unstable_by_key(|id| (self.turn(*id), id.0));
        order
    }

    pub fn literal(&mut self, value: u64) -> Id {
        let id = self.scalar(Op::Literal(value), &[]);
        self.nodes[id.index()].2 = Facts::of_literal(value);
        id
    }

    pub fn load(&mut self, address: Id, offset: i32, bytes: u8) -> Id {
        self.scalar(Op::Load { offset, bytes }, &[address])
    }

    pub fn extend(&mut self, word: Id, is_signed: bool) -> Id {
        let Facts { zeros, known } = self.facts(word).at_width(false);
        let extend = |value: u64| if is_signed { value } else { (value as u32).into() };
        let id = self.scalar(Op::Extend { is_signed }, &[word]);
        self.with_facts(id, Facts { zeros, known: known.map(|known| Known { value: extend(known.value), ..known }) })
    }

    pub fn choose(&mut self, condition: Id, a: Id, b: Id) -> Id {
        if let Some(holds) = self.literal_of(condition) {
            return if holds as u32 == 0 { b } else { a };
        }
        let id = self.scalar(Op::Choose, &[condition, a, b]);
        self.with_facts(id, self.facts(a).join(self.facts(b)))
    }

    /// A scalar as another plus a constant.
    pub fn split(&mut self, id: Id, is_wide: bool) -> (Id, u64) {
        let Node { op, operands: [a, b, ..] } = *self.node(id);
        match op {
            Op::Literal(value) => (self.literal(0), at_width(value, is_wide)),
            Op::Integer { op: Integer::Add, is_wide: was_wide }
                if (was_wide || !is_wide)
                    && let Some(constant) = self.literal_of(b) =>
            {
                (a, at_width(constant, is_wide))
            }
            _ => (id, 0),
        }
    }

    /// Keeps constant terms outermost, so that neighbouring addresses share all the rest.
    pub fn integer(&mut self, op: Integer, is_wide: bool, a: Id, b: Id) -> Id {
        let (rest, constant) = match (op, self.literal_of(a), self.literal_of(b)) {
            (Integer::Add | Integer::Subtract, ..) => {
                let (a, first) = self.split(a, is_wide);
                let (b, second) = self.split(b, is_wide);
                (self.folded(op, is_wide, a, b), op.apply(is_wide, first, second))
            }
            (Integer::Multiply, None, Some(factor)) => {
                let (a, term) = self.split(a, is_wide);
                (self.folded(op, is_wide, a, b), term.wrapping_mul(factor))
            }
            (Integer::Multiply, Some(_), None) => return self.integer(op, is_wide, b, a),
            _ => return self.folded(op, is_wide, a, b),
        };
        let constant = self.literal(at_width(constant, is_wide));
        self.folded(Integer::Add, is_wide, rest, constant)
    }

    pub fn with_literal(&mut self, op: Integer, is_wide: bool, a: Id, b: u64) -> Id {
        let b = self.literal(at_width(b, is_wide));
        self.integer(op, is_wide, a, b)
    }

    fn folded(&mut self, op: Integer, is_wide: bool, a: Id, b: Id) -> Id {
        use Integer::*;
        let swaps = matches!(op, Add | Multiply | And | Or | Xor | Equal) && self.literal_of(a).is_some();
        let [a, b] = if swaps { [b, a] } else { [a, b] };
        let [first, second] = [a, b].map(|operand| self.facts(operand).at_width(is_wide));
        let zeros = match (op, second.literal()) {
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned, Some(0))
            | (Multiply, Some(1))
            | (And, Some(u64::MAX)) => return a,
            (Multiply | And, Some(0)) => return self.literal(0),
            (Add | Subtract | Or | Xor, _) => first.zeros.min(second.zeros),
            (Multiply, _) => first.zeros + second.zeros,
            (And, _) => first.zeros.max(second.zeros),
            (ShiftLeft, amount) => first.zeros + amount.unwrap_or(0) as u32,
            (ShiftRight | ShiftRightSigned, Some(amount)) => first.zeros.saturating_sub(amount as u32),
            _ => 0,
        };
        let known = first.known.zip(second.known).map(|(first, second)| Known {
            value: op.apply(is_wide, first.value, second.value),
            presets: first.presets | second.presets,
        });
        let id = self.scalar(Op::Integer { op, is_wide }, &[a, b]);
        self.with_facts(id, Facts { zeros, known }.at_width(is_wide))
    }
}
