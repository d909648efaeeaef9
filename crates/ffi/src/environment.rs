//! The variables of the environment that steer the libraries.

/// An empty variable is one that is not set. A misspelt value is refused, or a job might pass with its checks off.
pub fn variable<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, String> {
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let refusal = || format!("{name} is `{}`, but it has to be {expected}", value.display());
    value.to_str().and_then(parse).map(Some).ok_or_else(refusal)
}

/// Whether kernels are compiled for the sanitizer, and run under it.
pub fn sanitizes() -> Result<bool, String> {
    let switch = |text: &str| match text {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    };
    Ok(variable("WARPSMITH_SANITIZE", "1 or 0", switch)?.unwrap_or(false))
}
