// What every page uses. Names come from other people's programs, so they only ever become text nodes.

/**
 * @typedef {object} PageData
 * @property {string} title
 * @property {string[]} warnings
 * @property {string[]} names Other fields refer to these by index.
 */

/** @typedef {Node | string | false | null | undefined} Content */

const data = JSON.parse(document.getElementById("data").textContent);

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string | number>} attributes
 * @param {Content[]} children
 */
function fill(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        element.setAttribute(name, String(value));
    }
    element.append(...children.filter(Boolean));
    return element;
}

/**
 * @param {string} selector A tag and its classes, such as `p.note`.
 * @param {Record<string, string | number>} attributes
 * @param {...Content} children
 * @returns {HTMLElement}
 */
function html(selector, attributes = {}, ...children) {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElement(tag);
    element.classList.add(...classes.filter(Boolean));
    return fill(element, attributes, children);
}

/** @param {number} number */
const grouped = (number) => number.toLocaleString("en-US");

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** `612 MB`, in powers of 1024. @param {number} bytes */
function size(bytes) {
    const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
    const amount = bytes / 1024 ** power;
    return `${amount.toFixed(power > 0 && amount < 10 ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} change @param {(amount: number) => string} format */
const signed = (change, format) => (change === 0 ? "0" : (change > 0 ? "+" : "−") + format(Math.abs(change)));

/** @param {number} part @param {number} whole */
const percent = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

/** `List<Order>`, for where there is little room. @param {string} name */
const withoutNamespaces = (name) => name.replace(/(?<![\w./:])(?:[A-Z]\w*\.)+(?=[\w<])/g, "");

/** Draws a bar behind an element's text. @param {HTMLElement} element @param {number} share From 0 to 1. */
function withBar(element, share) {
    element.classList.add("bar");
    element.style.setProperty("--share", `${100 * share}%`);
    return element;
}

/** @param {string} id @param {string} heading @param {string} hint @param {...Content} content */
const section = (id, heading, hint, ...content) =>
    html("section", { id }, html("header", {}, html("h2", {}, heading), html("p.note", {}, hint)), ...content);

/**
 * @param {object} page
 * @param {(string | false)[]} page.facts Where the data is from.
 * @param {string} page.verdict
 * @param {Content[]} page.findings What backs the verdict.
 * @param {Content[]} page.sections
 */
function showPage({ facts, verdict, findings, sections }) {
    document.title = data.title;
    const warnings = data.warnings.map((message) => html("p.warning", {}, html("strong", {}, "Warning: "), message));
    const source = html("p.source", {}, html("strong", {}, data.title), ...facts.map((fact) => fact && html("span", {}, fact)));
    document.body.append(
        html("main", {}, html("section", { id: "verdict" }, source, html("h1", {}, verdict), ...warnings, ...findings), ...sections),
        html("footer.note", {}, "Made by memory-introspect. This page is complete in itself, and makes no network request."),
    );
}
