//! Instructions that change no result, but help the hardware to choose among waves.
//!
//! `s_clause` keeps a run of loads together. `s_delay_alu` lets another wave run while one waits for its own result.

use warpsmith_amdgpu::isa::{Generation, Memory, Unit, Value};

use super::{Finisher, Kind, SPAN_END, Step, insert, is_vector_alu};

const LONGEST_CLAUSE: usize = 32;
/// A result is there once so many more vector instructions have been issued, or transcendental ones.
const VECTOR_DEPTH: u32 = 4;
const TRANSCENDENTAL_DEPTH: u32 = 3;
/// How many instructions on the second delay of one hint may be.
const MOST_SKIPPED: usize = 5;

impl Finisher<'_> {
    pub fn add_hints(&mut self) {
        for index in 0..self.blocks.len() {
            let mut hints = Vec::new();
            if self.processor.generation() >= Generation::Gfx10 && !self.processor.may_replay() {
                self.clauses(&self.blocks[index], &mut hints);
            }
            if self.processor.generation() >= Generation::Gfx11 {
                self.delays(&self.blocks[index], &mut hints);
            }
            hints.sort_by_key(|(before, _)| *before);
            insert(&mut self.blocks[index], hints);
        }
    }

    fn clauses(&self, steps: &[Step], hints: &mut Vec<(usize, Step)>) {
        let kind = |step: &Step| match &step.kind {
            Kind::Single(single) if single.effects.memory == Memory::Load && single.effects.unit != Unit::Lds => {
                Some(single.effects.encoding)
            }
            _ => None,
        };
        let mut start = 0;
        for run in
            steps.chunk_by(|a, b| kind(a).is_some() && kind(a) == kind(b)).flat_map(|run| run.chunks(LONGEST_CLAUSE))
        {
            hints.extend(
                (run.len() > 1)
                    .then(|| (start, self.named("s_clause", &[Value::Int(run.len() as i64 - 1)], run[0].loc))),
            );
            start += run.len();
        }
    }

    fn delays(&self, steps: &[Step], hints: &mut Vec<(usize, Step)>) {
        let generation = self.processor.generation();
        // For each register: whether a transcendental instruction wrote it, and how many of that kind had been issued.
        let mut writers = [(false, 0_u32); SPAN_END as usize];
        let mut issued = [0_u32; 2];
        let mut awaited = [0_u32; 2];
        let mut words: Vec<(usize, i64)> = Vec::new();
        for (index, step) in steps.iter().enumerate().filter(|(_, step)| is_vector_alu(step)) {
            let spans = || step.singles().iter().flat_map(|single| single.spans(generation));
            let mut newest = [0; 2];
            for (is_slow, number) in spans()
                .filter(|(_, access)| access.reads())
                .flat_map(|(span, _)| span)
                .map(|register| writers[usize::from(register)])
            {
                newest[usize::from(is_slow)] = newest[usize::from(is_slow)].max(number);
            }
            for (kind, depth, first_code) in [(1, TRANSCENDENTAL_DEPTH, 5), (0, VECTOR_DEPTH, 1)] {
                let back = issued[kind] - newest[kind];
                if newest[kind] <= awaited[kind] || back >= depth {
                    continue;
                }
                awaited[kind] = newest[kind];
                let code = first_code + i64::from(back);
                let is_plain = |from: usize| steps[from..index].iter().all(is_vector_alu);
                match words
                    .last_mut()
                    .filter(|(at, word)| word >> 4 == 0 && index - at <= MOST_SKIPPED && is_plain(*at))
                {
                    Some((at, word)) => *word |= ((index - *at) as i64) << 4 | code << 7,
                    None => words.push((index, code)),
                }
            }
            let is_slow = step.singles()[0].effects.unit == Unit::Transcendental;
            issued[usize::from(is_slow)] += 1;
            spans()
                .filter(|(_, access)| access.writes())
                .flat_map(|(span, _)| span)
                .for_each(|register| writers[usize::from(register)] = (is_slow, issued[usize::from(is_slow)]));
        }
        hints.extend(
            words
                .into_iter()
                .map(|(index, word)| (index, self.named("s_delay_alu", &[Value::Int(word)], steps[index].loc))),
        );
    }
}
