//! `rowcast init`: prints a connector file with the settings that a database's tables need.
//!
//! It runs `check` on a first draft, applies the fixes that are settings, and checks again until
//! nothing changes. It writes to no server.

mod choices;
mod url;

use std::collections::BTreeSet;
use std::env;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::fixes::{Fixer, literal_pattern};
use rowcast_engine::halt::{Code, Halt};
use rowcast_engine::printable::line;
use rowcast_records::error::Detail;
use rowcast_settings::Config;
use serde_json::{Map, Value as Json, json};

use self::choices::Choices;
use self::url::DatabaseUrl;
use super::check::{self, Scope};
use super::output::print;
use crate::cli::InitArgs;
use crate::connections::connect_mysql;
use crate::tables;

const PASSWORD_VARIABLE: &str = "MYSQL_PASSWORD";

/// A connector's file before any setting has been chosen.
struct Draft {
    name: String,
    settings: Map<String, Json>,
}

pub fn run(args: &InitArgs) -> Result<(), Failure> {
    let url = DatabaseUrl::parse(&args.url)?;
    if env::var_os(PASSWORD_VARIABLE).is_none() {
        return Err(Failure::refused(format!(
            "{PASSWORD_VARIABLE} is not set. Fix: export {PASSWORD_VARIABLE}=... with the password of {}",
            url.user
        )));
    }
    let (draft, mut choices) = (Draft::new(args, &url)?, Choices::default());
    for halt in foresee_zero_dates(&draft.config(&choices)?, &url.database)? {
        choices.prevent(&halt);
    }
    // A row shows only its first fault, so a table is read again after each new setting for it.
    let mut unsettled = None::<BTreeSet<TableName>>;
    let findings = loop {
        let reads_rows =
            |it: &TableName| args.data && unsettled.as_ref().is_none_or(|all| all.contains(it));
        let scope = Scope { reads_rows: &reads_rows, ..Scope::USUAL };
        let findings = check::find(&draft.config(&choices)?, &scope)?;
        if findings.halts.iter().filter(|halt| choices.prevent(halt)).count() == 0 {
            break findings;
        }
        unsettled = Some(findings.halts.into_iter().filter_map(|halt| halt.table).collect());
    };

    print(format_args!("{:#}", json!({"name": draft.name, "config": draft.with(&choices)})))?;
    let mut notes = choices.explanation();
    if notes.is_empty() {
        notes.push(format!("The {} tables need no special setting.", findings.captured.len()));
    }
    notes.extend(findings.lines());
    notes
        .extend((!args.data).then(|| {
            "No rows were read. --data also finds the values that need a setting.".into()
        }));
    notes.push("For a status page and metrics, add listeners=http://127.0.0.1:8083.".into());
    notes.iter().for_each(|note| eprintln!("{}", line(note)));
    match findings.has_problems() {
        true => Err(Failure::refused(
            "the file is printed, but the connector will not run until the problems above are fixed",
        )),
        false => Ok(()),
    }
}

impl Draft {
    fn new(args: &InitArgs, url: &DatabaseUrl) -> Result<Self, Failure> {
        let is_legal = |it: char| it.is_ascii_alphanumeric() || it == '-';
        let name =
            args.name.clone().unwrap_or_else(|| url.database.replace(|it| !is_legal(it), "_"));
        let usual = [
            ("database.hostname", url.host.clone()),
            ("database.port", url.port.to_string()),
            ("database.user", url.user.clone()),
            ("database.password", format!("${{env:{PASSWORD_VARIABLE}}}")),
            ("database.include.list", literal_pattern(&url.database)),
            ("topic.prefix", name.clone()),
            ("bootstrap.servers", args.kafka.clone()),
            ("schema.registry.url", args.registry.clone()),
        ];
        let mut settings = Map::from_iter(usual.map(|(key, value)| (key.into(), value.into())));
        for setting in &args.settings {
            let (key, value) =
                setting.split_once('=').ok_or_else(|| Failure::refused("--set takes KEY=VALUE"))?;
            settings.insert(key.trim().into(), value.into());
        }
        Ok(Self { name, settings })
    }

    /// A chosen list has the items of the user's own, since each fix adds to the list that is set.
    fn with(&self, choices: &Choices) -> Map<String, Json> {
        let chosen = choices.settings().map(|(key, value)| (key.into(), value.into()));
        self.settings.clone().into_iter().chain(chosen).collect()
    }

    fn config(&self, choices: &Choices) -> Result<Config, Failure> {
        let text = |value: Json| value.as_str().unwrap_or_default().to_owned();
        let settings = self.with(choices).into_iter().map(|(key, value)| (key, text(value)));
        Config::from_settings(settings.chain([("name".into(), self.name.clone())]).collect())
    }
}

/// An application whose columns default to a zero date will write one, even if it has not yet.
/// It also fails if the account sees no table at all.
fn foresee_zero_dates(config: &Config, database: &str) -> Result<Vec<Halt>, Failure> {
    let (mut mysql, rules) = (connect_mysql(config)?, &config.engine.rules);
    let captured = tables::TableList::read(rules, &mut mysql)?.captured;
    if captured.is_empty() {
        return Err(Failure::refused(format!(
            "the account sees no table in the database {database}. Fix: check the name, and grant SELECT on it"
        )));
    }
    let (fixer, mut halts) =
        (Fixer { settings: &config.engine, captured: &[], is_held: false }, Vec::new());
    for (name, column) in mysql.zero_date_defaults(database)? {
        if !captured.contains(&name) {
            continue;
        }
        let table = tables::describe(&mut mysql, &name)?.table;
        let is_key =
            table.key.iter().filter_map(|&it| table.columns.get(it)).any(|it| it.name == column);
        let detail = if is_key { Detail::InKey } else { Detail::None };
        let halt = Halt::new(Code::InvalidDate, "its default is a zero date");
        fixer.add_fix(halts.push_mut(Halt {
            table: Some(name),
            column: Some(column),
            detail,
            ..halt
        }));
    }
    Ok(halts)
}
