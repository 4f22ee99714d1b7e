//! The parts of Karpenter's command line that existing Helm values may use, and we have no use for.

use std::ffi::OsString;

use clap::{Arg, Command};

/// Each with whether it is a switch, which needs no value.
const WITHOUT_EFFECT: [(&str, bool); 10] = [
    ("kube-client-qps", false),
    ("kube-client-burst", false),
    ("log-output-paths", false),
    ("log-error-output-paths", false),
    ("memory-limit", false),
    ("cpu-requests", false),
    ("karpenter-service", false),
    ("ignore-dra-requests", true),
    ("disable-controller-warmup", true),
    ("enable-profiling", true),
];

/// `command` with the flags that have no effect. As in Go, the last of a repeated flag wins, and a
/// blank variable is an unset one.
pub(crate) fn accept(command: Command) -> Command {
    let flags = WITHOUT_EFFECT.map(|(name, is_switch)| {
        let flag = Arg::new(name).long(name).hide(true).allow_negative_numbers(true);
        if is_switch { flag.num_args(0..=1) } else { flag }
    });
    unset_blank_variables(command.args(flags).args_override_self(true))
}

pub(crate) fn unset_blank_variables(command: Command) -> Command {
    let unless_blank = |flag: Arg| {
        let value = flag.get_env().and_then(|name| std::env::var(name).ok());
        if value.is_some_and(|value| value.trim().is_empty()) { flag.env(None) } else { flag }
    };
    command.mut_args(unless_blank).mut_subcommands(unset_blank_variables)
}

/// Go also takes `-name` for `--name`.
pub(crate) fn with_two_dashes(command: &Command, word: OsString) -> OsString {
    let flag = word.to_str().and_then(|word| word.strip_prefix('-')?.split('=').next());
    let mut known = command.get_arguments().filter_map(Arg::get_long).chain(["help"]);
    if !known.any(|name| flag == Some(name)) {
        return word;
    }
    [OsString::from("-"), word].into_iter().collect()
}
