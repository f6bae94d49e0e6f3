//! Captures that are gzipped or zipped, or that come through a pipe.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use flate2::{Compression, write::GzEncoder};
use serde_json::Value;
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    dumps::analysis::{Dumped, known_heap, run},
    support::{Ran, command, signal, wait_until},
};

fn gzipped(folder: &Path, bytes: &[u8]) -> PathBuf {
    let path = folder.join("packed.gz");
    let mut file = GzEncoder::new(File::create(&path).unwrap(), Compression::fast());
    file.write_all(bytes).unwrap();
    file.finish().unwrap();
    path
}

fn zipped(folder: &Path, entries: &[(&str, &[u8])]) -> PathBuf {
    let path = folder.join("packed.zip");
    let mut archive = ZipWriter::new(File::create(&path).unwrap());
    for (name, bytes) in entries {
        let options = SimpleFileOptions::default().compression_level(Some(1));
        archive.start_file(name, options).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap();
    path
}

fn fifo(folder: &Path) -> PathBuf {
    let path = folder.join("fifo");
    harness::run(Command::new("mkfifo").arg(&path));
    path
}

#[test]
fn each_kind_of_capture_gives_the_same_answer_however_it_is_brought() {
    let dump = Dumped::of(&known_heap().start(), "Heap");
    let folder = dump.folder.path();
    let pipe = fifo(folder);
    for (words, file) in [
        ("leaks --json {}", harness::recorded("heap-net10.gcdump")),
        (
            "leaks --json {}",
            harness::root().join("tests/stored/heap-v1.survey"),
        ),
        (
            "gcdump report --json {}",
            harness::recorded("heap-net8.nettrace"),
        ),
        (
            "trace report --json {}",
            harness::recorded("cpu-net10.nettrace"),
        ),
        ("dump analyze --json -c threads {}", dump.file.clone()),
    ] {
        let (expected, bytes) = (run(words, &[&file]).json(), fs::read(&file).unwrap());
        let gzip = gzipped(folder, &bytes);
        // As the Finder of macOS makes one.
        let zip = zipped(
            folder,
            &[
                ("__MACOSX/._it", b"\0\x05\x16\x07"),
                ("my files/it", &bytes),
            ],
        );
        for packed in [&gzip, &zip] {
            assert_eq!(
                run(words, &[packed]).json(),
                expected,
                "{packed:?} of {file:?}"
            );
        }
        thread::scope(|scope| {
            scope.spawn(|| fs::write(&pipe, &bytes).unwrap());
            assert_eq!(run(words, &[&pipe]).json(), expected, "a pipe of {file:?}");
        });
        let mut cat = Command::new("cat")
            .arg(&gzip)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut reader = command(words, &[&"-"]);
        reader
            .env("DOTNET_ROOT", harness::dotnet_root())
            .stdin(cat.stdout.take().unwrap());
        let answer: Value = serde_json::from_slice(&reader.output().unwrap().stdout).unwrap();
        assert!(
            cat.wait().unwrap().success() && answer == expected,
            "{answer}"
        );
    }
    let packed = folder.join("packed.gz");
    let steps = |file: &Path| {
        let ran = run("investigate --json {} -o {}", &[&file, &folder]);
        let report: Value = serde_json::from_str(&ran.stdout).unwrap();
        (
            report["steps"].as_array().unwrap().len(),
            report["findings"].clone(),
        )
    };
    assert_eq!(steps(&packed), steps(&dump.file));
}

#[test]
fn what_cannot_be_unpacked_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, heap) = (
        folder.path(),
        fs::read(harness::recorded("heap-net10.gcdump")).unwrap(),
    );
    let leaks = |file: &Path| run("leaks --json {}", &[&file]);
    leaks(&zipped(folder, &[("a.gcdump", &heap), ("b.gcdump", &heap)]))
        .fails("invalidFile", &["2 captures", "a.gcdump, b.gcdump"]);
    leaks(&zipped(folder, &[("notes.txt", b"hello")]))
        .fails("invalidFile", &["holds no file that"]);
    leaks(&gzipped(folder, b"hello")).fails("invalidFile", &["not a .gcdump"]);
    let names = Vec::from_iter((0..1100).map(|number| format!("{number:01000}")));
    let crowd = Vec::from_iter(names.iter().map(|name| (&**name, &[][..])));
    leaks(&zipped(folder, &crowd)).fails("invalidFile", &["too many files"]);

    let mut survey = fs::read(harness::root().join("tests/stored/heap-v1.survey")).unwrap();
    survey.resize(65 << 20, b' ');
    for packed in [gzipped(folder, &survey), zipped(folder, &[("it", &survey)])] {
        leaks(&packed).fails("tooLarge", &["holds over 64 MB"]);
    }
    for (packed, when_cut) in [
        (gzipped(folder, &heap), "cut short"),
        (zipped(folder, &[("it", &heap)]), "cannot be unpacked"),
    ] {
        let mut bytes = fs::read(&packed).unwrap();
        let middle = bytes.len() / 2;
        fs::write(&packed, &bytes[..middle]).unwrap();
        leaks(&packed).fails("invalidFile", &[when_cut]);
        bytes[middle] ^= 0x10;
        fs::write(&packed, &bytes).unwrap();
        leaks(&packed).fails("invalidFile", &["cannot be unpacked"]);
    }
}

#[test]
fn a_pipe_with_no_writer_is_left_at_a_signal_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = fifo(folder.path());
    for (words, number) in [
        ("leaks {}", libc::SIGTERM),
        ("trace report {}", libc::SIGINT),
    ] {
        let mut reader = command(words, &[&pipe])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the open pipe", || {
            let open = fs::read_dir(format!("/proc/{}/fd", reader.id())).unwrap();
            open.flatten()
                .any(|it| it.path().read_link().is_ok_and(|it| it == pipe))
        });
        signal(reader.id(), number);
        assert_eq!(reader.wait().unwrap().code(), Some(3));
    }
    run("investigate --json {} -o {}", &[&pipe, &folder.path()])
        .fails("invalidArgument", &["is a pipe"]);
    Ran::of(&mut command("dump analyze --json -", &[])).fails("invalidArgument", &["with -c"]);
}
