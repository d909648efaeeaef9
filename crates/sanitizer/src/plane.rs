//! A stamp for each cell of a buffer, kept by lines of sixteen.
//!
//! A line that sixteen neighbouring lanes have used in order is one stamp. Only other lines take a stamp for each cell.

// The stamps lie in zeroed pages, which cost nothing until they are touched.
#![allow(unsafe_code)]

use std::ops::Range;

use warpsmith_device::Storage;

use crate::site::SiteId;
use crate::stamp::Stamp;

pub const LINE: usize = 16;

pub struct Plane {
    /// First the lines, each the stamp of its first lane or a link. Then room for them all to be spread out.
    storage: Storage,
    lines: usize,
    /// How much of that room has been used, and which parts of it are free again.
    used: u32,
    vacant: Vec<u32>,
    /// No line outside these has been used.
    touched: Range<usize>,
}

impl Plane {
    /// None if there is no memory for it.
    pub fn new(cells: usize) -> Option<Plane> {
        let lines = u32::try_from(cells.div_ceil(LINE)).ok()? as usize;
        let storage = Storage::zeroed((lines * (1 + LINE) * size_of::<Stamp>()) as u64)?;
        Some(Plane { storage, lines, used: 0, vacant: Vec::new(), touched: lines..0 })
    }

    pub fn cells(&self) -> usize {
        self.lines * LINE
    }

    #[inline(always)]
    fn parts(&mut self) -> (&mut [Stamp], &mut [[Stamp; LINE]]) {
        use std::slice::from_raw_parts_mut;
        let start = self.storage.start().cast::<Stamp>();
        // SAFETY: the storage is aligned and holds both, and any bits are a stamp.
        unsafe { (from_raw_parts_mut(start, self.lines), from_raw_parts_mut(start.add(self.lines).cast(), self.lines)) }
    }

    #[inline(always)]
    pub fn get(&mut self, cell: usize) -> Stamp {
        let (lines, spread) = self.parts();
        let line = lines[cell / LINE];
        line.linked().map_or(line.plus(cell % LINE), |index| spread[index][cell % LINE])
    }

    #[inline(always)]
    pub fn get_mut(&mut self, cell: usize) -> &mut Stamp {
        let index = self.parts().0[cell / LINE].linked().unwrap_or_else(|| self.spread(cell / LINE));
        &mut self.parts().1[index][cell % LINE]
    }

    #[inline(never)]
    fn spread(&mut self, line: usize) -> usize {
        self.touch(line);
        let index = self.vacant.pop().unwrap_or(self.used);
        self.used = self.used.max(index + 1);
        let (lines, spread) = self.parts();
        let first = std::mem::replace(&mut lines[line], Stamp::link(index));
        spread[index as usize] = std::array::from_fn(|lane| first.plus(lane));
        index as usize
    }

    /// The stamp of a line's first lane, unless the line is spread out.
    #[inline(always)]
    pub fn line(&mut self, line: usize) -> Option<Stamp> {
        Some(self.parts().0[line]).filter(|first| first.linked().is_none())
    }

    /// `first` is of the first of the sixteen lanes.
    #[inline(always)]
    pub fn set_line(&mut self, line: usize, first: Stamp) {
        self.touch(line);
        if let Some(index) = std::mem::replace(&mut self.parts().0[line], first).linked() {
            self.vacant.push(index as u32);
        }
    }

    #[inline(always)]
    fn touch(&mut self, line: usize) {
        self.touched = self.touched.start.min(line)..self.touched.end.max(line + 1);
    }

    /// Shows the cells that have a stamp, in order, some at a time.
    pub fn for_each_used(&mut self, mut visit: impl FnMut(Range<usize>, SiteId)) {
        let touched = self.touched.clone();
        let (lines, spread) = self.parts();
        for line in touched {
            let first = line * LINE;
            match lines[line].linked() {
                Some(index) => {
                    let used = (first..).zip(spread[index]).filter(|(_, stamp)| !stamp.is_none());
                    used.for_each(|(cell, stamp)| visit(cell..cell + 1, stamp.site()));
                }
                None if lines[line].is_none() => {}
                None => visit(first..first + LINE, lines[line].site()),
            }
        }
    }

    /// The same, with each cell made `1 << steps` cells.
    pub fn refined(&mut self, steps: u32) -> Option<Plane> {
        let mut finer = Plane::new(self.cells() << steps)?;
        for line in 0..self.lines {
            if !self.parts().0[line].is_none() {
                let cells = (line * LINE) << steps..((line + 1) * LINE) << steps;
                cells.for_each(|cell| *finer.get_mut(cell) = self.get(cell >> steps));
            }
        }
        Some(finer)
    }
}
