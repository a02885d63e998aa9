//! The rules of the source tree, which `docs/architecture.md` explains.

use std::collections::BTreeMap;
use std::path::Path;

/// Each may import only those before it.
const LAYERS: [&str; 13] = [
    "base", "storage", "align", "expr", "source", "reader", "plan", "matching", "decide", "write",
    "commit", "run", "api",
];

/// A file of the product, without its comments and its tests.
struct SourceFile {
    path: String,
    code: String,
}

impl SourceFile {
    fn new(path: &str, text: &str) -> Self {
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = product
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        Self {
            path: path.to_string(),
            code: lines.collect::<Vec<_>>().join("\n"),
        }
    }

    fn layer(&self) -> &str {
        self.path.split('/').next().unwrap()
    }

    /// The paths that leave this file's layer for any but an earlier one.
    fn backward_imports(&self) -> Vec<String> {
        let rank = |layer: &str| LAYERS.iter().position(|known| *known == layer);
        let own = rank(self.layer()).unwrap_or_else(|| panic!("{} is in no layer", self.path));
        let names = self.code.split("crate::").skip(1).map(first_word);
        let mut found: Vec<_> = names
            .filter(|name| rank(name).is_none_or(|rank| rank > own))
            .map(|name| format!("crate::{name}"))
            .collect();
        let depth = self
            .path
            .split('/')
            .filter(|part| *part != "mod.rs")
            .count();
        found.extend(Some("super::".repeat(depth)).filter(|root| self.code.contains(root)));
        found
    }

    fn names_lance(&self) -> bool {
        let roots = self
            .code
            .match_indices("lance")
            .filter(|(at, _)| !self.code[..*at].ends_with(is_in_word));
        roots.into_iter().any(|(at, _)| {
            let word = first_word(&self.code[at..]);
            (word == "lance" || word.starts_with("lance_"))
                && self.code[at + word.len()..].starts_with("::")
        })
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn first_word(text: &str) -> &str {
    text.split(|letter| !is_in_word(letter)).next().unwrap()
}

fn product_files() -> Vec<SourceFile> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut open, mut files) = (vec![root.clone()], Vec::new());
    while let Some(path) = open.pop() {
        let name = path
            .strip_prefix(&root)
            .unwrap()
            .to_str()
            .unwrap()
            .replace('\\', "/");
        if path.is_dir() && name != "tests" {
            open.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if name.ends_with(".rs") && name != "lib.rs" && !name.ends_with("/tests.rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            files.push(SourceFile::new(&name, &text.replace('\r', "")));
        }
    }
    files
}

#[test]
fn imports_go_one_way() {
    for file in product_files() {
        assert_eq!(file.backward_imports(), [""; 0], "in {}", file.path);
    }
}

#[test]
fn an_import_that_goes_back_is_noticed() {
    let imports = |path, code| SourceFile::new(path, code).backward_imports();
    assert_eq!(
        imports("plan/bind.rs", "use crate::base::Error;\nuse super::Plan;"),
        [""; 0]
    );
    assert_eq!(
        imports("plan/bind.rs", "use crate::run::Phase;"),
        ["crate::run"]
    );
    assert_eq!(
        imports("plan/bind.rs", "fn f(_: crate::Table) {}"),
        ["crate::Table"]
    );
    assert_eq!(
        imports("plan/bind.rs", "use crate::{base, run};"),
        ["crate::"]
    );
    assert_eq!(imports("plan/mod.rs", "use super::run;"), ["super::"]);
}

#[test]
fn only_storage_knows_lance_and_is_at_most_a_quarter_of_the_files() {
    let files = product_files();
    let (storage, others): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| file.layer() == "storage");
    for file in others {
        assert!(!file.names_lance(), "{} names a crate of Lance", file.path);
    }
    assert!(storage.iter().any(|file| file.names_lance()));
    assert!(
        storage.len() * 4 <= files.len(),
        "{} of {}",
        storage.len(),
        files.len()
    );
}

#[test]
fn no_type_name_has_two_meanings() {
    let mut declared = BTreeMap::<String, Vec<String>>::new();
    for file in product_files() {
        for line in file.code.lines().filter(|line| !line.starts_with(' ')) {
            let mut words = line
                .split(' ')
                .skip_while(|word| !["struct", "enum", "trait", "type"].contains(word));
            if let Some(name) = words.nth(1) {
                declared
                    .entry(first_word(name).to_string())
                    .or_default()
                    .push(file.path.clone());
            }
        }
    }
    assert!(declared.contains_key("PreparedChange"));
    declared.retain(|_, paths| paths.len() > 1);
    assert_eq!(declared, BTreeMap::new());
}
