//! Pointers that a C caller passes.
//!
//! Safe code cannot make one: they come into being only as the parameters of an `unsafe extern "C"` function, or in
//! memory that those lead to. The caller promises that each is null, or valid for as much as the API says.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

/// A pointer that has to lead somewhere is null.
#[derive(Debug)]
pub struct Null;

/// Values for the library to read.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

/// Room for the library's results.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// A string that ends in a NUL.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn read(self) -> Result<T, Null> {
        self.at(0)
    }

    pub fn at(self, index: usize) -> Result<T, Null> {
        // SAFETY: the caller's promise.
        if self.is_null() { Err(Null) } else { Ok(unsafe { self.0.add(index).read_unaligned() }) }
    }

    /// An empty array may be null.
    pub fn slice(&self, length: usize) -> Result<&[T], Null> {
        match length {
            0 => Ok(&[]),
            _ if self.is_null() => Err(Null),
            // SAFETY: the caller's promise.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.0, length) }),
        }
    }

    /// For a `void *`, whose type another argument says.
    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }
}

impl In<u8> {
    pub fn text(self) -> Text {
        Text(self.0.cast())
    }
}

impl In<Text> {
    /// A list of options.
    pub fn words(self, count: usize) -> Result<Vec<String>, Null> {
        (0..count).map(|index| Ok(self.at(index)?.read()?.into_owned())).collect()
    }
}

impl<T: Copy> Out<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Lets a call fail before it makes what it could not hand over.
    pub fn required(self) -> Result<Self, Null> {
        if self.is_null() { Err(Null) } else { Ok(self) }
    }

    /// Converts its error, since this is the last step of most calls.
    pub fn write<E: From<Null>>(self, value: T) -> Result<(), E> {
        self.write_all(&[value])
    }

    pub fn write_all<E: From<Null>>(self, values: &[T]) -> Result<(), E> {
        let bytes = self.required()?.0.cast::<u8>();
        // SAFETY: the caller's promise. A copy of bytes needs no alignment.
        unsafe { bytes.copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }

    /// For a result that the caller may do without.
    pub fn offer(self, value: T) {
        let _: Result<(), Null> = self.write(value);
    }

    pub fn address(self) -> usize {
        self.0.addr()
    }

    pub fn input(self) -> In<T> {
        In(self.0)
    }

    /// The place of an element, in an array that is not null.
    pub fn element(self, index: usize) -> Out<T> {
        Out(self.0.wrapping_add(index))
    }

    /// For a `void *`, whose type another argument says.
    pub fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }
}

impl Out<u8> {
    /// Writes all of a text and a NUL, for a caller that has asked for their size.
    pub fn write_terminated<E: From<Null>>(self, text: &[u8]) -> Result<(), E> {
        self.write_all::<E>(text)?;
        self.element(text.len()).write(0)
    }

    /// Writes as much of a string as leaves room for a NUL, and gives that much's length.
    pub fn write_text(self, text: &str, capacity: usize) -> Result<usize, Null> {
        let Some(room) = capacity.checked_sub(1) else { return Ok(0) };
        let kept = &text.as_bytes()[..text.floor_char_boundary(room)];
        self.write_all(&[kept, b"\0"].concat()).map(|()| kept.len())
    }
}

impl Text {
    pub fn bytes(&self) -> Result<&[u8], Null> {
        // SAFETY: the caller's promise.
        if self.0.is_null() { Err(Null) } else { Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes()) }
    }

    pub fn read(&self) -> Result<Cow<'_, str>, Null> {
        self.bytes().map(String::from_utf8_lossy)
    }
}
