//! Reads the input as a whole binary log, and as the payload of a block with sound checksums.
#![no_main]

use ampgate_fuzz::{read_binary, write_everywhere};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    write_everywhere(&read_binary(bytes));
    write_everywhere(&read_binary(&log_of(bytes)));
});

fn log_of(payload: &[u8]) -> Vec<u8> {
    let (length, crc) = (payload.len() as u32, crc32fast::hash(payload));
    let header = [&b"ABLK"[..], &length.to_le_bytes(), &[0; 8], &crc.to_le_bytes()].concat();
    [&b"\x01AMPGLOG"[..], &header, &crc32fast::hash(&header).to_le_bytes(), payload].concat()
}
