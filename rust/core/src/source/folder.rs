//! Chooses the files of a folder that a source reads.
//!
//! A merge may delete the rows that its source lacks. So a file that may hold rows is read, or named
//! in an error. Only what a convention sets apart is left out, and the log names that too.

use std::collections::HashSet;
use std::iter::successors;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;

use super::file_kind::{Content, DataFormat, content, extension, named_format};
use super::format::blocking;
use super::glob::{Glob, GlobFit};
use super::listing::{Listed, Listing, list};
use super::table_folders;
use crate::base::{Result, bail};
use crate::storage::{StoredTable, local_path};

/// The file at `uri`, or in name order the data files under it. If nothing is there, those that fit it as a glob.
pub(super) async fn data_files(
    table: &StoredTable,
    uri: &str,
    format: DataFormat,
) -> Result<Vec<Listed>> {
    let (store, mut root) = table.source_store(uri).await?;
    let (lance, mut files) = match list(&store, &root, uri, None).await {
        Ok(Listing::File(file)) => return Ok(vec![file]),
        Ok(Listing::Folder(files)) => table_folders::split_off_lance(files),
        Err(failure) => {
            let is_there = store.is_local()
                && tokio::fs::try_exists(local_path(&root))
                    .await
                    .unwrap_or(true);
            let glob = if is_there { None } else { Glob::split(uri)? };
            let (folder, glob) = glob.ok_or(failure)?;
            root = table.source_store(folder).await?.1;
            let files = match list(&store, &root, folder, Some(&glob)).await? {
                Listing::File(_) => Vec::new(),
                Listing::Folder(files) => table_folders::split_off_lance(files).1,
            };
            let fits = |file: &Listed| glob.fit(&file.steps) == GlobFit::Whole;
            let files = table_folders::keep_wanted(files, fits)?;
            if files.is_empty() {
                bail!(
                    Source,
                    "cannot read {uri}: no file has that name or fits that pattern"
                );
            }
            (Vec::new(), files)
        }
    };
    table_folders::refuse_inside(&files)?;
    table_folders::refuse_above(&store, &root, uri).await?;
    // In a bucket an empty object may mark a folder.
    let folders: HashSet<_> = files
        .iter()
        .flat_map(|file| successors(file.path.parent(), Path::parent))
        .collect();
    files.retain(|file| !is_bookkeeping(file) && (file.size > 0 || !folders.contains(&file.path)));
    let (hidden, visible) = files.into_iter().partition(Listed::is_hidden);

    let (data, others) = choose(visible, format).await?;
    match (data.is_empty(), others.first()) {
        (true, _) if !lance.is_empty() => bail!(
            Source,
            "cannot read {uri}: it has no {format} files, but a Lance table; read that with Source.lance"
        ),
        (true, None) => bail!(
            Source,
            "cannot read {uri}: it is a folder without {format} files, apart from names that start with '_' or '.'"
        ),
        (true, Some(first)) => bail!(
            Source,
            "cannot read {}: it is not {format}, nor is any other file in {uri}",
            first.name
        ),
        (false, _) => {}
    }
    for (files, reason) in [
        (lance, "belong to Lance tables"),
        (others, "show no sign of data"),
    ] {
        if let Some(first) = files.first() {
            log::info!(
                "reading {uri} without the files that {reason}: {} in all, the first {}",
                files.len(),
                first.name
            );
        }
    }
    warn_of_hidden_data(hidden, format).await;
    Ok(data)
}

/// Checksums, Hadoop's markers of folders, and Parquet's summaries, which have no rows.
fn is_bookkeeping(file: &Listed) -> bool {
    let name = file.file_name();
    matches!(name, "_metadata" | "_common_metadata")
        || (name.starts_with('.') && name.ends_with(".crc"))
        || (file.size == 0 && name.ends_with("_$folder$"))
}

/// Divides files into those to read and those that hold no data. Data in another format is refused.
async fn choose(files: Vec<Listed>, format: DataFormat) -> Result<(Vec<Listed>, Vec<Listed>)> {
    let examined = stream::iter(files).map(move |file| async move {
        let found = match named_format(file.file_name()) {
            Some(named) if named == format => Content::Data(format),
            _ => examine(&file).await?,
        };
        Result::<_>::Ok((file, found))
    });
    let examined: Vec<_> = examined.buffered(16).boxed().try_collect().await?;
    let own = examined
        .iter()
        .filter(|(_, content)| *content == Content::Data(format));
    let extensions: HashSet<_> = own.map(|(file, _)| extension(file.file_name())).collect();
    let (mut data, mut others) = (Vec::new(), Vec::new());
    for (file, content) in examined {
        match presumed_format(file.file_name(), content, format, &extensions) {
            Some(found) if found == format => data.push(file),
            Some(found) => bail!(
                Source,
                "cannot read {}: it seems to hold data, but as {found} and not as {format}; \
                 move it away, or list the files to read",
                file.name
            ),
            None => others.push(file),
        }
    }
    Ok((data, others))
}

async fn examine(file: &Listed) -> Result<Content> {
    if file.size == 0 {
        return Ok(Content::Text);
    }
    let opened = file.open().await?;
    blocking(&file.name, move || content(&opened)).await
}

/// The format of a file that may hold rows. A damaged one has to be told by its name, which may be
/// like those of the folder's data files, with one of their `extensions`.
fn presumed_format(
    name: &str,
    content: Content,
    format: DataFormat,
    extensions: &HashSet<Option<String>>,
) -> Option<DataFormat> {
    let extension = extension(name);
    let like_the_others = extensions.contains(&extension)
        && (extension.is_some() || name.contains(|letter: char| letter.is_ascii_digit()));
    match content {
        Content::Data(found) => Some(found),
        _ if named_format(name).is_some() => named_format(name),
        Content::Binary if extension.is_none() => Some(format),
        _ => like_the_others.then_some(format),
    }
}

/// Hidden files are mostly a job's unfinished output, so one that cannot be read is no error.
async fn warn_of_hidden_data(files: Vec<Listed>, format: DataFormat) {
    let examined = stream::iter(files).map(move |file| async move {
        let found = examine(&file).await;
        (found.ok() == Some(Content::Data(format))).then_some(file.name)
    });
    let names: Vec<_> = examined.buffered(16).boxed().collect().await;
    let mut names = names.into_iter().flatten();
    if let Some(first) = names.next() {
        log::warn!(
            "{first} holds {format} data, but is not read, since a name in its path starts with '_' or '.'; \
             such files in all: {}",
            1 + names.count()
        );
    }
}
