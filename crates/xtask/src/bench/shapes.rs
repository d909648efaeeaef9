//! Modules of any size, each large in one way.

type Shape = fn(usize) -> String;

/// What each has many of, and how many the larger of its two sizes has.
pub const SHAPES: [(&str, usize, Shape); 21] = [
    ("small functions", 10_000, functions),
    ("accesses in one block", 100_000, one_block),
    ("loops in a row", 5_000, loops_in_a_row),
    ("nested loops", 2_000, nested_loops),
    ("loops that test last", 8_000, nested_loops_that_test_last),
    ("nested branches", 10_000, nested_branches),
    ("diamonds", 20_000, diamonds),
    ("early exits", 20_000, early_exits),
    ("cases", 10_000, cases),
    ("states in a loop", 10_000, states),
    ("bytes of data", 10_000_000, data),
    ("calls in a chain", 10_000, chain_of_calls),
    ("calls of one function", 10_000, calls_of_one),
    ("results of one call", 16_000, results),
    ("byval parameters", 5_000, by_value),
    ("allocas", 20_000, allocas),
    ("arrays on the stack", 5_000, arrays),
    ("sums in one loop", 10_000, sums),
    ("globals", 20_000, globals),
    ("aliases in a chain", 20_000, aliases),
    ("source files", 10_000, source_files),
];

fn each(count: usize, piece: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|number| piece(number, number + 1) + "\n").collect()
}

fn kernel(body: String) -> String {
    format!("define ptx_kernel void @k(ptr %p, i32 %n) {{\nentry:\n{body}ret void\n}}\n")
}

/// Loads `%vN` from `%pN`, which is word N of the buffer.
fn load(n: usize) -> String {
    format!("%p{n} = getelementptr inbounds i32, ptr %p, i64 {n}\n%v{n} = load i32, ptr %p{n}")
}

/// Mixes a value into the variable `%sum`.
fn mix(n: usize, value: &str) -> String {
    format!(
        "%a{n} = load i32, ptr %sum\n%b{n} = mul i32 %a{n}, 31\n%c{n} = xor i32 %b{n}, {value}\nstore i32 %c{n}, ptr %sum"
    )
}

fn kernel_with_sum(body: String) -> String {
    kernel(format!(
        "%sum = alloca i32\nstore i32 %n, ptr %sum\n{body}%all = load i32, ptr %sum\nstore i32 %all, ptr %p\n"
    ))
}

fn functions(count: usize) -> String {
    each(count, |n, _| {
        kernel_with_sum(format!("{}\n{}\n", load(n), mix(n, &format!("%v{n}")))).replace("@k", &format!("@k{n}"))
    })
}

fn one_block(count: usize) -> String {
    kernel_with_sum(each(count / 2, |n, _| {
        format!("{}\n{}\nstore i32 %c{n}, ptr %p{n}", load(n), mix(n, &format!("%v{n}")))
    }))
}

/// The two ends of a loop, as a front end writes them.
fn loop_head(n: usize) -> String {
    format!(
        "store i32 0, ptr %i{n}\nbr label %head{n}\nhead{n}:\n%j{n} = load i32, ptr %i{n}\n\
         %more{n} = icmp slt i32 %j{n}, %n\nbr i1 %more{n}, label %body{n}, label %done{n}\nbody{n}:\n\
         %p{n} = getelementptr inbounds i32, ptr %p, i32 %j{n}\n%v{n} = load i32, ptr %p{n}\n{}",
        mix(n, &format!("%v{n}"))
    )
}

fn loop_tail(n: usize) -> String {
    format!("%next{n} = add nsw i32 %j{n}, 1\nstore i32 %next{n}, ptr %i{n}\nbr label %head{n}\ndone{n}:")
}

fn counters(count: usize) -> String {
    each(count, |n, _| format!("%i{n} = alloca i32"))
}

fn loops_in_a_row(count: usize) -> String {
    kernel_with_sum(counters(count) + &each(count, |n, _| format!("{}\n{}", loop_head(n), loop_tail(n))))
}

fn nested_loops(count: usize) -> String {
    kernel_with_sum(counters(count) + &each(count, |n, _| loop_head(n)) + &each(count, |_, m| loop_tail(count - m)))
}

fn nested_loops_that_test_last(count: usize) -> String {
    let heads = each(count, |n, _| format!("store i32 0, ptr %i{n}\nbr label %head{n}\nhead{n}:"));
    let tails = each(count, |_, m| {
        let n = count - m;
        format!(
            "%j{n} = load i32, ptr %i{n}\nstore volatile i32 %j{n}, ptr %p\n%next{n} = add nsw i32 %j{n}, 1\n\
             store i32 %next{n}, ptr %i{n}\n%more{n} = icmp slt i32 %next{n}, %n\n\
             br i1 %more{n}, label %head{n}, label %done{n}\ndone{n}:"
        )
    });
    kernel(counters(count) + &heads + &tails)
}

/// Goes to `%thenN`, or else to `otherwise`.
fn test(n: usize, otherwise: &str) -> String {
    format!("{}\n%t{n} = icmp slt i32 %v{n}, %n\nbr i1 %t{n}, label %then{n}, label %{otherwise}\nthen{n}:", load(n))
}

fn nested_branches(count: usize) -> String {
    let opened = each(count, |n, _| format!("{}\n{}", test(n, &format!("join{n}")), mix(n, &format!("%v{n}"))));
    let closed = each(count, |_, m| format!("br label %join{0}\njoin{0}:\nstore i32 %n, ptr %p{0}", count - m));
    kernel_with_sum(opened + &closed)
}

fn diamonds(count: usize) -> String {
    kernel_with_sum(each(count, |n, _| {
        let otherwise = if n % 2 == 0 { format!("store i32 %n, ptr %p{n}") } else { String::new() };
        let then = format!("{}\n{}", test(n, &format!("else{n}")), mix(n, &format!("%v{n}")));
        format!("{then}\nbr label %join{n}\nelse{n}:\n{otherwise}\nbr label %join{n}\njoin{n}:")
    }))
}

fn early_exits(count: usize) -> String {
    kernel_with_sum(
        each(count, |n, _| format!("{}\n{}", test(n, "end"), mix(n, &format!("%v{n}")))) + "br label %end\nend:\n",
    )
}

fn switch(count: usize, value: &str) -> String {
    format!("switch i32 {value}, label %end [\n{}]\n", each(count, |n, _| format!("i32 {n}, label %case{n}")))
}

fn cases(count: usize) -> String {
    let arms = each(count, |n, _| format!("case{n}:\n{}\n{}\nbr label %end", load(n), mix(n, &format!("%v{n}"))));
    kernel_with_sum(switch(count, "%n") + &arms + "end:\n")
}

fn states(count: usize) -> String {
    let arms = each(count, |n, _| {
        let next = format!("store i32 {}, ptr %state", (7 * n + 3) % (count + 1));
        format!("case{n}:\n{}\n{}\n{next}\nbr label %head", load(n), mix(n, &format!("%v{n}")))
    });
    let head = "%state = alloca i32\nstore i32 %n, ptr %state\nbr label %head\nhead:\n%now = load i32, ptr %state\n";
    kernel_with_sum(head.to_owned() + &switch(count, "%now") + &arms + "end:\n")
}

fn data(bytes: usize) -> String {
    let words: Vec<_> = (0..bytes / 4).map(|n| format!("i32 {}", (n as i32).wrapping_mul(40_503))).collect();
    format!("@data = addrspace(1) global [{} x i32] [{}]\n", words.len(), words.join(", "))
}

fn helper(n: usize, rest: &str) -> String {
    format!("define internal i32 @f{n}(ptr %p, i32 %x) {{\n{}\n%y = add i32 %x, %v{n}\n{rest}\nret i32 %z\n}}", load(n))
}

fn chain_of_calls(count: usize) -> String {
    let chain = each(count, |n, m| helper(n, &format!("%w = call i32 @f{m}(ptr %p, i32 %y)\n%z = mul i32 %w, %y")));
    let start = kernel("%all = call i32 @f0(ptr %p, i32 %n)\nstore i32 %all, ptr %p\n".to_owned());
    chain + &start + &helper(count, "%z = mul i32 %y, %y")
}

fn calls_of_one(count: usize) -> String {
    let calls = each(count, |n, _| {
        format!("{}\n%r{n} = call i32 @f0(ptr %p{n}, i32 %n)\n{}", load(n), mix(n, &format!("%r{n}")))
    });
    let rest = "%t = icmp eq i32 %y, 0\nbr i1 %t, label %a, label %b\na:\nstore i32 %x, ptr %p\nret i32 1\nb:\n%z = mul i32 %y, %y";
    kernel_with_sum(calls) + &helper(0, rest)
}

fn results(count: usize) -> String {
    let array = format!("[{count} x float]");
    kernel(format!("%all = call {array} @f()\nstore {array} %all, ptr %p\n")) + &format!("declare {array} @f()\n")
}

/// Every other one is written to, and so needs a copy.
fn by_value(count: usize) -> String {
    let params = each(count, |n, _| format!(", ptr byval(i32) %q{n}"));
    let body = each(count, |n, _| {
        let write = if n % 2 == 0 { format!("store i32 %c{n}, ptr %q{n}") } else { String::new() };
        format!("%v{n} = load i32, ptr %q{n}\n{}\n{write}", mix(n, &format!("%v{n}")))
    });
    kernel_with_sum(body).replacen("i32 %n)", &format!("i32 %n{params})"), 1)
}

/// Each is set in a branch of its own, and read at the end.
fn allocas(count: usize) -> String {
    let slots = each(count, |n, _| format!("%s{n} = alloca i32\nstore i32 0, ptr %s{n}"));
    let writes = each(count, |n, _| {
        format!("{}\nstore i32 %v{n}, ptr %s{n}\nbr label %join{n}\njoin{n}:", test(n, &format!("join{n}")))
    });
    kernel_with_sum(
        slots + &writes + &each(count, |n, _| format!("%w{n} = load i32, ptr %s{n}\n{}", mix(n, &format!("%w{n}")))),
    )
}

/// Each is indexed by a variable, and so stays in memory.
fn arrays(count: usize) -> String {
    kernel_with_sum(each(count, |n, _| {
        let filled = format!("%s{n} = alloca [2 x i32], align 8\nstore i64 {n}, ptr %s{n}");
        let read = format!("%e{n} = getelementptr i32, ptr %s{n}, i32 %n\n%w{n} = load i32, ptr %e{n}");
        format!("{filled}\n{read}\n{}", mix(n, &format!("%w{n}")))
    }))
}

fn sums(count: usize) -> String {
    let slots = each(count, |n, _| format!("%s{n} = alloca i32\nstore i32 {n}, ptr %s{n}"));
    let updates = each(count, |n, _| {
        format!("%o{n} = load i32, ptr %s{n}\n%u{n} = mul i32 %o{n}, %v{count}\nstore i32 %u{n}, ptr %s{n}")
    });
    let reads = each(count, |n, _| format!("%w{n} = load i32, ptr %s{n}\n{}", mix(n, &format!("%w{n}"))));
    kernel_with_sum(format!(
        "%i{count} = alloca i32\n{slots}{}\n{updates}{}\n{reads}",
        loop_head(count),
        loop_tail(count)
    ))
}

/// Each points to the next, and has a name that PTX cannot spell.
fn globals(count: usize) -> String {
    let variables =
        each(count, |n, m| format!("@g.{n} = internal global {{ i32, ptr }} {{ i32 {n}, ptr @g.{} }}", m % count));
    variables
        + &kernel_with_sum(each(count, |n, _| format!("%v{n} = load i32, ptr @g.{n}\n{}", mix(n, &format!("%v{n}")))))
}

fn aliases(count: usize) -> String {
    "@a0 = global i32 0\n".to_owned() + &each(count, |n, m| format!("@a{m} = internal alias i32, ptr @a{n}"))
}

fn source_files(count: usize) -> String {
    let places = each(count, |n, _| {
        let place = 2 * n;
        let file = 2 * n + 1;
        format!(
            "!{place} = !DILocation(line: 1, scope: !{file})\n!{file} = !DIFile(filename: \"{n}.h\", directory: \"/\")"
        )
    });
    kernel(each(count, |n, _| format!("store volatile i32 {n}, ptr %p, !dbg !{}", 2 * n))) + &places
}
