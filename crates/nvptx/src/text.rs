//! Writing PTX text without `core::fmt`, which would take most of the selector's time.

use warpsmith_ir::signed;

use crate::parts::{Class, Operand};

/// A piece of PTX. A tuple is its members run together.
pub trait Text {
    fn put(&self, out: &mut String);
}

/// The operands of an instruction, which get commas between them.
pub trait List {
    fn put_list(&self, out: &mut String);
}

impl Text for str {
    #[inline]
    fn put(&self, out: &mut String) {
        out.push_str(self);
    }
}

impl Text for String {
    fn put(&self, out: &mut String) {
        out.push_str(self);
    }
}

impl<T: Text + ?Sized> Text for &T {
    #[inline]
    fn put(&self, out: &mut String) {
        (**self).put(out);
    }
}

impl<T: Text> Text for Option<T> {
    fn put(&self, out: &mut String) {
        self.iter().for_each(|text| text.put(out));
    }
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Text for $ty {
            fn put(&self, out: &mut String) {
                out.push_str(itoa::Buffer::new().format(*self));
            }
        }
    )*};
}

numbers!(u32, u64, usize, i64);

impl Text for Operand {
    fn put(&self, out: &mut String) {
        match *self {
            Operand::Register(class, number) => (class.prefix(), number).put(out),
            Operand::Immediate(Class::Pred, bits) => bits.put(out),
            // The lowest number has no decimal spelling: PTX reads its digits as unsigned before negating them.
            Operand::Immediate(_, 0x8000_0000_0000_0000) => out.push_str("0x8000000000000000"),
            Operand::Immediate(class, bits) => signed(bits, class.bits()).put(out),
            Operand::Float(class, bits) => {
                out.push_str(if class == Class::B64 { "0d" } else { "0f" });
                let digits =
                    (0..class.bits() / 4).rev().map(|digit| b"0123456789ABCDEF"[(bits >> (4 * digit) & 15) as usize]);
                out.extend(digits.map(char::from));
            }
        }
    }
}

/// With commas between them.
impl Text for [Operand] {
    fn put(&self, out: &mut String) {
        for (position, operand) in self.iter().enumerate() {
            ((position > 0).then_some(", "), operand).put(out);
        }
    }
}

/// One operand as it is, and several in braces.
pub struct Vector<'a>(pub &'a [Operand]);

impl Text for Vector<'_> {
    fn put(&self, out: &mut String) {
        match self.0 {
            [only] => only.put(out),
            several => ("{", several, "}").put(out),
        }
    }
}

/// `+8`, or nothing for zero.
pub struct Offset(pub i64);

impl Text for Offset {
    fn put(&self, out: &mut String) {
        (self.0 != 0).then_some(("+", self.0)).put(out);
    }
}

impl List for () {
    fn put_list(&self, _: &mut String) {}
}

impl List for &[Operand] {
    fn put_list(&self, out: &mut String) {
        (" ", self).put(out);
    }
}

macro_rules! tuples {
    ($first:ident $($rest:ident)*) => {
        #[allow(non_snake_case)]
        impl<$first: Text, $($rest: Text),*> Text for ($first, $($rest),*) {
            #[inline]
            fn put(&self, out: &mut String) {
                let ($first, $($rest),*) = self;
                $first.put(out);
                $($rest.put(out);)*
            }
        }

        #[allow(non_snake_case)]
        impl<$first: Text, $($rest: Text),*> List for ($first, $($rest),*) {
            #[inline]
            fn put_list(&self, out: &mut String) {
                let ($first, $($rest),*) = self;
                out.push(' ');
                $first.put(out);
                $((", ", $rest).put(out);)*
            }
        }

        tuples!($($rest)*);
    };
    () => {};
}

tuples!(A B C D E F G H);
