//! Plays each recorded binlog through the real engine, with no server, and expects the golden files.
//!
//! The files show what rowcast published on a real broker. See `rowcast_tests::golden`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, anyhow, bail};
use fancy_regex::Regex;
use rowcast_engine::failure::Failure;
use rowcast_settings::Config;
use rowcast_simulation::replay::Replay;
use rowcast_tests::golden::{BINLOG, Case, NO_SERVERS, Output, Record, Variant};

/// The simulated clock starts in 2096, far from every time that a binlog holds.
const START: Duration = Duration::from_secs(4_000_000_000);

#[test]
fn each_binlog_gives_its_golden_files() -> Result<()> {
    let (mut count, mut differences) = (0, Vec::new());
    for case in Case::all()? {
        let binlog = fs::read(case.folder.join(BINLOG))?;
        for variant in case.variants()? {
            count += 1;
            let compared = replay(&binlog, &variant).and_then(|text| compare(&variant, &text));
            differences.extend(compared.err().map(|error| format!("{}: {error:#}", variant.name)));
        }
    }
    assert!(count > 40, "only {count} connectors were found");
    assert!(differences.is_empty(), "\n{}", differences.join("\n\n"));
    Ok(())
}

/// What the engine publishes for `binlog`, as the text of a golden file.
fn replay(binlog: &[u8], variant: &Variant) -> Result<String> {
    let line = |(key, value): (&String, &String)| format!("{key}={}\n", value.replace('\\', r"\\"));
    let lines = String::from_iter(variant.settings.iter().map(line));
    let config = Config::from_properties(&format!("name={}\n{NO_SERVERS}{lines}", variant.name))
        .map_err(|failure| anyhow!("{failure}"))?;
    let (settings, started) = (config.engine, UNIX_EPOCH + START);
    let replayed = Replay::new(settings.clone(), binlog, BINLOG, started)?.run();
    match replayed.failure {
        // A halt is part of the stored state, and is compared with the rest.
        None | Some(Failure::Halted(_)) => {}
        Some(failure) => bail!("{failure}"),
    }

    let copy = |record: rowcast_simulation::Record| Record {
        key: record.key,
        value: record.value,
        headers: record.headers,
        timestamp: record.timestamp,
    };
    let mut topics = BTreeMap::new();
    for (name, partitions) in replayed.topics {
        let partitions = partitions.into_iter().map(|it| Vec::from_iter(it.into_iter().map(copy)));
        topics.insert(name, Vec::from_iter(partitions));
    }
    let state = topics[&settings.offsets_topic].concat();
    topics.retain(|name, _| !settings.is_state_topic(name));

    let (mut subjects, mut schemas) = (BTreeMap::new(), BTreeMap::new());
    for (subject, versions) in replayed.subjects {
        subjects.insert(subject, Vec::from_iter(versions.iter().map(|version| version.id)));
        schemas.extend(versions.iter().map(|version| (version.id, version.text.clone())));
    }
    Output { started, topics, state, subjects, schemas }.render()
}

/// Fails with the first line that differs, and leaves the whole text in a file.
fn compare(variant: &Variant, actual: &str) -> Result<()> {
    let [expected, actual] =
        [&fs::read_to_string(&variant.file)?, actual].map(with_structs_as_text);
    if actual == expected {
        return Ok(());
    }
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.txt", variant.name));
    fs::write(&file, &actual)?;
    let same = expected.lines().zip(actual.lines()).take_while(|(one, other)| one == other).count();
    let [expected, actual] = [&expected, &actual].map(|it| it.lines().nth(same).unwrap_or(""));
    bail!(
        "line {} differs\n  expected: {expected}\n    actual: {actual}\nTo see all of it: diff {} {}",
        same + 1,
        variant.file.display(),
        file.display()
    )
}

/// A golden file shows text with a control character in it as hex, which hides the version and the
/// times of processing from the renderer. This turns such an envelope back into text without them.
fn with_structs_as_text(file: &str) -> String {
    let unrepeatable = Regex::new(r"version=[\d.]+|,ts_ms=\d+,ts_us=\d+,ts_ns=\d+(?=}$)").unwrap();
    let as_text = |line: &str| {
        let bytes = hex::decode(line.strip_prefix("value  hex ")?).ok()?;
        let text = String::from_utf8(bytes).ok().filter(|text| text.starts_with("Struct{"))?;
        Some(format!("value  text {:?}", unrepeatable.replace_all(&text, "<varies>")))
    };
    String::from_iter(file.lines().map(|line| as_text(line).unwrap_or(line.into()) + "\n"))
}
