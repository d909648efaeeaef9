//! What calls do, and what they refuse.

use warpsmith_driver::{Address, Command, Error, Fault, InputKind, Integer, Link, Rows, StreamId, device};
use warpsmith_fatbin::Image;
use warpsmith_ptx::PtxTarget;

use crate::fixture::{Fixture, MEMORY_BYTES, STORE, launch_of, load, ptx};

#[test]
fn a_stream_fills_launches_and_copies_in_order() {
    let it = Fixture::new(false);
    let [rows, packed] = [16, 4].map(|size| it.device(size));
    it.submit(Command::Fill { to: rows, element: Integer::U16(0x0201), pitch: 8, extent: [2, 2] }).unwrap();
    it.launch(it.queue, STORE, [rows + 4, 0]);
    assert_eq!(it.read(rows), Ok([1, 2, 1, 2, 7, 0, 0, 0, 1, 2, 1, 2, 0, 0, 0, 0]));

    let from = Rows { start: Address::Device(rows), origin: [3, 0, 0], pitch: 8, height: 0 };
    let to = Rows { start: Address::Device(packed), origin: [0; 3], pitch: 2, height: 0 };
    assert_eq!(it.submit(Command::CopyBox { to, from, extent: [2, 3, 1] }), Err(Error::InvalidValue));
    assert_eq!(it.read(packed), Ok([0; 4]), "a copy that is refused writes nothing");
    it.submit(Command::CopyBox { to, from, extent: [2, 2, 1] }).unwrap();
    assert_eq!(it.read(packed), Ok([2, 7, 2, 0]));
    assert_eq!(it.log(), "");
}

#[test]
fn later_ptx_stands_in_for_the_machine_code_of_the_claimed_gpu() {
    let target = |arch: &str| PtxTarget { arch: arch.parse().unwrap(), version: "7.8".parse().unwrap() };
    let later = String::from_utf8(ptx(STORE)).unwrap().replace("7.0", "7.8").replace("sm_80", "sm_90");
    let images = [Image::Cubin(b"\x7fELF".into(), target("sm_80")), Image::Ptx(later.into(), target("sm_90"))];
    let fatbin = warpsmith_fatbin::write(&images);

    let it = Fixture::on(86, false);
    let word = it.device(4);
    it.submit(launch_of(it.function(&fatbin), 1, [word, 0])).unwrap();
    assert_eq!(it.read(word), Ok([7, 0, 0, 0]));

    let older = Fixture::on(75, false);
    let refusal = older.driver.with(|driver| driver.load(Some(older.context), "work", &fatbin)).unwrap_err();
    assert_eq!(refusal.error, Error::NoBinaryForGpu);
}

#[test]
fn a_fault_comes_back_from_later_calls_in_every_context() {
    let it = Fixture::new(false);
    let other = it.driver.with(|driver| driver.contexts.create(0)).unwrap();
    it.launch(it.queue, STORE, [0, 0]);
    let fault = Some(Error::Fault(Fault::IllegalAddress));
    assert_eq!(it.wait(it.queue).err(), fault);
    assert!(it.log().starts_with("in kernel `work`") && it.log().ends_with("<fault>"), "{}", it.log());
    it.driver.with(|driver| {
        assert_eq!(driver.queue(StreamId::NULL, Some(other)).err(), fault);
        assert_eq!(driver.destroy_context(it.context), Ok(()));
        assert_eq!(driver.contexts.create(0).err(), fault);
    });
}

#[test]
fn a_pointer_to_pageable_memory_is_named_as_such() {
    let it = Fixture::new(false);
    let host = Box::new(0u32);
    it.launch(it.queue, "st.u32 [%b], 7;", [it.device(4), &raw const *host as u64]);
    assert!(it.wait(it.queue).is_err());
    assert!(it.log().contains("argument 1 points to the host's own memory"), "{}", it.log());
}

#[test]
fn a_copy_out_of_bounds_is_a_finding_only_when_sanitizing() {
    for sanitizes in [false, true] {
        let it = Fixture::new(sanitizes);
        assert_eq!(it.read::<5>(it.device(4)), Err(Error::InvalidValue));
        assert_eq!(it.log().contains("<finding>"), sanitizes);
    }
}

#[test]
fn a_context_takes_with_it_all_but_libraries_and_pooled_memory() {
    let Fixture { driver, context, queue, .. } = Fixture::new(false);
    driver.with(|driver| {
        let [module, library] = [Some(context), None].map(|owner| driver.load(owner, "a.ptx", &ptx(STORE)).unwrap());
        let event = driver.create_event(context, 0).unwrap();
        let pool = driver.pools.create(Some(100));
        let pooled = driver.allocate_pooled(queue, 60, pool).unwrap();
        assert_eq!(driver.allocate_pooled(queue, 60, pool), Err(Error::OutOfMemory));
        driver.allocate_pinned(context, 1000, 0).unwrap();

        driver.destroy_context(context).unwrap();
        assert!(driver.modules.get(module).is_err() && driver.modules.get(library).is_ok());
        assert_eq!([driver.destroy_event(event), driver.destroy_stream(queue.stream)], [Err(Error::InvalidHandle); 2]);
        assert_eq!(driver.free_memory(), MEMORY_BYTES - 60);
        driver.free(pooled).unwrap();
        assert_eq!(driver.pools.get(pool).map(|pool| [pool.used(), pool.most_used]), Ok([0, 60]));
    });
}

#[test]
fn a_faulty_input_leaves_a_link_as_it_was() {
    let it = Fixture::new(false);
    let mut link = Link::new(it.driver.with(|driver| driver.gpu), None);
    assert_eq!(link.add(InputKind::Ptx, "bad.ptx", &ptx("(")).unwrap_err().error, Error::InvalidPtx);
    link.add(InputKind::Ptx, "store.ptx", &ptx(STORE)).unwrap();
    let address = it.device(4);
    it.submit(launch_of(it.function(&link.complete().unwrap()), 1, [address, 0])).unwrap();
    assert_eq!(it.read(address), Ok([7, 0, 0, 0]));
}

#[test]
fn the_host_uses_a_managed_variable_at_its_own_address() {
    let it = Fixture::new(false);
    let text = String::from_utf8(ptx("red.global.add.u32 [count], 1;")).unwrap();
    let function =
        it.function(text.replace(".visible", ".global .attribute(.managed) .u32 count = 4; .visible").as_bytes());
    let (address, size) =
        it.driver.with(|driver| driver.variable(driver.modules.function(function)?.module, "count")).unwrap();
    assert!(load(address) == 4 && it.driver.with(|driver| driver.is_managed(address, size)));
    it.submit(launch_of(function, 3, [0, 0])).unwrap();
    it.wait(it.queue).unwrap();
    assert_eq!(load(address), 7);
}

#[test]
fn the_device_is_visible_where_the_list_starts_with_it() {
    assert_eq!(["0", "0,1", " 0 ,-1,0", "GPU-77617270-73"].map(device::check_visible), [Ok(()); 4]);
    assert_eq!(["", "-1", "1,0", "GPU-", "GPU-00", "none"].map(device::check_visible), [Err(Error::NoDevice); 6]);
    assert_eq!(device::check_visible("0,0"), Err(Error::InvalidDevice));
}
