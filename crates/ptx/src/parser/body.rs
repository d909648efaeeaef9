//! Function bodies: statements, instructions and operands.

use warpsmith_base::Result;

use super::Parser;
use crate::lexer::Kind;
use crate::syntax::{Function, Instruction, Linkage, Loc, Name, Operand, Statement};

impl Parser<'_> {
    /// From after the opening brace to after the closing one.
    pub(super) fn body(&mut self, files: &mut Vec<(u32, String)>) -> Result<Vec<Statement>> {
        let mut body = Vec::new();
        let outermost = self.depth;
        loop {
            if self.token.kind == Kind::Word && self.lexer.clone().next()?.text == b":" {
                body.push(self.labelled()?);
            } else if self.token.kind == Kind::Word || self.at("@") {
                body.push(Statement::Instruction(self.instruction()?));
            } else if self.eat(".loc")? {
                body.push(Statement::Loc(self.loc()?));
            } else if self.eat("{")? {
                self.enter()?;
                body.push(Statement::Open);
            } else if self.eat("}")? {
                if self.depth == outermost {
                    return Ok(body);
                }
                self.depth -= 1;
                body.push(Statement::Close);
            } else if self.eat(".pragma")? {
                self.skip_past(";")?;
            } else if self.eat(".file")? {
                files.push(self.file()?);
            } else if !self.eat(";")? {
                let linkage = self.linkage()?;
                if self.space().is_none() && linkage == Linkage::Internal {
                    return Err(self.expected("an instruction, a declaration or `}`"));
                }
                body.extend(self.variables(linkage)?.into_iter().map(Box::new).map(Statement::Declare));
            }
        }
    }

    /// A label, a named list or a prototype.
    fn labelled(&mut self) -> Result<Statement> {
        let name = self.name()?;
        let span = self.previous;
        self.expect(":")?;
        if self.eat(".branchtargets")? || self.eat(".calltargets")? {
            return Ok(Statement::Targets(name, self.closed_by(";", Self::name)?));
        }
        if !self.eat(".callprototype")? {
            return Ok(Statement::Label(name, span));
        }
        let results = self.parameters()?;
        self.name()?;
        let parameters = self.parameters()?;
        self.skip_past(";")?;
        Ok(Statement::Prototype(Box::new(Function {
            name,
            span,
            linkage: Linkage::Internal,
            is_kernel: false,
            results,
            parameters,
            directives: Vec::new(),
            body: None,
        })))
    }

    fn loc(&mut self) -> Result<Loc> {
        let loc = Loc { file: self.count()?, line: self.count()?, column: self.count()? };
        if self.eat(",")? {
            self.expect("function_name")?;
            self.advance()?;
            self.offset()?;
            self.expect(",")?;
            self.expect("inlined_at")?;
            for _file_line_and_column in 0..3 {
                self.count()?;
            }
        }
        Ok(loc)
    }

    fn instruction(&mut self) -> Result<Instruction> {
        let start = self.token.span;
        let guard = match self.eat("@")? {
            false => None,
            true if self.eat("!")? => Some(Operand::Not(self.name()?)),
            true => Some(Operand::Name(self.name()?)),
        };
        let (opcode, is_call) = self.opcode()?;
        let operands = self.closed_by(";", |parser| match is_call && parser.eat("(")? {
            true => parser.closed_by(")", Self::operand).map(Operand::List),
            false => parser.operand(),
        })?;
        Ok(Instruction { span: start.to(self.previous), guard, opcode, operands })
    }

    /// The opcode with its modifiers, which may stand apart, and whether it is a call.
    fn opcode(&mut self) -> Result<(Name, bool)> {
        if self.token.kind != Kind::Word {
            return Err(self.expected("an instruction"));
        }
        let mut text = std::borrow::Cow::from(self.advance()?.as_str());
        while self.token.kind == Kind::Directive {
            text += self.advance()?.as_str();
        }
        let is_call = text == "call" || text.starts_with("call.");
        Ok((self.intern(text), is_call))
    }

    fn operand(&mut self) -> Result<Operand> {
        let first = self.single_operand()?;
        Ok(if self.eat("|")? { Operand::Pair(Box::new([first, self.single_operand()?])) } else { first })
    }

    fn single_operand(&mut self) -> Result<Operand> {
        if self.eat("_")? {
            Ok(Operand::Sink)
        } else if self.at_name() {
            self.named_operand()
        } else if self.eat("[")? {
            let address = Operand::Address(self.closed_by("]", Self::operand)?);
            self.eat(".unified")?;
            Ok(address)
        } else if self.eat("{")? {
            self.closed_by("}", Self::operand).map(Operand::Vector)
        } else if (self.at("!") || self.at("-")) && self.lexer.clone().next()?.kind == Kind::Word {
            let operand = if self.advance()?.text == b"!" { Operand::Not } else { Operand::Negated };
            self.name().map(operand)
        } else {
            self.expression().map(Operand::Constant)
        }
    }

    fn named_operand(&mut self) -> Result<Operand> {
        let name = self.name()?;
        if self.eat("[")? {
            let index = self.integer()?;
            self.expect("]")?;
            return Ok(Operand::Element(name, index));
        }
        Ok(match self.offset()? {
            0 => Operand::Name(name),
            offset => Operand::Offset(name, offset),
        })
    }
}
