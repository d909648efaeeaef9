//! One function for each family of instructions, which reads its modifiers and operands and emits operations.

mod atomic;
mod bits;
mod call;
mod cluster;
mod collective;
mod compare;
mod control;
mod convert;
mod copy_async;
mod float;
mod half;
mod integer;
mod matrix;
mod memory;
mod moves;
mod narrow;
mod single;
mod system;
mod tensor;
mod tensor_memory;
mod texture;
mod video;

pub use call::{emit_return, receive_parameters};
use warpsmith_base::Result;
use warpsmith_ptx::Type;

use super::decoder::Decoder;

const U32: Type = Type::Unsigned(32);
const U64: Type = Type::Unsigned(64);

pub fn decode(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    match name {
        "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rcp" | "sqrt" if d.is_float() => float::arithmetic(d, name),
        "min" | "max" if d.is_float() => float::extreme(d, name),
        "abs" | "neg" if d.is_float() => float::sign(d, name),
        "copysign" => float::copy_sign(d),
        "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => float::approximate(d, name),

        "add" | "sub" | "addc" | "subc" => integer::sum(d, name),
        "mul" | "mad" | "madc" => integer::product(d, name),
        "mul24" | "mad24" => integer::product24(d, name),
        "div" | "rem" => integer::quotient(d, name),
        "min" | "max" => integer::extreme(d, name),
        "abs" | "neg" => integer::sign(d, name),
        "sad" => integer::absolute_difference(d),
        "dp4a" | "dp2a" => integer::dot_product(d, name),
        _ if video::is_video(name) => video::video(d, name),

        "and" | "or" | "xor" | "not" | "cnot" => bits::logic(d, name),
        "lop3" => bits::lookup(d),
        "shl" | "shr" => bits::shift(d, name),
        "shf" => bits::funnel_shift(d),
        "popc" | "clz" | "bfind" | "brev" => bits::scan(d, name),
        "bfe" => bits::extract(d),
        "bfi" => bits::insert(d),
        "bmsk" | "szext" => bits::field_mask(d, name),
        "fns" => bits::find_nth(d),
        "prmt" => bits::permute(d),

        "setp" => compare::set_predicate(d),
        "set" => compare::set(d),
        "selp" => compare::select_by_predicate(d),
        "slct" => compare::select_by_sign(d),
        "testp" => compare::classify(d),

        "mov" => moves::mov(d),
        "cvta" => moves::convert_address(d),
        "isspacep" => moves::is_in_space(d),
        "cvt" => convert::convert(d),

        "ld" | "ldu" => memory::load(d),
        "st" | "red" if d.take("mbarrier::complete_tx::bytes") => cluster::store_async(d, name),
        "st" if d.take("bulk") => memory::clear(d),
        "st" => memory::store(d),
        "fence" | "membar" => memory::fence(d),
        "alloca" | "stacksave" | "stackrestore" => memory::stack(d, name),
        "atom" | "red" => atomic::atomic(d, name),
        "cp" if d.take("tensor") => tensor::copy(d),
        "cp" => copy_async::copy(d),
        "tensormap" => tensor::change_map(d),
        "mapa" => cluster::map_address(d),
        "getctarank" => cluster::rank_of_address(d),
        "clusterlaunchcontrol" => cluster::launch_control(d),
        "mbarrier" => copy_async::mbarrier(d),

        "tex" | "tld4" => texture::fetch(d, name),
        "suld" | "sust" | "sured" => texture::surface(d, name),
        "txq" | "suq" => texture::query(d, name),
        "istypep" => texture::is_of_kind(d),

        "bra" | "brx" => control::branch(d, name),
        "call" => call::call(d),
        "ret" | "exit" | "trap" | "brkpt" => control::leave(d, name),

        "barrier" if d.take("cluster") => cluster::barrier(d),
        "bar" | "barrier" => collective::barrier(d),
        "shfl" => collective::shuffle(d),
        "vote" => collective::vote(d),
        "match" => collective::match_values(d),
        "redux" => collective::reduce(d),
        "elect" => collective::elect(d),
        "activemask" => collective::active_mask(d),

        "mma" => matrix::mma(d),
        "wmma" => matrix::wmma(d),
        "wgmma" => matrix::wgmma(d),
        "tcgen05" => tensor_memory::tcgen05(d),
        "ldmatrix" | "stmatrix" => matrix::transfer(d, name),
        "movmatrix" => matrix::transpose(d),

        "nanosleep" | "createpolicy" | "prefetch" | "prefetchu" | "applypriority" | "discard" | "pmevent"
        | "griddepcontrol" => system::hint(d, name),
        "setmaxnreg" => collective::set_register_count(d),
        _ => d.refuse(),
    }
}

/// Takes an integer type that registers have: 16, 32 or 64 bits.
fn integer_type(d: &mut Decoder<'_>) -> Result<Type> {
    match d.ty()? {
        ty if ty.is_integer() && matches!(ty.bits(), 16 | 32 | 64) => Ok(ty),
        _ => d.refuse(),
    }
}
