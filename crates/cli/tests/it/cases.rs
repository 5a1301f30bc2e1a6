//! Scenarios with worked answers. To add one, put a file with `# expect` lines in `tests/cases`.

use std::path::PathBuf;

use rstest::rstest;

use crate::expect::Ran;

#[rstest]
fn the_answer_is_as_worked(#[files("tests/cases/*.toml")] case: PathBuf) {
    let text = std::fs::read_to_string(&case).unwrap();
    let lines = text.lines().filter_map(|line| line.strip_prefix("# expect "));
    let (exits, lines): (Vec<_>, Vec<_>) = lines.partition(|&line| line == "exit 1");
    assert!(!lines.is_empty(), "the case expects nothing");
    let ran = Ran::new(&case, &[], i32::from(!exits.is_empty()));
    for line in lines {
        ran.expect(line);
    }
}
