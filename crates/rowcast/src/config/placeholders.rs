//! `${env:NAME}` and `${file:PATH:KEY}`, as Kafka's config providers spell them.

use std::env;
use std::path::Path;

use super::file;

/// What a placeholder stands for is not searched for more of them. Other `${...}` stay as they are.
pub fn resolve(value: &str) -> Result<String, String> {
    let mut resolved = String::new();
    let mut rest = value;
    while let Some((before, opened)) = rest.split_once("${") {
        resolved += before;
        let found =
            opened.split_once('}').and_then(|(inside, after)| Some((look_up(inside)?, after)));
        match found {
            Some((text, after)) => (resolved, rest) = (resolved + &text?, after),
            None => (resolved, rest) = (resolved + "${", opened),
        }
    }
    Ok(resolved + rest)
}

fn look_up(placeholder: &str) -> Option<Result<String, String>> {
    let (provider, name) = placeholder.split_once(':')?;
    let name = name.trim();
    match provider.trim().to_ascii_lowercase().as_str() {
        "env" => {
            let name = name.trim_start_matches(':');
            Some(env::var(name).map_err(|_| format!("the environment variable {name} is not set")))
        }
        "file" => Some(from_file(name)),
        _ => None,
    }
}

fn from_file(place: &str) -> Result<String, String> {
    let (path, key) = place.rsplit_once(':').ok_or("a file's placeholder is ${file:PATH:KEY}")?;
    let pairs = file::read_properties(Path::new(path))?;
    let found = pairs.into_iter().rfind(|(name, _)| name == key);
    found
        .map(|(_, value)| value.trim().to_owned())
        .ok_or_else(|| format!("{path} has no key {key}"))
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn only_known_providers_are_resolved() {
        let value = "a${env:CARGO_PKG_NAME}${ ${other:x} ${ENV: CARGO_PKG_NAME}${";
        assert_eq!(resolve(value).unwrap(), "arowcast${ ${other:x} rowcast${");
    }
}
