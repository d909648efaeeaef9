//! MLIR's types. Those that we never look into are kept as text.

use std::fmt::{self, Display};
use std::rc::Rc;

use crate::attribute::{Attr, Quoted, Record, Separated};

/// A size, stride or offset that is known only at run time.
pub const DYNAMIC: i64 = i64::MIN;
/// The same among the indices of an `llvm.getelementptr`, which have 32 bits.
pub const DYNAMIC_INDEX: i64 = i32::MIN as i64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Int(u32),
    Index,
    F16,
    BF16,
    F32,
    F64,
    Vector(Rc<Shaped>),
    Tensor(Rc<Shaped>),
    MemRef(Rc<MemRef>),
    Function(Rc<FunctionType>),
    Token,
    /// `!gpu.mma_matrix`, with the letter of the operand that it is.
    Matrix(Rc<Shaped>, char),
    /// `!async.value`
    Future(Rc<Type>),
    /// One of the nvgpu dialect's, with its parameters in order of name.
    Record(Rc<Record>),
    Pointer(u32),
    Array(u64, Rc<Type>),
    Struct(Rc<Struct>),
    LlvmFunction(Rc<FunctionType>),
    Void,
    Opaque(Rc<str>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Shaped {
    pub shape: Vec<i64>,
    pub element: Type,
}

#[derive(Debug, PartialEq, Eq)]
pub struct MemRef {
    /// `None` if it has no rank.
    pub shape: Option<Vec<i64>>,
    pub element: Type,
    pub layout: Layout,
    pub space: Option<Attr>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Layout {
    RowMajor,
    Strided { strides: Vec<i64>, offset: i64 },
    Map(Attr),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct FunctionType {
    pub inputs: Vec<Type>,
    pub results: Vec<Type>,
    pub variadic: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Struct {
    pub name: Option<Vec<u8>>,
    pub packed: bool,
    pub fields: Vec<Type>,
}

impl Type {
    pub fn vector(lanes: i64, element: Type) -> Type {
        Type::shaped([lanes], element)
    }

    /// A vector of any rank.
    pub fn shaped(shape: impl IntoIterator<Item = i64>, element: Type) -> Type {
        Type::Vector(Rc::new(Shaped { shape: shape.into_iter().collect(), element }))
    }

    /// That of a vector, a matrix or a memref. Any other type has no dimensions.
    pub fn shape(&self) -> &[i64] {
        match self {
            Type::Vector(shaped) | Type::Matrix(shaped, _) => &shaped.shape,
            Type::MemRef(memref) => memref.shape.as_deref().unwrap_or_default(),
            _ => &[],
        }
    }

    pub fn record(&self, name: &str) -> Option<&Record> {
        if let Type::Record(record) = self { Some(&**record).filter(|record| record.name == name) } else { None }
    }

    /// A parameter of one of the nvgpu dialect's types.
    pub fn parameter(&self, key: &str) -> Option<&Attr> {
        if let Type::Record(record) = self { record.get(key) } else { None }
    }

    pub fn structure(fields: Vec<Type>) -> Type {
        Type::Struct(Rc::new(Struct { name: None, packed: false, fields }))
    }

    /// The element of a vector, tensor, matrix, memref or future; any other type is its own.
    pub fn element(&self) -> &Type {
        match self {
            Type::Vector(shaped) | Type::Tensor(shaped) | Type::Matrix(shaped, _) => &shaped.element,
            Type::Future(value) => value,
            Type::MemRef(memref) => &memref.element,
            _ => self,
        }
    }

    /// The type of a comparison of two of these.
    pub fn as_bool(&self) -> Type {
        let of = |shaped: &Shaped| Rc::new(Shaped { shape: shaped.shape.clone(), element: Type::Int(1) });
        match self {
            Type::Vector(shaped) => Type::Vector(of(shaped)),
            Type::Tensor(shaped) => Type::Tensor(of(shaped)),
            _ => Type::Int(1),
        }
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Type::F16 | Type::BF16 | Type::F32 | Type::F64)
    }

    /// The width of an integer or a float.
    pub fn bits(&self) -> Option<u32> {
        match self {
            Type::Int(bits) => Some(*bits),
            Type::F16 | Type::BF16 => Some(16),
            Type::F32 => Some(32),
            Type::F64 => Some(64),
            _ => None,
        }
    }

    pub fn function(&self) -> Option<&FunctionType> {
        if let Type::Function(function) | Type::LlvmFunction(function) = self { Some(function) } else { None }
    }

    /// Inside a type of the llvm dialect, its own types need no prefix.
    fn nested(&self) -> impl Display {
        fmt::from_fn(move |f| self.write(f, ""))
    }

    fn write(&self, f: &mut fmt::Formatter, llvm: &str) -> fmt::Result {
        match self {
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::Index => f.write_str("index"),
            Type::F16 => f.write_str("f16"),
            Type::BF16 => f.write_str("bf16"),
            Type::F32 => f.write_str("f32"),
            Type::F64 => f.write_str("f64"),
            Type::Vector(shaped) => write!(f, "vector<{}{}>", dimensions(&shaped.shape), shaped.element),
            Type::Tensor(shaped) => write!(f, "tensor<{}{}>", dimensions(&shaped.shape), shaped.element),
            Type::MemRef(memref) => memref.fmt(f),
            Type::Function(function) => {
                write!(f, "({}) -> {}", Separated(&function.inputs), Results(&function.results))
            }
            Type::Token => f.write_str("!gpu.async.token"),
            Type::Matrix(shaped, operand) => {
                write!(f, "!gpu.mma_matrix<{}{}, \"{operand}Op\">", dimensions(&shaped.shape), shaped.element)
            }
            Type::Future(value) => write!(f, "!async.value<{value}>"),
            Type::Record(record) => record.fmt(f),
            Type::Pointer(0) => write!(f, "{llvm}ptr"),
            Type::Pointer(space) => write!(f, "{llvm}ptr<{space}>"),
            Type::Array(count, element) => write!(f, "{llvm}array<{count} x {}>", element.nested()),
            Type::Struct(structure) => {
                write!(f, "{llvm}struct<")?;
                structure.name.iter().try_for_each(|name| write!(f, "{}, ", Quoted(name)))?;
                let packed = if structure.packed { "packed " } else { "" };
                write!(f, "{packed}({})>", Separated(structure.fields.iter().map(Type::nested)))
            }
            Type::LlvmFunction(function) => {
                let result = function.results.first().unwrap_or(&Type::Void).nested();
                let inputs = Separated(function.inputs.iter().map(Type::nested));
                write!(f, "{llvm}func<{result} ({inputs}{})>", function.ellipsis())
            }
            Type::Void => write!(f, "{llvm}void"),
            Type::Opaque(text) => f.write_str(text),
        }
    }
}

impl FunctionType {
    /// What follows the fixed parameters.
    pub(crate) fn ellipsis(&self) -> &'static str {
        match (self.variadic, self.inputs.is_empty()) {
            (false, _) => "",
            (true, true) => "...",
            (true, false) => ", ...",
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.write(f, "!llvm.")
    }
}

impl Display for MemRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.shape {
            Some(shape) => write!(f, "memref<{}{}", dimensions(shape), self.element)?,
            None => write!(f, "memref<*x{}", self.element)?,
        }
        match &self.layout {
            Layout::RowMajor => {}
            Layout::Map(map) => write!(f, ", {map}")?,
            Layout::Strided { strides, offset } => {
                write!(f, ", strided<[{}]", Separated(strides.iter().map(|&stride| extent(stride))))?;
                if *offset != 0 {
                    write!(f, ", offset: {}", extent(*offset))?;
                }
                f.write_str(">")?;
            }
        }
        self.space.iter().try_for_each(|space| write!(f, ", {}", space.short()))?;
        f.write_str(">")
    }
}

/// What follows an arrow: one type alone, or any other number in parentheses.
pub(crate) struct Results<'a>(pub &'a [Type]);

impl Display for Results<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            [only] if !matches!(only, Type::Function(_)) => only.fmt(f),
            all => write!(f, "({})", Separated(all)),
        }
    }
}

fn extent(size: i64) -> impl Display {
    fmt::from_fn(move |f| if size == DYNAMIC { f.write_str("?") } else { size.fmt(f) })
}

fn dimensions(shape: &[i64]) -> impl Display {
    fmt::from_fn(move |f| shape.iter().try_for_each(|&size| write!(f, "{}x", extent(size))))
}
