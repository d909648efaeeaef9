//! A switch that only chooses constants becomes a load from a table, which does not split the warp.

use warpsmith_ir::{Edge, Exit, Function, Value, signed};

use super::Selector;
use crate::parts::{Class, Operand, Operands};
use crate::text::Text;

const FEWEST_CASES: usize = 6;
/// The most rows for each case.
const MAX_SPARSENESS: i128 = 4;

pub(super) struct Table<'a> {
    /// Whether the cases lie together as signed numbers, and not as unsigned ones.
    is_signed: bool,
    first: i128,
    /// An edge for each number from `first` on. All lead to one block.
    rows: Vec<&'a Edge>,
}

impl<'a> Table<'a> {
    pub fn of(function: &Function, value: Value, cases: &[u64], exit: &'a Exit) -> Option<Table<'a>> {
        let (default, edges) = exit.edges.split_first().filter(|_| cases.len() >= FEWEST_CASES)?;
        if edges.iter().any(|edge| edge.to != edges[0].to) {
            return None;
        }
        let table = [false, true].into_iter().find_map(|is_signed| {
            let number =
                |&case: &u64| if is_signed { signed(case, function.ty(value).bits()).into() } else { i128::from(case) };
            let first = cases.iter().map(number).min()?;
            let last = cases.iter().map(number).max()?;
            (last - first < MAX_SPARSENESS * cases.len() as i128).then(|| {
                let mut rows = vec![default; (last - first + 1) as usize];
                cases.iter().zip(edges).for_each(|(case, edge)| rows[(number(case) - first) as usize] = edge);
                Table { is_signed, first, rows }
            })
        })?;
        let is_entry = |arg: Value| {
            let ty = function.ty(arg);
            ty.is_small_scalar() && (function.bits(arg).is_some() || function.is_undefined(arg))
        };
        let fits = |position: usize| !table.varies(position) || table.column(position).all(is_entry);
        (table.rows.iter().all(|row| row.to == edges[0].to) && (0..edges[0].args.len()).all(fits)).then_some(table)
    }

    fn column(&self, position: usize) -> impl Iterator<Item = Value> {
        self.rows.iter().map(move |row| row.args[position])
    }

    fn varies(&self, position: usize) -> bool {
        self.column(position).any(|arg| arg != self.rows[0].args[position])
    }
}

impl Selector<'_> {
    pub(super) fn look_up(&mut self, value: Value, table: &Table, default: &Edge) {
        let bits = self.function.ty(value).bits();
        let operand = self.operand(value);
        let class = Class::holding(bits.max(32));
        let number = self.extended(operand, bits, class, table.is_signed);
        let distance = self.fresh(class);
        let is_outside = self.fresh(Class::Pred);
        self.emit(("sub.s", class.bits()), (distance, number, Operand::immediate(class, table.first as u64)));
        self.emit(("setp.ge.u", class.bits()), (is_outside, distance, table.rows.len()));
        self.pass(default);
        self.emit(("@", is_outside, " bra"), (self.label_of(default.to),));

        let index = self.converted(distance, Class::B32);
        let edge = table.rows[0];
        let mut at = self.inbox(edge.to).start as usize;
        for (position, &arg) in edge.args.iter().enumerate() {
            let parts = match table.varies(position) {
                true => Operands::from_slice(&[self.entry(table, position, index)]),
                false => self.parts(arg),
            };
            for part in parts {
                self.copy(self.operands[at], part);
                at += 1;
            }
        }
        self.jump(edge.to, None);
    }

    /// The table is in global memory, since constant memory serves the lanes of a warp one address at a time.
    fn entry(&mut self, table: &Table, position: usize, index: Operand) -> Operand {
        let function = self.function;
        let name = self.new_label();
        let own_bits = function.ty(table.rows[0].args[position]).bits();
        let bits = own_bits.next_power_of_two().max(8);
        ("\t.global .u", bits, " ", name, "[", table.rows.len(), "]").put(&mut self.out);
        for (row, arg) in table.column(position).enumerate() {
            (if row == 0 { " = {" } else { ", " }, function.bits(arg).unwrap_or(0)).put(&mut self.out);
        }
        self.out.push_str("};\n");
        let [start, address, loaded] = [Class::B64, Class::B64, Class::holding(bits)].map(|class| self.fresh(class));
        self.emit("mov.u64", (start, name));
        self.emit("mad.wide.u32", (address, index, bits / 8, start));
        self.emit(("ld.global.nc.u", bits), (loaded, ("[", address, "]")));
        self.converted(loaded, Class::holding(own_bits))
    }
}
