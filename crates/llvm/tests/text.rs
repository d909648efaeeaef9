//! The text reader's own tables of names.

use warpsmith_base::{Result, Sources};
use warpsmith_intrinsics::NVPTX;
use warpsmith_ir::Module;
use warpsmith_llvm::{print, read_text};

fn read(text: &str) -> Result<Module> {
    read_text(Sources::default().add("input", text)?, &NVPTX)
}

#[test]
fn a_numbered_value_belongs_to_one_function() {
    let defining = "define i32 @f() {\n%7 = add i32 1, 2\nret i32 %7\n}\n";
    assert!(read(&format!("{defining}{}", defining.replace("@f", "@g"))).is_ok());
    let fault = read(&format!("{defining}define i32 @g() {{\nret i32 %7\n}}")).unwrap_err();
    assert_eq!(fault.message(), "undefined value `%7`");
}

#[test]
fn a_later_type_is_found_among_text_that_looks_like_one() {
    let text = "@g = external global %\"a=type\"\n; %\"a=type\" = type i8\n%\"a=type\" = type [3 x %b] ; = type\n%b = type i16";
    assert!(print(&read(text).unwrap()).contains("global [6 x i8]"));
}

#[test]
fn block_comments_hide_definitions_and_brackets() {
    let text = "@g = external global %a\n%a\n= type [3 x %b]\n/*\n%b = type i64\n*/ %b = type i16\n/*\n%b = type i8\n*/
        declare void @f() memory(/* ) \" */ none)";
    assert!(print(&read(text).unwrap()).contains("global [6 x i8]"));
}

#[test]
fn a_comment_without_an_end_is_refused() {
    for before in ["", "source_filename = \"k\" ", "@g = global i32 0 ", "declare void @f() ", "define void @f() {\n"] {
        let fault = read(&format!("{before}/* the rest\ndefine void @k() {{\nret void\n}}")).unwrap_err();
        assert_eq!(fault.message(), "this comment is never closed", "{before}");
    }
}
