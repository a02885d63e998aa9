#!/usr/bin/env python3
"""Writes THIRD-PARTY-NOTICES.txt, which the jar carries, from Cargo.lock and the crates' sources.

Run `cargo fetch` first. With --check, fails if the file does not list the crates of Cargo.lock;
that needs no sources.
"""

import argparse
import os
import re
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOTICES = ROOT / "THIRD-PARTY-NOTICES.txt"
LEGAL_FILE = re.compile(r"(licen[sc]e|copying|copyright|notice)(?!.*\.(rs|py|sh|toml)$)", re.I)
NOT_COMPILED = {"tests", "benches", "examples", "docs", "programs"}
RULE = "=" * 80

HEADER = """\
Third-party notices for lance-merge

The native library is built from the Rust crates listed here. The list follows Cargo.lock, so it
also has crates that serve only tests, the build or other platforms. Where a crate offers a choice
that includes Apache-2.0, it is used under that licence, whose text is in the file LICENSE. Other
licence texts and all notices follow the list. The source of each crate is published with Cargo
under the name and version shown.
"""


def locked_crates() -> list[tuple[str, str]]:
    packages = tomllib.loads((ROOT / "Cargo.lock").read_text("utf-8"))["package"]
    return [(package["name"], package["version"]) for package in packages if "source" in package]


def source_folder(name: str, version: str) -> Path:
    cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    for folder in cargo_home.glob(f"registry/src/*/{name}-{version}"):
        return folder
    sys.exit(f"The source of {name} {version} is missing: run `cargo fetch`.")


def legal_texts(folder: Path, licence: str) -> list[str]:
    """The texts that LICENSE does not cover, including those of bundled C libraries."""
    apache = "AND" not in licence and "Apache-2.0" in re.split(r"\s+OR\s+|\s*/\s*", licence)
    texts = []
    for path in sorted(folder.rglob("*")):
        parents = path.relative_to(folder).parts[:-1]
        if not LEGAL_FILE.match(path.name) or not path.is_file() or NOT_COMPILED & set(parents):
            continue
        if apache and not parents and not path.name.lower().startswith("notice"):
            continue
        lines = path.read_text("utf-8", errors="replace").strip().splitlines()
        text = "\n".join(line.rstrip() for line in lines)
        # zstd offers BSD or GPL, and is used under BSD.
        if not text.startswith("GNU GENERAL PUBLIC LICENSE"):
            texts.append(text)
    return texts


def render() -> str:
    lines = [HEADER]
    users: dict[str, list[str]] = defaultdict(list)
    for name, version in locked_crates():
        folder = source_folder(name, version)
        package = tomllib.loads((folder / "Cargo.toml").read_text("utf-8"))["package"]
        licence = package.get("license", "see its text below")
        lines.append(f"crate {name} {version}: {licence}")
        for text in legal_texts(folder, licence):
            users[text].append(name)
    for text, names in users.items():
        lines += ["", RULE, "For " + ", ".join(sorted(set(names))), RULE, "", text]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if not parser.parse_args().check:
        NOTICES.write_text(render(), "utf-8", newline="\n")
    elif re.findall(r"^crate (\S+) (\S+): ", NOTICES.read_text("utf-8"), re.M) != locked_crates():
        sys.exit(f"{NOTICES.name} is out of date: run scripts/{Path(__file__).name}.")


if __name__ == "__main__":
    main()
