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

const SIGN_IN = "Your sign-in has expired, or may not capture. Open this page in a new tab to sign in, then try again here.";
const NO_ANSWER = "The server did not answer. The app may have stopped or restarted.";

// The server keeps nothing, so a report lives in this tab until it is saved. A file is saved at once.
function addResult(response, blob) {
    const [, disposition, name] = /(\w+); filename="(.+)"/.exec(response.headers.get("Content-Disposition")) ?? [];
    // A proxy may answer with its own sign-in page.
    if (!name) {
        throw new Error(SIGN_IN);
    }
    const url = URL.createObjectURL(blob);
    const row = Object.assign(document.createElement("li"), { className: "unsaved" });
    const save = link("Save", url, { className: "save", download: name });
    save.onclick = () => row.classList.remove("unsaved");
    row.append(`${name} (${Math.ceil(blob.size / 1024).toLocaleString()} KB)`);
    row.append(...(disposition === "inline" ? [link("Open", url, { className: "open", target: "_blank" })] : []), save);
    results.prepend(row);
    if (disposition === "attachment") {
        save.click();
    }
}

async function reasonFor(response) {
    const body = await response.json().catch(() => null);
    const usual = { 0: SIGN_IN, 401: SIGN_IN, 403: SIGN_IN, 502: NO_ANSWER, 503: NO_ANSWER, 504: NO_ANSWER }[response.status];
    return body?.error?.message ?? usual ?? `The server answered ${response.status}.`;
}

function unanswered() {
    throw new Error(NO_ANSWER);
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
        // A redirect leads to a sign-in page, which must not pass for a report. Its status is 0.
        const response = await fetch(`${base}/${route}?${query}`, {
            method: "POST",
            headers: { "X-Memory-Introspect": "1" },
            redirect: "manual",
            signal: request.signal,
        }).catch(unanswered);
        if (!response.ok) {
            throw new Error(await reasonFor(response));
        }
        addResult(response, await response.blob().catch(unanswered));
        say("Done.");
    } catch (error) {
        say(request.signal.aborted ? "Cancelled." : error.message, !request.signal.aborted);
    } finally {
        captures.disabled = false;
        cancel.hidden = true;
    }
}

captures.addEventListener("submit", capture);
addEventListener("beforeunload", (event) => {
    if (captures.disabled || results.querySelector(".unsaved")) {
        event.preventDefault();
    }
});
