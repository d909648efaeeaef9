//! The nvvm dialect: each op names a row of the intrinsic table, and puts its operands in that row's order.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{Build, Op as Ir, Space, Type, Value};
use warpsmith_llvm::lower::member;

use super::body::Body;
use super::{Parts, unsupported};
use crate::{Attr, Op};

impl Body<'_, '_> {
    pub fn nvvm(&mut self, op: &Op, name: &str) -> Result<Parts> {
        let (mut args, ty) = (self.singles(&op.operands)?, self.result_type(op)?);
        let enumerator = |name: &str| op.require(name, Attr::enumerator);
        let scalar = |group: &str| self.one(op, group).map(|value| if self.b.ty(value).is_float() { "f" } else { "i" });
        let intrinsic = match name {
            // An op that we know nothing of may still be an intrinsic as it stands.
            _ if op.spec.is_none() && op.properties.is_empty() && op.attributes.is_empty() && is_intrinsic(name) => {
                name.into()
            }
            _ if op.spec.is_none() => return Err(unsupported(op)),
            "breakpoint" => return Ok(smallvec![self.b.make(Ir::DebugTrap, ty, &[])]),
            "barrier" | "barrier.arrive" => return Ok(smallvec![self.named_barrier(op, ty)?]),
            "mbarrier.init" | "mbarrier.inval" => return self.mbarrier(op, name),
            "elect.sync" => {
                let mask = args.pop().unwrap_or_else(|| self.int32(-1));
                let pair = self.b.context.types.structure(&[Type::I32, Type::I1], false)?;
                let both = self.intrinsic(name, &[mask], pair)?;
                return Ok(smallvec![member(&mut self.b, both, &[1], None)?]);
            }
            "shfl.sync" => {
                format!(
                    "{name}.{}.{}32{}",
                    op.require_word("kind")?,
                    scalar("value")?,
                    if ty.is_aggregate() { "p" } else { "" }
                )
            }
            "vote.sync" => format!("vote.{}.sync", op.require_word("kind")?),
            "match.sync" => {
                let kind = op.require_word("kind")?;
                format!("match.{kind}.sync.i{}{}", self.b.ty(args[1]).bits(), if kind == "all" { "p" } else { "" })
            }
            "redux.sync" => {
                let suffix = |name, suffix| {
                    if op.attr(name).and_then(Attr::int).is_some_and(|on| on != 0) { suffix } else { "" }
                };
                format!("{name}.{}{}{}", op.require_word("kind")?, suffix("abs", ".abs"), suffix("nan", ".NaN"))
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
                let (cache, size) = (op.require_word("modifier")?, op.require("size", Attr::int)?);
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
            "ldmatrix" => {
                let transposed = if enumerator("layout")? == "col" { ".trans" } else { "" };
                let (count, element) = (op.require("num", Attr::int)?, enumerator("eltType")?);
                format!("ldmatrix.sync.aligned.{}.x{count}{transposed}.{element}", shape(op)?)
            }
            "mma.sync" => self.matrix_product(op, ty)?,
            "inline_ptx" => return Err(unsupported(op)),
            _ => name.into(),
        };
        Ok(smallvec![self.intrinsic(&intrinsic, &args, ty)?])
    }

    fn named_barrier(&mut self, op: &Op, ty: Type) -> Result<Value> {
        let mut args = self.list(op, "threads")?;
        let threads = if args.is_empty() { "all" } else { "count" };
        args.insert(0, self.list(op, "id")?.pop().unwrap_or_else(|| self.int32(0)));
        let Some(vote) = self.list(op, "vote")?.pop() else {
            let action = if op.is("nvvm.barrier") { "sync" } else { "arrive" };
            return self.intrinsic(&format!("barrier.cta.{action}.aligned.{threads}"), &args, ty);
        };
        args.push(self.b.icmp_const(warpsmith_ir::IntCond::Ne, vote, 0));
        let kind = op.require("reductionOp", Attr::enumerator)?;
        let given = if kind == "popc" { Type::I32 } else { Type::I1 };
        let result = self.intrinsic(&format!("barrier.cta.red.{kind}.aligned.{threads}"), &args, given)?;
        Ok(self.b.cast(Ir::Zext, result, ty))
    }

    fn mbarrier(&mut self, op: &Op, name: &str) -> Result<Parts> {
        let args = [self.list(op, "address")?, self.list(op, "count")?].concat();
        let name = format!("{name}{}", if self.b.ty(args[0]).space() == Space::SHARED { ".shared" } else { "" });
        let condition = self.list(op, "predicate")?.pop().unwrap_or_else(|| self.b.constant(Type::I1, 1));
        self.when(condition, &[], |this| this.intrinsic(&name, &args, Type::VOID).map(|_| Parts::new()))
    }

    /// The name of an `mma` ends in the types of its sums for half floats, and otherwise in those of its factors.
    fn matrix_product(&mut self, op: &Op, result: Type) -> Result<String> {
        let enumerator = |name: &str| op.require(name, Attr::enumerator);
        let (a, b) = (enumerator("multiplicandAPtxType")?, enumerator("multiplicandBPtxType")?);
        let is = |name: &str, value: &str| op.attr(name).and_then(Attr::enumerator) == Some(value);
        let types = match a {
            "f16" => format!(
                "{}.{}",
                self.b.context.types.leaf(result, 0).ty.scalar(),
                self.b.ty(self.one(op, "c")?).scalar()
            )
            .replace("half", "f16")
            .replace("float", "f32"),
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
