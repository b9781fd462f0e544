//! Proving that the configured profile's guard works.

use std::{ffi::OsString, path::Path};

use belay_content::Action;
use belay_egress::Caller;

use super::Callers;
use crate::{
    engine::Engine,
    error::{Error, Result},
    run::variable_pairs,
};

const SAMPLE: &str = "The build finished, and all 12 tests passed.";

impl Engine {
    /// What was seen; and the remedy, if it leaves something to be desired.
    pub fn probe_content(&self, callers_env: &[OsString]) -> Result<(String, Option<String>)> {
        let profile = self
            .layers(Path::new("/"))?
            .profile("", Path::new("/"), &<_>::default())?;
        let (settings, env) = (profile.content(), variable_pairs(callers_env));
        let writable = profile.writable(&env);
        let caller = Caller { env, writable };
        let guard = self.guards.guard(settings, || Callers(caller.clone()));
        let mut seen = Vec::new();
        if settings.seals() {
            let remedy = "delete it; blocks in older conversations are then stripped";
            (self.guards.key()).map_err(|error| Error::usage(error.to_string(), remedy))?;
            let block = guard.tell(SAMPLE);
            if guard.strip(&block).is_some()
                || guard.strip(&block.replace("12 t", "13 t")).is_none()
            {
                return Err(Error::usage(
                    "a sealed block was misjudged",
                    "report this bug",
                ));
            }
            seen.push("a sealed block was kept and an altered one stripped".into());
        } else {
            seen.push("sealing is off".into());
        }
        let outcome = guard.screen(&[&format!("\x1b[32m{SAMPLE}")]);
        let did = |action| outcome.findings.iter().find(|it| it.action == action);
        seen.push(match did(Action::Sanitised) {
            Some(_) => "an escape was removed".into(),
            None => "sanitising is off".into(),
        });
        if let Some(failed) = did(Action::Withheld)
            && outcome.readings.len() < settings.classifiers().len()
        {
            let remedy = "correct [content.classifier]; until then every tool result is withheld";
            return Err(Error::usage(&failed.detail, remedy));
        }
        for (model, reading) in &outcome.readings {
            seen.push(format!("{model} answered {}", reading.class.name()));
        }
        if outcome.readings.is_empty() {
            seen.push("there is no classifier".to_owned());
        }
        let remedy = did(Action::Withheld).map(|_| {
            "it flags a harmless sentence; check `labels`, or choose another model".into()
        });
        Ok((seen.join("; "), remedy))
    }
}
