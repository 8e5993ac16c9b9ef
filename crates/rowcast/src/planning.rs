//! From a table's definition to its plan, and what that plan allows. Nothing here writes.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_sink::{Digests, KeyHint, Plan, Route, SinkError, TableState, TopicUse, UnfitKind};
use rowcast_source::{Described, Listed, Mysql};

use crate::config::Config;
use crate::failure::Failure;
use crate::servers;

/// `definitions` are the catalogue's, one for each column. The stream has none.
pub fn plan(
    config: &Config,
    table: &Table,
    definitions: Option<&[Definition]>,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    let mut narrow = Vec::new();
    if config.rules.columns.needs_widths(table) {
        let listed = Mysql::connect(&config.mysql)?.columns(Some(&table.name))?.into_iter();
        narrow.extend(listed.filter(Listed::is_narrow).map(|it| it.name));
    }
    let hint =
        state.map(|it| KeyHint { schema_id: it.key_schema_id, defaults: it.key_defaults.clone() });
    let layout = config.rules.layout(table, definitions, &narrow)?;
    Ok(Plan::new(layout, &config.rules.format, hint.unwrap_or_default())?)
}

/// For the table as it is now.
pub fn present(
    config: &Config,
    described: &Described,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    plan(config, &described.table, Some(&described.definitions), state)
}

/// The table of each topic, by the spelling in which Kafka tells topics apart.
#[derive(Default)]
pub struct TopicOwners(HashMap<String, TableName>);

impl TopicOwners {
    pub fn claim(&mut self, name: &TableName, topic: &str) -> Result<(), SinkError> {
        let owner = self.0.entry(topic.replace('.', "_")).or_insert_with(|| name.clone());
        if owner == name {
            return Ok(());
        }
        let cause =
            format!("the tables {owner} and {name} both get the topic {topic}, as Kafka spells it");
        Err(UnfitKind::NameCollision.at(name, None, cause))
    }
}

/// Another table that a transform puts on one topic with this one.
pub fn sharer<'n>(
    config: &Config,
    name: &TableName,
    captured: impl IntoIterator<Item = &'n TableName>,
) -> Option<&'n TableName> {
    if config.rules.format.transforms.is_empty() {
        return None;
    }
    let route = config.rules.format.route(name);
    captured.into_iter().filter(|other| *other != name).find(|other| {
        match (&route, config.rules.format.route(other)) {
            (Route::Own(_), Route::Own(_)) => false,
            (route, other) => other.topic() == route.topic(),
        }
    })
}

/// The plan's topic, if that can be compared with its table and made equal to it. Otherwise, why not.
pub fn mirror<'a, 'n>(
    config: &Config,
    plan: &'a Plan,
    captured: impl IntoIterator<Item = &'n TableName>,
) -> Result<Result<&'a str, String>, Failure> {
    let topic = match &plan.route {
        Route::Own(topic) | Route::Routed(topic) => match sharer(config, plan.table(), captured) {
            Some(other) => return Ok(Err(format!("{other} shares its topic {topic}"))),
            None => topic,
        },
        Route::Merged(topic) => return Ok(Err(format!("its topic {topic} is for several tables"))),
        Route::Varies => {
            return Ok(Err(
                "it is an outbox, or its rows choose their topics or are dropped".into()
            ));
        }
    };
    Ok(match plan.topic_use {
        TopicUse::Rows => Ok(topic),
        TopicUse::Keyless if !plan.is_keyed() && Digests::new(plan)?.sees_old_rows() => Ok(topic),
        TopicUse::Keyless => Err("its records have no key, and no old rows".into()),
        TopicUse::Events => Err("its records' key is not known to be unique".into()),
    })
}

/// A mask with a typing mistake would publish its column, so each expression must match one.
pub fn mask_problems(
    config: &Config,
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
) -> Result<Vec<String>, Failure> {
    let (masks, mut problems) = (&config.rules.columns.masks, Vec::new());
    if masks.is_empty() {
        return Ok(problems);
    }
    let mut columns = mysql.columns(None)?;
    columns.retain(|column| captured.contains(&column.table));
    let names: Vec<_> = columns.iter().map(|it| format!("{}.{}", it.table, it.name)).collect();
    for (setting, patterns, _) in masks {
        problems.extend(patterns.unmatched(&names).map(|pattern| {
            format!("{setting}: {pattern} matches no captured column. Fix: name it as db.table.column, or take it out")
        }));
    }
    columns.retain(|column| config.rules.column(&column.table, &column.name).mask.is_some());
    for name in BTreeSet::from_iter(columns.iter().map(|column| &column.table)) {
        let described = servers::describe(mysql, name)?;
        if let Err(SinkError::Unfit(unfit)) = config.rules.layout(&described.table, None, &[])
            && unfit.kind == UnfitKind::MaskIneffective
        {
            problems.push(format!(
                "{name}.{}: {}. Fix: exclude the column, or change the key or the mask",
                unfit.column.unwrap_or_default(),
                unfit.cause
            ));
        }
    }
    Ok(problems)
}
