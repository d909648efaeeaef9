//! What the IR says that the buffers should hold.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use warpsmith_base::Diagnostic;
use warpsmith_interpreter::{Arena, Failure, Flaw, Freedom, Grid, Memory, Shade, Trace};
use warpsmith_ir::{Loc, Module};

use crate::case::{Case, Element, Results};
use crate::spread::{self, Spread};

/// With this many runs, one of a value's two possible outcomes goes unseen about once in a hundred million checks.
const VARIATIONS: u32 = 40;
/// A long run, counted in branches, is repeated only this often if most of the differences are still unexplained by
/// then.
const LONG_RUN_BRANCHES: u64 = 100_000;
const LONG_RUN_VARIATIONS: u32 = 10;

pub struct Reference<'a> {
    pub module: &'a Module,
    case: &'a Case<'a>,
    pub results: Results,
    pub trace: Trace,
    memory: Arena,
    took: Duration,
    /// How many of the variations have run, and the elements that differ in any.
    varied: u32,
    spreads: FxHashMap<Element, Spread>,
}

/// The elements that differ from the reference, by what that means.
#[derive(Default)]
pub struct Comparison {
    pub wrong: Vec<Element>,
    /// The kernel leaves them undefined by mistake.
    pub undefined: Vec<Element>,
    pub tolerated: Vec<Element>,
    pub open: usize,
}

impl<'a> Reference<'a> {
    /// Runs the case on the interpreter, with its buffers at these addresses. The shape of `grid` is the case's.
    pub fn new(
        module: &'a Module,
        case: &'a Case<'a>,
        addresses: Vec<u64>,
        grid: Grid,
    ) -> Result<Reference<'a>, Failure> {
        let mut memory = Arena::default();
        let launch = &case.launch;
        let started = Instant::now();
        for (buffer, &address) in case.buffers.iter().zip(&addresses) {
            memory.place(address, buffer.bytes, &buffer.label).map_err(Failure::unsupported)?;
        }
        let blocks = launch.grid;
        let threads = launch.block;
        let dynamic_shared = launch.shared.into();
        let cancel = launch.cancel.as_deref();
        let grid =
            Grid { blocks, threads, cluster: launch.cluster, dynamic_shared, timeout: launch.timeout, cancel, ..grid };
        let trace = grid.launch(module, &mut memory, case.kernel, &case.arguments(&addresses))?;
        let buffers =
            case.buffers.iter().zip(&addresses).map(|(it, &at)| memory.bytes(at, it.bytes.len()).map(Vec::from));
        let results = Results { buffers: buffers.collect::<Result<_, _>>()?, addresses };
        Ok(Reference {
            module,
            case,
            results,
            trace,
            memory,
            took: started.elapsed(),
            varied: 0,
            spreads: FxHashMap::default(),
        })
    }

    /// The machine is many times faster than the interpreter, so code that takes this long is not going to end.
    pub fn time_for_code(&self) -> Duration {
        Duration::from_secs(3) + 5 * self.took
    }

    /// Interprets the same case again, perhaps with another module, for not much longer than it took the first time.
    pub fn repeat<'m>(&self, module: &'m Module, grid: Grid) -> Result<Reference<'m>, Failure>
    where
        'a: 'm,
    {
        let grid = Grid { max_branches: 16 * self.trace.branches + (1 << 20), ..grid };
        Reference::new(module, self.case, self.results.addresses.clone(), grid)
    }

    pub fn compare(&mut self, found: &Results) -> Comparison {
        let mut comparison = Comparison::default();
        for element in self.case.differences(&self.results, found) {
            let pairs = self.case.bytes(element, &self.results).iter().zip(self.case.bytes(element, found));
            let unknown = self.shades(element).iter().map(|shade| shade.unknown).chain(std::iter::repeat(0));
            let is_undefined = pairs.zip(unknown).all(|((a, b), unknown)| (a ^ b) & !unknown == 0);
            match self.mistake(element) {
                Some(_) if is_undefined => comparison.undefined.push(element),
                _ if is_undefined || self.holds_same_pointer(element, found) => comparison.open += 1,
                _ => comparison.wrong.push(element),
            }
        }
        let differing = comparison.wrong.clone();
        loop {
            comparison.wrong.retain(|&element| !self.admits(element, found));
            let is_long = self.trace.branches > LONG_RUN_BRANCHES && self.varied >= LONG_RUN_VARIATIONS;
            let is_hopeless = is_long && comparison.wrong.len() > (differing.len() / 2).max(16);
            if comparison.wrong.is_empty() || is_hopeless || !self.vary() {
                comparison.tolerated = differing.into_iter().filter(|&element| self.admits(element, found)).collect();
                return comparison;
            }
        }
    }

    fn admits(&self, element: Element, found: &Results) -> bool {
        let scalar = self.case.buffers[element.buffer].scalar;
        let bits = self.case.bits(element, found);
        self.spreads.get(&element).is_some_and(|spread| spread.admits(scalar, bits))
    }

    /// Runs the next variation, if there is one. One that does not end shows nothing.
    fn vary(&mut self) -> bool {
        if self.trace.freedom.is_empty() || self.varied == VARIATIONS {
            return false;
        }
        self.varied += 1;
        let grid =
            Grid { variation: self.varied, reorders: self.trace.freedom.contains(Freedom::ORDER), ..Grid::default() };
        if let Ok(Reference { results, .. }) = self.repeat(self.module, grid) {
            for element in self.case.differences(&self.results, &results) {
                let spread =
                    self.spreads.entry(element).or_insert_with(|| Spread::new(self.case.bits(element, &self.results)));
                spread.add(self.case.bits(element, &results));
            }
        }
        true
    }

    pub fn has_tolerance(&self, element: Element) -> bool {
        self.spreads.contains_key(&element)
    }

    pub fn distance(&self, element: Element, found: &Results) -> f64 {
        let [expected, found] = [&self.results, found].map(|results| self.case.bits(element, results));
        spread::distance(self.case.buffers[element.buffer].scalar, expected, found)
    }

    fn address(&self, element: Element) -> u64 {
        self.results.addresses[element.buffer] + self.case.offset(element) as u64
    }

    fn shades(&self, element: Element) -> &[Shade] {
        let size = self.case.buffers[element.buffer].scalar.size();
        self.memory.load(self.address(element), size).map_or(&[], |(_, shades)| shades)
    }

    /// Why an element is undefined, if the kernel is to blame for that.
    pub fn mistake(&self, element: Element) -> Option<Flaw> {
        self.shades(element).iter().find(|shade| !shade.cause.is_harmless()).map(|shade| shade.flaw())
    }

    /// An undefined value that the kernel relies on, or leaves in a buffer.
    pub fn undefined_behaviour(&self) -> Option<Diagnostic> {
        self.trace.misuse.clone().or_else(|| self.first_undefined_result())
    }

    fn first_undefined_result(&self) -> Option<Diagnostic> {
        let mut elements = self.case.buffers.iter().enumerate().flat_map(|(buffer, it)| {
            let shaded =
                self.memory.load(self.results.addresses[buffer], it.bytes.len()).map_or(0, |(_, shades)| shades.len());
            (0..shaded.div_ceil(it.scalar.size())).map(move |index| Element { buffer, index })
        });
        let (element, flaw) = elements.find_map(|element| Some((element, self.mistake(element)?)))?;
        let message = format!("`{}` is left {}", self.case.name(element), flaw.cause.adjective());
        Some(flaw.explain(&self.module.context, Diagnostic::new(message)))
    }

    /// Whether the element is part of a pointer that means the same in both, as far as can be told.
    fn holds_same_pointer(&self, element: Element, found: &Results) -> bool {
        let start = self.case.offset(element) / 8 * 8;
        let pointer =
            |results: &Results| results.buffers[element.buffer][start..].first_chunk().copied().map(u64::from_le_bytes);
        let (Some(expected), Some(other)) = (pointer(&self.results), pointer(found)) else { return false };
        let mut buffers = self.case.buffers.iter().zip(self.results.addresses.iter().zip(&found.addresses));
        self.memory.is_own_address(expected)
            || buffers.any(|(buffer, (own, theirs))| {
                let offset = expected.wrapping_sub(*own);
                offset <= buffer.bytes.len() as u64 && other == theirs.wrapping_add(offset)
            })
    }

    /// The thread that last stores an element, and its instruction.
    pub fn last_store(&self, element: Element) -> Option<(String, Loc)> {
        self.repeat(self.module, Grid { watched: Some(self.address(element)), ..Grid::default() })
            .ok()?
            .trace
            .last_store
    }
}
