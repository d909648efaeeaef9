//! The ops that give another descriptor for the same memory.

use smallvec::smallvec;
use warpsmith_base::Result;

use super::descriptor::Descriptor;
use crate::affine::Map;
use crate::lower::Parts;
use crate::lower::body::Body;
use crate::{Attr, Op};

impl Body<'_, '_> {
    pub(super) fn cast(&mut self, op: &Op) -> Result<Parts> {
        let parts = self.parts(&op.operands);
        let wanted = self.part_types(&op.results)?;
        match (self.ranked(op.operands[0]), self.ranked(op.results[0])) {
            (Ok(_), Ok(_)) => {
                let mut parts = self.descriptor(op, "memref")?.parts();
                parts[..2].iter_mut().for_each(|pointer| *pointer = self.space_cast(*pointer, wanted[0]));
                Ok(parts)
            }
            (Ok((_, shape)), Err(_)) => {
                let parts = self.descriptor(op, "memref")?.parts();
                Ok(smallvec![self.index(shape.len() as i64), self.spill(&parts)?.0])
            }
            (Err(_), Ok(_)) if parts.len() == 2 => Ok(self.fields(parts[1], &wanted)),
            (Err(fault), _) => Err(fault),
        }
    }

    fn mixed_group(&mut self, op: &Op, group: &str, count: usize) -> Result<Parts> {
        let numbers = op.require(&format!("static_{group}"), |attr| attr.ints().filter(|all| all.len() == count))?;
        self.mixed(numbers, &self.list(op, group)?)
    }

    pub(super) fn reinterpret(&mut self, op: &Op) -> Result<Parts> {
        let mut parts = Parts::from_slice(&self.pointers(op)?);
        let rank = self.ranked(op.results[0])?.1.len();
        for (group, count) in [("offsets", 1), ("sizes", rank), ("strides", rank)] {
            parts.extend(self.mixed_group(op, group, count)?);
        }
        Ok(parts)
    }

    pub(super) fn view(&mut self, op: &Op) -> Result<Descriptor> {
        let source = self.descriptor(op, "memref")?;
        let start = self.advance(source.aligned, self.one(op, "shift")?);
        let view = self.fresh(op.results[0], &self.list(op, "sizes")?, |_, _, _| Ok(start))?;
        Ok(Descriptor { allocated: source.allocated, ..view })
    }

    pub(super) fn subview(&mut self, op: &Op) -> Result<Descriptor> {
        let source = self.descriptor(op, "memref")?;
        let rank = source.sizes.len();
        let (offsets, steps) = (self.mixed_group(op, "offsets", rank)?, self.mixed_group(op, "strides", rank)?);
        let sizes = self.mixed_group(op, "sizes", rank)?;
        let stated = op.require("static_sizes", Attr::ints)?;
        let offset = self.position(&source, &offsets);
        let mut view = Descriptor { offset, sizes: Parts::new(), strides: Parts::new(), ..source.clone() };
        // The result may leave out dimensions of size 1. Which of two such stays makes no difference to any address.
        let mut wanted = self.ranked(op.results[0])?.1;
        for axis in 0..rank {
            if wanted.len() == rank - axis || stated[axis] != 1 || wanted.first() == Some(&1) {
                wanted.split_off_first().ok_or_else(|| op.fault("drops a dimension whose size is not 1"))?;
                view.sizes.push(sizes[axis]);
                view.strides.push(self.times(source.strides[axis], steps[axis]));
            }
        }
        Ok(view)
    }

    pub(super) fn transpose(&mut self, op: &Op) -> Result<Descriptor> {
        let source = self.descriptor(op, "memref")?;
        let map = op.require("permutation", |map| Map::of(map).filter(|map| map.dimensions == source.sizes.len()))?;
        let axes = op.require("permutation", |_| map.projection()?.into_iter().collect::<Option<Vec<_>>>())?;
        let permuted = |all: &Parts| axes.iter().map(|&axis| all[axis]).collect();
        Ok(Descriptor { sizes: permuted(&source.sizes), strides: permuted(&source.strides), ..source })
    }

    pub(super) fn reshape(&mut self, op: &Op) -> Result<Descriptor> {
        let source = self.descriptor(op, "memref")?;
        let rank = self.ranked(op.results[0])?.1.len();
        let groups = op.require("reassociation", Attr::array)?.iter();
        let lengths: Vec<usize> = groups.map(|group| group.array().map_or(0, <[Attr]>::len)).collect();
        let collapses = op.is("memref.collapse_shape");
        let (few, many) = if collapses { (rank, source.sizes.len()) } else { (source.sizes.len(), rank) };
        if lengths.len() != few || lengths.contains(&0) || few > 0 && lengths.iter().sum::<usize>() != many {
            return Err(op.fault("has a reassociation that does not fit its types"));
        }
        let one = self.index(1);
        let mut view = Descriptor { sizes: smallvec![one; rank], strides: smallvec![one; rank], ..source.clone() };
        if !collapses {
            view.sizes = self.mixed(op.require("static_output_shape", Attr::ints)?, &self.list(op, "sizes")?)?;
            view.sizes.resize(rank, one);
        }
        let mut start = 0;
        for (group, length) in lengths.into_iter().enumerate() {
            let axes = start..start + length;
            if collapses {
                view.sizes[group] = axes.clone().fold(one, |size, axis| self.times(size, source.sizes[axis]));
                let inner = axes.rev().find(|&axis| source.sizes[axis] != one).unwrap_or(start + length - 1);
                view.strides[group] = source.strides[inner];
            } else {
                let mut stride = source.strides[group];
                for axis in axes.rev() {
                    view.strides[axis] = stride;
                    stride = self.times(stride, view.sizes[axis]);
                }
            }
            start += length;
        }
        Ok(view)
    }
}
