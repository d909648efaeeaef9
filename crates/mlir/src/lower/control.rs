//! Blocks, branches, calls and structured control flow.

use smallvec::smallvec;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{self as ir, Block, Build, Edge, Exit, ExitKind, IntCond, SignatureId, mask};

use super::body::{Body, flags};
use super::constant::numbers;
use super::{Parts, Service, Side, unsupported};
use crate::{Attr, FunctionType, Op, Region, Value};

const UNKNOWN: &str = "unknown";

/// The file, the line and the function of the first `"file":7:9` or `"function"("file":7:9)` in a location.
fn place_in(location: &str) -> Option<(&str, u32, &str)> {
    let pieces: Vec<&str> = location.split('"').collect();
    (1..pieces.len() - 1).step_by(2).find_map(|at| {
        let line = pieces[at + 1].strip_prefix(':')?.split([':', ')']).next()?.parse().ok()?;
        Some((pieces[at], line, if at > 1 && pieces[at - 1] == "(" { pieces[at - 2] } else { UNKNOWN }))
    })
}

impl Body<'_, '_> {
    /// Lowers a region from the current block on. What it yields goes to `join`.
    pub fn blocks(&mut self, region: &Region, args: &[ir::Value], join: Option<Block>) -> Result<()> {
        self.bind(region.args(), args)?;
        let order = region.dominance_order();
        let mut starts = vec![self.builder.block; region.blocks.len()];
        for &(index, _) in order.iter().skip(1) {
            let values = &region.blocks[index].args;
            let (block, params) = self.block_for(values)?;
            self.bind(values, &params)?;
            starts[index] = block;
        }
        for (index, _) in order {
            self.builder.block = starts[index];
            if let Some((last, ops)) = region.blocks[index].ops.split_last() {
                ops.iter().try_for_each(|op| self.op(op))?;
                self.enter(last);
                let exit = self.terminator(last, &starts, join).map_err(|fault| fault.or_at(last.span))?;
                self.end(exit);
            }
        }
        Ok(())
    }

    /// Lowers a region of one block in place, and gives the operands of its terminator.
    pub fn inline(&mut self, region: &Region, args: &[ir::Value]) -> Result<Parts> {
        self.bind(region.args(), args)?;
        let Some((last, ops)) = region.blocks.first().and_then(|block| block.ops.split_last()) else {
            return Ok(Parts::new());
        };
        if region.blocks.len() > 1 || last.spec.is_none() || !last.successors.is_empty() {
            return Err(unsupported(last));
        }
        ops.iter().try_for_each(|op| self.op(op))?;
        Ok(self.parts(&last.operands))
    }

    fn block_for(&mut self, values: &[Value]) -> Result<(Block, Parts)> {
        let types = self.part_types(values)?;
        Ok(self.block_with(types))
    }

    pub fn block_with(&mut self, types: impl IntoIterator<Item = ir::Type>) -> (Block, Parts) {
        let block = self.builder.function.add_block();
        (block, types.into_iter().map(|ty| self.builder.function.add_param(block, ty)).collect())
    }

    fn block_like(&mut self, parts: &[ir::Value]) -> (Block, Parts) {
        self.block_with(parts.iter().map(|&part| self.builder.ty(part)).collect::<Vec<_>>())
    }

    fn end(&mut self, exit: Exit) {
        self.builder.function[self.builder.block].exit = exit;
    }

    pub fn jump(&mut self, to: Block, args: &[ir::Value]) {
        self.end(Exit::jump(Edge::new(to, args), self.builder.loc));
    }

    pub fn branch(&mut self, condition: ir::Value, then: Edge, otherwise: Edge) {
        self.end(Exit::branch(condition, then, otherwise, self.builder.loc));
    }

    fn terminator(&mut self, op: &Op, starts: &[Block], join: Option<Block>) -> Result<Exit> {
        let lists = op.successor_operands().ok_or_else(|| unsupported(op))?;
        let edges = op.successors.iter().zip(lists).map(|(&to, args)| Edge::new(starts[to], &self.parts(args)));
        let edges = edges.collect();
        let loc = self.builder.loc;
        let (kind, value) = match (&*op.name, join) {
            ("scf.yield", Some(join)) => return Ok(Exit::jump(Edge::new(join, &self.parts(&op.operands)), loc)),
            ("func.return" | "gpu.return" | "llvm.return", _) => {
                (ExitKind::Return, self.pack(&self.parts(&op.operands))?)
            }
            ("llvm.unreachable", _) => (ExitKind::Unreachable, None),
            ("cf.br" | "llvm.br", _) => (ExitKind::Jump, None),
            ("cf.cond_br" | "llvm.cond_br", _) => (ExitKind::Branch, Some(self.one(op, "condition")?)),
            ("cf.switch" | "llvm.switch", _) => {
                let value = self.one(op, "value")?;
                let count = op.successors.len() as u64 - 1;
                let ty = self.builder.ty(value);
                let cases = if count == 0 { vec![] } else { numbers(op.require("case_values", Some)?, ty, count)? };
                (ExitKind::Switch(cases.into_iter().map(|case| case as u64 & mask(ty.bits())).collect()), Some(value))
            }
            _ => return Err(unsupported(op)),
        };
        Ok(Exit { kind, value, edges, loc })
    }

    /// Runs `then` if the condition holds, and gives what it gives, or else `otherwise`.
    pub fn when(
        &mut self,
        condition: ir::Value,
        otherwise: &[ir::Value],
        then: impl FnOnce(&mut Self) -> Result<Parts>,
    ) -> Result<Parts> {
        let body = self.builder.function.add_block();
        let (join, results) = self.block_like(otherwise);
        self.branch(condition, Edge::new(body, &[]), Edge::new(join, otherwise));
        self.builder.block = body;
        let given = then(self)?;
        self.jump(join, &given);
        self.builder.block = join;
        Ok(results)
    }

    /// A loop with a counter. `body` takes the counter and the carried values, and gives their next ones.
    pub fn counted(
        &mut self,
        [low, high, step]: [ir::Value; 3],
        below: IntCond,
        inits: &[ir::Value],
        body: impl FnOnce(&mut Self, ir::Value, &[ir::Value]) -> Result<Parts>,
    ) -> Result<Parts> {
        let first = [&[low], inits].concat();
        let (header, params) = self.block_like(&first);
        let inside = self.builder.function.add_block();
        let after = self.builder.function.add_block();
        self.jump(header, &first);
        self.builder.block = header;
        let goes_on = self.builder.icmp(below, params[0], high);
        self.branch(goes_on, Edge::new(inside, &[]), Edge::new(after, &[]));
        self.builder.block = inside;
        let mut next = body(self, params[0], &params[1..])?;
        next.insert(0, self.builder.binary(ir::Op::Add, params[0], step));
        self.jump(header, &next);
        self.builder.block = after;
        Ok(Parts::from_slice(&params[1..]))
    }

    /// Loops inside each other. `body` takes all their counters.
    pub fn nest(
        &mut self,
        ranges: &[[ir::Value; 3]],
        counters: &[ir::Value],
        inits: &[ir::Value],
        body: &mut impl FnMut(&mut Self, &[ir::Value], &[ir::Value]) -> Result<Parts>,
    ) -> Result<Parts> {
        const MAX_LOOPS: usize = 64;
        match ranges {
            [] => body(self, counters, inits),
            _ if ranges.len() > MAX_LOOPS => {
                Err(Diagnostic::new(format!("this is over the limit of {MAX_LOOPS} dimensions")))
            }
            [range, inner @ ..] => self.counted(*range, IntCond::Slt, inits, |this, counter, carried| {
                this.nest(inner, &[counters, &[counter]].concat(), carried, body)
            }),
        }
    }

    pub fn control(&mut self, op: &Op) -> Result<Parts> {
        match &*op.name {
            "scf.for" => {
                let range = [self.one(op, "low")?, self.one(op, "high")?, self.one(op, "step")?];
                let below = if op.has("unsignedCmp") { IntCond::Ult } else { IntCond::Slt };
                self.counted(range, below, &self.parts(op.group("inits")), |this, counter, carried| {
                    this.inline(&op.regions[0], &[&[counter], carried].concat())
                })
            }
            "scf.if" => self.choice(op, ExitKind::Branch),
            "scf.index_switch" => {
                let cases = op.require("cases", Attr::ints)?.iter().map(|&case| case as u64);
                self.choice(op, ExitKind::Switch(cases.collect()))
            }
            "scf.while" => self.while_loop(op),
            "scf.parallel" => self.parallel(op),
            "scf.forall" => self.forall(op),
            // What a task depends on stands before it, so the order of the text is one in which the tasks can run.
            "async.execute" => self.inline(&op.regions[0], &self.parts(op.group("futures"))),
            "async.await" => Ok(self.parts(&op.operands)),
            "scf.execute_region" => {
                let (join, results) = self.block_for(&op.results)?;
                self.blocks(&op.regions[0], &[], Some(join))?;
                self.builder.block = join;
                Ok(results)
            }
            "cf.assert" => self.assertion(op),
            "func.call" => self.call(op, &op.operands, None),
            "func.call_indirect" => self.call(op, op.group("args"), Some(self.one(op, "callee")?)),
            "func.constant" => Ok(smallvec![self.address_of(self.unit.named(op, "value")?)]),
            "ub.poison" => {
                Ok(self.part_types(&op.results)?.into_iter().map(|ty| self.builder.function.poison(ty)).collect())
            }
            "builtin.unrealized_conversion_cast" => self.conversion(op),
            _ => Err(unsupported(op)),
        }
    }

    /// One of the op's regions runs, as its operand decides.
    fn choice(&mut self, op: &Op, kind: ExitKind) -> Result<Parts> {
        let value = self.singles(&op.operands)?.first().copied();
        let starts: Vec<Block> = op.regions.iter().map(|_| self.builder.function.add_block()).collect();
        let (join, results) = self.block_for(&op.results)?;
        self.end(Exit {
            kind,
            value,
            edges: starts.iter().map(|&to| Edge::new(to, &[])).collect(),
            loc: self.builder.loc,
        });
        for (region, start) in op.regions.iter().zip(starts) {
            self.builder.block = start;
            let given = self.inline(region, &[])?;
            self.jump(join, &given);
        }
        self.builder.block = join;
        Ok(results)
    }

    fn while_loop(&mut self, op: &Op) -> Result<Parts> {
        let inits = self.parts(&op.operands);
        let (header, params) = self.block_like(&inits);
        self.jump(header, &inits);
        self.builder.block = header;
        let tested = self.inline(&op.regions[0], &params)?;
        let (&goes_on, results) = tested.split_first().ok_or_else(|| op.fault("needs an `scf.condition`"))?;
        let inside = self.builder.function.add_block();
        let after = self.builder.function.add_block();
        self.branch(goes_on, Edge::new(inside, &[]), Edge::new(after, &[]));
        self.builder.block = inside;
        let next = self.inline(&op.regions[1], results)?;
        self.jump(header, &next);
        self.builder.block = after;
        Ok(Parts::from_slice(results))
    }

    /// The iterations run in order.
    fn parallel(&mut self, op: &Op) -> Result<Parts> {
        let (lows, highs, steps) = (self.list(op, "lows")?, self.list(op, "highs")?, self.list(op, "steps")?);
        let ranges: Vec<_> = (0..lows.len()).map(|axis| [lows[axis], highs[axis], steps[axis]]).collect();
        let reductions = op.body().last().map_or(&[][..], |reduce| &reduce.regions);
        self.nest(&ranges, &[], &self.list(op, "inits")?, &mut |this, counters, carried| {
            let given = this.inline(&op.regions[0], counters)?;
            let mut next = Parts::new();
            for ((region, &sum), value) in reductions.iter().zip(carried).zip(given) {
                next.extend(this.inline(region, &[sum, value])?);
            }
            Ok(next)
        })
    }

    fn assertion(&mut self, op: &Op) -> Result<Parts> {
        let failed = self.builder.not(self.one(op, "condition")?);
        self.when(failed, &[], |this| {
            let message = this.c_string(op.require("msg", Attr::bytes)?);
            if this.unit.side == Side::Host {
                this.call_external(Service::Fail.name(), &[message], ir::Type::VOID);
            } else if this.is_amd() {
                this.builder.make(ir::Op::Trap, ir::Type::VOID, &[]);
            } else {
                let place = op.location.as_deref().and_then(place_in);
                let (file, line, function) = place.unwrap_or((UNKNOWN, 0, UNKNOWN));
                let [file, function] = [file, function].map(|text| this.c_string(text.as_bytes()));
                let line = this.int32(line.into());
                let char_size = this.index(1);
                this.call_external("__assertfail", &[message, file, line, function, char_size], ir::Type::VOID);
            }
            Ok(Parts::new())
        })
    }

    /// Calls `pointer`, or else the op's `callee`.
    pub fn call(&mut self, op: &Op, args: &[Value], pointer: Option<ir::Value>) -> Result<Parts> {
        let (callee, signature) = match pointer {
            Some(pointer) => (pointer, self.signature_of_call(op, args)?),
            None => {
                let symbol = self.unit.named(op, "callee")?;
                let info =
                    self.builder.context.function(symbol).ok_or_else(|| op.fault("calls what is no function"))?;
                let signature = if op.has("arg_attrs") { self.signature_of_call(op, args)? } else { info.signature };
                (self.address_of(symbol), signature)
            }
        };
        self.part_types(args)?;
        let operands = [&[callee], &self.parts(args)[..]].concat();
        let ty = self.builder.context.signatures[signature].result.ty;
        let result = self.builder.emit(ir::Op::Call(signature), ty, &operands, flags(op));
        if op.word("TailCallKind") == Some("musttail") && self.unit.side == Side::Device {
            self.unit.tail_calls.add(self.symbol, self.builder.block, result);
        }
        let count = self.part_types(&op.results)?.len();
        self.unpack(result, count)
    }

    fn signature_of_call(&mut self, op: &Op, args: &[Value]) -> Result<SignatureId> {
        let values = self.unit.values;
        let seen = FunctionType { inputs: values.types(args), results: values.types(&op.results), variadic: false };
        let stated = op.attr("var_callee_type").and_then(|ty| ty.ty()?.function());
        self.unit.signature(self.builder.context, stated.unwrap_or(&seen), op)
    }

    /// Between types that lower alike, or between a memref or a vector of several dimensions and what the llvm
    /// dialect has for it.
    fn conversion(&mut self, op: &Op) -> Result<Parts> {
        let given = self.parts(&op.operands);
        let wanted = self.part_types(&op.results)?;
        let types = &self.builder.context.types;
        match (&given[..], &wanted[..]) {
            (&[whole], [_, _, ..])
                if types.leaves(self.builder.ty(whole)).map(|leaf| leaf.ty).eq(wanted.iter().copied()) =>
            {
                Ok((0..).zip(wanted).map(|(leaf, ty)| self.builder.make(ir::Op::Extract(leaf), ty, &[whole])).collect())
            }
            ([_, _, ..], &[whole]) => Ok(smallvec![self.builder.make(ir::Op::Build, whole, &given)]),
            (&[array], &[vector]) if vector.is_vector() && self.builder.ty(array).is_aggregate() => {
                let rows: Vec<_> =
                    types.leaves(self.builder.ty(array)).take(vector.lanes() as usize).map(|leaf| leaf.ty).collect();
                let mut lanes = Parts::new();
                for (index, ty) in (0..).zip(rows) {
                    let row = self.builder.make(ir::Op::Extract(index), ty, &[array]);
                    lanes.extend((0..ty.lanes()).map(|lane| self.builder.lane(row, lane)));
                }
                Ok(smallvec![self.builder.make(ir::Op::Build, vector, &lanes)])
            }
            (&[vector], &[array]) if array.is_aggregate() && self.builder.ty(vector).is_vector() => {
                let count = self.builder.ty(vector).lanes();
                let length = types.leaves(array).next().map_or(count, |row| row.ty.lanes());
                let rows: Parts =
                    (0..count / length).map(|row| self.lanes_of(vector, row * length..(row + 1) * length)).collect();
                Ok(smallvec![self.builder.make(ir::Op::Build, array, &rows)])
            }
            _ => Ok(given),
        }
    }
}
