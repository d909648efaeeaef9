//! Arrays on the host: reading and writing them as `.npy`, and showing them.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, TypeChar};
use warpsmith::Result;
use warpsmith_base::Scalar;
use warpsmith_base::float::Format;

use super::order::{self, Order};
use crate::cli::error::refusal;
use crate::cli::files;

/// An array of up to this many elements is shown whole; of a longer one, `SHOWN_AT_EACH_END`.
const SHOWN_WHOLE: usize = 64;
const SHOWN_AT_EACH_END: usize = 8;

pub struct Array {
    /// As a `.npy` file starts. One that was read is saved with the same, so every dtype and order comes back.
    pub header: Vec<u8>,
    /// The data, after `start` other bytes.
    bytes: Vec<u8>,
    start: usize,
    /// How it is shown. What has no scalar type is shown as bytes.
    pub scalar: Scalar,
    pub shape: Vec<u64>,
    /// The file's shape and the order of the data here, if the file has the other order.
    flipped: Option<(Vec<u64>, Order)>,
}

impl Array {
    pub fn new(scalar: Scalar, shape: Vec<u64>, data: Vec<u8>) -> Array {
        let letter = match scalar {
            Scalar::Signed(_) => 'i',
            // NumPy has no bfloat16, so its bits are saved.
            Scalar::Unsigned(_) | Scalar::Float(Format::BF16) => 'u',
            Scalar::Float(_) => 'f',
        };
        let lengths: String = shape.iter().map(|length| format!("{length},")).collect();
        let fields = format!("{{'descr': '<{letter}{}', 'fortran_order': False, 'shape': ({lengths})}}", scalar.size());
        let length = (fields.len() + 13).next_multiple_of(64) - 12;
        let padded = format!("{fields}{}\n", " ".repeat(length - fields.len() - 1));
        let header = [b"\x93NUMPY\x02\x00", &(length as u32).to_le_bytes()[..], padded.as_bytes()].concat();
        Array { header, bytes: data, start: 0, scalar, shape, flipped: None }
    }

    /// `wanted` is the order in which the kernel takes the elements, if the user has said.
    pub fn read(path: &Path, wanted: Option<Order>) -> Result<Array> {
        let mut bytes = files::read_bytes(path)?;
        let name = files::name_of(path);
        let faulty = |why: &dyn fmt::Display| refusal(format!("cannot read {name} as a NumPy array: {why}"));
        let mut data = &bytes[..];
        let header = NpyHeader::from_reader(&mut data).map_err(|error| faulty(&error))?;
        let dtype = header.dtype();
        let Some(element) = dtype.num_bytes().filter(|_| is_native(&dtype)) else {
            return Err(faulty(&format!("a kernel cannot use its dtype, {}", dtype.descr())));
        };
        let size = header.shape().iter().try_fold(element as u64, |size, length| size.checked_mul(*length));
        let Some(size) = size.filter(|size| *size <= data.len() as u64) else {
            return Err(faulty(&"it ends before its last element"));
        };
        let (scalar, shape) =
            scalar_of(&dtype).map_or((Scalar::Unsigned(1), vec![size]), |it| (it, header.shape().into()));
        let start = bytes.len() - data.len();
        bytes.truncate(start + size as usize);
        let array = Array { header: bytes[..start].into(), bytes, start, scalar, shape, flipped: None };
        let stored = if header.order() == npyz::Order::C { Order::RowMajor } else { Order::ColumnMajor };
        match wanted {
            _ if size == 0 || !order::matters(header.shape()) || wanted.unwrap_or(Order::RowMajor) == stored => {
                Ok(array)
            }
            Some(wanted) => {
                let bytes = order::flipped(array.data(), header.shape(), stored);
                Ok(Array { bytes, start: 0, flipped: Some((header.shape().into(), wanted)), ..array })
            }
            None => Err(refusal(format!("{name} is in column-major (Fortran) order"))
                .with_help(format!("`row-major:{name}` passes it in C's order, as most kernels expect"))
                .with_help(format!("`column-major:{name}` passes it as it is stored"))),
        }
    }

    /// Other contents, in the order that the header states.
    pub fn as_in_file<'a>(&self, data: &'a [u8]) -> Cow<'a, [u8]> {
        self.flipped.as_ref().map_or(data.into(), |(shape, order)| order::flipped(data, shape, *order).into())
    }

    pub fn data(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// Keeps only what saving other contents needs.
    pub fn free_elements(&mut self) {
        self.bytes = Vec::new();
        self.start = 0;
    }

    /// Such as `f32[2, 3] = [0.5, 1.0, ...]`, for other contents, in the order of memory.
    pub fn abridged(&self, data: &[u8]) -> String {
        let elements = data.chunks(self.scalar.size());
        let shown = |bytes| self.scalar.show(bytes);
        let words: Vec<String> = match elements.len() {
            ..=SHOWN_WHOLE => elements.map(shown).collect(),
            count => {
                let first = elements.clone().take(SHOWN_AT_EACH_END);
                let last = elements.skip(count - SHOWN_AT_EACH_END);
                first.map(shown).chain(["...".to_owned()]).chain(last.map(shown)).collect()
            }
        };
        format!("{}{:?} = [{}]", self.scalar, self.shape, words.join(", "))
    }
}

/// Whether its bytes mean to a GPU what they mean to NumPy.
fn is_native(dtype: &DType) -> bool {
    match dtype {
        DType::Plain(plain) => plain.endianness() != Endianness::Big && plain.type_char() != TypeChar::Object,
        DType::Array(_, element) => is_native(element),
        DType::Record(fields) => fields.iter().all(|field| is_native(&field.dtype)),
    }
}

fn scalar_of(dtype: &DType) -> Option<Scalar> {
    let DType::Plain(plain) = dtype else { return None };
    let letter = match plain.type_char() {
        TypeChar::Int => 'i',
        TypeChar::Uint | TypeChar::Bool => 'u',
        TypeChar::Float => 'f',
        _ => return None,
    };
    Scalar::from_name(&format!("{letter}{}", 8 * plain.size_field())).filter(|scalar| scalar.size() <= 8)
}
