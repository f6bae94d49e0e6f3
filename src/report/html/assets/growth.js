// The growth chart: the heap and its first suspects, capture by capture.

/** @typedef {{name: string, tone: string, bytes: number[]}} Line */

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...Content} children */
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A round number of bytes, of which at most four reach `most`. @param {number} most */
function axisStep(most) {
    const unit = 1024 ** Math.floor(Math.log2(Math.max(most / 4, 1)) / 10);
    return unit * [1, 2, 5, 10, 20, 50, 100, 200, 500, 1024].find((step) => 4 * step * unit >= most);
}

/** @param {number} milliseconds */
function elapsed(milliseconds) {
    const seconds = milliseconds / 1000;
    const [amount, unit] = seconds < 120 ? [seconds, "s"] : seconds < 7200 ? [seconds / 60, "min"] : [seconds / 3600, "h"];
    return `+${Number(amount.toFixed(1))} ${unit}`;
}

/** @param {Line} line */
const lineSummary = ({ name, bytes }) => `${name}: ${size(bytes[0])} to ${size(bytes.at(-1))}`;

/** @param {Line[]} lines @param {(number | null)[]} times In Unix milliseconds. @param {number} width In pixels. */
function plot(lines, times, width) {
    const [height, left, right, top, bottom] = [170, 66, 40, 14, 26];
    const most = lines.flatMap((line) => line.bytes).reduce((most, bytes) => Math.max(most, bytes), 1);
    const step = axisStep(most);
    const steps = Math.ceil(most / step);
    // Without usable times, the captures are spaced evenly.
    const isTimed = times.every((time, index) => time !== null && (index === 0 || time > times[index - 1]));
    const places = times.map((time, index) => (isTimed ? time - times[0] : index));
    const x = (index) => left + ((width - left - right) * places[index]) / places.at(-1);
    const y = (bytes) => height - bottom - ((height - top - bottom) * bytes) / (steps * step);

    const description = lines.map(lineSummary).join("; ");
    const chart = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description });
    for (let bytes = 0; bytes <= steps * step; bytes += step) {
        chart.append(
            svg("line", { x1: left, x2: width - right, y1: y(bytes), y2: y(bytes) }),
            svg("text", { x: left - 10, y: y(bytes) + 4, "text-anchor": "end" }, size(bytes).replace(".0", "")),
        );
    }
    let labelled = -Infinity;
    places.forEach((place, index) => {
        if (x(index) - labelled >= 80) {
            labelled = x(index);
            const text = !isTimed ? `#${index + 1}` : index === 0 ? "first" : elapsed(place);
            chart.append(svg("text", { x: labelled, y: height - 7, "text-anchor": "middle" }, text));
        }
    });
    for (const { name, tone, bytes } of lines) {
        const points = bytes.map((amount, index) => `${x(index)},${y(amount)}`).join(" ");
        const dots = bytes.map((amount, index) =>
            svg("circle", { cx: x(index), cy: y(amount), r: 3.5 }, svg("title", {}, `${name}, capture ${index + 1}: ${size(amount)}`)),
        );
        chart.append(fill(svg("g", { class: tone }, svg("polyline", { points })), {}, dots));
    }
    return chart;
}

/** It is drawn anew for each width, so that its text keeps its size. @param {Line[]} lines @param {(number | null)[]} times */
function growthChart(lines, times) {
    const frame = html("div.plot", {}, plot(lines, times, 1100));
    new ResizeObserver(() => frame.replaceChildren(plot(lines, times, frame.clientWidth))).observe(frame);
    const keys = lines.map((line) => html("span", {}, html(`i.${line.tone}`), lineSummary(line)));
    return html("div.panel.chart", {}, html("div.tools.note", {}, ...keys), frame);
}
