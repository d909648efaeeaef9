//! Instructions, but for calls.

use smallvec::SmallVec;
use warpsmith_base::{Diagnostic, Result, nearest};
use warpsmith_ir::{Access, Align, Block, Build, Edge, Exit, Flags, Op, Ordering, Scope, Space, Type, Value, Values};

use super::Reader;
use super::function::Current;
use super::lexer::{Kind, Token};
use crate::lower::{self, not_on_gpu};
use crate::names;

/// For suggestions only.
const OPCODES: &str = "add sub mul udiv sdiv urem srem and or xor shl lshr ashr fadd fsub fmul fdiv frem fneg icmp fcmp \
    trunc zext sext fptrunc fpext fptosi fptoui sitofp uitofp ptrtoint inttoptr bitcast addrspacecast select freeze phi \
    extractelement insertelement shufflevector extractvalue insertvalue alloca load store fence cmpxchg atomicrmw \
    getelementptr call va_arg ret br switch unreachable";

/// How the operands of a computation are written.
#[derive(Clone, Copy)]
enum Operands {
    /// Two, after the one type that they share.
    Pair,
    /// So many, each after its own type.
    Typed(usize),
}

impl Reader<'_> {
    /// Gives the instruction's value, and whether it ends the block.
    #[inline]
    pub(super) fn instruction(&mut self, current: &mut Current) -> Result<(Option<Value>, bool)> {
        let token = self.token;
        let opcode = self.word();
        self.expect_kind(Kind::Word, "an instruction")?;
        let value = match opcode {
            "load" => self.load(current)?,
            "store" => self.store(current)?,
            "getelementptr" => self.element_pointer(current)?,
            "call" | "tail" | "musttail" | "notail" => {
                self.eat_word("call");
                let call = self.call(current)?;
                if let ("musttail", Some(call)) = (opcode, call) {
                    self.tail_calls.add(current.symbol, current.body.block, call);
                }
                return Ok((call, false));
            }
            "br" | "ret" | "switch" | "unreachable" => {
                let exit = self.exit(current, opcode)?;
                current.body.end_block(exit);
                return Ok((None, true));
            }
            "phi" => self.phi(current)?,
            "alloca" => self.alloca(current)?,
            "atomicrmw" | "cmpxchg" | "fence" => self.atomic(current, opcode)?,
            "extractvalue" | "insertvalue" => self.member(current, opcode == "insertvalue")?,
            "shufflevector" => self.shuffle(current)?,
            "va_arg" => {
                let list = self.typed_value(current)?;
                self.expect(b',')?;
                let ty = self.ty()?;
                self.build(current, |builder| lower::variadic_arg(builder, list, ty))
            }
            _ => self.computation(current, token)?,
        };
        Ok((Some(value), false))
    }

    /// Flags that we make no use of are dropped, which is always safe.
    #[inline]
    pub(super) fn flags(&mut self) -> Result<Flags> {
        let mut flags = Flags::empty();
        loop {
            match (names::flag(self.word()), self.word()) {
                (Some(flag), _) => flags |= flag,
                (_, "samesign" | "nusw" | "weak" | "inalloca" | "swifterror" | "atomic") => {}
                (_, "inrange") => {
                    self.advance();
                    self.skip_group()?;
                    continue;
                }
                _ => return Ok(flags),
            }
            self.advance();
        }
    }

    /// The instructions that are an opcode, flags and a list of values.
    fn computation(&mut self, current: &mut Current, token: Token) -> Result<Value> {
        let opcode = self.text(token);
        let flags = self.flags()?;
        if let Some(op) = names::cast_op(opcode) {
            let value = self.typed_value(current)?;
            self.expect_word("to")?;
            let to = self.ty()?;
            return Ok(self.build(current, |builder| lower::cast(builder, op, value, to, flags)));
        }
        let (op, operands) = match opcode {
            "icmp" => (Op::Icmp(self.keyword(names::int_cond, "a comparison, such as `eq`")?), Operands::Pair),
            "fcmp" => (Op::Fcmp(self.keyword(names::float_cond, "a comparison, such as `oeq`")?), Operands::Pair),
            "fneg" => (Op::Fneg, Operands::Typed(1)),
            "freeze" => (Op::Freeze, Operands::Typed(1)),
            "extractelement" => (Op::ExtractLane, Operands::Typed(2)),
            "insertelement" => (Op::InsertLane, Operands::Typed(3)),
            "select" => (Op::Select, Operands::Typed(3)),
            _ => (names::binary_op(opcode).ok_or_else(|| self.unknown_instruction(token))?, Operands::Pair),
        };
        let first = self.ty()?;
        let mut args = [self.value(current, first)?; 3];
        let count = if let Operands::Typed(count) = operands { count } else { 2 };
        for arg in &mut args[1..count] {
            self.expect(b',')?;
            *arg = match operands {
                Operands::Pair => self.value(current, first)?,
                Operands::Typed(_) => self.typed_value(current)?,
            };
        }
        let ty = match op {
            Op::Icmp(_) | Op::Fcmp(_) => first.with_scalar(Type::I1),
            Op::Select => current.body.function.ty(args[1]),
            Op::ExtractLane => first.scalar(),
            _ => first,
        };
        Ok(self.build(current, |builder| builder.emit(op, ty, &args[..count], flags)))
    }

    fn unknown_instruction(&self, token: Token) -> Diagnostic {
        let opcode = self.text(token);
        let fault = match opcode {
            "invoke" | "landingpad" | "resume" | "catchswitch" | "catchpad" | "catchret" | "cleanuppad"
            | "cleanupret" => {
                not_on_gpu(&format!("exception handling (`{opcode}`)")).with_help("build with exceptions turned off")
            }
            "indirectbr" | "callbr" => not_on_gpu(&format!("a computed jump (`{opcode}`)")),
            _ => Diagnostic::new(format!("unknown instruction {}", self.shown(token)))
                .with_suggestion(nearest(opcode, OPCODES.split(' '))),
        };
        fault.or_at(self.span(token))
    }

    /// Steps past a comma, unless metadata follows it.
    #[inline]
    fn eat_operand_comma(&mut self) -> bool {
        self.at(b',') && self.peek_next().kind != Kind::Meta && self.eat(b',')
    }

    fn element_pointer(&mut self, current: &mut Current) -> Result<Value> {
        let flags = self.flags()?;
        let source = self.ty()?;
        let mut operands = Values::new();
        while self.eat_operand_comma() {
            operands.push(self.typed_value(current)?);
        }
        self.build(current, |builder| lower::element_pointer(builder, source, &operands, flags))
    }

    /// The scope and ordering, if there are any.
    #[inline]
    fn atomicity(&mut self) -> Result<(Scope, Ordering)> {
        if self.token.kind != Kind::Word || self.token.starts_line {
            return Ok((Scope::System, Ordering::NotAtomic));
        }
        let mut scope = Scope::System;
        if self.eat_word("syncscope") {
            self.expect(b'(')?;
            let span = self.span(self.token);
            let name = self.string()?;
            scope = lower::scope(self.context.target(), &name).map_err(|error| error.or_at(span))?;
            self.expect(b')')?;
        }
        let ordering = names::ordering(self.word()).inspect(|_| _ = self.advance());
        Ok((scope, ordering.unwrap_or(Ordering::NotAtomic)))
    }

    #[inline]
    fn access(&mut self, (scope, ordering): (Scope, Ordering), ty: Type) -> Result<Access> {
        let align = match self.eat_operand_comma() {
            true => self.expect_word("align").and_then(|()| self.alignment())?,
            false => lower::implied_align(&self.context.types, ty, ordering),
        };
        Ok(Access::new(align, ordering, scope))
    }

    fn load(&mut self, current: &mut Current) -> Result<Value> {
        let flags = self.flags()?;
        let ty = self.ty()?;
        self.expect(b',')?;
        let pointer = self.typed_value(current)?;
        let atomicity = self.atomicity()?;
        let access = self.access(atomicity, ty)?;
        Ok(self.build(current, |builder| builder.emit(Op::Load(access), ty, &[pointer], flags)))
    }

    fn store(&mut self, current: &mut Current) -> Result<Value> {
        let flags = self.flags()?;
        let value = self.typed_value(current)?;
        self.expect(b',')?;
        let pointer = self.typed_value(current)?;
        let atomicity = self.atomicity()?;
        let access = self.access(atomicity, current.body.function.ty(value))?;
        Ok(self.build(current, |builder| lower::store(builder, pointer, value, access, flags)))
    }

    fn atomic(&mut self, current: &mut Current, opcode: &str) -> Result<Value> {
        let flags = self.flags()?;
        let update =
            (opcode == "atomicrmw").then(|| self.keyword(names::atomic_op, "an atomic operation")).transpose()?;
        let mut args = Values::new();
        while opcode != "fence" && (args.is_empty() || self.eat(b',')) {
            args.push(self.typed_value(current)?);
        }
        let (scope, ordering) = self.atomicity()?;
        if ordering == Ordering::NotAtomic {
            return Err(self.expected("an ordering, such as `monotonic`"));
        }
        let Some(ty) = args.last().map(|&value| current.body.function.ty(value)) else {
            return Ok(self.build(current, |builder| builder.make(Op::Fence(ordering, scope), Type::VOID, &[])));
        };
        if let Some(update) = update {
            let access = self.access((scope, ordering), ty)?;
            return Ok(self.build(current, |builder| builder.emit(Op::Atomic(update, access), ty, &args, flags)));
        }
        let on_failure = self.keyword(names::ordering, "the ordering on failure")?;
        let access = self.access((scope, ordering), ty)?;
        let operands = args[..].try_into().map_err(|_| Diagnostic::new("cmpxchg takes three operands"))?;
        self.build(current, |builder| lower::compare_exchange(builder, operands, access, on_failure, flags))
    }

    fn alloca(&mut self, current: &mut Current) -> Result<Value> {
        self.flags()?;
        let ty = self.ty()?;
        let mut count = None;
        let mut align = None::<Align>;
        let mut space = Space::GENERIC;
        while self.eat_operand_comma() {
            if self.eat_word("align") {
                align = Some(self.alignment()?);
            } else if let Some(given) = self.address_space()? {
                space = given;
            } else {
                count = Some(self.typed_value(current)?);
            }
        }
        self.build(current, |builder| lower::alloca(builder, ty, count, align, space))
    }

    fn phi(&mut self, current: &mut Current) -> Result<Value> {
        self.flags()?;
        let ty = self.ty()?;
        let phi = current.body.phi(ty, current.loc)?;
        let mut more = self.at(b'[');
        while more {
            self.expect(b'[')?;
            let value = if self.token.kind == Kind::Local {
                self.local_value(current, ty)?
            } else {
                let constant = self.constant(ty)?;
                current.body.with_entry(&mut self.context, current.loc, |builder| constant.build(builder))?
            };
            self.expect(b',')?;
            let from = self.block_name(current)?;
            self.expect(b']')?;
            current.body.phi_incoming(from, value);
            more = self.eat_operand_comma();
        }
        Ok(phi)
    }

    fn member(&mut self, current: &mut Current, inserts: bool) -> Result<Value> {
        let whole = self.typed_value(current)?;
        let inserted = inserts.then(|| self.expect(b',').and_then(|()| self.typed_value(current))).transpose()?;
        let mut path = SmallVec::<[u64; 4]>::new();
        while self.eat_operand_comma() {
            path.push(self.unsigned()?);
        }
        self.build(current, |builder| lower::member(builder, whole, &path, inserted))
    }

    fn shuffle(&mut self, current: &mut Current) -> Result<Value> {
        let first = self.typed_value(current)?;
        self.expect(b',')?;
        let second = self.typed_value(current)?;
        self.expect(b',')?;
        let mask = self.typed_constant()?.shuffle_mask();
        self.build(current, |builder| lower::shuffle(builder, first, second, &mask))
    }

    fn label(&mut self, current: &mut Current) -> Result<Block> {
        self.expect_word("label")?;
        self.block_name(current)
    }

    /// `, label %name`
    fn next_edge(&mut self, current: &mut Current) -> Result<Edge> {
        self.expect(b',')?;
        Ok(Edge::new(self.label(current)?, &[]))
    }

    fn exit(&mut self, current: &mut Current, opcode: &str) -> Result<Exit> {
        let loc = current.loc;
        Ok(match opcode {
            "unreachable" => Exit::unreachable(loc),
            "ret" => match self.ty()? {
                Type::VOID => Exit::ret(None, loc),
                ty => Exit::ret(Some(self.value(current, ty)?), loc),
            },
            "br" if self.word() == "label" => Exit::jump(Edge::new(self.label(current)?, &[]), loc),
            "br" => Exit::branch(self.typed_value(current)?, self.next_edge(current)?, self.next_edge(current)?, loc),
            _ => {
                let value = self.typed_value(current)?;
                let default = self.next_edge(current)?.to;
                let mut cases = Vec::new();
                self.expect(b'[')?;
                while !self.eat(b']') {
                    cases.push((self.typed_value(current)?, self.next_edge(current)?.to));
                }
                self.build(current, |builder| lower::switch(builder, value, default, &cases))?
            }
        })
    }
}
