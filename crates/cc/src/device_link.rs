//! The device link: relocatable code becomes one fatbin, in an object that registers it for all of its modules.

use std::fs;
use std::path::{Path, PathBuf};

use warpsmith_base::parallel_map;
use warpsmith_ptx::{Arch, Variant};

use crate::device_code::Unit;
use crate::options::Language;
use crate::relocatable::{Found, REGISTRAR};
use crate::session::Build;
use crate::targets::Target;
use crate::{Result, cannot, failure};

/// Needs `FATBIN` and `EACH_MODULE`.
const REGISTRATION: &str = include_str!("include/registration.c");

type Modules = Vec<(String, Vec<Unit>)>;

impl Build<'_> {
    /// The code in `files`, and in the archives that `-l` names, which no device link has seen to.
    pub fn unlinked_modules(&self, files: &[PathBuf]) -> Result<Modules> {
        let archives = self.options.libraries.iter().filter_map(|name| self.find_archive(name));
        let mut found = Found::default();
        for path in files.iter().cloned().chain(archives).filter(|path| !self.options.is_dry_run || path.exists()) {
            let damaged = || failure(format!("the device code in {} is damaged", path.display()));
            found.add_file(&fs::read(&path).map_err(cannot("read", &path))?).ok_or_else(damaged)?;
        }
        Ok(found.modules.into_iter().filter(|(name, _)| !found.linked.contains(name)).collect())
    }

    /// `None` also where the linker would take a shared library.
    fn find_archive(&self, name: &str) -> Option<PathBuf> {
        let files = match name.strip_prefix(':') {
            Some(file) => vec![file.to_owned()],
            None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
        };
        let inherited = warpsmith_compiler::toolkit::paths_in("LIBRARY_PATH");
        let folders = self.options.library_folders.iter().chain(&inherited);
        let found = folders.flat_map(|folder| files.iter().map(|file| folder.join(file))).find(|path| path.is_file());
        found.filter(|path| path.extension().is_some_and(|extension| extension == "a"))
    }

    /// Gives an object, which is empty if there are no modules.
    pub fn device_link(&self, modules: &Modules) -> Result<PathBuf> {
        let mut text = String::new();
        if !modules.is_empty() {
            let fatbin = self.linked_fatbin(modules)?;
            let bytes: String = fatbin.iter().map(|byte| format!("\\{byte:o}")).collect();
            let each: String = modules.iter().map(|(name, _)| format!(" DO({REGISTRAR}{name})")).collect();
            text = format!("#define FATBIN \"{bytes}\"\n#define EACH_MODULE(DO){each}\n{REGISTRATION}");
        }
        let object = self.scratch("o");
        let mut command = self.host_compiler(Language::C);
        self.run(command.args(["-x", "c", "-fPIC", "-c"]).arg(self.scratch_with("c", text)?).arg("-o").arg(&object))?;
        Ok(object)
    }

    fn linked_fatbin(&self, modules: &Modules) -> Result<Vec<u8>> {
        let mut targets = self.asked_targets.clone();
        if targets.is_empty() {
            // The oldest GPU that all the code serves.
            let oldest = modules.iter().filter_map(|(_, units)| units.iter().map(|it| it.arch).min_by_key(rank));
            targets.extend(oldest.max_by_key(rank).map(|arch| Target { arch, cubins: Vec::new() }));
        }
        let images = parallel_map(self.threads(), targets, |target| {
            let units = modules.iter().map(|(_, units)| nearest(units, target.arch)).collect::<Result<Vec<_>>>()?;
            self.images(Path::new("a_dlink"), self.ptx(&units, target.arch, true)?, &target, false)
        });
        let images: Vec<_> = images.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(warpsmith_fatbin::write(&images))
    }
}

fn rank(arch: &Arch) -> (u8, Variant) {
    (arch.sm(), arch.variant())
}

/// The newest of a module's units that can be compiled for `arch`.
fn nearest(units: &[Unit], arch: Arch) -> Result<&Unit> {
    let fits = |own: Arch| rank(&own) <= rank(&arch) && (own.variant() == Variant::Base || own.sm() == arch.sm());
    units.iter().filter(|unit| fits(unit.arch)).max_by_key(|unit| rank(&unit.arch)).ok_or_else(|| {
        failure(format!("{} was compiled for {}, so it cannot be linked for {arch}", units[0].source, units[0].arch))
    })
}
