//! Reads the source of every crate, and fails if two modules import each other.
//!
//! A module depends on another if it, or a module inside it, names an item that the other defines.
//! Two siblings must not depend on each other, and neither must a parent and its child. A re-export
//! is no dependency: whoever uses it depends on the module that defines the item. Unit tests are
//! left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use fancy_regex::Regex;

/// A path from the root of a crate, such as `["kafka", "ffi"]`.
type ModulePath = Vec<String>;

#[derive(Default)]
struct Module {
    /// Each path in its source, as it is written.
    paths: Vec<Vec<String>>,
    /// The path behind each name that a `use` brings in.
    imports: BTreeMap<String, Vec<String>>,
}

#[derive(Default)]
struct Crate {
    modules: BTreeMap<ModulePath, Module>,
}

impl Crate {
    fn read_folder(&mut self, folder: &Path, parent: &[String]) {
        for entry in fs::read_dir(folder).unwrap() {
            let file = entry.unwrap().path();
            let path = match file.file_stem().unwrap().to_str().unwrap() {
                "tests" | "bin" => continue,
                "lib" | "main" | "mod" => parent.to_vec(),
                name => [parent, &[name.into()]].concat(),
            };
            if file.is_dir() {
                self.read_folder(&file, &path);
            } else if file.extension().is_some_and(|it| it == "rs") {
                self.modules.insert(path, Module::parse(&fs::read_to_string(file).unwrap()));
            }
        }
    }

    /// The module that defines what `path` names in the module `from`. `None` for another crate's.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<ModulePath> {
        let mut at = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => at.clear(),
                "self" => {}
                "super" => drop(at.pop()),
                _ if self.modules.contains_key(&child) => at = child,
                name => {
                    return match self.modules.get(&at)?.imports.get(name) {
                        Some(import) if import[0] == name => None,
                        Some(import) => self.resolve(&at, &[import, &path[index + 1..]].concat()),
                        None => Some(at).filter(|_| index > 0),
                    };
                }
            }
        }
        Some(at)
    }

    /// Each pair of modules that depend on each other, with an example of each direction.
    fn cycles(&self) -> Vec<String> {
        let mut dependencies = BTreeMap::new();
        for (from, module) in &self.modules {
            // A single word may be a variable with a module's name.
            for path in module.paths.iter().filter(|path| path.len() > 1) {
                let Some(to) = self.resolve(from, path) else { continue };
                let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
                let outer = |it: &[String]| it[..it.len().min(shared + 1)].join("::");
                let example = format!("{} uses {}", from.join("::"), path.join("::"));
                dependencies.entry((outer(from), outer(&to))).or_insert(example);
            }
        }
        let cycle = |((from, to), example): (&(String, String), &String)| {
            let back = dependencies.get(&(to.clone(), from.clone())).filter(|_| from < to)?;
            Some(format!("`{from}` and `{to}`: {example}, and {back}"))
        };
        dependencies.iter().filter_map(cycle).collect()
    }
}

impl Module {
    fn parse(source: &str) -> Self {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let ignored =
                r##"//.*|r#"(?s:.*?)"#|\br"[^"]*"|"(?:[^"\\]|\\(?s:.))*"|'(?:[^'\\]|\\.)'"##;
            Regex::new(&format!(r"{ignored}|pub(?:\(\w+\))? use|\w+|::|\S")).unwrap()
        });
        let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let tokens = TOKEN.find_iter(source).map(|found| found.unwrap().as_str());
        let tokens = Vec::from_iter(tokens.filter(|token| !token.starts_with("//")));
        let (mut module, mut rest, mut re_exports) =
            (Self::default(), &tokens[..], BTreeSet::new());
        while let Some(&first) = rest.first() {
            let is_import = first == "use" || first.ends_with(" use");
            rest = &rest[usize::from(is_import)..];
            for (name, path) in read_tree(&mut rest, &[]) {
                if is_import {
                    module.imports.insert(name.clone(), path.clone());
                }
                if first.ends_with(" use") {
                    re_exports.insert(name);
                } else {
                    module.paths.push(path);
                }
            }
        }
        // A module may also use what it re-exports.
        let used = module.paths.iter().filter(|path| re_exports.contains(&path[0]));
        module.paths.extend(Vec::from_iter(used.map(|path| module.imports[&path[0]].clone())));
        module
    }
}

/// Takes one token, or a whole tree such as `a::{b, c::d as e}`. Returns each path with its name.
fn read_tree(tokens: &mut &[&str], prefix: &[String]) -> Vec<(String, Vec<String>)> {
    let Some(&token) = tokens.split_off_first() else { return Vec::new() };
    if token == "{" && !prefix.is_empty() {
        let mut paths = Vec::new();
        while tokens[0] != "}" {
            paths.extend(read_tree(tokens, prefix));
        }
        tokens.split_off_first();
        return paths;
    }
    if !token.starts_with(|it: char| it.is_alphabetic() || it == '_') && token != "*" {
        return Vec::new();
    }
    let is_prefix_itself = token == "self" && !prefix.is_empty();
    let path = if is_prefix_itself { prefix.to_vec() } else { [prefix, &[token.into()]].concat() };
    match **tokens {
        ["::", next, ..] if next != "<" => {
            tokens.split_off_first();
            read_tree(tokens, &path)
        }
        ["as", name, ..] if !prefix.is_empty() => {
            *tokens = &tokens[2..];
            vec![(name.into(), path)]
        }
        _ => vec![(path[path.len() - 1].clone(), path)],
    }
}

#[test]
fn no_two_modules_import_each_other() {
    let workspace = rowcast_tests::connector::workspace();
    let crates = fs::read_dir(workspace.join("crates")).unwrap().map(|it| it.unwrap().path());
    let mut cycles = Vec::new();
    for folder in crates.chain([workspace.join("tests")]) {
        let mut found = Crate::default();
        found.read_folder(&folder.join("src"), &[]);
        assert!(found.modules.len() > 1, "{} has no modules", folder.display());
        let name = folder.file_name().unwrap().display();
        cycles.extend(found.cycles().iter().map(|cycle| format!("{name}: {cycle}")));
    }
    assert!(cycles.is_empty(), "\n{}", cycles.join("\n"));
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    for (root, a, b_inner, expected) in [
        ("", "use crate::b::inner::B;", "fn f() { crate::a::g() }", 1),
        ("pub use a::A;", "use super::{b::{self, inner}};", "use crate::A as Other;", 1),
        ("struct Root; fn f() { a::g() }", "use super::Root;", "", 1),
        ("struct Root; pub use a::A; fn f(_: A) {}", "use super::Root;", "", 1),
        ("struct Root; pub use a::A;", "use super::Root;", "use crate::A;", 0),
        ("", "use crate::b::inner::B;", "// crate::a::g\nconst S: &str = \"crate::a::g\";", 0),
    ] {
        let sources = [(&[][..], root), (&["a"], a), (&["b"], ""), (&["b", "inner"], b_inner)];
        let modules = sources.map(|(path, source)| {
            (Vec::from_iter(path.iter().map(|&it| String::from(it))), Module::parse(source))
        });
        let cycles = Crate { modules: modules.into() }.cycles();
        assert_eq!(cycles.len(), expected, "{root} | {a} | {b_inner}: {cycles:?}");
    }
}
