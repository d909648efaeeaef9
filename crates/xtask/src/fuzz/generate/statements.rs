//! Random statements, and the branches among them.

use super::types::{I1, I8, I32, I64, RECORD, Type};
use super::{Company, TEMPORARIES, VARIABLES, Writer};

const MAX_DEPTH: u32 = 3;

impl Writer {
    pub(super) fn statement(&mut self) {
        self.fuel = self.fuel.saturating_sub(1);
        let Some(gpu) = self.amd else { return self.common_statement() };
        let outer = self.scope.is_scalar;
        self.scope.is_scalar = self.random.u32(..8) < self.scalar_eighths;
        let has_whole_waves = self.scope.company == Company::Block && self.threads.is_multiple_of(gpu.lanes);
        match self.random.u8(..32) {
            0..3 if self.scope.company >= Company::Lanes => self.across_lanes(gpu),
            3 if has_whole_waves => self.multiply_matrices(gpu),
            4 => self.through_buffer(gpu),
            5 => self.amd_intrinsic(),
            6 if self.fuel > 0 => self.crowd_registers(),
            7 => self.use_fresh_stack(),
            8 => self.update_float(),
            _ => self.common_statement(),
        }
        self.scope.is_scalar = outer;
    }

    fn common_statement(&mut self) {
        let is_in_kernel = self.regions.contains(&"%global");
        match self.random.u8(..if self.scope.depth < MAX_DEPTH && self.fuel > 0 { 44 } else { 26 }) {
            0..3 => self.store(),
            3 | 4 => self.neighbours(),
            5 => self.transfer(),
            6 => put!(self, "store ptr {}, ptr %chosen", self.whole_region()),
            7 => put!(self, "store {RECORD} {}, ptr %aggregate", self.record()),
            8 | 9 if self.scope.counters.len() < 2 => self.call(),
            10 | 11 if !self.scope.exits.is_empty() => {
                let condition = self.expression(I1, 2);
                let after = self.name();
                put!(
                    self,
                    "br i1 {condition}, label %{}, label %{after}\n{after}:",
                    self.pick(&self.scope.exits.clone())
                );
            }
            12 => self.atomic(),
            13 if is_in_kernel && self.one_in(3) => self.add_to_total(),
            13..16 if self.scope.company == Company::Block => self.collective(),
            16 | 17 => self.corner(),
            18..21 => self.promise(),
            26..31 => self.branch(),
            31..36 if self.scope.counters.len() < 2 => self.any_loop(),
            36 => self.switch(),
            37 => self.look_up(),
            38 => self.tangle(),
            39..42 => self.revisit(),
            42.. if self.variables.len() < VARIABLES + TEMPORARIES => self.temporary(),
            _ => {
                let index = self.pick(&self.settable());
                let depth = self.random.u32(1..4);
                let value = self.expression(self.variables[index], depth);
                self.set(index, value);
            }
        }
    }

    /// Most often the old value is mixed in, so that no earlier mistake is wiped out.
    fn set(&mut self, index: usize, mut value: String) {
        let ty = self.variables[index];
        if ty.float.is_none() && !self.one_in(3) {
            let old = value!(self, "load {ty}, ptr %x{index}");
            value = value!(self, "{} {ty} {old}, {value}", self.pick(&["add", "xor", "sub"]));
        }
        put!(self, "store {ty} {value}, ptr %x{index}");
    }

    /// To some variable.
    pub(super) fn assign(&mut self, value: String, ty: Type) {
        let index = self.pick(&self.settable());
        let value = self.converted(value, ty, self.variables[index]);
        self.set(index, value);
    }

    /// A variable that lasts for two statements. It may get its first value on both sides of a branch.
    fn temporary(&mut self) {
        let slot = self.variables.len();
        let values = [(); 2].map(|()| self.expression(I32, 0));
        if self.random.bool() {
            let condition = self.expression(I1, 1);
            let [then, otherwise, after] = self.names();
            put!(self, "br i1 {condition}, label %{then}, label %{otherwise}");
            for (arm, value) in [then, otherwise].into_iter().zip(values) {
                put!(self, "{arm}:\nstore i32 {value}, ptr %x{slot}\nbr label %{after}");
            }
            put!(self, "{after}:");
        } else {
            put!(self, "store i32 {}, ptr %x{slot}", values[0]);
        }
        self.variables.push(I32);
        (0..2).for_each(|_| self.statement());
        self.variables.pop();
        let last = value!(self, "load i32, ptr %x{slot}");
        self.assign(last, I32);
    }

    /// A block of that name, with a few statements, that goes on to `next`.
    pub(super) fn arm(&mut self, name: &str, company: Company, next: &str) {
        let outer = self.scope.clone();
        self.scope.depth += 1;
        self.scope.company = self.scope.company.min(company);
        put!(self, "{name}:");
        (0..self.pick(&[0, 1, 1, 1, 2, 3])).for_each(|_| self.statement());
        put!(self, "br label %{next}");
        self.scope = outer;
    }

    fn branch(&mut self) {
        let is_uniform = self.one_in(5);
        let condition = match self.random.u8(..4) {
            _ if is_uniform => value!(self, "icmp ugt i32 %n, {}", self.random.u8(..12)),
            0 | 1 => self.short_circuit(),
            _ => self.comparison(I1, 2),
        };
        let [then, otherwise, after] = self.names();
        let has_else = self.random.bool();
        put!(self, "br i1 {condition}, label %{then}, label %{}", if has_else { &otherwise } else { &after });
        self.scope.values.push((I1, condition));
        let company = if is_uniform { Company::Block } else { Company::Lanes };
        self.arm(&then, company, &after);
        if has_else {
            self.arm(&otherwise, company, &after);
        }
        put!(self, "{after}:");
    }

    /// `a && b` or `a || b`, with the phi that front ends make for those. `a` may be what makes a division in `b` safe.
    fn short_circuit(&mut self) -> String {
        let [first, second, join] = self.names();
        let is_or = self.random.bool();
        let divisor = self.small();
        let is_guard = self.one_in(4);
        let condition = match is_guard {
            true => value!(self, "icmp {} i32 {divisor}, 0", if is_or { "eq" } else { "ne" }),
            false => self.comparison(I1, 2),
        };
        let (if_true, if_false) = if is_or { (&join, &second) } else { (&second, &join) };
        put!(self, "br label %{first}\n{first}:\nbr i1 {condition}, label %{if_true}, label %{if_false}\n{second}:");
        let outer = self.scope.clone();
        if is_guard {
            let quotient = value!(self, "udiv i32 100, {divisor}");
            self.scope.values.push((I32, quotient));
        }
        let rest = self.comparison(I1, 1);
        self.scope = outer;
        put!(self, "br label %{join}\n{join}:");
        value!(self, "phi i1 [ {is_or}, %{first} ], [ {rest}, %{second} ]")
    }

    /// Begins a switch on a few neighbouring numbers, which may lie on both sides of zero. `targets[0]` is the default.
    fn cases(&mut self, targets: &[String]) {
        let ty = self.pick(&[I32, I32, I8, I64]);
        let lowest = self.pick(&[0, 0, 3, -8, 120]);
        let any = if self.random.bool() { self.expression(ty, 1) } else { self.read(self.input(), ty) };
        let low = value!(self, "and {ty} {any}, 15");
        let value = value!(self, "add {ty} {low}, {}", ty.number(lowest));
        let range = self.random.i128(0..3)..self.random.i128(3..18);
        let step = self.pick(&[1, 1, 1, 2, 3]);
        let case = |case| format!(" {ty} {}, label %{}", ty.number(lowest + case), self.pick(targets));
        let cases: String = range.step_by(step).map(case).collect();
        put!(self, "switch {ty} {value}, label %{} [{cases} ]", targets[0]);
    }

    fn switch(&mut self) {
        let arms = self.names::<4>();
        self.cases(&arms);
        for index in 0..3 {
            let next = self.pick(&arms[index + 1..]);
            self.scope.depth += 1;
            self.arm(&arms[index], Company::Lanes, &next);
            self.scope.depth -= 1;
        }
        put!(self, "{}:", arms[3]);
    }

    /// A switch that only chooses a constant.
    fn look_up(&mut self) {
        let arms = self.names::<9>();
        let after = self.name();
        let ty = self.any_type();
        let otherwise = self.operand(ty, 1);
        self.cases(&arms);
        arms.iter().for_each(|arm| put!(self, "{arm}:\nbr label %{after}"));
        let others: String = arms[1..].iter().map(|arm| format!(", [ {}, %{arm} ]", self.constant(ty))).collect();
        put!(self, "{after}:");
        let chosen = value!(self, "phi {ty} [ {otherwise}, %{} ]{others}", arms[0]);
        self.assign(chosen, ty);
    }

    /// A cycle with two entries, which is no natural loop.
    fn tangle(&mut self) {
        let condition = self.expression(I1, 1);
        let [before, after] = self.names();
        let sides = [self.names::<4>(), self.names()];
        put!(self, "br label %{before}\n{before}:\nbr i1 {condition}, label %{}, label %{}", sides[0][0], sides[1][0]);
        for ([name, body, end, left], [other, _, other_end, other_left]) in
            [(&sides[0], &sides[1]), (&sides[1], &sides[0])]
        {
            put!(self, "{name}:");
            let rounds = value!(self, "phi i32 [ 3, %{before} ], [ %{other_left}, %{other_end} ]");
            put!(self, "br label %{body}");
            self.scope.counters.push(rounds.clone());
            self.arm(body, Company::Unknown, end);
            self.scope.counters.pop();
            put!(self, "{end}:\n%{left} = sub i32 {rounds}, 1");
            let again = value!(self, "icmp ne i32 %{left}, 0");
            put!(self, "br i1 {again}, label %{other}, label %{after}");
        }
        put!(self, "{after}:");
    }
}
