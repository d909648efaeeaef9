//! One kernel, run three ways.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fastrand::Rng;
use warpsmith_base::Diagnostic;
use warpsmith_compiler::{AmdOptions, Emit, Inputs, Options, pass_names, read_unoptimized};
use warpsmith_fuzz::with_source;
use warpsmith_interpreter::{Arena, Grid, Memory};
use warpsmith_runtime::{Cpu, Device, Jit, Launch, is_code_object, listing};

use super::generate::{AmdGpu, INPUT_BYTES, OUTPUT_BYTES, generate};

const AMD_GPUS: [(&str, u32); 9] = [
    ("gfx90a", 64),
    ("gfx942", 64),
    ("gfx950", 64),
    ("gfx1030", 32),
    ("gfx1030", 64),
    ("gfx1100", 32),
    ("gfx1100", 64),
    ("gfx1201", 32),
    ("gfx1201", 64),
];

#[derive(Clone)]
pub struct Trial {
    /// Decides the arguments and the compiler's options.
    pub seed: u64,
    pub threads: u32,
    /// `None` for an NVIDIA GPU.
    pub amd: Option<AmdGpu>,
    pub text: String,
    /// A pass that is left out besides.
    pub disabled: Option<&'static str>,
    /// Whether to give up soon on a kernel that may never end.
    pub is_hasty: bool,
}

/// Where a trial went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Interpreter,
    PlainCompile,
    PlainResult,
    OptimisedCompile,
    OptimisedResult,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub stage: Stage,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stages = ["in the interpreter", "compiling at -O0", "at -O0", "optimising", "once optimised"];
        write!(f, "{}: {}", stages[self.stage as usize], self.message)
    }
}

pub type Run<'a> = &'a mut dyn FnMut(&Trial) -> Result<(), Failure>;

/// What a kernel is launched with.
struct Arguments {
    /// The input, and what the output holds at first.
    buffers: [Vec<u8>; 2],
    /// How far into the output the third pointer points.
    overlap: u64,
    count: u32,
}

/// As a file that [`Trial::read`] takes.
impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "; seed {}, threads {}\n{}", self.seed, self.threads, self.text)
    }
}

impl Trial {
    /// Most have few threads, which keeps the interpreter quick. Some have more than a warp.
    pub fn new(seed: u64) -> Trial {
        let threads = [4, 4, 4, 4, 4, 4, 4, 8, 8, 4, 4, 4, 4, 4, 4, 4, 36][(seed % 17) as usize];
        Trial { seed, threads, amd: None, text: generate(seed, threads, None), disabled: None, is_hasty: false }
    }

    /// Most waves are partly full. Some kernels have whole waves, or several.
    pub fn for_amd(seed: u64) -> Trial {
        let threads = [4, 8, 4, 8, 4, 12, 4, 36, 4, 8, 4, 64, 4, 8, 20, 4, 8, 4, 68][(seed % 19) as usize];
        let amd = Some(amd_gpu(seed));
        Trial { seed, threads, amd, text: generate(seed, threads, amd), disabled: None, is_hasty: false }
    }

    pub fn read(file: &str) -> Option<Trial> {
        let (seed, rest) = file.split_once("; seed ")?.1.split_once(", threads ")?;
        let (threads, text) = rest.split_once('\n')?;
        let seed = seed.parse().ok()?;
        let threads = threads.trim().parse().ok()?;
        let amd = warpsmith_compiler::is_for_amd(text.as_bytes()).then(|| amd_gpu(seed));
        Some(Trial { seed, threads, amd, text: text.to_owned(), disabled: None, is_hasty: false })
    }

    pub fn run(&self, gpu: Option<&mut dyn Device>) -> Result<(), Failure> {
        let mut random = Rng::with_seed(self.seed);
        let (plain, optimised) = self.options(&mut random);
        let is_printed = random.u8(..8) == 0;
        let arguments = self.arguments(&mut random);
        let expected = at(Stage::Interpreter, || self.interpreted(&plain, &arguments))?;
        let cpu = |jit| Cpu::new(1.try_into().ok()).with_jit(jit);
        let on_cpu = |code: &[u8]| {
            compare(&expected, &self.results(&mut cpu(Jit::Never), code, &arguments)?)?;
            if self.amd.is_some() {
                return Ok(());
            }
            let translated = self.results(&mut cpu(Jit::Always), code, &arguments);
            translated.and_then(|found| compare(&expected, &found)).map_err(|why| format!("only with the JIT: {why}"))
        };
        let code = at(Stage::PlainCompile, || compiled(&self.text, &plain))?;
        at(Stage::PlainResult, || on_cpu(&code))?;
        let code = at(Stage::OptimisedCompile, || {
            // Some go through the printer and the optimiser once more.
            let printed = is_printed.then(|| as_text(&self.text, &Options { emit: Emit::Llvm, ..optimised.clone() }));
            compiled(printed.transpose()?.as_ref().unwrap_or(&self.text), &optimised)
        })?;
        at(Stage::OptimisedResult, || match gpu {
            Some(gpu) => compare(&expected, &self.results(gpu, &code, &arguments)?),
            None => on_cpu(&code),
        })
    }

    /// The passes without which it does not fail.
    pub fn suspects(&self, run: Run) -> Vec<&'static str> {
        pass_names().filter(|&pass| run(&Trial { disabled: Some(pass), ..self.clone() }).is_ok()).collect()
    }

    /// Those without optimising, and those with.
    pub fn own_options(&self) -> (Options, Options) {
        self.options(&mut Rng::with_seed(self.seed))
    }

    /// Leaving a pass out gives the later ones work that they seldom see.
    fn options(&self, random: &mut Rng) -> (Options, Options) {
        let arch = random.choice(["sm_52", "sm_70", "sm_75", "sm_80", "sm_90"]).and_then(|arch| arch.parse().ok());
        let left_out = pass_names().nth(random.usize(..100));
        let disabled_passes = left_out.into_iter().chain(self.disabled).map(str::to_owned).collect();
        let plain = Options { arch, level: 0, ..Options::default() };
        let optimised = Options { level: 3, disabled_passes, verify_each: random.u8(..4) == 0, ..plain.clone() };
        let Some(gpu) = self.amd else { return (plain, optimised) };
        // The operands of one WMMA take sixteen.
        let fewest = if self.text.contains("wmma") { 20 } else { 12 };
        let register_limit = (random.u8(..4) == 0).then(|| random.u32(fewest..=24));
        let amd =
            AmdOptions { target: gpu.processor.parse().ok(), wave64: gpu.lanes == 64, register_limit, ..plain.amd };
        let for_amd = |options: Options| Options { arch: None, amd, emit: Emit::Hsaco, ..options };
        let mut optimised = Options { level: [1, 2, 3, 3][random.usize(..4)], ..optimised };
        // With only its variables in registers, a kernel brings all its control flow to the back end.
        if random.u8(..4) == 0 {
            optimised
                .disabled_passes
                .extend(pass_names().filter(|pass| !["sroa", "spaces"].contains(pass)).map(str::to_owned));
        }
        (for_amd(plain), for_amd(optimised))
    }

    /// Half the words are small, so that comparisons go both ways.
    fn arguments(&self, random: &mut Rng) -> Arguments {
        let overlap = [0, 16, 64][random.usize(..3)];
        let count = random.u32(0..12);
        let buffers = [INPUT_BYTES, OUTPUT_BYTES].map(|share| {
            let mut random = random.fork();
            let mut word = || match random.u8(..8) {
                0..3 => random.i32(-4..20),
                3 => i32::MAX.wrapping_add(random.i32(-1..3)),
                _ => random.i32(..),
            };
            (0..share * (self.threads as usize + 1) / 4).flat_map(|_| word().to_le_bytes()).collect()
        });
        Arguments { buffers, overlap, count }
    }

    fn interpreted(&self, options: &Options, arguments: &Arguments) -> Result<Vec<u8>, String> {
        with_source(self.text.as_bytes(), |sources, id| {
            let module = read_unoptimized(sources, &Inputs { modules: vec![id], ..Inputs::default() }, options)?;
            let mut heap = Arena::default();
            let mut buffers = [0; 2];
            for (buffer, bytes) in buffers.iter_mut().zip(&arguments.buffers) {
                *buffer = heap.allocate(bytes.len() as u64, "a buffer")?;
                heap.bytes_mut(*buffer, bytes.len())?.copy_from_slice(bytes);
            }
            let max_branches = u64::from(self.threads) * if self.is_hasty { 20_000 } else { 2_000_000 };
            let grid = Grid { threads: [self.threads, 1, 1], max_branches, ..Grid::default() };
            let trace = grid.launch(&module, &mut heap, "random", &arguments.parameters(buffers));
            let (stored, shades) = heap.load(buffers[1], arguments.buffers[1].len())?;
            match (trace.map_err(|failure| failure.diagnostic)?.misuse, shades.iter().find(|shade| shade.unknown != 0))
            {
                (Some(misuse), _) => Err(misuse),
                (_, Some(shade)) => {
                    Err(shade.flaw().explain(&module.context, Diagnostic::new("a result is undefined")))
                }
                _ => Ok(stored.to_vec()),
            }
        })
    }

    fn results(&self, device: &mut dyn Device, code: &[u8], arguments: &Arguments) -> Result<Vec<u8>, String> {
        let timeout = Some(if self.is_hasty { Duration::from_millis(100) } else { Duration::from_secs(20) });
        with_source(code, |sources, id| {
            if is_code_object(code) {
                sources.mark_listed(id, listing);
            }
            let mut run = || -> warpsmith_runtime::Result<Vec<u8>> {
                let module = device.load(sources.get(id))?;
                let mut buffers = [0; 2];
                for (buffer, bytes) in buffers.iter_mut().zip(&arguments.buffers) {
                    *buffer = device.allocate(bytes.len() as u64, "a buffer")?;
                    device.write(*buffer, bytes)?;
                }
                let bytes = arguments.parameters(buffers);
                let launch = Launch { block: [self.threads, 1, 1], arguments: bytes, timeout, ..Launch::default() };
                device.launch(&module, "random", &launch, &())?;
                let stored = device.read(buffers[1], arguments.buffers[1].len())?.into_owned();
                buffers.into_iter().try_for_each(|buffer| device.free(buffer))?;
                device.unload(module).map(|()| stored)
            };
            run().map_err(|error| error.diagnostic)
        })
    }
}

impl Arguments {
    fn parameters(&self, [input, output]: [u64; 2]) -> Vec<Vec<u8>> {
        let pointers = [input, output, output + self.overlap].map(|address| address.to_le_bytes().to_vec());
        pointers.into_iter().chain([self.count.to_le_bytes().to_vec()]).collect()
    }
}

fn at<T>(stage: Stage, step: impl FnOnce() -> Result<T, String>) -> Result<T, Failure> {
    let outcome = catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(format!("a panic: {}", text.unwrap_or_default()))
    });
    outcome.map_err(|message| Failure { stage, message })
}

fn amd_gpu(seed: u64) -> AmdGpu {
    let (processor, lanes) = AMD_GPUS[seed as usize % AMD_GPUS.len()];
    AmdGpu { processor, lanes }
}

fn compiled(text: &str, options: &Options) -> Result<Vec<u8>, String> {
    let compiled = with_source(text.as_bytes(), |sources, id| {
        warpsmith_compiler::compile(sources, &Inputs { modules: vec![id], ..Inputs::default() }, options)
    });
    Ok(compiled?.bytes)
}

pub fn as_text(text: &str, options: &Options) -> Result<String, String> {
    String::from_utf8(compiled(text, options)?).map_err(|error| error.to_string())
}

fn compare(expected: &[u8], found: &[u8]) -> Result<(), String> {
    let Some(at) = expected.iter().zip(found).position(|(expected, found)| expected != found) else { return Ok(()) };
    let thread = at / OUTPUT_BYTES;
    let byte = at % OUTPUT_BYTES;
    Err(format!("byte {byte} of thread {thread} is {:#04x}, and should be {:#04x}", found[at], expected[at]))
}
