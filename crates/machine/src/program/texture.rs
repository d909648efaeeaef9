//! The operations on textures and surfaces.

use warpsmith_device::texture::HandleKind;
use warpsmith_ptx::Type;

use crate::arithmetic::combine::Combine;
use crate::operand::{Destination, Predicate, Slot, Visitor};

pub struct TextureOperation {
    pub handle: Slot,
    pub action: TextureAction,
}

pub enum TextureAction {
    Fetch(Fetch),
    Surface(SurfaceAccess),
    Query {
        kind: HandleKind,
        attribute: Attribute,
        level: Option<Slot>,
        result: Destination,
    },
    /// Tests whether the handle is of a kind.
    IsOfKind(HandleKind, Predicate),
}

/// A place in a texture or a surface.
pub struct Coordinates {
    pub layer: Option<Slot>,
    /// One for each dimension, or the three of a direction from the middle of a cube.
    pub position: Vec<Slot>,
}

pub struct Fetch {
    pub coordinates: Coordinates,
    pub is_cube: bool,
    pub method: Method,
    pub level: Level,
    /// Whole texels to add in each dimension, or none.
    pub offsets: Vec<Slot>,
    /// Four words.
    pub results: Vec<Destination>,
}

#[derive(Clone, Copy)]
pub enum Method {
    /// The coordinates are integers, and name one texel.
    Index,
    Sample,
    /// This channel of each of the four texels that linear filtering would blend.
    Gather(usize),
}

/// How a level of a mipmap is chosen.
pub enum Level {
    Base,
    Given(Slot),
    /// From how far the position moves for one step in x, and for one in y.
    Gradients([Vec<Slot>; 2]),
}

pub struct SurfaceAccess {
    pub coordinates: Coordinates,
    /// Whether x counts texels, and not bytes, and the data has the surface's own format.
    pub is_formatted: bool,
    pub boundary: Boundary,
    /// Of each element of the data.
    pub ty: Type,
    pub data: SurfaceData,
}

pub enum SurfaceData {
    Load(Vec<Destination>),
    Store(Vec<Slot>),
    Reduce(Combine, Slot),
}

/// What an access outside a surface does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Boundary {
    Trap,
    Clamp,
    /// A load gives zeros, and a store is dropped.
    Zero,
}

#[derive(Clone, Copy)]
pub enum Attribute {
    Extent(usize),
    ChannelType,
    ChannelOrder,
    Layers,
    Levels,
    Samples,
    HasNormalisedCoordinates,
    ForcesUnnormalisedCoordinates,
    Filter,
    AddressMode(usize),
    IsLinear,
}

impl TextureOperation {
    pub fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.reads([&mut self.handle]);
        match &mut self.action {
            TextureAction::Fetch(fetch) => {
                fetch.coordinates.visit(visitor);
                match &mut fetch.level {
                    Level::Base => {}
                    Level::Given(level) => visitor.reads([level]),
                    Level::Gradients(gradients) => visitor.reads(gradients.iter_mut().flatten()),
                }
                visitor.reads(&mut fetch.offsets);
                visitor.writes(&mut fetch.results);
            }
            TextureAction::Surface(access) => {
                access.coordinates.visit(visitor);
                match &mut access.data {
                    SurfaceData::Load(results) => visitor.writes(results),
                    SurfaceData::Store(values) => visitor.reads(values),
                    SurfaceData::Reduce(_, value) => visitor.reads([value]),
                }
            }
            TextureAction::Query { level, result, .. } => {
                visitor.reads(level);
                visitor.writes([result]);
            }
            TextureAction::IsOfKind(_, result) => visitor.sets(result),
        }
    }
}

impl Coordinates {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.reads(self.layer.iter_mut().chain(&mut self.position));
    }
}
