//! Switches: a search through the cases, with a jump table for each dense run.

use warpsmith_ir::{Exit, Value};

use super::Selector;
use super::control::Label;
use super::table::Table;
use crate::features::Since;
use crate::parts::{Class, Operand};
use crate::text::Text;

/// Up to this many cases, comparing one by one beats a search or a table.
const FEW_CASES: usize = 4;
const FEWEST_TABLE_CASES: usize = 6;

impl Selector<'_> {
    pub(super) fn switch(&mut self, value: Value, cases: &[u64], exit: &Exit) {
        if let Some(table) = Table::of(self.function, value, cases, exit) {
            return self.look_up(value, &table, &exit.edges[0]);
        }
        let bits = self.function.ty(value).bits();
        let operand = self.operand(value);
        let number = self.extended(operand, bits, Class::holding(bits.max(32)), false);
        let number = self.in_register(number);
        let labels =
            exit.edges.iter().map(|edge| if edge.args.is_empty() { self.label_of(edge.to) } else { self.new_label() });
        let labels: Vec<Label> = labels.collect();
        let mut sorted: Vec<(u64, Label)> = cases.iter().copied().zip(labels[1..].iter().copied()).collect();
        sorted.sort_unstable_by_key(|case| case.0);
        self.dispatch(number, &sorted, labels[0]);
        for (edge, &label) in exit.edges.iter().zip(&labels).filter(|(edge, _)| !edge.args.is_empty()) {
            self.place(label);
            self.pass(edge);
            self.jump(edge.to, None);
        }
    }

    /// A table for a dense run of cases, and a binary search down to such runs or to a few cases.
    fn dispatch(&mut self, number: Operand, cases: &[(u64, Label)], default: Label) {
        let class = number.class();
        let branch_if = |this: &mut Self, cond: &str, left: Operand, right: u64, to: Label| {
            let test = this.fresh(Class::Pred);
            this.emit((cond, class.bits()), (test, left, Operand::immediate(class, right)));
            this.emit(("@", test, " bra"), (to,));
        };
        if cases.len() <= FEW_CASES {
            cases.iter().for_each(|&(case, to)| branch_if(self, "setp.eq.b", number, case, to));
            return self.emit("bra", (default,));
        }
        let first = cases[0].0;
        let span = cases[cases.len() - 1].0 - cases[0].0;
        if cases.len() >= FEWEST_TABLE_CASES && span < 2 * cases.len() as u64 && self.has(Since::JUMP_TABLES) {
            let distance = self.fresh(class);
            let table = self.new_label();
            self.emit(("sub.s", class.bits()), (distance, number, Operand::immediate(class, first)));
            branch_if(self, "setp.gt.u", distance, span, default);
            let index = self.converted(distance, Class::B32);
            (table, ": .branchtargets ").put(&mut self.out);
            let mut cases = cases.iter().peekable();
            for slot in 0..=span {
                let target = cases.next_if(|case| case.0 == first + slot).map_or(default, |case| case.1);
                (target, if slot < span { ", " } else { ";\n" }).put(&mut self.out);
            }
            return self.emit("brx.idx", (index, table));
        }
        // A few outliers must not keep a dense run from its table.
        let wide_gap = (1..cases.len()).find(|&at| cases[at].0 - cases[at - 1].0 > span / 2);
        let ((low, high), upper) = (cases.split_at(wide_gap.unwrap_or(cases.len() / 2)), self.new_label());
        branch_if(self, "setp.ge.u", number, high[0].0, upper);
        self.dispatch(number, low, default);
        self.place(upper);
        self.dispatch(number, high, default);
    }
}
