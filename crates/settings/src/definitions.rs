//! The settings as Kafka Connect's API describes them.

use rowcast_sink::Release;
use serde::Serialize;

use super::settings::{self, GENERAL, Kind, SECURITY, STATE, Setting};
use super::{debezium, secrets};

#[derive(Serialize)]
pub struct Definition {
    pub name: &'static str,
    #[serde(rename = "type")]
    kind: &'static str,
    required: bool,
    pub default_value: Option<&'static str>,
    importance: &'static str,
    documentation: &'static str,
    pub group: &'static str,
    width: &'static str,
    display_name: &'static str,
    dependents: [(); 0],
    /// Connect has had both names for it.
    order: usize,
    order_in_group: usize,
    #[serde(skip)]
    pub choices: &'static [&'static str],
}

/// Each class that a setting can name, after its kind as Connect spells it.
pub fn plugins() -> impl Iterator<Item = (&'static str, &'static str)> {
    let kinds = [
        ("source", settings::CLASS),
        ("converter", settings::KEY_CONVERTER),
        ("header_converter", settings::HEADER_CONVERTER),
        ("transformation", settings::parts::TRANSFORM_TYPE),
        ("predicate", settings::parts::PREDICATE_TYPE),
    ];
    kinds
        .into_iter()
        .flat_map(|(kind, setting)| choices(setting).iter().map(move |class| (kind, *class)))
}

pub fn definitions(class: &str) -> Vec<Definition> {
    let is_debezium = Some(class) != settings::CLASS.default;
    let others = if is_debezium { debezium::defaults(Release::LATEST) } else { Vec::new() };
    let groups = [("Connector", GENERAL), ("Connector", STATE), ("Security", SECURITY)];
    let all = groups.into_iter().flat_map(|(group, all)| all.iter().map(move |it| (group, *it)));
    let define = |(order, (group, setting)): (usize, (&'static str, &'static Setting))| {
        let default = setting.fallback(&others);
        Definition {
            name: setting.name,
            kind: match setting.kind {
                _ if secrets::is_secret(setting.name) => "PASSWORD",
                Kind::Number { max, .. } if max > i32::MAX.into() => "LONG",
                Kind::Number { .. } => "INT",
                Kind::Choice(["true", "false"]) => "BOOLEAN",
                Kind::Class(_) => "CLASS",
                Kind::List => "LIST",
                Kind::Text | Kind::Choice(_) => "STRING",
            },
            required: default.is_none(),
            default_value: default.filter(|it| !it.is_empty()),
            importance: if default.is_none() { "HIGH" } else { "MEDIUM" },
            documentation: setting.meaning.trim(),
            group,
            width: "MEDIUM",
            display_name: setting.name,
            dependents: [],
            order,
            order_in_group: order,
            choices: choices(setting),
        }
    };
    all.enumerate().map(define).collect()
}

fn choices(setting: &Setting) -> &'static [&'static str] {
    match setting.kind {
        Kind::Choice(choices) | Kind::Class(choices) => choices,
        _ => &[],
    }
}
