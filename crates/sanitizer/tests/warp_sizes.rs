//! The sanitizer serves any machine. Here the events are made by hand, for one block of 128 threads.

use warpsmith_device::{Dispatch, ErrorKind, Kernel, Launch, Memory, Origin, Outcome, Pointer, Runs, Window};
use warpsmith_sanitizer::{
    Access, BlockRecord, Code, ControlFlow, Data, Deed, FrameLayout, LaunchRecord, Mask, Sanitizer, Site, Transfer,
};

const SITE: u32 = 1;
const WRITE: Deed = Deed::Write { changes: true };

struct StraightCode;

impl ControlFlow for StraightCode {
    fn comes_only_after(&self, _: Origin, _: Origin) -> bool {
        false
    }
}

/// `events` is also given the address of a buffer. Gives the message of the race, if there is one.
fn race(warp_size: usize, events: impl FnOnce(&mut Sanitizer<'_>, u64) -> Outcome) -> Option<String> {
    let mut memory = Memory::default();
    let buffer = memory.allocate(1024, "the buffer").unwrap();
    let dispatch = Dispatch {
        kernel: &Kernel {
            name: "k".into(),
            parameters: Vec::new(),
            max_block: None,
            required_block: None,
            clustering: Default::default(),
            limits: &warpsmith_device::Limits::NVIDIA,
        },
        launch: &Launch { block: [128, 1, 1], ..Launch::default() },
        memory: &memory,
        warp_size,
        files: &[],
        shared_variables: &[],
        dynamic_shared_start: 0,
        shared_bytes: 0,
    };
    let code = Code {
        sites: &[Site::default(), Site::default()],
        frames: &[FrameLayout::default()],
        kernel_frame: 16,
        advice: &warpsmith_sanitizer::Advice::CUDA,
        control_flow: &StraightCode,
    };
    let mut sanitizer = Sanitizer {
        dispatch: &dispatch,
        code: &code,
        launch: &mut LaunchRecord::default(),
        block: &mut BlockRecord::new(&dispatch, 0),
        warp: 0,
    };
    sanitizer.start_block(0);
    let fault = events(&mut sanitizer, buffer).err()?;
    assert_eq!(fault.kind, ErrorKind::Race);
    Some(fault.deed)
}

fn access(sanitizer: &mut Sanitizer<'_>, thread: usize, address: u64, deed: Deed) -> Outcome {
    let lane = thread % sanitizer.dispatch.warp_size;
    sanitizer.warp = thread / sanitizer.dispatch.warp_size;
    let access = Access { pointer: Pointer::new(Window::Global, address, lane), size: 4, deed };
    sanitizer.review(SITE, &Data::default(), &[access], 0, 1 << lane)
}

/// Thread 3 writes a word, some lanes of the first warp meet, and `reader` reads it.
fn races_after_meeting(warp_size: usize, members: Mask, reader: usize) -> bool {
    let found = race(warp_size, |sanitizer, buffer| {
        access(sanitizer, 3, buffer, WRITE)?;
        sanitizer.approach(SITE, members);
        sanitizer.meet(members, members, Mask::MAX >> (64 - warp_size))?;
        access(sanitizer, reader, buffer, Deed::Read)
    });
    found.is_some()
}

#[test]
fn a_meeting_orders_its_own_lanes_and_no_others() {
    assert!(races_after_meeting(32, u32::MAX.into(), 40));
    assert!(!races_after_meeting(32, u32::MAX.into(), 31));
    assert!(!races_after_meeting(64, Mask::MAX, 40));
    assert!(races_after_meeting(64, Mask::MAX, 64));
    assert!(!races_after_meeting(64, 1 << 3 | 1 << 40, 40));
    assert!(races_after_meeting(64, 1 << 35 | 1 << 40, 40));
    assert!(races_after_meeting(64, u32::MAX.into(), 40));
}

#[test]
fn the_short_way_knows_the_upper_lanes_of_a_wide_warp() {
    let found = race(64, |sanitizer, buffer| {
        let runs = Runs { starts: [buffer, buffer + 64], stride: 4 };
        let first = Pointer::new(Window::Global, buffer, 32);
        let store =
            Transfer { site: SITE, data: &Data::default(), size: 4, mask: Mask::MAX << 32, first, stack_end: 16, runs };
        assert!(sanitizer.pass::<true>(store, |lane| runs.address(lane)));
        access(sanitizer, 50, buffer + 4 * 18, Deed::Read)?;
        access(sanitizer, 18, buffer + 4 * 18, Deed::Read)
    });
    assert!(found.unwrap().contains("offset 72 of the buffer while thread (50,0,0)"));
}
