//! Files as people bring them.

use std::time::Duration;

use super::*;
use crate::support::run;

#[test]
fn files_are_compared_only_as_a_series_of_one_process() {
    // The leak starts last: two files show only growth that is a tenth of the heap.
    let (other, leaking) = (patient("gen2"), patient("buffers"));
    let folder = tempfile::tempdir().unwrap();
    let collect = |verb: &str, fixture: &Fixture, name: &str| {
        let file = folder.path().join(name);
        run(&format!("{verb} -p {} -o {{}}", fixture.pid()), &[&file]).text();
        file
    };
    let [first, second, third] = ["1.gcdump", "2.gcdump", "3.gcdump"].map(|name| {
        thread::sleep(Duration::from_millis(1500));
        collect("gcdump collect", &leaking, name)
    });
    let foreign = collect("gcdump collect", &other, "other.gcdump");
    let mini = collect("dump collect --type Mini", &leaking, "mini");
    let investigate = |files: &[&Path]| of_files(files, tempfile::tempdir().unwrap().path());

    for (files, growth) in [
        (&[&*third, &first, &second][..], "confirmed"),
        (&[&first, &third], "unconfirmed"),
        (&[&third], "notMeasured"),
    ] {
        let found = investigate(files);
        assert_verdict(&found, "cause", Some("collection"));
        assert_eq!(found["findings"][0]["growth"], growth);
    }
    for (files, reason) in [
        (&[&*first, &second, &foreign][..], "different processes"),
        (&[&first, &first, &first], "the same capture"),
        (&[&foreign], "cannot show growth"),
        (&[&mini], "holds no heap"),
    ] {
        let found = investigate(files);
        assert_verdict(&found, "couldNotTell", None);
        assert_says(&found["message"], reason);
        assert!(!rows(&found, "next").is_empty());
    }
}
