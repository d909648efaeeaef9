//! The syntax of the constraints of inline assembly.

/// What is asked of one operand.
#[derive(Clone, Copy)]
pub struct Constraint<'t> {
    /// Whether it is one of the results. One that is written through a pointer is an argument.
    pub is_output: bool,
    /// Without their modifiers. A number names the output whose register an argument starts in.
    pub letters: &'t str,
}

impl Constraint<'_> {
    /// One for each operand, and none for a clobber.
    pub fn each(constraints: &str) -> impl Iterator<Item = Constraint<'_>> {
        constraints.split(',').filter(|text| !text.is_empty() && !text.starts_with('~')).map(|text| Constraint {
            is_output: text.starts_with('=') && !text.contains('*'),
            letters: text.trim_start_matches(['=', '&', '%', '*']),
        })
    }
}
