//! `wgmma`, which here is complete at once. Each warp works out its own sixteen rows.

use warpsmith_base::float::Format;
use warpsmith_device::{ErrorKind, Outcome, fault};
use warpsmith_sanitizer::{PRODUCT_LANE, WARPS_PER_GROUP};

use super::descriptor::{Descriptor, Packing, Tile};
use super::factor::Factor;
use super::sum::accumulate;
use crate::execute::context::Context;
use crate::program::{MatrixShape, WarpgroupFactor, WarpgroupProduct};
use crate::row::{LANES, Mask, first_lane};
use crate::warp::Warp;

#[inline(never)]
pub fn multiply(product: &WarpgroupProduct, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let threads = context.launch.request.threads_per_block() as usize;
    if (context.warp + 1).next_multiple_of(WARPS_PER_GROUP) * LANES > threads {
        let deed = format!("needs a whole warpgroup of 128 threads for `wgmma`, but its block has {threads}");
        return fault(ErrorKind::Mask, first_lane(mask), deed);
    }
    context.vectors.run(
        #[inline(always)]
        |_| product.run(warp, context, mask),
    )
}

impl WarpgroupProduct {
    #[inline(always)]
    fn run(&self, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
        let MatrixShape { m, n, k } = self.shape;
        let lane = first_lane(mask);
        let reader = (context.rank, PRODUCT_LANE);
        let bits = self.factors[0].bits();
        let tile = |descriptor, lines, depth, is_transposed| Tile {
            descriptor: Descriptor::of_wgmma(warp.get(descriptor, lane)),
            packing: Packing::dense(bits),
            lines,
            depth,
            is_transposed,
        };
        let depth = if self.sparsity.is_some() { k / 2 } else { k };
        let mut a = vec![0; m * depth];
        match self.a {
            WarpgroupFactor::Registers(ref fragment) => fragment.gather(warp, &mut a),
            WarpgroupFactor::Shared(descriptor) => {
                let first = context.warp % WARPS_PER_GROUP * m;
                tile(descriptor, first..first + m, depth, self.transposes[0]).read(
                    reader,
                    &mut a,
                    [depth, 1],
                    warp,
                    context,
                )?;
            }
        }
        let mut b = vec![0; k * n];
        tile(self.b, 0..n, k, self.transposes[1]).read(reader, &mut b, [1, n], warp, context)?;
        let mut a = Factor::new(self.factors[0], &a, depth);
        let b = Factor::new(self.factors[1], &b, n);
        if self.negates {
            a.negate();
        }
        if let Some(sparsity) = self.sparsity {
            a = sparsity.expand(&a, bits, warp);
        }
        let mut sums = vec![0; m * n];
        if warp.test(self.accumulates) & mask != 0 {
            self.addends.gather(warp, &mut sums);
        }
        accumulate(
            context.vectors,
            &self.arithmetic,
            self.sums.ty.format().unwrap_or(Format::F32),
            [&a, &b],
            &mut sums,
        );
        self.sums.scatter(warp, &sums, mask);
        Ok(())
    }
}
