//! Tests that claim to cover a runtime or a collector rely on this.

use harness::{Fixture, RUNTIMES};

#[test]
fn a_fixture_runs_on_the_runtime_and_collector_that_were_asked_for() {
    for runtime in RUNTIMES {
        for (server, mode) in [(false, "workstation"), (true, "server")] {
            // With one processor, the runtime ignores a request for the server collector.
            if server && std::thread::available_parallelism().unwrap().get() == 1 {
                continue;
            }
            let builder = Fixture::builder("heap").runtime(runtime);
            let mut fixture = builder.server_gc(server).start();
            assert_eq!(fixture.ask("runtime"), runtime.to_string());
            assert_eq!(fixture.ask("gc-mode"), mode);
        }
    }
}
