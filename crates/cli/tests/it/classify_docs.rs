//! The pages on `check` and `classify` show what the commands print.

use rstest::rstest;

use crate::dir::run_with;

/// A code block in each of these languages is saved under this file name.
const FILES: [(&str, &str); 3] =
    [("toml", "rules.toml"), ("csv", "log.csv"), ("text", "query.txt")];

#[rstest]
fn each_transcript_is_true(#[values("check.md", "classify.md", "plans.md")] page: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(page);
    let page = std::fs::read_to_string(path).unwrap();
    let blocks = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    let (transcripts, inputs): (Vec<_>, Vec<_>) = blocks.partition(|block| block.0 == "console");
    let name = |language| FILES.iter().find(|file| file.0 == language).unwrap().1;
    let files: Vec<_> = inputs.into_iter().map(|(language, text)| (name(language), text)).collect();

    assert!(!transcripts.is_empty());
    for (_, transcript) in transcripts {
        let (command, shown) = transcript.split_once('\n').unwrap();
        let (_, printed, errors) =
            run_with(&files, &command.split(' ').skip(2).collect::<Vec<_>>());
        assert_eq!(printed, shown, "{command}: {errors}");
    }
}
