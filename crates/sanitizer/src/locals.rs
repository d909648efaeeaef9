//! Knows where each thread's local variables lie, and finds the accesses that stray into the gaps around them.
//!
//! Nothing ever initialises a gap, so only an access to uninitialised bytes has to be looked up.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpsmith_device::{ErrorKind, Fault, NamedOffset, Outcome, Pointer, Window};

use crate::Sanitizer;
use crate::access::Access;
use crate::code::{Code, Local};
use crate::lanes::{Mask, filter, first_lane, has};

/// A stretch of the stacks of some lanes.
struct Frame {
    start: u64,
    mask: Mask,
    contents: Contents,
}

enum Contents {
    /// The variables of the function with this index.
    Function(usize),
    Alloca(Local),
}

impl Frame {
    fn locals<'a>(&'a self, code: &'a Code<'_>) -> &'a [Local] {
        match &self.contents {
            Contents::Function(index) => &code.frames[*index].locals,
            Contents::Alloca(local) => std::slice::from_ref(local),
        }
    }

    fn gaps(&self, code: &Code<'_>) -> u64 {
        match &self.contents {
            Contents::Function(index) => code.frames[*index].gaps,
            Contents::Alloca(local) => local.with_gaps().end - local.size,
        }
    }
}

#[derive(Default)]
pub struct Locals {
    /// Those of any one lane are in order of address. A frame that was left stays until another takes its place.
    frames: Vec<Frame>,
    /// The lanes in which a variable's scope has ended, by its address.
    ended: FxHashMap<u64, Mask>,
}

/// The variable that an address is in, or in a gap of.
struct Found<'a> {
    local: &'a Local,
    bytes: Range<u64>,
    /// The lanes that have it there.
    mask: Mask,
}

impl Locals {
    pub fn start_kernel(&mut self, code: &Code<'_>) {
        self.frames.clear();
        self.frames.push(Frame { start: code.kernel_frame, mask: Mask::MAX, contents: Contents::Function(0) });
        self.ended.clear();
    }

    /// Forgets what the lanes had from `end` on.
    fn cut(&mut self, end: u64, mask: Mask) {
        let mut pending = mask;
        for index in (0..self.frames.len()).rev() {
            let frame = &mut self.frames[index];
            if frame.start < end {
                pending &= !frame.mask;
            } else {
                frame.mask &= !mask;
            }
            if frame.mask == 0 {
                self.frames.remove(index);
            }
            if pending == 0 {
                break;
            }
        }
        self.ended.retain(|address, lanes| {
            *lanes &= if *address < end { Mask::MAX } else { !mask };
            *lanes != 0
        });
    }

    fn find<'a>(&'a self, code: &'a Code<'_>, address: u64, lane: usize) -> Option<Found<'a>> {
        let frame = self.frames.iter().rfind(|frame| has(frame.mask, lane) && frame.start <= address)?;
        let offset = address - frame.start;
        let locals = frame.locals(code);
        let local = locals.get(locals.partition_point(|local| local.with_gaps().end <= offset))?;
        let start = frame.start + local.offset;
        local.with_gaps().contains(&offset).then_some(Found {
            local,
            bytes: start..start + local.size,
            mask: frame.mask,
        })
    }

    fn ended_lanes(&self, found: &Found<'_>) -> Mask {
        self.ended.get(&found.bytes.start).copied().unwrap_or(0)
    }
}

impl Sanitizer<'_> {
    /// The lanes, whose stacks ended at `stack`, have a new frame at `start`.
    pub fn enter_function(&mut self, index: usize, stack: u64, start: u64, mask: Mask) {
        let function = &self.code.frames[index];
        let locals = &mut self.own().locals;
        locals.cut(stack, mask);
        if !function.locals.is_empty() {
            locals.frames.push(Frame { start, mask, contents: Contents::Function(index) });
        }
    }

    /// History an `alloca` after a lane's stack. Gives its address, and the stack's new end.
    pub fn place_alloca(&mut self, stack: u64, size: u64, align: u64, lane: usize) -> (u64, u64) {
        let local = Local::after(stack, "memory from `alloca`".into(), size, align);
        let placed = (local.offset, local.with_gaps().end);
        let contents = Contents::Alloca(Local { offset: local.offset - stack, ..local });
        let locals = &mut self.own().locals;
        locals.cut(stack, 1 << lane);
        locals.frames.push(Frame { start: stack, mask: 1 << lane, contents });
        placed
    }

    /// How many bytes of a lane's stack are gaps, which a GPU would not need.
    pub fn stack_gaps(&self, lane: usize) -> u64 {
        let frames = self.block.warps[self.warp].locals.frames.iter().filter(|frame| has(frame.mask, lane));
        frames.map(|frame| frame.gaps(self.code)).sum()
    }

    /// The scope of the variable at an address starts or ends, in some lanes. Either way it loses its value.
    pub fn change_scope(&mut self, address: impl Fn(usize) -> u64, starts: bool, mut mask: Mask) {
        while mask != 0 {
            let lane = first_lane(mask);
            let start = address(first_lane(mask));
            let Some(found) = self.find_local(start, self.thread(lane)) else { return };
            let lanes = filter(mask & found.mask, |lane| address(lane) == start);
            let bytes = found.bytes;
            let ended = self.own().locals.ended.entry(bytes.start).or_default();
            *ended = if starts { *ended & !lanes } else { *ended | lanes };
            self.mark_local(bytes, lanes, false);
            mask &= !lanes;
        }
    }

    /// Whether none of the lanes finds a gap at these bytes, or a variable whose scope has ended.
    pub(crate) fn is_usable_local(&self, bytes: Range<u64>, mask: Mask) -> bool {
        let locals = &self.block.warps[self.warp].locals;
        let mut pending = mask;
        while pending != 0 {
            let lane = first_lane(pending);
            match locals.find(self.code, bytes.start, lane) {
                Some(found) if bytes.start < found.bytes.start || bytes.end > found.bytes.end => return false,
                Some(found) if locals.ended_lanes(&found) & found.mask & mask != 0 => return false,
                Some(found) => pending &= !found.mask,
                None => pending &= !(1 << lane),
            }
        }
        true
    }

    pub(crate) fn check_local_bounds(&mut self, &Access { pointer, size, deed }: &Access) -> Outcome {
        let Pointer { address, lane, .. } = pointer;
        let is_initialised = self.own().local_bytes(address..address + size).iter().all(|lanes| has(*lanes, lane));
        if is_initialised || self.is_usable_local(address..address + size, 1 << lane) {
            return Ok(());
        }
        let place = self.place(pointer, self.thread(lane));
        let is_inside = place.offset >= 0 && place.offset as u64 + size <= place.size;
        let deed = match is_inside {
            true => format!("{} {size} bytes at {place}, after the end of its scope", deed.verb()),
            false => format!("{} {size} bytes at {place:#}", deed.verb()),
        };
        Fault::new(ErrorKind::Bounds, lane, deed).about(place).raise()
    }

    /// The alignment of the local variable that holds an address.
    pub(crate) fn local_alignment(&self, pointer: Pointer) -> Option<u64> {
        let found = self.find_local(pointer.address, self.thread(pointer.lane));
        found.filter(|_| pointer.window == Window::Local).map(|found| found.local.align)
    }

    /// Of an access that a thread of the block has made.
    pub(crate) fn place(&self, pointer: Pointer, thread: usize) -> NamedOffset {
        let found = self.find_local(pointer.address, thread).filter(|_| pointer.window == Window::Local);
        let in_variable = found.and_then(|it| NamedOffset::nearest(pointer.address, [(&it.local.label, it.bytes)]));
        in_variable.unwrap_or_else(|| self.dispatch.place(pointer))
    }

    fn find_local(&self, address: u64, thread: usize) -> Option<Found<'_>> {
        self.block.warps[self.size().warp_of(thread)].locals.find(self.code, address, self.size().lane_of(thread))
    }
}
