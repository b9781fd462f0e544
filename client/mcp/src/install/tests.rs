use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const JSON: &str = r#"// SECRET in a comment
{
  "mcpServers": {
    "files": {
      "command": "npx", // first
      "args": [
        "-y", /* second */
        "server", "--key=SECRET",
      ],
      "env": { "TOKEN": "SECRET" }
    },
    "bare one": { "command": "caf\u00e9" },
    "empty": { "args": [ ], "command": "srv" },
    "zed": { "command": { "path": "srv", "args": ["a"] } },
    "web": {
      "type": "http",
      "url": "https://a.example/SECRET?k=SECRET",
      "headers": { "Authorization": "Bearer SECRET" }
    },
    "oauth": { "url": "https://b.example/mcp" }
  },
  "projects": { "/p": { "mcpServers": { "local": { "command": "srv" } } } }
}
"#;

const TOML: &str = r#"model = "m" # SECRET

[mcp_servers]
inline = { command = 'srv' }
dotted.command = "srv" # why

[mcp_servers.files]
command = "npx"
args = ["server", 'SECRET']
env_vars = ["HOME_TOKEN"]

[mcp_servers.files.env]
TOKEN = "SECRET"

[mcp_servers.web]
url = "https://a.example/mcp"
bearer_token_env_var = "WEB_TOKEN"

[mcp_servers.web.http_headers]
X-Key = "SECRET"
"#;

fn request() -> Request {
    Request {
        serve: true,
        program: "/bin/belayctl".into(),
        ..Request::default()
    }
}

fn plan(name: &str, text: Option<&str>, request: &Request) -> Plan {
    Plan::of(text, &Target::new(name.into(), None), request).unwrap()
}

fn installed(name: &str, text: &str) -> String {
    plan(name, Some(text), &request()).after.unwrap()
}

fn reversed(name: &str, text: &str) -> Plan {
    let reverse = Request {
        is_reverse: true,
        ..Request::default()
    };
    plan(name, Some(text), &reverse)
}

fn words(name: &str, text: &str, keys: &[&str]) -> String {
    let document = Document::parse(text, Syntax::of(name.as_ref())).unwrap();
    let items = document.root.at(keys).unwrap().items().iter();
    items
        .map(|it| it.text().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn each_server_keeps_its_name_variables_and_arguments() {
    let (json, toml) = (installed("a.json", JSON), installed("a.toml", TOML));
    let in_json = |server| words("a.json", &json, &["mcpServers", server, "args"]);
    let in_toml = |server| words("a.toml", &toml, &["mcp_servers", server, "args"]);
    assert_eq!(
        in_json("files"),
        "mcp --was=command,args --name=files --env TOKEN -- npx -y server --key=SECRET"
    );
    assert_eq!(
        in_json("bare one"),
        "mcp --was=command --name=bare_one -- café"
    );
    assert!(in_json("web").contains("--header-env Authorization --url https://a.example/"));
    assert_eq!(in_json("belay"), "mcp serve --was=nothing");
    assert!(json.contains(r#""oauth": { "url": "https://b.example/mcp" }"#));
    assert_eq!(in_toml("dotted"), "mcp --was=command --name=dotted -- srv");
    assert!(in_toml("files").contains("--env TOKEN --env HOME_TOKEN -- npx"));
    assert!(
        in_toml("web").contains("--header-env X-Key --header Authorization: Bearer ${WEB_TOKEN}")
    );
}

#[test]
fn it_is_idempotent_and_reverses_to_the_byte_however_the_file_was_saved() {
    let empties = [
        "",
        "\n",
        "// none\n",
        "{}",
        "{\n}\n",
        r#"{"a":1,}"#,
        r#"{"servers":{ }}"#,
    ];
    let json = empties.into_iter().chain([JSON]).map(|it| ("a.json", it));
    let toml = ["", "\n", "a = 1\n\n", "mcp_servers = {}\n", TOML].map(|it| ("a.toml", it));
    for (name, text) in json.chain(toml) {
        let crlf = text.replace('\n', "\r\n");
        for text in [text, text.trim_end(), &crlf, &format!("\u{feff}{crlf}")] {
            let once = installed(name, text);
            assert_eq!(installed(name, &once), once);
            assert!(!text.contains('\r') || !once.replace("\r\n", "").contains('\n'));
            assert_eq!(reversed(name, &once).after.unwrap(), text, "{once}");
        }
    }
}

#[test]
fn no_difference_or_error_shows_a_secret() {
    for (name, text) in [("a.json", JSON), ("a.toml", TOML)] {
        for plan in [
            plan(name, Some(text), &request()),
            reversed(name, &installed(name, text)),
        ] {
            let shown = format!("{:?}", plan.differences);
            assert!(
                shown.contains("npx") && !shown.contains("SECRET"),
                "{shown}"
            );
        }
        let error = Document::parse("\n\nSECRET SECRET", Syntax::of(name.as_ref())).err();
        assert!(error.is_some_and(|it| it.starts_with("line 3 ") && !it.contains("SECRET")));
    }
}

#[test]
fn a_server_in_a_container_is_left_working() {
    for command in ["docker", "/usr/bin/podman"] {
        let entry = json!({"command": command, "args": ["run", "-i", "image"]});
        let text = json!({"mcpServers": {"boxed": entry}}).to_string();
        let plan = plan("a.json", Some(&text), &Request::default());
        assert!(plan.remarks[0].text.contains("container"));
        assert_eq!(plan.after, Some(text));
    }
}

#[test]
fn later_edits_survive_the_reversal() {
    let edit = |text: &str| {
        text.replace("\"server\"", "\"server@2\"")
            .replace("b.example", "c.example")
    };
    let after = reversed("a.json", &edit(&installed("a.json", JSON))).after;
    assert_eq!(after.unwrap(), edit(JSON));
    let added =
        "\n[mcp_servers.belay.tools.shell]\napproval_mode = \"approve\"\n\n[later]\na = 1\n";
    let after = reversed("a.toml", &(installed("a.toml", TOML) + added)).after;
    assert_eq!(after.unwrap(), format!("{TOML}\n[later]\na = 1\n"));
}

#[test]
fn a_file_that_install_made_goes_again() {
    for name in ["a.json", "a.toml"] {
        let made = plan(name, None, &request()).after.unwrap();
        assert_eq!(reversed(name, &made).after, None);
    }
}

#[test]
fn installing_again_takes_new_flags_and_variables() {
    let once = installed("a.json", JSON).replace("{ \"TOKEN\"", "{ \"NEW\": \"\", \"TOKEN\"");
    let files = |text: &str| words("a.json", text, &["mcpServers", "files", "args"]);
    assert!(files(&installed("a.json", &once)).contains("--env TOKEN --env NEW --"));
    let again = Request {
        servers: vec!["files".into()],
        flags: vec!["--log-net".into()],
        renew: true,
        serve: false,
        ..request()
    };
    let plan = plan("a.json", Some(&once), &again);
    assert_eq!(plan.differences.len(), 1);
    assert!(files(&plan.after.unwrap()).contains("--log-net -- npx -y"));
}

proptest! {
    /// Claude Code writes its file anew from what it parsed.
    #[test]
    fn it_reverses_after_a_client_has_rewritten_the_file(
        servers in prop::collection::btree_map("[a-z \"é]{1,4}", prop::option::of(prop::collection::vec("--|--url|.{0,4}", 0..3)), 0..4),
    ) {
        let mut original = json!({"mcpServers": {}});
        for (name, args) in servers {
            original["mcpServers"][&name] = json!({"command": "srv"});
            args.inspect(|args| original["mcpServers"][&name]["args"] = json!(args));
        }
        let mut saved: Value = serde_json::from_str(&installed("a.json", &original.to_string())).unwrap();
        saved.sort_all_objects();
        let after = reversed("a.json", &format!("{saved:#}")).after.unwrap();
        prop_assert_eq!(serde_json::from_str::<Value>(&after).unwrap(), original);
    }
}
