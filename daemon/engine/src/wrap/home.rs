//! An agent's private directory, which outlasts its runs so that a conversation can be resumed.
//!
//! A sandbox writes to it, perhaps at this moment. So no link in it is followed.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink},
    path::{Path, PathBuf},
};

use belay_agents::{
    Agent,
    preset::{Preset, Seed, merge},
};
use belay_common::file::replace;
use belay_egress::Caller;
use belay_sandbox::{Furnishing, Furniture};
use rustix::fs::{Mode, OFlags, mkdirat, openat};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    engine::Engine,
    error::{Error, Result},
};

/// Where the sandbox finds what is shown of the user's own directory.
const SHARED: &str = "/.belay/user";
const FILE_LIMIT: u64 = 64 << 20;

pub(super) struct Home {
    dir: PathBuf,
    /// For each file that came from the user's, the SHA-256 that theirs had then.
    stamps: PathBuf,
}

impl Home {
    /// Each profile has its own, or a run under a strict one could leave settings for a looser one.
    pub fn open(engine: &Engine, workspace: &str, profile: &str, agent: Agent) -> Result<Self> {
        let name = format!(
            "{}-{}",
            agent.name(),
            &hex::encode(Sha256::digest(profile))[..8]
        );
        let base = engine
            .locations
            .state_dir
            .join("agents")
            .join(workspace)
            .join(name);
        let (dir, stamps) = (base.join("files"), base.join("stamps"));
        for dir in [&dir, &stamps] {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
            made.map_err(Error::io("create", dir))?;
        }
        Ok(Self { dir, stamps })
    }

    /// Brings it up to date with `own_dir`, and returns what the sandbox needs of the two.
    pub fn fill(
        &self,
        preset: &Preset,
        login: &str,
        own_dir: &Path,
        caller: &Caller,
    ) -> Result<Vec<Furnishing>> {
        let theirs =
            |name: &str| Some(own_dir.join(name)).filter(|it| it.exists() && !caller.can_write(it));
        self.follow(login, theirs(login), true)?;
        for (name, seed) in &preset.seeds {
            match seed {
                Seed::Follow => self.follow(name, theirs(name), false)?,
                Seed::Text(text) => self.put(name, text.as_bytes())?,
                Seed::Keys(keys) => {
                    let present = read(&self.dir.join(name), OFlags::NOFOLLOW).unwrap_or_default();
                    let mut object: Value = serde_json::from_slice(&present).unwrap_or(json!({}));
                    merge(&mut object, keys.clone());
                    self.put(name, object.to_string().as_bytes())?;
                }
            }
        }
        let mut furnishings = vec![Furnishing {
            name: preset.dir.clone(),
            what: Furniture::Writable(self.dir.clone()),
        }];
        for name in preset.shared {
            let (link, shown) = (self.dir.join(name), format!("{SHARED}/{name}"));
            let is_linked = fs::read_link(&link).is_ok_and(|it| it == Path::new(&shown));
            match (theirs(name), is_linked) {
                (None, false) => {}
                (None, true) => remove(&link)?,
                (Some(path), _) => {
                    if !is_linked {
                        remove(&link)?;
                        // Another run may be starting, and be first.
                        symlink(&shown, &link)
                            .or_else(|error| fs::read_link(&link).map(drop).map_err(|_| error))
                            .map_err(Error::io("create", &link))?;
                    }
                    furnishings.push(Furnishing {
                        name: shown,
                        what: Furniture::ReadOnly(path),
                    });
                }
            }
        }
        Ok(furnishings)
    }

    /// Copies a conversation of the user's to the same place here, with its time. One that is here
    /// already stays, unless theirs is a continuation of it.
    pub fn import(&self, own_dir: &Path, relative: &Path) -> io::Result<()> {
        let (mut dir, flags) = (File::open(&self.dir)?, OFlags::NOFOLLOW | OFlags::CLOEXEC);
        for name in relative.parent().into_iter().flatten() {
            let _ = mkdirat(&dir, name, Mode::RWXU);
            dir = openat(&dir, name, flags | OFlags::DIRECTORY, Mode::empty())?.into();
        }
        let (theirs, name) = (
            own_dir.join(relative),
            relative.file_name().unwrap_or_default(),
        );
        let content = read(&theirs, OFlags::NOFOLLOW)?;
        let flags = flags | OFlags::RDWR | OFlags::CREATE | OFlags::APPEND | OFlags::NONBLOCK;
        let mut copy = File::from(openat(&dir, name, flags, Mode::RUSR | Mode::WUSR)?);
        if !copy.metadata()?.is_file() {
            return Err(io::Error::other("its copy is not a regular file"));
        }
        match content.strip_prefix(&read_whole(&copy)?[..]) {
            None | Some([]) => Ok(()),
            Some(rest) => {
                copy.write_all(rest)?;
                copy.set_modified(theirs.metadata()?.modified()?)
            }
        }
    }

    /// Copies the user's file if it has changed, or `always`. The copy goes when theirs has gone.
    fn follow(&self, name: &str, theirs: Option<PathBuf>, always: bool) -> Result<()> {
        let (stamp, copy) = (self.stamps.join(name), self.dir.join(name));
        let Some(theirs) = theirs else {
            return match stamp.exists() {
                true => remove(&copy).and_then(|()| remove(&stamp)),
                false => Ok(()),
            };
        };
        let content = read(&theirs, OFlags::empty()).map_err(Error::io("read", &theirs))?;
        let digest = Sha256::digest(&content);
        if always || fs::read(&stamp).ok().as_deref() != Some(&digest[..]) || !copy.is_file() {
            self.put(name, &content)?;
            fs::write(&stamp, digest).map_err(Error::io("write", &stamp))?;
        }
        Ok(())
    }

    fn put(&self, name: &str, content: &[u8]) -> Result<()> {
        let path = self.dir.join(name);
        if read(&path, OFlags::NOFOLLOW).is_ok_and(|it| it == content) {
            return Ok(());
        }
        if path.is_dir() {
            remove(&path)?;
        }
        replace(&path, content, None).map_err(Error::io("write", &path))
    }
}

fn read(path: &Path, flags: OFlags) -> io::Result<Vec<u8>> {
    // Opening a FIFO would otherwise wait for a writer.
    let flags = (flags | OFlags::NONBLOCK).bits() as i32;
    read_whole(&File::options().read(true).custom_flags(flags).open(path)?)
}

fn read_whole(file: &File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    match file.take(FILE_LIMIT + 1).read_to_end(&mut content)? as u64 {
        ..=FILE_LIMIT => Ok(content),
        _ => Err(io::Error::other("it is larger than 64 MiB")),
    }
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("remove", path)(error))
        }
        _ => Ok(()),
    }
}
