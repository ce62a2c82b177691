//! Writes files so that a reader never sees half of one, and notices when a file changes.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::error::{Error, Result};

/// How the names of our temporary files and folders start. Each is locked while it is in use.
const TEMPORARY: &str = ".mcmcbench-temporary-";

/// Writes `contents` under a temporary name beside `path`, syncs it and renames it. The folder must exist.
pub fn write_atomically(path: &Path, contents: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new(""));
        // Opening the file here gives it ordinary permissions; tempfile's own are for the owner only.
        let create = |temporary: &Path| File::create_new(temporary);
        let (file, temporary) = tempfile::Builder::new().prefix(TEMPORARY).make_in(folder, create)?.into_parts();
        let _ = file.try_lock();
        let mut writer = BufWriter::with_capacity(1 << 16, &file);
        contents(&mut writer)?;
        writer.flush()?;
        file.sync_data()?;
        temporary.persist(path)?;
        sync_folder(folder);
        Ok(())
    };
    write().map_err(|cause: io::Error| Error::unsaved("write", path, cause))
}

/// Makes the names in `folder` outlast a power cut, on the file systems that can.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(Path::new(".").join(folder)).and_then(|folder| folder.sync_all());
}

/// A temporary folder. It goes when this does or, if the process is killed, with [`remove_leftovers`].
#[derive(Debug)]
pub struct Scratch {
    folder: tempfile::TempDir,
    _lock: File,
}

impl Scratch {
    /// Makes a new one inside `parent`.
    pub fn new(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(TEMPORARY).tempdir_in(std::path::absolute(parent)?)?;
        let lock = File::open(folder.path())?;
        let _ = lock.try_lock();
        Ok(Self { folder, _lock: lock })
    }

    /// Its absolute path.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes from `folder` the temporary files and folders of processes that were killed.
pub fn remove_leftovers(folder: &Path) {
    // Version 0.1 called its own `.tmpXXXXXX.tmp`.
    let is_ours = |name: &str| name.starts_with(TEMPORARY) || (name.starts_with(".tmp") && name.ends_with(".tmp"));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if !is_ours(&entry.file_name().to_string_lossy()) || !is_abandoned(&path) {
            continue;
        }
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
    }
}

/// Whether nobody holds the lock on `path`. One that is empty may be about to be locked, and takes no room.
fn is_abandoned(path: &Path) -> bool {
    let is_empty = match fs::read_dir(path) {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => path.metadata().is_ok_and(|file| file.len() == 0),
    };
    let is_new = path.metadata().and_then(|file| file.modified()).is_ok_and(|time| {
        let age = time.elapsed().unwrap_or_default();
        age.as_secs() < 60
    });
    !(is_empty && is_new) && File::open(path).is_ok_and(|file| file.try_lock().is_ok())
}

/// `name` as one short part of a path, with whatever could lead elsewhere or hide it replaced.
pub fn file_name(name: &str) -> String {
    let name = name.replace(|c: char| c.is_control() || matches!(c, '/' | '\\'), "_");
    if name.starts_with('.') || name.is_empty() { format!("_{name}") } else { name }.chars().take(60).collect()
}

/// `text` with no byte-order mark, and with a line feed at the end of every line.
pub fn with_plain_line_ends(text: &str) -> String {
    let mut plain = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    if !plain.ends_with('\n') {
        plain.push('\n');
    }
    plain
}

/// What tells one state of a file from another without reading it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

/// A file as it was when it was read.
#[derive(Debug, Clone)]
pub struct Snapshot {
    /// Where it is.
    pub path: PathBuf,
    /// The hash of its content. For text, line ends and a byte-order mark do not count.
    pub content: blake3::Hash,
    /// The hash of its very bytes.
    pub bytes: blake3::Hash,
    stamp: Stamp,
}

impl Snapshot {
    /// Reads the file at `path`.
    pub fn take(path: &Path) -> io::Result<Self> {
        let stamp = Stamp::of(path)?;
        let read = fs::read(path)?;
        let bytes = blake3::hash(&read);
        let is_plain = read.ends_with(b"\n") && !read.starts_with(b"\xef\xbb\xbf") && !read.contains(&b'\r');
        let text = if is_plain { None } else { str::from_utf8(&read).ok() };
        let content = text.map_or(bytes, |text| blake3::hash(with_plain_line_ends(text).as_bytes()));
        Ok(Self { path: path.into(), content, bytes, stamp })
    }

    /// The file's stamp now, if it still has the content that was read.
    pub fn verify(&self) -> Option<Stamp> {
        let stamp = Stamp::of(&self.path).ok()?;
        let is_same = stamp == self.stamp || Self::take(&self.path).is_ok_and(|now| now.bytes == self.bytes);
        is_same.then_some(stamp)
    }
}

impl Stamp {
    fn of(path: &Path) -> io::Result<Self> {
        let file = fs::metadata(path)?;
        Ok(Self { inode: file.ino(), size: file.len(), changed: (file.ctime(), file.ctime_nsec()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_temporary_files_that_nobody_holds_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let held = Scratch::new(folder.path()).unwrap();
        let paths = [held.path().join("a"), folder.path().join(".hidden"), folder.path().join(format!("{TEMPORARY}x"))];
        paths.iter().for_each(|path| fs::write(path, "text").unwrap());
        remove_leftovers(folder.path());
        assert_eq!(paths.map(|path| path.exists()), [true, true, false]);
    }
}
