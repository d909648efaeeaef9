//! `as`, `dis` and `info` on AMD code objects, from the command line.

use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;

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
