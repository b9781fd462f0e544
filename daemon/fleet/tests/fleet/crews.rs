use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use belay_fleet::{Catalog, Crew, Role, Start, Table, catalog::Standing, shelf::Shelf};
use belay_settings::Layer;
use tempfile::TempDir;

use crate::assert_has;

/// It has `user`, `repo` and `bin`.
struct Places(TempDir);

impl Places {
    fn with(programs: &[&str]) -> Self {
        let it = Self(TempDir::new().unwrap());
        for program in programs {
            let file = it.write(&format!("bin/{program}"), "");
            fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
        }
        it
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let file = self.0.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        file
    }

    fn repository(&self) -> Shelf {
        Shelf::read(&self.0.path().join("repo"), Layer::Repository)
    }

    fn catalog(&self, is_trusted: bool) -> Catalog {
        let user = Shelf::read(&self.0.path().join("user"), Layer::User);
        Catalog::new(user, self.repository(), is_trusted).unwrap()
    }

    fn start(&self, crew: &str) -> Start {
        Start {
            crew: crew.into(),
            path: self.0.path().join("bin").into(),
            home: "/home/me".into(),
            ..Start::default()
        }
    }

    fn muster(&self, start: &Start, table: &str) -> Result<Crew, String> {
        let table: Table =
            belay_settings::parse("config.toml".as_ref(), table).map_err(|it| it.to_string())?;
        (self.catalog(false).muster(start, &table.settings()))
            .map_err(|it| format!("{it}; {}", it.hint().unwrap_or_default()))
    }

    fn crew(&self, name: &str) -> Result<Crew, String> {
        self.muster(&self.start(name), "")
    }
}

fn names(crew: &Crew) -> Vec<&str> {
    crew.members.iter().map(|it| &*it.name).collect()
}

#[test]
fn delivery_needs_only_an_agent_on_the_path() {
    let crew = Places::with(&["gemini", "codex"]).crew("Delivery").unwrap();
    assert_eq!(
        names(&crew),
        [
            "delivery-builder-1",
            "delivery-builder-2",
            "delivery-reviewer-1",
            "delivery-scout-1"
        ]
    );
    assert_eq!(crew.warnings, [""; 0]);
    for profile in crew.members.iter().map(|it| &it.profile) {
        assert_eq!(profile.agent, ["codex"]);
        assert!(profile.passes > 0 && profile.tokens.is_some() && profile.time.is_some());
    }
    assert_eq!(
        crew.members[3].profile.labels,
        crew.members[0].profile.claims
    );

    let bare = Places::with(&[]);
    bare.write("bin/claude", "It cannot be run.");
    assert_has(
        bare.crew("delivery").unwrap_err(),
        "none of claude, codex and gemini is on PATH",
    );
}

#[test]
fn security_takes_the_installed_scanner_and_a_gate_finds_it_again() {
    let it = Places::with(&["claude", "bandit", "ruff"]);
    let crew = it.crew("security").unwrap();
    let scanner = crew
        .members
        .iter()
        .find(|it| it.profile.role == Role::Scanner)
        .unwrap();
    assert_eq!(
        (&*scanner.name, &*scanner.profile.name),
        ("security-scanner-1", "ruff")
    );
    assert_eq!(it.catalog(false).scanner("ruff").unwrap(), scanner.profile);
    assert_eq!(scanner.profile.labels, crew.members[0].profile.claims);
    assert_has(&crew.warnings[0], "ruff, which reads only Python");
    assert!(it.catalog(false).scanner("builder").is_err());
    assert_has(
        Places::with(&["claude"]).crew("security").unwrap_err(),
        "neither bandit nor ruff",
    );
}

#[test]
fn all_that_is_shipped_is_listed_and_parses() {
    let catalog = Places::with(&[]).catalog(false);
    let dir = concat!(env!("CARGO_MANIFEST_DIR"), "/../../crews");
    let files = fs::read_dir(dir).unwrap().count() - 1
        + fs::read_dir(format!("{dir}/workers")).unwrap().count();
    assert_eq!(catalog.all().len(), files);
    for (source, _) in catalog.all() {
        assert!(!source.description().unwrap().is_empty());
    }
}

#[test]
fn the_agent_is_the_profiles_then_the_flags_then_the_configured() {
    let it = Places::with(&["claude"]);
    it.write(
        "user/workers/own.md",
        "---\npasses: 1\nagent: ~/own\nallow_read: ~/notes\n---",
    );
    let flagged = |crew| Start {
        agent: vec!["flag 'a b'".into()],
        allow_read: vec!["/data".into()],
        ..it.start(crew)
    };
    let agent = |start: Start| {
        it.muster(&start, "agent = 'set -x'")
            .unwrap()
            .members
            .remove(0)
            .profile
            .agent
    };
    assert_eq!(agent(it.start("builder")), ["set", "-x"]);
    assert_eq!(agent(flagged("builder")), ["flag", "a b"]);
    let own = it.muster(&flagged("own"), "").unwrap();
    assert_eq!(names(&own), ["own-1"]);
    assert_eq!(own.members[0].profile.agent, ["/home/me/own"]);
    assert_eq!(
        own.members[0].profile.grants.allow_read,
        ["/home/me/notes", "/data"].map(PathBuf::from)
    );
    assert_has(&own.warnings[0], "--agent does not apply");
    assert_has(
        it.muster(&it.start("own"), "max_workers = 0").unwrap_err(),
        "from 1 to 64",
    );
}

#[test]
fn a_repositorys_files_wait_for_trust_and_never_replace_the_users() {
    let it = Places::with(&["claude"]);
    it.write("repo/workers/builder.md", "---\npasses: 9\n---");
    it.write(
        "repo/workers/reviewer.md",
        "---\nrole: reviewer\npasses: 9\n---",
    );
    it.write(
        "user/workers/Reviewer.MD",
        "---\nrole: reviewer\npasses: 7\n---",
    );
    it.write("repo/crews/nightly.toml", "workers.builder = 1");
    let muster = |is_trusted| {
        it.catalog(is_trusted)
            .muster(&it.start("delivery"), &Table::default().settings())
            .unwrap()
    };
    let passes = |crew: &Crew| [0, 2].map(|at| crew.members[at].profile.passes);
    assert_eq!(passes(&muster(false)), [3, 7]);
    assert_has(
        &muster(false).warnings[0],
        "not in force until you trust them",
    );
    assert_eq!(
        (passes(&muster(true)), muster(true).warnings.len()),
        ([9, 7], 0)
    );
    assert_has(
        it.crew("nightly").unwrap_err(),
        "is not trusted; review it with `belayctl trust`",
    );

    let catalog = it.catalog(false);
    let mut reviewers = catalog.all();
    reviewers.retain(|(it, _)| it.name == "reviewer");
    assert_eq!(
        Vec::from_iter(reviewers.iter().map(|(it, standing)| (it.layer, *standing))),
        [
            (Layer::User, Standing::InForce),
            (Layer::Repository, Standing::Untrusted),
            (Layer::Builtin, Standing::Overridden)
        ]
    );
}

#[test]
fn any_change_to_a_repositorys_files_changes_their_digest() {
    let it = Places::with(&[]);
    let file = it.write("repo/workers/a.md", "one\n");
    let mut seen = vec![it.repository().digest()];
    it.write("repo/workers/a.md", "\u{feff}one\r\n");
    it.write("repo/workers/README.md", "Not a profile.");
    assert_eq!(it.repository().digest(), seen[0]);
    let changes: [&dyn Fn(); 4] = [
        &|| drop(it.write("repo/workers/a.md", "two\n")),
        &|| drop(it.write("repo/crews/a.toml", "")),
        &|| fs::rename(&file, file.with_file_name("b.md")).unwrap(),
        &|| fs::remove_file(file.with_file_name("b.md")).unwrap(),
    ];
    for change in changes {
        change();
        assert!(!seen.contains(&it.repository().digest()));
        seen.push(it.repository().digest());
    }
}

#[test]
fn a_wrong_file_stops_only_what_uses_it() {
    let it = Places::with(&["claude"]);
    it.write("user/workers/fixer.md", "---\npases: 1\n---");
    it.write("user/workers/my worker.md", "---\npasses: 1\n---");
    it.write("user/workers/twin.md", "---\npasses: 1\n---");
    it.write("user/workers/twin.markdown", "---\npasses: 1\n---");
    it.crew("delivery").unwrap();
    assert_has(
        it.crew("security").unwrap_err(),
        "fixer.md:2: unknown key `pases`",
    );
    assert_has(
        it.crew("my worker").unwrap_err(),
        "its name cannot be a worker's",
    );
    assert_has(it.crew("twin").unwrap_err(), "has the same name");
    assert_has(
        it.crew("../x").unwrap_err(),
        "no crew or profile \"../x\"; there are delivery, security, bandit",
    );
    let cases = [
        ("", "it has no workers"),
        ("[workers]\nbuilder = 0", "it has no workers"),
        ("[workers]\nbuilder = -1", "c.toml:2: in `workers.builder`"),
        (
            "[workers]\nbuilder = 40\nscout = 40",
            "more than 64 workers",
        ),
        ("[workers]\nbuilder = 1\nBuilder = 1", "listed twice"),
        (
            "[workers]\nbuilder = 1\nmax_workers = 1",
            "move it to the top",
        ),
        (
            "[workers]\nbiulder = 1",
            "c.toml: there is no profile \"biulder\"",
        ),
        ("[worker]\nbuilder = 1", "did you mean `workers`?"),
    ];
    for (text, said) in cases {
        it.write("user/crews/c.toml", text);
        assert_has(it.crew("c").unwrap_err(), said);
    }
}

#[test]
fn a_crew_has_a_cap_and_a_schedule_that_flags_narrow_or_replace() {
    let it = Places::with(&["claude"]);
    let text =
        "max_workers = 2\nschedule = '@daily'\n[workers]\nBuilder = 1\nsecurity-reviewer = 1";
    let start = it.start(it.write("Night.toml", text).to_str().unwrap());
    let schedule = |crew: &Crew| {
        crew.members[0]
            .profile
            .schedule
            .as_ref()
            .unwrap()
            .to_string()
    };
    let crew = it.muster(&start, "").unwrap();
    assert_eq!(
        (&*crew.name, crew.max_workers, &*schedule(&crew)),
        ("night", Some(2), "@daily")
    );
    assert_has(&crew.warnings[0], "no reviewer of this crew claims `build`");
    let flagged = Start {
        max_workers: Some(5),
        schedule: Some("@hourly".into()),
        ..start
    };
    let crew = it.muster(&flagged, "").unwrap();
    assert_eq!((crew.max_workers, &*schedule(&crew)), (Some(2), "@hourly"));

    let scanner = it.write("ruff.md", "---\nrole: scanner\nscanner: other\n---");
    assert_has(
        it.crew(scanner.to_str().unwrap()).unwrap_err(),
        "cannot be started from a path",
    );
    assert_has(it.crew("/no/such.md").unwrap_err(), "there is no such file");
}
