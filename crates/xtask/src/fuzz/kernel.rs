//! A random module, written as a front end would write it: every variable in stack memory.
//!
//! Each has exactly one right result. Nothing overflows a flag, divides by zero or reads memory that was never written,
//! and each thread keeps to its own part of shared and global memory.

use std::fmt::{Display, Write};

use fastrand::Rng;

pub const THREADS: usize = 40;
/// Of each buffer, for each thread. Every region that a pointer may lead to has 16.
pub const WORDS: usize = 64;

/// The widths of the variables `%x0`, `%x1` and so on.
pub const VARIABLES: [u32; 10] = [32, 32, 32, 32, 64, 64, 16, 8, 1, 24];

pub struct Writer {
    pub random: Rng,
    text: String,
    names: usize,
    /// The helpers that are defined so far, and so may be called.
    pub helpers: usize,
    /// Pointers to 64 writable bytes, aligned to 16.
    pub regions: Vec<String>,
    /// The `i32` counters of the loops around, each below 64, and where `continue` and `break` go.
    pub counters: Vec<String>,
    pub exits: Vec<[String; 2]>,
    /// How many statements the function may still have.
    pub fuel: u32,
}

pub fn generate(seed: u64) -> String {
    let mut writer = Writer {
        random: Rng::with_seed(seed),
        text: format!(
            "@shared = internal addrspace(3) global [{} x i32] undef, align 16\n\
             @table = internal addrspace(4) constant [4 x i32] [i32 7, i32 -1, i32 65536, i32 12]\n",
            16 * THREADS
        ),
        names: 0,
        helpers: 0,
        regions: Vec::new(),
        counters: Vec::new(),
        exits: Vec::new(),
        fuel: 0,
    };
    for _ in 0..writer.random.usize(0..3) {
        writer.helper();
    }
    writer.kernel();
    writer.text + "!0 = !{!0, !{!\"llvm.loop.unroll.enable\"}}\n!1 = !{!1, !{!\"llvm.loop.unroll.count\", i32 3}}\n"
}

impl Writer {
    pub fn line(&mut self, line: impl Display) {
        _ = writeln!(self.text, "  {line}");
    }

    pub fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    /// Writes an instruction, and gives the name of its result.
    pub fn value(&mut self, instruction: impl Display) -> String {
        let name = format!("%{}", self.name());
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    pub fn label(&mut self, name: &str) {
        _ = writeln!(self.text, "{name}:");
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    /// Needs `%seed`, a pointer to 64 readable bytes.
    fn body(&mut self, regions: &[&str], fuel: u32) {
        self.line(
            "%array = alloca [16 x i32], align 16\n  %record = alloca [16 x i32], align 16\n  %chosen = alloca ptr",
        );
        let table = "ptr addrspacecast (ptr addrspace(4) @table to ptr)";
        self.line(format_args!(
            "%table = alloca [4 x i32]\n  call void @llvm.memcpy.p0.p0.i64(ptr %table, {table}, i64 16, i1 false)"
        ));
        for (index, bits) in VARIABLES.into_iter().enumerate() {
            self.line(format_args!("%x{index} = alloca i{bits}"));
            let word = self.value(format_args!("getelementptr i64, ptr %seed, i64 {}", index % 8));
            let word = self.value(format_args!("load i64, ptr {word}"));
            let initial = if self.random.bool() { self.constant(bits) } else { self.resized(word, 64, bits) };
            self.line(format_args!("store i{bits} {initial}, ptr %x{index}"));
        }
        self.line("call void @llvm.memcpy.p0.p0.i64(ptr align 16 %array, ptr align 16 %seed, i64 64, i1 false)");
        self.line("call void @llvm.memset.p0.i64(ptr align 16 %record, i8 3, i64 64, i1 false)");
        self.regions = regions.iter().chain(&["%array"]).map(|region| region.to_string()).collect();
        let first = self.pick(&self.regions.clone());
        self.line(format_args!("store ptr {first}, ptr %chosen"));
        self.fuel = fuel;
        while self.fuel > 0 {
            self.statement(0);
        }
    }

    fn helper(&mut self) {
        let (number, inlining) = (self.helpers, self.pick(&["", "", "noinline"]));
        let params = "ptr %given, ptr byval([16 x i32]) align 16 %seed, i32 %n, i32 %tid";
        _ = writeln!(self.text, "define internal {{ i32, i64 }} @helper{number}({params}) {inlining} {{");
        let regions = if self.random.bool() { &["%given"][..] } else { &["%given", "%seed"] };
        self.body(regions, 5);
        let (low, high) = (self.expression(32, 1), self.expression(64, 1));
        let pair = self.value(format_args!("insertvalue {{ i32, i64 }} poison, i32 {low}, 0"));
        let pair = self.value(format_args!("insertvalue {{ i32, i64 }} {pair}, i64 {high}, 1"));
        self.line(format_args!("ret {{ i32, i64 }} {pair}\n}}"));
        self.helpers += 1;
    }

    fn kernel(&mut self) {
        _ = writeln!(self.text, "define ptx_kernel void @random(ptr noalias %in, ptr %out, i32 %n) {{");
        self.line("%tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()");
        self.line(format_args!("%seed = getelementptr inbounds [{WORDS} x i32], ptr %in, i32 %tid"));
        self.line(format_args!("%global = getelementptr inbounds [{WORDS} x i32], ptr %out, i32 %tid"));
        self.line("%shared = getelementptr inbounds [16 x i32], ptr addrspacecast (ptr addrspace(3) @shared to ptr), i32 %tid");
        self.line("call void @llvm.memcpy.p0.p0.i64(ptr align 16 %shared, ptr align 16 %global, i64 64, i1 false)");
        let fuel = self.random.u32(3..24);
        self.body(&["%global", "%shared"], fuel);
        for (index, bits) in VARIABLES.into_iter().enumerate() {
            let value = self.value(format_args!("load i{bits}, ptr %x{index}"));
            let wide = if bits < 64 { self.value(format_args!("zext i{bits} {value} to i64")) } else { value };
            let slot = self.value(format_args!("getelementptr i64, ptr %global, i64 {}", 8 + index));
            self.line(format_args!("store i64 {wide}, ptr {slot}"));
        }
        let (source, slot) =
            (self.pick(&["%array", "%record", "%shared"]), self.value("getelementptr i32, ptr %global, i64 48"));
        self.line(format_args!(
            "call void @llvm.memcpy.p0.p0.i64(ptr align 16 {slot}, ptr align 16 {source}, i64 64, i1 false)"
        ));
        self.line("ret void\n}");
    }
}
