//! The types of a buffer's elements, as values.

use std::any::TypeId;
use std::fmt;
use std::str::FromStr;

use warpsmith_base as base;

use crate::error::Error;

/// The type of an [untyped buffer](crate::Device::untyped)'s elements, made by parsing its name: `i8` to `i64`, `u8` to
/// `u64`, `f16`, `bf16`, `f32` or `f64`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scalar(pub(crate) base::Scalar);

impl Scalar {
    /// In bytes.
    pub fn size(self) -> usize {
        self.0.size()
    }

    /// Any type but Rust's own numbers counts as bytes.
    pub(super) fn of<T: 'static>() -> Scalar {
        macro_rules! named {
            ($($type:ty),*) => { [$((TypeId::of::<$type>(), stringify!($type))),*] };
        }
        let numbers = named![i8, i16, i32, i64, u8, u16, u32, u64, f32, f64];
        let name = numbers.into_iter().find(|(id, _)| *id == TypeId::of::<T>()).map(|(_, name)| name);
        Scalar(name.and_then(base::Scalar::from_name).unwrap_or(base::Scalar::Unsigned(1)))
    }
}

impl FromStr for Scalar {
    type Err = Error;

    fn from_str(name: &str) -> Result<Scalar, Error> {
        let scalar = base::Scalar::from_name(name).filter(|scalar| scalar.size() <= 8);
        scalar.map(Scalar).ok_or_else(|| Error::argument(format!("`{name}` is no type of an element")))
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}
