//! Work runs while the host goes on, in the order that streams and events give it.

use std::sync::Mutex;
use std::sync::mpsc;

use warpsmith_driver::{Address, Call, Command, Condition, Error, Fault, HostFunction, Integer, Queue, StreamId};

use crate::fixture::{COPY, Fixture, POLL, STORE, launch_of, load, ptx, store, unified};

/// Holds a stream until the word that it gives is set.
fn hold(it: &Fixture, queue: Queue) -> u64 {
    let address = it.pinned(4);
    let wait = Command::WaitForValue { address, value: Integer::U32(1), condition: Condition::Equal };
    it.submit_to(queue, wait).map(|()| address).unwrap()
}

#[test]
fn a_kernel_waits_for_the_host_or_for_another_stream() {
    for sanitizes in [false, true] {
        let it = Fixture::new(sanitizes);
        let [out, flag] = [it.device(4), it.pinned(4)];
        it.launch(it.queue, POLL, [out, flag]);
        assert_eq!(it.query(it.queue), Err(Error::NotReady));
        store(flag, 3);
        assert_eq!(it.read(out), Ok([3, 0, 0, 0]));

        let flag = it.device(4);
        it.submit(Command::WriteValue { address: flag, value: Integer::U32(0) }).unwrap();
        it.wait(it.queue).unwrap();
        it.launch(it.queue, POLL, [out, flag]);
        it.launch(it.stream(false), STORE, [flag, 0]);
        assert_eq!(it.read(out), Ok([7, 0, 0, 0]));
        assert_eq!(it.log(), "");
    }
}

#[test]
fn a_running_kernel_can_use_memory_that_is_newer_than_it() {
    let it = Fixture::new(false);
    let [mailbox, started] = [it.pinned(8), it.pinned(4)];
    let body = "st.volatile.u32 [%b], 1; again: ld.volatile.u64 %w, [%a]; setp.eq.u64 %p, %w, 0; @%p bra again; st.u32 [%w], 9;";
    it.launch(it.queue, body, [mailbox, started]);
    while load(started) == 0 {
        std::thread::yield_now();
    }
    let late = it.device(4);
    it.submit_to(it.stream(true), Command::WriteValue { address: mailbox, value: Integer::U64(late) }).unwrap();
    assert_eq!(it.read(late), Ok([9, 0, 0, 0]));
}

#[test]
fn the_legacy_stream_and_blocking_streams_wait_for_each_other() {
    let it = Fixture::new(false);
    let [legacy, own] = [StreamId::LEGACY, StreamId::PER_THREAD].map(|id| it.queue_of(id));
    let [blocking, apart] = [false, true].map(|is_non_blocking| it.stream(is_non_blocking));
    let gate = hold(&it, it.queue);
    it.driver.with(|driver| driver.destroy_stream(it.queue.stream)).unwrap();
    assert_eq!([legacy, blocking, own].map(|queue| it.query(queue)), [Err(Error::NotReady), Ok(()), Ok(())]);
    it.submit_to(legacy, Command::Nothing).unwrap();
    assert_eq!([blocking, own, apart].map(|queue| it.query(queue).is_ok()), [false, false, true]);
    store(gate, 1);
    assert_eq!(it.wait(blocking), Ok(()));
}

#[test]
fn a_wait_keeps_the_recording_that_it_saw() {
    let it = Fixture::new(false);
    let [first, second] = [0; 2].map(|_| it.stream(true));
    let gate = hold(&it, first);
    let event = it.record(first);
    it.submit_to(second, Command::WaitForEvent(event)).unwrap();
    assert_eq!(it.driver.with(|driver| driver.elapsed_milliseconds(event, event)), Err(Error::NotReady));
    it.submit(Command::Record(event)).unwrap();
    assert_eq!(it.driver.with(|driver| driver.elapsed_milliseconds(event, event)), Ok(0.0));
    assert_eq!(it.query(second), Err(Error::NotReady));
    store(gate, 1);
    assert_eq!(it.wait(second), Ok(()));
}

#[test]
fn a_wait_compares_counters_that_wrap() {
    let it = Fixture::new(false);
    let address = it.pinned(4);
    store(address, 1);
    let wait = |value| Command::WaitForValue { address, value: Integer::U32(value), condition: Condition::AtLeast };
    assert_eq!([u32::MAX, 1].map(|value| it.submit(wait(value)).and_then(|()| it.wait(it.queue))), [Ok(()); 2]);
    it.submit(wait(2)).unwrap();
    assert_eq!(it.query(it.queue), Err(Error::NotReady));
    store(address, 2);
    assert_eq!(it.wait(it.queue), Ok(()));
}

#[test]
fn a_copy_reads_pageable_memory_at_once_and_pinned_memory_in_its_turn() {
    let it = Fixture::new(false);
    let [out, pinned] = [it.device(8), it.pinned(4)];
    let mut pageable = 1u32;
    let source = &raw mut pageable as u64;
    let gate = hold(&it, it.queue);
    it.transfer(it.queue, Address::Device(out), unified(source), 4, Call::Async).unwrap();
    it.transfer(it.queue, Address::Device(out + 4), unified(pinned), 4, Call::Async).unwrap();
    [source, pinned].into_iter().for_each(|address| store(address, 2));
    store(gate, 1);
    assert_eq!(it.read(out), Ok([1, 0, 0, 0, 2, 0, 0, 0]));
}

#[test]
fn memory_is_given_back_in_its_turn() {
    let it = Fixture::new(false);
    let out = it.device(4);
    let pool = it.driver.with(|driver| driver.pools.current());
    let used = || it.driver.with(|driver| driver.pools.get(pool).unwrap().used());
    let gate = hold(&it, it.queue);
    let scratch = it.driver.with(|driver| driver.allocate_pooled(it.queue, 4, pool)).unwrap();
    it.launch(it.queue, STORE, [scratch, 0]);
    it.launch(it.queue, COPY, [out, scratch]);
    assert_eq!([0; 2].map(|_| it.submit(Command::Free(scratch))), [Ok(()), Err(Error::InvalidValue)]);
    assert_eq!(used(), 4);
    store(gate, 1);
    assert_eq!((it.read(out), used()), (Ok([7, 0, 0, 0]), 0));
}

#[test]
fn after_a_fault_work_is_skipped_and_host_functions_are_told() {
    let it = Fixture::new(false);
    let out = it.pinned(4);
    let gate = hold(&it, it.queue);
    let (sender, receiver) = mpsc::channel();
    let sender = Mutex::new(sender);
    let call = Command::Call(HostFunction::new(move |health| sender.lock().unwrap().send(health).unwrap()));
    it.submit(call.clone()).unwrap();
    it.launch(it.queue, "trap;", [0, 0]);
    it.launch(it.queue, STORE, [out, 0]);
    it.submit(call).unwrap();
    store(gate, 1);
    assert_eq!([0; 2].map(|_| receiver.recv().unwrap()), [Ok(()), Err(Error::Fault(Fault::Other))]);
    assert_eq!(load(out), 0);
}

#[test]
fn many_threads_and_a_long_backlog_lose_no_work() {
    let it = Fixture::new(false);
    let count = it.device(4);
    let function = it.function(&ptx("red.add.u32 [%a], 1;"));
    std::thread::scope(|scope| {
        for waits_every in [1, 7, usize::MAX] {
            let it = &it;
            scope.spawn(move || {
                let queue = it.queue_of(StreamId::PER_THREAD);
                for round in 1..=10_000 {
                    it.submit_to(queue, launch_of(function, 1, [count, 0])).unwrap();
                    if round % waits_every == 0 {
                        it.wait(queue).unwrap();
                    }
                }
            });
        }
    });
    it.driver.wait(&it.driver.with(|driver| driver.work_of(it.context))).unwrap();
    assert_eq!(it.read(count), Ok(30_000u32.to_le_bytes()));
}
