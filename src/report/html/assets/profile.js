// The page of a CPU profile.

/** @typedef {[name: number, samples: number]} CallData */

/**
 * @typedef {object} ProfileData
 * @property {"cpu" | "estimate" | "wall"} basis
 * @property {number} durationMs
 * @property {number} samples
 * @property {boolean} byInclusive
 * @property {number} methodCount
 * @property {[name: number, module: number, own: number, inclusive: number, callers: CallData[], callees: CallData[]][]} methods
 * @property {BoxData[]} picture
 */

/** @type {PageData & ProfileData} */
const profile = data;
const HOT_METHODS = 5;
const [measure, basis] = {
    cpu: ["CPU time", "CPU time, by the operating system's clocks."],
    estimate: ["estimated CPU time", "The trace has no CPU readings, so samples that look like work stand in for CPU time."],
    wall: ["wall time", "Wall time of all threads, waits included."],
}[profile.basis];

const share = (samples) => percent(samples, profile.samples);
const amount = (samples) => (profile.basis === "cpu" ? `${grouped(samples)} ms` : counted(samples, "sample"));

/** `Cart.Add`, of `Shop.Cart.Add(int32)`. @param {string} name */
function shortMethod(name) {
    let bare = name.replace(/\(.*/, "");
    for (let before; before !== bare; ) {
        [before, bare] = [bare, bare.replace(/`\d+|(?<=.)\[[^[\]]*\]/g, "")];
    }
    // A nested type is enough, unless it is one of the compiler's.
    return (bare.match(/[^.]+\.\.?[^.]+$/)?.[0] ?? bare).replace(/^(\w+\+)+(?=\w)/, "");
}

/** @param {string} heading @param {CallData[]} calls */
function callList(heading, calls) {
    const item = ([index, samples]) => {
        const name = profile.names[index];
        return html("li", {}, html("span.figure", {}, share(samples)), methods.link(name, html("code", {}, name)));
    };
    return calls.length > 0 && html("div.calls", {}, html("h3.note", {}, heading), html("ul", {}, ...calls.map(item)));
}

const rows = profile.methods.map(([name, module, own, inclusive, callers, callees]) => (
    { name: profile.names[name], origin: profile.names[module], own, inclusive, callers, callees }
));
const methods = table({
    noun: "method",
    rows,
    rowCount: profile.methodCount,
    columns: [
        { heading: "Own", key: "own", format: share, exact: amount, whole: profile.samples },
        { heading: "Inclusive", key: "inclusive", format: share, exact: amount, whole: profile.samples },
    ],
    sortedBy: profile.byInclusive ? "inclusive" : "own",
    details: ({ callers, callees }) => callers.length + callees.length > 0
        ? [callList("Called most by", callers), callList("Calls most", callees)]
        : [html("p.note", {}, "No caller or callee was sampled.")],
});

const ranked = profile.byInclusive ? "inclusive" : "own";
const hottest = rows.filter((row) => row[ranked] >= profile.samples / 100 || row === rows[0]).slice(0, HOT_METHODS);

function hotList() {
    const item = (row) => html("li", {}, withBar(html("span.figure", {}, share(row[ranked])), row[ranked] / profile.samples), methods.link(row.name, html("code", {}, row.name)));
    return html("div.panel.hot", {}, html("ol", {}, ...hottest.map(item)), html("p.note", {}, basis));
}

function flameGraph() {
    return picture({
        top: boxTree(profile.picture, "all threads", profile.samples),
        label: ({ name, total }) => `${shortMethod(name)} · ${share(total)}`,
        describe: ({ own, total }) => `${amount(total)}, ${share(total)} · own ${share(own)}`,
        isMarked: (box) => box.name === hottest[0].name,
        legend: { marked: "Hottest method", own: "Your code", framework: "Framework", root: "Other" },
    });
}

const facts = [`${(profile.durationMs / 1000).toFixed(1)} s recorded`, `${amount(profile.samples)} of ${measure}`];
showPage(
    hottest.length === 0
        ? {
            facts,
            verdict: `The trace holds no ${measure}.`,
            findings: [html("p.panel.healthy", {}, "The process was idle, or the trace was recorded without CPU samples.")],
            sections: [],
        }
        : {
            facts,
            verdict: `${shortMethod(hottest[0].name)} takes ${share(hottest[0][ranked])} of the ${measure}${profile.byInclusive ? ", with its callees" : ""}.`,
            findings: [hotList()],
            sections: [
                section("picture", "Flame graph", "Callers are above their callees. Width is time; order means nothing.", flameGraph()),
                section("table", "Methods", "Open a row to see its callers and callees.", methods.element),
            ],
        },
);
