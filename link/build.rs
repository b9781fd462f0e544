//! Links the programs so that they start quickly and keep little in memory. See docs/performance.md.

use std::{env, error::Error, fs, path::PathBuf, process::Command};

/// Each is left out where a program that is linked with it does not run.
const OPTIONAL: [&str; 2] = [
    // One shared library fewer to load.
    "-Wl,--whole-archive,-lgcc_eh,--no-whole-archive",
    // Relocations take a fiftieth of the room.
    "-Wl,-z,pack-relative-relocs",
];

const HOT: [(&str, &str); 2] = [
    ("belayctl", include_str!("belayctl.hot")),
    ("belayd", include_str!("belayd.hot")),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=link/build.rs");
    let is = |name, value: &str| env::var(name).is_ok_and(|it| it == value);
    let is_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|it| it.contains("crt-static"));
    if !is("CARGO_CFG_TARGET_OS", "linux") || is_static {
        return Ok(());
    }
    // belayctl starts once for each step, and relocating it would take a tenth of the step.
    println!("cargo::rustc-link-arg-bin=belayctl=-no-pie");
    // The trials have to run.
    if !is("HOST", &env::var("TARGET")?) {
        return Ok(());
    }
    for argument in OPTIONAL.into_iter().filter(|it| trial(it).is_some()) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    println!("cargo::rerun-if-env-changed=BELAY_ORDER_FUNCTIONS");
    // Ordering adds seconds to a link.
    if !is("PROFILE", "release") && !is("BELAY_ORDER_FUNCTIONS", "1") {
        return Ok(());
    }
    for (program, patterns) in HOT {
        let script = PathBuf::from(env::var("OUT_DIR")?).join(format!("{program}.ld"));
        fs::write(&script, gathering(patterns))?;
        let argument = format!("-T{}", script.display());
        if trial(&argument).is_some_and(|it| is_by_lld(&it)) {
            println!("cargo::rustc-link-arg-bin={program}={argument}");
        }
    }
    Ok(())
}

/// A linker script that puts the functions of each paragraph of patterns side by side.
fn gathering(patterns: &str) -> String {
    let mut script = "SECTIONS { .text.hot : { *(\n".to_owned();
    for line in patterns.lines() {
        script += &match line {
            "" => ") *(\n".to_owned(),
            name => format!(".text.{name} .text.unlikely.{name}\n"),
        };
    }
    script + ") } } INSERT BEFORE .text;\n"
}

/// Only lld is known to match thousands of patterns quickly.
fn is_by_lld(program: &[u8]) -> bool {
    const MARK: &[u8] = b"Linker: LLD";
    program.windows(MARK.len()).any(|it| it == MARK)
}

/// A small program, linked as the real ones will be and with `argument`, if it then runs and unwinds.
fn trial(argument: &str) -> Option<Vec<u8>> {
    const SOURCE: &str = "fn main() { std::panic::catch_unwind(|| panic!()).unwrap_err(); }";
    let program = PathBuf::from(env::var_os("OUT_DIR")?).join("trial");
    let source = program.with_extension("rs");
    fs::write(&source, SOURCE).ok()?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    (rustc.arg(source).arg("-o").arg(&program))
        .args(env::var("RUSTC_LINKER").map(|it| format!("-Clinker={it}")))
        .args(flags.split_terminator('\x1f'))
        .arg(format!("-Clink-arg={argument}"));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|it| it.status.success());
    (succeeds(&mut rustc) && succeeds(&mut Command::new(&program))).then_some(())?;
    fs::read(program).ok()
}
