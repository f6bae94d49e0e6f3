"use strict";

const [captures, statusLine, cancel, results] = ["captures", "status", "cancel", "results"].map(id => document.getElementById(id));
const base = location.origin + location.pathname.replace(/\/$/, "");

function say(text, failed = false) {
    statusLine.textContent = text;
    statusLine.classList.toggle("failed", failed);
}

function link(text, href, properties) {
    return Object.assign(document.createElement("a"), { textContent: text, href }, properties);
}

// The server keeps nothing, so a result lives in this tab until it is saved.
function addResult(route, response, blob) {
    const attachment = /filename="(.+)"/.exec(response.headers.get("Content-Disposition"))?.[1];
    const name = attachment ?? `${route}.${blob.type.includes("json") ? "json" : "html"}`;
    const url = URL.createObjectURL(blob);
    const row = document.createElement("li");
    row.append(`${new Date().toLocaleTimeString()} ${name} (${Math.ceil(blob.size / 1024).toLocaleString()} KB)`);
    if (!attachment) {
        row.append(link("Open", url, { className: "open", target: "_blank" }));
    }
    row.append(link("Save", url, { className: "save", download: name }));
    results.prepend(row);
}

async function reasonFor(response) {
    const body = await response.json().catch(() => null);
    return body?.error?.message ?? `The server answered ${response.status}.`;
}

async function capture(event) {
    event.preventDefault();
    const route = event.target.dataset.route;
    const query = new URLSearchParams(new FormData(event.target, event.submitter));
    const request = new AbortController();
    cancel.onclick = () => request.abort();
    captures.disabled = true;
    cancel.hidden = false;
    say("Capturing…");
    try {
        // A redirect leads to a sign-in page, which must not pass for a report.
        const response = await fetch(`${base}/${route}?${query}`, {
            method: "POST",
            headers: { "X-Memory-Introspect": "1" },
            redirect: "manual",
            signal: request.signal,
        });
        if (response.type === "opaqueredirect") {
            throw new Error("Reload the page to sign in again.");
        }
        if (!response.ok) {
            throw new Error(await reasonFor(response));
        }
        addResult(route, response, await response.blob());
        say("Done.");
    } catch (error) {
        say(request.signal.aborted ? "Cancelled." : error.message, !request.signal.aborted);
    } finally {
        captures.disabled = false;
        cancel.hidden = true;
    }
}

captures.addEventListener("submit", capture);
