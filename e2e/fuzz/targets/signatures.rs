//! Signatures, certificates, timestamps and trust roots, as a registry may send them.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| images::fuzz::parse_everything(data));
