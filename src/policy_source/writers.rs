//! Whether a program has written to a file and not yet closed it, as Linux's inotify tells.

use std::{
    ffi::CString,
    io,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::Path,
};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// A watch, and for a folder's the name of the file in it.
type Source = (i32, Option<CString>);

pub struct Writers {
    events: OwnedFd,
    /// The file's own watch hears through a bind mount, and its folder's hears of a new file.
    sources: Vec<Source>,
    unfinished: Vec<Source>,
}

impl Writers {
    pub fn watch(path: &Path) -> io::Result<Self> {
        let events = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?;
        let mut writers = Self { events, sources: Vec::new(), unfinished: Vec::new() };
        writers.follow(path);
        Ok(writers)
    }

    pub fn is_unfinished(&mut self, path: &Path) -> bool {
        self.follow(path);
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.events, &mut buffer);
        while let Ok(event) = events.next() {
            let source = (event.wd(), event.file_name().map(Into::into));
            let is_lost = event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            self.unfinished.retain(|known| *known != source && !is_lost);
            if event.events().contains(ReadFlags::MODIFY) && self.sources.contains(&source) {
                self.unfinished.push(source);
            }
        }
        !self.unfinished.is_empty()
    }

    /// Watches whatever the path leads to now. While that is nothing, the old watches stay.
    fn follow(&mut self, path: &Path) {
        let Ok(file) = path.canonicalize() else { return };
        let name = file.file_name().and_then(|name| CString::new(name.as_bytes()).ok());
        let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE;
        let entries = writes | WatchFlags::MOVE | WatchFlags::DELETE | WatchFlags::EXCL_UNLINK;
        let watch = |path, flags| inotify::add_watch(&self.events, path, flags).ok();
        let own = watch(&*file, writes).map(|watch| (watch, None));
        let folders = file.parent().and_then(|it| watch(it, entries)).map(|watch| (watch, name));
        let sources: Vec<_> = own.into_iter().chain(folders).collect();
        for (old, _) in &self.sources {
            if sources.iter().all(|(watch, _)| watch != old) {
                inotify::remove_watch(&self.events, *old).ok();
            }
        }
        self.unfinished.retain(|source| sources.contains(source));
        self.sources = sources;
    }
}
