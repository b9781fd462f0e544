//! Moving a board between its file and NATS, and joining or leaving one that is there.
//!
//! The old place refuses changes before the new one takes any, so a transfer that is cut off leaves
//! at most one board in use, and is finished by the same command.

use std::{fs, os::unix::fs::DirBuilderExt, path::Path};

use belay_board::{FileBoard, Pointer, Whole};
use belay_common::file::{replace, sync_parent};
use belay_journal::Event;

use super::home::{Home, Paths, board_name, unfinished};
use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    workspace::Workspace,
};

/// While it lasts, the workspace's board is not opened.
struct Moving<'a> {
    engine: &'a Engine,
    workspace: &'a Workspace,
    paths: Paths,
    pointer: Option<Pointer>,
}

pub(super) fn being_moved() -> belay_board::Error {
    belay_board::Error::Moved("the board is being moved, or has just been; try again".into())
}

impl Engine {
    pub fn transfer_to_nats(&self, actor: Actor, workspace: &Workspace, name: &str) -> Result<()> {
        let (name, settings) = (board_name(name)?, self.board_nats()?);
        let moving = Moving::start(self, workspace)?;
        let leaving = &moving.paths.leaving;
        let shared = self.shared_board(workspace, &settings, &name)?;
        let pointer = match moving.pointer.clone() {
            Some(pointer) if pointer.nats != name.as_str() => return Err(moving.already(&pointer)),
            Some(_) if !leaving.exists() => return Ok(()),
            Some(pointer) => belay_jetstream::create(&settings, &name).map(|()| pointer)?,
            None => {
                let pointer = Pointer::new(name.as_str());
                belay_jetstream::create(&settings, &name)?;
                shared.check_vacant(pointer.founding, &workspace.id)?;
                moving.make_dir()?;
                FileBoard::restore(leaving, &moving.close_file()?)?;
                let _ = fs::remove_file(leaving.with_extension("leaving.lock"));
                moving.point(&pointer)?;
                pointer
            }
        };
        match shared.found(
            FileBoard::whole_in(leaving)?,
            pointer.founding,
            &workspace.id,
        ) {
            Ok(()) => remove(leaving)?,
            // Another host has taken the name meanwhile.
            Err(taken @ belay_board::Error::Refused(_)) => {
                return moving.take_back().and(Err(taken.into()));
            }
            Err(error) => {
                return Err(Error::Usage {
                    problem: error.to_string(),
                    hint: unfinished(&name).hint(),
                });
            }
        }
        moving.audit(actor, "board_transferred", format!("nats {name}"))
    }

    pub fn transfer_to_file(&self, actor: Actor, workspace: &Workspace) -> Result<()> {
        let moving = Moving::start(self, workspace)?;
        let Some(pointer) = &moving.pointer else {
            return Ok(());
        };
        let name = board_name(&pointer.nats)?;
        if moving.paths.leaving.exists() {
            return Err(unfinished(&name));
        }
        let shared = self.shared_board(workspace, &self.board_nats()?, &name)?;
        let whole = shared.move_away(&workspace.id)?;
        moving.close();
        FileBoard::restore(&moving.paths.board, &whole)?;
        moving.audit(actor, "board_transferred", format!("file {name}"))
    }

    pub fn join_board(&self, actor: Actor, workspace: &Workspace, name: &str) -> Result<()> {
        let (name, settings) = (board_name(name)?, self.board_nats()?);
        let moving = Moving::start(self, workspace)?;
        match &moving.pointer {
            Some(pointer) if pointer.nats == name.as_str() && !moving.paths.leaving.exists() => {
                return Ok(());
            }
            Some(pointer) => return Err(moving.already(pointer)),
            None => {}
        }
        (self.shared_board(workspace, &settings, &name)?).check_joinable(&workspace.id)?;
        let count = moving.close_file()?.cards().len();
        if count > 0 {
            let file = moving.paths.board.display();
            return Err(Error::usage(
                format!(
                    "this workspace has a board of its own, whose cards ({count}) joining would hide"
                ),
                format!(
                    "save them with `belayctl board export`, run `belayctl daemon stop`, and remove {file}; you can import them once you have joined"
                ),
            ));
        }
        moving.make_dir()?;
        moving.point(&Pointer::new(name.as_str()))?;
        moving.audit(actor, "board_joined", name.to_string())
    }

    /// NATS is not asked, so it works when that is gone for good.
    pub fn leave_board(&self, actor: Actor, workspace: &Workspace) -> Result<()> {
        let moving = Moving::start(self, workspace)?;
        let Some(pointer) = &moving.pointer else {
            return Ok(());
        };
        moving.close();
        match moving.paths.leaving.exists() {
            true => moving.take_back()?,
            false => remove(&moving.paths.board)?,
        }
        moving.audit(actor, "board_left", pointer.nats.clone())
    }
}

impl<'a> Moving<'a> {
    fn start(engine: &'a Engine, workspace: &'a Workspace) -> Result<Self> {
        #[cfg(target_os = "linux")]
        if engine.fleet.works_in(workspace) {
            return Err(Error::usage(
                "workers are using this workspace's board",
                "end them with `belayctl fleet stop`, and start them again afterwards",
            ));
        }
        if !engine.boards.moving.lock().insert(workspace.id.clone()) {
            return Err(being_moved().into());
        }
        let paths = engine.board_paths(workspace);
        let mut moving = Self {
            engine,
            workspace,
            paths,
            pointer: None,
        };
        moving.pointer = moving.paths.pointer()?;
        Ok(moving)
    }

    /// Whoever still has the open board gets errors from it. Gives what it held, if it is a file.
    fn close(&self) -> Option<Whole> {
        let (open, _) = self.engine.boards.open.lock().remove(&self.workspace.id)?;
        open.life.cancel();
        let whole = match &open.home {
            Home::File(board) => Some(board.close(being_moved())),
            Home::Nats { board, .. } => {
                board.close(being_moved());
                None
            }
        };
        open.waiters.dismiss();
        whole
    }

    fn close_file(&self) -> Result<Whole> {
        let from_disk = || Ok(FileBoard::open(&self.paths.board)?.close(being_moved()));
        self.close().map_or_else(from_disk, Ok)
    }

    fn make_dir(&self) -> Result<()> {
        let dir = self.paths.board.parent().unwrap_or(&self.paths.board);
        (fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(dir))
        .and_then(|()| sync_parent(dir))
        .map_err(Error::io("create", dir))
    }

    fn point(&self, pointer: &Pointer) -> Result<()> {
        let file = &self.paths.board;
        replace(file, &pointer.to_bytes(), None).map_err(Error::io("write", file))
    }

    fn take_back(&self) -> Result<()> {
        let Paths { board, leaving } = &self.paths;
        (fs::rename(leaving, board).and_then(|()| sync_parent(board)))
            .map_err(Error::io("write", board))
    }

    fn already(&self, pointer: &Pointer) -> Error {
        match board_name(&pointer.nats) {
            Ok(name) if self.paths.leaving.exists() => unfinished(&name),
            _ => Error::usage(
                format!(
                    "this workspace uses the board {} on NATS already",
                    pointer.nats
                ),
                "first run `belayctl board transfer file` to take it along, or `belayctl board leave`",
            ),
        }
    }

    fn audit(&self, actor: Actor, name: &str, outcome: String) -> Result<()> {
        let event = Event {
            outcome,
            ..self.workspace.event(actor, name, "", "")
        };
        self.engine.audit(event, Some(self.workspace.dir.clone()))
    }
}

impl Drop for Moving<'_> {
    fn drop(&mut self) {
        self.engine.boards.moving.lock().remove(&self.workspace.id);
        (self.engine.known).stir(&self.workspace.dir, |it| it.board += 1);
    }
}

fn remove(file: &Path) -> Result<()> {
    (fs::remove_file(file).and_then(|()| sync_parent(file))).map_err(Error::io("remove", file))
}
