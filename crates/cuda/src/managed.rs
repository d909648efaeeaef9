//! Advice on managed memory. That never moves here, so the advice is only checked, and kept to be read back.

use warpsmith_driver::advice::Topic;
use warpsmith_driver::process::{with_context, with_stream};
use warpsmith_driver::{Error, Result, StreamId, ensure};
use warpsmith_ffi::{In, Out};

use crate::pointer::DEVICE_INVALID;

const DEVICE_CPU: i32 = -1;
const ATTACH_SINGLE: u32 = 4;

// `CUmemLocationType`
const LOCATION_DEVICE: u32 = 1;
const LOCATION_HOST: u32 = 2;
const LOCATION_HOST_NODE: u32 = 3;
const LOCATION_NEAREST_NODE: u32 = 4;

const HOST: (u32, i32) = (LOCATION_HOST, 0);
const DEVICE: (u32, i32) = (LOCATION_DEVICE, 0);

// `CUmem_advise`
const SET_READ_MOSTLY: u32 = 1;
const UNSET_READ_MOSTLY: u32 = 2;
const SET_PREFERRED_LOCATION: u32 = 3;
const UNSET_PREFERRED_LOCATION: u32 = 4;
const SET_ACCESSED_BY: u32 = 5;
const UNSET_ACCESSED_BY: u32 = 6;

// `CUmem_range_attribute`
const READ_MOSTLY: u32 = 1;
const PREFERRED_DEVICE: u32 = 2;
const ACCESSED_BY: u32 = 3;
const PREFETCH_DEVICE: u32 = 4;
const PREFERRED_TYPE: u32 = 5;
const PREFERRED_ID: u32 = 6;
const PREFETCH_TYPE: u32 = 7;
const PREFETCH_ID: u32 = 8;

/// `CUmemLocation`
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Location {
    kind: u32,
    id: i32,
}

impl Location {
    pub fn of_device(device: i32) -> Location {
        Location { kind: if device == DEVICE_CPU { LOCATION_HOST } else { LOCATION_DEVICE }, id: device }
    }

    pub fn check(self) -> Result {
        match self.kind {
            LOCATION_DEVICE if self.id != 0 => Err(Error::InvalidDevice),
            LOCATION_HOST_NODE => ensure(self.id >= 0),
            kind => ensure((LOCATION_DEVICE..=LOCATION_NEAREST_NODE).contains(&kind)),
        }
    }

    /// In the one form by which advice knows it.
    fn resolved(self) -> Result<(u32, i32)> {
        self.check().map(|()| match self.kind {
            LOCATION_HOST => HOST,
            LOCATION_NEAREST_NODE => (LOCATION_HOST_NODE, 0),
            kind => (kind, self.id),
        })
    }
}

fn prefetch(address: u64, size: u64, location: Location, stream: StreamId) -> Result {
    with_stream(stream, |driver, _| {
        ensure(driver.is_managed(address, size))?;
        driver.advice.set(Topic::LastPrefetch, address..address + size, Some(location.resolved()?));
        Ok(())
    })
}

fn advise(address: u64, size: u64, advice: u32, location: Location) -> Result {
    with_context(|driver, _| {
        ensure(driver.is_managed(address, size))?;
        let user = || ensure(location.kind <= LOCATION_HOST).and(location.resolved());
        let (topic, location) = match advice {
            SET_READ_MOSTLY => (Topic::ReadMostly, Some(DEVICE)),
            UNSET_READ_MOSTLY => (Topic::ReadMostly, None),
            SET_PREFERRED_LOCATION => (Topic::PreferredLocation, Some(location.resolved()?)),
            UNSET_PREFERRED_LOCATION => (Topic::PreferredLocation, None),
            SET_ACCESSED_BY => (Topic::AccessedBy(user()?), Some(user()?)),
            UNSET_ACCESSED_BY => (Topic::AccessedBy(user()?), None),
            _ => return Err(Error::InvalidValue),
        };
        driver.advice.set(topic, address..address + size, location);
        Ok(())
    })
}

/// `room` is in bytes. Only the list of users has more than one number.
fn recall(out: Out<i32>, room: usize, which: u32, address: u64, size: u64) -> Result {
    with_context(|driver, _| {
        let count = room / size_of::<i32>();
        let fits = room.is_multiple_of(size_of::<i32>()) && (count == 1 || count > 1 && which == ACCESSED_BY);
        ensure(fits && size > 0 && driver.is_managed(address, size))?;
        let get = |topic| driver.advice.get(topic, address..address + size);
        let device_of = |(kind, id)| if kind == LOCATION_DEVICE { id } else { DEVICE_CPU };
        let is_preference = matches!(which, PREFERRED_DEVICE | PREFERRED_TYPE | PREFERRED_ID);
        let location = get(if is_preference { Topic::PreferredLocation } else { Topic::LastPrefetch });
        match which {
            READ_MOSTLY => out.write(get(Topic::ReadMostly).is_some().into()),
            PREFERRED_DEVICE | PREFETCH_DEVICE => out.write(location.map_or(DEVICE_INVALID, device_of)),
            PREFERRED_TYPE | PREFETCH_TYPE => out.write(location.map_or(0, |(kind, _)| kind as i32)),
            PREFERRED_ID | PREFETCH_ID => out.write(location.map_or(DEVICE_INVALID, |(_, id)| id)),
            ACCESSED_BY => {
                let users = [HOST, DEVICE].into_iter().filter_map(|user| get(Topic::AccessedBy(user))).map(device_of);
                out.write_all(&users.chain(std::iter::repeat(DEVICE_INVALID)).take(count).collect::<Vec<_>>())
            }
            _ => Err(Error::InvalidValue),
        }
    })
}

/// Only a whole allocation can be attached.
fn attach(stream: StreamId, address: u64, size: u64, flags: u32) -> Result {
    with_stream(stream, |driver, queue| {
        let whole = driver.allocation_starting_at(address).filter(|allocation| allocation.kind.is_managed());
        ensure(whole.is_some_and(|allocation| size == 0 || size == allocation.size))?;
        ensure(matches!(flags, 1 | 2) || (flags == ATTACH_SINGLE && !queue.is_legacy()))
    })
}

entry_points! {
    fn cuMemRangeGetAttribute(out: Out<i32>, room: usize, which: u32, address: u64, size: u64) {
        recall(out, room, which, address, size)
    }

    fn cuMemRangeGetAttributes(
        outs: In<Out<i32>>, rooms: In<usize>, which: In<u32>, count: usize, address: u64, size: u64,
    ) {
        (0..count).try_for_each(|index| recall(outs.at(index)?, rooms.at(index)?, which.at(index)?, address, size))
    }

    fn cuMemPrefetchAsync | cuMemPrefetchAsync_ptsz(address: u64, size: u64, device: i32, stream: StreamId) {
        prefetch(address, size, Location::of_device(device), stream)
    }

    fn cuMemPrefetchAsync_v2 | cuMemPrefetchAsync_v2_ptsz(
        address: u64, size: u64, location: Location, flags: u32, stream: StreamId,
    ) {
        prefetch(address, size, location, stream).and(ensure(flags == 0))
    }

    fn cuMemAdvise(address: u64, size: u64, advice: u32, device: i32) {
        advise(address, size, advice, Location::of_device(device))
    }

    fn cuMemAdvise_v2(address: u64, size: u64, advice: u32, location: Location) {
        advise(address, size, advice, location)
    }

    fn cuStreamAttachMemAsync | cuStreamAttachMemAsync_ptsz(stream: StreamId, address: u64, size: u64, flags: u32) {
        attach(stream, address, size, flags)
    }
}
