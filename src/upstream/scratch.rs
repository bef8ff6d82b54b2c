//! A local browser's temporary folder, which holds its cookies and so must not outlive handback.
//!
//! It is removed when dropped. If handback is killed, a watchdog removes it. If that dies too, as
//! in a power cut, the next handback does: a folder is in use exactly while its lock is held.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
    process::Stdio,
};

use rustix::process::{Pid, geteuid};
use tempfile::TempDir;
use tokio::process::{Child, Command};

const PREFIX: &str = "handback-";
const LOCK: &str = "handback.lock";
/// Once its input closes, it gives the browser some seconds, kills it and removes the folder.
const WATCHDOG: &str = r#"read _; browser=$1 seconds=$2 folder=$3
while [ $((seconds -= 1)) -ge 0 ] && kill -0 "$browser"; do sleep 1; done
kill -s KILL -- "-$browser"
rm -rf -- "$folder"; sleep 1; rm -rf -- "$folder""#;

/// Its fields are dropped in this order.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
    /// Killed when dropped, before its input closes.
    watchdog: Option<Child>,
}

impl Scratch {
    /// Also removes what killed handbacks have left, unless the user's `profile` lies in it.
    pub fn new(profile: Option<&Path>) -> io::Result<Self> {
        let profile = profile.and_then(|profile| profile.canonicalize().ok());
        for entry in
            fs::read_dir(tempfile::env::temp_dir().canonicalize()?).into_iter().flatten().flatten()
        {
            let is_wanted = profile.as_ref().is_some_and(|path| path.starts_with(entry.path()));
            if !is_wanted && is_abandoned(&entry) {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir()?;
        // It gets its name only once it is locked, or another handback could find it free.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        lock.as_file().lock()?;
        let lock = lock.persist(folder.path().join(LOCK))?;
        Ok(Self { folder, _lock: lock, watchdog: None })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// `browser` leads a process group, and may take `seconds` to exit by itself.
    pub fn watch(&mut self, browser: Pid, seconds: u64) -> io::Result<()> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WATCHDOG, "sh", &browser.as_raw_pid().to_string(), &seconds.to_string()]);
        shell.arg(self.path()).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        crate::hide_settings(&mut shell);
        // In a group of its own, it outlives a kill of handback's whole group.
        self.watchdog = Some(shell.process_group(0).kill_on_drop(true).spawn()?);
        Ok(())
    }
}

fn is_abandoned(entry: &fs::DirEntry) -> bool {
    let is_own = |about: fs::Metadata| about.is_dir() && about.uid() == geteuid().as_raw();
    entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
        && entry.metadata().is_ok_and(is_own)
        && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
}
