//! Arrays, textures and surfaces in the driver API, and the older calls that launch kernels.

use crate::cuda::{Cuda, HEADER, INVALID_VALUE};
use crate::{NULL, assert_has, under_exec};

const NOT_FOUND: i32 = 500;
const ILLEGAL_ADDRESS: i32 = 700;
const NOT_SUPPORTED: i32 = 801;
const UNSIGNED_8: usize = 1;
const UNSIGNED_32: usize = 3;
const LAYERED: usize = 1;
const FOR_SURFACES: usize = 2;
const CUBEMAP: usize = 4;
const READS_INTEGERS: u32 = 1;

/// Thread t uses texel t of row 1, or of the only row.
const PTX: &str = "
.global .texref image;
.global .surfref canvas;
.entry by_object(.param .u64 out, .param .u64 texture, .param .f32 level) {
  .reg .b32 %t, %d; .reg .f32 %x, %level; .reg .b64 %out, %texture;
  ld.param.u64 %out, [out]; ld.param.u64 %texture, [texture]; ld.param.f32 %level, [level];
  mov.u32 %t, %tid.x; cvt.rn.f32.u32 %x, %t; mad.wide.u32 %out, %t, 4, %out;
  tex.level.2d.v4.u32.f32 {%d, _, _, _}, [%texture, {%x, 1.5}], %level;
  st.u32 [%out], %d;
}
.entry by_reference(.param .u32 first, .param .u64 out) {
  .reg .b32 %t, %x, %d; .reg .b64 %out;
  ld.param.u64 %out, [out]; ld.param.u32 %x, [first];
  mov.u32 %t, %tid.x; add.u32 %x, %x, %t; mad.wide.u32 %out, %t, 4, %out;
  tex.1d.v4.u32.s32 {%d, _, _, _}, [image, {%x}];
  st.u32 [%out], %d;
}
.entry paint() {
  .reg .b32 %t, %x;
  mov.u32 %t, %tid.x; shl.b32 %x, %t, 2;
  sust.b.2d.b32.trap [canvas, {%x, 1}], {%t};
}";

struct Fixture {
    cuda: Cuda,
    module: usize,
    out: usize,
}

impl Fixture {
    fn new() -> Fixture {
        let cuda = Cuda::new();
        let (status, module, log) = cuda.load(format!("{HEADER}{PTX}").as_bytes());
        assert_eq!(status, 0, "{log}");
        Fixture { cuda, module, out: cuda.upload(&[0; 3]) }
    }

    fn kernel(&self, name: &std::ffi::CStr) -> usize {
        get!(self.cuda, cuModuleGetFunction(self.module, name.as_ptr()))
    }

    fn texture(&self, resource: &[usize], flags: u32) -> usize {
        let mut description = [0; 18];
        description[..resource.len()].copy_from_slice(resource);
        let mut sampling = [0; 26];
        sampling[4] = flags;
        sampling[9] = 9f32.to_bits();
        get!(self.cuda, cuTexObjectCreate(&description, &sampling, NULL))
    }

    fn start_fetch(&self, texture: usize, level: f32) {
        assert_eq!(
            self.cuda.launch(self.kernel(c"by_object"), 3, 0, &[self.out, texture, level.to_bits() as usize]),
            0
        );
    }

    fn fetch(&self, texture: usize, level: f32) -> [u32; 3] {
        self.start_fetch(texture, level);
        self.cuda.download(self.out)
    }

    /// Copies rows of three words into an array, from a row on.
    fn fill(&self, array: usize, row: usize, words: &[u32]) -> i32 {
        let copy = [0, 0, 1, words.as_ptr() as usize, 0, 0, 12, 0, row, 3, 0, 0, array, 0, 12, words.len() / 3];
        call!(self.cuda.library, cuMemcpy2D_v2(&copy))
    }
}

/// `CUDA_ARRAY3D_DESCRIPTOR`, with one channel.
fn shape([width, height, depth]: [usize; 3], format: usize, flags: usize) -> [usize; 5] {
    [width, height, depth, format | 1 << 32, flags]
}

#[test]
fn a_texture_reads_an_array_or_pitched_memory() {
    let it = Fixture::new();
    let array = get!(it.cuda, cuArray3DCreate_v2(&shape([3, 2, 0], UNSIGNED_32, 0)));
    assert_eq!([it.fill(array, 0, &[1, 2, 3, 4, 5, 6]), it.fill(array, 2, &[0; 3])], [0, INVALID_VALUE]);
    ok!(it.cuda, cuMemcpyAtoD_v2(it.out, array, 4usize, 8usize));
    assert_eq!(it.cuda.download(it.out), [2, 3, 0]);
    let texture = it.texture(&[0, array], 0);
    assert_eq!(it.fetch(texture, 0.0), [4, 5, 6]);
    let mut described = [9; 18];
    ok!(it.cuda, cuTexObjectGetResourceDesc(&mut described, texture));
    assert_eq!([described[0] as u32 as usize, described[1]], [0, array]);

    let bytes = it.cuda.upload(&[0, 0, 0, 0, 0, 0, 0, 0, 0xff_3300]);
    let pitched = [3, bytes, UNSIGNED_8 | 1 << 32, 3, 2, 32];
    assert_eq!(it.fetch(it.texture(&pitched, READS_INTEGERS), 0.0), [0, 0x33, 0xff]);
    assert_eq!(it.fetch(it.texture(&pitched, 0), 0.0).map(f32::from_bits), [0.0, 0.2, 1.0]);
}

#[test]
fn each_level_of_a_mipmap_is_an_array() {
    let it = Fixture::new();
    let mipmap = get!(it.cuda, cuMipmappedArrayCreate(&shape([7, 2, 0], UNSIGNED_32, 0), 99));
    fails!(INVALID_VALUE, it.cuda, cuMipmappedArrayGetLevel(&mut 0usize, mipmap, 3));
    let level = get!(it.cuda, cuMipmappedArrayGetLevel(mipmap, 1));
    let mut described = [0usize; 5];
    ok!(it.cuda, cuArray3DGetDescriptor_v2(&mut described, level));
    assert_eq!(described[..3], [3, 1, 0]);
    assert_eq!(it.fill(level, 0, &[7, 8, 9]), 0);
    assert_eq!(it.fetch(it.texture(&[1, mipmap], 0), 1.0), [7; 3]);
    ok!(it.cuda, cuMipmappedArrayDestroy(mipmap));
    assert_ne!(it.fill(level, 0, &[7, 8, 9]), 0);
}

#[test]
fn impossible_arrays_are_refused() {
    let cuda = Cuda::new();
    for (extent, flags) in
        [([0, 1, 0], 0), ([1, 0, 1], 0), ([1 << 18, 0, 0], 0), ([2, 3, 6], CUBEMAP), ([2, 2, 0], LAYERED)]
    {
        fails!(INVALID_VALUE, cuda, cuArray3DCreate_v2(&mut 0usize, &shape(extent, UNSIGNED_8, flags)));
    }
    ok!(cuda, cuArray3DCreate_v2(&mut 0usize, &shape([2, 2, 12], UNSIGNED_8, CUBEMAP | LAYERED)));
    fails!(NOT_SUPPORTED, cuda, cuArray3DCreate_v2(&mut 0usize, &shape([4, 4, 0], 0x91, 0)));
}

#[test]
fn an_object_serves_the_kernels_that_are_queued_and_no_later_one() {
    let outcome = under_exec("", &[], || {
        let it = Fixture::new();
        let array = get!(it.cuda, cuArray3DCreate_v2(&shape([3, 1, 0], UNSIGNED_32, 0)));
        assert_eq!(it.fill(array, 0, &[1, 2, 3]), 0);
        let texture = it.texture(&[0, array], 0);
        (0..100).for_each(|_| it.start_fetch(texture, 0.0));
        ok!(it.cuda, cuTexObjectDestroy(texture));
        assert_eq!(it.cuda.download(it.out), [1, 2, 3]);
        fails!(INVALID_VALUE, it.cuda, cuTexObjectDestroy(texture));
        it.start_fetch(texture, 0.0);
        fails!(ILLEGAL_ADDRESS, it.cuda, cuCtxSynchronize());
    });
    assert_has(&outcome.success().get_output().stderr, &["a texture or surface object, which was freed"]);
}

#[test]
fn a_launch_keeps_the_references_and_arguments_that_it_was_made_with() {
    let it = Fixture::new();
    let cuda = it.cuda;
    let image = get!(cuda, cuModuleGetTexRef(it.module, c"image".as_ptr()));
    fails!(NOT_FOUND, cuda, cuModuleGetTexRef(&mut 0usize, it.module, c"canvas".as_ptr()));
    fails!(NOT_FOUND, cuda, cuModuleGetGlobal_v2(&mut 0usize, NULL, it.module, c"image".as_ptr()));
    let kernel = it.kernel(c"by_reference");
    let outs = [it.out, cuda.upload(&[0; 3])];
    ok!(cuda, cuFuncSetBlockShape(kernel, 3, 1, 1));
    fails!(INVALID_VALUE, cuda, cuLaunch(kernel));
    for (first, out) in (0u32..).zip(outs) {
        let offset = get!(cuda, cuTexRefSetAddress_v2(image, cuda.upload(&[1, 2, 3, 10 * first]) + 4, 12usize));
        ok!(cuda, cuTexRefSetFormat(image, UNSIGNED_32, 1));
        ok!(cuda, cuParamSeti(kernel, 0, first + offset as u32 / 4));
        ok!(cuda, cuParamSetv(kernel, 8, &out, 8));
        ok!(cuda, cuParamSetSize(kernel, 16));
        ok!(cuda, cuLaunchGrid(kernel, 1, 1));
    }
    assert_eq!(outs.map(|out| cuda.download(out)), [[2, 3, 0], [3, 10, 0]]);
}

#[test]
fn a_texture_sees_what_a_surface_wrote() {
    let it = Fixture::new();
    let canvas = get!(it.cuda, cuModuleGetSurfRef(it.module, c"canvas".as_ptr()));
    let [plain, array] =
        [0, FOR_SURFACES].map(|flags| get!(it.cuda, cuArray3DCreate_v2(&shape([3, 2, 0], UNSIGNED_32, flags))));
    fails!(INVALID_VALUE, it.cuda, cuSurfRefSetArray(canvas, plain, 0));
    ok!(it.cuda, cuSurfRefSetArray(canvas, array, 0));
    assert_eq!(it.cuda.launch(it.kernel(c"paint"), 3, 0, &[]), 0);
    assert_eq!(it.fetch(it.texture(&[0, array], 0), 0.0), [0, 1, 2]);
}
