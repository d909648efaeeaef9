//! Reads PTX from any producer into a syntax tree.

mod body;
mod expression;
#[cfg(test)]
mod tests;
mod variable;

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result, Source, Span};

use crate::lexer::{Kind, Lexer, Token};
use crate::syntax::{Alias, Function, Linkage, Module, Name, Variable};
use crate::{Space, Version};

/// How deep scopes, brackets and expressions may nest.
const MAX_NESTING: u32 = 256;

/// Whether the text starts as a PTX module has to.
pub fn is_ptx(source: Source<'_>) -> bool {
    Lexer::new(source).next().is_ok_and(|first| matches!(first.text, b".version" | b".target"))
}

pub fn parse(source: Source<'_>) -> Result<Module> {
    let mut lexer = Lexer::new(source);
    let token = lexer.next()?;
    let mut parser = Parser { lexer, token, previous: token.span, names: FxHashMap::default(), depth: 0 };
    let mut module = parser.header()?;
    while parser.token.kind != Kind::End {
        parser.item(&mut module)?;
    }
    module.names = vec![Box::default(); parser.names.len()];
    for (text, name) in parser.names {
        module.names[name.0 as usize] = text.into();
    }
    Ok(module)
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    token: Token<'a>,
    previous: Span,
    names: FxHashMap<Cow<'a, str>, Name>,
    depth: u32,
}

impl<'a> Parser<'a> {
    fn header(&mut self) -> Result<Module> {
        self.expect(".version")?;
        let &[major @ b'1'..=b'9', b'.', minor @ b'0'..=b'9'] = self.token.text else {
            return Err(self.expected("a version, such as 8.0"));
        };
        let version_span = self.advance()?.span;
        self.expect(".target")?;
        let target_span = self.token.span;
        let target = self.separated(Self::name)?;
        Ok(Module {
            version: Version::new(major - b'0', minor - b'0'),
            target,
            version_span,
            target_span,
            address_size: if self.eat(".address_size")? { self.count()? } else { 32 },
            variables: Vec::new(),
            functions: Vec::new(),
            aliases: Vec::new(),
            files: Vec::new(),
            extents: Vec::new(),
            names: Vec::new(),
        })
    }

    fn item(&mut self, module: &mut Module) -> Result<()> {
        if self.eat(".file")? {
            module.files.push(self.file()?);
        } else if self.eat(".alias")? {
            let name = self.name()?;
            let span = self.previous;
            self.expect(",")?;
            module.aliases.push(Alias { name, target: self.name()?, span });
            self.expect(";")?;
        } else if self.eat(".section")? {
            self.skip_past("}")?;
        } else if self.eat(".pragma")? {
            self.skip_past(";")?;
        } else if self.eat(".target")? {
            module.target.splice(..0, self.separated(Self::name)?);
        } else if !self.eat(";")? {
            let start = self.token.span;
            let linkage = self.linkage()?;
            if self.at(".entry") || self.at(".func") {
                let function = self.function(linkage, &mut module.files)?;
                module.extents.push((function.span, start.to(self.previous)));
                module.functions.push(function);
            } else if self.space().is_some() {
                let variables = self.variables(linkage)?;
                if let [only] = &variables[..] {
                    module.extents.push((only.span, start.to(self.previous)));
                }
                module.variables.extend(variables);
            } else {
                return Err(self.expected("a kernel, a function or a variable"));
            }
        }
        Ok(())
    }

    /// The rest of a `.file`, whose path may come in two parts and be followed by a time and a size.
    fn file(&mut self) -> Result<(u32, String)> {
        let number = self.count()?;
        let mut path = self.string()?;
        if self.token.kind == Kind::String {
            path = std::path::Path::new(&path).join(self.string()?).display().to_string();
        }
        while self.eat(",")? {
            self.integer()?;
        }
        Ok((number, path))
    }

    fn linkage(&mut self) -> Result<Linkage> {
        let linkage = match self.token.text {
            b".visible" => Linkage::Visible,
            b".extern" => Linkage::Extern,
            b".weak" => Linkage::Weak,
            b".common" => Linkage::Common,
            _ => return Ok(Linkage::Internal),
        };
        self.advance()?;
        Ok(linkage)
    }

    fn function(&mut self, linkage: Linkage, files: &mut Vec<(u32, String)>) -> Result<Function> {
        let is_kernel = self.advance()?.text == b".entry";
        self.attributes()?;
        let results = self.parameters()?;
        let name = self.name()?;
        let span = self.previous;
        let parameters = self.parameters()?;
        let mut directives = Vec::new();
        while self.at_function_directive() {
            let directive = self.advance()?.as_str();
            if directive == ".pragma" {
                self.skip_past(";")?;
            } else {
                let values = if self.token.kind == Kind::Number { self.separated(Self::count)? } else { Vec::new() };
                directives.push((self.intern(&directive[1..]), values));
            }
        }
        let body = if self.eat("{")? {
            Some(self.body(files)?)
        } else {
            self.expect(";")?;
            None
        };
        Ok(Function { name, span, linkage, is_kernel, results, parameters, directives, body })
    }

    fn at_function_directive(&self) -> bool {
        const DIRECTIVES: &str = ".maxnreg .maxntid .reqntid .minnctapersm .maxnctapersm .noreturn .pragma \
            .abi_preserve .abi_preserve_control .explicitcluster .reqnctapercluster .maxclusterrank .blocksareclusters";
        DIRECTIVES.split(' ').any(|directive| self.at(directive))
    }

    fn parameters(&mut self) -> Result<Vec<Variable>> {
        if self.eat("(")? { self.closed_by(")", Self::parameter) } else { Ok(Vec::new()) }
    }

    // Tokens

    fn advance(&mut self) -> Result<Token<'a>> {
        self.previous = self.token.span;
        Ok(std::mem::replace(&mut self.token, self.lexer.next()?))
    }

    fn at(&self, text: &str) -> bool {
        self.token.text == text.as_bytes()
    }

    fn eat(&mut self, text: &str) -> Result<bool> {
        let found = self.at(text);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text)? { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let found = match self.token.kind {
            Kind::End => "the end of the file".to_owned(),
            Kind::String => "a string".to_owned(),
            _ => format!("`{:.80}`", self.token.as_str()),
        };
        Diagnostic::at(self.token.span, format!("expected {what}, found {found}"))
    }

    fn skip_past(&mut self, end: &str) -> Result<()> {
        while !self.at(end) && self.token.kind != Kind::End {
            self.advance()?;
        }
        self.expect(end)
    }

    /// One or more, with commas between.
    fn separated<T>(&mut self, mut one: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut all = vec![one(self)?];
        while self.eat(",")? {
            all.push(one(self)?);
        }
        Ok(all)
    }

    /// Any number, with commas between, and then `end`.
    fn closed_by<T>(&mut self, end: &str, one: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let all = if self.at(end) { Vec::new() } else { self.nested(|parser| parser.separated(one))? };
        self.expect(end)?;
        Ok(all)
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.enter()?;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(Diagnostic::at(self.previous, format!("nested too deeply: the limit is {MAX_NESTING} levels")));
        }
        Ok(())
    }

    fn intern(&mut self, text: impl Into<Cow<'a, str>>) -> Name {
        let fresh = Name(self.names.len() as u32);
        *self.names.entry(text.into()).or_insert(fresh)
    }

    fn name(&mut self) -> Result<Name> {
        if self.token.kind != Kind::Word {
            return Err(self.expected("a name"));
        }
        let text = self.advance()?.as_str();
        Ok(self.intern(text))
    }

    fn string(&mut self) -> Result<String> {
        let [b'"', inside @ .., b'"'] = self.token.text else { return Err(self.expected("a string")) };
        self.advance()?;
        Ok(String::from_utf8_lossy(&unescaped(inside)).into_owned())
    }

    /// The state space that the next token names.
    fn space(&self) -> Option<Space> {
        Space::from_name(self.token.as_str().strip_prefix('.')?)
    }
}

/// Undoes the escapes that producers write in paths: three octal digits, or a backslash before the byte itself.
fn unescaped(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match text {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return bytes,
        };
        bytes.push(byte);
        text = rest;
    }
}
