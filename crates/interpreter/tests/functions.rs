//! Small functions, with results worked out from the language reference.

use warpsmith_base::{Result, Sources};
use warpsmith_interpreter::{Arena, Call, Datum, Host, Memory, Program};
use warpsmith_ir::Type;

/// Serves `@twice`.
#[derive(Default)]
struct Doubler(Arena);

impl Memory for Doubler {
    fn allocate(&mut self, size: u64, label: &str) -> Result<u64> {
        self.0.allocate(size, label)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        self.0.free(address)
    }

    fn bytes(&self, address: u64, size: usize) -> Result<&[u8]> {
        self.0.bytes(address, size)
    }

    fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        self.0.bytes_mut(address, size)
    }
}

impl Host for Doubler {
    fn call(&mut self, call: &Call<'_>) -> Result<Datum> {
        if call.name == "twice" {
            Ok(Datum::scalar(Type::I32, 2 * call.arguments[0].bits()))
        } else {
            self.0.call(call)
        }
    }
}

/// The result of `@main`, or the rendered fault.
fn run(text: &str) -> Result<Datum, String> {
    let mut sources = Sources::default();
    let id = sources.add("test.ll", text).unwrap().id;
    let module = warpsmith_llvm::read_text(sources.get(id), &warpsmith_intrinsics::NVPTX)
        .unwrap_or_else(|error| panic!("{}", error.render(&sources)));
    let mut host = Doubler::default();
    let program = Program::load(&module, &mut host).unwrap();
    program.call(&mut host, program.find("main").unwrap(), &[]).map_err(|error| error.render(&sources))
}

/// Each line of the table is `instruction => type value`.
#[test]
fn instructions_give_the_values_in_the_table() {
    for line in include_str!("instructions.txt").lines().filter(|line| !line.is_empty()) {
        let (instruction, wanted) = line.split_once(" => ").unwrap();
        let ty = &wanted[..wanted.find('>').map_or_else(|| wanted.find(' ').unwrap(), |end| end + 1)];
        let found = run(&format!("define {ty} @main() {{\n%r = {instruction}\nret {ty} %r\n}}"));
        let wanted = run(&format!("define {ty} @main() {{\nret {wanted}\n}}"));
        let meaning =
            |datum: Datum| datum.words.iter().map(|word| (!word.is_poison()).then_some(word.bits)).collect::<Vec<_>>();
        assert_eq!(meaning(found.unwrap()), meaning(wanted.unwrap()), "{line}");
    }
}

#[test]
fn block_arguments_move_all_at_once() {
    let text = "define i32 @main() {
        entry: br label %loop
        loop:
          %a = phi i32 [1, %entry], [%b, %loop]
          %b = phi i32 [2, %entry], [%a, %loop]
          %i = phi i32 [0, %entry], [%next, %loop]
          %next = add i32 %i, 1
          switch i32 %i, label %loop [i32 3, label %done]
        done:
          %tens = mul i32 %a, 10
          %r = add i32 %tens, %b
          ret i32 %r
        }";
    assert_eq!(run(text).unwrap().bits(), 21);
}

#[test]
fn calls_go_through_tables_and_to_the_host_and_copy_byval_arguments() {
    let text = "@pair = global { i8, i32 } { i8 1, i32 20 }
        @table = constant [2 x ptr] [ptr @spoil, ptr @twice]
        declare i32 @twice(i32)
        define i32 @spoil(ptr byval({ i8, i32 }) %p) {
          %whole = load { i8, i32 }, ptr %p
          store { i8, i32 } zeroinitializer, ptr %p
          %r = extractvalue { i8, i32 } %whole, 1
          ret i32 %r
        }
        define i32 @main() {
          %f = load ptr, ptr @table
          %g = load ptr, ptr getelementptr (ptr, ptr @table, i64 1)
          %a = call i32 %f(ptr byval({ i8, i32 }) @pair)
          %b = call i32 @spoil(ptr byval({ i8, i32 }) @pair)
          %c = call i32 %g(i32 %b)
          %r = add i32 %a, %c
          ret i32 %r
        }";
    assert_eq!(run(text).unwrap().bits(), 60);
}

#[test]
fn variadic_arguments_are_aligned() {
    let text = "define i64 @second(i32 %n, ...) {
          %list = alloca ptr
          call void @llvm.va_start.p0(ptr %list)
          %a = va_arg ptr %list, i32
          %b = va_arg ptr %list, i64
          ret i64 %b
        }
        define i64 @main() {
          %r = call i64 (i32, ...) @second(i32 2, i32 5, i64 -7)
          ret i64 %r
        }";
    assert_eq!(run(text).unwrap().signed(), -7);
}

#[test]
fn atomics_and_copies_change_memory() {
    let text = "define i64 @main() {
          %p = alloca i64
          call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 8, i1 false)
          %a = atomicrmw add ptr %p, i8 4 monotonic
          %b = atomicrmw udec_wrap ptr %p, i8 9 monotonic
          %c = cmpxchg ptr %p, i8 5, i8 0 monotonic monotonic
          %d = cmpxchg ptr %p, i8 4, i8 15 monotonic monotonic
          %q = getelementptr i8, ptr %p, i64 1
          call void @llvm.memmove.p0.p0.i64(ptr %q, ptr %p, i64 2, i1 false)
          %e = atomicrmw nand ptr %p, i8 3 monotonic
          %r = load i64, ptr %p
          ret i64 %r
        }";
    assert_eq!(run(text).unwrap().bits(), 0x0101_0101_0101_0ffc);
}

#[test]
fn faults_name_their_cause_and_line() {
    let others = "declare void @missing()\ndefine ptr @dead() {\n%p = alloca i32\nret ptr %p\n}";
    for (setup, faulty, cause) in [
        ("", "%r = udiv i32 1, 0", "division by zero"),
        ("", "%r = srem i128 -170141183460469231731687303715884105728, -1", "divided by -1"),
        ("%x = shl i32 1, 32", "%r = udiv i32 1, %x", "the divisor is poison"),
        ("", "br i1 poison, label %next, label %next next:", "branch is poison"),
        ("", "store i8 0, ptr poison", "the address is poison"),
        ("%p = alloca i32", "store i64 0, ptr %p", "offset 0 of a stack slot, which has 4 bytes"),
        ("%p = alloca i64 %q = getelementptr i8, ptr %p, i64 2", "store i32 0, ptr %q", "not aligned to 4"),
        ("%p = call ptr @dead()", "store i32 0, ptr %p", "no live allocation"),
        ("", "%p = alloca i8, i64 -1", "the stack is over its limit"),
        ("", "call void @missing()", "`missing` is called, but not defined"),
        ("", "call void asm sideeffect \"exit;\", \"\"()", "inline assembly `exit;`"),
        ("", "call void @main()", "deeper than the limit"),
        ("", "call void @llvm.trap()", "trapped"),
    ] {
        let fault = run(&format!("define void @main() {{\n{setup}\n{faulty}\nret void\n}}\n{others}")).unwrap_err();
        assert!(fault.contains(cause) && fault.contains("test.ll:3:"), "{fault}");
    }
}
