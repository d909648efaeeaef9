//! The definition of valid IR.
//!
//! 1. The entry block has the parameters of the signature, and no edge leads to it.
//! 2. Every instruction stands in one place, and none is a constant, a parameter or an alias. No operand is an alias,
//!    and a block's parameters are [`Op::Param`].
//! 3. Operands and results have the types that their operation asks for (see `typing`).
//! 4. An edge passes one value of the right type for each parameter of its target.
//! 5. A branch tests an `i1`; a switch tests an integer of at most 64 bits against distinct cases; a return gives the
//!    signature's result.
//! 6. The definition of a value dominates its uses.
//! 7. No value is an aggregate of more than [`Types::MAX_VALUE_LEAVES`] leaves.
//!
//! Blocks that the entry does not lead to are not part of the function, and no rule holds for them.

mod typing;

use cranelift_entity::EntityRef;
use warpsmith_base::{Diagnostic, Result};

use crate::{
    Block, Cfg, Context, Dominators, Exit, ExitKind, Function, Loc, Module, Op, Signature, Type, Types, Value,
};

pub fn verify(module: &Module) -> Result<()> {
    let context = &module.context;
    module.definitions().try_for_each(|(symbol, info, function)| {
        let checked = verify_function(context, &context.signatures[info.signature], function);
        checked.map_err(|error| error.or_at(context.symbols[symbol].span))
    })
}

pub fn verify_function(context: &Context, signature: &Signature, function: &Function) -> Result<()> {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut verifier = Verifier { context, signature, function, dominators: &dominators, homes: Vec::new() };
    verifier.homes.resize(function.values.len(), None);

    let params = function.params().iter().map(|&param| function.ty(param));
    if !params.eq(signature.params.iter().map(|param| param.ty)) {
        return Err(Diagnostic::new("the function's parameters are not those of its signature"));
    }
    cfg.order.iter().try_for_each(|&block| verifier.block(block))
}

struct Verifier<'a> {
    context: &'a Context,
    signature: &'a Signature,
    function: &'a Function,
    dominators: &'a Dominators,
    /// The block of each value seen so far. Dominators come first, so an operand that has none is at fault.
    homes: Vec<Option<Block>>,
}

impl Verifier<'_> {
    fn block(&mut self, block: Block) -> Result<()> {
        let data = &self.function[block];
        for &param in &data.params {
            if self.function.op(param) != Op::Param {
                return Err(self.fault(self.function[param].loc, "a block's parameter is an instruction"));
            }
            self.define(param, block)?;
        }
        for &value in &data.insts {
            let inst = &self.function[value];
            self.function.args(value).iter().try_for_each(|&arg| self.operand(arg, block, inst.loc))?;
            typing::check(self.context, self.function, value).map_err(|why| self.fault(inst.loc, why))?;
            self.define(value, block)?;
        }
        data.exit.operands().try_for_each(|value| self.operand(value, block, data.exit.loc))?;
        self.exit(&data.exit).map_err(|why| self.fault(data.exit.loc, why))
    }

    fn define(&mut self, value: Value, block: Block) -> Result<()> {
        let loc = self.function[value].loc;
        if self.homes[value.index()].replace(block).is_some() {
            return Err(self.fault(loc, "this instruction stands in two places"));
        }
        self.size(value, loc)
    }

    #[inline]
    fn size(&self, value: Value, loc: Loc) -> Result<()> {
        if self.context.types.leaf_count(self.function.ty(value)) <= Types::MAX_VALUE_LEAVES {
            return Ok(());
        }
        let why = format!("an aggregate value may have at most {} scalars", Types::MAX_VALUE_LEAVES);
        Err(self.fault(loc, why).with_help("keep it in memory, and copy it with llvm.memcpy"))
    }

    #[inline]
    fn operand(&self, value: Value, block: Block, loc: Loc) -> Result<()> {
        match self.homes[value.index()] {
            Some(home) if home == block || self.dominators.dominates(home, block) => Ok(()),
            _ if self.function.op(value).is_constant() => self.size(value, loc),
            _ => {
                let definition = self.context.span(self.function[value].loc);
                let fault = self.fault(loc, "a value is used where its definition may not have run");
                Err(fault.with_related(definition, "it is defined here"))
            }
        }
    }

    fn exit(&self, exit: &Exit) -> Result<(), String> {
        let function = self.function;
        let ty = exit.value.map_or(Type::VOID, |value| function.ty(value));
        let shown = |ty| self.context.types.display(ty);
        let (wanted, edges) = match &exit.kind {
            ExitKind::Unreachable => (Type::VOID, 0),
            ExitKind::Return => (self.signature.result.ty, 0),
            ExitKind::Jump => (Type::VOID, 1),
            ExitKind::Branch => (Type::I1, 2),
            ExitKind::Switch(cases) => {
                let mut sorted = cases.to_vec();
                sorted.sort_unstable();
                if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
                    return Err(format!("the switch has case {} twice", pair[0]));
                }
                (Type::int(ty.bits().clamp(1, 64)), cases.len() + 1)
            }
        };
        if ty != wanted {
            return Err(format!("expected a value of type {} here, found {}", shown(wanted), shown(ty)));
        }
        if exit.edges.len() != edges {
            return Err("this exit has the wrong number of edges".into());
        }
        for edge in &exit.edges {
            if edge.to == Block::ENTRY {
                return Err("nothing may branch to a function's first block".into());
            }
            let type_of = |value: &Value| function.ty(*value);
            if !edge.args.iter().map(type_of).eq(function[edge.to].params.iter().map(type_of)) {
                return Err("an edge's values do not match the parameters of its target".into());
            }
        }
        Ok(())
    }

    fn fault(&self, loc: Loc, why: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.context.span(loc), why)
    }
}
