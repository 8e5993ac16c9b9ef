//! Every declared setting has a row here, which sets it and shows what it does.

mod connector;
mod example;
mod field_transforms;
mod parts;
mod security;
mod serving;
mod table;

use self::table::Table;
use super::certificates::Certificates;
use super::groups::GROUPS;
use super::load::{load, worker};
use super::mock_registry::MockRegistry;

/// Settings that are checked and then ignored: a context, a valid `key=value`, and an invalid value.
const WITHOUT_EFFECT: &[(&str, &str, &str)] = &[
    ("", "tasks.max=4", "0"),
    ("", "header.converter=SimpleHeaderConverter", "JsonConverter"),
    ("value.converter=StringConverter", "value.converter.converter.encoding=utf8", "UTF-16"),
    ("", "ssl.truststore.type=JKS", "BKS"),
    ("", "ssl.keystore.type=PKCS12", "BKS"),
    ("", "schema.registry.ssl.truststore.type=PEM", "BKS"),
    ("", "schema.registry.ssl.keystore.type=PEM", "BKS"),
    ("", "schema.registry.ssl.endpoint.identification.algorithm=HTTPS", "none"),
    ("", "listeners.https.ssl.keystore.type=PEM", "BKS"),
];

const OF_CONNECTORS: [&[Table<crate::Config>]; 5] =
    [connector::TABLES, parts::TABLES, field_transforms::TABLES, security::TABLES, serving::TABLES];

#[test]
fn each_setting_of_a_connector_has_its_effect() {
    let certificates = Certificates::new();
    for table in OF_CONNECTORS.into_iter().flatten() {
        table.check(|settings| load(&certificates.fill_in(settings), ""));
    }
}

#[test]
fn each_setting_of_a_worker_has_its_effect() {
    serving::OF_WORKERS.check(worker);
}

#[test]
fn each_setting_of_the_registrys_client_shows_in_its_requests() {
    let certificates = Certificates::new();
    let mock = MockRegistry::start(&certificates);
    for table in security::OF_REQUESTS {
        table.check(|settings| {
            let settings =
                certificates.fill_in(settings).replace("$MOCK", &mock.address.to_string());
            let answer = load(&settings, "")?.registry.unwrap().check();
            let transcript = mock.take_transcript();
            answer.map(|()| transcript).map_err(|error| error.to_string())
        });
    }
}

#[test]
fn a_setting_without_effect_is_still_checked() {
    for (context, setting, invalid) in WITHOUT_EFFECT {
        let (key, _) = setting.split_once('=').unwrap();
        assert_eq!(load(&format!("{context} {setting}"), "").err(), None);
        let refusal = load(&format!("{context} {key}={invalid}"), "").err().expect(key);
        assert!(refusal.contains(key), "{refusal}");
    }
}

/// The rows name each transform, predicate, column converter and group of topics `x`.
#[test]
fn every_declared_setting_has_a_row() {
    let mut rows = Vec::from_iter(OF_CONNECTORS.into_iter().flatten().flat_map(Table::settings));
    rows.extend(serving::OF_WORKERS.settings());
    rows.extend(security::OF_REQUESTS.iter().flat_map(Table::settings));
    rows.extend(WITHOUT_EFFECT.iter().map(|(context, setting, _)| (*setting, context.to_string())));
    let mut untested = Vec::new();
    for group in GROUPS {
        let prefix = group.prefix.replace("NAME", "x").replace("GROUP", "x");
        let prefixes = ["key", "value"].map(|side| prefix.replace("{key,value}", side));
        for setting in group.settings {
            let has_row = rows.iter().any(|(row, context)| {
                prefixes.iter().any(|prefix| row.starts_with(&format!("{prefix}{}=", setting.name)))
                    && (group.classes.is_empty()
                        || group.classes.iter().any(|it| context.contains(it)))
            });
            untested.extend((!has_row).then(|| format!("{}{}", group.prefix, setting.name)));
        }
    }
    assert!(untested.is_empty(), "add a row in tests/effects for each of {untested:?}");
}
