//! `as`, `dis`, `info` and `run` on AMD code objects, and launching one from the library.

use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use warpsmith::amd::Assembler;
use warpsmith::{Device, ErrorKind, Launch};

const KERNEL: &str = ".include \"sizes.inc\"\n.globl k\n.p2align 8\n.type k,@function\nk: v_mov_b32 v0, 1\ns_endpgm\n\
                      .size k, . - k\n.rodata\n.p2align 6\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 50\n\
                      .amdhsa_next_free_sgpr 2\n.amdhsa_group_segment_fixed_size LDS\n.end_amdhsa_kernel\n";

/// The exit status, and what was printed on either stream.
fn warpsmith(folder: &Path, words: &str) -> (i32, String) {
    let output = cargo_bin_cmd!("warpsmith").current_dir(folder).args(words.split(' ')).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn project() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("include")).unwrap();
    fs::write(folder.path().join("include/sizes.inc"), "LDS = 4096\n").unwrap();
    fs::write(folder.path().join("k.s"), KERNEL).unwrap();
    assert_eq!(
        warpsmith(folder.path(), "as k.s -I include --arch gfx908:xnack- --shared -o k.hsaco"),
        (0, String::new())
    );
    folder
}

#[test]
fn a_loadable_object_comes_back_identical() {
    let folder = project();
    assert_eq!(warpsmith(folder.path(), "dis k.hsaco -o again.s").0, 0);
    assert_eq!(warpsmith(folder.path(), "as again.s --shared -o again.hsaco").0, 0);
    let [first, again] = ["k.hsaco", "again.hsaco"].map(|name| fs::read(folder.path().join(name)).unwrap());
    assert!(first == again);
}

#[test]
fn parts_are_printed_and_listed() {
    let folder = project();
    fs::write(folder.path().join("code.bin"), [0, 0, 0x81, 0xBF, 7]).unwrap();
    let cases = [
        ("dis k.hsaco --symbol k.kd", ".amdhsa_next_free_vgpr 52"),
        ("dis k.hsaco --arch gfx908 --symbol k", "k:\n\tv_mov_b32_e32 v0, 1\n"),
        ("dis --raw --arch gfx900 code.bin", "\ts_endpgm\n\t.byte 0x07\n"),
        ("info k.hsaco", "LDS     4096 bytes"),
        ("info k.hsaco --json", "\"target\": \"gfx908:xnack-\""),
    ];
    for (words, wanted) in cases {
        let (status, printed) = warpsmith(folder.path(), words);
        assert!(status == 0 && printed.contains(wanted), "{words}: {printed}");
    }
}

#[test]
fn a_source_may_warn_and_print() {
    let folder = project();
    fs::write(folder.path().join("loud.s"), ".print \"said\"\n.warning \"mind the gap\"\n").unwrap();
    let (status, printed) = warpsmith(folder.path(), "as loud.s --arch gfx900 -o loud.o");
    assert!(status == 0 && printed.starts_with("said\nwarning: mind the gap") && printed.contains("loud.s:2:1"));
}

#[test]
fn a_fault_is_named_and_loses_no_output() {
    let folder = project();
    let before = fs::read(folder.path().join("k.hsaco")).unwrap();
    let cases = [
        ("as k.s --arch gfx908 -o k.hsaco", "cannot find the file `sizes.inc`"),
        ("as k.s -I include -o k.hsaco", "--arch"),
        ("as k.s --arch gfx980 -o k.hsaco", "did you mean"),
        ("as k.s --arch gfx1100:xnack+ -o k.hsaco", "does not have `xnack+`"),
        ("dis k.s -o k.hsaco", "k.s: it is no AMDGPU code object"),
        ("dis k.hsaco --arch gfx942", "0 (gfx908:xnack-)"),
        ("dis k.hsaco --symbol k.k", "did you mean"),
    ];
    for (words, wanted) in cases {
        let (status, printed) = warpsmith(folder.path(), words);
        assert!(status == 1 && printed.contains(wanted), "{words}: {printed}");
    }
    assert!(before == fs::read(folder.path().join("k.hsaco")).unwrap());
}

/// As clang's offload bundler lays them out.
fn bundle(objects: &[Vec<u8>]) -> Vec<u8> {
    let mut header = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &(objects.len() as u64).to_le_bytes()].concat();
    let mut start = header.len() + 24 * objects.len();
    for object in objects {
        header.extend([start, object.len(), 0].into_iter().flat_map(|number| (number as u64).to_le_bytes()));
        start += object.len();
    }
    [header, objects.concat()].concat()
}

fn assembled(source: &str, processor: &str) -> Vec<u8> {
    Assembler::new().target(processor.parse().unwrap()).assemble("k.s", source).unwrap()
}

#[test]
fn arch_chooses_what_runs_of_a_bundle() {
    let folder = tempfile::tempdir().unwrap();
    let objects = ["gfx90a", "gfx1030"].map(|processor| assembled(include_str!("run/amd_scratch.s"), processor));
    fs::write(folder.path().join("both"), bundle(&objects)).unwrap();
    let cases = [
        ("--arch gfx1030 zeros:u32:2", 0, "[0, 1]"),
        ("--arch gfx1030 --shared 70000 null", 1, "on gfx1030"),
        ("null", 1, "choose one with --arch"),
        ("--arch gfx942 null", 1, "0 (gfx90a), 1 (gfx1030)"),
    ];
    for (words, wanted_status, wanted) in cases {
        let (status, printed) = warpsmith(folder.path(), &format!("run both --block 2 {words}"));
        assert!(status == wanted_status && printed.contains(wanted), "{words}: {printed}");
    }
}

#[test]
fn the_library_launches_a_code_object() {
    let device = Device::cpu();
    let module = device.load("image.o", assembled(include_str!("run/amd_image.s"), "gfx942")).unwrap();
    let out = device.zeros::<u32>(2).unwrap();
    let launch = |threads| module.launch("image", &Launch::new([1, 1, 1], [threads, 1, 1]).buffer(&out).value(0_u64));
    module.write_variable("zero", &[1000_u32]).unwrap();
    launch(2).unwrap();
    assert_eq!(out.read().unwrap(), [1042, 1043]);
    assert_eq!(launch(3).unwrap_err().kind(), ErrorKind::OutOfBounds);
}
