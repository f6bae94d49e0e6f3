// A sortable, searchable table whose rows open.

/** @typedef {{name: string, fullName?: string, origin: string}} Row `origin` is the assembly. */

/**
 * @template R
 * @typedef {object} Column
 * @property {string} heading
 * @property {keyof R} key A field that holds a number, or null for unknown.
 * @property {(value: number) => string} format
 * @property {(value: number) => string} [exact] For the tooltip.
 * @property {number} [whole] What a full bar stands for.
 * @property {boolean} [isChange]
 */

const FIRST_ROWS = 30;
const MORE_ROWS = 300;

/** @template R @param {R} row @param {Column<R>} column */
function figureCell(row, { key, format, exact, whole, isChange }) {
    const value = row[key];
    if (value === null) {
        return html("td", { title: "Unknown: the first capture lacks some type names" }, "?");
    }
    const tone = isChange ? ["fell", "same", "rose"][Math.sign(value) + 1] : "";
    const cell = html(`td.${tone}`, exact ? { title: exact(value) } : {}, isChange ? signed(value, format) : format(value));
    return whole ? withBar(cell, value / whole) : cell;
}

/**
 * @template {Row} R
 * @param {object} options
 * @param {string} options.noun What a row is.
 * @param {R[]} options.rows
 * @param {number} options.rowCount With those that the page leaves out.
 * @param {Column<R>[]} options.columns
 * @param {keyof R} options.sortedBy
 * @param {(row: R) => Content[]} options.details
 */
function table({ noun, rows, rowCount, columns, sortedBy, details }) {
    const search = html("input", { type: "search", placeholder: `Search ${noun}s`, "aria-label": `Search ${noun}s` });
    const tally = html("span.tally", { role: "status" });
    const more = html("button.more", {}, "Show more");
    const body = html("tbody");
    const opened = new Set();
    let [isAscending, limit] = [false, FIRST_ROWS];
    /** @type {(names: Set<string>) => void} */
    let onSearch = () => {};

    const headers = [{ heading: noun[0].toUpperCase() + noun.slice(1), key: "name" }, ...columns].map(({ heading, key }) => {
        const button = html("button", {}, heading);
        button.onclick = () => {
            isAscending = key === sortedBy ? !isAscending : key === "name";
            sortedBy = key;
            draw();
        };
        return html("th", { scope: "col", "data-key": key }, button);
    });

    function compare(one, other) {
        const [first, second] = [one[sortedBy], other[sortedBy]];
        if (first === null || second === null) {
            return Number(first === null) - Number(second === null);
        }
        return (sortedBy === "name" ? first.localeCompare(second, "en") : first - second) * (isAscending ? 1 : -1);
    }

    function lines(row) {
        const button = html("button.opener", { title: row.fullName ?? row.name, "aria-expanded": String(opened.has(row)) }, html("code", {}, row.name), html("small", {}, row.origin));
        const line = html("tr.row", {}, html("td", {}, button), ...columns.map((column) => figureCell(row, column)));
        const detailLine = () => html("tr.details", {}, html("td", { colspan: headers.length }, ...details(row)));
        line.onclick = () => {
            if (opened.delete(row)) {
                line.nextSibling.remove();
            } else {
                opened.add(row);
                line.after(detailLine());
            }
            button.setAttribute("aria-expanded", String(opened.has(row)));
            button.focus();
        };
        return opened.has(row) ? [line, detailLine()] : [line];
    }

    function foundRows() {
        const words = search.value.toLowerCase().split(/\s+/);
        const matches = (text) => words.every((word) => text.includes(word));
        return rows.filter((row) => matches(`${row.name} ${row.fullName ?? ""} ${row.origin}`.toLowerCase())).sort(compare);
    }

    function draw() {
        const found = foundRows();
        body.replaceChildren(...found.slice(0, limit).flatMap(lines));
        for (const header of headers) {
            header.ariaSort = header.dataset.key === sortedBy ? (isAscending ? "ascending" : "descending") : null;
        }
        const leftOut = rowCount > rows.length ? `; ${grouped(rowCount - rows.length)} smaller ones are not on this page` : "";
        tally.textContent = (found.length < rows.length ? `${grouped(found.length)} of ` : "") + counted(rows.length, noun) + leftOut;
        more.hidden = found.length <= limit;
        onSearch(new Set(search.value.trim() === "" ? [] : found.map((row) => row.name)));
    }

    /** What Back returns to. */
    const place = () => ({ text: search.value, limit, opened: [...opened].map((row) => rows.indexOf(row)), top: scrollY });
    history.scrollRestoration = "manual";
    addEventListener("popstate", ({ state }) => {
        if (state) {
            [search.value, limit] = [state.text, state.limit];
            opened.clear();
            state.opened.forEach((index) => opened.add(rows[index]));
            draw();
            scrollTo(0, state.top);
        }
    });

    search.oninput = () => {
        limit = FIRST_ROWS;
        draw();
    };
    more.onclick = () => {
        limit += MORE_ROWS;
        draw();
        body.querySelectorAll(".opener")[limit - MORE_ROWS].focus();
    };
    document.addEventListener("keydown", (event) => {
        if (event.key === "/" && event.target !== search) {
            event.preventDefault();
            search.focus();
        }
    });
    draw();

    const grid = html("table", {}, html("thead", {}, html("tr", {}, ...headers)), body);
    return {
        element: html("div.panel", {}, html("div.tools.note", {}, search, tally), grid, more),
        /** @param {typeof onSearch} listener Gets the names that the search finds. */
        onSearch(listener) {
            onSearch = listener;
        },
        /** A button that finds and opens the rows of a name. @param {string} name @param {...Content} content */
        link(name, ...content) {
            const button = html("button.link", {}, ...content);
            button.onclick = () => {
                history.replaceState(place(), "");
                rows.filter((row) => row.name === name).forEach((row) => opened.add(row));
                search.value = name;
                // Longer names match too, and the order may put any number of them first.
                const found = foundRows();
                limit = Math.max(FIRST_ROWS, found.findLastIndex((row) => row.name === name) + 1);
                draw();
                const opener = body.querySelectorAll(".opener")[found.findIndex((row) => row.name === name)] ?? search;
                opener.focus();
                opener.scrollIntoView({ block: "center" });
                history.pushState(place(), "");
            };
            return button;
        },
    };
}
