//! The folder that `--tests` writes. It is laid out as the originals are.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Write,
    path::{MAIN_SEPARATOR, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

/// Each file's content, by the absolute path of the file that it stands for.
#[derive(Default)]
pub struct Folder(BTreeMap<PathBuf, Vec<u8>>);

impl Folder {
    /// Returns the file's path, which has a number if `path` is taken by other content.
    pub fn add(&mut self, path: &Path, content: impl Into<Vec<u8>>) -> PathBuf {
        let content = content.into();
        let mut free = path.to_owned();
        let mut number = 1;
        while self.0.get(&free).is_some_and(|other| *other != content) {
            number += 1;
            let mut name = path.file_stem().unwrap_or_default().to_owned();
            name.push(format!("-{number}"));
            free = path
                .with_file_name(name)
                .with_added_extension(path.extension().unwrap_or_default());
        }
        self.0.insert(free.clone(), content);
        free
    }

    pub fn copy(&mut self, file: &Path) -> Result<PathBuf> {
        let content = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok(self.add(&absolute(file)?, content))
    }

    /// Writes nothing if one of the files exists.
    pub fn write(&self, output: &Path) -> Result<()> {
        let first = self.0.keys().next().and_then(|it| it.parent());
        let mut ancestors = first.into_iter().flat_map(Path::ancestors);
        let base = ancestors.find(|base| self.0.keys().all(|it| it.starts_with(base)));
        let base = base.context("the files have no folder in common")?;
        let paths = self.0.keys().map(|it| Ok(output.join(it.strip_prefix(base)?)));
        let paths = paths.collect::<Result<Vec<_>>>()?;
        for path in &paths {
            ensure!(
                path.symlink_metadata().is_err(),
                "{} exists, so nothing is written; name another folder with --output",
                path.display()
            );
        }
        for (path, content) in paths.iter().zip(self.0.values()) {
            (path.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| File::create_new(path)?.write_all(content))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

/// A file that is a link keeps its own name and place.
pub fn absolute(file: &Path) -> Result<PathBuf> {
    let folder = folder_of(file).canonicalize();
    let folder = folder.with_context(|| format!("cannot read {}", file.display()))?;
    Ok(folder.join(file.file_name().unwrap_or_default()))
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// How the test at `test` names `file`. Both are paths of a [`Folder`].
pub fn reference(test: &Path, file: &Path) -> String {
    let relative = pathdiff::diff_paths(file, folder_of(test)).unwrap_or_else(|| file.into());
    relative.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}
