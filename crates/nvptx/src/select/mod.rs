//! Instruction selection: one walk over a legalised function, which writes PTX as it goes.
//!
//! Each value is a list of operands (see `parts`). Building, extracting and bit casts mostly just share operands, and so
//! cost nothing. That is safe because a register is written in one place, or else only on the edges into its block.
//! `coalesce` merges some of them afterwards.

mod address;
mod asm;
mod atomic;
mod call;
mod coalesce;
mod control;
mod float;
mod integer;
mod lanes;
mod memory;
mod plan;
mod repack;
mod switch;
mod table;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{AsmId, Block, Context, EntityRef, Function, FunctionInfo, Loc, Op, Type, Value, mask};
use warpsmith_ptx::Version;

use self::control::Control;
use self::memory::Frame;
use self::plan::Plan;
use crate::features::Since;
use crate::lines::Lines;
use crate::parts::{self, Class, Operand, Operands};
use crate::text::{List, Text};
use crate::{Code, Emitter};

/// Appends the function's body, from brace to brace.
pub fn body(emitter: &Emitter, info: &FunctionInfo, function: &Function, code: &mut Code) -> Result<()> {
    let plan = Plan::new(function);
    let mut selector = Selector {
        emitter,
        context: &emitter.module.context,
        info,
        function,
        plan: &plan,
        out: String::with_capacity(32 * plan.size),
        scratch: String::new(),
        asm_constants: FxHashMap::default(),
        versioned_templates: FxHashSet::default(),
        version: code.version,
        counts: [0; 5],
        homes: vec![Home::default(); function.values.len()],
        operands: Vec::with_capacity(plan.size),
        by_value: FxHashMap::default(),
        leaf_starts: FxHashMap::default(),
        control: Control::new(function),
        products: Vec::new(),
        frame: Frame::default(),
        lines: Lines::default(),
        fault: None,
    };
    selector.receive_params();
    for (position, &block) in plan.order().iter().enumerate() {
        selector.block(block, plan.order().get(position + 1).copied())?;
    }

    selector.coalesce();
    let out = &mut code.text;
    out.reserve(selector.out.len() + 256);
    out.push_str("{\n");
    for (class, count) in Class::ALL.into_iter().zip(selector.counts).filter(|&(_, count)| count > 0) {
        ("\t.reg ", class.suffix(), " ", class.prefix(), "<", count, ">;\n").put(out);
    }
    selector.frame.declare(out);
    ("\n", &selector.out, "}\n").put(out);
    code.version = selector.version;
    code.inlined = selector.lines.named;
    Ok(())
}

struct Selector<'a> {
    emitter: &'a Emitter<'a>,
    context: &'a Context,
    info: &'a FunctionInfo,
    function: &'a Function,
    plan: &'a Plan,
    out: String,
    /// A spare buffer, for filling templates.
    scratch: String,
    /// The registers in which the block at hand has given constants to inline assembly, by their width.
    asm_constants: FxHashMap<(Value, u32), Operand>,
    /// The assembly that `version` already allows for. Unrolling makes many copies of each.
    versioned_templates: FxHashSet<AsmId>,
    version: Version,
    /// The registers of each class so far.
    counts: [u32; 5],
    homes: Vec<Home>,
    operands: Vec<Operand>,
    /// The position of each parameter that is passed by value.
    by_value: FxHashMap<Value, usize>,
    /// Where the registers of each leaf start, for each aggregate that has been taken apart.
    leaf_starts: FxHashMap<Type, Vec<usize>>,
    control: Control,
    /// The inline assembly that has a `wgmma.mma_async`.
    products: Vec<Value>,
    frame: Frame,
    lines: Lines,
    /// The first thing that this target cannot do. Writing goes on to the end of the instruction, so that the many
    /// small steps of selection need not all return a `Result`.
    fault: Option<Diagnostic>,
}

/// A value's range in `Selector::operands`.
#[derive(Clone, Copy, Default)]
struct Home {
    start: u32,
    count: u32,
}

impl Selector<'_> {
    fn block(&mut self, block: Block, next: Option<Block>) -> Result<()> {
        let data = &self.function[block];
        self.enter(block);
        self.asm_constants.clear();
        for &value in data.insts.iter().filter(|&&value| self.plan.is_needed(value)) {
            let loc = self.function[value].loc;
            self.locate(loc);
            self.instruction(value, block);
            self.check(loc)?;
        }
        self.locate(data.exit.loc);
        self.leave(block, next);
        self.check(data.exit.loc)
    }

    fn instruction(&mut self, value: Value, block: Block) {
        use Op::*;
        let inst = &self.function[value];
        let args = self.function.args(value);
        match inst.op {
            Freeze | PtrToInt | IntToPtr => {
                let operands = self.parts(args[0]);
                self.define(value, &operands);
            }
            Bitcast => self.bitcast(value, args[0]),
            Build => self.build(value, args),
            Extract(index) => self.extract(value, args[0], index),
            Select => self.select(value, args),
            SpaceCast => self.space_cast(value, args[0]),
            Alloca(align) => self.alloca(value, align, block),
            StackSave | StackRestore => self.stack_pointer(value),
            Load(access) => self.load(value, access),
            Store(access) => self.store(value, access),
            Atomic(..) | CompareExchange(_) => self.atomic(value),
            Fence(ordering, scope) => self.fence(ordering, scope),
            Trap => self.emit("trap", ()),
            DebugTrap => self.emit("brkpt", ()),
            VarArgs => self.variadic_args(value),
            Call(signature) => self.call(value, signature),
            Intrinsic(id, _) => self.intrinsic(value, id),
            Asm(id, _) => self.inline_asm(value, id),
            _ if inst.ty.is_float() || self.function.ty(args[0]).is_float() => self.float(value),
            _ => self.integer(value),
        }
    }

    #[inline]
    fn emit(&mut self, opcode: impl Text, operands: impl List) {
        self.out.push('\t');
        opcode.put(&mut self.out);
        operands.put_list(&mut self.out);
        self.out.push_str(";\n");
    }

    fn locate(&mut self, loc: Loc) {
        if self.context.lines.len() > 1 {
            self.lines.locate(self.context, loc, &mut self.out);
        }
    }

    fn check(&mut self, loc: Loc) -> Result<()> {
        self.fault.take().map_or(Ok(()), |fault| Err(fault.or_at(self.context.span(loc))))
    }

    /// Takes note of a failure, and gives a stand-in to go on with.
    fn or_fault<T: Default>(&mut self, result: Result<T>) -> T {
        result.unwrap_or_else(|fault| {
            self.fault.get_or_insert(fault);
            T::default()
        })
    }

    fn refuse(&mut self, why: impl Into<String>) {
        self.or_fault(Err(Diagnostic::new(why)))
    }

    fn has(&self, since: Since) -> bool {
        self.emitter.features.has(since)
    }

    fn require(&mut self, since: Since, what: &str) {
        let needed = self.emitter.features.require(since, what).map(|version| self.version = self.version.max(version));
        self.or_fault(needed);
    }

    fn fresh(&mut self, class: Class) -> Operand {
        self.counts[class as usize] += 1;
        Operand::Register(class, self.counts[class as usize] - 1)
    }

    fn fresh_parts(&mut self, ty: Type) -> Operands {
        parts::classes(&self.context.types, ty).into_iter().map(|class| self.fresh(class)).collect()
    }

    fn define(&mut self, value: Value, operands: &[Operand]) {
        self.homes[value.index()] = Home { start: self.operands.len() as u32, count: operands.len() as u32 };
        self.operands.extend_from_slice(operands);
    }

    /// The register for a result that takes just one. A loop may have chosen it already.
    #[inline]
    fn result(&mut self, value: Value) -> Operand {
        if let Home { start, count: 1 } = self.homes[value.index()] {
            return self.operands[start as usize];
        }
        let register = self.fresh(Class::holding(self.function.ty(value).total_bits()));
        self.define(value, &[register]);
        register
    }

    fn results(&mut self, value: Value) -> Operands {
        let ty = self.function.ty(value);
        if ty.is_small_scalar() {
            return Operands::from_slice(&[self.result(value)]);
        }
        let registers = self.fresh_parts(ty);
        self.define(value, &registers);
        registers
    }

    /// The operand of a value that takes just one.
    #[inline]
    fn operand(&mut self, value: Value) -> Operand {
        self.part(value, 0)
    }

    #[inline]
    fn part(&mut self, value: Value, index: usize) -> Operand {
        match self.homes[value.index()] {
            Home { start, count: 1.. } => self.operands[start as usize + index],
            _ => self.unplaced(value)[index],
        }
    }

    #[inline]
    fn parts(&mut self, value: Value) -> Operands {
        match self.homes[value.index()] {
            Home { count: 0, .. } => self.unplaced(value),
            Home { start, count } => Operands::from_slice(&self.operands[start as usize..][..count as usize]),
        }
    }

    /// A constant, or an address that is worked out afresh at each use.
    fn unplaced(&mut self, value: Value) -> Operands {
        let ty = self.function.ty(value);
        if let Some(address) = self.named_address(value) {
            return Operands::from_slice(&[address]);
        }
        let bits = self.function.bits(value).unwrap_or(0);
        if ty.is_small_scalar() {
            return Operands::from_slice(&[Operand::Immediate(Class::holding(ty.bits()), bits)]);
        }
        let word = if parts::is_packed(ty) { bits * (mask(32) / mask(ty.bits())) } else { bits };
        let limbs = ty.bits().div_ceil(64).max(1) as usize;
        let classes = parts::classes(&self.context.types, ty).into_iter().enumerate();
        classes.map(|(at, class)| Operand::Immediate(class, if at % limbs == 0 { word } else { 0 })).collect()
    }

    /// For the places where PTX takes no immediate.
    fn in_register(&mut self, operand: Operand) -> Operand {
        if let Operand::Register(..) = operand {
            return operand;
        }
        let register = self.fresh(operand.class());
        self.copy(register, operand);
        register
    }

    fn register(&mut self, value: Value) -> Operand {
        let operand = self.operand(value);
        self.in_register(operand)
    }

    fn copy(&mut self, to: Operand, from: Operand) {
        if to != from {
            self.emit(("mov", to.class().suffix()), (to, from));
        }
    }
}
