//! Types, attributes and their aliases.

use std::rc::Rc;

use warpsmith_base::Result;

use super::Reader;
use super::cursor::fits;
use crate::attribute::{Record, parse_integer};
use crate::types::{DYNAMIC, FunctionType, Layout, MemRef, Shaped, Struct};
use crate::{Attr, Dictionary, Type};

/// Aliases of aliases can double at each step, so the text that they stand for is limited.
const MAX_ALIAS_BYTES: usize = 1 << 20;
const RECORDS: [&str; 4] = ["nvvm.target", "rocdl.target", "gpu.object", "gpu.select_object"];

const RECORD_TYPES: [&str; 4] = [
    "!nvgpu.mbarrier.group",
    "!nvgpu.tensormap.descriptor",
    "!nvgpu.warpgroup.descriptor",
    "!nvgpu.warpgroup.accumulator",
];

pub(super) struct Alias {
    value: Attr,
    bytes: usize,
    depth: u32,
}

impl<'a> Reader<'a> {
    /// `#name = attribute` or `!name = type`. Gives its text, unless it is a location.
    pub(super) fn alias_definition(&mut self) -> Result<Option<Rc<str>>> {
        let start = self.here();
        let sigil = self.peek();
        let name = self.named(if sigil == b'#' { "#" } else { "!" })?;
        self.expect("=")?;
        let is_location = self.sees("loc");
        (self.alias_bytes, self.deepest) = (0, 0);
        let value = if sigil == b'#' { self.attribute()? } else { Attr::Type(self.ty()?) };
        if self.alias_bytes > MAX_ALIAS_BYTES {
            return Err(self.fault(start, "the aliases in this one stand for more than the limit of 1 MiB of text"));
        }
        let alias = Alias { value, bytes: self.alias_bytes + self.at - start, depth: self.deepest };
        if self.aliases.insert((sigil, name), alias).is_some() {
            return Err(self.fault(start, format!("the alias `{name}` is defined twice")));
        }
        (!is_location).then(|| self.text_since(start)).transpose()
    }

    fn alias(&mut self, sigil: u8, name: &'a str, start: usize) -> Result<Attr> {
        let alias = self.aliases.get(&(sigil, name));
        let alias = alias.ok_or_else(|| self.fault(start, format!("there is no alias `{name}`")))?;
        let value = alias.value.clone();
        let depth = alias.depth;
        self.alias_bytes = self.alias_bytes.saturating_add(alias.bytes);
        self.reach_depth(self.depth + depth - 1)?;
        Ok(value)
    }

    pub(super) fn skip_location(&mut self) -> Result<()> {
        if self.eat("loc") { self.brackets("(") } else { Ok(()) }
    }

    pub(super) fn brackets(&mut self, open: &str) -> Result<()> {
        if self.sees(open) { self.skip_brackets() } else { self.expect(open) }
    }

    /// The text from `start` to the end of the `<…>` that follows at once, if one does.
    fn opaque(&mut self, start: usize) -> Result<Rc<str>> {
        if self.rest().starts_with(b"<") {
            self.skip_brackets()?;
        }
        self.text_since(start)
    }

    pub(super) fn ty(&mut self) -> Result<Type> {
        self.nested(|reader| reader.any_type(false))
    }

    /// Where only a pointer can stand, `<3>` is one.
    pub(super) fn pointer_or_type(&mut self) -> Result<Type> {
        if self.peek() == b'<' { self.llvm_type("ptr") } else { self.ty() }
    }

    /// Where only a struct can stand, `<(i32, i32)>` is one.
    pub(super) fn struct_or_type(&mut self) -> Result<Type> {
        if self.peek() == b'<' { self.llvm_type("struct") } else { self.ty() }
    }

    fn llvm_member(&mut self) -> Result<Type> {
        self.nested(|reader| reader.any_type(true))
    }

    pub(super) fn types(&mut self) -> Result<Vec<Type>> {
        let mut types = vec![self.ty()?];
        while self.eat(",") {
            types.push(self.ty()?);
        }
        Ok(types)
    }

    pub(super) fn result_types(&mut self) -> Result<Vec<Type>> {
        if self.eat("(") { self.list(")", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    pub(super) fn function_type(&mut self) -> Result<FunctionType> {
        self.expect("(")?;
        let inputs = self.list(")", Self::ty)?;
        self.expect("->")?;
        Ok(FunctionType { inputs, results: self.result_types()?, variadic: false })
    }

    fn any_type(&mut self, is_in_llvm: bool) -> Result<Type> {
        let start = self.here();
        match self.peek() {
            b'(' => return Ok(Type::Function(Rc::new(self.function_type()?))),
            b'!' => return self.dialect_type(start),
            _ => {}
        }
        let word = self.word();
        let width = |prefix: &str| word.strip_prefix(prefix).and_then(|digits| digits.parse::<u32>().ok());
        Ok(match word {
            "index" => Type::Index,
            "f16" => Type::F16,
            "bf16" => Type::BF16,
            "f32" => Type::F32,
            "f64" => Type::F64,
            "memref" => self.memref()?,
            "vector" | "tensor" => self.shaped(word, start)?,
            _ if let Some(bits) = width("i") => Type::Int(bits),
            "none" | "tf32" | "f80" | "f128" | "complex" | "tuple" => Type::Opaque(self.opaque(start)?),
            _ if width("si").or(width("ui")).is_some() || ["f4E", "f6E", "f8E"].iter().any(|f| word.starts_with(f)) => {
                Type::Opaque(word.into())
            }
            _ if is_in_llvm && !word.is_empty() => self.llvm_type(word)?,
            _ => return Err(self.fault(start, "expected a type")),
        })
    }

    fn dialect_type(&mut self, start: usize) -> Result<Type> {
        Ok(match self.named("!")? {
            "gpu.async.token" => Type::Token,
            "gpu.mma_matrix" => self.matrix()?,
            "async.value" => {
                self.expect("<")?;
                let value = self.ty()?;
                self.expect(">").map(|()| Type::Future(Rc::new(value)))?
            }
            name if let Some(name) = RECORD_TYPES.iter().find(|known| known[1..] == *name) => self.record_type(name)?,
            name if let Some(name) = name.strip_prefix("llvm.") => self.llvm_type(name)?,
            name if name.contains('.') || self.rest().starts_with(b"<") => Type::Opaque(self.opaque(start)?),
            name => self.alias(b'!', name, start)?.ty().cloned().ok_or_else(|| self.fault(start, "expected a type"))?,
        })
    }

    /// The `<…>` of one of the nvgpu dialect's types, in a form that is equal for equal types.
    pub(super) fn record_type(&mut self, name: &'static str) -> Result<Type> {
        self.expect("<")?;
        let mut fields = self.list(">", |reader| {
            let key = reader.name()?;
            reader.expect("=")?;
            let is_keyword = matches!(&*key, "swizzle" | "l2promo" | "oob" | "interleave");
            Ok((Some(key), if is_keyword { Attr::Opaque(reader.name()?) } else { reader.attribute()? }))
        })?;
        fields.retain(|(key, value)| key.as_deref() != Some("num_barriers") || value.int() != Some(1));
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Type::Record(Rc::new(Record { name, fields })))
    }

    fn matrix(&mut self) -> Result<Type> {
        let start = self.here();
        self.expect("<")?;
        let shaped = Shaped { shape: self.shape()?, element: self.ty()? };
        self.expect(",")?;
        let operand = self.string()?;
        self.expect(">")?;
        match (&shaped.shape[..], &operand[..]) {
            ([1..=256, 1..=256], &[letter @ b'A'..=b'C', b'O', b'p']) => {
                Ok(Type::Matrix(Rc::new(shaped), letter.into()))
            }
            _ => {
                Err(self.fault(start, "a matrix has two sizes of up to 256, and is an \"AOp\", a \"BOp\" or a \"COp\""))
            }
        }
    }

    fn llvm_type(&mut self, name: &str) -> Result<Type> {
        let start = self.at;
        let kept = |reader: &mut Self| {
            reader.at = start;
            Ok(Type::Opaque(format!("!llvm.{name}{}", reader.opaque(start)?).into()))
        };
        match name {
            "void" => return Ok(Type::Void),
            "ptr" if !self.sees("<") => return Ok(Type::Pointer(0)),
            "ptr" | "array" | "struct" | "func" => self.expect("<")?,
            _ => return kept(self),
        }
        let ty = match name {
            "ptr" => Type::Pointer(self.integer()?),
            "array" => {
                let start = self.here();
                let count = u64::try_from(self.extent()?).map_err(|_| self.fault(start, "expected a count"))?;
                self.expect_x()?;
                Type::Array(count, Rc::new(self.llvm_member()?))
            }
            "struct" => {
                let name = if self.peek() == b'"' { Some(self.string()?) } else { None };
                if name.is_some() && (!self.eat(",") || self.sees("opaque")) {
                    return kept(self);
                }
                let packed = self.eat("packed");
                self.expect("(")?;
                Type::Struct(Rc::new(Struct { name, packed, fields: self.list(")", Self::llvm_member)? }))
            }
            _ => {
                let results = Some(self.llvm_member()?).filter(|result| *result != Type::Void).into_iter().collect();
                self.expect("(")?;
                let inputs = self.list(")", |reader| (!reader.eat("...")).then(|| reader.llvm_member()).transpose())?;
                let variadic = inputs.contains(&None);
                let inputs = inputs.into_iter().flatten().collect();
                Type::LlvmFunction(Rc::new(FunctionType { inputs, results, variadic }))
            }
        };
        self.expect(">")?;
        Ok(ty)
    }

    fn expect_x(&mut self) -> Result<()> {
        if self.peek() != b'x' {
            return Err(self.expected("`x`"));
        }
        self.at += 1;
        Ok(())
    }

    /// A decimal number or `?`.
    fn extent(&mut self) -> Result<i64> {
        let start = self.here();
        if self.eat("?") {
            return Ok(DYNAMIC);
        }
        let digits = self.take_text(|byte| byte.is_ascii_digit() || byte == b'-');
        digits.parse().map_err(|_| self.fault(start, "expected a size"))
    }

    fn shape(&mut self) -> Result<Vec<i64>> {
        let mut shape = Vec::new();
        while matches!(self.peek(), b'0'..=b'9' | b'?') {
            shape.push(self.extent()?);
            self.expect_x()?;
        }
        Ok(shape)
    }

    /// Scalable vectors, and tensors with no rank or with an encoding, are kept as text.
    fn shaped(&mut self, kind: &str, start: usize) -> Result<Type> {
        let bracket = self.here();
        self.expect("<")?;
        let shape = self.shape()?;
        if !matches!(self.peek(), b'[' | b'*') {
            let shaped = Rc::new(Shaped { shape, element: self.ty()? });
            if !self.sees(",") {
                self.expect(">")?;
                return Ok(if kind == "vector" { Type::Vector(shaped) } else { Type::Tensor(shaped) });
            }
        }
        self.at = bracket;
        self.opaque(start).map(Type::Opaque)
    }

    fn memref(&mut self) -> Result<Type> {
        self.expect("<")?;
        let shape = if self.eat("*") { self.expect_x().map(|()| None)? } else { Some(self.shape()?) };
        let mut memref = MemRef { shape, element: self.ty()?, layout: Layout::RowMajor, space: None };
        while self.eat(",") {
            let start = self.here();
            if self.eat("strided") {
                memref.layout = self.strided()?;
            } else {
                match self.attribute()? {
                    Attr::Opaque(map) if map.starts_with("affine_map") || map.starts_with("strided") => {
                        memref.layout = Layout::Map(Attr::Opaque(map));
                    }
                    space => memref.space = Some(space).filter(|space| space.int() != Some(0)),
                }
            }
            if let Layout::Strided { strides, .. } = &memref.layout
                && memref.shape.as_ref().map(Vec::len) != Some(strides.len())
            {
                return Err(self.fault(start, "a memref has one stride for each dimension"));
            }
        }
        self.expect(">")?;
        Ok(Type::MemRef(Rc::new(memref)))
    }

    fn strided(&mut self) -> Result<Layout> {
        self.expect("<")?;
        self.expect("[")?;
        let strides = self.list("]", Self::extent)?;
        let mut offset = 0;
        if self.eat(",") {
            self.expect("offset")?;
            self.expect(":")?;
            offset = self.extent()?;
        }
        self.expect(">")?;
        Ok(Layout::Strided { strides, offset })
    }

    pub(super) fn dictionary(&mut self) -> Result<Dictionary> {
        let start = self.here();
        self.expect("{")?;
        let entries = self
            .list("}", |reader| Ok((reader.name()?, if reader.eat("=") { reader.attribute()? } else { Attr::Unit })))?;
        Dictionary::new(entries).map_err(|name| self.fault(start, format!("the attribute `{name}` is given twice")))
    }

    pub(super) fn optional_dictionary(&mut self) -> Result<Dictionary> {
        if self.sees("{") && !self.sees("{-#") { self.dictionary() } else { Ok(Dictionary::default()) }
    }

    pub(super) fn symbol(&mut self) -> Result<Rc<str>> {
        self.expect("@")?;
        self.name()
    }

    pub(super) fn attribute(&mut self) -> Result<Attr> {
        self.nested(Self::any_attribute)
    }

    fn any_attribute(&mut self) -> Result<Attr> {
        let start = self.here();
        Ok(match self.peek() {
            b'"' => Attr::String(self.string()?.into()),
            b'{' => Attr::Dictionary(Rc::new(self.dictionary()?)),
            b'[' => {
                self.at += 1;
                Attr::Array(self.list("]", Self::attribute)?.into())
            }
            b'@' => {
                let mut path = vec![self.symbol()?];
                while self.eat("::") {
                    path.push(self.symbol()?);
                }
                Attr::Symbol(path.into())
            }
            b'-' | b'0'..=b'9' => self.typed_number(start)?,
            b'#' => self.dialect_attribute(start)?,
            _ => self.keyword_attribute(start)?,
        })
    }

    fn typed_number(&mut self, start: usize) -> Result<Attr> {
        let text = self.number()?;
        let is_fraction = text.contains('.');
        let default = if is_fraction { Type::F64 } else { Type::Int(64) };
        let ty = if self.eat(":") { self.ty()? } else { default };
        let bits = match ty {
            Type::Int(bits) => bits,
            Type::Index => 64,
            _ if ty.is_float() && !is_fraction && !text.contains('x') => {
                return Err(self.fault(start, format!("a number of type {ty} needs a decimal point")));
            }
            _ => return Ok(Attr::Number(text.into(), ty)),
        };
        match parse_integer(text) {
            Some(value) if fits(value, bits) => Ok(Attr::Int(value, ty)),
            None if bits >= 128 && !is_fraction => Ok(Attr::Number(text.into(), ty)),
            _ => Err(self.fault(start, format!("{text} is no value of type {ty}"))),
        }
    }

    fn dialect_attribute(&mut self, start: usize) -> Result<Attr> {
        let name = self.named("#")?;
        if let Some(&name) = RECORDS.iter().find(|&&record| record == name) {
            let fields =
                if self.rest().starts_with(b"<") && self.eat("<") { self.list(">", Self::field)? } else { vec![] };
            return Ok(Attr::Record(Rc::new(Record { name, fields })));
        }
        if !name.contains('.') && !self.rest().starts_with(b"<") {
            return self.alias(b'#', name, start);
        }
        self.opaque(start)?;
        self.opaque_with_type(start)
    }

    fn opaque_with_type(&mut self, start: usize) -> Result<Attr> {
        if self.eat(":") {
            self.ty()?;
        }
        self.text_since(start).map(Attr::Opaque)
    }

    fn field(&mut self) -> Result<(Option<Rc<str>>, Attr)> {
        let key = Some(self.word()).filter(|key| !key.is_empty());
        if key.is_some() {
            self.expect("=")?;
        }
        let start = self.here();
        let value = if self.sees("<") { Attr::Opaque(self.opaque(start)?) } else { self.attribute()? };
        Ok((key.map(Rc::from), value))
    }

    /// The text of a `dense` attribute, after the keyword.
    pub(super) fn dense_text(&mut self) -> Result<Rc<str>> {
        let start = self.here();
        self.brackets("<")?;
        let text = self.text_since(start)?;
        Ok(text[1..text.len() - 1].trim().into())
    }

    fn keyword_attribute(&mut self, start: usize) -> Result<Attr> {
        Ok(match self.word() {
            "unit" => Attr::Unit,
            word @ ("true" | "false") => Attr::Int((word == "true").into(), Type::Int(1)),
            "dense" => {
                let text = self.dense_text()?;
                self.expect(":")?;
                Attr::Dense(text, self.ty()?)
            }
            "array" if self.rest().starts_with(b"<i32") || self.rest().starts_with(b"<i64") => {
                self.at += 2;
                let bits = self.integer()?;
                self.eat(":");
                Attr::Ints(bits, self.list(">", |reader| reader.integer_of(bits))?.into())
            }
            "loc" => {
                self.brackets("(")?;
                Attr::Opaque(self.text_since(start)?)
            }
            "distinct" => {
                self.brackets("[")?;
                self.brackets("<")?;
                Attr::Opaque(self.text_since(start)?)
            }
            "array" | "affine_map" | "affine_set" | "strided" | "sparse" | "dense_resource" => {
                self.brackets("<")?;
                self.opaque_with_type(start)?
            }
            _ => {
                self.at = start;
                Attr::Type(self.ty()?)
            }
        })
    }
}
