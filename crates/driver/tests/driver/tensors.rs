//! Tensor maps that the host encodes, and the sizes of clusters.

use warpsmith_driver::{Address, Call, Command, Error, KernelLaunch};
use warpsmith_ptx::tensor_map::{Description, Shape, TensorMap};

use crate::fixture::{Fixture, unified};

const UINT32: u32 = 2;
const TF32: u32 = 11;
const PADDED_4_BITS: u32 = 14;

/// The first block copies so many bytes to both blocks of its cluster, and the second stores what it has then.
fn module(copy: &str, bytes: u32) -> Vec<u8> {
    let text = format!(
        ".version 8.7\n.target sm_100a\n.address_size 64
        .visible .entry work(.param .align 64 .b8 map[128], .param .u64 out) {{
          .shared .align 1024 .b8 tile[1024]; .shared .align 8 .b64 arrived;
          .reg .pred %first, %p; .reg .b16 %zero, %one, %both; .reg .b32 %r; .reg .b64 %map, %out;
          mov.u16 %zero, 0; mov.u16 %one, 1; mov.u16 %both, 3;
          cvta.param.u64 %map, map; ld.param.u64 %out, [out];
          mov.u32 %r, %cluster_ctarank; setp.eq.u32 %first, %r, 0;
          mbarrier.init.shared.b64 [arrived], 1;
          barrier.cluster.arrive; barrier.cluster.wait;
          @%first cp.async.bulk.tensor.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster.{copy}, %both;
          mbarrier.arrive.expect_tx.shared.b64 _, [arrived], {bytes};
          wait: mbarrier.try_wait.parity.shared.b64 %p, [arrived], 0; @!%p bra wait;
          @!%first cp.async.bulk.global.shared::cta.bulk_group [%out], [tile], 128;
        }}"
    );
    text.into_bytes()
}

/// Of a tensor of words whose innermost axis has four.
fn words(element: u32, sizes: &[u64], steps: &[u32], shape: Shape, swizzle: u32) -> Result<TensorMap, &'static str> {
    let strides: Vec<u64> = (1..sizes.len()).map(|axes| 4 * sizes[..axes].iter().product::<u64>()).collect();
    let strides = &strides;
    Description { element, address: 0, sizes, strides, steps, shape, interleave: 0, swizzle, fills_with_nan: false }
        .encode()
}

/// Gives the first word of each 16 bytes that arrive. Word `i` of the tensor is `value(i)`.
fn loaded(map: TensorMap, copy: &str, bytes: u32, value: impl Fn(u32) -> u32) -> [u32; 8] {
    let it = Fixture::on(100, false);
    let [tensor, out] = [it.device(4096), it.device(128)];
    let contents: Vec<u32> = (0..1024).map(value).collect();
    it.transfer(it.queue, Address::Device(tensor), unified(contents.as_ptr() as u64), 4096, Call::Blocking).unwrap();
    let function = it.function(&module(copy, bytes));
    let arguments = vec![map.at(tensor).unwrap().0.to_vec(), out.to_le_bytes().to_vec()];
    let grid = [2, 1, 1];
    let launch = KernelLaunch {
        function,
        grid,
        block: [1; 3],
        cluster: Some(grid),
        shared: 0,
        arguments,
        is_cooperative: false,
    };
    it.submit(Command::Launch(launch)).unwrap();
    let bytes: [u8; 128] = it.read(out).unwrap_or_else(|_| panic!("{}", it.log()));
    std::array::from_fn(|chunk| u32::from_le_bytes(*bytes[16 * chunk..].first_chunk().unwrap()))
}

/// Numbers the pixels from 1.
fn pixel(word: u32) -> u32 {
    word / 4 + 1
}

#[test]
fn a_tile_skips_by_its_element_strides() {
    let map = words(UINT32, &[4, 5, 3], &[1, 2, 1], Shape::Tile(vec![4, 7, 2]), 0).unwrap();
    assert_eq!(loaded(map, "3d [tile], [%map, {0, 0, 1}], [arrived]", 128, pixel), [6, 8, 10, 0, 11, 13, 15, 0]);
}

#[test]
fn im2col_slides_through_rows_and_images() {
    // Two images of 2 rows of 3 pixels, with a filter of 3 by 3 and a border of 1.
    let shape = Shape::Im2col { corners: vec![[-1, -1]; 2], channels: 4, pixels: 8 };
    let map = words(UINT32, &[4, 3, 2, 2], &[1; 4], shape, 0).unwrap();
    let with =
        |offsets| loaded(map, &format!("4d.im2col [tile], [%map, {{0, -1, -1, 0}}], [arrived], {offsets}"), 128, pixel);
    assert_eq!(with("{%one, %one}"), [1, 2, 3, 4, 5, 6, 7, 8]);
    assert_eq!(with("{%zero, %one}"), [0, 1, 2, 0, 4, 5, 0, 7]);
    assert_eq!(with("{%one, %zero}"), [0, 0, 0, 1, 2, 3, 0, 0]);
}

#[test]
fn im2col_along_the_width_adds_its_halo() {
    let shape = Shape::Im2colWide { corners: [0, 0], channels: 16, pixels: 1 };
    let map = words(UINT32, &[16, 5, 1], &[1; 3], shape, 2).unwrap();
    let copy = "3d.im2col::w [tile], [%map, {0, 1, 0}], [arrived], {%one, %one}";
    assert_eq!(loaded(map, copy, 128, |word| word / 16), [2, 2, 2, 2, 3, 3, 3, 3]);
}

#[test]
fn a_load_rounds_tf32_and_pads_narrow_elements() {
    let map = words(TF32, &[32], &[1], Shape::Tile(vec![32]), 0).unwrap();
    let rounded = loaded(map, "1d [tile], [%map, {0}], [arrived]", 128, |word| 0x3f80_0000 + word / 4 * 0x800);
    assert_eq!(rounded.map(|bits| (bits - 0x3f80_0000) / 0x800), [0, 0, 0, 4, 4, 4, 8, 8]);

    let map = words(PADDED_4_BITS, &[128], &[1], Shape::Tile(vec![128]), 0).unwrap();
    assert_eq!(loaded(map, "1d [tile], [%map, {0}], [arrived]", 64, |word| word), [0, 2, 4, 6, 8, 10, 12, 14]);
}

#[test]
fn a_map_that_breaks_a_rule_is_refused_by_that_rule() {
    let tile = |sides: &[u32], swizzle| words(UINT32, &[64, 64], &[1, 1], Shape::Tile(sides.to_vec()), swizzle).err();
    assert_eq!(tile(&[32, 8], 3), None);
    assert_eq!(tile(&[32, 8], 2), Some("a row of its box is wider than its swizzle"));
    assert_eq!(tile(&[3, 8], 0), Some("a row of its box is no multiple of 16 bytes"));
    assert_eq!(tile(&[4, 257], 0), Some("a side of its box is not from 1 to 256"));
    assert_eq!(
        words(UINT32, &[3, 3], &[1, 1], Shape::Tile(vec![4, 1]), 0).err(),
        Some("a stride is no multiple of 16")
    );
}

#[test]
fn large_clusters_have_to_be_allowed() {
    let it = Fixture::on(90, false);
    let function = it.function(b".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry work() { ret; }");
    let launch = |grid, blocks| {
        let cluster = Some([blocks, 1, 1]);
        let arguments = Vec::new();
        it.submit(Command::Launch(KernelLaunch {
            function,
            grid,
            block: [1; 3],
            cluster,
            shared: 0,
            arguments,
            is_cooperative: false,
        }))
    };
    let refused = Err(Error::InvalidClusterSize);
    assert_eq!([8, 3, 16].map(|blocks| launch([32, 1, 1], blocks)), [Ok(()), refused, refused]);
    it.driver.with(|driver| driver.modules.function_mut(function).unwrap().allows_large_clusters = true);
    assert_eq!([16, 32].map(|blocks| launch([32, 1, 1], blocks)), [Ok(()), refused]);
}
