use super::*;
use crate::events::{RUNTIME_PROVIDER, keyword};

fn of_profile(name: &str) -> (Vec<Provider>, Rundown) {
    let profiles = vec![name.to_owned()];
    Selection {
        profiles,
        ..Selection::default()
    }
    .resolve()
    .unwrap()
}

#[test]
fn a_provider_list_is_split_outside_quotes_and_gets_defaults() {
    let parsed = syntax::providers(r#"A, B:0xF0:Warning,C::9:Names="x,y;z=1\nw:2";N=1;"#).unwrap();
    let parts = parsed
        .iter()
        .map(|it| (&*it.name, it.keywords, it.level, &*it.arguments));
    assert_eq!(
        parts.collect::<Vec<_>>(),
        [
            ("A", 0, 4, ""),
            ("B", 0xF0, 3, ""),
            ("C", 0, 5, "Names=\"x,y;z=1\nw:2\";N=1")
        ]
    );
}

#[test]
fn a_provider_that_is_asked_for_in_several_ways_gets_all_of_them() {
    let selection = Selection {
        providers: vec![format!("{RUNTIME_PROVIDER}:4000:2")],
        profiles: vec!["GC-Collect".to_owned()],
        clr_events: Some("Exception+waithandle".to_owned()),
        clr_event_level: Some("verbose".to_owned()),
        rundown: None,
    };
    let (providers, rundown) = selection.resolve().unwrap();
    assert_eq!(providers[0], runtime_provider(0x400_0000_C001, 5));
    assert_eq!((providers.len(), rundown), (2, Rundown::Full));
    assert_eq!(of_profile("gc-collect").1, Rundown::None);
}

#[test]
fn no_profile_turns_on_what_would_break_a_heap_capture() {
    let harmful = keyword::TYPE | keyword::HEAP_DUMP | keyword::HEAP_COLLECT;
    for profile in &PROFILES {
        for provider in of_profile(profile.name).0 {
            assert_eq!(provider.keywords & harmful, 0, "{}", profile.name);
        }
    }
}
