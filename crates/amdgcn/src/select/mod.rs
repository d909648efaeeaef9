//! Instruction selection: one walk over a legalised function, in the order of its [`Plan`].
//!
//! Every value is made where it stands, as a list of words. A user that can do better folds the value's own operands in,
//! and what that leaves unused is dropped afterwards.

mod address;
mod assembly;
mod atomic;
mod buffer;
mod call;
mod control;
mod convert;
mod dpp;
mod entry;
mod float;
mod frame;
mod functions;
mod integer;
mod intrinsic;
mod masks;
mod memory;
mod recipe;
mod repack;
mod spread;
mod wide;
mod words;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use warpsmith_amdgpu::isa::{Generation, Special};
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Context, EntityRef, Function, FunctionInfo, Loc, Op, SecondaryMap, SymbolId, Type, Value};

use self::control::Control;
use self::entry::Given;
pub use self::memory::scratch_spelling;
use self::repack::{masks_in, word_count};
use self::spread::Spreads;
use self::wide::pair;
pub use self::words::has_own_code;
use self::words::{Facts, Word, Words, halves_of};
use crate::code::{Inputs, Interface};
use crate::mir::{self, Bank, Class, Inst, Opcode, Regs};
use crate::plan::Plan;
use crate::{Processor, Program};

/// `inputs` are those that the function is given.
pub fn select(
    program: &Program,
    symbol: SymbolId,
    info: &FunctionInfo,
    function: &Function,
    inputs: Inputs,
) -> Result<(mir::Function, Interface)> {
    let context = &program.module.context;
    let spreads = Spreads::new(program, info, function);
    let plan = Plan::new(
        function,
        |value, operands, position| spreads.of(value, operands, position),
        |plan| spreads.prepare(plan),
    );
    let mut selector = Selector {
        program,
        processor: &program.processor,
        context,
        symbol,
        info,
        function,
        plan: &plan,
        spreads: &spreads,
        uses: function.count_uses(&plan.order),
        widened_by_sign: function
            .insts()
            .filter(|value| function.op(*value) == Op::Sext)
            .map(|value| function.args(value)[0])
            .collect(),
        flushes: info.flushes_subnormals,
        out: mir::Function { is_kernel: info.is_kernel, ..mir::Function::default() },
        insts: Vec::new(),
        loc: Loc::NONE,
        position: 0,
        homes: vec![(0, 0); function.values.len()],
        pool: Vec::with_capacity(function.values.len()),
        escaped: FxHashMap::default(),
        facts: Vec::new(),
        fields: FxHashMap::default(),
        signed_words: FxHashMap::default(),
        tuples: FxHashMap::default(),
        computed: FxHashMap::default(),
        sums: FxHashMap::default(),
        has_modifiers: false,
        control: Control::new(&plan),
        given: Given::default(),
        fault: None,
    };
    let interface = selector.receive(inputs);
    selector.check(context.symbols[symbol].span)?;
    for position in 0..plan.order.len() {
        selector.block(position)?;
    }
    selector.resolve_labels();
    Ok((selector.out, interface))
}

struct Selector<'a> {
    program: &'a Program<'a>,
    processor: &'a Processor,
    context: &'a Context,
    symbol: SymbolId,
    info: &'a FunctionInfo,
    function: &'a Function,
    plan: &'a Plan,
    spreads: &'a Spreads<'a>,
    uses: SecondaryMap<Value, u32>,
    widened_by_sign: FxHashSet<Value>,
    /// Whether subnormal `f32` values are flushed.
    flushes: bool,

    out: mir::Function,
    /// Those of the block at hand.
    insts: Vec<Inst>,
    loc: Loc,
    position: usize,

    /// The start and the length of each value's words in `pool`.
    homes: Vec<(u32, u32)>,
    pool: Vec<Word>,
    /// Vector registers for what lanes take with them out of a loop.
    escaped: FxHashMap<Value, Words>,
    /// For each word of each virtual register.
    facts: Vec<Facts>,
    /// The words that are a field of another: which, from what bit, and how long.
    fields: FxHashMap<Word, (Regs, u8, u8)>,
    /// The words that are an extension by sign, and of how many bits.
    signed_words: FxHashMap<Word, u8>,

    // What the block at hand has made, so that it is made once.
    tuples: FxHashMap<(bool, Words), Regs>,
    computed: FxHashMap<(Op, Word, Word), Word>,
    sums: FxHashMap<(Op, Words, Words), Words>,

    /// Whether the instruction in the making will get a modifier.
    has_modifiers: bool,
    control: Control,
    given: Given,
    /// The first thing that cannot be done. Selection goes on to the end of the instruction, so that its many small
    /// steps need not all return a `Result`.
    fault: Option<Diagnostic>,
}

impl<'a> Selector<'a> {
    fn block(&mut self, position: usize) -> Result<()> {
        let data = &self.function[self.plan.order[position]];
        self.position = position;
        self.loc = data.insts.first().map_or(data.exit.loc, |first| self.function[*first].loc);
        self.enter();
        for &value in &data.insts {
            self.loc = self.function[value].loc;
            let words = self.instruction(value);
            self.define(value, &words);
            if self.fault.is_some() {
                return self.check(self.context.span(self.loc));
            }
        }
        self.loc = data.exit.loc;
        self.leave();
        self.check(self.context.span(self.loc))
    }

    fn instruction(&mut self, value: Value) -> Words {
        use Op::*;
        let inst = &self.function[value];
        let ty = inst.ty;
        let args = self.function.args(value);
        if self.program.has_dpp
            && let Some(word) = self.across_lanes(value)
        {
            return smallvec![word];
        }
        match inst.op {
            PtrToInt | IntToPtr => self.words(args[0]),
            Freeze => self
                .words(args[0])
                .into_iter()
                .map(|word| if word == Word::Undefined { words::ZERO } else { word })
                .collect(),
            Bitcast => {
                let words = self.words(args[0]);
                let dense = self.densely(words, self.function.ty(args[0]));
                self.by_lanes(dense, ty)
            }
            Build => self.build(ty, args),
            Extract(index) => self.extract(args[0], index, ty),
            Select => self.select(ty, args[0], args[1], args[2]),
            Trunc | Zext | Sext => self.resize(inst.op, args[0], ty),
            SpaceCast => self.space_cast(args[0], ty),
            FloatCast => self.float_cast(args[0], ty),
            FloatToSigned | FloatToSignedSat => self.float_to_integer(args[0], ty, true),
            FloatToUnsigned | FloatToUnsignedSat => self.float_to_integer(args[0], ty, false),
            SignedToFloat | UnsignedToFloat => self.integer_to_float(args[0], ty, inst.op == SignedToFloat, inst.flags),
            Icmp(_) | Fcmp(_) => self.comparison(value, false).into_iter().collect(),

            Alloca(align) => {
                let address = self.alloca(args[0], align);
                self.on_stack(address, ty)
            }
            StackSave => smallvec![self.stack_pointer()],
            StackRestore => self.restore_stack(args[0]),
            VarArgs => self.on_stack(self.given.variadic, ty),
            Load(access) => self.load(value, access),
            Store(access) => self.store(value, access),
            Atomic(..) | CompareExchange(_) => self.atomic(value),
            Fence(ordering, scope) => self.fence(ordering, scope),
            Trap | DebugTrap => {
                self.emit("s_trap", Class::Ordered, &[], &[mir::Operand::Int(if inst.op == Trap { 2 } else { 3 })]);
                Words::new()
            }
            Call(signature) => self.call(value, signature),
            Intrinsic(id, _) => self.intrinsic(value, id),
            Asm(id, _) => self.inline_assembly(value, id),

            _ if args.is_empty() || !inst.op.is_lanewise() => self.unsupported(value),
            _ if self.function.ty(args[0]).is_float() => self.float(value, inst.op, args),
            _ if ty.is_vector() => self.packed_integer(inst.op, args),
            And | Or | Xor if ty == Type::I1 => smallvec![self.logic_on_masks(inst.op, args[0], args[1])],
            op => match (if op == PtrAdd { Add } else { op }, ty.bits()) {
                (op, ..=32) => smallvec![self.integer(value, op, args)],
                (op, ..=64) => self.wide_integer(value, op, args).into(),
                (op, _) => {
                    let [a, b] = [args[0], args[1]].map(|arg| self.words(arg));
                    self.add_words(op, &a, &b)
                }
            },
        }
    }

    fn define(&mut self, value: Value, words: &[Word]) {
        self.homes[value.index()] = (self.pool.len() as u32, words.len() as u32);
        self.pool.extend_from_slice(words);
        if self.plan.escapes[value] {
            let are_masks = masks_in(&self.context.types, self.function.ty(value));
            let kept = words.iter().zip(are_masks).map(|(&word, is_mask)| match word {
                Word::Reg(_) if is_mask => self.bit_of(word),
                Word::Reg(_) if self.is_scalar(word) => {
                    let copy = self.consumable(&[word]);
                    self.with_width(Word::Reg(copy), self.width(word))
                }
                _ => word,
            });
            let kept = kept.collect();
            self.escaped.insert(value, kept);
        }
    }

    fn words(&mut self, value: Value) -> Words {
        let ty = self.function.ty(value);
        match self.function.op(value) {
            Op::Const => self.constant_words(ty, self.function.bits(value).unwrap_or(0)),
            Op::Undef | Op::Poison => smallvec![Word::Undefined; word_count(&self.context.types, ty)],
            Op::Symbol(symbol) => self.address_of(symbol, ty),
            _ if self.plan.has_escaped(value, self.position) => {
                let words = self.escaped[&value].clone();
                self.with_masks(words, ty)
            }
            _ => {
                let (start, count) = self.homes[value.index()];
                Words::from_slice(&self.pool[start as usize..][..count as usize])
            }
        }
    }

    fn word(&mut self, value: Value) -> Word {
        self.words(value)[0]
    }

    fn pair(&mut self, value: Value) -> [Word; 2] {
        pair(&self.words(value))
    }

    /// Makes masks of those words of a value that stand for one.
    fn with_masks(&mut self, words: Words, ty: Type) -> Words {
        let are_masks = masks_in(&self.context.types, ty);
        words
            .into_iter()
            .zip(are_masks)
            .map(|(word, is_mask)| if is_mask { self.mask_of(word) } else { word })
            .collect()
    }

    /// The reverse of `with_masks`.
    fn without_masks(&mut self, words: Words, ty: Type) -> Words {
        let are_masks = masks_in(&self.context.types, ty);
        words.into_iter().zip(are_masks).map(|(word, is_mask)| if is_mask { self.bit_of(word) } else { word }).collect()
    }

    fn address_of(&mut self, symbol: SymbolId, ty: Type) -> Words {
        if let Some(offset) = self.program.lds.offset(self.symbol, symbol) {
            let aperture = (ty.bits() == 64).then(|| self.aperture_base(Special::SharedBase));
            return std::iter::once(Word::Const(offset)).chain(aperture).collect();
        }
        let key = (Op::Symbol(symbol), Words::new(), Words::new());
        let mut words = self.sums.get(&key).cloned().unwrap_or_else(|| {
            let address = self.fresh_tuple(Bank::Scalar, 2);
            self.push(Opcode::Address(symbol, 0), Class::Salu, &[address.into()], &[]);
            halves_of(address).into()
        });
        self.sums.insert(key, words.clone());
        words.truncate(ty.bits() as usize / 32);
        words
    }

    /// What a value is computed from, if that is still at hand.
    fn definition(&self, value: Value) -> Option<(Op, &'a [Value])> {
        (!self.plan.has_escaped(value, self.position)).then(|| (self.function.op(value), self.function.args(value)))
    }

    fn operands_of<const COUNT: usize>(&self, value: Value, op: Op) -> Option<[Value; COUNT]> {
        self.definition(value).filter(|(found, _)| *found == op)?.1.try_into().ok()
    }

    /// Whether doing its work in its user saves doing it where it stands.
    fn is_foldable(&self, value: Value) -> bool {
        self.uses[value] == 1 && self.plan.home[value] as usize == self.position
    }

    fn is_gfx9(&self) -> bool {
        self.processor.generation() == Generation::Gfx9
    }

    fn fail(&mut self, why: impl Into<String>) {
        self.fault.get_or_insert_with(|| Diagnostic::new(why));
    }

    /// Fails, and gives words to go on with.
    fn refuse(&mut self, value: Value, why: impl Into<String>) -> Words {
        self.fail(why);
        smallvec![Word::Undefined; word_count(&self.context.types, self.function.ty(value))]
    }

    fn unsupported(&mut self, value: Value) -> Words {
        let ty = self.context.types.display(self.function.ty(value));
        self.refuse(
            value,
            format!(
                "{} has nothing for the operation {:?} on `{ty}`",
                self.processor.target.processor,
                self.function.op(value)
            ),
        )
    }

    fn check(&mut self, span: warpsmith_base::Span) -> Result<()> {
        self.fault.take().map_or(Ok(()), |fault| Err(fault.or_at(span)))
    }
}
