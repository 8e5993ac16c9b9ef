//! Masks the secrets in the settings that the REST API shows, and restores the secrets when a
//! client sends masked settings back.

use std::collections::BTreeMap;

use crate::salt;

/// A connector's settings as they were submitted.
pub type Settings = BTreeMap<String, String>;

const MASK: &str = "********";

/// A key is a secret's if it contains one of these words, or ends in one of `SECRET_ENDINGS`.
const SECRET_WORDS: [&str; 6] = ["password", "passwd", "secret", "jaas", "user.info", "userinfo"];
const SECRET_ENDINGS: [&str; 8] = [
    "token",
    "credentials",
    "keystore.key",
    "access.key",
    "api.key",
    "apikey",
    "private.key",
    "license",
];

/// A request has a masked key or value, and no stored setting says what the mask stands for.
#[derive(Debug, thiserror::Error)]
#[error("{key} is masked, and no stored setting says what that stands for")]
pub struct UnknownMask {
    key: String,
}

/// Judges by the key's name and not by its declaration, since a file may hold other programs' keys.
pub(crate) fn is_secret(key: &str) -> bool {
    let key = key.trim().to_lowercase();
    SECRET_WORDS.iter().any(|it| key.contains(it))
        || SECRET_ENDINGS.iter().any(|it| key.ends_with(it))
}

fn needs_mask(key: &str, value: &str) -> bool {
    let value = value.trim();
    let inside = value.strip_prefix("${").and_then(|it| it.strip_suffix('}'));
    let is_placeholder = inside.is_some_and(|it| it.contains(':') && !it.contains('}'));
    // The value may be any text with a URL in it, such as a list, so it is searched and not parsed.
    let has_login = value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    let has_inline_secret =
        value.contains("PRIVATE KEY") || value.to_lowercase().contains("password=");
    !value.is_empty() && !is_placeholder && (is_secret(key) || has_login || has_inline_secret)
}

/// Maps each key as replies show it to the real key. The two differ if the key holds a salt.
fn keys(settings: &Settings) -> BTreeMap<String, &String> {
    let (mut keys, mut salts) = (BTreeMap::new(), 0);
    for key in settings.keys() {
        let has_salt = salt::is_in(key);
        salts += usize::from(has_salt);
        keys.insert(
            if has_salt { format!("{}.{MASK}{salts}", salt::redacted(key)) } else { key.clone() },
            key,
        );
    }
    keys
}

/// The settings with each secret replaced by asterisks.
pub fn masked(settings: &Settings) -> Settings {
    let mask = |(shown, key): (String, &String)| {
        let value = settings.get(key)?;
        Some((shown, if needs_mask(key, value) { MASK.into() } else { value.clone() }))
    };
    keys(settings).into_iter().filter_map(mask).collect()
}

/// Whether a client has put asterisks of its own in a secret's place, as kafka-ui does.
fn is_other_mask(key: &str, value: &str, stored: &Settings) -> bool {
    let is_hidden = is_secret(key) || stored.get(key).is_some_and(|it| needs_mask(key, it));
    is_hidden && value.len() >= 3 && value.bytes().all(|byte| byte == b'*')
}

/// Replaces each masked key and value of a request by what `stored` has in its place.
pub fn unmasked(
    given: Vec<(String, Option<String>)>,
    stored: &Settings,
) -> Result<Vec<(String, Option<String>)>, UnknownMask> {
    let keys = keys(stored);
    let unmask = |(key, value): (String, Option<String>)| {
        let unknown = || UnknownMask { key: salt::redacted(&key).into() };
        let real = if key.contains(MASK) { *keys.get(&key).ok_or_else(unknown)? } else { &key };
        let value = match value.as_deref().map(str::trim) {
            Some(text) if text == MASK || is_other_mask(real, text, stored) => {
                Some(stored.get(real).ok_or_else(unknown)?.clone())
            }
            _ => value,
        };
        Ok((real.clone(), value))
    };
    given.into_iter().map(unmask).collect()
}

/// The secrets of `stored` that are still in `changed`, though `given` does not spell them out.
pub(crate) fn kept(
    given: &[(String, Option<String>)],
    stored: &Settings,
    changed: &Settings,
) -> Settings {
    let is_kept = |(key, value): &(&String, &String)| {
        // A salt is a part of its key, and the value beside it may have changed.
        let has_salt = salt::is_in(key);
        let is_stored =
            stored.get(*key).is_some_and(|it| has_salt || it == *value && needs_mask(key, it));
        let spells_out = |(given_key, given_value): &(String, Option<String>)| {
            given_key == *key && given_value.as_ref() == Some(*value)
        };
        is_stored && !given.iter().any(spells_out)
    };
    changed.iter().filter(is_kept).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// A connector's placeholders, each with the text that it resolves to.
#[derive(Clone, Default)]
pub struct Resolved(pub(crate) Vec<(String, String)>);

impl Resolved {
    /// Puts the placeholders back in a message. A message may quote a host or a user, and someone
    /// may have put a secret's placeholder in that setting in order to read the secret.
    pub fn undo(&self, message: &str) -> String {
        // A very short text would match by chance.
        let hidden = self.0.iter().filter(|(_, text)| text.len() > 3);
        hidden
            .fold(message.into(), |message, (placeholder, text)| message.replace(text, placeholder))
    }

    pub fn undo_in<'a>(&self, messages: impl IntoIterator<Item = &'a mut String>) {
        messages.into_iter().for_each(|message| *message = self.undo(message));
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
