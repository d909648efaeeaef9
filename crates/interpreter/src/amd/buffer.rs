//! Accesses through a buffer's descriptor, and loads straight into LDS.

use rustc_hash::FxHashMap;
use warpsmith_amd_intrinsics::Row;
use warpsmith_amdgpu::isa::Generation;
use warpsmith_base::Result;
use warpsmith_ir::{AtomicOp, MemoryKind, Type, Types, mask};

use crate::access::update;
use crate::datum::{decode, decode_shades, encode, encode_shades};
use crate::kernel::{Caller, Failure};
use crate::memory::window_of;
use crate::{Call, Datum, Freedom, Shade, Word};

const BASE_BITS: u32 = 48;
const ADDS_LANE: u64 = 1 << 23;

pub struct Buffers {
    generation: Generation,
    /// A descriptor has room for fewer bits than the interpreter's addresses have. These are the whole of them.
    bases: FxHashMap<u64, u64>,
}

/// The address of each word of an access, unless it is out of range. Then it reads as zero, and is not written.
type Places = Vec<Option<u64>>;

/// Bytes, each with what is undefined about it.
struct Contents(Vec<u8>, Vec<Shade>);

impl Buffers {
    pub fn new(generation: Generation) -> Buffers {
        Buffers { generation, bases: FxHashMap::default() }
    }

    pub fn serve(&mut self, row: &Row, call: &Call<'_>, lane: usize, mut caller: Caller<'_>) -> Result<Datum, Failure> {
        let types = &caller.context.types;
        let arguments = &call.arguments[..];
        let is_indexed = row.name.starts_with("struct");
        match (row.handler().unwrap_or_default(), arguments) {
            ("descriptor", [base, stride, size, flags]) => {
                self.bases.insert(base.bits() & mask(BASE_BITS), base.bits());
                let low = base.bits() & mask(BASE_BITS) | stride.bits() << BASE_BITS;
                let words = [low, size.bits() & mask(32) | flags.bits() << 32].map(Word::new);
                let descriptor = Datum { ty: Type::I128, words: words[..].into() }.reinterpreted(types, call.result);
                Ok(descriptor.spoiled(arguments.iter().find_map(Datum::flaw)))
            }
            ("global_to_lds", [pointer, lds, size, constant, _]) => {
                let start =
                    caller.referee.rely_on(&pointer.words, "the address")?.wrapping_add_signed(constant.signed());
                let places = (0..size.bits()).step_by(4).map(|offset| Some(start.wrapping_add(offset))).collect();
                Ok(deposit(&places, lds, [size, constant], lane, &mut caller)?)
            }
            ("buffer_to_lds", [descriptor, lds, size, rest @ .., constant, _]) => {
                let places = self.places(call, descriptor, rest, constant.bits(), size.bits(), &mut caller)?;
                Ok(deposit(&places, lds, [size, constant], lane, &mut caller)?)
            }
            _ => {
                let (data, rest) = arguments.split_at(arguments.len() - 4 - usize::from(is_indexed));
                let ty = data.first().map_or(call.result, |stored| stored.ty);
                let size = types.store_size(ty);
                let places = self.places(call, &rest[0], &rest[1..rest.len() - 1], 0, size, &mut caller)?;
                Ok(access(row, ty, data, &places, &mut caller)?)
            }
        }
    }

    /// `steps` are an index if there is one, an offset, and the scalar offset, which the check of the range leaves out.
    fn places(
        &self,
        call: &Call<'_>,
        descriptor: &Datum,
        steps: &[Datum],
        constant: u64,
        size: u64,
        caller: &mut Caller<'_>,
    ) -> Result<Places, Failure> {
        let descriptor = descriptor.clone().reinterpreted(&caller.context.types, Type::I128);
        let low = caller.referee.rely_on(&descriptor.words, "the buffer's descriptor")?;
        let records = descriptor.words[1].bits & mask(32);
        let flags = descriptor.words[1].bits >> 32;
        if low >> 62 != 0 || flags & ADDS_LANE != 0 {
            let why = "its descriptor swizzles, or adds the number of the lane";
            return Err(Failure::unsupported(call.refusal().with_note(why)));
        }
        let mut numbers = steps.iter().rev().map(|step| caller.referee.rely_on(&step.words, "the offset"));
        let mut next = || numbers.next().unwrap_or(Ok(0));
        let [scalar_offset, offset, index] = [next()?, next()?, next()?];
        let scale = if self.generation >= Generation::Gfx12 { [1, 4, 8, 32][flags as usize >> 18 & 3] } else { 1 };
        let stride = (low >> BASE_BITS) * scale;
        let base = low & mask(BASE_BITS);
        let start = self.bases.get(&base).unwrap_or(&base) + scalar_offset + index * stride;
        let is_in_range = |end: u64| match (self.generation, flags >> 28 & 3) {
            // With no format, a descriptor is bound to nothing.
            (Generation::Gfx9, _) if flags >> 15 & 0xf == 0 => false,
            (Generation::Gfx9, _) if steps.len() > 2 && stride != 0 => index < records,
            (Generation::Gfx9, _) => end <= records,
            _ if flags >> 12 & 0x7f == 0 => false,
            (_, 0) => index < records && end <= stride,
            (_, 1) => index < records,
            (_, 2) => records != 0,
            _ => end <= records,
        };
        let offsets = (0..size).step_by(4).map(|word| (offset + constant + word) & mask(32));
        Ok(offsets.map(|offset| is_in_range(offset + size.min(4)).then_some(start + offset)).collect())
    }
}

fn load(places: &Places, size: usize, caller: &Caller<'_>) -> Result<Contents> {
    let mut contents = Contents(vec![0; size], vec![Shade::CLEAR; size]);
    for ((bytes, shades), place) in contents.0.chunks_mut(4).zip(contents.1.chunks_mut(4)).zip(places) {
        if let Some(address) = *place {
            let found = caller.memory.load(address, bytes.len())?;
            bytes.copy_from_slice(found.0);
            shades[..found.1.len()].copy_from_slice(found.1);
        }
    }
    Ok(contents)
}

fn store(places: &Places, Contents(bytes, mut shades): Contents, caller: &mut Caller<'_>) -> Result<()> {
    shades.resize(bytes.len(), Shade::CLEAR);
    for ((bytes, shades), place) in bytes.chunks(4).zip(shades.chunks(4)).zip(places) {
        if let Some(address) = *place {
            caller.referee.note_store(address, bytes.len() as u64);
            caller.memory.store(address, bytes, shades)?;
        }
    }
    Ok(())
}

fn contents_of(types: &Types, ty: Type, words: &[Word]) -> Contents {
    let mut bytes = vec![0; types.store_size(ty) as usize];
    encode(types, ty, words, &mut bytes);
    Contents(bytes, encode_shades(types, ty, words))
}

/// A load, a store, or an atomic operation. `data` is what is stored, and for a comparison then what is expected.
fn access(row: &Row, ty: Type, data: &[Datum], places: &Places, caller: &mut Caller<'_>) -> Result<Datum> {
    let types = &caller.context.types;
    if row.name.ends_with("store") {
        return store(places, contents_of(types, ty, &data[0].words), caller).map(|()| Datum::void());
    }
    let Contents(bytes, shades) = load(places, types.store_size(ty) as usize, caller)?;
    let mut old = Vec::new();
    decode(types, ty, &bytes, &mut old);
    decode_shades(types, ty, &shades, &mut old);
    if row.has("effect") {
        caller.referee.choices.met |= Freedom::ORDER;
    }
    let new = match (data, atomic_named(&row.name)) {
        ([operand], Some(op)) => Some(update(op, ty, MemoryKind::Global, [&old, &operand.words], caller.referee)?),
        ([new, expected], _) if old.iter().zip(&expected.words).all(|(a, b)| a.bits == b.bits) => {
            Some(new.words.to_vec())
        }
        _ => None,
    };
    if let Some(new) = new {
        store(places, contents_of(types, ty, &new), caller)?;
    }
    Ok(Datum { ty, words: old.into() })
}

fn atomic_named(name: &str) -> Option<AtomicOp> {
    Some(match name.rsplit('.').next()? {
        "swap" => AtomicOp::Exchange,
        "add" => AtomicOp::Add,
        "sub" => AtomicOp::Sub,
        "and" => AtomicOp::And,
        "or" => AtomicOp::Or,
        "xor" => AtomicOp::Xor,
        "smin" => AtomicOp::Smin,
        "smax" => AtomicOp::Smax,
        "umin" => AtomicOp::Umin,
        "umax" => AtomicOp::Umax,
        "inc" => AtomicOp::IncrementWrap,
        "dec" => AtomicOp::DecrementWrap,
        "fadd" => AtomicOp::Fadd,
        "fmin" => AtomicOp::MinNum,
        "fmax" => AtomicOp::MaxNum,
        _ => return None,
    })
}

/// Each lane's value follows that of the lane before. It takes a word at the least, and three take the room of four.
fn deposit(
    places: &Places,
    lds: &Datum,
    [size, constant]: [&Datum; 2],
    lane: usize,
    caller: &mut Caller<'_>,
) -> Result<Datum> {
    let mut contents = load(places, size.bits() as usize, caller)?;
    let size = size.bits().max(4);
    contents.0.resize(size as usize, 0);
    let start = caller.referee.rely_on(&lds.words, "the address")? + window_of(&caller.context.types, lds.ty);
    let start = start.wrapping_add_signed(constant.signed()) + lane as u64 * size.next_power_of_two();
    store(&(start..start + size).step_by(4).map(Some).collect(), contents, caller).map(|()| Datum::void())
}
