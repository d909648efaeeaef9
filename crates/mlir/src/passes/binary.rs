//! `gpu.binary` and its objects, and `--gpu-module-to-binary`.

use std::rc::Rc;

use warpsmith_base::{Diagnostic, Result, Span};
use warpsmith_ir::Module;

use super::inline_ptx;
use super::options::Options;
use crate::{Attr, Dictionary, Document, GpuTarget, Op, Record, Type, lower_device};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectFormat {
    Bitcode,
    /// For AMD, assembly.
    Ptx,
    /// For AMD, this and a fatbin are both a code object.
    Cubin,
    Fatbin,
}

pub struct BinaryOptions {
    pub format: ObjectFormat,
    pub toolkit: Option<String>,
    /// Libraries for every target.
    pub link: Vec<String>,
    pub ptxas_options: Vec<String>,
    section: Option<String>,
}

pub struct Binary<'a> {
    pub name: &'a str,
    pub span: Span,
    /// The one that the handler names, or else the first.
    pub selected: Object<'a>,
}

#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub format: ObjectFormat,
    /// Of PTX, without the NULs that older producers put at its end.
    pub bytes: &'a [u8],
}

impl ObjectFormat {
    /// Its key in a `#gpu.object`.
    fn key(self) -> &'static str {
        match self {
            ObjectFormat::Bitcode => "offload",
            ObjectFormat::Ptx => "assembly",
            ObjectFormat::Cubin => "bin",
            ObjectFormat::Fatbin => "fatbin",
        }
    }

    fn named(name: &str) -> Option<ObjectFormat> {
        match name {
            "llvm" | "offload" | "offloading" => Some(ObjectFormat::Bitcode),
            "isa" | "assembly" => Some(ObjectFormat::Ptx),
            "bin" | "binary" => Some(ObjectFormat::Cubin),
            "fatbin" | "fatbinary" => Some(ObjectFormat::Fatbin),
            _ => None,
        }
    }
}

impl BinaryOptions {
    pub fn parse(text: &str) -> Result<BinaryOptions> {
        let options = Options::parse("gpu-module-to-binary", text, &["format", "toolkit", "l", "opts", "section"])?;
        let format = options.get("format").unwrap_or("fatbin");
        let unknown =
            || Diagnostic::new(format!("unknown format `{format}`")).with_help("use llvm, isa, bin or fatbin");
        let given = |key: &str| options.get(key).filter(|value| !value.is_empty()).map(str::to_owned);
        Ok(BinaryOptions {
            format: ObjectFormat::named(format).ok_or_else(unknown)?,
            toolkit: given("toolkit"),
            link: options.list("l", ','),
            ptxas_options: options.list("opts", ' '),
            section: given("section"),
        })
    }
}

fn all_named<'a>(document: &'a Document, name: &str) -> Vec<&'a Op> {
    let mut found = Vec::new();
    document.root.walk(&mut |op| found.extend(op.is(name).then_some(op)));
    found
}

/// Every `gpu.module`.
pub fn device_modules(document: &Document) -> Vec<&Op> {
    all_named(document, "gpu.module")
}

/// Every `gpu.binary`.
pub fn binaries(document: &Document) -> Result<Vec<Binary<'_>>> {
    let binary = |op| {
        let selected = object(selected(op)?).ok_or_else(|| op.fault("has an object that is not well formed"))?;
        Ok(Binary { name: op.require("sym_name", Attr::text)?, span: op.span, selected })
    };
    all_named(document, "gpu.binary").into_iter().map(binary).collect()
}

fn selected(binary: &Op) -> Result<&Attr> {
    let objects = binary.require("objects", Attr::array)?;
    let handler = binary.attr("offloadingHandler").and_then(|handler| handler.record("gpu.select_object"));
    let is_for = |object: &Attr, wanted: &Attr| {
        let target = object.record("gpu.object").and_then(|object| object.fields.first()).map(|field| &field.1);
        let parsed = GpuTarget::from_attr(wanted);
        target == Some(wanted) || parsed.is_some() && target.and_then(GpuTarget::from_attr) == parsed
    };
    let found = match handler.and_then(|handler| handler.fields.first()) {
        None => objects.first(),
        Some((_, Attr::Int(position, _))) => objects.get(*position as usize),
        Some((_, target)) => objects.iter().find(|object| is_for(object, target)),
    };
    found.ok_or_else(|| binary.fault("selects an object that it does not have"))
}

fn object(attr: &Attr) -> Option<Object<'_>> {
    let (key, value) = attr.record("gpu.object")?.fields.last()?;
    let format = ObjectFormat::named(key.as_deref().unwrap_or("fatbin"))?;
    let mut bytes = value.bytes()?;
    while let (ObjectFormat::Ptx, [text @ .., 0]) = (format, bytes) {
        bytes = text;
    }
    Some(Object { format, bytes })
}

/// Replaces each `gpu.module` by a `gpu.binary`, with the object that `serialize` makes for each of its targets.
pub fn modules_to_binaries(
    document: &mut Document,
    options: &BinaryOptions,
    mut serialize: impl FnMut(Module, &GpuTarget) -> Result<Vec<u8>>,
) -> Result<()> {
    let Document { root, values, .. } = document;
    root.walk_mut(&mut |op| {
        if !op.is("gpu.module") {
            return Ok(());
        }
        inline_ptx::convert(op, values)?;
        let mut objects = Vec::new();
        for (attr, target) in GpuTarget::all_of(op)? {
            let module = lower_device(op, values, Some(&target))?;
            let bytes = serialize(module, &target).map_err(|fault| fault.or_at(op.span))?;
            objects.push(object_attr(attr, &target, options, bytes));
        }
        if objects.is_empty() {
            return Err(op
                .fault("has no target")
                .with_help("run --nvvm-attach-target=chip=sm_80 or --rocdl-attach-target=chip=gfx942 first"));
        }
        let mut binary = Op::new("gpu.binary", op.span);
        binary.set("objects", Attr::Array(objects.into()));
        for name in ["sym_name", "offloadingHandler"] {
            op.attr(name).into_iter().for_each(|value| binary.set(name, value.clone()));
        }
        *op = binary;
        Ok(())
    })
}

fn object_attr(attr: &Attr, target: &GpuTarget, options: &BinaryOptions, bytes: Vec<u8>) -> Attr {
    let mut properties = Dictionary::default();
    if let (ObjectFormat::Ptx, GpuTarget::Nvvm(target)) = (options.format, target) {
        properties.set("O", Attr::Int(target.level.into(), Type::Int(32)));
    }
    if let Some(section) = &options.section {
        properties.set("section", Attr::string(section));
    }
    let mut fields = vec![(None, attr.clone())];
    if !properties.is_empty() {
        fields.push((Some("properties".into()), Attr::Dictionary(Rc::new(properties))));
    }
    let format = match (options.format, target) {
        (ObjectFormat::Fatbin, GpuTarget::Rocdl(_)) => ObjectFormat::Cubin,
        (format, _) => format,
    };
    let key = (format != ObjectFormat::Fatbin).then(|| format.key().into());
    fields.push((key, Attr::String(bytes.into())));
    Attr::Record(Rc::new(Record { name: "gpu.object", fields }))
}
