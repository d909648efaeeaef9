//! Linking a whole program, as the driver and nvJitLink do.

use memchr::memmem;
use warpsmith_base::{Diagnostic, Result, Source, Sources, demangle};

use crate::Space;
use crate::lexer::{Kind, Lexer};
use crate::link::link;
use crate::reach::Symbols;
use crate::syntax::{Linkage, Module};

/// The functions that a program calls and no module defines.
pub const SUPPLIED_BY_DRIVER: [&str; 5] = ["vprintf", "malloc", "free", "__assertfail", "cudaGraphSetConditional"];
/// Stands in for the part of NVIDIA's `libcudadevrt.a` that synchronises a grid.
const GRID_SYNC: &str = include_str!("grid_sync.ptx");

/// Links all of `sources`, and adds the result as the last. `max_registers` is for kernels with no limits of their own.
pub fn link_program(sources: &mut Sources, max_registers: Option<u32>) -> Result<Source<'_>> {
    if mentions(sources, "cudaCG") {
        sources.add("<grid synchronisation>", GRID_SYNC)?;
    }
    let mut text = match &sources.iter().collect::<Vec<_>>()[..] {
        [only] => only.text().bytes.to_vec(),
        inputs => link(inputs)?,
    };
    if let Some(count) = max_registers {
        text = limit_registers(sources.add("<linked module>", text)?, count)?;
    }
    sources.add("<linked module>", text)
}

pub fn mentions(sources: &Sources, name: &str) -> bool {
    sources.iter().any(|input| memmem::find(input.bytes, name.as_bytes()).is_some())
}

/// Refuses a program whose kernels use what nothing defines.
pub fn check_defined(module: &Module) -> Result<()> {
    let reach = Symbols::of(module).reached_from(module.kernels());
    let functions = reach.functions.iter().filter(|it| it.body.is_none()).map(|it| (it.name, it.span));
    // What the launch sizes is declared as `.extern .shared`.
    let variables = reach.variables.iter().filter(|it| it.linkage == Linkage::Extern && it.space != Space::Shared);
    let mut undefined = functions.chain(variables.map(|it| (it.name, it.span)));
    match undefined.find(|(name, _)| !SUPPLIED_BY_DRIVER.contains(&&module[*name])) {
        Some((name, span)) => {
            Err(Diagnostic::at(span, format!("undefined reference to `{}`", demangle(&module[name]))))
        }
        None => Ok(()),
    }
}

fn limit_registers(input: Source<'_>, count: u32) -> Result<Vec<u8>> {
    let text = input.text();
    let mut lexer = Lexer::new(input);
    let mut out = Vec::new();
    let mut copied = 0;
    let mut lacks_limit = false;
    loop {
        let token = lexer.next()?;
        match token.text {
            _ if token.kind == Kind::End => break,
            b".entry" => lacks_limit = true,
            b".maxnreg" | b".maxntid" | b".reqntid" | b".func" => lacks_limit = false,
            b"{" if lacks_limit => {
                let body = (token.span.start - text.span(0..0).start) as usize;
                out.extend(&text.bytes[copied..body]);
                out.extend(format!(" .maxnreg {count} ").bytes());
                copied = body;
                lacks_limit = false;
            }
            _ => {}
        }
    }
    out.extend(&text.bytes[copied..]);
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse;

    fn linked(body: &str, max_registers: Option<u32>) -> Result<String> {
        let mut sources = Sources::default();
        sources.add("input", format!(".version 8.0 .target sm_80 .address_size 64\n{body}"))?;
        let program = link_program(&mut sources, max_registers)?;
        check_defined(&parse(program)?).map(|()| String::from_utf8_lossy(program.bytes).into_owned())
    }

    #[test]
    fn only_what_kernels_reach_has_to_be_defined() {
        let declared = ".extern .func f(); .extern .global .u32 v; .func g() { call f; }";
        let fault = |code: &str| linked(&format!("{declared} .entry k() {{ {code} }}"), None).err();
        assert!(fault("ret;").is_none());
        assert_eq!(fault("call g;").unwrap().message(), "undefined reference to `f`");
        assert_eq!(fault("st.global.u32 [v], 1;").unwrap().message(), "undefined reference to `v`");
    }

    #[test]
    fn the_limit_on_registers_goes_to_kernels_without_bounds() {
        let text = linked(".entry a() { {} } .entry b() .maxntid 64 {} .func f() {}", Some(40)).unwrap();
        assert!(text.ends_with(".entry a()  .maxnreg 40 { {} } .entry b() .maxntid 64 {} .func f() {}"), "{text}");
    }
}
