//! The lines of a module: its header, variables, aliases and the headers of functions.

use rustc_hash::FxHashMap;

use super::Writer;
use super::attributes::Groups;
use super::cursor::unquoted;
use super::stream::{Record, letters};
use crate::bitcode::codes::{attribute, module, variable};
use crate::names::KERNEL_CONVENTION;
use crate::text::lexer::{self, Kind};

/// Symbols are the first values, and may be named before they are declared.
pub fn number_symbols(text: &str) -> FxHashMap<&str, u64> {
    let declarations =
        text.lines().filter(|line| ["@", "define ", "declare "].iter().any(|start| line.starts_with(start)));
    let names = declarations.filter_map(|line| {
        let name = lexer::token_at(line.as_bytes(), line.find('@')?);
        Some(&line[name.start..name.end])
    });
    names.zip(0..).collect()
}

impl Writer<'_> {
    pub(super) fn module(&mut self) {
        let mut asm = Vec::new();
        while self.token.kind != Kind::End {
            match (self.token.kind, self.take()) {
                (_, "target") => {
                    let code = if self.take() == "triple" { module::TRIPLE } else { module::DATA_LAYOUT };
                    let value = self.after("=", Self::string);
                    self.header.push(Record::new(code, letters(value)));
                }
                (_, "module") => asm.extend(self.after("asm", Self::string).iter().chain(b"\n")),
                (Kind::Global, name) => self.variable(name),
                (Kind::Meta, name) => self.metadata_definition(name),
                (_, keyword @ ("declare" | "define")) => self.function(keyword == "define"),
                _ => self.known(None),
            }
        }
        self.header.push(Record::new(module::ASM, letters(asm)));
        self.header.push(Record::new(module::SECTION, letters("llvm.metadata")));
    }

    fn declare(&mut self, code: u64, name: &str, fields: &[u64]) {
        let name = unquoted(&name[1..]);
        self.symbols.push(Record { code, fields: [&[self.names.len() as u64, name.len() as u64], fields].concat() });
        self.names.extend_from_slice(&name);
    }

    fn linkage(&mut self) -> u64 {
        let linkages = [("appending", 2), ("internal", 3), ("weak", 16), ("weak_odr", 17), ("linkonce_odr", 19)];
        linkages.into_iter().find(|(name, _)| self.eat(name)).map_or(0, |(_, code)| code)
    }

    fn variable(&mut self, name: &str) {
        self.expect("=");
        let (is_declaration, linkage) = (self.eat("external"), self.linkage());
        if self.eat("alias") {
            let (ty, [pointer, target]) = (self.ty(), self.after(",", Self::typed_constant));
            let space = self.types.items[pointer as usize].fields[0];
            return self.declare(module::ALIAS, name, &[ty, space, target, linkage]);
        }
        let space = self.address_space();
        let externally_initialized = self.eat("externally_initialized").into();
        let constness = if self.take() == "constant" { variable::IS_CONSTANT } else { 0 };
        let (kind, ty) = (space << variable::SPACE_SHIFT | variable::EXPLICIT_TYPE | constness, self.ty());
        let initializer = if is_declaration { 0 } else { self.constant(ty) + 1 };
        let (align, section) = (self.alignment(), self.eat_option("section").then(|| self.take()).is_some().into());
        let fields = [ty, kind, initializer, linkage, align, section, 0, 0, 0, externally_initialized];
        self.declare(module::VARIABLE, name, &fields);
    }

    fn function(&mut self, has_body: bool) {
        let (linkage, mut groups) = (self.linkage(), Groups::default());
        let convention = if self.eat("ptx_kernel") { KERNEL_CONVENTION } else { 0 };
        self.attributes(0, &mut groups);
        let (result, name) = (self.ty(), self.before("(", Self::take));
        let (mut params, mut names, mut variadic) = (Vec::new(), Vec::new(), false);
        self.list(")", |writer| {
            variadic = writer.eat("...");
            if !variadic {
                params.push(writer.ty());
                writer.attributes(params.len() as u64, &mut groups);
                names.extend(has_body.then(|| writer.take()));
            }
        });
        self.attributes(attribute::FUNCTION_SLOT, &mut groups);
        let (ty, attributes) = (self.function_type(result, &params, variadic), self.attribute_list(groups));
        self.declare(module::FUNCTION, name, &[ty, convention, (!has_body).into(), linkage, attributes, 0, 0, 0]);
        if has_body {
            self.body(names);
        }
    }
}
