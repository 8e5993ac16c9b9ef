//! `tail --key`: compares a decoded key with what a person has typed.

use serde_json::Value as Json;

/// `wanted` is the value of a key of one field, `FIELD=VALUE` pairs between commas, or a JSON object.
/// It need not name every field.
pub fn matches(wanted: &str, key: &Json) -> bool {
    let has = |field: &str, value: &str| key.get(field).is_some_and(|it| text(it) == value);
    let has_pair =
        |pair: &str| pair.split_once('=').is_some_and(|(it, value)| has(it.trim(), value));
    match (serde_json::from_str(wanted), key) {
        (_, Json::Null) => false,
        (Ok(Json::Object(fields)), Json::Object(_)) => {
            fields.iter().all(|(field, value)| has(field, &text(value)))
        }
        (_, Json::Object(fields)) => {
            fields.len() == 1 && fields.keys().all(|field| has(field, wanted))
                || has_pair(wanted)
                || wanted.split(',').all(has_pair)
        }
        _ => text(key) == wanted,
    }
}

/// A decimal is printed as a string, and people type it as a number. So only the text is compared.
fn text(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_is_found_however_it_is_typed() {
        let (one, two) = (json!({"id": "7"}), json!({"shop": "a,b", "id": 7}));
        for (wanted, key, expected) in [
            ("7", &one, true),
            ("id=7", &one, true),
            (r#"{"id": 7}"#, &one, true),
            ("70", &one, false),
            ("7", &two, false),
            ("id=7", &two, true),
            ("shop=a,b", &two, true),
            ("id=7,shop=a", &two, false),
            (r#"{"id": 7, "shop": "a,b"}"#, &two, true),
            ("7", &json!(7), true),
            ("null", &Json::Null, false),
        ] {
            assert_eq!(matches(wanted, key), expected, "{wanted} in {key}");
        }
    }
}
