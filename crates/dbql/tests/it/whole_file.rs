//! Files that appear whole or not at all.

use std::{fs, io};

use ampgate_dbql::write_whole;

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    write_whole(&path, |out| out.write_all(b"old")).unwrap();

    let failed = write_whole(&path, |out| {
        out.write_all(&[b'x'; 1 << 17])?;
        assert_eq!(fs::read(&path)?, b"old");
        Err(io::ErrorKind::StorageFull.into())
    });
    assert_eq!(failed.unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
