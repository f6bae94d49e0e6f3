// The page of a profile, of CPU time or of allocations.

/** @typedef {[name: number, samples: number]} CallData */

/**
 * @typedef {object} ProfileData
 * @property {"cpu" | "estimate" | "wall" | "allocatedBytes"} basis
 * @property {string | null} program
 * @property {number} pid
 * @property {number} unixMs
 * @property {number | null} brokenStackShare
 * @property {number} durationMs
 * @property {number} samples
 * @property {boolean} byInclusive
 * @property {number} methodCount
 * @property {[name: number, fullName: number, module: number, own: number, inclusive: number, callers: CallData[], callees: CallData[], isPlumbing: boolean][]} methods
 * @property {BoxData[]} picture
 */

/** @type {PageData & ProfileData} */
const profile = data;
const HOT_METHODS = 5;
const [measure, basis] = {
    cpu: ["CPU time", "CPU time, by the operating system's clocks."],
    estimate: ["estimated CPU time", "The trace has no CPU readings, so samples that look like work stand in for CPU time."],
    wall: ["wall time", "Wall time of all threads, waits included."],
    allocatedBytes: ["allocated bytes", "An estimate, from a sample about every 100 KB."],
}[profile.basis];

const share = (samples) => percent(samples, profile.samples);
const amount = { cpu: (ms) => `${grouped(ms)} ms`, allocatedBytes: size }[profile.basis] ?? ((samples) => counted(samples, "sample"));

/** @param {string} heading @param {CallData[]} calls */
function callList(heading, calls) {
    const item = ([index, samples]) => {
        const name = profile.names[index];
        return html("li", {}, html("span.figure", {}, share(samples)), methods.link(name, html("code", {}, name)));
    };
    return calls.length > 0 && html("div.calls", {}, html("h3.note", {}, heading), html("ul", {}, ...calls.map(item)));
}

const rows = profile.methods.map(([name, fullName, module, own, inclusive, callers, callees, isPlumbing]) => (
    { name: profile.names[name], fullName: profile.names[fullName], origin: profile.names[module], own, inclusive, callers, callees, isPlumbing }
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
    details: ({ name, fullName, callers, callees }) => [
        callList("Called most by", callers),
        callList("Calls most", callees),
        callers.length + callees.length === 0 && html("p.note", {}, "No caller or callee was sampled."),
        fullName !== name && html("p.note", {}, fullName),
    ],
});

const ranked = profile.byInclusive ? "inclusive" : "own";
const telling = rows.filter((row) => !(profile.byInclusive && row.isPlumbing));
const hottest = telling.filter((row) => row[ranked] >= profile.samples / 100 || row === telling[0]).slice(0, HOT_METHODS);

function hotList() {
    const item = (row) => html("li", {}, withBar(html("span.figure", {}, share(row[ranked])), row[ranked] / profile.samples), methods.link(row.name, html("code", { title: row.fullName }, row.name)));
    return html("div.panel.hot", {}, html("ol", {}, ...hottest.map(item)), html("p.note", {}, basis));
}

function flameGraph() {
    const graph = picture({
        top: boxTree(profile.picture, "all threads", profile.samples),
        label: ({ name, total }) => `${name} · ${share(total)}`,
        describe: ({ own, total }) => `${amount(total)}, ${share(total)} · own ${share(own)}`,
        isMarked: (box) => box.name === hottest[0].name,
        legend: { marked: "Hottest method", own: "Your code", framework: "Framework", root: "Native", found: "Found" },
    });
    methods.onSearch((names) => graph.highlight(names));
    return graph;
}

const facts = [
    [profile.program, profile.pid > 0 && `process ${profile.pid}`].filter(Boolean).join(", "),
    profile.unixMs > 0 && `${new Date(profile.unixMs).toISOString().slice(0, 19).replace("T", " ")} UTC`,
    `${(profile.durationMs / 1000).toFixed(1)} s recorded`,
    `${amount(profile.samples)} of ${measure}`,
    profile.brokenStackShare !== null && `${percent(profile.brokenStackShare, 1)} in broken stacks`,
];
const graph = hottest.length > 0 && flameGraph();
showPage(
    hottest.length === 0
        ? {
            facts,
            verdict: `The trace holds no ${measure}.`,
            findings: [html("p.panel.healthy", {}, "The process was idle, or the trace was recorded without such samples.")],
            sections: [],
        }
        : {
            facts,
            verdict: `${hottest[0].name} takes ${share(hottest[0][ranked])} of the ${measure}${profile.byInclusive ? ", with its callees" : ""}.`,
            findings: [hotList()],
            sections: [
                section("picture", "Flame graph", `Callers are above their callees. Width is ${measure}; order means nothing.`, graph),
                section("table", "Methods", "Open a row to see its callers and callees.", methods.element),
            ],
        },
);
if (graph) {
    graph.revealMarked();
}
