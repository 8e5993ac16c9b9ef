//! Fetches programs from conda-forge, Maven Central, PyPI and Debian into the cache.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::cache;
use crate::process::{TempDir, run};

fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(program)).find(|path| path.is_file())
}

/// Returns the prefix of a conda-forge environment that holds `packages`.
pub fn conda(name: &str, packages: &[&str]) -> Result<PathBuf> {
    cache::entry(name, |dir| {
        let micromamba = on_path("micromamba")
            .context("please install micromamba (see https://mamba.readthedocs.io)")?;
        run(Command::new(micromamba)
            .args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"])
            .arg("--root-prefix")
            .arg(cache::tool_dir("micromamba-root")?)
            .arg("--prefix")
            .arg(dir)
            .args(packages))?;
        Ok(())
    })
}

fn conda_java() -> Result<PathBuf> {
    conda("java-17", &["openjdk=17", "maven"])
}

/// The `java` on PATH, if Kafka can run on it.
fn system_java() -> Option<PathBuf> {
    let java = on_path("java")?;
    let banner = run(Command::new(&java).arg("--version")).ok()?;
    let major: u32 = banner.split([' ', '.']).nth(1)?.parse().ok()?;
    (major >= 17).then_some(java)
}

pub fn java() -> Result<Command> {
    Ok(Command::new(match system_java() {
        Some(java) => java,
        None => conda_java()?.join("bin/java"),
    }))
}

pub fn keytool() -> Result<Command> {
    Ok(Command::new(fs::canonicalize(java()?.get_program())?.with_file_name("keytool")))
}

fn maven() -> Result<Command> {
    let mut maven = match system_java().and_then(|_| on_path("mvn")) {
        Some(mvn) => Command::new(mvn),
        None => {
            let prefix = conda_java()?;
            let mut maven = Command::new(prefix.join("bin/mvn"));
            maven.env("JAVA_HOME", prefix.join("lib/jvm"));
            maven
        }
    };
    maven.args(["--batch-mode", "--quiet"]);
    Ok(maven)
}

/// Runs a goal of Maven's dependency plugin, on a project that depends on `artifacts`.
fn maven_dependency(goal: &str, artifacts: &[&str], options: &[String], into: &Path) -> Result<()> {
    let mut dependencies = String::new();
    for artifact in artifacts {
        let [group, name, version] = artifact.split(':').collect::<Vec<_>>()[..] else {
            bail!("{artifact} is not group:artifact:version");
        };
        dependencies += &format!(
            "<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>\
             <version>{version}</version></dependency>"
        );
    }
    let project = TempDir::new()?;
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>rowcast</groupId>\
         <artifactId>downloads</artifactId><version>1</version>\
         <dependencies>{dependencies}</dependencies></project>"
    );
    fs::write(project.join("pom.xml"), pom)?;
    // A repository for each download: Maven's is not safe for concurrent use.
    run(maven()?
        .arg(format!("org.apache.maven.plugins:maven-dependency-plugin:3.6.1:{goal}"))
        .arg(format!("-Dmaven.repo.local={}", project.join("repository").display()))
        .arg(format!("-DoutputDirectory={}", into.display()))
        .args(options)
        .current_dir(project.path()))?;
    Ok(())
}

/// Copies `artifacts` and what they need at run time into `dir`, but for the groups in `without`.
pub fn jars(dir: &Path, artifacts: &[&str], without: &[&str]) -> Result<()> {
    let options =
        ["-DincludeScope=runtime".into(), format!("-DexcludeGroupIds={}", without.join(","))];
    maven_dependency("copy-dependencies", artifacts, &options, dir)
}

/// Unpacks one archive into `dir`, without resolving its dependencies.
pub fn maven_archive(dir: &Path, artifact: &str) -> Result<()> {
    maven_dependency("unpack", &[], &[format!("-Dartifact={artifact}")], dir)
}

/// Returns a Python interpreter that has what the file `requirements` lists.
pub fn python(requirements: &Path) -> Result<PathBuf> {
    let name = format!("python-{:08x}", crc32fast::hash(&fs::read(requirements)?));
    let venv = cache::entry(&name, |dir| {
        let create =
            |python: PathBuf| run(Command::new(python).args(["-m", "venv", "--clear"]).arg(dir));
        // Debian's python3 cannot make a virtual environment without a further package.
        if on_path("python3").is_none_or(|python| create(python).is_err()) {
            create(conda("python-3.12", &["python=3.12"])?.join("bin/python"))?;
        }
        run(Command::new(dir.join("bin/python"))
            .args(["-m", "pip", "install", "--quiet", "--requirement"])
            .arg(requirements))?;
        Ok(())
    })?;
    Ok(venv.join("bin/python"))
}

/// Unpacks Debian's `packages`, without what they depend on, and returns the root of their files.
fn debian(name: &str, packages: &[&str]) -> Result<PathBuf> {
    cache::entry(name, |dir| {
        let downloads = TempDir::new()?;
        run(Command::new("apt-get").arg("download").args(packages).current_dir(downloads.path()))
            .with_context(|| format!("please run `apt-get update`, or install {name}"))?;
        for package in fs::read_dir(downloads.path())? {
            run(Command::new("dpkg-deb").arg("--extract").arg(package?.path()).arg(dir))?;
        }
        Ok(())
    })
}

/// A program of Percona Toolkit, from PATH or else from Debian's packages. conda-forge lacks it.
pub fn percona_tool(program: &str) -> Result<Command> {
    if let Some(installed) = on_path(program) {
        return Ok(Command::new(installed));
    }
    let packages = ["percona-toolkit", "libdbi-perl", "libdbd-mysql-perl", "libmariadb3"];
    let root = debian("percona-toolkit", &packages)?;
    // It is a path such as /usr/lib/x86_64-linux-gnu/perl5/5.36.
    let modules = run(Command::new("perl").args(["-MConfig", "-e", "print $Config{vendorarch}"]))?;
    let modules = root.join(modules.trim_start_matches('/'));
    let libraries = modules.ancestors().nth(2).context("Perl has no directory for modules")?;
    let mut tool = Command::new("perl");
    tool.arg(root.join("usr/bin").join(program))
        .env("PERL5LIB", &modules)
        .env("LD_LIBRARY_PATH", libraries)
        .env("MARIADB_PLUGIN_DIR", libraries.join("libmariadb3/plugin"));
    Ok(tool)
}
