//! Runs a case's script under its connectors, and writes the binlog and the golden files.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Headers};
use rowcast_tests::connector::Connector;
use rowcast_tests::golden::{BINLOG, Case, DATABASE, Output, Record, Variant};
use rowcast_tests::servers::{Mysql, Servers, mysql};
use rowcast_tests::{http, wait};

pub fn record_new_cases(start_servers: impl FnOnce() -> Result<Servers>) -> Result<()> {
    let mut cases = Case::all()?;
    cases.retain(|case| !case.folder.join(BINLOG).exists());
    if cases.is_empty() {
        println!("Every case is recorded.");
        return Ok(());
    }
    let servers =
        Servers { mysql: Mysql::start(&[Mysql::READABLE_BINLOG])?.into(), ..start_servers()? };
    // With this grant, a connector knows that nothing was prepared before it started.
    servers.mysql.session().run(&format!("GRANT XA_RECOVER_ADMIN ON *.* TO {}", mysql::USER));
    for case in cases {
        record(&case, &servers).with_context(|| format!("cannot record {}", case.name))?;
        println!("recorded {}", case.folder.display());
    }
    Ok(())
}

fn record(case: &Case, servers: &Servers) -> Result<()> {
    let mut session = servers.mysql.session();
    session.run(&format!("DROP DATABASE IF EXISTS {DATABASE}; CREATE DATABASE {DATABASE}"));
    servers.mysql.forget_binlog();
    let variants = case.variants()?;
    let connectors = Vec::from_iter(variants.iter().map(|variant| connector(servers, variant)));
    let mut processes = Vec::from_iter(connectors.iter().map(Connector::stream));

    // The connectors are frozen while the script runs, so that each time of processing is later
    // than every time in the binlog.
    processes.iter_mut().try_for_each(|running| running.process.signal("STOP"))?;
    session.run(&format!("USE {DATABASE}; SET time_zone = '+00:00'"));
    session.run(&fs::read_to_string(case.folder.join("script.sql"))?);
    thread::sleep(Duration::from_millis(10));
    let started = SystemTime::now();
    processes.iter_mut().try_for_each(|running| running.process.signal("CONT"))?;

    let executed = session.value("SELECT @@gtid_executed");
    for ((variant, connector), mut running) in variants.iter().zip(&connectors).zip(processes) {
        wait::until("the connector to catch up or halt", || {
            let covers = format!("SELECT GTID_SUBSET('{executed}', '{}')", connector.checkpoint());
            running.has_ended() || session.value(&covers) == "1"
        });
        let run = if running.has_ended() { running.finish() } else { running.stop_with("TERM") };
        ensure!(matches!(run.code, Some(0 | 3)), "{}: {run}", variant.name);
        fs::write(&variant.file, output(connector, started)?.render()?)?;
    }
    Ok(fs::write(case.folder.join(BINLOG), servers.mysql.first_binlog()?)?)
}

fn connector(servers: &Servers, variant: &Variant) -> Connector {
    let mut connector = Connector::new(servers, &variant.name, DATABASE).with_snapshot();
    connector.settings.extend(variant.settings.clone());
    connector.log_level = "info";
    connector
}

fn output(connector: &Connector, started: SystemTime) -> Result<Output> {
    let is_own = |name: &str| name.split(['.', '-']).any(|part| part == connector.name);
    let (kafka, mut topics, mut state) = (connector.topics(), BTreeMap::new(), Vec::new());
    for topic in kafka.starting_with(&connector.name).into_iter().filter(|name| is_own(name)) {
        let mut partitions = vec![Vec::new(); kafka.partitions(&topic) as usize];
        kafka.scan(&topic, |message| partitions[message.partition() as usize].push(copy(message)));
        topics.insert(topic, partitions);
    }
    kafka.scan(&format!("_rowcast.{}.offsets", connector.name), |it| state.push(copy(it)));

    let registry = connector.servers.registry.url();
    let get = |path: &str| http::call("GET", &format!("{registry}/subjects{path}"), None);
    let (mut subjects, mut schemas) = (BTreeMap::<String, Vec<u32>>::new(), BTreeMap::new());
    let all_subjects: Vec<String> = serde_json::from_value(get("")?)?;
    for subject in all_subjects.into_iter().filter(|name| is_own(name)) {
        let mut numbers: Vec<u32> = serde_json::from_value(get(&format!("/{subject}/versions"))?)?;
        numbers.sort();
        for number in numbers {
            let mut version = get(&format!("/{subject}/versions/{number}"))?;
            let id = serde_json::from_value(version["id"].take())?;
            schemas.insert(id, serde_json::from_value(version["schema"].take())?);
            subjects.entry(subject.clone()).or_default().push(id);
        }
    }
    Ok(Output { started, topics, state, subjects, schemas })
}

fn copy(message: &BorrowedMessage<'_>) -> Record {
    let headers = message.headers().into_iter().flat_map(Headers::iter);
    Record {
        key: message.key().map(Vec::from),
        value: message.payload().map(Vec::from),
        headers: headers.map(|header| (header.key.into(), header.value.map(Vec::from))).collect(),
        timestamp: message.timestamp().to_millis(),
    }
}
