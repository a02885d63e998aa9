//! Paths with wildcards: `*`, `?` and `[a-z]` within a name, and `**` for any number of folders.

use glob::Pattern;

use super::partitions::unescaped;
use crate::base::{Result, error};

/// The names of a path, from the first that has a wildcard.
#[derive(Clone)]
pub(super) struct Glob(Vec<Pattern>);

/// How the names that lead to a file or a folder fit a [`Glob`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum GlobFit {
    Never,
    /// Something inside it may.
    Deeper,
    /// It does, or a folder above it.
    Whole,
}

impl Glob {
    /// The folder before the first wildcard of `uri`, and the rest, if it has one.
    pub(super) fn split(uri: &str) -> Result<Option<(&str, Self)>> {
        let Some(wildcard) = uri.find(['*', '?', '[']) else {
            return Ok(None);
        };
        let (folder, rest) = uri.split_at(uri[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        let is_uri = folder.contains(":/");
        let names = rest.split('/').filter(|name| !name.is_empty());
        let patterns = names.map(|name| match is_uri {
            true => Pattern::new(&unescaped(name).unwrap_or_else(|| name.to_string())),
            false => Pattern::new(name),
        });
        let patterns = patterns.collect::<Result<_, _>>().map_err(|cause| {
            error!(
                Source,
                "cannot read {uri}: nothing has that name, and as a pattern it is wrong: {}",
                cause.msg
            )
        })?;
        let folder = if folder.is_empty() { "." } else { folder };
        Ok(Some((folder, Self(patterns))))
    }

    pub(super) fn fit(&self, names: &[String]) -> GlobFit {
        let is_any = |at: usize| self.0.get(at).is_some_and(|own| own.as_str() == "**");
        // For each number of patterns, whether the names so far can have used up just those.
        let mut reached = vec![false; self.0.len() + 1];
        reached[0] = true;
        for name in names.iter().map(Some).chain([None]) {
            for at in (0..self.0.len()).filter(|at| is_any(*at)) {
                reached[at + 1] |= reached[at];
            }
            if reached[self.0.len()] {
                return GlobFit::Whole;
            }
            let Some(name) = name else { break };
            for (at, pattern) in self.0.iter().enumerate().rev() {
                let fits = pattern.as_str() == name || pattern.matches(name);
                reached[at + 1] |= reached[at] && fits;
                reached[at] &= is_any(at);
            }
        }
        match reached.contains(&true) {
            true => GlobFit::Deeper,
            false => GlobFit::Never,
        }
    }
}
