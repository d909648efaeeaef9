//! llvm-mc as a black box, asked in large batches.
//!
//! A probe is straight-line code. A question that has no answer yet is noted and answered with "invalid"; the probe's
//! result is then thrown away, and it is run again after the next batch.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

/// An instruction's bits, with any literal, and its length in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    pub bits: u128,
    pub words: usize,
}

pub struct Oracle {
    texts: Memo,
    codes: Memo,
    waiting: Cell<bool>,
}

#[derive(Default)]
struct Memo {
    flags: Vec<String>,
    answers: HashMap<String, String>,
    open: RefCell<BTreeSet<String>>,
}

/// One direction of llvm-mc: its flag, a line to put after each question, and the end of what that line prints.
struct Direction(&'static str, &'static str, &'static str);

const DISASSEMBLE: Direction = Direction("--disassemble", "[0xff 0 0x65 0x80 0x77 0x77 0x77 0x77]", "0x77777777, s0\n");
const ASSEMBLE: Direction = Direction("-show-encoding", ".byte 0", "\t.byte\t0\n");

impl Oracle {
    pub fn new(processor: &str, features: &[&str]) -> Oracle {
        let memo = |processor: &str| {
            let mut flags = vec!["-triple=amdgcn-amd-amdhsa".to_owned(), format!("-mcpu={processor}")];
            flags.extend(features.iter().map(|feature| format!("-mattr=+{feature}")));
            Memo { flags, ..Memo::default() }
        };
        // llvm-mc cannot disassemble gfx7. Its successor makes the guesses, and the round trip keeps the right ones.
        let texts = memo(if processor == "gfx700" { "gfx801" } else { processor });
        Oracle { texts, codes: memo(processor), waiting: Cell::new(false) }
    }

    /// Runs `probe` on every job, until none of them has a question left.
    pub fn run<J, T>(&mut self, jobs: &[J], probe: impl Fn(&Oracle, &J) -> T) -> Result<Vec<T>> {
        let mut results: Vec<Option<T>> = jobs.iter().map(|_| None).collect();
        while results.iter().any(Option::is_none) {
            for (job, result) in jobs.iter().zip(&mut results).filter(|(_, result)| result.is_none()) {
                self.waiting.set(false);
                *result = Some(probe(self, job)).filter(|_| !self.is_waiting());
            }
            self.texts.settle(&DISASSEMBLE)?;
            self.codes.settle(&ASSEMBLE)?;
        }
        Ok(results.into_iter().flatten().collect())
    }

    /// Whether the running probe has asked something new, so that what it would ask next may be needless.
    pub fn is_waiting(&self) -> bool {
        self.waiting.get()
    }

    /// The instruction that `code` starts with.
    pub fn disassemble(&self, code: Code) -> Option<&str> {
        // Brackets keep a line's bytes apart from the next line's. An `s_nop` follows, to stand in for a literal.
        let bytes = code.bits.to_le_bytes().into_iter().take(4 * code.words).chain([0x57, 0x13, 0x80, 0xBF]);
        let line = bytes.fold("[".to_owned(), |line, byte| line + &byte.to_string() + " ") + "]";
        let (printed, _marker) = self.ask(&self.texts, line)?.rsplit_once('\n')?;
        printed.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('.'))
    }

    pub fn assemble(&self, text: &str) -> Option<Code> {
        let (_, list) = self.ask(&self.codes, text.to_owned())?.split_once("encoding: [")?;
        let bytes = list.split_once(']')?.0.split(',').map(|byte| u8::from_str_radix(byte.get(2..)?, 16).ok());
        let bytes: Vec<u8> = bytes.collect::<Option<_>>()?;
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        Some(Code { bits, words: bytes.len() / 4 })
    }

    /// The text of `code`, if it assembles to `code` again.
    pub fn round_trip(&self, code: Code) -> Option<&str> {
        self.disassemble(code).filter(|text| !text.contains("/*") && self.assemble(text) == Some(code))
    }

    fn ask<'a>(&self, memo: &'a Memo, line: String) -> Option<&'a str> {
        let answer = memo.answers.get(&line);
        if answer.is_none() {
            memo.open.borrow_mut().insert(line);
            self.waiting.set(true);
        }
        answer.map(String::as_str)
    }
}

impl Memo {
    fn settle(&mut self, direction: &Direction) -> Result<()> {
        let questions: Vec<String> = self.open.take().into_iter().collect();
        let mut answers = Vec::new();
        let mut window = questions.len();
        while answers.len() < questions.len() {
            let batch = &questions[answers.len()..questions.len().min(answers.len() + window)];
            let answered = call(&self.flags, direction, batch)?;
            // llvm-mc crashes on some inputs and loses its last output: close in on the line, and call it invalid.
            window = if answered.len() == batch.len() { window * 4 } else { (batch.len() / 4).clamp(1, 64) };
            let crashed_alone = batch.len() == 1 && answered.is_empty();
            answers.extend(answered.into_iter().chain(crashed_alone.then(String::new)));
        }
        self.answers.extend(questions.into_iter().zip(answers));
        Ok(())
    }
}

fn call(flags: &[String], Direction(flag, marker, echo): &Direction, lines: &[String]) -> Result<Vec<String>> {
    let mut input = tempfile::tempfile()?;
    input.write_all(lines.iter().flat_map(|line| [line, "\n", marker, "\n"]).collect::<String>().as_bytes())?;
    input.rewind()?;
    let mut command = Command::new("llvm-mc-22");
    command.args(flags).arg(flag).env("LLVM_DISABLE_SYMBOLIZATION", "1").stdin(input).stderr(Stdio::null());
    let printed = String::from_utf8(command.output().context("cannot run llvm-mc-22")?.stdout)?;
    let mut answers: Vec<String> = printed.split(echo).map(str::to_owned).collect();
    answers.pop();
    Ok(answers)
}
