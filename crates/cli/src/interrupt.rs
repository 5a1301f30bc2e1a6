//! Leaving no drafts behind when a signal comes in mid-write.

use std::path::PathBuf;

/// From now on, Ctrl-C and a request to terminate first remove the files whose paths begin with `drafts`, and a
/// limit on the size of files is an error of the write, as a full disk is.
#[cfg(unix)]
pub(crate) fn remove_on_signal(drafts: PathBuf) {
    use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

    // Without a handler the drafts stay, hidden, which is no reason not to write.
    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGXFSZ]) else {
        return;
    };
    std::thread::spawn(move || {
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            _ = remove(&drafts);
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}

#[cfg(not(unix))]
pub(crate) fn remove_on_signal(_drafts: PathBuf) {}

#[cfg(unix)]
fn remove(drafts: &std::path::Path) -> std::io::Result<()> {
    let drafts = std::path::absolute(drafts)?;
    for entry in std::fs::read_dir(drafts.parent().unwrap_or(&drafts))? {
        let path = entry?.path();
        if path.as_os_str().as_encoded_bytes().starts_with(drafts.as_os_str().as_encoded_bytes()) {
            _ = std::fs::remove_file(path);
        }
    }
    Ok(())
}
