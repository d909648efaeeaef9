//! The cache of parsed headers changes nothing but the time.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::{Desk, assert_has, printed, with_real_toolkit};

const SOURCE: &str = "#include <stdio.h>
#ifndef STEP
#define STEP 1
#endif
__global__ void k(float *out) {
  out[threadIdx.x] = sinf(out[0]) + STEP;
  printf(\"%d\", 1.5);
}";

impl Desk {
    fn cached(&self, words: &str) -> Command {
        let mut command = with_real_toolkit(self.command(words));
        command.env("XDG_CACHE_HOME", self.0.path().join("cache")).env_remove("WARPSMITH_HEADER_CACHE");
        command
    }

    /// What a command prints, which has to be the same with the cache off.
    #[track_caller]
    fn as_without_cache(&self, words: &str, status: i32) -> String {
        let with = printed(&mut self.cached(words), status);
        assert_eq!(with, printed(self.cached(words).env("WARPSMITH_HEADER_CACHE", "0"), status));
        with
    }

    fn precompiled_headers(&self) -> Vec<PathBuf> {
        let entries = self.0.path().join("cache/warpsmith/headers").read_dir().into_iter().flatten();
        entries.map(|it| it.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "pch")).collect()
    }
}

#[test]
#[ignore = "needs clang and a toolkit"]
fn only_macros_that_the_headers_know_get_an_entry_of_their_own() {
    let desk = Desk::with(&[("k.cu", SOURCE), ("include/mine.h", "")]);
    printed(desk.cached("compile k.cu").env("WARPSMITH_HEADER_CACHE", "0"), 0);
    assert!(!desk.0.path().join("cache").exists());
    assert_has(&desk.as_without_cache("compile k.cu -DSTEP=2", 0), &["-Wformat", "0f40000000"]);
    assert_has(&desk.as_without_cache("compile k.cu -DSTEP=4 -I include", 0), &["0f40800000"]);
    assert_eq!(desk.precompiled_headers().len(), 1);
    desk.as_without_cache("compile k.cu -DNDEBUG", 0);
    assert_eq!(desk.precompiled_headers().len(), 2);
    assert_has(&desk.as_without_cache("compile k.cu -DSTEP=1 -DSTEP=2", 0), &["redefined"]);
    assert_has(&desk.as_without_cache("compile k.cu -DSTEP=nothing", 1), &["undeclared identifier"]);
}

#[test]
#[ignore = "needs clang and a toolkit"]
fn a_header_that_comes_to_hide_a_cached_one_is_read() {
    let desk = Desk::with(&[("k.cu", SOURCE), ("include/mine.h", "")]);
    let include = desk.0.path().join("include");
    let with_variable = |name| printed(desk.cached("compile k.cu").env(name, &include), 0);
    assert!(!with_variable("CPLUS_INCLUDE_PATH").contains("0f41000000"));
    desk.write("include/time.h", b"#include_next <time.h>\n#define STEP 8\n");
    assert_has(&with_variable("CPLUS_INCLUDE_PATH"), &["0f41000000"]);
    desk.write("include/time.h", b"#include_next <time.h>\n#define STEP 4\n");
    assert_has(&with_variable("CPLUS_INCLUDE_PATH"), &["0f40800000"]);
    assert_has(&with_variable("CPATH"), &["0f40800000"]);
    assert_has(&desk.as_without_cache("compile k.cu -I include", 0), &["0f40800000"]);
}

#[test]
#[ignore = "needs clang and a toolkit"]
fn a_damaged_or_unusable_cache_costs_only_time() {
    let desk = Desk::with(&[("k.cu", SOURCE)]);
    let wanted = printed(&mut desk.cached("compile k.cu"), 0);
    let [header] = &desk.precompiled_headers()[..] else { panic!("there is one entry") };
    let mut bytes = fs::read(header).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(header, &bytes).unwrap();
    assert_eq!(printed(&mut desk.cached("compile k.cu"), 0), wanted);
    assert!(desk.precompiled_headers().iter().all(|header| fs::read(header).unwrap() != bytes));
    assert_eq!(printed(desk.cached("compile k.cu").env("XDG_CACHE_HOME", desk.0.path().join("k.cu")), 0), wanted);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs clang and a toolkit"]
fn an_object_and_its_rule_for_make_are_as_without_the_cache() {
    let desk = Desk::with(&[("k.cu", SOURCE), ("first.h", "#define STEP 2\n")]);
    let made = |limit: &str| {
        printed(desk.cached("cc -c k.cu -MD -include first.h").env("WARPSMITH_HEADER_CACHE", limit), 0);
        ["k.o", "k.d"].map(|name| fs::read(desk.0.path().join(name)).unwrap())
    };
    assert!(made("0") == made("100"));
    assert_eq!(desk.precompiled_headers().len(), 2);
}
