//! A random module, written as a front end would write it: every variable in stack memory.
//!
//! Each has exactly one right result. No flag's promise is broken where that could be seen, nothing divides by zero or
//! reads memory that was never written, the bits of a NaN that arithmetic gave are never looked at, and threads
//! touch each other's memory only between barriers or by atomics that commute.

/// Writes an instruction, and gives the name of its result.
macro_rules! value {
    ($writer:expr, $($format:tt)*) => {{
        let instruction = format!($($format)*);
        $writer.define(&instruction)
    }};
}

/// Writes what has no result.
macro_rules! put {
    ($writer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.text.extend([&line, "\n"]);
    }};
}

mod calls;
mod collectives;
mod conversions;
mod corners;
mod expressions;
mod floats;
mod integers;
mod loops;
mod memory;
mod promises;
mod registers;
mod statements;
mod types;
mod waves;

use fastrand::Rng;

use self::types::{AMD_TYPES, FLOATS, I32, I64, INTS, RECORD, Type, VECTORS};
pub use self::waves::AmdGpu;

/// What each thread has of the two buffers, in bytes. The output has one more share, which all add to.
pub const INPUT_BYTES: usize = 256;
pub const OUTPUT_BYTES: usize = 512;

/// How many variables last as long as their function, and how many more may come and go.
const VARIABLES: usize = 7;
const TEMPORARIES: usize = 2;
/// How many arrays have their lives marked.
const SCOPED_ARRAYS: usize = 3;

/// The second overrides the first for the only type that a GPU can flush.
const KEEP_SUBNORMALS: &str = r#""denormal-fp-math"="preserve-sign" "denormal-fp-math-f32"="ieee""#;

struct Writer {
    random: Rng,
    text: String,
    names: usize,
    threads: u32,
    /// `None` for an NVIDIA GPU.
    amd: Option<AmdGpu>,
    /// Of eight statements, how many start only from values that all threads share. AMD's GPUs keep those apart.
    scalar_eighths: u32,
    /// Where the data layout puts an `i256` that follows a byte.
    wide_offset: u32,
    /// The type of the operand that every helper takes, besides its pointers.
    passed: Type,
    /// Of each helper that may be called, which threads must call it together.
    helpers: Vec<Company>,
    /// The types of `%x0`, `%x1` and so on.
    variables: Vec<Type>,
    /// Pointers to 64 writable bytes, aligned to 16.
    regions: Vec<&'static str>,
    /// The numbers of the scoped arrays that are alive.
    open_arrays: Vec<usize>,
    /// The last number that was made up. Rewrites often hang on two being the same.
    last_number: i128,
    /// How many statements the function may still have.
    fuel: u32,
    scope: Scope,
}

/// Which threads come to a place together.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Company {
    #[default]
    Unknown,
    /// Some lanes of a wave, which no compiler may change. On AMD's GPUs, they can work together.
    Lanes,
    Block,
}

/// What holds at one place in a function.
#[derive(Clone, Default)]
struct Scope {
    depth: u32,
    company: Company,
    /// Whether the statement starts only from values that all threads share, and sets only the variables meant for them.
    is_scalar: bool,
    /// Values that may be used again.
    values: Vec<(Type, String)>,
    /// Operands that have been compared.
    compared: Vec<(Type, String, String)>,
    /// The `i32` rounds of the loops around, each below 64.
    counters: Vec<String>,
    /// Where `continue`, `break` and `return` go.
    exits: Vec<String>,
}

/// The kernel is `random`, for one block of `threads` threads, which must be a multiple of four. It takes the input, the
/// output, the output again at a distance of 0, 16 or 64 bytes, and a number below 12.
pub fn generate(seed: u64, threads: u32, amd: Option<AmdGpu>) -> String {
    let mut writer = Writer {
        random: Rng::with_seed(seed),
        text: String::new(),
        names: 0,
        threads,
        amd,
        scalar_eighths: 0,
        wide_offset: 0,
        passed: I32,
        helpers: Vec::new(),
        variables: Vec::new(),
        regions: Vec::new(),
        open_arrays: Vec::new(),
        last_number: 1,
        fuel: 0,
        scope: Scope::default(),
    };
    writer.module();
    writer.text
}

impl Writer {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn names<const N: usize>(&mut self) -> [String; N] {
        [(); N].map(|()| self.name())
    }

    fn define(&mut self, instruction: &str) -> String {
        let name = format!("%{}", self.name());
        put!(self, "{name} = {instruction}");
        name
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn any_type(&mut self) -> Type {
        match self.random.u8(..8) {
            0 => self.pick(&FLOATS),
            1 => self.pick(&VECTORS),
            2 if self.amd.is_some() => self.pick(&AMD_TYPES),
            _ => self.pick(&INTS),
        }
    }

    /// Names a generic pointer to a new stack slot. On an AMD GPU, `NAME.own` is the same in its own address space.
    fn allocate(&mut self, name: &str, contents: &str) {
        if self.amd.is_none() {
            return put!(self, "{name} = alloca {contents}");
        }
        put!(self, "{name}.own = alloca {contents}, addrspace(5)");
        put!(self, "{name} = addrspacecast ptr addrspace(5) {name}.own to ptr");
    }

    fn module(&mut self) {
        if self.amd.is_some() {
            self.scalar_eighths = self.pick(&[0, 3, 4, 6, 7]);
        }
        self.preamble();
        let words = 16 * self.threads;
        put!(self, "@shared = internal addrspace(3) global [{words} x i32] undef, align 16");
        put!(self, "@own = internal addrspace(1) global [{words} x i32] zeroinitializer, align 16");
        put!(self, "@table = internal addrspace(4) constant [4 x i32] [i32 7, i32 -1, i32 65536, i32 12]");
        self.passed = self.any_type();
        (0..self.pick(&[0, 0, 1, 2])).for_each(|_| self.helper());
        self.kernel();
        put!(self, "!0 = !{{!0, !{{!\"llvm.loop.unroll.enable\"}}}}");
        put!(self, "!1 = !{{!1, !{{!\"llvm.loop.unroll.count\", i32 {}}}}}", self.random.u8(2..5));
    }

    /// Names the parameters, and `%tid`.
    fn open_kernel(&mut self) {
        let has_bound = self.one_in(3);
        let subnormals = self.pick(&["", "", KEEP_SUBNORMALS]);
        let threads = self.threads;
        if self.amd.is_none() {
            let bound = if has_bound { format!("\"nvvm.maxntid\"=\"{threads}\"") } else { String::new() };
            let params = "ptr noalias align 16 %in, ptr %out, ptr %again, i32 %n";
            put!(self, "define ptx_kernel void @random({params}) {bound} {subnormals} {{");
            return put!(self, "%tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()");
        }
        let bound = format!("\"amdgpu-flat-work-group-size\"=\"1,{}\"", if has_bound { threads } else { 1024 });
        let [input, output] = [self.pick(&[1, 1, 4]), 1].map(|space| format!("ptr addrspace({space})"));
        let params = format!("{input} noalias align 16 %in.own, {output} %out.own, ptr %again, i32 %n");
        put!(self, "define amdgpu_kernel void @random({params}) {bound} {{");
        put!(self, "%in = addrspacecast {input} %in.own to ptr\n%out = addrspacecast {output} %out.own to ptr");
        put!(self, "%common = getelementptr inbounds i8, ptr %in, i64 {}", INPUT_BYTES * threads as usize);
        put!(self, "%tid = call i32 @llvm.amdgcn.workitem.id.x()");
    }

    fn kernel(&mut self) {
        self.open_kernel();
        put!(self, "%input = getelementptr inbounds [{INPUT_BYTES} x i8], ptr %in, i32 %tid");
        for (name, buffer) in [("%global", "%out"), ("%alias", "%again")] {
            put!(self, "{name} = getelementptr inbounds [{OUTPUT_BYTES} x i8], ptr {buffer}, i32 %tid");
        }
        self.share_of("%own", 1, "@own", "%tid");
        self.share_of("%shared", 3, "@shared", "%tid");
        self.copy_region("%shared", "%global");
        let fuel = self.random.u32(2..20);
        self.scope = Scope { company: Company::Block, ..Scope::default() };
        let may_return_early = self.amd.is_some() && self.one_in(5);
        if may_return_early {
            self.scope = Scope { company: Company::Lanes, exits: vec!["end".to_owned()], ..Scope::default() };
        }
        self.body(&["%global", "%global", "%shared", "%alias", "%own"], fuel);
        for (index, ty) in self.variables.clone().into_iter().enumerate() {
            let value = value!(self, "load {ty}, ptr %x{index}");
            let slot = self.output(128 + 16 * index);
            let (ty, bits) = self.bits_of(value, ty);
            put!(self, "store {ty} {bits}, ptr {slot}, align 16");
        }
        for (index, region) in ["%array", "%record", "%shared", "%own"].into_iter().enumerate() {
            if self.random.bool() {
                let slot = self.output(256 + 64 * index);
                self.copy_region(&slot, region);
            }
        }
        put!(self, "ret void{}\n}}", if may_return_early { "\nend:\nret void" } else { "" });
    }

    fn is_for_scalars(&self, variable: usize) -> bool {
        self.scalar_eighths > 0 && variable.is_multiple_of(2)
    }

    /// The numbers of the variables that this statement may set.
    fn settable(&self) -> Vec<usize> {
        (0..self.variables.len()).filter(|&index| self.is_for_scalars(index) == self.scope.is_scalar).collect()
    }

    fn input(&self) -> &'static str {
        if self.scope.is_scalar { "%common" } else { "%input" }
    }

    fn output(&mut self, offset: usize) -> String {
        value!(self, "getelementptr inbounds i8, ptr %global, i64 {offset}")
    }

    /// Needs `%input`, `%tid` and `%n`, and on an AMD GPU `%common`: an input that all threads share.
    fn body(&mut self, regions: &[&'static str], fuel: u32) {
        for slot in ["%array", "%record", "%private"] {
            self.allocate(slot, "[16 x i32], align 16");
        }
        (0..SCOPED_ARRAYS).for_each(|number| self.allocate(&format!("%scoped{number}"), "[16 x i32], align 16"));
        for (slot, ty) in [("%chosen", "ptr"), ("%kept", "ptr"), ("%table", "[4 x i32]"), ("%aggregate", RECORD)] {
            self.allocate(slot, ty);
        }
        let table = "ptr addrspacecast (ptr addrspace(4) @table to ptr)";
        put!(self, "call void @llvm.memcpy.p0.p0.i64(ptr %table, {table}, i64 16, i1 false)");
        put!(self, "call void @llvm.memset.p0.i64(ptr align 16 %record, i8 3, i64 64, i1 false)");
        put!(self, "store {RECORD} zeroinitializer, ptr %aggregate");
        self.copy_region("%array", "%input");
        self.regions = [regions, &["%array"]].concat();
        put!(self, "store ptr {}, ptr %chosen", self.whole_region());
        self.variables = [I32, I32, I64].into_iter().chain([(); VARIABLES - 3].map(|()| self.any_type())).collect();
        for (index, ty) in self.variables.clone().into_iter().enumerate() {
            let input = if self.is_for_scalars(index) { "%common" } else { "%input" };
            let word = value!(self, "getelementptr inbounds i64, ptr {input}, i64 {index}");
            let word = value!(self, "load i64, ptr {word}");
            let initial = if self.one_in(3) { self.constant(ty) } else { self.converted(word, I64, ty) };
            self.allocate(&format!("%x{index}"), &ty.to_string());
            put!(self, "store {ty} {initial}, ptr %x{index}");
        }
        (VARIABLES..VARIABLES + TEMPORARIES).for_each(|index| self.allocate(&format!("%x{index}"), "i32"));
        self.fuel = fuel;
        while self.fuel > 0 {
            self.statement();
        }
    }
}
