//! Fetches and accesses of surfaces, each on a few texels whose answer can be worked out by eye.

use warpsmith_base::Sources;
use warpsmith_device::texture::{AddressMode, Arrangement, Channel, Descriptor, Filter, HandleKind, Sampler, Texels};
use warpsmith_device::{Error, ErrorKind, Launch, Memory, Watch};
use warpsmith_machine::Module;
use zerocopy::{Immutable, IntoBytes};

/// One object, and the memory that it is in.
struct Object {
    memory: Memory,
    descriptor: Descriptor,
}

impl Object {
    /// `data` has the rows of every level, without padding.
    fn new<T: IntoBytes + Immutable>(texels: Texels, data: &[T]) -> Object {
        let mut memory = Memory::default();
        let texels = Texels { pitch: texels.row_bytes().next_multiple_of(Texels::ROW_ALIGNMENT), ..texels };
        let texels = Texels { base: memory.allocate_uninitialised(texels.size(), "the array").unwrap(), ..texels };
        let rows = (0..texels.levels).map(|level| texels.level(level)).flat_map(|level| {
            let rows = 0..level.slices() * u64::from(level.extent[1]);
            rows.map(move |row| (level.address(0, row, 0), level.row_bytes() as usize))
        });
        let mut bytes = data.as_bytes();
        for (address, length) in rows {
            let Some(row) = bytes.split_off(..length) else { break };
            memory.bytes_mut(address, length).unwrap().copy_from_slice(row);
        }
        let sampler = Sampler { level_limits: [0.0, 99.0], ..Sampler::default() };
        Object { memory, descriptor: Descriptor { texels, kind: HandleKind::Texture, sampler } }
    }

    fn surface<T: IntoBytes + Immutable>(texels: Texels, data: &[T]) -> Object {
        let mut object = Object::new(texels, data);
        object.descriptor.kind = HandleKind::Surface;
        object
    }

    fn sampler(&mut self) -> &mut Sampler {
        &mut self.descriptor.sampler
    }

    /// Runs `code`, in which `%h` is the object's handle and `bound` a reference to it, and gives `%d0` to `%d3`.
    fn try_run(&mut self, code: &str, watch: Watch, threads: u32) -> Result<[u32; 4], Error> {
        let code = code.replace("%D", "{%d0, %d1, %d2, %d3}");
        let ptx = format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n.global .texref unbound;\n.global .texref bound;
            .entry test(.param .u64 out, .param .u64 object) {{
              .reg .b32 %d<4>, %t; .reg .b64 %out, %h; .reg .b16 %s<4>; .reg .pred %p;
              ld.param.u64 %out, [out]; ld.param.u64 %h, [object]; mov.u32 %t, %tid.x;
              mov.b32 %d0, 0; mov.b32 %d1, 0; mov.b32 %d2, 0; mov.b32 %d3, 0;
              {code};
              st.global.v4.b32 [%out], {{%d0, %d1, %d2, %d3}};
            }}"
        );
        let memory = &mut self.memory;
        let mut sources = Sources::default();
        let module = Module::load(warpsmith_ptx::parse(sources.add("test.ptx", ptx).unwrap()).unwrap(), memory)?;
        let out = memory.allocate(16, "out")?;
        let handle = memory.allocate(Descriptor::SIZE as u64, "the object")?;
        memory.bytes_mut(handle, Descriptor::SIZE)?.copy_from_slice(self.descriptor.to_bytes());
        let launch = Launch {
            block: [threads, 1, 1],
            arguments: [out, handle].map(|address| address.to_le_bytes().into()).into(),
            references: vec![(module.variable("bound").unwrap().0, self.descriptor)],
            watch,
            ..Launch::default()
        };
        module.launch(memory, "test", &launch, None, &())?;
        let words = memory.bytes(out, 16)?.as_chunks().0;
        Ok([0, 1, 2, 3].map(|index| u32::from_le_bytes(words[index])))
    }

    fn words(&mut self, code: &str) -> [u32; 4] {
        self.try_run(code, Watch::Sanitize, 1).unwrap()
    }

    fn floats(&mut self, code: &str) -> [f32; 4] {
        self.words(code).map(f32::from_bits)
    }

    fn sample(&mut self, geometry: &str, coordinates: &str) -> f32 {
        self.floats(&format!("tex.{geometry}.v4.f32.f32 %D, [%h, {{{coordinates}}}]"))[0]
    }

    #[track_caller]
    fn fails(&mut self, code: &str, kind: ErrorKind, words: &str) {
        let error = self.try_run(code, Watch::Sanitize, 2).unwrap_err();
        assert!(error.kind == kind && error.to_string().contains(words), "{error}");
    }
}

fn texels(channel: Channel, channels: u8, extent: [u32; 3]) -> Texels {
    let arrangement = Arrangement::Array;
    Texels { base: 0, pitch: 0, extent, layers: 1, levels: 1, channel, channels, arrangement, is_layered: false }
}

fn floats(extent: [u32; 3]) -> Texels {
    texels(Channel::Float, 1, extent)
}

#[test]
fn each_addressing_mode_has_its_own_outside() {
    let mut row = Object::new(floats([4, 1, 1]), &[10f32, 20.0, 30.0, 40.0]);
    row.sampler().border[0] = 7f32.to_bits();
    for (mode, normalised, unnormalised) in [
        (AddressMode::Wrap, [30.0, 10.0, 20.0], [10.0, 40.0]),
        (AddressMode::Mirror, [20.0, 40.0, 20.0], [10.0, 40.0]),
        (AddressMode::Clamp, [10.0, 40.0, 40.0], [10.0, 40.0]),
        (AddressMode::Border, [7.0; 3], [7.0; 2]),
    ] {
        row.sampler().address_modes[0] = mode;
        row.sampler().has_normalised_coordinates = true;
        assert_eq!(["-0.3", "1.0", "2.3"].map(|x| row.sample("1d", x)), normalised, "{mode:?}");
        row.sampler().has_normalised_coordinates = false;
        assert_eq!(["-0.01", "1e30"].map(|x| row.sample("1d", x)), unnormalised, "{mode:?}");
    }
    let index = |x| format!("tex.1d.v4.f32.s32 %D, [bound, {{{x}}}]");
    assert_eq!([-1, 3, 4].map(|x| row.floats(&index(x))[0]), [0.0, 40.0, 0.0]);
}

#[test]
fn weights_have_eight_bits() {
    let mut row = Object::new(floats([3, 1, 1]), &[0f32, 256.0, f32::INFINITY]);
    row.sampler().filter = Filter::Linear;
    // 0.3 is 76.8 parts in 256, and 0.999 rounds to a whole weight.
    assert_eq!(["0.0", "0.501", "0.8", "1.499"].map(|x| row.sample("1d", x)), [0.0, 0.0, 77.0, 256.0]);
}

#[test]
fn filtering_blends_every_dimension_but_not_layers() {
    let data = [0f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
    let mut volume = Object::new(floats([2, 2, 2]), &data);
    volume.sampler().filter = Filter::Linear;
    assert_eq!(volume.sample("3d", "0.75, 1.0, 1.25, 0.0"), 0.25 + 1.0 + 3.0);
    let mut stack = Object::new(Texels { layers: 2, is_layered: true, ..floats([2, 2, 1]) }, &data);
    stack.sampler().filter = Filter::Linear;
    assert_eq!([0, 1, 9].map(|layer| stack.sample("a2d", &format!("{layer}, 1.0, 1.0, 0.0"))), [1.5, 5.5, 5.5]);
    assert_eq!(stack.floats("tex.2d.v4.f32.f32 %D, [%h, {1.5, 0.5}], {-1, 1}")[0], 2.0);
    assert_eq!(stack.floats("tld4.r.a2d.v4.f32.f32 %D, [%h, {1, 1.0, 1.0, 0.0}]"), [6.0, 7.0, 5.0, 4.0]);
}

#[test]
fn formats_are_widened() {
    let fetch = |channel, channels, bytes: &[u8]| {
        Object::new(texels(channel, channels, [1; 3]), bytes).words("tex.1d.v4.u32.s32 %D, [%h, {0}]")
    };
    let floats = |values: [f32; 4]| values.map(f32::to_bits);
    assert_eq!(fetch(Channel::Signed8, 2, &[0xff, 2]), [u32::MAX, 2, 0, 1]);
    assert_eq!(fetch(Channel::Unsigned16, 1, &[0xff, 0xff]), [0xffff, 0, 0, 1]);
    assert_eq!(fetch(Channel::Unorm8, 4, &[0, 51, 255, 102]), floats([0.0, 0.2, 1.0, 0.4]));
    assert_eq!(fetch(Channel::Snorm8, 4, &[0x80, 0x81, 0, 0x7f]), floats([-1.0, -1.0, 0.0, 1.0]));
    assert_eq!(fetch(Channel::Srgb8, 4, &[0, 255, 128, 51]), floats([0.0, 1.0, 0.215_860_5, 0.2]));
    assert_eq!(fetch(Channel::Half, 1, &[0, 0xc1]), floats([-2.5, 0.0, 0.0, 1.0]));
    let mut pair = Object::new(texels(Channel::Float, 2, [1; 3]), &[1f32, -2.0]);
    let code = "tex.1d.v2.f16x2.f32 {%d0, %d1}|%p, [%h, {0.5}]; selp.b32 %d2, 1, 0, %p";
    assert_eq!(pair.words(code), [0xc000_3c00, 0x3c00_0000, 1, 0]);
}

#[test]
fn levels_are_given_or_follow_from_gradients() {
    let data: Vec<f32> = [1.0; 16].into_iter().chain([2.0; 4]).chain([4.0]).collect();
    let mut mipmap = Object::new(Texels { levels: 3, ..floats([4, 4, 1]) }, &data);
    mipmap.sampler().has_normalised_coordinates = true;
    let at = |mipmap: &mut Object, level| {
        mipmap.floats(&format!("tex.level.2d.v4.f32.f32 %D, [%h, {{0.5, 0.5}}], {level}"))[0]
    };
    assert_eq!(["-1.0", "0.4", "0.6", "7.0"].map(|level| at(&mut mipmap, level)), [1.0, 1.0, 2.0, 4.0]);
    assert_eq!(mipmap.floats("tex.grad.2d.v4.f32.f32 %D, [%h, {0.5, 0.5}], {0.1, 0.0}, {0.3, 0.4}")[0], 2.0);
    mipmap.sampler().level_filter = Filter::Linear;
    mipmap.sampler().level_bias = 1.0;
    mipmap.sampler().level_limits = [0.5, 1.5];
    assert_eq!(["-5.0", "0.25", "5.0"].map(|level| at(&mut mipmap, level)), [1.5, 2.5, 3.0]);
    let queries = "txq.level.width.b32 %d0, [%h], 1; txq.num_mipmap_levels.b32 %d1, [bound]; txq.height.b32 %d2, [%h];
        txq.normalized_coords.b32 %d3, [%h]";
    assert_eq!(mipmap.words(queries), [2, 3, 4, 1]);
}

#[test]
fn a_direction_chooses_a_face_of_a_cube() {
    let data: Vec<f32> = (0..48).map(|index| (10 * (index / 4) + index % 4) as f32).collect();
    let cubes = Texels { layers: 12, is_layered: true, arrangement: Arrangement::Cubemap, ..floats([2, 2, 1]) };
    let mut cubes = Object::new(cubes, &data);
    let directions =
        ["2.0, 1.0, -1.0", "-2.0, 1.0, -1.0", "1.0, 2.0, 1.0", "1.0, -2.0, 1.0", "-1.0, -1.0, 2.0", "-1.0, -1.0, -2.0"];
    assert_eq!(directions.map(|it| cubes.sample("cube", &format!("{it}, 0.0"))), [1.0, 10.0, 23.0, 31.0, 42.0, 53.0]);
    assert_eq!(cubes.sample("acube", "1, 2.0, 1.0, -1.0"), 61.0);
    cubes.sampler().filter = Filter::Linear;
    cubes.sampler().address_modes = [AddressMode::Clamp; 3];
    assert_eq!(cubes.sample("cube", "1.0, 0.5, 1.0, 0.0"), 41.0);
    cubes.sampler().is_seamless = true;
    assert_eq!(cubes.sample("cube", "1.0, 0.5, 1.0, 0.0"), (41.0 + 0.0) / 2.0);
    assert_eq!(cubes.sample("cube", "1.0, 1.0, 1.0, 0.0"), (41.0 + 0.0 + 23.0) / 3.0);
}

#[test]
fn a_surface_traps_clamps_or_gives_zeros() {
    let mut surface = Object::surface(texels(Channel::Signed32, 1, [2, 2, 1]), &[1, 2, 3, 4]);
    let code = "sust.b.2d.b32.zero [%h, {8, 0}], {9}; sust.b.2d.b32.clamp [%h, {-4, 5}], {7};
        suld.b.2d.b32.zero {%d0}, [%h, {0, -1}]; suld.b.2d.b32.clamp {%d1}, [%h, {40, 0}];
        suld.b.2d.v2.b32.trap {%d2, %d3}, [%h, {0, 1}]";
    assert_eq!(surface.words(code), [0, 2, 7, 4]);
    let code = "sured.b.add.2d.u32.trap [%h, {0, 0}], 0x100; sured.p.min.2d.b32.trap [%h, {1, 0}], -5;
        suld.b.2d.v2.b8.trap {%s0, %s1}, [%h, {0, 0}]; mov.b32 %d0, {%s0, %s1}; suld.b.1d.b32.trap %d1, [%h, {4}];
        suq.width.b32 %d2, [%h]; istypep.surfref %p, %h; selp.b32 %d3, 1, 0, %p";
    assert_eq!(surface.words(code), [0x1_0001, -5i32 as u32, 2, 1]);
    let outside = "reads 4 bytes at x = 8 bytes, y = 0 of a surface, which has 2 rows of 8 bytes";
    surface.fails("suld.b.2d.b32.trap {%d0}, [%h, {8, 0}]", ErrorKind::Bounds, outside);
    surface.fails("suld.b.2d.b32.zero {%d0}, [%h, {1, 0}]", ErrorKind::Align, "alignment of 4");
}

#[test]
fn a_formatted_store_converts() {
    let mut surface = Object::surface(texels(Channel::Unorm8, 4, [2, 1, 1]), &[0u32; 2]);
    let code = "sust.p.1d.v4.b32.trap [%h, {1}], {0f3E4CCCCD, 0f40000000, 0fBF800000, 0f3F000000};
        suld.b.1d.b32.trap %d0, [%h, {4}]";
    assert_eq!(surface.words(code)[0].to_le_bytes(), [51, 255, 0, 128]);
}

#[test]
fn a_wrong_handle_is_named() {
    let mut texture = Object::new(floats([1; 3]), &[1f32]);
    texture.fails("suq.width.b32 %d0, [%h]", ErrorKind::Bounds, "uses a texture as a surface");
    texture.fails("txq.width.b32 %d0, [unbound]", ErrorKind::Bounds, "a texture reference that is not bound");
    texture.fails("txq.width.b32 %d0, [%out]", ErrorKind::Bounds, "whose handle is offset 0 of out");
    texture.memory.free(texture.descriptor.texels.base).unwrap();
    texture.fails("tex.1d.v4.f32.s32 %D, [%h, {0}]", ErrorKind::Bounds, "the array, which was freed");
}

#[test]
fn the_sanitizer_sees_texels() {
    let mut half_written = Object::new(floats([1, 2, 1]), &[1f32]);
    half_written.sampler().filter = Filter::Linear;
    assert_eq!(half_written.sample("2d", "0.5, 0.5"), 1.0);
    assert_eq!(half_written.words("tex.2d.v4.f32.f32 {%t, _, _, _}, [%h, {0.5, 1.0}]"), [0; 4]);
    half_written.fails("tex.2d.v4.f32.f32 %D, [%h, {0.5, 1.0}]", ErrorKind::Uninitialised, "the array");
    let mut surface = Object::surface(floats([1; 3]), &[0u32]);
    assert!(surface.try_run("sured.b.add.1d.u32.trap [%h, {0}], 1", Watch::Sanitize, 64).is_ok());
    assert_eq!(surface.try_run("suld.b.1d.b32.trap %d0, [%h, {0}]", Watch::Nothing, 64).unwrap()[0], 64);
    surface.fails("sust.b.1d.b32.trap [%h, {0}], {%t}", ErrorKind::Race, "offset 0 of the array");
}
