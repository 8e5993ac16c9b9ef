//! Tells the scheme of a URL that a setting gives.

/// Whether the URL starts with `scheme://`, in any letter case.
///
/// The rest is left for the URL's client to parse. `Url::parse` would refuse a password with an
/// unescaped `#` or `?`, which the registry's client accepts.
pub fn has_scheme(url: &str, scheme: &str) -> bool {
    url.split_once("://").is_some_and(|(given, _)| given.eq_ignore_ascii_case(scheme))
}
