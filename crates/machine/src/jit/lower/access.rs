//! Translates loads and stores.
//!
//! An affine address needs one check for the whole warp, which covers its inactive lanes too, and its pattern says how the
//! words are moved. Any other address is checked in each active lane.

use warpsmith_device::Window;

use super::block::BlockLowering;
use crate::jit::build::{Affine, Builder, Flag, Value};
use crate::jit::form::{Pattern, at_width};
use crate::jit::graph::{CHUNK_BYTES, CHUNK_LANES, Chunks, Id};
use crate::jit::layout::{frame, site, workspace};
use crate::jit::op::{Binary, Fetch, Integer, Op, Unary};
use crate::jit::plan::Site;
use crate::operand::{Address, Destination, Index};
use crate::program::Transfer;
use crate::row::{LANES, Row};

/// How far from its site's address an access may be, so that every sum of offsets fits an instruction.
const MAX_OFFSET: u64 = 1 << 29;
const LINE_BYTES: i32 = 64;
const MAX_PREFETCHED_LINES: usize = 8;
const ROW_BYTES: i32 = size_of::<Row>() as i32;

/// Where the first word of each lane is, counted from a checked address of the host.
#[derive(Clone, Copy)]
enum Offsets {
    Known([i32; LANES]),
    /// Those of inactive lanes are anything.
    Varying(Chunks),
}

#[derive(Clone, Copy)]
struct Place {
    host: Id,
    offsets: Offsets,
    /// From one word of a lane to its next.
    word_stride: i32,
    /// The site, if the memory may be global.
    site: Option<u32>,
}

pub(super) struct PendingStore {
    place: Place,
    window: Window,
    size: u32,
    words: Vec<Chunks>,
    mask: Id,
}

impl BlockLowering<'_, '_> {
    pub fn may_transfer<R>(&self, transfer: &Transfer<R>) -> bool {
        let Address { window, base, .. } = transfer.address;
        let has_plain_stack = !self.lowering.program.moves_stack && transfer.size >= 4;
        transfer.size <= 16 && base.bits >= 32 && (window != Window::Local || has_plain_stack)
    }

    pub fn transfer<R: AsRef<[Destination]>>(&mut self, transfer: &Transfer<R>) -> Option<()> {
        let Transfer { address: Address { window, .. }, size, stores, .. } = *transfer;
        let registers = transfer.registers.as_ref();
        let address = self.address(transfer);
        let site = Site { window, bytes: 0..size as i32, align: size, stores };
        let place = match address {
            Value::Affine(affine) if let Some(place) = self.locate_affine(affine, &site) => place,
            _ if window == Window::Local => return None,
            _ => self.locate_lanes(address, site),
        };
        if stores {
            let words = registers.iter().map(|register| self.lanes(register.slot)).collect();
            let mask = self.active_lanes();
            self.step.stores.push(PendingStore { place, window, size, words, mask });
            return Some(());
        }
        let values = match place.offsets {
            Offsets::Known(offsets) => load_known(&mut self.lowering.builder, place, &offsets, size),
            Offsets::Varying(offsets) => self.gather(place.host, offsets, size),
        };
        registers.iter().zip(values).for_each(|(register, value)| self.write(register.word(0), value));
        Some(())
    }

    /// A word in shared or local memory, where the upper bits do not count, and otherwise wide.
    fn address<R>(&mut self, transfer: &Transfer<R>) -> Value {
        let Address { window, base, offset } = transfer.address;
        let is_wide = matches!(window, Window::Global | Window::Generic);
        let mut address = if is_wide { self.wide(base) } else { self.word(base) };
        if let Some(Index { slot, is_signed, shift }) = transfer.index {
            let index = if is_wide { self.value(slot) } else { self.word(slot) };
            let builder = &mut self.lowering.builder;
            let index = if index.is_wide() == is_wide { index } else { builder.extend(index, is_signed) };
            let scaled = builder.shift_by(Integer::ShiftLeft, index, shift);
            address = builder.sum(Integer::Add, address, scaled);
        }
        let builder = &mut self.lowering.builder;
        let offset = builder.literal(offset as u64, is_wide);
        if offset == builder.literal(0, is_wide) { address } else { builder.sum(Integer::Add, address, offset) }
    }

    /// Accesses that differ only in constants share a site.
    fn locate_affine(&mut self, address: Affine, access: &Site) -> Option<Place> {
        let builder = &mut self.lowering.builder;
        let is_local = access.window == Window::Local;
        let are_usable = |(_, offsets): &(Id, [u64; LANES])| {
            let is_near = |offset: u64| at_width(offset, address.is_wide).wrapping_add(MAX_OFFSET) < 2 * MAX_OFFSET;
            offsets.iter().all(|offset| is_near(*offset) && offset.is_multiple_of(access.align.into()))
        };
        let whole = (address.scalar, builder.patterns[address.pattern]);
        let (scalar, offsets) = match is_local {
            true => (address.pattern == Pattern::UNIFORM).then_some(whole)?,
            false => [builder.parts(address), whole].into_iter().find(are_usable)?,
        };
        let offsets = offsets.map(|offset| offset as i32);
        let bytes = *offsets.iter().min()?..offsets.iter().max()? + access.bytes.end;
        let is_same = |(site, address): (&Site, &Option<Id>)| site.window == access.window && *address == Some(scalar);
        let same = self.step.sites.iter().zip(&self.step.site_addresses).position(is_same);
        let index = match same {
            Some(index) => {
                let site = &mut self.step.sites[index];
                site.bytes = site.bytes.start.min(bytes.start)..site.bytes.end.max(bytes.end);
                site.align = site.align.max(access.align);
                site.stores |= access.stores;
                index as u32
            }
            None => self.add_site(Site { bytes, ..*access }, Some(scalar)),
        };
        let host = self.lowering.builder.graph.scalar(Op::Locate { site: index }, &[scalar]);
        if same.is_none() && address.is_wide {
            self.prefetch(host, &offsets);
        }
        Some(match is_local {
            // A row of local memory has the same word of every lane.
            true => Place {
                host,
                offsets: Offsets::Known(std::array::from_fn(|lane| 4 * lane as i32)),
                word_stride: ROW_BYTES,
                site: None,
            },
            false => {
                Place { host, offsets: Offsets::Known(offsets), word_stride: 4, site: address.is_wide.then_some(index) }
            }
        })
    }

    /// In a loop, asks for what the next iteration will use if it takes the same step as this one. The processor cannot
    /// guess that, since it sees the accesses of all the warps as one.
    fn prefetch(&mut self, host: Id, offsets: &[i32; LANES]) {
        let mut lines = offsets.to_vec();
        lines.dedup_by(|later, first| (0..LINE_BYTES).contains(&(*later - *first)));
        if !self.lowering.is_in_loop[self.block as usize] || lines.len() > MAX_PREFETCHED_LINES {
            return;
        }
        let cell = self.trail_cell();
        let graph = &mut self.lowering.builder.graph;
        let last = graph.load(Id::FRAME, cell, 8);
        let step = graph.integer(Integer::Subtract, true, host, last);
        let next = graph.integer(Integer::Add, true, host, step);
        lines.into_iter().for_each(|offset| _ = graph.scalar(Op::Prefetch { offset }, &[next]));
        graph.scalar(Op::Store { offset: cell, bytes: 8 }, &[Id::FRAME, host]);
    }

    fn add_site(&mut self, site: Site, address: Option<Id>) -> u32 {
        self.step.sites.push(site);
        self.step.site_addresses.push(address);
        self.step.sites.len() as u32 - 1
    }

    /// Copies rows to the workspace, and gives their offset there.
    fn park(&mut self, rows: &[Chunks]) -> i32 {
        let start = self.lowering.scratch_start + self.step.scratch;
        self.step.scratch += ROW_BYTES * rows.len() as i32;
        for (index, (chunk, id)) in (0..).zip(rows.iter().flat_map(|row| row.iter().enumerate())) {
            let op = Op::StoreChunk { offset: start + CHUNK_BYTES * index };
            self.lowering.builder.graph.in_chunk(chunk, op, &[Id::WORKSPACE, *id]);
        }
        start
    }

    fn locate_lanes(&mut self, address: Value, access: Site) -> Place {
        let Site { window, align, .. } = access;
        let index = self.add_site(access, None);
        let halves = self.lowering.builder.halves(address);
        let addresses = if address.is_wide() { self.park(&halves) } else { 0 };
        let mask = self.active_lanes();
        let builder = &mut self.lowering.builder;
        let field = |builder: &mut Builder, offset| builder.graph.scalar(Op::SiteField { site: index, offset }, &[]);
        let (start, count, mut host) = if address.is_wide() {
            (field(builder, site::START), field(builder, site::COUNT), field(builder, site::HOST))
        } else {
            let bytes = builder.graph.load(Id::WORKSPACE, workspace::SHARED_BYTES, 8);
            let is_short = builder.graph.with_literal(Integer::Less, true, bytes, align.into());
            let count = builder.graph.with_literal(Integer::Subtract, true, bytes, u64::from(align) - 1);
            let none = builder.graph.literal(0);
            let start = builder.graph.load(Id::WORKSPACE, workspace::SHARED_START, 4);
            (start, builder.graph.choose(is_short, none, count), builder.graph.load(Id::FRAME, frame::SHARED, 8))
        };
        if window == Window::Generic {
            let is_shared = field(builder, site::IS_SHARED);
            let shared = builder.graph.load(Id::FRAME, frame::SHARED, 8);
            let origin = builder.graph.integer(Integer::And, true, shared, is_shared);
            host = builder.graph.integer(Integer::Add, true, host, origin);
        }
        let lanes = if address.is_wide() { Value::Wide(halves) } else { Value::Word(halves[0]) };
        let offsets = builder.sum(Integer::Subtract, lanes, Value::uniform(start, address.is_wide()));
        let [offsets, upper] = builder.halves(offsets);
        // The host takes the offsets of a gather as signed.
        let most = builder.literal((1 << 31) - 4, true);
        let count = builder.extreme(Value::uniform(count, true), most, false, false);
        let count = builder.lanes(count);
        let is_beyond = Flag::Signs(builder.at_least(offsets, count), false);
        let misalignment = builder.with_word(Binary::And, halves[0], align - 1);
        let faults = if address.is_wide() { builder.binary(Binary::Or, misalignment, upper) } else { misalignment };
        let is_faulty = Flag::Signs(builder.with_word(Binary::Equal, faults, 0), true);
        let strays = builder.connect(Integer::Or, is_beyond, is_faulty);
        let strays = builder.bits(strays);
        let strays = builder.graph.integer(Integer::And, false, strays, mask);
        builder.graph.scalar(Op::RequireNoStrays { site: index, addresses }, &[strays, mask]);
        Place { host, offsets: Offsets::Varying(offsets), word_stride: 4, site: address.is_wide().then_some(index) }
    }

    /// A smaller value is cut from the aligned word that it is in, which cannot be on another page.
    fn gather(&mut self, host: Id, offsets: Chunks, size: u32) -> Vec<Value> {
        let mask = self.active_lanes();
        let builder = &mut self.lowering.builder;
        let active = builder.spread(mask);
        if size >= 4 {
            let word = |offset| Value::Word(builder.each(Op::Gather { offset }, [[host; _], offsets, active]));
            return (0..size as i32).step_by(4).map(word).collect();
        }
        let skew = builder.graph.with_literal(Integer::And, true, host, 3);
        let host = builder.graph.integer(Integer::Subtract, true, host, skew);
        let skew = builder.splat(skew);
        let offsets = builder.binary(Binary::Add, offsets, skew);
        let aligned = builder.with_word(Binary::And, offsets, !3);
        let words = builder.each(Op::Gather { offset: 0 }, [[host; _], aligned, active]);
        let byte = builder.with_word(Binary::And, offsets, 3);
        let bit = builder.unary(Unary::ShiftLeft(3), byte);
        let shifted = Value::Word(builder.binary(Binary::ShiftRight, words, bit));
        vec![builder.extend_field(shifted, 8 * size, false)]
    }

    /// At the end of the step, after all its checks and loads.
    pub fn make_stores(&mut self) {
        for PendingStore { place, window, size, words, mask } in std::mem::take(&mut self.step.stores) {
            let Place { host, offsets, word_stride, site } = place;
            let is_run = |lanes: &[i32]| (0..).zip(lanes).all(|(lane, offset)| *offset == lanes[0] + 4 * lane);
            match offsets {
                Offsets::Known(offsets)
                    if (size == 4 || window == Window::Local) && offsets.chunks(CHUNK_LANES).all(is_run) =>
                {
                    let graph = &mut self.lowering.builder.graph;
                    graph.end_phase();
                    for (word, chunks) in (0..).zip(words) {
                        for (chunk, id) in (0..).zip(chunks) {
                            let offset = offsets[usize::from(chunk) * CHUNK_LANES] + word * word_stride;
                            graph.scalar(Op::StoreLanes { offset, chunk }, &[host, id, mask]);
                        }
                    }
                }
                _ => {
                    let values = self.park(&words);
                    let (table, offsets) = match offsets {
                        Offsets::Known(offsets) => {
                            (Id::CONSTANTS, self.lowering.builder.constant_row(offsets.map(|offset| offset as u32)))
                        }
                        Offsets::Varying(offsets) => (Id::WORKSPACE, self.park(&[offsets])),
                    };
                    let graph = &mut self.lowering.builder.graph;
                    graph.end_phase();
                    graph.scalar(Op::Scatter { offsets, values, bytes: size as u8 }, &[host, mask, table]);
                }
            }
            if let Some(site) = site {
                let graph = &mut self.lowering.builder.graph;
                let mut lanes = mask;
                if window == Window::Generic {
                    let is_shared = graph.scalar(Op::SiteField { site, offset: site::IS_SHARED }, &[]);
                    let none = graph.literal(0);
                    lanes = graph.choose(is_shared, none, mask);
                }
                graph.scalar(Op::NoteEffect, &[lanes]);
            }
        }
    }
}

/// The words of a load whose pattern is known.
fn load_known(builder: &mut Builder, place: Place, offsets: &[i32; LANES], size: u32) -> Vec<Value> {
    let Place { host, word_stride, .. } = place;
    let starts = (0..size.div_ceil(4) as i32).map(|word| word * word_stride);
    if offsets.iter().all(|offset| *offset == offsets[0]) {
        let scalar = |start| Value::uniform(builder.graph.load(host, offsets[0] + start, size.min(4) as u8), false);
        return starts.map(scalar).collect();
    }
    let chunks: &[[i32; CHUNK_LANES]] = offsets.as_chunks().0;
    let is_spaced = |lanes: &[i32], stride: i32| (0..).zip(lanes).all(|(at, offset)| *offset == lanes[0] + stride * at);
    let mut fetch = |lanes: &dyn Fn(&[i32; CHUNK_LANES]) -> (i32, Fetch)| -> Chunks {
        std::array::from_fn(|chunk| {
            let (offset, fetch) = lanes(&chunks[chunk]);
            builder.graph.in_chunk(chunk, Op::LoadChunk { offset, fetch }, &[host])
        })
    };
    let is_interleaved = word_stride == 4 && !chunks.iter().all(|lanes| is_spaced(lanes, 0));
    if size == 16 && is_interleaved {
        let [a, b, c, d] = [0, 1, 2, 3].map(|lane| fetch(&|lanes| (lanes[lane], Fetch::Halves(lanes[lane + 4]))));
        let mut pairs = |op| [(a, b), (c, d)].map(|(first, second)| builder.binary(op, first, second));
        let halves = [pairs(Binary::InterleaveLow), pairs(Binary::InterleaveHigh)];
        let picks = halves.into_iter().flat_map(|pair| [(0b01_00_01_00, pair), (0b11_10_11_10, pair)]);
        return picks.map(|(words, [ab, cd])| Value::Word(builder.binary(Binary::Pick(words), ab, cd))).collect();
    }
    if size == 8 && is_interleaved && offsets.chunks(2).all(|pair| is_spaced(pair, 8)) {
        let [a, b] = [0, 2].map(|lane| fetch(&|lanes| (lanes[lane], Fetch::Halves(lanes[lane + 4]))));
        return [Binary::EVEN_WORDS, Binary::ODD_WORDS].map(|op| Value::Word(builder.binary(op, a, b))).into();
    }
    let bytes = size.min(4) as u8;
    let is_dense = chunks.iter().all(|lanes| is_spaced(lanes, bytes.into()));
    let word = |start: i32| {
        let words = std::array::from_fn(|chunk| {
            let lanes = chunks[chunk].map(|offset| offset + start);
            let mut fetch = |offset, fetch| builder.graph.in_chunk(chunk, Op::LoadChunk { offset, fetch }, &[host]);
            if is_dense {
                return fetch(lanes[0], if bytes == 4 { Fetch::Whole } else { Fetch::Widened(bytes) });
            }
            let mut result = fetch(lanes[0], Fetch::Repeated(bytes));
            for lane in (1..CHUNK_LANES).filter(|lane| !lanes[..*lane].contains(&lanes[*lane])) {
                let same =
                    (0..CHUNK_LANES).fold(0, |bits, other| bits | u8::from(lanes[other] == lanes[lane]) << other);
                let op = Op::LoadChunk { offset: lanes[lane], fetch: Fetch::Repeated(bytes) };
                let own = builder.graph.in_chunk(chunk, op, &[host]);
                result = builder.graph.in_chunk(chunk, Op::Binary(Binary::Mix(same)), &[result, own]);
            }
            result
        });
        if bytes == 4 || is_dense {
            Value::Word(words)
        } else {
            builder.extend_field(Value::Word(words), 8 * size, false)
        }
    };
    starts.map(word).collect()
}
