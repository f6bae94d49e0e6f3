use serde_json::{Value, json};

use super::{HeapPage, render};
use crate::{
    analysis::{
        Heap,
        test_heap::{TestHeap, work},
    },
    report::LeakOptions,
};

/// The page, and the data in it.
fn page_of(heap: &Heap) -> (String, Value) {
    let options = LeakOptions {
        search: Default::default(),
        top: None,
    };
    let page = HeapPage::new(&[], heap, &options, work()).unwrap();
    let html = render(&page, "Heap", &[], work().cancel).unwrap();
    let data = html.split(r#"type="application/json">"#).nth(1).unwrap();
    let data = serde_json::from_str(data.split("</script>").next().unwrap()).unwrap();
    (html, data)
}

fn name<'a>(data: &'a Value, index: &Value) -> &'a str {
    let name = &data["names"][index.as_u64().unwrap() as usize];
    name.as_str().unwrap()
}

#[test]
fn a_page_of_very_many_long_named_types_stays_under_5_mb_and_keeps_the_largest() {
    const TYPES: usize = 6_000;
    // Each `<` takes six bytes in the page.
    let tail = "<".repeat(300);
    let mut heap = TestHeap::default();
    let mut holder = 0;
    for index in 0..TYPES {
        let node = heap.add(&format!("T{index} {tail}"), 24);
        match index % 50 {
            0 => heap.hold(&format!("field{index}"), node),
            _ => heap.link(holder, node),
        }
        holder = node;
    }
    let longest = heap.add(&format!("Start{}End", "語".repeat(100_000)), 1 << 20);
    heap.hold("longest", longest);
    let largest = heap.add("Shop.Largest", 50 << 20);
    heap.hold("largest", largest);

    let (html, data) = page_of(&heap.build());
    assert!(html.len() < 5_000_000, "{} bytes", html.len());
    assert_eq!(data["typeCount"], TYPES + 2);
    assert!((1000..TYPES).contains(&data["types"].as_array().unwrap().len()));
    assert_eq!(name(&data, &data["types"][0][0]), "Shop.Largest");
    let clipped = name(&data, &data["types"][1][0]);
    assert!(clipped.starts_with("Start") && clipped.contains('…') && clipped.ends_with("End"));
    assert_eq!(name(&data, &data["picture"][1][3]), "Shop.Largest");
}

#[test]
fn a_type_that_is_folded_into_its_collection_still_has_a_path() {
    let mut heap = TestHeap::default();
    let array = heap.static_list("orders", "Shop.Order");
    heap.add_under(array, "Shop.Order", 24);

    let (_, data) = page_of(&heap.build());
    let mut rows = data["types"].as_array().unwrap().iter();
    let row = rows.find(|row| name(&data, &row[0]) == "Shop.Order[]");
    let path = &row.unwrap()[7][0];
    assert_eq!(path[1], json!(1));
    let step = &data["steps"][path[0].as_u64().unwrap() as usize];
    assert_eq!(name(&data, &step[1]), "List<Order>");
}
