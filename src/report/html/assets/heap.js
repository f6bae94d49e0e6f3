// The page of one capture, or of several.

/**
 * As `findLeaks` reports it. The last three come with a series.
 * @typedef {object} Suspect
 * @property {string} id
 * @property {string} displayName
 * @property {number} count
 * @property {number} retainedBytes
 * @property {string[]} path
 * @property {string[][]} alsoHeldBy
 * @property {{description: string, stack: {method: string, file: string | null, line: number | null}[]}[]} allocationSites
 * @property {string | null} detail
 * @property {string | null} advice
 * @property {number} share
 * @property {number} [countDelta]
 * @property {number} [bytesDelta]
 * @property {{count: number, bytes: number}[]} [series]
 */

/**
 * @typedef {object} Unexplained
 * @property {number} bytes
 * @property {number} share
 * @property {{displayName: string, bytesDelta: number, paths: {path: string[], share: number}[]}[]} types
 */

/** @typedef {[step: number, count: number]} PathData */

/**
 * @typedef {object} HeapData
 * @property {string} process
 * @property {number} pid
 * @property {string} runtime
 * @property {{snapshots: {objects: number, bytes: number, unixMs: number | null}[], suspects: Suspect[], omitted: number, ignored: string[], notes: Suspect[], unexplained: Unexplained | null}} verdict
 * @property {BoxData[]} picture
 * @property {number} typeCount
 * @property {[name: number, assembly: number, count: number, bytes: number, retained: number, countDelta: number | null, bytesDelta: number | null, paths: PathData[]][]} types
 * @property {[parent: number | null, name: number][]} steps
 */

/** @type {PageData & HeapData} */
const heap = data;
const { snapshots, suspects, omitted, ignored, notes, unexplained } = heap.verdict;
const suspectCount = suspects.length + omitted;
const [first, latest, intervals] = [snapshots[0], snapshots.at(-1), snapshots.length - 1];
const OPEN_SUSPECTS = 3;

/** @param {string[]} path From the root down. @param {number} [count] */
function pathLine(path, count) {
    const step = (name, index) => {
        const text = index === 0 ? name : withoutNamespaces(name);
        return html("li", {}, html("code", { title: name }, index === path.length - 1 && count !== undefined ? `${grouped(count)} × ${text}` : text));
    };
    return html("ol.path", { "aria-label": "Path from the root" }, ...path.map(step));
}

/** @param {{name: string, count: number, paths: PathData[]}} row */
function rootPaths(row) {
    if (row.count === 0) {
        return [html("p.note", {}, "The latest capture has no object of this type.")];
    }
    const lines = row.paths.map(([last, count]) => {
        const path = [];
        for (let step = last; step !== null; step = heap.steps[step][0]) {
            path.unshift(heap.names[heap.steps[step][1]]);
        }
        // A collection's storage has no step of its own.
        return pathLine(path.at(-1) === row.name ? path : [...path, row.name], count);
    });
    const rest = row.paths.reduce((rest, [, count]) => rest - count, row.count);
    return [...lines, rest > 0 && html("p.note", {}, `… and ${grouped(rest)} on other paths.`)];
}

const exactBytes = (bytes) => `${grouped(bytes)} bytes`;
const changeColumns = [
    { heading: "Count +/−", key: "countDelta", format: grouped, isChange: true },
    { heading: "Size +/−", key: "bytesDelta", format: size, exact: exactBytes, isChange: true },
];
const types = table({
    noun: "type",
    rows: heap.types.map(([name, assembly, count, bytes, retained, countDelta, bytesDelta, paths]) => (
        { name: heap.names[name], origin: heap.names[assembly], count, bytes, retained, countDelta, bytesDelta, paths }
    )),
    rowCount: heap.typeCount,
    columns: [
        ...(intervals > 0 ? changeColumns : []),
        { heading: "Count", key: "count", format: grouped },
        { heading: "Size", key: "bytes", format: size, exact: exactBytes },
        { heading: "Retained", key: "retained", format: size, exact: exactBytes, whole: latest.bytes },
    ],
    sortedBy: intervals > 0 ? "bytesDelta" : "retained",
    details: rootPaths,
});

/** @param {Suspect["allocationSites"][number]} allocationSite */
function site({ description, stack }) {
    const frame = ({ method, file, line }) => html("li", {}, html("code", {}, method), file !== null && html("span.note", {}, ` ${file}:${line}`));
    return html("details.site", {}, html("summary", {}, description), html("ol", { "aria-label": "Stack, from the allocation outwards" }, ...stack.map(frame)));
}

/** @param {Suspect} suspect @param {string} rank */
function suspectCard(suspect, rank) {
    const share = `${Math.round(suspect.share * 100)}%`;
    const facts = suspect.series
        ? [
            `${signed(suspect.bytesDelta, size)}, ${share} of all growth`,
            suspect.countDelta > 0 && `+${counted(suspect.countDelta, "object")}`,
        ]
        : [`${share} of the heap`];
    const heading = html("h3", {}, html("span.rank", {}, rank), types.link(suspect.displayName, suspect.displayName), html("span", {}, size(suspect.retainedBytes)));
    return html(
        "article.panel.suspect",
        {},
        html("header", {}, heading, html("span.note", {}, facts.filter(Boolean).join(" · ")), html("code.id.note", {}, `id ${suspect.id}`)),
        pathLine(suspect.path, suspect.count),
        ...suspect.alsoHeldBy.flatMap((path) => [html("p.note", {}, "Also held by"), pathLine(path)]),
        ...suspect.allocationSites.map(site),
        suspect.detail && html("p", {}, suspect.detail),
        suspect.advice && html("p.advice", {}, suspect.advice),
    );
}

function verdict() {
    const state = intervals > 0 ? `The heap went from ${size(first.bytes)} to ${size(latest.bytes)}.` : `The heap holds ${size(latest.bytes)}.`;
    const rank = suspectCount > 1 ? `first of ${grouped(suspectCount)} suspects` : "suspect";
    return `${state} ${suspects.length > 0 ? `The ${rank} is ${withoutNamespaces(suspects[0].displayName)}.` : ignored.length > 0 ? "No suspect but those that were ignored." : "No suspect."}`;
}

/** The growth that no holder accounts for, with paths where that is most of it. */
function rest() {
    const types = unexplained.types.map((type) => `${withoutNamespaces(type.displayName)} ${signed(type.bytesDelta, size)}`);
    const paths = unexplained.types.flatMap((type) => type.paths.flatMap(({ path, share }) => [
        html("p.note", {}, `${Math.round(share * 100)}% of the remaining ${withoutNamespaces(type.displayName)}, old and new:`),
        pathLine(path),
    ]));
    const summary = `Unexplained: ${signed(unexplained.bytes, size)}, ${Math.round(unexplained.share * 100)}% of all growth, mostly ${types.join(", ")}.`;
    return paths.length > 0 ? html("article.panel.suspect", {}, html("p", {}, summary), ...paths) : html("p.note", {}, summary);
}

function findings() {
    const cards = suspects.map((suspect, index) => suspectCard(suspect, String(index + 1)));
    const folded = cards.splice(OPEN_SUSPECTS);
    const hasLeads = unexplained?.types.some((type) => type.paths.length > 0);
    const reason = intervals > 0
        ? "No holder grew in every interval."
        : "No holder has an outsized share. Several captures, taken under load, show slow leaks.";
    return [
        suspectCount + ignored.length + notes.length === 0 && !hasLeads && html("p.panel.healthy", {}, reason),
        ...cards,
        folded.length > 0 && html("details", {}, html("summary", {}, counted(folded.length, "more suspect")), ...folded),
        omitted > 0 && html("p.note", {}, `This page leaves out ${counted(omitted, "smaller suspect")}.`),
        ignored.length > 0 && html("p.note", {}, `Ignored on request: ${ignored.join(", ")}.`),
        ...notes.map((note) => suspectCard(note, "Note")),
        unexplained?.bytes > 0 && rest(),
    ];
}

function growth() {
    const lines = suspects.slice(0, OPEN_SUSPECTS).map(({ displayName, series }, index) => (
        { name: `${index + 1}. ${withoutNamespaces(displayName)}`, tone: `line${index + 1}`, bytes: series.map((total) => total.bytes) }
    ));
    const whole = { name: "Whole heap", tone: "line0", bytes: snapshots.map((capture) => capture.bytes) };
    const chart = growthChart([whole, ...lines], snapshots.map((capture) => capture.unixMs));
    return section("growth", "Growth", "Live bytes in each capture. A suspect's earlier bytes follow from its counts.", chart);
}

function retainedMemory() {
    const suspected = new Set(suspects.map((suspect) => suspect.displayName));
    const isMarked = (box) => suspected.has(box.name) && box.total >= latest.bytes / 100;
    return picture({
        top: boxTree(heap.picture, "whole heap", latest.bytes),
        label: ({ name, kind, count, total }) => `${count > 1 ? `${grouped(count)} × ` : ""}${kind === "root" ? name : withoutNamespaces(name)} · ${size(total)}`,
        describe: ({ count, own, total }) =>
            `${size(total)}, ${percent(total, latest.bytes)} of the heap${count ? ` · ${counted(count, "object")} of ${size(own)}` : ""}`,
        isMarked,
        legend: { ...(suspects.length > 0 && { marked: "Suspect's type" }), own: "Your types", framework: "Framework", root: "Roots" },
    });
}

showPage({
    facts: [
        [heap.process, heap.pid > 0 && `(pid ${heap.pid})`].filter(Boolean).join(" "),
        heap.runtime && `.NET ${heap.runtime}`,
        latest.unixMs !== null && new Date(latest.unixMs).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" }),
        intervals > 0 && counted(snapshots.length, "capture"),
        counted(latest.objects, "object"),
    ],
    verdict: verdict(),
    findings: findings(),
    sections: [
        intervals > 0 && growth(),
        latest.bytes > 0 && section("picture", "Retained memory", "Each box alone keeps alive what hangs below it.", retainedMemory()),
        section("table", "Types", `Open a row to see what holds it.${intervals > 0 ? " Changes are since the first capture." : ""}`, types.element),
    ],
});
