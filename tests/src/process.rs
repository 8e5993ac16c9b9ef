//! Child processes and temporary directories that never outlive the test process.
//!
//! Destructors run neither for statics nor after SIGKILL. So each resource has an [`ExitCleanup`]:
//! a shell that blocks on a pipe from this process, and cleans up when the kernel closes the pipe.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::wait;

/// Runs a shell command if this process ends before the value is dropped.
pub struct ExitCleanup(Child);

impl ExitCleanup {
    /// `command` finds `argument` in `$1`.
    pub fn new(command: &str, argument: impl AsRef<OsStr>) -> Result<Self> {
        let shell = Command::new("sh")
            .args(["-c", &format!("read -r _ || {{ {command}; }}"), "cleanup"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Ctrl-C goes to the whole process group, and the shell must survive it.
            .process_group(0)
            .spawn()?;
        Ok(Self(shell))
    }
}

impl Drop for ExitCleanup {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.0.stdin.take() {
            let _ = pipe.write_all(b"\n");
        }
        let _ = self.0.wait();
    }
}

/// A temporary directory.
pub struct TempDir {
    dir: tempfile::TempDir,
    _cleanup: ExitCleanup,
}

impl TempDir {
    pub fn new() -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("rowcast-").tempdir()?;
        // The pause lets other cleanups kill the processes that still write here.
        let _cleanup = ExitCleanup::new(r#"sleep 1; rm -rf "$1""#, dir.path())?;
        Ok(Self { dir, _cleanup })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }
}

/// A child whose output goes to files. Dropping it kills it.
pub struct Process {
    child: Child,
    /// It is dropped once the child is reaped, since the child's id may then be given to another
    /// process.
    cleanup: Option<ExitCleanup>,
    output: TempDir,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let output = TempDir::new()?;
        let child = command
            .stdin(Stdio::null())
            .stdout(File::create(output.join("stdout"))?)
            .stderr(File::create(output.join("stderr"))?)
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let cleanup = ExitCleanup::new(r#"kill -s KILL -- "-$1""#, child.id().to_string())?;
        Ok(Self { child, cleanup: Some(cleanup), output })
    }

    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.join(stream)).unwrap_or_default()).into()
    }

    /// The end of standard output and standard error, for an error message.
    pub fn output_tail(&self) -> String {
        format!("{}\n{}", last_lines(&self.stdout(), 30), last_lines(&self.stderr(), 30))
    }

    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        let status = self.child.try_wait()?;
        if status.is_some() {
            self.cleanup = None;
        }
        Ok(status)
    }

    /// Waits until `ready` holds, and fails at once if the process ends first.
    pub fn wait_until(&mut self, what: &str, mut ready: impl FnMut(&Self) -> bool) -> Result<()> {
        wait::poll(what, wait::TIMEOUT, || match self.exit_status()? {
            Some(status) => bail!("{status} while waiting for {what}"),
            None => Ok(ready(self).then_some(())),
        })
        .with_context(|| self.output_tail())
    }

    /// Sends the signal that `kill -s` knows as `name`.
    pub fn signal(&mut self, name: &str) -> Result<()> {
        if let Some(status) = self.exit_status()? {
            bail!("{status} before SIG{name}\n{}", self.output_tail());
        }
        run(Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.child.id())]))?;
        Ok(())
    }

    /// The most memory that it has held, in bytes, or `None` once it has ended. Linux only.
    pub fn peak_memory(&self) -> Option<u64> {
        Some(self.status("VmHWM:")? * 1024)
    }

    /// Its resident bytes, threads and file descriptors now. Linux only.
    pub fn resource_usage(&self) -> Result<(u64, u64, usize)> {
        let (kilobytes, threads) =
            self.status("VmRSS:").zip(self.status("Threads:")).context("it has ended")?;
        Ok((
            kilobytes * 1024,
            threads,
            fs::read_dir(format!("/proc/{}/fd", self.child.id()))?.count(),
        ))
    }

    fn status(&self, field: &str) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix(field))?;
        line.split_whitespace().next()?.parse().ok()
    }

    /// User and system time over all its threads. Linux only.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let (_, after_name) = stat.rsplit_once(')').context("unreadable /proc/PID/stat")?;
        let mut ticks = 0;
        for field in after_name.split_whitespace().skip(11).take(2) {
            ticks += field.parse::<u64>()?;
        }
        // Linux reports these in hundredths of a second, whatever its real tick.
        Ok(Duration::from_millis(ticks * 10))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A server that can be killed and started again.
pub struct Daemon(Mutex<(Command, Option<Process>)>);

impl Daemon {
    pub fn start(command: Command) -> Result<Self> {
        let daemon = Self(Mutex::new((command, None)));
        daemon.restart().map(|()| daemon)
    }

    /// Kills the server with SIGKILL.
    pub fn kill(&self) {
        self.0.lock().unwrap().1 = None;
    }

    pub fn restart(&self) -> Result<()> {
        self.kill();
        let (command, process) = &mut *self.0.lock().unwrap();
        *process = Some(Process::spawn(command)?);
        Ok(())
    }

    pub fn wait_until(&self, what: &str, mut ready: impl FnMut() -> bool) -> Result<()> {
        self.0.lock().unwrap().1.as_mut().context("it was killed")?.wait_until(what, |_| ready())
    }
}

/// Runs a tool to its end, and returns what it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let mut process = Process::spawn(command)?;
    let status = process.child.wait()?;
    ensure!(status.success(), "{command:?}: {status}\n{}", process.output_tail());
    Ok(process.stdout())
}

pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
