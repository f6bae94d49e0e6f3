//! Values, against what C# prints.

use super::*;

impl Inside {
    pub fn check_values(&self, values: &Value) {
        let field = |name| named(values, "fields", name);
        for name in "Utc Earliest Latest Offset Day Span Price Largest Id Named Flags OfTheFramework Some Boxed".split(' ') {
            assert_eq!(field(name)["text"], self.ask(&format!("print {name}")), "{name}");
        }
        assert_eq!(
            json!([field("Unnamed")["value"], field("Unnamed")["text"]]),
            json!([5, null])
        );
        let from = named(field("Nested"), "fields", "From");
        assert_eq!(named(from, "fields", "Label")["text"], "three");

        let on = |command: &str, name| format!("{command} {}", text(&field(name)["value"]));
        let [
            points,
            colors,
            numbers,
            prices,
            set,
            gates,
            handlers,
            error,
            segment,
        ] = self.all([
            on("da", "Points"),
            on("da", "Colors"),
            on("dumpcollection -start 499", "Numbers"),
            on("dumpcollection", "Prices"),
            on("dumpcollection", "Set"),
            on("dcd", "Gates"),
            on("dumpdelegate", "Handlers"),
            on("pe", "Error"),
            "name2ee Fixture!Fixture.Inside.Segment".into(),
        ]);
        assert_eq!(
            named(&points["elements"][1], "fields", "Tint")["text"],
            "Green"
        );
        assert_eq!(colors["elements"][0]["text"], "Green");
        let listed = |it: &Value, show: fn(&Value) -> Value| {
            json!([
                it["count"],
                Value::from_iter(rows(it, "entries").iter().map(show))
            ])
        };
        assert_eq!(
            listed(&numbers, |it| it["value"]["value"].clone()),
            json!([1500, Vec::from_iter(499..1499)])
        );
        assert_eq!(
            listed(&prices, |it| json!([
                it["key"]["text"],
                it["value"]["text"]
            ])),
            json!([2, [["jam", "1.5"], ["egg", "3"]]])
        );
        assert_eq!(
            listed(&set, |it| it["value"]["text"].clone()),
            json!([1, ["Red"]])
        );
        let mut keys = Vec::from_iter(
            rows(&gates, "entries")
                .iter()
                .map(|it| it["key"]["value"].as_u64().unwrap()),
        );
        keys.sort_unstable();
        assert_eq!(keys, Vec::from_iter((0..100).map(|it| it * 31)));
        assert_eq!(gates["entries"][0]["value"]["type"], "Fixture.Inside.Gate");
        assert_eq!(
            named(&handlers, "methods", "Tick")["target"],
            values["address"]
        );
        assert_eq!(named(&handlers, "methods", "Static")["target"], Value::Null);

        let [generated] = self.all([on("dumpdelegate", "Generated")]);
        assert_eq!(rows(&generated, "methods").len(), 1);

        let names = Vec::from_iter(
            rows(&error, "exceptions")
                .iter()
                .map(|it| text(&it["name"])),
        );
        assert_eq!(
            names.join(" ").replace("System.", ""),
            "AggregateException FormatException IO.IOException TimeoutException"
        );
        let thrown = &error["exceptions"][1];
        assert_eq!(rows(thrown, "frames").len(), 3, "{thrown}");
        assert_eq!(thrown["message"], "Bad \x1b[2J input");
        assert_eq!(
            named(thrown, "frames", "Fail")["line"].to_string(),
            self.ask("line throw")
        );
        let [nested] = self.all([on(
            &format!("dumpvc {}", text(&segment["matches"][0]["methodTable"])),
            "Nested",
        )]);
        assert_eq!(
            named(&nested, "fields", "At")["text"],
            "2000-01-02T00:00:00.0000000"
        );
    }
}
