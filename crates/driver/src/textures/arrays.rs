//! Arrays and mipmapped arrays, which are device memory with a shape.

use warpsmith_device::texture::{Arrangement, Texels};

use super::format::Format;
use super::limits;
use crate::address::{Address, Rows};
use crate::allocations::AllocationKind;
use crate::driver::Driver;
use crate::error::{Error, Result, ensure};
use crate::ids::{ArrayId, ContextId};

const LAYERED: u32 = 0x01;
pub(super) const FOR_SURFACES: u32 = 0x02;
const CUBEMAP: u32 = 0x04;
const FOR_GATHERING: u32 = 0x08;
/// Sparse arrays, and those whose memory is mapped later.
const WITHOUT_MEMORY: u32 = 0xc0;
const ALL_FLAGS: u32 = 0x1ff;

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ArrayShape {
    /// With 0 for a dimension that it lacks. The third is the depth, or the number of layers.
    pub extent: [u64; 3],
    pub format: Format,
    pub flags: u32,
}

pub struct Array {
    pub shape: ArrayShape,
    pub(super) texels: Texels,
    pub(super) context: ContextId,
    role: Role,
}

enum Role {
    Plain,
    Mipmap {
        levels: Vec<ArrayId>,
    },
    /// Its memory is its mipmap's.
    Level,
}

impl ArrayShape {
    fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    fn is_valid(&self, is_mipmap: bool) -> bool {
        let [width, height, depth] = self.extent;
        let fits = |limit: limits::Extent| self.extent.iter().zip(limit).all(|(length, most)| *length <= most.into());
        let is_plane = height > 0 && depth == 0;
        let has_shape = match (self.has(CUBEMAP), self.has(LAYERED)) {
            (true, true) => width == height && depth > 0 && depth.is_multiple_of(6) && fits(limits::CUBES),
            (true, false) => width == height && depth == 6 && fits(limits::CUBES),
            (false, true) => depth > 0 && fits(limits::LAYERS),
            _ if depth > 0 => height > 0 && (fits(limits::VOLUME) || fits(limits::DEEP_VOLUME)),
            _ if is_mipmap || self.has(FOR_GATHERING) => fits(limits::LAYERS),
            _ => fits(limits::PLANE),
        };
        width > 0 && has_shape && self.flags <= ALL_FLAGS && (is_plane || !self.has(FOR_GATHERING))
    }

    /// `texel` has the format.
    fn laid_out(&self, texel: Texels, levels: u32) -> Texels {
        let [width, height, third] = self.extent.map(|length| length.max(1) as u32);
        let [depth, layers] = if self.has(CUBEMAP | LAYERED) { [1, third] } else { [third, 1] };
        Texels {
            pitch: (u64::from(width) * texel.texel_bytes()).next_multiple_of(Texels::ROW_ALIGNMENT),
            extent: [width, height, depth],
            layers,
            levels: levels.clamp(1, 1 + width.max(height).max(depth).ilog2()),
            arrangement: if self.has(CUBEMAP) { Arrangement::Cubemap } else { Arrangement::Array },
            is_layered: self.has(LAYERED),
            ..texel
        }
    }

    fn of_level(&self, level: &Texels) -> ArrayShape {
        let lengths = [level.extent[0].into(), level.extent[1].into(), level.slices()];
        ArrayShape { extent: [0, 1, 2].map(|axis| lengths[axis].min(self.extent[axis])), ..*self }
    }
}

impl Driver {
    /// With a number of levels, it is a mipmapped array.
    pub fn create_array(&mut self, context: ContextId, shape: ArrayShape, levels: Option<u32>) -> Result<ArrayId> {
        let texel = self.texel_of(shape.format)?;
        ensure(shape.is_valid(levels.is_some()))?;
        if shape.has(WITHOUT_MEMORY) {
            return Err(self.lacks("sparse arrays and those with deferred mapping"));
        }
        let texels = shape.laid_out(texel, levels.unwrap_or(1));
        let texels = Texels { base: self.allocate(context, texels.size(), AllocationKind::Array)?, ..texels };
        let arrays = &mut self.textures.arrays;
        let add_level = |level| {
            let texels = texels.level(level);
            arrays.add(Array { shape: shape.of_level(&texels), texels, context, role: Role::Level })
        };
        let role = match levels {
            Some(_) => Role::Mipmap { levels: (0..texels.levels).map(add_level).collect() },
            None => Role::Plain,
        };
        Ok(arrays.add(Array { shape, texels, context, role }))
    }

    /// A plain array, or one level of a mipmapped one.
    pub fn array(&self, id: ArrayId) -> Result<&Array> {
        let array = self.textures.arrays.get(&id);
        array.filter(|array| !matches!(array.role, Role::Mipmap { .. })).ok_or(Error::InvalidHandle)
    }

    /// The array that is the end of a copy at this address, if any.
    pub fn array_at(&self, start: u64) -> Option<ArrayId> {
        self.textures.arrays.keys().copied().find(|id| self.array(*id).is_ok_and(|array| array.texels.base == start))
    }

    pub fn mipmap(&self, id: ArrayId) -> Result<&Array> {
        let array = self.textures.arrays.get(&id);
        array.filter(|array| matches!(array.role, Role::Mipmap { .. })).ok_or(Error::InvalidHandle)
    }

    pub fn mipmap_level(&self, id: ArrayId, level: u32) -> Result<ArrayId> {
        self.mipmap(id)?.levels().get(level as usize).copied().ok_or(Error::InvalidValue)
    }

    /// A level lasts as long as its mipmap, so destroying one does nothing.
    pub fn destroy_array(&mut self, id: ArrayId) -> Result {
        if matches!(self.array(id)?.role, Role::Level) { Ok(()) } else { self.remove_array(id) }
    }

    pub fn destroy_mipmap(&mut self, id: ArrayId) -> Result {
        for level in self.mipmap(id)?.levels().to_vec() {
            self.textures.arrays.remove(&level);
        }
        self.remove_array(id)
    }

    fn remove_array(&mut self, id: ArrayId) -> Result {
        let array = self.textures.arrays.remove(&id).ok_or(Error::InvalidHandle)?;
        self.release(array.texels.base)
    }

    /// One end of a copy of a box. Both `origin` and `extent` count bytes, rows, and slices or layers.
    pub fn rows_of_array(&self, id: ArrayId, origin: [u64; 3], extent: [u64; 3]) -> Result<Rows> {
        let texels = &self.array(id)?.texels;
        let height = texels.extent[1].into();
        let room = [texels.row_bytes(), height, texels.slices()];
        ensure((0..3).all(|axis| origin[axis].saturating_add(extent[axis]) <= room[axis]))?;
        Ok(Rows { start: Address::Device(texels.base), origin, pitch: texels.pitch, height })
    }
}

impl Array {
    fn levels(&self) -> &[ArrayId] {
        if let Role::Mipmap { levels } = &self.role { levels } else { &[] }
    }
}
