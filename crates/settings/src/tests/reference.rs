//! Keeps the reference page and the example connectors true to the code.

use std::{env, fs};

use rowcast_records::format::Release;

use super::groups::{GROUPS, Group};
use crate::declarations::setting::{Kind, Setting};
use crate::{Config, debezium};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const PAGE: &str = "docs/reference/settings.md";

/// A group's table follows the line `<!-- generated: GROUP -->`. With `UPDATE_DOCS=1` this test
/// writes the tables. The rest of the page is edited directly.
#[test]
fn the_reference_page_has_every_setting() {
    let path = format!("{REPOSITORY}/{PAGE}");
    let page = fs::read_to_string(&path).unwrap();
    let expected = GROUPS.iter().fold(page.clone(), |page, group| {
        let marker = format!("<!-- generated: {} -->\n\n", group.name);
        let (before, rest) = page.split_once(&marker).expect(&marker);
        let after: String =
            rest.split_inclusive('\n').skip_while(|it| it.starts_with('|')).collect();
        [before, &marker, &table(group), &after].concat()
    });
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, expected).unwrap();
    } else {
        assert!(page == expected, "{PAGE} is out of date: run this test with UPDATE_DOCS=1");
    }
}

fn table(group: &Group) -> String {
    let rows = group.settings.iter().map(|setting| {
        let (key, description) = ([group.prefix, setting.name].concat(), setting.description);
        format!("| `{key}` | {} | {} |{description} |\n", values(setting), default(group, setting))
    });
    format!(
        "| Setting | Values | Default | Meaning |\n|---|---|---|---|\n{}",
        String::from_iter(rows)
    )
}

fn values(setting: &Setting) -> String {
    match setting.kind {
        Kind::Text => "text".into(),
        Kind::Number { min, max } if max >= i32::MAX.into() => format!("{min} or more"),
        Kind::Number { min, max } => format!("{min} to {max}"),
        Kind::Choice(choices) | Kind::Class(choices) => format!("`{}`", choices.join("`, `")),
        Kind::List => "regex list".into(),
    }
}

fn default(group: &Group, setting: &Setting) -> String {
    let shown = |default: Option<&str>| match default {
        None => "required".into(),
        Some("") => String::new(),
        Some(default) => format!("`{default}`"),
    };
    let debeziums = setting.default_under(&debezium::defaults(Release::DEFAULT));
    match group.prefix.is_empty() && debeziums != setting.default {
        true => format!("{} (Debezium's class: {})", shown(setting.default), shown(debeziums)),
        false => shown(setting.default),
    }
}

#[test]
fn the_example_connectors_load() {
    for entry in fs::read_dir(format!("{REPOSITORY}/deploy/connectors")).unwrap() {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text.replace("MYSQL_PASSWORD", "CARGO_PKG_NAME")).unwrap();
        let config = Config::load(file.path(), None).unwrap();
        assert_eq!(config.mysql.password.0, env!("CARGO_PKG_NAME"), "{}", path.display());
    }
}
