//! The download cache, shared by every run on this machine.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, path};

use anyhow::{Context, Result};

fn root() -> Result<PathBuf> {
    let root = match env::var_os("ROWCAST_CACHE") {
        Some(root) => path::absolute(root)?,
        None => env::home_dir()
            .context("there is no home directory: set ROWCAST_CACHE")?
            .join(".cache/rowcast"),
    };
    fs::create_dir_all(&root).with_context(|| format!("cannot create {}", root.display()))?;
    Ok(root)
}

/// Returns the directory `name`, which `fill` creates unless an earlier call finished it.
///
/// Conda prefixes and virtual environments cannot be moved, so an entry is built in place under a
/// lock, and counts only once its stamp exists.
pub fn entry(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let root = root()?;
    let dir = root.join(name);
    let stamp = root.join(format!("{name}.complete"));
    let lock = File::create(root.join(format!("{name}.lock")))?;
    lock.lock()?;
    if !(stamp.exists() && dir.exists()) {
        eprintln!("installing {name} in {}", root.display());
        if stamp.exists() {
            fs::remove_file(&stamp)?;
        }
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fill(&dir).with_context(|| format!("cannot install {name}"))?;
        File::create(stamp)?;
    }
    Ok(dir)
}

/// A directory in the cache that a tool manages by itself.
pub fn tool_dir(name: &str) -> Result<PathBuf> {
    Ok(root()?.join(name))
}
