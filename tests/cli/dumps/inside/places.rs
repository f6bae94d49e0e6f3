//! Generations, loader heaps and load contexts.

use super::*;

impl Inside {
    pub fn check_places(&self, address: &str) {
        let [strings, sizes, all, place] = self.all([
            "dumpheap -strings -min 222 -max 222".into(),
            "gcheapstat".into(),
            "dumpheap -stat".into(),
            format!("gcwhere {address}"),
        ]);
        let of_z = rows(&strings, "strings")
            .iter()
            .filter(|it| text(&it["text"]).starts_with("zzz"));
        assert_eq!(Vec::from_iter(of_z.map(|it| &it["count"])), [50, 1]);
        let free = rows(&sizes, "generations")
            .iter()
            .map(|it| it["freeBytes"].as_u64().unwrap());
        assert_eq!(named(&all, "types", "Free")["bytes"], free.sum::<u64>());
        let [there, elsewhere] = self.all(
            [text(&place["generation"]), "poh"]
                .map(|it| format!("dumpgen {it} -type Inside.Values")),
        );
        assert_eq!(
            [
                &named(&there, "types", "Fixture.Inside.Values")["count"],
                &elsewhere["objects"]
            ],
            [1, 0]
        );
    }

    pub fn check_loader(&self, runtime: u32, of_host: &str) {
        let plugin = format!("dumpalc {}", self.address_of("OfPlugin"));
        let [all, host, plugin, heaps] = self.all([
            "dumpalc",
            &format!("dumpalc {of_host}"),
            &plugin,
            "eeheap -loader",
        ]);
        let [host, plugin] = [host, plugin].map(|mut it| it["contexts"][0].take());
        let facts = |it: &Value| json!([it["name"], it["collectible"], it["unloading"]]);
        assert_eq!(facts(&host), json!(["Default", false, false]));
        assert_eq!(facts(&plugin), json!(["Plugin", true, true]));
        assert_eq!(plugin["assemblies"], json!(["Fixture"]));
        let all = rows(&all, "contexts");
        assert!(
            all.len() == 2 && all.contains(&host) && all.contains(&plugin),
            "{all:?}"
        );

        let heaps = &heaps["loader"];
        for name in ["HighFrequencyHeap", "LowFrequencyHeap", "LoaderCodeHeap"] {
            let bytes = named(heaps, "heaps", name)["bytes"].as_u64().unwrap();
            assert!(
                (1 << 16..1 << 26).contains(&bytes) && bytes.is_multiple_of(4096),
                "{heaps}"
            );
        }
        assert_eq!(heaps["collectibleAllocators"], u32::from(runtime > 6));
    }
}
