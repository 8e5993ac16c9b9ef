//! The routes that describe and validate settings.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::bodies::Given;
use super::{Answer, VERSION, bad, bodies};
use crate::config::secrets::{self, Settings};
use crate::config::{self, Definition};
use crate::failure::Failure;
use crate::http::{Reply, Request};
use crate::servers;
use crate::worker::Worker;

const CLASS: &str = "connector.class";

pub fn list(request: &Request) -> Reply {
    let is_listed = |kind: &str| kind == "source" || request.says("connectorsOnly", "false");
    let plugins = config::plugins().filter(|(kind, _)| is_listed(kind));
    Reply::json(
        200,
        plugins
            .map(|(kind, class)| json!({"class": class, "type": kind, "version": VERSION}))
            .collect(),
    )
}

/// By its full name or its short one, as Connect takes it.
fn connector_class(given: &str) -> Option<&'static str> {
    let is_it = |class: &&str| {
        let short = class.rsplit('.').next().unwrap_or(class);
        [class, short, short.trim_end_matches("Connector")]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(given.trim()))
    };
    config::plugins().filter(|(kind, _)| *kind == "source").map(|(_, class)| class).find(is_it)
}

pub fn definitions(class: &str) -> Answer {
    let class = connector_class(class)
        .ok_or_else(|| Reply::error(404, "rowcast has no connector of this class"))?;
    Ok(Reply::json(200, json!(config::definitions(class))))
}

/// Like Debezium, it also tries the login. `rowcast check` tries all the rest.
/// `settings` are what the request `given` makes of `stored`.
pub fn problems(
    worker: &Worker,
    given: &Given,
    stored: &Settings,
    settings: &Settings,
) -> Vec<String> {
    // This comes first, since trying the login would send the password.
    let moved = worker.config.moved_secrets(given, stored, settings);
    if !moved.is_empty() {
        return moved;
    }
    let problems = match worker
        .config
        .connector(settings)
        .and_then(|config| servers::connect_mysql(&config))
    {
        Ok(_) => return Vec::new(),
        Err(Failure::Refused(problems)) => problems,
        Err(failure) => vec![failure.to_string()],
    };
    let resolved = worker.config.resolved(settings);
    problems.iter().map(|problem| resolved.undo(problem)).collect()
}

pub fn validate(worker: &Worker, class: &str, request: &Request) -> Answer {
    let class =
        connector_class(class).ok_or_else(|| bad("rowcast has no connector of this class"))?;
    let given = bodies::settings(&request.body)?;
    let named = |name: &str| {
        given.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name)).and_then(|it| it.1.as_deref())
    };
    if named(CLASS).is_some_and(|given| connector_class(given) != Some(class)) {
        return Err(bad("connector.class differs from the class in the URL"));
    }
    let stored = named("name")
        .and_then(|name| worker.roster.read(|roster| roster.get(name))?.config.clone())
        .unwrap_or_default();
    let base = Settings::from([(CLASS.into(), class.into())]);
    let settings = bodies::applied(&given, base, &stored)?;

    let (problems, shown, definitions) = (
        problems(worker, &given, &stored, &settings),
        secrets::masked(&settings),
        config::definitions(class),
    );
    let blamed: Vec<_> =
        problems.iter().map(|problem| (blamed(problem, &definitions), problem)).collect();
    let config = |definition: &Definition| {
        let errors =
            blamed.iter().filter(|(name, _)| *name == definition.name).map(|(_, problem)| problem);
        let value = shown.iter().find(|(key, _)| key.eq_ignore_ascii_case(definition.name));
        json!({"definition": definition, "value": {
            "name": definition.name,
            "value": value.map(|(_, value)| value.as_str()).or(definition.default_value),
            "recommended_values": definition.choices,
            "errors": Vec::from_iter(errors),
            "visible": true,
        }})
    };
    let groups: BTreeSet<_> = definitions.iter().map(|definition| definition.group).collect();
    let configs: Json = definitions.iter().map(config).collect();
    Ok(Reply::json(
        200,
        json!({"name": class, "error_count": problems.len(), "groups": groups, "configs": configs}),
    ))
}

/// The first setting that the problem names.
fn blamed(problem: &str, definitions: &[Definition]) -> &'static str {
    let mut words = problem.split([' ', ',', ':']).map(|word| word.trim_end_matches(['.', '?']));
    words.find_map(|word| definitions.iter().find(|it| it.name == word)).map_or(CLASS, |it| it.name)
}
