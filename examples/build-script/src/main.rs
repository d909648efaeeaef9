/// Ready for any CUDA binding to load. The program itself does not depend on Warpsmith.
const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/double.ptx"));

fn main() {
    print!("{PTX}");
}
