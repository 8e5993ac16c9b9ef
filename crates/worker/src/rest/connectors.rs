//! The routes that change a connector.

use super::bodies::{self, Creation, Given};
use super::{Answer, bad, plugins, unknown, views};
use crate::config::secrets::Settings;
use crate::http::{Reply, Request};
use crate::printable;
use crate::worker::Worker;
use crate::worker::roster::{self, Connector, Roster, Target};
use crate::worker::statuses::{status_key, topic_key};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Create(Target),
    Replace,
    Amend,
}

pub fn create(worker: &Worker, request: &Request) -> Answer {
    let Creation { name, config, target } = bodies::creation(&request.body)?;
    configure(worker, &name, &config, Way::Create(target))
}

pub fn put(worker: &Worker, name: &str, request: &Request) -> Answer {
    configure(worker, name, &bodies::settings(&request.body)?, Way::Replace)
}

pub fn patch(worker: &Worker, name: &str, request: &Request) -> Answer {
    configure(worker, name, &bodies::settings(&request.body)?, Way::Amend)
}

fn configure(worker: &Worker, name: &str, given: &Given, way: Way) -> Answer {
    let mut is_new = false;
    let stored = roster::change(&worker.roster, name, |present| {
        is_new = present.is_none();
        let stored = present.as_ref().and_then(|it| it.config.clone()).unwrap_or_default();
        let base = match way {
            Way::Create(_) if !is_new => {
                return Err(Reply::error(409, format!("Connector {name} already exists")));
            }
            Way::Amend if is_new => return Err(unknown(name)),
            Way::Amend => stored.clone(),
            _ => Settings::new(),
        };
        let config = named(name, bodies::applied(given, base, &stored)?)?;
        refuse_any(&plugins::problems(worker, given, &stored, &config))?;
        let config = Some(config);
        let (target, slot) = match (present, way) {
            (Some(present), _) => (present.target, present.slot),
            (None, Way::Create(target)) => (target, free_slot(worker)?),
            (None, _) => (Target::Running, free_slot(worker)?),
        };
        Ok(Some(Connector { name: name.into(), revision: 0, config, target, slot }))
    })?;
    let info = views::info(&stored.ok_or_else(|| unknown(name))?);
    if !is_new {
        return Ok(Reply::json(200, info));
    }
    while worker.roster.read(|roster| roster.is_second_in_slot(name)) {
        amend(worker, name, |it| Ok(Some(Connector { slot: free_slot(worker)?, ..it })))?;
    }
    Ok(Reply::json(201, info).with("location", format!("/connectors/{name}")))
}

fn named(name: &str, mut settings: Settings) -> Result<Settings, Reply> {
    let mut names = settings.extract_if(.., |key, _| key.to_lowercase() == "name");
    if names.any(|(_, given)| given.trim() != name) || name.contains("${") || name.trim() != name {
        return Err(bad("the name in the config differs from the connector's"));
    }
    settings.insert("name".into(), name.into());
    Ok(settings)
}

fn refuse_any(problems: &[String]) -> Result<(), Reply> {
    if problems.is_empty() {
        return Ok(());
    }
    Err(bad(format!(
        "Connector configuration is invalid and contains the following {} error(s):\n{}",
        problems.len(),
        Vec::from_iter(problems.iter().map(printable::line)).join("\n")
    )))
}

fn free_slot(worker: &Worker) -> Result<i32, Reply> {
    let slot = worker.roster.read(|roster| Roster::free_slot(roster));
    worker.cluster.grow_topic(&worker.config.slot_topic, slot as usize + 1)?;
    Ok(slot)
}

fn amend(
    worker: &Worker,
    name: &str,
    decide: impl Fn(Connector) -> Result<Option<Connector>, Reply>,
) -> Result<(), Reply> {
    roster::change(&worker.roster, name, |present| {
        decide(Connector::clone(&*present.ok_or_else(|| unknown(name))?))
    })
    .map(drop)
}

pub fn aim(worker: &Worker, name: &str, target: Target) -> Result<(), Reply> {
    amend(worker, name, |it| Ok((it.target != target).then_some(Connector { target, ..it })))
}

/// A connector and its one task are the same thing here, so every form restarts both.
pub fn restart(worker: &Worker, name: &str, request: &Request) -> Answer {
    let is_for_failed = request.says("onlyFailed", "true");
    let is_due = !is_for_failed || worker.statuses.read(|it| it.of(name)).report.state.is_failure();
    amend(worker, name, |connector| Ok(is_due.then_some(connector)))?;
    if !is_for_failed && !request.says("includeTasks", "true") {
        return Ok(Reply::empty(204));
    }
    let connector = worker.roster.read(|roster| roster.get(name)).ok_or_else(|| unknown(name))?;
    Ok(Reply::json(202, views::status(worker, &connector)))
}

/// Its checkpoint stays, as in Connect.
pub fn delete(worker: &Worker, name: &str) -> Answer {
    amend(worker, name, |connector| Ok(Some(Connector { config: None, ..connector })))?;
    worker.statuses.remove(&status_key(name))?;
    forget_topics(worker, name).map(|()| Reply::empty(204))
}

pub fn forget_topics(worker: &Worker, name: &str) -> Result<(), Reply> {
    let topics = worker.statuses.read(|statuses| statuses.topics(name));
    Ok(topics.iter().try_for_each(|topic| worker.statuses.remove(&topic_key(name, topic)))?)
}
