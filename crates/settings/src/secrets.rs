//! Hides the secrets among a connector's settings, and puts them back in settings that return.

use std::collections::BTreeMap;

use super::layers::shown;

pub type Settings = BTreeMap<String, String>;

const MASK: &str = "********";

const WITHIN: [&str; 6] = ["password", "passwd", "secret", "jaas", "user.info", "userinfo"];
const ENDINGS: [&str; 8] = [
    "token",
    "credentials",
    "keystore.key",
    "access.key",
    "api.key",
    "apikey",
    "private.key",
    "license",
];

/// It goes by the name alone, since a file may hold the keys of other programs.
pub fn is_secret(key: &str) -> bool {
    let key = key.trim().to_lowercase();
    WITHIN.iter().any(|it| key.contains(it)) || ENDINGS.iter().any(|it| key.ends_with(it))
}

fn hides(key: &str, value: &str) -> bool {
    let value = value.trim();
    let inside = value.strip_prefix("${").and_then(|it| it.strip_suffix('}'));
    let is_placeholder = inside.is_some_and(|it| it.contains(':') && !it.contains('}'));
    let has_login = value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    let has_other = value.contains("PRIVATE KEY") || value.to_lowercase().contains("password=");
    !value.is_empty() && !is_placeholder && (is_secret(key) || has_login || has_other)
}

/// Each key as it is shown, with the key itself. A hash's salt is a part of its key.
fn keys(settings: &Settings) -> BTreeMap<String, &String> {
    let (mut keys, mut salts) = (BTreeMap::new(), 0);
    for key in settings.keys() {
        let has_salt = shown(key).len() < key.len();
        salts += usize::from(has_salt);
        keys.insert(
            if has_salt { format!("{}.{MASK}{salts}", shown(key)) } else { key.clone() },
            key,
        );
    }
    keys
}

pub fn masked(settings: &Settings) -> Settings {
    let mask = |(shown, key): (String, &String)| {
        let value = settings.get(key)?;
        Some((shown, if hides(key, value) { MASK.into() } else { value.clone() }))
    };
    keys(settings).into_iter().filter_map(mask).collect()
}

/// Gives each key and value that is masked what `stored` has in its place.
pub fn unmasked(
    given: Vec<(String, Option<String>)>,
    stored: &Settings,
) -> Result<Vec<(String, Option<String>)>, String> {
    let keys = keys(stored);
    let unmask = |(key, value): (String, Option<String>)| {
        let unknown = || {
            format!("{} is masked, and no stored setting says what that stands for", shown(&key))
        };
        let real = if key.contains(MASK) { *keys.get(&key).ok_or_else(unknown)? } else { &key };
        let value = match value.as_deref().map(str::trim) {
            Some(MASK) => Some(stored.get(real).ok_or_else(unknown)?.clone()),
            _ => value,
        };
        Ok((real.clone(), value))
    };
    given.into_iter().map(unmask).collect()
}

/// The secrets of `stored` that are still in `changed`, though `given` does not spell them out.
pub fn kept(given: &[(String, Option<String>)], stored: &Settings, changed: &Settings) -> Settings {
    let is_kept = |(key, value): &(&String, &String)| {
        // A salt is a part of its key, and the value beside it may have changed.
        let has_salt = shown(key).len() < key.len();
        let is_stored =
            stored.get(*key).is_some_and(|it| has_salt || it == *value && hides(key, it));
        let spells_out = |(given_key, given_value): &(String, Option<String>)| {
            given_key == *key && given_value.as_ref() == Some(*value)
        };
        is_stored && !given.iter().any(spells_out)
    };
    changed.iter().filter(is_kept).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Placeholders, each with what it stands for.
#[derive(Default)]
pub struct Resolved(pub(super) Vec<(String, String)>);

impl Resolved {
    /// A message may quote a host or a user, and a secret's placeholder may have been put there.
    pub fn undo(&self, message: &str) -> String {
        // A very short text would match by chance.
        let hidden = self.0.iter().filter(|(_, text)| text.len() > 3);
        hidden
            .fold(message.into(), |message, (placeholder, text)| message.replace(text, placeholder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_is_shown_and_each_comes_back() {
        let stored = [
            (" Database.Password ", "Hush"),
            ("producer.override.sasl.jaas.config", "M required password=\"Hush\";"),
            ("value.converter.basic.auth.user.info", "u:Hush"),
            ("bearer.auth.token", "Hush"),
            ("ssl.keystore.key", "Hush"),
            ("schema.registry.url", "http://a,https://u:Hush@b"),
            ("database.ssl.key", "-----BEGIN PRIVATE KEY----- Hush"),
            ("ssl.key.password", "${env:A}Hush${env:B}"),
            ("column.mask.hash.SHA-256.with.salt.Hush1", "d.t.a"),
            ("column.mask.hash.SHA-256.with.salt.Hush2", "d.t.b"),
            ("ssl.keystore.password", "${env:NAME}"),
            ("transforms.o.table.field.event.key", "id"),
        ];
        let stored: Settings = stored.map(|(key, value)| (key.into(), value.into())).into();
        let masked = masked(&stored);
        assert!(!format!("{masked:?}").contains("Hush"), "{masked:?}");
        assert_eq!(masked["ssl.keystore.password"], "${env:NAME}");
        assert_eq!(masked["transforms.o.table.field.event.key"], "id");

        let sent: Vec<_> = masked.into_iter().map(|(key, value)| (key, Some(value))).collect();
        assert!(unmasked(sent.clone(), &Settings::new()).is_err());
        let back = unmasked(sent, &stored).unwrap().into_iter().map(|(key, it)| (key, it.unwrap()));
        assert_eq!(back.collect::<Settings>(), stored);
    }
}
