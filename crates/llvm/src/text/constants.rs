//! Constants and constant expressions.

use warpsmith_base::{Diagnostic, Result, little_endian};
use warpsmith_ir::{Op, Shape, Type};

use super::lexer::Kind;
use super::{Reader, literals};
use crate::lower::{self, Constant, ConstantKind, not_on_gpu};
use crate::names;

impl Reader<'_> {
    pub(super) fn typed_constant(&mut self) -> Result<Constant> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    /// Whether the current keyword starts a value, and so is no attribute.
    pub(super) fn at_constant_word(&self) -> bool {
        let word = self.word();
        matches!(word, "true" | "false" | "null" | "none" | "undef" | "poison" | "zeroinitializer" | "splat" | "c")
            || matches!(word, "getelementptr" | "icmp" | "fcmp" | "select" | "extractelement" | "insertelement")
            || matches!(word, "blockaddress" | "dso_local_equivalent" | "no_cfi" | "inf" | "qnan")
            || word.get(1..3) == Some("0x")
            || names::cast_op(word).or(names::binary_op(word)).is_some()
    }

    #[inline]
    pub(super) fn constant(&mut self, ty: Type) -> Result<Constant> {
        let first = self.token;
        if first.kind == Kind::Number && ty.is_int() && ty.is_scalar() {
            let number = literals::integer(self.text(first), ty).ok_or_else(|| self.expected("an integer"))?;
            self.advance();
            return Ok(number);
        }
        let constant = self.nested(|reader| reader.other_constant(ty));
        let constant = constant.map_err(|error| error.or_at(self.span_from(first)))?;
        if constant.ty != ty || ty == Type::VOID {
            let [found, wanted] = [constant.ty, ty].map(|ty| self.context.types.display(ty));
            return Err(Diagnostic::at(
                self.span_from(first),
                format!("this constant is {found}, but {wanted} is wanted"),
            ));
        }
        Ok(constant)
    }

    fn other_constant(&mut self, ty: Type) -> Result<Constant> {
        let is_number = self.token.kind == Kind::Number || self.word().get(1..3) == Some("0x");
        let simple = match (self.token.kind, self.word()) {
            (Kind::Global, _) => Constant { ty, kind: ConstantKind::Symbol(self.symbol_use(self.token, Some(ty))?) },
            (_, "zeroinitializer" | "none") => Constant::bits(ty, 0),
            (_, "null") if ty.is_pointer() || ty == Type::I128 || self.context.types.buffer_pointer == Some(ty) => {
                Constant::bits(ty, 0)
            }
            (_, word @ ("true" | "false")) => Constant::bits(Type::I1, (word == "true").into()),
            (_, "undef") => Constant { ty, kind: ConstantKind::Undef },
            (_, "poison") => Constant { ty, kind: ConstantKind::Poison },
            (_, word) if (is_number || matches!(word, "inf" | "qnan")) && ty.is_scalar() => return self.number(ty),
            _ if is_number && self.context.types.quad == Some(ty) => return self.quad_number(ty),
            (_, "c") => return self.string_constant(),
            (_, "splat") => return self.splat(ty),
            (_, "blockaddress") => return Err(not_on_gpu("the address of a block")),
            (_, "dso_local_equivalent" | "no_cfi") => {
                self.advance();
                return self.constant(ty);
            }
            (Kind::Punct(b'[' | b'{' | b'<'), _) => return self.members(ty),
            _ if self.at_constant_word() && self.word() != "null" => return self.expression(ty),
            _ => return Err(self.expected(&format!("a value of type {}", self.context.types.display(ty)))),
        };
        self.advance();
        Ok(simple)
    }

    fn number(&mut self, ty: Type) -> Result<Constant> {
        let token = self.advance();
        let text = self.text(token);
        let mut payload = None;
        if text.ends_with("nan") && self.eat(b'(') {
            let digits = self.expect_kind(Kind::Number, "a NaN's payload")?;
            payload = u64::from_str_radix(self.text(digits).trim_start_matches("0x"), 16).ok();
            self.expect(b')')?;
        }
        let number = match ty.float_format() {
            Some(format) => literals::float(text, payload, format).map(|bits| Constant::bits(ty, bits)),
            None => literals::integer(text, ty).filter(|_| ty.is_int()),
        };
        number.ok_or_else(|| Diagnostic::new(format!("{} is not a value of type {ty}", self.shown(token))))
    }

    fn quad_number(&mut self, ty: Type) -> Result<Constant> {
        let token = self.advance();
        let words = literals::quad(self.text(token));
        let fault = || Diagnostic::new(format!("{} is not the 32 hexadecimal digits of an `fp128`", self.shown(token)));
        words.map(|words| lower::quad_constant(ty, words)).ok_or_else(fault)
    }

    fn string_constant(&mut self) -> Result<Constant> {
        self.advance();
        let token = self.expect_kind(Kind::String, "a string")?;
        let bytes = self.name(token);
        let ty = self.context.types.array(Type::I8, bytes.len() as u64)?;
        Ok(Constant { ty, kind: ConstantKind::Bytes(bytes.into()) })
    }

    fn splat(&mut self, shape: Type) -> Result<Constant> {
        self.advance();
        self.expect(b'(')?;
        let lane = self.typed_constant()?;
        self.expect(b')')?;
        if !shape.is_vector() || lane.ty != shape.scalar() {
            return Ok(lane);
        }
        let kind = match lane.kind {
            ConstantKind::Bits(_) | ConstantKind::Undef | ConstantKind::Poison => lane.kind,
            _ => ConstantKind::Members(vec![lane; shape.lanes() as usize].into()),
        };
        Ok(Constant { ty: shape, kind })
    }

    /// An array, a struct or a vector. A table of plain numbers is kept as its bytes, as it may be very long.
    fn members(&mut self, ty: Type) -> Result<Constant> {
        let (count, brackets) = match self.context.types.aggregate(ty).map(|aggregate| &aggregate.shape) {
            Some(Shape::Array { count, .. }) => (*count, "[]"),
            Some(Shape::Struct { fields, packed }) => (fields.len() as u64, if *packed { "<{}>" } else { "{}" }),
            None if ty.is_vector() => (ty.lanes().into(), "<>"),
            None => return Err(self.expected(&format!("a value of type {ty}"))),
        };
        let (open, close) = brackets.as_bytes().split_at(brackets.len() / 2);
        open.iter().try_for_each(|&bracket| self.expect(bracket))?;
        let element = self.context.types.member(ty, 0).map(|member| member.ty).filter(|_| open == b"[");
        let width =
            element.filter(|ty| ty.is_scalar() && matches!(ty.bits(), 8 | 16 | 32 | 64)).map(|ty| ty.bits() / 8);
        let mut members = Vec::new();
        let mut table = Vec::new();
        let mut found = 0;
        self.list(close[0], |reader| {
            let wanted = reader.context.types.member(ty, found).map_or(ty.scalar(), |member| member.ty);
            let first = reader.token;
            let given = reader.ty()?;
            if found == count || given != wanted {
                let whole = reader.context.types.display(ty);
                return Err(Diagnostic::at(reader.span_from(first), format!("{whole} has no such member here")));
            }
            found += 1;
            match (reader.constant(given)?, width.map(|width| width as usize)) {
                (Constant { kind: ConstantKind::Bits(bits), .. }, Some(width)) if members.is_empty() => {
                    table.extend_from_slice(&bits.to_le_bytes()[..width]);
                }
                (member, width) => {
                    let numbers = table.chunks(width.unwrap_or(1)).map(little_endian);
                    members.extend(numbers.map(|bits| Constant::bits(given, bits)).chain([member]));
                    table.clear();
                }
            }
            Ok(())
        })?;
        close[1..].iter().try_for_each(|&bracket| self.expect(bracket))?;
        if found != count {
            return Err(Diagnostic::new(format!("this constant has {found} members, but its type has {count}")));
        }
        let kind =
            if table.is_empty() { ConstantKind::Members(members.into()) } else { ConstantKind::Bytes(table.into()) };
        Ok(Constant { ty, kind })
    }

    pub(super) fn expression(&mut self, ty: Type) -> Result<Constant> {
        let opcode = self.word();
        self.advance();
        self.flags()?;
        let op = match opcode {
            "icmp" => Some(Op::Icmp(self.keyword(names::int_cond, "a comparison")?)),
            "fcmp" => Some(Op::Fcmp(self.keyword(names::float_cond, "a comparison")?)),
            "select" => Some(Op::Select),
            "extractelement" => Some(Op::ExtractLane),
            "insertelement" => Some(Op::InsertLane),
            _ => names::cast_op(opcode).or(names::binary_op(opcode)),
        };
        self.expect(b'(')?;
        let mut source = Type::VOID;
        if op.is_none() {
            source = self.ty()?;
            self.expect(b',')?;
        }
        let mut operands = Vec::new();
        let mut result = ty;
        self.list(b')', |reader| {
            reader.eat_word("inrange");
            operands.push(reader.typed_constant()?);
            if reader.eat_word("to") {
                result = reader.ty()?;
            }
            Ok(())
        })?;
        let is_cast = names::cast_op(opcode).is_some();
        let kind = match op {
            None if !operands.is_empty() => ConstantKind::Element(source, operands.into()),
            Some(op) if (1..=3).contains(&operands.len()) && is_cast == (operands.len() == 1) => {
                ConstantKind::Apply(op, operands.into())
            }
            _ => return Err(Diagnostic::new(format!("`{opcode}` has the wrong number of operands"))),
        };
        Ok(Constant { ty: result, kind })
    }
}
