//! What ptxas and the driver refuse of a whole module: a bad header, what its target lacks, and too much data.

use warpsmith_base::{Diagnostic, Result, Span};

use crate::features::Header;
use crate::syntax::{Function, Linkage, Module, Name, Operand, Variable};
use crate::{Arch, Gpu, Resources, Space, Variant, Version};

/// ptxas still takes PTX for these, though [`Arch`] does not have them.
const OTHER_SMS: [u8; 11] = [10, 11, 12, 13, 20, 21, 30, 32, 35, 37, 82];
/// The most bytes of parameters that a kernel can have before sm_70 and PTX 8.1, and from then on.
const PARAMETER_BYTES: [u64; 2] = [4352, 32764];

impl Module {
    /// Whether a driver would load it on `gpu`.
    pub fn check_for(&self, gpu: &Gpu) -> Result<()> {
        self.check_header()?;
        if !gpu.runs(self.sm(), self.variant()) {
            let target = self.target_name();
            let Gpu { sm, name, .. } = gpu;
            let message = format!("PTX for {target} does not run on sm_{sm} ({name}), which the device claims to be");
            return Err(Diagnostic::at(self.target_span, message));
        }
        self.check_features()?;
        self.kernels().try_for_each(|kernel| self.check_parameters(kernel))?;
        self.check_initialisers()?;
        self.check_constants()?;
        self.check_shared_memory()
    }

    fn check_header(&self) -> Result<()> {
        let version = self.version;
        let target = self.target_name();
        if version.major() >= 4 {
            let known = version.to_string().parse::<Version>();
            known.map_err(|error| Diagnostic::at(self.version_span, error.to_string()))?;
        }
        match target.parse::<Arch>() {
            Ok(arch) if version < arch.first_version() => {
                let message = format!("{arch} needs .version {} or later, not {version}", arch.first_version());
                Err(Diagnostic::at(self.version_span, message))
            }
            Err(error) if !OTHER_SMS.contains(&self.sm()) || self.variant() != Variant::Base => {
                Err(Diagnostic::at(self.target_span, error.to_string()))
            }
            _ => Ok(()),
        }
    }

    fn check_features(&self) -> Result<()> {
        let header = Header { sm: self.sm(), variant: self.variant(), version: self.version };
        let check = |word: &str, span: Span| {
            let Some(lack) = header.lacks(word) else { return Ok(()) };
            let refusal = Diagnostic::at(span, format!("`{word:.200}` {lack}"));
            Err(refusal.with_note(format!("this is PTX {} for {}", self.version, self.target_name())))
        };
        // An opcode has few spellings, and many uses.
        let mut is_checked = vec![false; self.names.len()];
        let mut is_new = |name: Name| !std::mem::replace(&mut is_checked[name.0 as usize], true);
        for function in &self.functions {
            function.directives.iter().try_for_each(|(name, _)| check(&format!(".{}", &self[*name]), function.span))?;
            for instruction in function.instructions() {
                if is_new(instruction.opcode) {
                    check(&self[instruction.opcode], instruction.span)?;
                }
                // A special register is the one source of a `mov` or a `cvt`, and those in the rules have no number.
                if let [_, Operand::Name(source)] = instruction.operands[..]
                    && self[source].starts_with('%')
                    && !self[source].ends_with(|letter: char| letter.is_ascii_digit())
                    && is_new(source)
                {
                    check(&self[source], instruction.span)?;
                }
            }
        }
        Ok(())
    }

    fn check_initialisers(&self) -> Result<()> {
        let all = self.variables.iter().chain(self.functions.iter().flat_map(Function::variables));
        let mut initialised = all.filter(|variable| !variable.bytes.is_empty() || !variable.relocations.is_empty());
        let Some(variable) = initialised.find(|it| !matches!(it.space, Space::Global | Space::Const)) else {
            return Ok(());
        };
        Err(Diagnostic::at(variable.span, format!("a .{} variable cannot have an initial value", variable.space)))
    }

    /// Those that a function declares share their room only with the module's.
    pub fn check_constants(&self) -> Result<()> {
        let shared_by_all = constants_end(0, &self.variables)?;
        self.functions.iter().try_for_each(|function| constants_end(shared_by_all, function.variables()).map(drop))
    }

    fn check_parameters(&self, kernel: &Function) -> Result<()> {
        let name = &self[kernel.name];
        let bytes = self.signature(kernel).parameter_bytes();
        let limit = PARAMETER_BYTES[usize::from(self.sm() >= 70 && self.version >= Version::new(8, 1))];
        if bytes <= limit {
            return Ok(());
        }
        let message = format!("the parameters of `{name}` have {bytes} bytes, which is over the limit of {limit}");
        let help = format!("the limit is {} from sm_70 and PTX 8.1 on", PARAMETER_BYTES[1]);
        let refusal = Diagnostic::at(kernel.span, message);
        Err(if limit < PARAMETER_BYTES[1] { refusal.with_help(help) } else { refusal })
    }

    pub fn check_shared_memory(&self) -> Result<()> {
        let limit = match self.variant() {
            Variant::Exact => Gpu::at_least(self.sm()).max_shared_bytes(),
            _ => Gpu::DEFAULT_SHARED_BYTES,
        };
        // Finding what each kernel reaches is needless where all of it would fit.
        let all = self.variables.iter().chain(self.functions.iter().flat_map(Function::variables));
        let padded = all.filter(|variable| variable.space == Space::Shared).map(|it| it.size + u64::from(it.align));
        if padded.fold(0, u64::saturating_add) <= limit.into() {
            return Ok(());
        }
        for (kernel, Resources { shared_bytes, .. }) in self.kernels().zip(Resources::of_kernels(self)) {
            if shared_bytes > limit.into() {
                let name = &self[kernel.name];
                let target = self.target_name();
                let size = format!("`{name}` has {shared_bytes} bytes of static shared memory");
                let message = format!("{size}, which is over the limit of {limit} for {target}");
                return Err(Diagnostic::at(kernel.span, message).with_help("only dynamic shared memory can be larger"));
            }
        }
        Ok(())
    }
}

/// Where the constants among some variables end, if they are laid out from `start`.
fn constants_end<'a>(start: u64, variables: impl IntoIterator<Item = &'a Variable>) -> Result<u64> {
    let mut constants = variables.into_iter().filter(|it| it.space == Space::Const && it.linkage != Linkage::Extern);
    constants.try_fold(start, |end, variable| {
        let end = end.next_multiple_of(variable.align.into()) + variable.size;
        let limit = Gpu::CONSTANT_BYTES;
        if end <= limit.into() {
            return Ok(end);
        }
        let message =
            format!("the module has at least {end} bytes of constant memory, which is over the limit of {limit}");
        Err(Diagnostic::at(variable.span, message).with_help("keep large tables in global memory"))
    })
}
