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
        extract(&downloads, dir)
    })
}

/// Unpacks `packages` of the Debian release `suite`, with all that the first of them depends on,
/// and returns the root of their files. It needs no root, and leaves the machine's own lists alone.
pub fn debian_with_libraries(name: &str, suite: &str, packages: &[&str]) -> Result<PathBuf> {
    const KEYS: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
    cache::entry(name, |dir| {
        let (state, downloads) = (TempDir::new()?, TempDir::new()?);
        fs::create_dir_all(state.join("lists/partial"))?;
        let source = format!("deb [signed-by={KEYS}] http://deb.debian.org/debian {suite} main\n");
        fs::write(state.join("sources.list"), source)?;
        let apt = |arguments: &[&str]| {
            let mut apt = Command::new("apt-get");
            for (option, path) in [
                ("Dir::Etc::SourceList", state.join("sources.list")),
                ("Dir::Etc::SourceParts", downloads.path().into()),
                ("Dir::State::Lists", state.join("lists")),
                ("Dir::Cache", state.path().into()),
                // With no package installed, apt lists every dependency.
                ("Dir::State::status", "/dev/null".into()),
            ] {
                apt.arg("-o").arg(format!("{option}={}", path.display()));
            }
            run(apt.arg("-qq").args(arguments).current_dir(downloads.path()))
                .context("this needs apt-get and the package debian-archive-keyring")
        };
        apt(&["update"])?;
        let listed = apt(&["install", "--no-install-recommends", "--print-uris", packages[0]])?;
        // Each line is `'URL' NAME_VERSION_ARCHITECTURE.deb SIZE HASH`.
        let needed = listed.lines().filter_map(|line| line.split([' ']).nth(1)?.split('_').next());
        apt(&Vec::from_iter(["download"].into_iter().chain(needed).chain(packages[1..].to_vec())))?;
        extract(&downloads, dir)
    })
}

/// A program from [`debian_with_libraries`]. It runs on the C library that came with it, which may
/// be newer than the machine's.
pub fn debian_program(root: &Path, program: &str) -> Result<Command> {
    let triple = format!("{}-linux-gnu", env::consts::ARCH);
    let libraries = ["usr/lib", "lib"].map(|lib| root.join(lib).join(&triple));
    let files = libraries.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut loaders = files.filter(|it| it.file_name().to_string_lossy().starts_with("ld-linux"));
    let mut command = Command::new(loaders.next().context("the C library has no loader")?.path());
    command.arg("--library-path").arg(env::join_paths(libraries)?).arg(root.join(program));
    Ok(command)
}

fn extract(packages: &TempDir, into: &Path) -> Result<()> {
    for package in fs::read_dir(packages.path())? {
        run(Command::new("dpkg-deb").arg("--extract").arg(package?.path()).arg(into))?;
    }
    Ok(())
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
