// A zoomable icicle chart: a box is as wide as its total, and its children hang below it.

/**
 * The parent's position, own weight, total weight, name, kind, and objects. The heaviest is first.
 * @typedef {[number | null, number, number, number, "own" | "framework" | "root", (number | null)?]} BoxData
 */

/**
 * @typedef {object} Box
 * @property {string} name
 * @property {string} kind
 * @property {number} own
 * @property {number} total
 * @property {number | null} [count]
 * @property {Box} [parent]
 * @property {Box[]} children
 */

/** Boxes under this share of the width are gathered into one, which can be zoomed into. */
const NARROWEST_BOX = 0.006;
const ROW_PIXELS = 25;

/** @param {BoxData[]} entries @param {string} name @param {number} total @returns {Box} */
function boxTree(entries, name, total) {
    const top = { name, kind: "root", own: 0, total, children: [] };
    const boxes = [];
    for (const [position, own, total, name, kind, count] of entries) {
        const parent = position === null ? top : boxes[position];
        const box = { name: data.names[name], kind, own, total, count, parent, children: [] };
        parent.children.push(box);
        boxes.push(box);
    }
    for (const parent of [top, ...boxes]) {
        const rest = parent.children.reduce((rest, child) => rest - child.total, parent.total - parent.own);
        if (rest > 0) {
            parent.children.push({ name: "too small for this page", kind: "rest", own: rest, total: rest, parent, children: [] });
        }
    }
    return top;
}

/** @param {Box} parent @param {Box} zoomed @returns {Box[]} */
function visibleChildren(parent, zoomed) {
    // Zooming into a gathering must show some of it, however even its parts are.
    const least = parent === zoomed && parent.kind === "rest" ? 100 : 0;
    const isWide = (box, index) => index < least || box.total >= zoomed.total * NARROWEST_BOX;
    const wide = parent.children.filter(isWide);
    const children = parent.children.filter((box, index) => !isWide(box, index));
    if (children.length < 2) {
        return parent.children;
    }
    const total = children.reduce((sum, box) => sum + box.total, 0);
    return [...wide, { name: `${grouped(children.length)} smaller`, kind: "rest", own: 0, total, parent, children }];
}

/**
 * @param {object} options
 * @param {Box} options.top
 * @param {(box: Box) => string} options.label What is written in a box.
 * @param {(box: Box) => string} options.describe Its figures in full.
 * @param {(box: Box) => boolean} options.isMarked
 * @param {Record<string, string>} options.legend By class of box.
 */
function picture({ top, label, describe, isMarked, legend }) {
    const boxes = html("div.boxes");
    const view = html("div.view", { role: "group", "aria-label": "Zoomable picture" }, boxes);
    const status = html("p.status");
    const reset = html("button.reset", {}, "Reset zoom");
    /** @typedef {{box: Box, element: HTMLElement, depth: number, left: number, width: number}} Drawn */
    /** In the order of depth, and then from the left. @type {Drawn[]} */
    let drawn = [];
    let zoomed = top;
    /** @type {Set<string>} */
    let found = new Set();
    const isFound = (box) => found.has(box.name) || (box.kind === "rest" && box.children.some((child) => found.has(child.name)));

    const tell = (box) => status.replaceChildren(html("code", { title: box.name }, box.name), html("span", {}, describe(box)));

    function draw(box, depth, left, width) {
        const text = `${box.name}: ${describe(box)}`;
        const element = html(`button.box.${box.kind}`, { tabindex: -1, title: text, "aria-label": text }, width > 0.025 && html("span", {}, label(box)));
        element.classList.toggle("marked", isMarked(box));
        element.classList.toggle("found", isFound(box));
        Object.assign(element.style, { top: `${depth * ROW_PIXELS}px`, left: `${left * 100}%`, width: `${width * 100}%` });
        element.onclick = () => zoom(box === zoomed ? (box.parent ?? top) : box).focus();
        element.onpointerenter = () => tell(box);
        element.onfocus = () => {
            drawn.forEach((other) => (other.element.tabIndex = other.element === element ? 0 : -1));
            tell(box);
        };
        drawn.push({ box, element, depth, left, width });
        return element;
    }

    /** @param {Box} box @returns {HTMLElement} Its element. */
    function zoom(box) {
        [zoomed, drawn] = [box, []];
        const above = [];
        for (let parent = box.parent; parent; parent = parent.parent) {
            above.unshift(parent);
        }
        above.forEach((parent, depth) => draw(parent, depth, 0, 1).classList.add("above"));
        const element = draw(box, above.length, 0, 1);
        for (let next = above.length; next < drawn.length; next++) {
            let { box: parent, depth, left, width } = drawn[next];
            if (parent === box || (parent.kind !== "rest" && width >= NARROWEST_BOX)) {
                for (const child of visibleChildren(parent, box)) {
                    draw(child, depth + 1, left, child.total / box.total);
                    left += child.total / box.total;
                }
            }
        }
        boxes.replaceChildren(...drawn.map(({ element }) => element));
        boxes.style.height = `${(drawn.at(-1).depth + 1) * ROW_PIXELS}px`;
        view.scrollTop = (above.length - 3) * ROW_PIXELS;
        element.tabIndex = 0;
        reset.disabled = box === top;
        tell(box);
        return element;
    }

    view.onpointerleave = () => tell(zoomed);
    view.onkeydown = (event) => {
        const index = drawn.findIndex(({ element }) => element === event.target);
        if (index < 0 || event.altKey || event.ctrlKey || event.metaKey) {
            return;
        }
        const { depth, left } = drawn[index];
        const beside = (other) => (other?.depth === depth ? other.element : undefined);
        const move = {
            ArrowLeft: () => beside(drawn[index - 1]),
            ArrowRight: () => beside(drawn[index + 1]),
            ArrowUp: () => drawn.findLast((other) => other.depth === depth - 1 && other.left <= left)?.element,
            ArrowDown: () => drawn.find((other) => other.depth === depth + 1 && other.left === left)?.element,
            Escape: () => zoom(zoomed.parent ?? top),
            Home: () => zoom(top),
        }[event.key];
        if (move) {
            event.preventDefault();
            move()?.focus();
        }
    };
    reset.onclick = () => zoom(top).focus();
    zoom(top);

    const keys = Object.entries(legend).map(([kind, text]) => html("span", {}, html(`i.${kind}`), text));
    const help = html("span.keys", {}, "Click or Enter zooms in · Esc zooms out · arrows move");
    return Object.assign(html("div.panel.picture", {}, html("div.tools.note", {}, ...keys, help, reset), view, status), {
        /** @param {Set<string>} names */
        highlight(names) {
            found = names;
            drawn.forEach(({ box, element }) => element.classList.toggle("found", isFound(box)));
        },
        /** Scrolls to the widest marked box, once the picture is on the page. */
        revealMarked() {
            const [widest] = drawn.filter(({ box }) => isMarked(box)).sort((one, other) => other.width - one.width);
            view.scrollTop = ((widest?.depth ?? 0) + 3) * ROW_PIXELS - view.clientHeight;
        },
    });
}
