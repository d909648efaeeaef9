//! Races between streams, and with the host, are judged by order alone.

use warpsmith_driver::{Address, Call, Command, HostFunction, Integer, StreamId};

use crate::fixture::{COPY, Fixture, STORE, launch_of, load, ptx, store, unified};

const COUNT: &str = "red.add.u32 [%a], 1;";
/// Writes the word at its first argument, and then sets the flag at its second.
const PUBLISH: &str = "st.u32 [%a], 7; fence.acq_rel.sys; st.volatile.u32 [%b], 1;";

/// Gives what a sanitized driver reports. The steps get a device buffer and a pinned one, both zeroed.
fn report_of(steps: impl FnOnce(&Fixture, u64, u64)) -> String {
    let it = Fixture::new(true);
    let [device, pinned] = [it.device(4096), it.pinned(1 << 16)];
    it.submit(Command::Fill { to: device, element: Integer::U8(0), pitch: 0, extent: [4096, 1] }).unwrap();
    it.wait(it.queue).unwrap();
    steps(&it, device, pinned);
    it.driver.wait(&it.driver.with(|driver| driver.all_work())).unwrap();
    it.log()
}

#[track_caller]
fn assert_race(report: &str, parts: &[&str]) {
    assert!(report.contains("<finding>") && parts.iter().all(|part| report.contains(part)), "{report}");
}

#[test]
fn two_streams_race_unless_something_orders_them() {
    let with = |order: fn(&Fixture, warpsmith_driver::Queue)| {
        report_of(|it, device, _| {
            let other = it.stream(false);
            it.launch(it.queue, STORE, [device, 0]);
            order(it, other);
            it.launch(other, COPY, [device + 4, device]);
        })
    };
    let parts = ["`work` in stream 2 reads bytes at offset 0", "in stream 1 may be writing", "cudaStreamWaitEvent"];
    assert_race(&with(|_, _| {}), &parts);
    assert_race(&with(|it, other| it.wait(other).unwrap()), &parts);
    assert_eq!(with(|it, other| it.submit_to(other, Command::WaitForEvent(it.record(it.queue))).unwrap()), "");
    assert_eq!(with(|it, _| it.submit_to(it.queue_of(StreamId::LEGACY), Command::Nothing).unwrap()), "");
    assert_eq!(with(|it, _| it.wait(it.queue).unwrap()), "");
    assert_eq!(with(|it, _| it.query(it.queue).unwrap()), "");
}

#[test]
fn streams_may_share_reads_atomics_and_different_parts() {
    let pair = |first: &'static str, second: &'static str, offset: u64| {
        report_of(|it, device, _| {
            it.launch(it.queue, first, [device, device + 64]);
            it.launch(it.stream(false), second, [device + offset, device + 64]);
        })
    };
    assert_eq!([pair(COPY, COPY, 4), pair(COUNT, COUNT, 0)], ["", ""]);
    assert_race(&pair(COPY, COPY, 0), &["writes bytes", "may be writing"]);
    assert_race(&pair(COPY, STORE, 64), &["writes bytes at offset 64", "may be reading"]);
    assert_race(&pair(COUNT, STORE, 0), &["may be writing"]);
}

#[test]
fn the_footprint_of_a_warps_loop_is_exact() {
    // Each of 32 threads reads its own word of rows 0, 2, 4 and 6, which have 128 bytes.
    let body = "mov.u32 %r, %tid.x; mul.wide.u32 %w, %r, 4; add.u64 %w, %w, %a; add.u64 %b, %w, 1024; \
                again: ld.global.u32 %r, [%w]; add.u64 %w, %w, 256; setp.lt.u64 %p, %w, %b; @%p bra again;";
    for (offset, races) in
        [(0, true), (124, true), (128, false), (252, false), (892, true), (896, false), (1024, false)]
    {
        let report = report_of(|it, device, _| {
            it.submit(launch_of(it.function(&ptx(body)), 32, [device, 0])).unwrap();
            it.launch(it.stream(false), STORE, [device + offset, 0]);
        });
        assert_eq!(report.contains("race"), races, "at {offset}: {report}");
    }
}

#[test]
fn pooled_memory_is_used_only_between_its_allocation_and_its_freeing() {
    let with = |waits_for_allocation: bool, is_waited_for: bool| {
        report_of(|it, _, _| {
            let other = it.stream(false);
            let scratch = it.driver.with(|driver| driver.allocate_pooled(it.queue, 4, driver.pools.current())).unwrap();
            if waits_for_allocation {
                it.submit_to(other, Command::WaitForEvent(it.record(it.queue))).unwrap();
            }
            it.launch(other, STORE, [scratch, 0]);
            if is_waited_for {
                it.submit(Command::WaitForEvent(it.record(other))).unwrap();
            }
            it.submit(Command::Free(scratch)).unwrap();
        })
    };
    assert_eq!(with(true, true), "");
    assert_race(&with(false, true), &["the allocation in stream 1"]);
    assert_race(&with(true, false), &["the freeing in stream 1"]);
}

#[test]
fn the_host_races_with_work_that_it_has_not_waited_for() {
    let early = report_of(|it, _, pinned| {
        it.launch(it.queue, STORE, [pinned + 8, 0]);
        it.wait(it.stream(true)).unwrap();
        load(pinned + 8);
    });
    assert_race(&early, &["the host reads bytes at offset 8", "the kernel `work`", "cudaStreamSynchronize"]);
    let overwritten = report_of(|it, device, pinned| {
        it.transfer(it.queue, Address::Device(device), unified(pinned), 16, Call::Async).unwrap();
        assert_eq!(load(pinned), 0);
        store(pinned + 16, 1);
        assert_eq!(it.log(), "");
        store(pinned + 12, 1);
    });
    // Elsewhere only the first access to a page is judged.
    if cfg!(target_arch = "x86_64") {
        assert_race(&overwritten, &["the host writes bytes at offset 12", "a copy in stream 1 may be reading"]);
    }
}

#[test]
fn the_host_is_ordered_by_waits_flags_and_host_functions() {
    let with = |order: fn(&Fixture, u64, u64)| {
        report_of(|it, device, pinned| {
            it.launch(it.queue, PUBLISH, [pinned, pinned + 8192]);
            order(it, device, pinned + 8192);
            assert_eq!(load(pinned), 7);
        })
    };
    assert_race(&with(|_, _, _| {}), &["the host reads"]);
    assert_eq!(with(|it, _, _| it.wait(it.queue).unwrap()), "");
    assert_eq!(with(|it, device, _| assert!(it.read::<4>(device).is_ok())), "");
    assert_eq!(with(|_, _, flag| assert_eq!(load(flag), 1)), "");
    assert_eq!(with(|it, _, _| it.submit(Command::Call(HostFunction::new(|_| {}))).unwrap()), "");
}

#[test]
fn a_system_call_may_fill_the_part_of_a_buffer_that_is_not_in_flight() {
    let report = report_of(|it, _, pinned| {
        let half = 30_000;
        let device = it.device(half as u64);
        it.transfer(it.queue, Address::Device(device), unified(pinned), half, Call::Async).unwrap();
        // SAFETY: the buffer has twice that many bytes.
        let rest = unsafe { std::slice::from_raw_parts_mut((pinned as *mut u8).add(half), half) };
        std::io::Read::read_exact(&mut std::fs::File::open("/dev/zero").unwrap(), rest).unwrap();
    });
    assert_eq!(report, "");
}

#[test]
fn a_copy_to_constant_memory_races_with_a_kernel_that_reads_it() {
    let with = |offset: u64| {
        report_of(|it, device, pinned| {
            let reader = String::from_utf8(ptx("ld.const.u32 %r, [table+4]; st.u32 [%a], %r;")).unwrap();
            let reader = reader.replace(".visible .entry", ".const .align 4 .u32 table[4]; .visible .entry");
            let (function, table) = it.driver.with(|driver| {
                let module = driver.load(Some(it.context), "work.ptx", reader.as_bytes()).unwrap();
                let function = driver.modules.get(module).unwrap().function_named(b"work").unwrap();
                (function, driver.variable(module, "table").unwrap().0)
            });
            it.submit(launch_of(function, 32, [device, 0])).unwrap();
            it.transfer(it.stream(false), Address::Device(table + offset), unified(pinned), 4, Call::Async).unwrap();
        })
    };
    assert_race(&with(4), &["a copy in stream 2 writes bytes at offset 4 of the constant `table`", "may be reading"]);
    assert_eq!([with(0), with(8)], ["", ""]);
}

#[test]
fn the_host_is_caught_using_a_buffer_that_it_has_freed() {
    let report = report_of(|it, _, pinned| {
        it.driver.with(|driver| driver.free_pinned(pinned)).unwrap();
        let next = it.pinned(1 << 16);
        store(next, 1);
        assert_eq!(it.log(), "");
        store(pinned + 5000, 1);
    });
    assert_race(&report, &["the host writes bytes at offset 5000 of a buffer from cuMemHostAlloc, which was freed"]);
}
