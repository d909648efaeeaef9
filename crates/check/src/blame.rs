//! Finds out whether a symptom is the fault of the kernel, of one of our passes, or of what lies below the code.

use warpsmith_base::{Diagnostic, SourceId};
use warpsmith_compiler::{Options, Stages, pass_names};
use warpsmith_interpreter::{FailureKind, Grid};
use warpsmith_ir::{DataKind, Flags, Module, Op};
use warpsmith_runtime::{Error, ErrorKind, Watch, is_code_object, listing};

use crate::symptom::Symptom;
use crate::{Culprit, Finding, Investigation, Runner, is_kernels_doing, machine};

/// These let the sanitizer see what becomes of a loaded value, and give inline PTX its constants.
const CLARIFYING_PASSES: [&str; 4] = ["sroa", "inline", "simplify", "spaces"];

impl Investigation<'_, '_> {
    pub fn blame(&mut self, mut symptom: Symptom, runner: Runner) -> Finding {
        if let Some(cause) = self.reference.trace.misuse.clone().or_else(|| self.sanitizers_objection()) {
            // If the sanitizer reports the checked code too, its report is the whole answer.
            let is_same = symptom.difference.is_none() && self.case.launch.watch == Watch::Sanitize;
            symptom.diagnostic = if is_same { symptom.diagnostic } else { symptom.diagnostic.with_cause(cause) };
            return Finding::new(Culprit::Kernel, symptom);
        }
        let (culprit, pass, note) = if runner == Runner::Gpu {
            (Culprit::Assembler, None, "the same PTX agrees with the IR on the CPU machine".to_owned())
        } else if !self.subject.is_ours {
            return Finding::new(Culprit::Compiler, symptom);
        } else {
            let (pass, note) = self.find_step();
            if pass.is_some() && self.is_right_without_promises() {
                let promises = "the result is right if `noalias` (`__restrict__`), invariant loads (`__ldg`) and the \
                                types of accesses (strict aliasing) are ignored";
                symptom.diagnostic = symptom.diagnostic.with_note(promises);
                (Culprit::KernelsPromise, pass, note)
            } else {
                (Culprit::Compiler, pass, note)
            }
        };
        symptom.diagnostic = symptom.diagnostic.with_note(note);
        Finding { pass, ..Finding::new(culprit, symptom) }
    }

    /// `None` if it does not compile, as inline PTX that needs a constant may not before inlining.
    fn compile(&mut self, module: Module, options: &Options) -> Option<(Stages, SourceId)> {
        let stages = (self.subject.compile)(module, options).ok()?;
        let name = format!("the kernel's code at -O{}", options.level);
        let id = self.sources.add(name, &stages.code[..]).ok()?.id;
        if is_code_object(&stages.code) {
            self.sources.mark_listed(id, listing);
        }
        Some((stages, id))
    }

    /// Unoptimised code has the kernel's own races and divergent barriers, and no others. An access out of bounds that the
    /// interpreter did not find may be the back end's doing.
    fn sanitizers_objection(&mut self) -> Option<Diagnostic> {
        use ErrorKind::*;
        let options = self.subject.options;
        let others = pass_names().filter(|pass| !CLARIFYING_PASSES.contains(pass)).map(String::from).collect();
        let attempts =
            [Options { level: 0, ..options.clone() }, Options { level: 1, disabled_passes: others, ..options.clone() }];
        let mut faults = attempts.into_iter().filter_map(|options| self.sanitized_fault(options));
        Some(faults.find(|fault| matches!(fault.kind, Race | Uninitialised | Division | Barrier | Mask))?.diagnostic)
    }

    /// Compiles the kernel for the sanitizer, and runs that.
    pub fn sanitized_fault(&mut self, options: Options) -> Option<Error> {
        let (_, code) = self.compile(self.subject.module.clone(), &Options { sanitize: true, ..options })?;
        self.run(&mut machine(), code, Watch::Sanitize).err()
    }

    fn is_wrong(&mut self, code: SourceId) -> bool {
        match self.run(&mut machine(), code, self.case.launch.watch) {
            Ok(results) => !self.reference.compare(&results).wrong.is_empty(),
            Err(error) => is_kernels_doing(error.kind),
        }
    }

    fn compile_until(&mut self, passes: usize) -> Option<(Stages, SourceId)> {
        self.compile(self.subject.module.clone(), &Options { pass_limit: Some(passes), ..self.subject.options.clone() })
    }

    /// Halves the number of passes that may run until one of them is the first after which the result changes.
    fn find_step(&mut self) -> (Option<&'static str>, String) {
        let passes = self.compile_until(self.subject.options.pass_limit.unwrap_or(usize::MAX));
        let passes = passes.map(|(stages, _)| stages.passes).unwrap_or_default();
        let limits: Vec<usize> = (0..passes.len()).collect();
        let first =
            limits.partition_point(|&limit| !self.compile_until(limit).is_some_and(|(_, code)| self.is_wrong(code)));
        let Some((pass, function)) = first.checked_sub(1).map(|last| &passes[last]) else {
            return (
                None,
                "it goes wrong with no optimisation at all, so the fault is in warpsmith's back end".to_owned(),
            );
        };
        let when = format!("the result first changes after the pass `{pass}` on `{function}` (`--pass-limit {first}`)");
        let stages = self.compile_until(first);
        let is_ir_right =
            match stages.as_ref().map(|(stages, _)| self.reference.repeat(&stages.optimized, Grid::default())) {
                Some(Ok(optimized)) => {
                    let is_defined =
                        optimized.undefined_behaviour().is_none() || self.reference.undefined_behaviour().is_some();
                    is_defined && self.reference.compare(&optimized.results).wrong.is_empty()
                }
                Some(Err(failure)) if failure.kind != FailureKind::Unsupported => false,
                _ => return (Some(pass), when),
            };
        if is_ir_right {
            (None, format!("{when}, but the IR is still right there, so the fault is in warpsmith's back end"))
        } else {
            (Some(pass), when)
        }
    }

    /// The interpreter does not test these promises. A kernel's own parameters keep theirs, as its buffers are apart.
    fn is_right_without_promises(&mut self) -> bool {
        let mut module = self.subject.module.clone();
        let mut had_any = false;
        let kernels: Vec<_> =
            module.definitions().filter(|(_, info, _)| info.is_kernel).map(|(_, info, _)| info.signature).collect();
        for (_, signature) in module.context.signatures.iter_mut().filter(|(id, _)| !kernels.contains(id)) {
            signature.params.iter_mut().for_each(|param| had_any |= std::mem::take(&mut param.no_alias));
        }
        for inst in module.bodies.values_mut().flatten().flat_map(|function| function.values.values_mut()) {
            if matches!(inst.op, Op::Load(_)) && inst.flags.contains(Flags::INVARIANT) {
                inst.flags -= Flags::INVARIANT;
                had_any = true;
            }
            if let Op::Load(access) | Op::Store(access) = &mut inst.op {
                had_any |= std::mem::replace(&mut access.data, DataKind::Any) != DataKind::Any;
            }
        }
        had_any && self.compile(module, self.subject.options).is_some_and(|(_, code)| !self.is_wrong(code))
    }
}
