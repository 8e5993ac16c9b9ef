//! The routes that list the classes which rowcast knows, and describe and validate their settings.

use std::collections::BTreeSet;

use rowcast_settings::definitions::{self, Definition};
use rowcast_settings::secrets::{self, Settings};
use serde_json::{Value as Json, json};

use super::bodies::SettingsUpdate;
use super::context::{Context, HandlerResult};
use super::validation;
use super::views::VERSION;
use crate::http::{HttpError, Response};

const CLASS_SETTING: &str = "connector.class";
/// The type of plugin that a connector is, as Connect spells it.
const CONNECTOR_TYPE: &str = "source";
const UNKNOWN_CLASS: &str = "rowcast has no connector of this class";

pub fn list(context: &Context<'_>) -> HandlerResult {
    let lists_all = context.request.has_query_value("connectorsOnly", "false");
    let plugins = definitions::plugins()
        .filter(|(kind, _)| lists_all || *kind == CONNECTOR_TYPE)
        .map(|(kind, class)| json!({"class": class, "type": kind, "version": VERSION}));
    Ok(Response::ok(Json::from_iter(plugins)))
}

pub fn definitions(context: &Context<'_>) -> HandlerResult {
    let (kind, class) = find_plugin(context.param("class")?)
        .ok_or_else(|| HttpError::not_found("rowcast has no plugin of this class"))?;
    Ok(Response::ok(match kind {
        CONNECTOR_TYPE => json!(definitions::definitions(class, [].iter())),
        _ => json!(definitions::of_part(class)),
    }))
}

pub fn validate(context: &Context<'_>) -> HandlerResult {
    let class = find_connector_class(context.param("class")?)
        .ok_or_else(|| HttpError::bad_request(UNKNOWN_CLASS))?;
    let update = SettingsUpdate::parse(&context.request.body)?;
    if update.get(CLASS_SETTING).is_some_and(|given| find_connector_class(given) != Some(class)) {
        return Err(HttpError::bad_request("connector.class differs from the class in the URL"));
    }
    // If the settings name a connector that exists, masked secrets stand for that connector's.
    let existing = update.get("name").and_then(|name| context.worker.configs.get(name));
    let stored = existing.and_then(|connector| connector.config.clone()).unwrap_or_default();
    let settings = update.apply(Settings::from([(CLASS_SETTING.into(), class.into())]), &stored)?;
    let problems = validation::problems(context.worker, &update, &stored, &settings);
    Ok(Response::ok(validation_result(class, &settings, &problems)))
}

/// Like Connect, this takes a class's full name, its last part, or that part without `Connector`.
fn find_plugin(given: &str) -> Option<(&'static str, &'static str)> {
    let is_given = |(_, class): &(&str, &str)| {
        let short = class.rsplit_once('.').map_or(*class, |(_, short)| short);
        let spellings = [class, short, short.trim_end_matches("Connector")];
        spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(given.trim()))
    };
    definitions::plugins().find(is_given)
}

fn find_connector_class(given: &str) -> Option<&'static str> {
    find_plugin(given).filter(|(kind, _)| *kind == CONNECTOR_TYPE).map(|(_, class)| class)
}

/// Every setting of the class, with its masked value and the problems that it has.
fn validation_result(class: &str, settings: &Settings, problems: &[String]) -> Json {
    let masked = secrets::masked(settings);
    let definitions = definitions::definitions(class, masked.keys());
    let problems_by_setting = Vec::from_iter(
        problems.iter().map(|problem| (setting_named_in(problem, &definitions), problem)),
    );
    let config = |definition: &Definition| {
        let errors = problems_by_setting.iter().filter(|(name, _)| *name == definition.name);
        let value = masked.iter().find(|(key, _)| key.eq_ignore_ascii_case(&definition.name));
        json!({"definition": definition, "value": {
            "name": definition.name,
            "value": value.map(|(_, value)| value.as_str()).or(definition.default_value),
            "recommended_values": definition.choices,
            "errors": Vec::from_iter(errors.map(|(_, problem)| problem)),
            "visible": true,
        }})
    };
    let groups: BTreeSet<_> = definitions.iter().map(|definition| definition.group).collect();
    let configs: Json = definitions.iter().map(config).collect();
    json!({"name": class, "error_count": problems.len(), "groups": groups, "configs": configs})
}

/// The setting that a problem is listed under: the first that it names, or else `connector.class`.
/// Connect's shape has no place for a problem with several settings or with none. The choice only
/// decides where the problem is shown.
fn setting_named_in<'d>(problem: &str, definitions: &'d [Definition]) -> &'d str {
    let mut words = problem.split([' ', ',', ':']).map(|word| word.trim_end_matches(['.', '?']));
    let named = words.find_map(|word| definitions.iter().find(|it| it.name == word));
    named.map_or(CLASS_SETTING, |definition| &definition.name)
}
