//! Whatever a user writes is refused, or comes back as the same value in the same place.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::case::{Case, WORKER};

const PIECES: [&str; 48] = [
    "a",
    "b1",
    "\"",
    "'",
    "\\",
    "\n",
    "\r",
    "\t",
    " ",
    "$(id)",
    "`id`",
    "${HOME}",
    ";",
    "&",
    "|",
    ": ",
    ":",
    " #",
    "- ",
    "---",
    "...",
    "\nruncmd: [x]",
    "{{ x }}",
    "[",
    "]",
    ",",
    "=",
    "*a",
    "!!",
    "%",
    "<<",
    "~",
    "no",
    "null",
    "0644",
    "1e3",
    "1_0",
    "12:30",
    "2027-01-02",
    "\0",
    "\u{7f}",
    "\u{85}",
    "\u{2028}",
    "\u{feff}",
    "é",
    "😀",
    "/",
    "?",
];

pub(crate) fn text(rng: &mut Rng) -> String {
    (0..rng.usize(0..5)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

pub(crate) fn value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => rng.choice([json!(7), json!(-1.5), json!(true), Value::Null]).unwrap(),
        1 | 2 => text(rng).into(),
        3 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..4))
            .map(|_| (text(rng), value(rng, depth - 1)))
            .collect::<Map<_, _>>()
            .into(),
    }
}

/// JSON, with what YAML does not allow in it escaped.
pub(crate) fn as_yaml(value: &Value) -> String {
    let escape = |c: char| {
        if ('\u{7f}'..='\u{ffff}').contains(&c) {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.into()
        }
    };
    value.to_string().chars().map(escape).collect()
}

#[test]
fn any_value_in_the_users_yaml_comes_back_and_changes_nothing_else() {
    for seed in 0..300 {
        let value = value(&mut Rng::with_seed(seed), 3);
        let entry = format!("theirs: {}\n", as_yaml(&value));
        let check = |plain: Value, mut with_entry: Value| {
            assert_eq!(
                with_entry.as_object_mut().unwrap().remove("theirs"),
                Some(value.clone()),
                "{seed}"
            );
            assert_eq!(with_entry, plain, "{seed}");
        };
        for case in ["kubeadm", "k3s"].map(Case::new) {
            check(case.config(), case.clone().with("extraConfig", &*entry).config());
            let merged = case.clone().with_user_data(&format!("#cloud-config\n{entry}"));
            check(case.documents().remove(0), merged.documents().remove(0));
        }
        let talos = Case::new("talos");
        check(
            talos.documents().remove(0),
            talos.with_user_data(&format!("{WORKER}{entry}")).documents().remove(0),
        );
    }
}

#[test]
fn no_field_becomes_a_command_a_flag_or_another_key() {
    type Set = fn(Case, String) -> Case;
    let fields: [(&str, Set); 7] = [
        ("server", |case, text| case.with("server", format!("https://a/{text}"))),
        ("host", |case, text| case.with("server", format!("https://{text}"))),
        ("version", |case, text| case.with("version", format!("v1.34.1+k3s{text}"))),
        ("token", |case, text| Case { shared_token: Some(text), ..case }),
        ("name", |case, name| Case { name, ..case }),
        ("reserved", |case, text| case.with_kubelet(json!({"kubeReserved": {"cpu": text}}))),
        ("taint", |mut case, text| {
            case.taints[0].value = text.into();
            case
        }),
    ];
    for (field, set) in fields {
        let mut accepted = 0;
        for (seed, distribution) in (0..450).zip(["kubeadm", "k3s", "talos"].into_iter().cycle()) {
            // A mark at both ends tells where it went, and keeps it from being trimmed.
            let marked = format!("q{}q", text(&mut Rng::with_seed(seed)));
            if field == "host" && marked.contains(['/', '?', '#']) {
                continue;
            }
            let [plain, hostile] =
                ["qq", &marked].map(|it| set(Case::new(distribution), it.into()));
            if hostile.render().is_err() {
                continue;
            }
            accepted += 1;
            let is_split_again = ["host", "reserved", "taint"].contains(&field)
                || (field, distribution) == ("version", "k3s");
            assert!(
                !is_split_again
                    || !marked.contains([' ', '\n', ',', '"', '\'', '$', '`', ';', '=']),
                "{field}: {marked:?}"
            );
            assert_eq!(whole(&hostile), replaced(whole(&plain), &marked), "{field}, seed {seed}");
        }
        assert!(accepted >= 20, "{field}: {accepted}");
    }
}

/// Every document, with the distribution's file read too.
fn whole(case: &Case) -> Value {
    let mut documents = case.documents();
    if let Some(files) = documents[0].get_mut("write_files") {
        files[0]["content"] = case.config();
    }
    documents.into()
}

fn replaced(value: Value, marked: &str) -> Value {
    match value {
        Value::String(text) => text.replace("qq", marked).into(),
        Value::Array(items) => items.into_iter().map(|it| replaced(it, marked)).collect(),
        Value::Object(all) => {
            Value::Object(all.into_iter().map(|(key, it)| (key, replaced(it, marked))).collect())
        }
        other => other,
    }
}
