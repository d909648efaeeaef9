//! The stretches of assembly in `cases/`, each of which becomes the body of the kernel in `frame.s`.
//!
//! | comment | meaning |
//! | --- | --- |
//! | `/// NAME: gfx942 gfx1100-wave64` | starts a case, for these processors; `all`, `gfx9` and `rdna` stand for several |
//! | `// launch 2 128` | the blocks, and the threads in each; otherwise one wave runs |
//! | `// descriptor NAME VALUE` | replaces a directive of the frame's |
//! | `// v2 = 1 -2 0x3 4.0`, `// v2[16] = …`, `// s8 = …` | what a register ends with in the last block, from a thread on |
//! | `// fault TEXT` | a part of the report |
//! | `// finds TEXT` | the same, but a launch that is not sanitized succeeds |
//!
//! What comes before a file's first case is part of each. Every case runs plainly, on one thread, where its
//! waves are in lockstep, and sanitized, where they take turns.

mod random;

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZero;
use std::process::ExitCode;
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};
use warpsmith_amd_machine::{Module, listing};
use warpsmith_amdgpu::asm;
use warpsmith_base::Sources;
use warpsmith_device::{Launch, Memory, Watch};

const GFX9: &str = "gfx90a gfx942 gfx950";
const RDNA: &str = "gfx1030 gfx1100 gfx1201 gfx1030-wave64 gfx1100-wave64 gfx1201-wave64";
const WORDS: u32 = 1024;
const SEEDS: u64 = 400;

struct Case {
    text: String,
    processor: String,
    is_wave64: bool,
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap() {
        let path = entry.unwrap().path();
        let file = fs::read_to_string(&path).unwrap();
        let mut parts = file.split("\n/// ");
        let macros = parts.next().unwrap();
        for text in parts {
            let (heading, text) = text.split_once('\n').unwrap();
            let (name, targets) = heading.rsplit_once(": ").unwrap();
            let expanded = |word| match word {
                "all" => format!("{GFX9} {RDNA} "),
                "gfx9" => format!("{GFX9} "),
                "rdna" => format!("{RDNA} "),
                one => format!("{one} "),
            };
            for target in targets.split(' ').map(expanded).collect::<String>().split_whitespace() {
                let is_wave64 = target.starts_with("gfx9") || target.ends_with("-wave64");
                let case =
                    Case { text: [macros, text].join("\n"), processor: target.replace("-wave64", ""), is_wave64 };
                trials.push(Trial::test(
                    format!("{}: {name}: {target}", path.file_name().unwrap().display()),
                    move || {
                        [Watch::Nothing, Watch::Sanitize].into_iter().for_each(|watch| case.check(watch));
                        Ok(())
                    },
                ));
            }
        }
    }
    trials.push(Trial::test("lockstep changes no result and no report", || {
        let failures = (0..SEEDS).filter(|seed| {
            let is_wave64 = seed % 2 == 0;
            let case = Case { text: random::case(*seed, is_wave64), processor: "gfx1030".into(), is_wave64 };
            let [in_lockstep, in_turns] = [Watch::Nothing, Watch::Stores].map(|watch| case.run(watch));
            assert!(
                in_lockstep == in_turns,
                "seed {seed}: {:?} {:?}\n{}",
                in_lockstep.err(),
                in_turns.err(),
                case.text
            );
            in_turns.is_err()
        });
        let failures = failures.count() as u64;
        assert!((SEEDS / 20..SEEDS / 2).contains(&failures), "{failures} of the cases have faults");
        Ok(())
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn bits(word: &str) -> u32 {
    match word.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).unwrap(),
        None => word.parse::<i32>().map_or_else(|_| word.parse::<f32>().unwrap().to_bits(), i32::cast_unsigned),
    }
}

impl Case {
    fn comments(&self, mark: &str) -> impl Iterator<Item = &str> {
        self.text.lines().filter_map(move |line| line.strip_prefix("// ")?.strip_prefix(mark))
    }

    /// Each register, its first thread, and its values.
    fn expectations(&self) -> Vec<(&str, usize, Vec<u32>)> {
        let lines = self.comments("").filter_map(|comment| comment.split_once(" = "));
        lines
            .map(|(place, values)| {
                let (register, first) = place.trim_end_matches(']').split_once('[').unwrap_or((place, "0"));
                (register, first.parse().unwrap(), values.split(' ').map(bits).collect())
            })
            .collect()
    }

    fn source(&self) -> String {
        let mut directives = BTreeMap::from([
            ("user_sgpr_kernarg_segment_ptr", "1"),
            ("kernarg_size", "32"),
            ("next_free_vgpr", "128"),
            ("next_free_sgpr", "80"),
            ("group_segment_fixed_size", "1024"),
            ("float_denorm_mode_32", "3"),
        ]);
        match self.processor.starts_with("gfx9") {
            true => directives.extend([("accum_offset", "80")]),
            false => directives.extend([("wavefront_size32", if self.is_wave64 { "0" } else { "1" })]),
        }
        directives.extend(self.comments("descriptor ").map(|line| line.split_once(' ').unwrap()));
        let directives: String = directives.iter().map(|(name, value)| format!(".amdhsa_{name} {value}\n")).collect();
        let kept: String = self.expectations().iter().map(|(register, ..)| format!("keep {register}\n")).collect();
        let frame = include_str!("frame.s").replace("DIRECTIVES", &directives).replace("KEPT", &kept);
        format!("wave64 = {}\n{}", u8::from(self.is_wave64), frame.replace("BODY", &self.text))
    }

    /// The blocks, and the threads in each.
    fn shape(&self) -> [u32; 2] {
        let shape: Vec<u32> = self.comments("launch ").flat_map(|line| line.split(' ')).map(bits).collect();
        shape.try_into().unwrap_or([1, if self.is_wave64 { 64 } else { 32 }])
    }

    /// The kept registers, or the report.
    fn run(&self, watch: Watch) -> Result<Vec<u32>, String> {
        let mut sources = Sources::default();
        sources.add("case.s", self.source().into_bytes()).unwrap();
        let target = Some(self.processor.parse().unwrap());
        let options = asm::Options { target, wave64: self.is_wave64, version: 6 };
        let object = asm::assemble(&mut sources, options, &mut |_, _, _| unreachable!(), &mut Vec::new());
        let object = object.unwrap_or_else(|error| panic!("{}", error.render(&sources)));
        let id = sources.add("case.hsaco", object.link().unwrap()).unwrap().id;
        sources.mark_listed(id, listing);

        let mut memory = Memory::default();
        let module = Module::load(sources.get(id), &mut memory).unwrap();
        let bytes = 4 * u64::from(WORDS);
        let counting = memory.allocate(bytes, "counting").unwrap();
        let numbers: Vec<u8> = (0..WORDS).flat_map(u32::to_le_bytes).collect();
        memory.bytes_mut(counting, numbers.len()).unwrap().copy_from_slice(&numbers);
        let zeros = memory.allocate(bytes, "zeros").unwrap();
        let empty = memory.allocate_uninitialised(bytes, "empty").unwrap();
        let kept = memory.allocate(64 * bytes, "kept").unwrap();
        let [blocks, threads] = self.shape();
        let launch = Launch {
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            arguments: [counting, zeros, empty, kept].map(|address| address.to_le_bytes().into()).into(),
            timeout: Some(Duration::from_secs(60)),
            watch,
            ..Launch::default()
        };
        module
            .launch(&mut memory, "case", &launch, NonZero::new(1), &())
            .map_err(|error| error.diagnostic.render(&sources))?;
        Ok(memory
            .bytes(kept, 64 * bytes as usize)
            .unwrap()
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word))
            .collect())
    }

    fn check(&self, watch: Watch) {
        let finds = self.comments("finds ").filter(|_| watch == Watch::Sanitize);
        let parts: Vec<_> = self.comments("fault ").chain(finds).collect();
        let expectations = self.expectations();
        assert!(!expectations.is_empty() || self.comments("f").next().is_some(), "it expects nothing");
        match self.run(watch) {
            Err(report) => assert!(!parts.is_empty() && parts.iter().all(|part| report.contains(part)), "{report}"),
            Ok(kept) => {
                assert!(parts.is_empty(), "{watch:?}: nothing was reported");
                let last = &kept[256 * (self.shape()[0] as usize - 1)..];
                for ((register, first, wanted), words) in expectations.iter().zip(last.chunks(WORDS as usize)) {
                    let found = &words[*first..][..wanted.len()];
                    assert!(found == wanted, "{watch:?}: {register}[{first}] is {found:x?}, not {wanted:x?}");
                }
            }
        }
    }
}
