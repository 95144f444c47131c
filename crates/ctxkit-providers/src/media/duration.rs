//! Reads the duration of a recording from its header.

use memchr::memmem;

/// Twelve hours, which is more than any model takes. A longer duration is a damaged header.
const MAX_SECONDS: f64 = 12.0 * 3_600.0;

/// The duration of a WAV, MP3 or MP4 file.
pub(super) fn seconds(file: &[u8]) -> Option<f64> {
    let seconds = if file.starts_with(b"RIFF") {
        wav(file)
    } else if file.get(4..8) == Some(b"ftyp") {
        mp4(file)
    } else {
        mp3(file)
    };
    seconds.filter(|seconds| *seconds > 0.0 && *seconds < MAX_SECONDS)
}

fn word(bytes: &[u8], at: usize) -> Option<[u8; 4]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn wav(file: &[u8]) -> Option<f64> {
    let format = memmem::find(file, b"fmt ")?;
    let bytes_per_second = u32::from_le_bytes(word(file, format + 16)?);
    Some(file.len() as f64 / f64::from(bytes_per_second))
}

/// The movie's header gives its duration in ticks, and the ticks in a second.
fn mp4(file: &[u8]) -> Option<f64> {
    let header = &file[memmem::find(file, b"mvhd")? + 4..];
    let number = |at| word(header, at).map(|word| f64::from(u32::from_be_bytes(word)));
    // Version 1 has times of 64 bits, of which the lower half is enough here.
    let (ticks, per_second) = if header.first() == Some(&1) { (28, 20) } else { (16, 12) };
    Some(number(ticks)? / number(per_second)?)
}

fn mp3(file: &[u8]) -> Option<f64> {
    const KBITS: [u16; 15] = [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
    const KBITS_V2: [u16; 15] = [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];
    let mut audio = file;
    if file.starts_with(b"ID3") {
        // A tag's size has seven bits in each byte.
        let size = word(file, 6)?.iter().fold(0, |size, byte| size << 7 | usize::from(byte & 127));
        audio = file.get(10 + size..)?;
    }
    let [sync, format, rates, _] = word(audio, 0)?;
    if sync != 0xff || format & 0xe6 != 0xe2 {
        return None;
    }
    let version = format >> 3 & 3;
    // Most encoders state the number of frames in the first, which has a bit rate of its own.
    let first = audio.get(..64)?;
    if let Some(at) = memmem::find(first, b"Xing").or_else(|| memmem::find(first, b"Info")) {
        let hertz = [44_100.0, 48_000.0, 32_000.0].get(usize::from(rates >> 2 & 3))?;
        let frames = f64::from(u32::from_be_bytes(word(audio, at + 8)?));
        return Some(frames * if version == 0 { 2_304.0 } else { 1_152.0 } / hertz);
    }
    let kbits = if version == 3 { KBITS } else { KBITS_V2 };
    Some(audio.len() as f64 / (f64::from(*kbits.get(usize::from(rates >> 4))?) * 125.0))
}
