//! `warpsmith completions`: prints a shell's completion script.

use clap::CommandFactory;
use clap_complete::Shell;
use warpsmith::Result;

use super::{Cli, files};

const AFTER_HELP: &str = "\
Examples:
  warpsmith completions bash > ~/.local/share/bash-completion/completions/warpsmith
  warpsmith completions zsh > ~/.zfunc/_warpsmith
  warpsmith completions fish > ~/.config/fish/completions/warpsmith.fish";

/// Print a script with which a shell completes commands and options
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Completions {
    /// The shell that will read it
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "warpsmith", &mut script);
        files::write(None, &script)
    }
}
