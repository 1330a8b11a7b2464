//! Reads files up to a size limit, and writes them atomically.

use std::fs::{Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use fs_err::os::unix::fs::OpenOptionsExt;
use rustix::fs::OFlags;

use crate::base::error::{Error, Result};
use crate::base::limits;

/// Reports whether an error means that there is nothing at the path.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Opens a regular file of at most `limit` bytes, or gives `None` if there is nothing there.
pub fn open(path: &Path, limit: u64) -> Result<Option<fs_err::File>> {
    Ok(open_with(path, limit, OFlags::empty())?.map(|(file, _)| file))
}

/// Does what [`open`] does with more `flags`, and gives the file's metadata too.
pub fn open_with(
    path: &Path,
    limit: u64,
    flags: OFlags,
) -> Result<Option<(fs_err::File, Metadata)>> {
    // Without this flag, opening a FIFO waits for a writer.
    let flags = (flags | OFlags::NONBLOCK).bits().cast_signed();
    let file = match fs_err::OpenOptions::new().read(true).custom_flags(flags).open(path) {
        Ok(file) => file,
        Err(error) if is_absent(&error) => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(Error::unreadable(path, None, "not a regular file"));
    }
    check_size(path, metadata.len(), limit)?;
    Ok(Some((file, metadata)))
}

pub fn check_size(path: &Path, size: u64, limit: u64) -> Result<()> {
    if size <= limit {
        return Ok(());
    }
    let reason = format!("larger than the limit of {}", limits::size(limit));
    let error = Error { is_past_limit: true, ..Error::unreadable(path, None, reason) };
    Err(error.hint("shorten it, or move it out of the source"))
}

/// Reads a text file, or gives `None` if there is nothing there.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    read_text_up_to(path, limits::TEXT_BYTES)
}

/// Reads a text file of at most `limit` bytes, or gives `None` if there is nothing there.
pub fn read_text_up_to(path: &Path, limit: u64) -> Result<Option<String>> {
    let Some((file, found)) = open_with(path, limit, OFlags::empty())? else { return Ok(None) };
    // One more byte lets the read that finds the end do without a larger buffer.
    let mut bytes = Vec::with_capacity(found.len() as usize + 1);
    file.take(limit).read_to_end(&mut bytes)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        let before = text.split(['\0', char::REPLACEMENT_CHARACTER]).next().unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let error = Error::unreadable(path, Some(line), "this is not UTF-8 text");
        return Err(error.hint("save the file as UTF-8"));
    }
    Ok(Some(text.into_owned()))
}

/// Reads the last `bytes` of a log of any size. Its first line may be cut.
pub fn read_tail(path: &Path, bytes: u64) -> Option<String> {
    let mut file = open(path, u64::MAX).ok()??;
    let start = file.metadata().ok()?.len().saturating_sub(bytes);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut tail = Vec::new();
    file.take(bytes).read_to_end(&mut tail).ok()?;
    Some(String::from_utf8_lossy(&tail).into_owned())
}

/// Replaces a user's file in one step. It keeps its mode, and a link to it stays a link.
pub fn write_atomic(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let target = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mode = std::fs::metadata(&target).ok().map(|old| old.permissions().mode());
    if let Some(parent) = target.parent() {
        fs_err::create_dir_all(parent)?;
    }
    replace(&target, contents.as_ref(), mode)
}

/// Replaces a file in one step with one that only the user can read.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if let Some(parent) = path.parent() {
        create_private_dir(parent)?;
    }
    replace(path, contents.as_ref(), Some(0o600))
}

pub fn create_private_dir(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.map_err(|error| cannot_write(path, &error))
}

/// Finds what would keep a directory from being made and used: a file or a dangling link on the way, or a
/// directory that cannot be written. It changes nothing.
pub fn obstacle_to_dir(dir: &Path) -> Option<&Path> {
    use rustix::fs::{Access, access};
    let nearest = dir.ancestors().find(|path| path.symlink_metadata().is_ok())?;
    let is_open = nearest.is_dir() && access(nearest, Access::WRITE_OK | Access::EXEC_OK).is_ok();
    (!is_open).then_some(nearest)
}

/// Points a link at `target` in one step, whatever was there.
pub fn link_atomic(link: &Path, target: &Path) -> Result<()> {
    if std::fs::read_link(link).is_ok_and(|current| current == target) {
        return Ok(());
    }
    let parent = link.parent().unwrap_or(Path::new("."));
    fs_err::create_dir_all(parent)?;
    temporary()
        .make_in(parent, |path| std::os::unix::fs::symlink(target, path))
        .and_then(|made| Ok(made.persist(link)?))
        .map_err(|error| cannot_write(link, &error))
}

/// Removes a file, link or directory. It is not an error if there is nothing there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match fs_err::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs_err::remove_dir_all(path),
        Ok(_) => fs_err::remove_file(path),
        Err(error) => Err(error),
    };
    removed.or_else(|error| if is_absent(&error) { Ok(()) } else { Err(error.into()) })
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::failed(format!("cannot write {}: {}", path.display(), error.kind()))
}

/// The name of every half-written file starts with this, so that listings can pass over them.
pub const TEMPORARY_PREFIX: &str = ".umbel-tmp-";

/// Makes a directory in `parent` for files that are then renamed into place. It is deleted when
/// dropped.
pub fn staging_dir(parent: &Path) -> Result<tempfile::TempDir> {
    temporary().tempdir_in(parent).map_err(|error| cannot_write(parent, &error))
}

fn temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY_PREFIX);
    builder
}

/// Writes a temporary file, and renames it over `path`. Without a `mode`, the umask decides.
fn replace(path: &Path, contents: &[u8], mode: Option<u32>) -> Result<()> {
    let write = || -> io::Result<()> {
        let parent = path.parent().unwrap_or(Path::new("."));
        let initial = Permissions::from_mode(mode.unwrap_or(0o666));
        let mut file = temporary().permissions(initial.clone()).tempfile_in(parent)?;
        if mode.is_some() {
            file.as_file().set_permissions(initial)?;
        }
        file.write_all(contents)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| cannot_write(path, &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_atomic_write_keeps_the_link_and_the_mode() {
        let dir = tempfile::tempdir().unwrap();
        let (real, link) = (dir.path().join("real"), dir.path().join("link"));
        write_private(&real, "old").unwrap();
        link_atomic(&link, &real).unwrap();
        write_atomic(&link, "new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(read_text(&real).unwrap().unwrap(), "new");
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn text_is_decoded_by_its_byte_order_mark_or_refused_with_its_line() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        for bytes in [&b"\xef\xbb\xbfhi"[..], b"\xff\xfeh\0i\0", b"hi"] {
            write_atomic(&path, bytes).unwrap();
            assert_eq!(read_text(&path).unwrap().unwrap(), "hi");
        }
        write_atomic(&path, b"one\ncaf\xe9").unwrap();
        assert!(read_text(&path).unwrap_err().message.ends_with("file:2: this is not UTF-8 text"));
    }
}
