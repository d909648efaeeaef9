//! Switches become trees of branches.

use warpsmith_ir::{Block, Edge, Exit, ExitKind, Flags, Function, IntCond, Loc, Op, Type, Value};

/// Up to so many cases are tried one after another.
const LONGEST_CHAIN: usize = 8;

struct Tree<'a> {
    function: &'a mut Function,
    value: Value,
    default: Edge,
    loc: Loc,
}

pub fn lower(function: &mut Function, block: Block) {
    let Exit { kind: ExitKind::Switch(cases), value: Some(mut value), edges, loc } = function[block].exit.clone()
    else {
        return;
    };
    let mut cases: Vec<(u64, Edge)> =
        cases.iter().copied().zip(edges[1..].iter().cloned()).filter(|it| it.1 != edges[0]).collect();
    cases.sort_by_key(|case| case.0);
    // The legaliser has run, so the comparisons have to be on whole words.
    let whole = Type::int(function.ty(value).bits().next_multiple_of(32));
    if whole != function.ty(value) {
        value = function.create(Op::Zext, whole, &[value], Flags::empty(), loc);
        function[block].insts.push(value);
    }
    Tree { function, value, default: edges[0].clone(), loc }.grow(block, &cases);
}

impl Tree<'_> {
    fn grow(&mut self, block: Block, cases: &[(u64, Edge)]) {
        let exit = match cases {
            [] => Exit::jump(self.default.clone(), self.loc),
            [(case, edge), rest @ ..] if cases.len() <= LONGEST_CHAIN => {
                let otherwise = if rest.is_empty() { self.default.clone() } else { self.branch(rest) };
                Exit::branch(self.compare(block, IntCond::Eq, *case), edge.clone(), otherwise, self.loc)
            }
            _ => {
                let (low, high) = cases.split_at(cases.len() / 2);
                Exit::branch(
                    self.compare(block, IntCond::Ult, high[0].0),
                    self.branch(low),
                    self.branch(high),
                    self.loc,
                )
            }
        };
        self.function[block].exit = exit;
    }

    fn branch(&mut self, cases: &[(u64, Edge)]) -> Edge {
        let block = self.function.add_block();
        self.grow(block, cases);
        Edge::new(block, &[])
    }

    fn compare(&mut self, block: Block, cond: IntCond, case: u64) -> Value {
        let case = self.function.constant(self.function.ty(self.value), case);
        let test = self.function.create(Op::Icmp(cond), Type::I1, &[self.value, case], Flags::empty(), self.loc);
        self.function[block].insts.push(test);
        test
    }
}
