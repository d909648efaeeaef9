//! Translated code gives the same bits and the same reports as the executor.

mod kernels;

use std::num::NonZero;
use std::time::Duration;

use fastrand::Rng;
use kernels::{INPUT_BYTES, OUTPUT_BYTES_PER_THREAD, kernel, random_body};
use warpsmith_base::Sources;
use warpsmith_device::{Error, ErrorKind, Launch, Memory};
use warpsmith_machine::{Jit, Module};

/// A module, with the buffers that its kernel takes.
struct Rig {
    memory: Memory,
    module: Module,
    input: u64,
}

impl Rig {
    fn new(body: &str, jit: Jit) -> Rig {
        let mut sources = Sources::default();
        let mut memory = Memory::default();
        let ptx = kernel(body);
        let syntax = warpsmith_ptx::parse(sources.add("k.ptx", ptx.as_str()).unwrap());
        let mut module = Module::load(syntax.unwrap_or_else(|error| panic!("{error:?}\n{ptx}")), &mut memory).unwrap();
        module.set_jit(jit);
        let input = memory.allocate(INPUT_BYTES as u64, "in").unwrap();
        Rng::with_seed(1).fill(memory.bytes_mut(input, INPUT_BYTES).unwrap());
        Rig { memory, module, input }
    }

    /// The output, for a value of the kernel's parameter `n`.
    fn run(&mut self, launch: &Launch, n: u32, threads: usize) -> Result<Vec<u8>, Error> {
        let size = OUTPUT_BYTES_PER_THREAD * (launch.blocks() * launch.threads_per_block()) as usize;
        let output = self.memory.allocate(size as u64, "out")?;
        let arguments = vec![self.input.to_le_bytes().into(), output.to_le_bytes().into(), n.to_le_bytes().into()];
        self.module.launch(
            &mut self.memory,
            "k",
            &Launch { arguments, ..launch.clone() },
            NonZero::new(threads),
            &(),
        )?;
        Ok(self.memory.bytes(output, size)?.into())
    }

    /// Whether it has been translated, or could not be on this host.
    fn is_translated(&self) -> bool {
        self.module.has_translations() || !Jit::suits_host()
    }
}

fn shape(blocks: u32, block: [u32; 3]) -> Launch {
    Launch { grid: [blocks, 1, 1], block, ..Launch::default() }
}

/// `JIT_SEEDS=1000..9000` tries other kernels.
#[test]
fn random_kernels_store_and_report_the_same() {
    let seeds = std::env::var("JIT_SEEDS").unwrap_or("0..400".to_owned());
    let [first, end] = <[_; 2]>::from(seeds.split_once("..").unwrap()).map(|seed| seed.parse::<u64>().unwrap());
    let mut faulty = 0;
    for seed in first..end {
        let mut random = Rng::with_seed(seed);
        let body = random_body(&mut random);
        let blocks = [[32, 1, 1], [64, 1, 1], [128, 1, 1], [16, 4, 1], [8, 4, 3], [24, 3, 1], [100, 1, 1], [5, 1, 1]];
        let launch = shape(random.choice([1, 2, 5, 5, 40]).unwrap(), random.choice(blocks).unwrap());
        let mut executor = Rig::new(&body, Jit::Never);
        let mut translated = Rig::new(&body, Jit::Always);
        // The second launch must not use a translation that has assumed the first one's parameter.
        for (n, threads) in [(random.u32(..40), 1), (random.u32(..40), 2)] {
            let expected = executor.run(&launch, n, 1);
            let found = translated.run(&launch, n, threads);
            let is_sound = |error: &Error| matches!(error.kind, ErrorKind::Bounds | ErrorKind::Align);
            assert!(expected.as_ref().err().is_none_or(is_sound), "seed {seed}: {expected:?}\n{body}");
            faulty += u64::from(expected.is_err());
            let place =
                found.iter().flatten().zip(expected.iter().flatten()).position(|(found, wanted)| found != wanted);
            let [found_fault, expected_fault] = [&found, &expected].map(|outcome| outcome.as_ref().err());
            let block = launch.block;
            assert!(
                found == expected,
                "seed {seed}, {block:?}, byte {place:?}: {found_fault:?} for {expected_fault:?}\n{body}"
            );
        }
        assert!(translated.is_translated() && !executor.module.has_translations());
    }
    assert!((5..50).contains(&(50 * faulty / (end - first))), "{faulty} launches were faulty");
}

const COUNT: &str = "COUNT: mad.lo.u32 %r0, %r0, 3, %t; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, %n; @%p0 bra COUNT;";

#[test]
fn a_kernel_is_translated_only_once_it_has_run_for_long() {
    let body = format!("mov.u32 %r1, 0; {COUNT}");
    let mut rig = Rig::new(&body, Jit::WhereItPays);
    for launch in [shape(1, [32, 1, 1]), shape(3, [64, 1, 1])] {
        rig.run(&launch, 10, 1).unwrap();
        assert!(!rig.module.has_translations());
    }
    // These are translated while they run: alone, in a batch, and with lanes apart.
    let apart =
        format!("mov.u32 %r1, 0; setp.lt.u32 %p0, %t, 7; @%p0 bra ON; {COUNT} ON: add.u32 %r0, %r0, %r1; bar.sync 0;");
    for (body, launch) in [(&body, shape(1, [32, 1, 1])), (&body, shape(2, [64, 1, 1])), (&apart, shape(1, [32, 1, 1]))]
    {
        let mut rig = Rig::new(body, Jit::WhereItPays);
        assert_eq!(rig.run(&launch, 100_000, 1), Rig::new(body, Jit::Never).run(&launch, 100_000, 1));
        assert!(rig.is_translated());
    }
}

#[test]
fn endless_loops_are_reported_alike() {
    let bodies = [
        "SPIN: bra SPIN;",
        "setp.lt.u32 %p0, %t, 40; SPIN: ld.global.u32 %r0, [%out]; @!%p0 bra SPIN; bar.sync 0;",
        "SPIN: ld.volatile.global.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @!%p0 st.global.u32 [%out], 0; @%p0 bra SPIN;",
        "setp.lt.u32 %p0, %t, 5; @%p0 bra OTHER; bar.sync 0; ret; OTHER: bar.sync 1;",
    ];
    for body in bodies {
        let launch = Launch { timeout: Some(Duration::from_secs(60)), ..shape(2, [64, 1, 1]) };
        let [expected, found] =
            [Jit::Never, Jit::Always].map(|jit| Rig::new(body, jit).run(&launch, 0, 1).unwrap_err());
        assert_eq!(expected.kind, ErrorKind::Deadlock);
        assert_eq!(found, expected);
    }
    let hasty = Launch { timeout: Some(Duration::from_millis(10)), ..shape(2, [64, 1, 1]) };
    let late =
        Rig::new("MORE: add.u32 %r0, %r0, 1; st.global.u32 [%mine], %r0; bra MORE;", Jit::Always).run(&hasty, 0, 1);
    assert_eq!(late.unwrap_err().kind, ErrorKind::Timeout);
}

/// As under systemd's `MemoryDenyWriteExecute` or SELinux. The filter holds for this test's thread alone.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
#[allow(unsafe_code)]
fn a_host_that_forbids_executable_memory_keeps_the_executor() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, sock_filter};
    const CALL_NUMBER: u32 = 0;
    const THIRD_ARGUMENT: u32 = 32;
    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, CALL_NUMBER, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_mprotect as u32, 3),
        step(BPF_LD | BPF_W | BPF_ABS, THIRD_ARGUMENT, 0),
        step(BPF_JMP | BPF_JSET, libc::PROT_EXEC as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let test = move || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        // SAFETY: these are the arguments that the two requests take.
        unsafe {
            assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64), 0);
            assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &raw const program), 0);
        }
        let body = format!("mov.u32 %r1, 0; {COUNT}");
        let launch = shape(3, [64, 1, 1]);
        let mut rig = Rig::new(&body, Jit::Always);
        assert_eq!(rig.run(&launch, 100, 1).unwrap(), Rig::new(&body, Jit::Never).run(&launch, 100, 1).unwrap());
        assert!(!rig.module.has_translations());
    };
    std::thread::spawn(test).join().unwrap();
}

#[cfg(target_os = "linux")]
#[test]
#[allow(unsafe_code)]
fn the_child_of_a_fork_uses_translations_and_makes_more() {
    let body = format!("mov.u32 %r1, 0; {COUNT}");
    let launches = [shape(3, [64, 1, 1]), shape(2, [16, 4, 1])];
    let results = |rig: &mut Rig| launches.each_ref().map(|launch| rig.run(launch, 100, 1));
    let expected = results(&mut Rig::new(&body, Jit::Never));
    let mut rig = Rig::new(&body, Jit::Always);
    rig.run(&launches[0], 100, 1).unwrap();
    let mut status = -1;
    // SAFETY: the child takes no lock but the allocator's, which the C library resets, and never returns.
    unsafe {
        match libc::fork() {
            0 => libc::_exit((results(&mut rig) != expected).into()),
            child => assert_eq!(libc::waitpid(child, &raw mut status, 0), child),
        }
    }
    assert_eq!(status, 0);
}
