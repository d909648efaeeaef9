//! Joins several modules into the text of one.
//!
//! The texts follow each other under one header. Private names that clash are changed, and so is the name of a weak
//! definition that gives way, which leaves it unused. What modules share is declared once, at the top, since ptxas wants
//! one declaration, before all uses, that agrees with the definition.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_base::{Diagnostic, Result, Source, Span};

use crate::lexer::{Kind, Lexer};
use crate::parse;
use crate::syntax::{Linkage, Module};

/// A name at the top of a module.
struct Symbol<'a> {
    name: &'a str,
    span: Span,
    linkage: Linkage,
    is_definition: bool,
    hoisting: Hoisting,
}

/// What can stand at the top for a definition.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hoisting {
    /// Its text up to the body.
    Prototype,
    Whole,
    /// For a kernel, and for a variable whose initial value names others.
    Nothing,
}

/// What has to change in one module's text.
#[derive(Default)]
struct Changes<'a> {
    /// Wherever they stand.
    private_names: FxHashSet<&'a [u8]>,
    /// The names at these places alone.
    unused_definitions: FxHashSet<Span>,
    /// The text that is left out, in order.
    omitted: Vec<Span>,
    first_file: u32,
}

/// Names that no input defines are left as they are.
pub fn link(inputs: &[Source<'_>]) -> Result<Vec<u8>> {
    let modules = inputs.iter().map(|&input| parse(input)).collect::<Result<Vec<_>>>()?;
    let newest = modules.iter().max_by_key(|module| (module.sm(), module.variant(), module.version));
    let newest = newest.ok_or_else(|| Diagnostic::new("there is nothing to link"))?;
    if let Some(index) = modules.iter().position(|module| module.address_size != newest.address_size) {
        return Err(Diagnostic::new(format!("{} has another `.address_size` than the rest", inputs[index].name)));
    }
    let version = modules.iter().map(|module| module.version).fold(newest.version, Ord::max);
    let arch = newest.target_name();
    let address_size = newest.address_size;
    let mut text = format!(".version {version}\n.target {arch}\n.address_size {address_size}\n").into_bytes();
    let (mut changes, shared) = changes(&modules)?;
    hoist(inputs, &modules, &shared, &mut changes, &mut text)?;
    for (index, (&input, changes)) in inputs.iter().zip(changes).enumerate() {
        append(input, &changes, &format!("$linked{index}"), &mut text)?;
    }
    Ok(text)
}

fn symbols(module: &Module) -> impl Iterator<Item = Symbol<'_>> {
    let variables = module.variables.iter().map(|it| Symbol {
        name: &module[it.name],
        span: it.span,
        linkage: it.linkage,
        is_definition: it.linkage != Linkage::Extern,
        hoisting: if it.relocations.is_empty() { Hoisting::Whole } else { Hoisting::Nothing },
    });
    let functions = module.functions.iter().map(|it| Symbol {
        name: &module[it.name],
        span: it.span,
        // The host finds a kernel by its name, whatever its linkage.
        linkage: if it.is_kernel && it.linkage == Linkage::Internal { Linkage::Visible } else { it.linkage },
        is_definition: it.body.is_some(),
        hoisting: if it.is_kernel { Hoisting::Nothing } else { Hoisting::Prototype },
    });
    variables.chain(functions)
}

/// For each name that several modules use, the number of the module whose definition counts, and that definition.
type Shared<'a> = FxHashMap<&'a str, (usize, Symbol<'a>)>;

fn changes(modules: &[Module]) -> Result<(Vec<Changes<'_>>, Shared<'_>)> {
    let all = || modules.iter().enumerate().flat_map(|(index, module)| symbols(module).map(move |it| (index, it)));
    let mut changes: Vec<Changes> = modules.iter().map(|_| Changes::default()).collect();
    let mut users = FxHashMap::<&str, FxHashSet<usize>>::default();
    for (index, symbol) in all() {
        users.entry(symbol.name).or_default().insert(index);
    }
    let mut exported = Shared::default();
    for (index, symbol) in all().filter(|(_, symbol)| symbol.is_definition && users[symbol.name].len() > 1) {
        let is_strong = |symbol: &Symbol| symbol.linkage == Linkage::Visible;
        match exported.get(symbol.name) {
            _ if symbol.linkage == Linkage::Internal => _ = changes[index].private_names.insert(symbol.name.as_bytes()),
            Some((_, earlier)) if is_strong(earlier) && is_strong(&symbol) => {
                let twice = Diagnostic::at(symbol.span, format!("`{}` is defined twice", symbol.name));
                return Err(twice.with_related(earlier.span, "the other definition"));
            }
            Some(_) if !is_strong(&symbol) => _ = changes[index].unused_definitions.insert(symbol.span),
            _ => {
                if let Some((owner, weak)) = exported.insert(symbol.name, (index, symbol)) {
                    changes[owner].unused_definitions.insert(weak.span);
                }
            }
        }
    }
    let mut first_file = 0u32;
    for (module, changes) in modules.iter().zip(&mut changes) {
        changes.first_file = first_file;
        first_file = first_file.saturating_add(module.files.iter().map(|file| file.0).max().unwrap_or(0));
    }
    Ok((changes, exported))
}

/// Writes the declarations of what is shared, and has the modules' own left out.
fn hoist(
    inputs: &[Source<'_>],
    modules: &[Module],
    shared: &Shared<'_>,
    changes: &mut [Changes<'_>],
    out: &mut Vec<u8>,
) -> Result<()> {
    let extents: FxHashMap<Span, Span> = modules.iter().flat_map(|module| module.extents.iter().copied()).collect();
    for ((&input, module), changes) in inputs.iter().zip(modules).zip(changes) {
        for symbol in symbols(module).filter(|symbol| !changes.private_names.contains(symbol.name.as_bytes())) {
            let Some((_, definition)) = shared.get(symbol.name) else { continue };
            let is_hoisted = definition.hoisting != Hoisting::Nothing && extents.contains_key(&definition.span);
            let Some(&extent) = extents.get(&symbol.span).filter(|_| is_hoisted) else { continue };
            if symbol.span == definition.span && symbol.hoisting == Hoisting::Prototype {
                out.extend(bytes_in(input, head_of(input, extent)?));
                out.extend(b";\n");
            } else if symbol.span == definition.span {
                out.extend(bytes_in(input, extent));
                out.push(b'\n');
                changes.omitted.push(extent);
            } else if !symbol.is_definition {
                changes.omitted.push(extent);
            }
        }
        changes.omitted.sort_by_key(|span| span.start);
    }
    Ok(())
}

fn bytes_in(input: Source<'_>, span: Span) -> &[u8] {
    let base = input.span(0..0).start;
    &input.bytes[(span.start - base) as usize..(span.end - base) as usize]
}

/// A function's text before its body, and before any `.pragma`, whose semicolon would end a prototype.
fn head_of(input: Source<'_>, function: Span) -> Result<Span> {
    let mut lexer = Lexer::starting_at(input, function);
    let mut head = lexer.next()?.span;
    loop {
        match lexer.next()? {
            token if token.kind == Kind::End || matches!(token.text, b"{" | b".pragma") => return Ok(head),
            token => head = head.to(token.span),
        }
    }
}

/// Copies all of a module but its header.
fn append(input: Source<'_>, changes: &Changes<'_>, suffix: &str, out: &mut Vec<u8>) -> Result<()> {
    let text = input.text();
    let mut lexer = Lexer::new(input);
    let offset = |position: u32| (position - text.span(0..0).start) as usize;
    let (mut previous, mut copied, mut is_in_header): (&[u8], _, _) = (b"", 0, true);
    let mut omitted = changes.omitted.iter().peekable();
    loop {
        let token = lexer.next()?;
        let is_header = |word: &[u8]| matches!(word, b".version" | b".target" | b".address_size" | b",");
        is_in_header &= token.kind != Kind::End && (is_header(token.text) || is_header(previous));
        omitted.next_if(|span| span.end <= token.span.start);
        let is_omitted = omitted.peek().is_some_and(|span| span.start <= token.span.start);
        if !is_in_header && !is_omitted {
            out.extend(&text.bytes[copied..offset(token.span.start)]);
            match (token.kind, previous) {
                (Kind::End, _) => break,
                (Kind::Number, b".file" | b".loc" | b"inlined_at") if let Ok(file) = token.as_str().parse::<u32>() => {
                    out.extend(file.saturating_add(changes.first_file).to_string().bytes());
                }
                _ => out.extend(token.text),
            }
            // Such a label is in a debug section, and so is not a function's own.
            let is_private = changes.private_names.contains(token.text) || token.text.starts_with(b"$L__info_string");
            if is_private || changes.unused_definitions.contains(&token.span) {
                out.extend(suffix.bytes());
            }
        }
        (previous, copied) = (token.text, offset(token.span.end));
    }
    out.push(b'\n');
    Ok(())
}

#[cfg(test)]
mod tests {
    use warpsmith_base::Sources;

    use super::*;

    fn linked(bodies: [&str; 2]) -> Result<String> {
        let mut sources = Sources::default();
        for (header, body) in [".version 8.0 .target sm_75", ".version 7.0 .target sm_80, debug"].iter().zip(bodies) {
            sources.add("input", format!("{header} .address_size 64\n{body}\0"))?;
        }
        Ok(String::from_utf8(link(&sources.iter().collect::<Vec<_>>())?).unwrap())
    }

    #[test]
    fn private_names_and_files_stay_apart() {
        let first = ".file 1 \"a.cu\" .func f() {} .global .u32 alone;";
        let second = ".file 1 \"b.cu\" .func f() {} .entry k() { .loc 1 1 2\ncall f; }";
        assert_eq!(
            linked([first, second]).unwrap(),
            ".version 8.0\n.target sm_80\n.address_size 64\n\n\
             .file 1 \"a.cu\" .func f$linked0() {} .global .u32 alone;\n\n\
             .file 2 \"b.cu\" .func f$linked1() {} .entry k() { .loc 2 1 2\ncall f$linked1; }\n"
        );
    }

    #[test]
    fn what_is_shared_is_declared_once_and_first() {
        let user = ".extern .global .u32 v; .extern .func f(.param .b32 a); .extern .func other(); .entry k() {}";
        let owner = ".weak .func f(.param .u32 b) {} .visible .global .u32 v = 3;";
        let text = linked([user, owner]).unwrap();
        assert_eq!(
            text.split_whitespace().skip(6).collect::<Vec<_>>().join(" "),
            ".visible .global .u32 v = 3; .weak .func f(.param .u32 b); .extern .func other(); .entry k() {} \
             .weak .func f(.param .u32 b) {}"
        );
    }

    #[test]
    fn a_weak_definition_gives_way() {
        let weak = ".weak .func f() { call f; }";
        let strong = ".visible .func f() {}";
        assert!(linked([weak, strong]).unwrap().contains(".weak .func f$linked0() { call f; }"));
        assert!(linked([weak, weak]).unwrap().contains("f$linked1() { call f; }"));
        assert_eq!(linked([strong, strong]).unwrap_err().message(), "`f` is defined twice");
    }
}
