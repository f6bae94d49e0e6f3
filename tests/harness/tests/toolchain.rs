//! When builds go without NuGet's feeds.

use std::fs;

#[test]
fn the_feeds_stay_for_an_sdk_whose_packs_are_of_another_patch() {
    let root = tempfile::tempdir().unwrap();
    let has_all_with = |version| {
        for pack in ["Microsoft.NETCore.App.Ref", "Microsoft.AspNetCore.App.Ref"] {
            fs::create_dir_all(root.path().join("packs").join(pack).join(version)).unwrap();
        }
        harness::has_needed_packs(root.path())
    };
    assert!(!has_all_with("6.0.36") && !has_all_with("8.0.22") && has_all_with("8.0.15"));
}
