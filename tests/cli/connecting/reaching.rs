//! Processes whose port is elsewhere, missing, closed to us or not yet of use.

use std::{
    fs::{self, File},
    os::unix::{fs::PermissionsExt, net::UnixListener, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use harness::{Fixture, FixtureBuilder, RUNTIMES};

use crate::{
    connecting::doctor::{Checkup, doctor},
    connecting::processes::listed_pids,
    dumps::collect::names_in,
    support::{Ran, command, counts, run, wait_until},
};

const SECRET: (&str, &str) = ("SHOP_PASSWORD", "opensesame");

fn app_in(temp: &Path) -> FixtureBuilder {
    Fixture::builder("heap")
        .env("TMPDIR", temp)
        .env(SECRET.0, SECRET.1)
}

fn socket_in(temp: &Path) -> Option<PathBuf> {
    let mut names = names_in(temp).into_iter();
    Some(temp.join(names.find(|name| name.starts_with("dotnet-diagnostic-"))?))
}

fn capture(pid: u32) -> Command {
    command(&format!("gcdump report --json -p {pid}"), &[])
}

#[track_caller]
fn assert_captured(capture: &mut Command) {
    assert_eq!(
        counts(&Ran::of(capture).json(), "Fixture.CacheEntry"),
        [1000]
    );
}

/// A capture and `doctor` give the same cause, and neither shows another variable.
#[track_caller]
fn assert_explained(pid: u32, check: &str, words: &[&str]) {
    let ran = Ran::of(&mut capture(pid));
    ran.fails("notReachable", words);
    let checked = run(&format!("doctor --json -p {pid}"), &[]);
    let printed = format!("{ran:?}{checked:?}");
    assert!(
        ![SECRET.0, SECRET.1, "DOTNET_ROOT"]
            .iter()
            .any(|it| printed.contains(it))
    );
    Checkup::of(checked).blames(check, words);
    assert!(!listed_pids().contains(&pid));
}

#[test]
fn a_process_with_another_temp_directory_is_reached_until_its_socket_is_deleted() {
    let temp = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
    let fixture = app_in(temp.path()).start();
    assert!(listed_pids().contains(&fixture.pid()));
    assert_captured(&mut capture(fixture.pid()));
    doctor(fixture.pid()).passes();

    let socket = socket_in(temp.path()).unwrap();
    fs::remove_file(&socket).unwrap();
    assert_explained(
        fixture.pid(),
        "socket",
        &[socket.to_str().unwrap(), "deleted"],
    );
    // Only the peer's credentials tell this from the real one.
    let _stand_in = UnixListener::bind(&socket).unwrap();
    Ran::of(capture(fixture.pid()).env("TMPDIR", temp.path())).fails("notReachable", &["replaced"]);
}

#[test]
fn a_relative_temp_directory_is_the_targets_own() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("temp")).unwrap();
    let fixture = Fixture::start(app_in("temp".as_ref()).command().current_dir(folder.path()));
    assert_captured(&mut capture(fixture.pid()));
}

#[test]
fn a_temp_directory_that_cannot_hold_a_socket_is_explained() {
    let top = tempfile::tempdir().unwrap();
    let of_length = |length: usize| {
        let temp = top
            .path()
            .join("x".repeat(length - 1 - top.path().as_os_str().len()));
        fs::create_dir(&temp).unwrap();
        temp
    };
    let too_long = app_in(&of_length(120)).start();
    assert_explained(too_long.pid(), "temp", &["TMPDIR is too long", "107"]);
    let absent = app_in(&top.path().join("absent")).start();
    assert_explained(absent.pid(), "temp", &["absent", "does not exist"]);
    let with_cut_name = app_in(&of_length(80)).start();
    assert_captured(&mut capture(with_cut_name.pid()));
}

#[test]
fn the_live_socket_is_used_beside_newer_ones_and_none_is_deleted() {
    let temp = tempfile::tempdir().unwrap();
    let fixture = app_in(temp.path()).start();
    let beside = |key| {
        temp.path()
            .join(format!("dotnet-diagnostic-{}-{key}-socket", fixture.pid()))
    };
    drop(UnixListener::bind(beside("99999999999")).unwrap());
    let _foreign = UnixListener::bind(beside("1")).unwrap();
    let before = names_in(temp.path());
    assert_captured(capture(fixture.pid()).env("TMPDIR", temp.path()));
    assert_captured(&mut capture(fixture.pid()));
    doctor(fixture.pid()).passes();
    assert_eq!(names_in(temp.path()), before);
}

#[test]
fn the_variable_that_turned_diagnostics_off_is_named() {
    let (temp, name) = (
        tempfile::tempdir().unwrap(),
        format!("Off{}", std::process::id()),
    );
    for variable in [
        "DOTNET_EnableDiagnostics",
        "COMPlus_EnableDiagnostics",
        "DOTNET_EnableDiagnostics_IPC",
        "COMPlus_EnableDiagnostics_IPC",
    ] {
        let fixture = Fixture::start(app_in(temp.path()).env(variable, "0").command().arg0(&name));
        let words = [&*format!("{variable}=0")];
        assert_explained(fixture.pid(), "variables", &words);
        Checkup::of(run("doctor --json -n {}", &[&name])).blames("variables", &words);
    }
}

#[test]
fn another_users_process_is_refused_with_both_ids_needs_root() {
    const NOBODY: u32 = 65534;
    harness::needs::ROOT.require();
    // The build folder may be closed to that user, who then runs the CLI by its descriptor.
    let cli = File::open(harness::cli_path()).unwrap();
    let temp = tempfile::tempdir().unwrap();
    fs::set_permissions(temp.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let fixture = app_in(temp.path()).start();
    // SAFETY: the call takes nothing and cannot fail.
    let owner = format!("as user {},", unsafe { libc::geteuid() });
    let words = [&*owner, "as user 65534"];
    // First it finds the socket and may not open it; then it may not even look for it.
    for own_temp in [temp.path(), &temp.path().join("other")] {
        let run = |words: &str| {
            let mut command = Command::new("/proc/self/fd/0");
            command
                .args(words.split(' '))
                .args(["--json", "-p", &fixture.pid().to_string()]);
            command.env("TMPDIR", own_temp).uid(NOBODY).gid(NOBODY);
            let output = command.stdin(cli.try_clone().unwrap()).output().unwrap();
            Ran {
                code: output.status.code().unwrap(),
                stdout: String::from_utf8(output.stdout).unwrap(),
                stderr: String::from_utf8(output.stderr).unwrap(),
            }
        };
        run("gcdump report").fails("permissionDenied", &words);
        Checkup::of(run("doctor")).blames("permissions", &words);
    }
}

/// A process that never prints `ready`.
struct Suspended(Child);

impl Suspended {
    fn start(builder: FixtureBuilder, temp: &Path) -> Self {
        let mut command = builder.command();
        let suspended = Self(command.stdout(Stdio::null()).spawn().unwrap());
        wait_until("the socket", || listed_pids().contains(&suspended.0.id()));
        assert!(socket_in(temp).is_some());
        suspended
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_process_suspended_at_its_start_is_reported_by_every_capture() {
    let variable = "DOTNET_DiagnosticPorts";
    let words = ["suspended at its start", variable];
    std::thread::scope(|scope| {
        for runtime in RUNTIMES {
            scope.spawn(move || {
                let temp = tempfile::tempdir().unwrap();
                let builder = app_in(temp.path())
                    .runtime(runtime)
                    .env(variable, temp.path().join("tool"));
                let suspended = Suspended::start(builder, temp.path());
                doctor(suspended.0.id()).blames("startup", &words);
            });
        }
        let (temp, variable) = (
            tempfile::tempdir().unwrap(),
            "DOTNET_DefaultDiagnosticPortSuspend",
        );
        let suspended = Suspended::start(app_in(temp.path()).env(variable, "1"), temp.path());
        let (pid, socket) = (
            suspended.0.id().to_string(),
            socket_in(temp.path()).unwrap(),
        );
        std::thread::scope(|scope| {
            for (words, target) in [
                ("gcdump collect -p {}", pid.as_ref()),
                ("gcdump collect --dport {}", socket.as_os_str()),
                ("trace collect -p {}", pid.as_ref()),
                ("counters collect -p {}", pid.as_ref()),
                ("dump collect -p {}", pid.as_ref()),
                ("memory -p {}", pid.as_ref()),
            ] {
                let mut capture = command(words, &[&target]);
                capture.arg("--json").current_dir(temp.path());
                scope.spawn(move || {
                    Ran::of(&mut capture)
                        .fails("notReachable", &["suspended at its start", variable])
                });
            }
        });
    });
}

#[test]
fn a_process_with_a_port_that_does_not_suspend_is_captured() {
    let temp = tempfile::tempdir().unwrap();
    let port = format!("{}/tool,nosuspend", temp.path().display());
    let fixture = app_in(temp.path())
        .env("DOTNET_DiagnosticPorts", port)
        .start();
    assert_captured(&mut capture(fixture.pid()));
    doctor(fixture.pid()).passes();
}
