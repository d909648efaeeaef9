//! "Did you mean".

/// The candidate most like `wanted`, if any is near enough to be worth naming.
pub fn nearest<S: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let limit = wanted.len().div_ceil(3).min(16);
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(wanted.len()) <= limit)
        .map(|candidate| (strsim::osa_distance(wanted, candidate.as_ref()), candidate))
        .filter(|(distance, _)| *distance <= limit)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn suggests_only_what_is_close() {
        assert_eq!(nearest("valeu", ["from", "value", "to"]), Some("value"));
        assert_eq!(nearest("valeu", ["from", "to"]), None);
    }
}
