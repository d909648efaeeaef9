//! The nvvm dialect: each op names a row of the intrinsic table, and puts its operands in that row's order.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_intrinsics::space;
use warpsmith_ir::{Build, Edge, Op as Ir, Space, Type, Value};
use warpsmith_llvm::lower::member;

use super::body::Body;
use super::{Parts, unsupported};
use crate::{Attr, Op};

impl Body<'_, '_> {
    /// Calls `llvm.nvvm.NAME`.
    fn intrinsic(&mut self, name: &str, args: &[Value], result: Type) -> Result<Value> {
        warpsmith_intrinsics::build_call(&format!("llvm.nvvm.{name}"), args, result, &mut self.builder)
    }

    pub fn nvvm(&mut self, op: &Op, name: &str) -> Result<Parts> {
        let mut args = self.singles(&op.operands)?;
        let ty = self.result_type(op)?;
        let intrinsic = match name {
            // An op that we know nothing of may still be an intrinsic as it stands.
            _ if op.spec.is_none() && op.properties.is_empty() && op.attributes.is_empty() && is_intrinsic(name) => {
                name.into()
            }
            _ if op.spec.is_none() => return Err(unsupported(op)),
            "breakpoint" => return Ok(smallvec![self.builder.make(Ir::DebugTrap, ty, &[])]),
            "barrier" | "barrier.arrive" => return Ok(smallvec![self.named_barrier(op, ty)?]),
            _ if name.starts_with("mbarrier.") || name == "cp.async.mbarrier.arrive" => {
                return self.mbarrier(op, name, ty);
            }
            "elect.sync" => {
                let mask = args.pop().unwrap_or_else(|| self.int32(-1));
                let pair = self.builder.context.types.structure(&[Type::I32, Type::I1], false)?;
                let both = self.intrinsic(name, &[mask], pair)?;
                return Ok(smallvec![member(&mut self.builder, both, &[1], None)?]);
            }
            "inline_ptx" => return Err(unsupported(op)),
            _ => self.intrinsic_for(op, name, &mut args, ty)?,
        };
        Ok(smallvec![self.intrinsic(&intrinsic, &args, ty)?])
    }

    /// The name of the one intrinsic that the op is. Operands that the op has as attributes are added to `args`.
    fn intrinsic_for(&mut self, op: &Op, name: &str, args: &mut Parts, ty: Type) -> Result<String> {
        let enumerator = |name: &str| op.require(name, Attr::enumerator);
        Ok(match name {
            _ if let Some(action) = name.strip_prefix("wmma.") => whole_matrix(op, action)?,
            "griddepcontrol" => format!("{name}.{}", op.require_word("kind")?.replace('_', ".")),
            "mapa" if ty.space() == space::CLUSTER => "mapa.shared.cluster".into(),
            "setmaxregister" => {
                args.push(self.int32(op.require("regCount", Attr::int)?));
                format!("setmaxnreg.{}.sync.aligned.u32", &op.require_word("action")?[..3])
            }
            "dot.accumulate.4way" => {
                args.iter_mut().for_each(|arg| *arg = self.builder.cast(Ir::Bitcast, *arg, Type::I32));
                let sign = |name| enumerator(name).map(|sign| if sign == "signed" { "s" } else { "u" });
                format!("idp4a.{}.{}", sign("a_type")?, sign("b_type")?)
            }
            "convert.float.to.tf32" => {
                let is_finite = op.attr("sat").and_then(Attr::enumerator) == Some("satfinite");
                let saturation = if is_finite { ".satfinite" } else { "" };
                format!("f2tf32.{}{}{saturation}", enumerator("rnd")?, suffix(op, "relu", ".relu"))
            }
            "shfl.sync" => {
                let scalar = if self.builder.ty(self.one(op, "value")?).is_float() { "f32" } else { "i32" };
                format!("{name}.{}.{scalar}{}", op.require_word("kind")?, if ty.is_aggregate() { "p" } else { "" })
            }
            "vote.sync" => format!("vote.{}.sync", op.require_word("kind")?),
            "match.sync" => {
                let kind = op.require_word("kind")?;
                format!(
                    "match.{kind}.sync.i{}{}",
                    self.builder.ty(args[1]).bits(),
                    if kind == "all" { "p" } else { "" }
                )
            }
            "redux.sync" => {
                format!("{name}.{}{}{}", op.require_word("kind")?, suffix(op, "abs", ".abs"), suffix(op, "nan", ".NaN"))
            }
            "memory.barrier" => match enumerator("scope")? {
                "gpu" => "membar.gl".into(),
                "cluster" => "fence.sc.cluster".into(),
                scope => format!("membar.{scope}"),
            },
            "cluster.arrive" | "cluster.arrive.relaxed" | "cluster.wait" => {
                format!("barrier.{name}{}", if op.has("aligned") { ".aligned" } else { "" })
            }
            "fence.mbarrier.init" => "fence.mbarrier_init.release.cluster".into(),
            "fence.proxy" => match (enumerator("kind")?, op.attr("space").and_then(Attr::enumerator)) {
                ("async.shared", Some(space)) => format!("fence.proxy.async.shared_{space}"),
                (kind, _) => format!("fence.proxy.{kind}"),
            },
            "cp.async.shared.global" => {
                let cache = op.require_word("modifier")?;
                let size = op.require("size", Attr::int)?;
                format!("cp.async.{cache}.shared.global.{size}{}", if args.len() > 2 { ".s" } else { "" })
            }
            "cp.async.wait.group" => {
                args.push(self.int32(op.require("n", Attr::int)?));
                name.into()
            }
            "cp.async.bulk.wait_group" => {
                args.push(self.int32(op.require("group", Attr::int)?));
                format!("cp.async.bulk.wait.group{}", if op.has("read") { ".read" } else { "" })
            }
            "wgmma.fence.aligned" => "wgmma.fence.sync.aligned".into(),
            "wgmma.commit.group.sync.aligned" => "wgmma.commit_group.sync.aligned".into(),
            "wgmma.wait.group.sync.aligned" => {
                args.push(self.index(op.require("group", Attr::int)?));
                "wgmma.wait_group.sync.aligned".into()
            }
            "ldmatrix" | "stmatrix" => {
                let transposed = if enumerator("layout")? == "col" { ".trans" } else { "" };
                let count = op.attr("num").and_then(Attr::int).unwrap_or(args.len() as i64 - 1);
                let element = enumerator("eltType")?;
                format!("{name}.sync.aligned.{}.x{count}{transposed}.{element}", shape(op)?)
            }
            "mma.sync" => self.matrix_product(op, ty)?,
            _ => name.into(),
        })
    }

    fn named_barrier(&mut self, op: &Op, ty: Type) -> Result<Value> {
        let mut args = self.list(op, "threads")?;
        let threads = if args.is_empty() { "all" } else { "count" };
        args.insert(0, self.list(op, "id")?.pop().unwrap_or_else(|| self.int32(0)));
        let Some(vote) = self.list(op, "vote")?.pop() else {
            let action = if op.is("nvvm.barrier") { "sync" } else { "arrive" };
            return self.intrinsic(&format!("barrier.cta.{action}.aligned.{threads}"), &args, ty);
        };
        args.push(self.builder.icmp_const(warpsmith_ir::IntCond::Ne, vote, 0));
        let kind = op.require("reductionOp", Attr::enumerator)?;
        let given = if kind == "popc" { Type::I32 } else { Type::I1 };
        let result = self.intrinsic(&format!("barrier.cta.red.{kind}.aligned.{threads}"), &args, given)?;
        Ok(self.builder.cast(Ir::Zext, result, ty))
    }

    fn mbarrier(&mut self, op: &Op, name: &str, ty: Type) -> Result<Parts> {
        let predicate = self.list(op, "predicate")?.pop();
        let mut args = self.singles(&op.operands[..op.operands.len() - usize::from(predicate.is_some())])?;
        let space = self.builder.ty(args[0]).space();
        let shared = if space == space::SHARED { ".shared" } else { "" };
        let scope = op.attr("scope").and_then(Attr::enumerator).unwrap_or("cta");
        let order = format!("{}.scope.{scope}", suffix(op, "relaxed", ".relaxed"));
        let is_plain = order == ".scope.cta" && space != space::CLUSTER;
        let place = if space == space::CLUSTER { "cluster" } else { "cta" };
        let intrinsic = match name {
            "mbarrier.init" | "mbarrier.inval" => format!("{name}{shared}"),
            "cp.async.mbarrier.arrive" => format!("{name}{}{shared}", suffix(op, "noinc", ".noinc")),
            "mbarrier.arrive.nocomplete" => format!("mbarrier.arrive.noComplete{shared}"),
            "mbarrier.arrive" if is_plain && args.len() == 1 => format!("{name}{shared}"),
            "mbarrier.test.wait" if is_plain && self.builder.ty(args[1]) == Type::I64 => format!("{name}{shared}"),
            "mbarrier.test.wait" if self.builder.ty(args[1]) == Type::I32 => format!("{name}.parity{order}.space.cta"),
            "mbarrier.try_wait.parity" => "mbarrier.try.wait.parity.tl.scope.cta.space.cta".to_owned(),
            _ => format!("{}{order}.space.{place}", name.replace('_', ".")),
        };
        if intrinsic.contains(".space.") {
            args.extend((args.len() == 1).then(|| self.int32(1)));
            if space == Space::GENERIC {
                args[0] =
                    self.builder.make(Ir::SpaceCast, self.builder.context.types.pointer(space::SHARED), &args[..1]);
            }
        }
        if name == "mbarrier.try_wait.parity" {
            let again = self.builder.function.add_block();
            let after = self.builder.function.add_block();
            self.jump(again, &[]);
            self.builder.block = again;
            let is_done = self.intrinsic(&intrinsic, &args, Type::I1)?;
            self.branch(is_done, Edge::new(after, &[]), Edge::new(again, &[]));
            self.builder.block = after;
            return Ok(Parts::new());
        }
        // An arrival gives its state whether or not the op takes it.
        let given = if name.starts_with("mbarrier.arrive") && space != space::CLUSTER { Type::I64 } else { ty };
        match predicate {
            None => Ok(smallvec![self.intrinsic(&intrinsic, &args, given)?]),
            Some(condition) => {
                self.when(condition, &[], |this| this.intrinsic(&intrinsic, &args, given).map(|_| Parts::new()))
            }
        }
    }

    /// The name of an `mma` ends in the types of its sums for half floats, and otherwise in those of its factors.
    fn matrix_product(&mut self, op: &Op, result: Type) -> Result<String> {
        let enumerator = |name: &str| op.require(name, Attr::enumerator);
        let (a, b) = (enumerator("multiplicandAPtxType")?, enumerator("multiplicandBPtxType")?);
        let is = |name: &str, value: &str| op.attr(name).and_then(Attr::enumerator) == Some(value);
        let types = match a {
            "f16" => {
                let sums = [self.builder.context.types.leaf(result, 0).ty, self.builder.ty(self.one(op, "c")?)];
                sums.map(|sum| sum.scalar().to_string().replace("half", "f16").replace("float", "f32")).join(".")
            }
            _ if a == b => a.to_owned(),
            _ => format!("{a}.{b}"),
        };
        let bits =
            op.attr("b1Op").and_then(Attr::enumerator).map(|bits| bits.replace('_', ".") + ".").unwrap_or_default();
        let saturating = if is("intOverflowBehavior", "satfinite") { ".satfinite" } else { "" };
        Ok(format!(
            "mma.{bits}{}.{}.{}{saturating}.{types}",
            shape(op)?,
            enumerator("layoutA")?,
            enumerator("layoutB")?
        ))
    }
}

fn is_intrinsic(name: &str) -> bool {
    warpsmith_intrinsics::find(&format!("llvm.nvvm.{name}")).is_some()
}

/// `m16n8k16` of `#nvvm.shape<m = 16, n = 8, k = 16>`.
fn shape(op: &Op) -> Result<String> {
    let sizes = op.require("shape", |shape| Some(shape.to_string().split_once('<')?.1.to_owned()))?;
    Ok(sizes.chars().filter(char::is_ascii_alphanumeric).collect())
}

/// `text` if a Boolean attribute is set.
fn suffix(op: &Op, name: &str, text: &'static str) -> &'static str {
    if op.attr(name).and_then(Attr::int).is_some_and(|flag| flag != 0) { text } else { "" }
}

/// The intrinsic of a `wmma` op.
fn whole_matrix(op: &Op, action: &str) -> Result<String> {
    let (size, enumerator) = (|name| op.require(name, Attr::int), |name| op.require(name, Attr::enumerator));
    let details = match action {
        "load" => format!("{}.{}.stride.{}", enumerator("frag")?, enumerator("layout")?, enumerator("eltype")?),
        "store" => format!("d.{}.stride.{}", enumerator("layout")?, enumerator("eltype")?),
        _ => {
            let (factors, sums) = (enumerator("eltypeA")?, enumerator("eltypeB")?);
            let types = if factors == "f16" { format!("{sums}.{sums}") } else { factors.to_owned() };
            format!("{}.{}.{types}", enumerator("layoutA")?, enumerator("layoutB")?)
        }
    };
    Ok(format!("wmma.m{}n{}k{}.{action}.{details}", size("m")?, size("n")?, size("k")?))
}
