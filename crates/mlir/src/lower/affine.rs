//! The affine dialect, as plain arithmetic, loads, stores and loops.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{Build, Flags, IntCond, Op as Ir, Value};

use super::body::Body;
use super::{Parts, unsupported};
use crate::affine::{Map, Operator, Step};
use crate::{Attr, Op};

impl Body<'_, '_> {
    pub fn affine(&mut self, op: &Op, name: &str) -> Result<Parts> {
        Ok(smallvec![match name {
            "apply" | "min" => self.extreme(Ir::Smin, op, "map", "args")?,
            "max" => self.extreme(Ir::Smax, op, "map", "args")?,
            "load" | "store" => {
                let memref = self.descriptor(op, "memref")?;
                let indices = self.apply_map(op, "map", "args")?;
                if indices.len() != memref.sizes.len() {
                    return Err(op.fault("needs an index for each dimension"));
                }
                let address = self.address(&memref, &indices);
                let align = self.builder.context.types.align(memref.element);
                match self.list(op, "value")?.pop() {
                    Some(value) => self.builder.store(address, value, align, Flags::empty()),
                    None => self.builder.load(memref.element, address, align, Flags::empty()),
                }
            }
            "for" => {
                let low = self.extreme(Ir::Smax, op, "lowerBoundMap", "lows")?;
                let high = self.extreme(Ir::Smin, op, "upperBoundMap", "highs")?;
                let step = self.index(op.require("step", |step| Attr::int(step).filter(|&step| step > 0))?);
                let inits = self.parts(op.group("inits"));
                return self.counted([low, high, step], IntCond::Slt, &inits, |this, counter, carried| {
                    this.inline(&op.regions[0], &[&[counter], carried].concat())
                });
            }
            _ => return Err(unsupported(op)),
        }])
    }

    /// The least or the greatest of a map's results.
    fn extreme(&mut self, which: Ir, op: &Op, map: &str, group: &str) -> Result<Value> {
        let results = self.apply_map(op, map, group)?.into_iter();
        results.reduce(|a, b| self.builder.binary(which, a, b)).ok_or_else(|| op.fault("needs a map with a result"))
    }

    fn apply_map(&mut self, op: &Op, name: &str, group: &str) -> Result<Parts> {
        let inputs = self.list(op, group)?;
        let map = op.require(name, |map| Map::of(map).filter(|map| map.inputs == inputs.len()))?;
        // Each result leaves one value on the stack.
        let mut stack = Parts::new();
        for &step in map.results.iter().flatten() {
            let mut pop = || stack.pop().expect("a map is in postfix order");
            let value = match step {
                Step::Input(index) => inputs[index],
                Step::Number(number) => self.index(number),
                Step::Negate => self.builder.negate(pop()),
                Step::Apply(operator) => {
                    let right = pop();
                    self.affine_operation(operator, pop(), right)
                }
            };
            stack.push(value);
        }
        Ok(stack)
    }

    fn affine_operation(&mut self, operator: Operator, a: Value, b: Value) -> Value {
        let power = self.builder.function.bits(b).filter(|divisor| divisor.is_power_of_two());
        match (operator, power) {
            (Operator::Add, _) => self.builder.binary(Ir::Add, a, b),
            (Operator::Subtract, _) => self.builder.binary(Ir::Sub, a, b),
            (Operator::Multiply, _) => self.builder.binary(Ir::Mul, a, b),
            (Operator::CeilDivide, _) => self.rounded_quotient("ceildivs", a, b),
            (Operator::FloorDivide, Some(divisor)) => self.builder.binary_const(Ir::Ashr, a, divisor.ilog2().into()),
            (Operator::FloorDivide, None) => self.rounded_quotient("floordivs", a, b),
            (Operator::Modulo, Some(divisor)) => self.builder.binary_const(Ir::And, a, (divisor - 1) as i64),
            (Operator::Modulo, None) => {
                let quotient = self.rounded_quotient("floordivs", a, b);
                let multiple = self.builder.binary(Ir::Mul, quotient, b);
                self.builder.binary(Ir::Sub, a, multiple)
            }
        }
    }
}
