//! One heap, over several modules and launches.

use warpsmith_base::Sources;
use warpsmith_device::{ErrorKind, Launch, Memory, Watch};
use warpsmith_machine::Module;

const PTX: &str = "
.version 8.0
.target sm_90
.address_size 64
.extern .func (.param .b64 block) malloc(.param .b64 size);
.extern .func free(.param .b64 block);
.entry take(.param .u64 cell) {
  .reg .b64 %cell, %size, %block;
  ld.param.u64 %cell, [cell];
  mov.u64 %size, 8;
  call (%block), malloc, (%size);
  st.u64 [%cell], %block;
}
.entry poke(.param .u64 cell) {
  .reg .b64 %cell, %block;
  ld.param.u64 %cell, [cell];
  ld.u64 %block, [%cell];
  st.u32 [%block], 1;
}
.entry give_back(.param .u64 cell) {
  .reg .b64 %cell, %block;
  ld.param.u64 %cell, [cell];
  ld.u64 %block, [%cell];
  call free, (%block);
}";

#[test]
fn a_block_outlives_its_launch_and_stays_freed() {
    let mut sources = Sources::default();
    let mut memory = Memory::default();
    let ptx = sources.add("heap.ptx", PTX).unwrap();
    let [one, other] = [(); 2].map(|()| Module::load(warpsmith_ptx::parse(ptx).unwrap(), &mut memory).unwrap());
    let [first, second] = ["first", "second"].map(|label| memory.allocate(8, label).unwrap());
    let mut launch = |module: &Module, kernel, cell: u64| {
        let launch = Launch { arguments: vec![cell.to_le_bytes().into()], watch: Watch::Sanitize, ..Launch::default() };
        module.launch(&mut memory, kernel, &launch, None, &()).map_err(|error| error.kind)
    };
    assert_eq!(launch(&one, "take", first), Ok(()));
    assert_eq!(launch(&other, "poke", first), Ok(()));
    assert_eq!(launch(&other, "give_back", first), Ok(()));
    assert_eq!(launch(&one, "take", second), Ok(()));
    assert_eq!(launch(&one, "poke", first), Err(ErrorKind::Bounds));
    assert_eq!(launch(&one, "give_back", first), Err(ErrorKind::Trap));
    assert_eq!(launch(&one, "poke", second), Ok(()));
}
