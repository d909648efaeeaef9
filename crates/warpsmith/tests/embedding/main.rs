//! Warpsmith inside other programs: the Rust library, the C libraries, and `exec`.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, clippy::print_stdout)]

/// Calls a function of a C library, whose parameters have the types of the arguments.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),*)) => { call!($library, $name($($argument),*) -> i32) };
    ($library:expr, $name:ident($($argument:expr),*) -> $result:ty) => {{
        let function = crate::function::<extern "C" fn($(call!(@any $argument)),*) -> $result>(&$library, stringify!($name));
        function($($argument),*)
    }};
    (@any $argument:expr) => { _ };
}

#[macro_use]
mod cuda;

mod clients;
mod cudart;
mod exec;
mod graphs;
mod library;
mod mlir_runtime;
mod model;
mod nvjitlink;
mod nvvm;
mod programs;
mod sharing;
mod textures;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use assert_cmd::assert::{Assert, OutputAssertExt};
use libloading::Library;
use tempfile::TempDir;

const KERNELS: &str = include_str!("kernels.ptx");
const NULL: usize = 0;

fn function<T: Copy>(library: &Library, name: &str) -> T {
    // SAFETY: each test gives the arguments that the API documents.
    *unsafe { library.get::<T>(name) }.unwrap()
}

/// Cargo builds the libraries beside this test, since they are among its dependencies.
fn built(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(name)
}

fn scratch() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// A copy has state of its own, as it would in a new process.
fn fresh_library(name: &str) -> &'static Library {
    let folder = scratch();
    fs::copy(built(name), folder.path().join(name)).unwrap();
    // SAFETY: it is our own library, and it is never unloaded.
    Box::leak(Box::new(unsafe { Library::new(folder.path().join(name)) }.unwrap()))
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A folder with the program alone, as `cargo install` leaves it.
struct Installation(TempDir);

impl Installation {
    fn new() -> Installation {
        let folder = scratch();
        fs::hard_link(env!("CARGO_BIN_EXE_warpsmith"), folder.path().join("warpsmith")).unwrap();
        Installation(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `words` are split at spaces.
    fn exec(&self, words: &str) -> Command {
        let mut command = Command::new(self.path("warpsmith"));
        command.current_dir(self.0.path()).env("XDG_CACHE_HOME", self.path("cache"));
        command.arg("exec").args(words.split_whitespace());
        command
    }
}

/// For what depends on the environment or prints: runs the calling test again under `exec`, where it runs `body` alone.
fn under_exec(options: &str, variables: &[(&str, &str)], body: impl FnOnce()) -> Assert {
    if env::var_os("IS_UNDER_EXEC").is_some() {
        body();
        std::process::exit(0);
    }
    let installation = Installation::new();
    let test = std::thread::current();
    let mut command = installation.exec(options);
    command.arg("--").arg(env::current_exe().unwrap()).args(["--exact", test.name().unwrap(), "--nocapture"]);
    command.env("IS_UNDER_EXEC", "1").envs(variables.iter().copied()).assert()
}

fn assert_has(text: impl AsRef<[u8]>, parts: &[&str]) {
    let text = String::from_utf8_lossy(text.as_ref());
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is missing from:\n{text}"));
}
