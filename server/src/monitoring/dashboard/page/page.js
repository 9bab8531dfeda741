const byId = (id) => document.getElementById(id);

// Strings become text nodes, so nothing from the server is ever read as markup.
function make(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const isDrawn = tag === "svg" || tag === "polyline";
  const made = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat().filter(Boolean));
  return made;
}

function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const number = (value) => (value >= 100 ? Math.round(value) : Number(value.toPrecision(2))).toLocaleString("en");
const rate = (value) => `${number(value)}/s`;
const percent = (share) => `${number(100 * share)}%`;
const time = (ms) => (ms >= 120_000 ? `${number(ms / 60_000)} min` : ms >= 1000 ? `${number(ms / 1000)} s` : `${number(ms)} ms`);
const bytes = (value) => (value >= 2 ** 30 ? `${number(value / 2 ** 30)} GiB` : `${number(value / 2 ** 20)} MiB`);
const faint = (text) => make("p.faint", text);
const meter = (value, label) => withAttributes(make("meter"), { value, "aria-label": label });
const figures = (pairs) => make("div.figures", pairs.map(([name, value]) => make("div", make("small", name), make("b", value))));

function table(headings, rows, ifEmpty) {
  if (!rows.length) return faint(ifEmpty);
  const row = (tag, cells) => make("tr", cells.map((cell) => make(tag, cell)));
  return make("table", row("th", headings), rows.map((cells) => row("td", cells)));
}

// `lines` maps members of the history to their names. A capacity far above the load must not flatten the rest.
function chart(history, lines, format) {
  const most = (keys) => Math.max(0, ...history.flatMap((point) => keys.map((key) => point[key])));
  const top = Math.min(most(Object.keys(lines)), 3 * most(Object.keys(lines).filter((key) => key !== "capacity"))) || 1;
  const steps = Math.max(history.length - 1, 30);
  const place = (point, index, key) => `${100 - (100 * (history.length - 1 - index)) / steps},${100 - (100 * point[key]) / top}`;
  const drawn = Object.keys(lines).map((key) => {
    const isShown = (point) => key !== "capacity" || (point.capacity > 0 && point.capacity <= top);
    const points = history.flatMap((point, index) => (isShown(point) ? place(point, index, key) : []));
    return withAttributes(make(`polyline.${key}`), { points: points.join(" ") });
  });
  const label = `${Object.values(lines).join(", ")}, up to ${format(top)}`;
  return make(
    "div",
    make("h3.legend", Object.entries(lines).map(([key, name]) => make(`span.${key}`, name)), make("small", `up to ${format(top)}`)),
    withAttributes(make("svg", drawn), { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label }),
    make("div.axis", make("span", `${time(steps * 2000)} ago`), make("span", "now")),
  );
}

const refusalNames = {
  refused_queue: "The queue was full",
  refused_bytes: "The queue held too much data",
  refused_deadline: "It would have missed its deadline",
  refused_patience: "Its client would have hung up",
  expired: "It expired in the queue",
  shed: "It lost its place to another",
  unsendable: "It was too large for a worker",
  unavailable: "No worker could be reached",
  lost: "Its worker was lost",
};

function executorCard({ name, backend, workers, rates, history, refusals, batch_size, running, clients }) {
  const now = history.at(-1) ?? rates;
  const capacity = now.capacity || rates.capacity;
  const part = (title, content) => make("div", make("h3", title), content);
  const shown = running.slice(0, 8).map(({ what, ms }) => [what, time(ms)]);
  if (running.length > 8) shown.push([`and ${running.length - 8} more`, ""]);
  return make(
    "section.executor",
    make("h2", `Executor ${name} `, make("small", backend + (workers ? `, ${workers} worker${workers === 1 ? "" : "s"}` : ""))),
    figures([
      ["Load", rate(now.load)],
      ["Capacity", capacity ? rate(capacity) : "unknown"],
      ["Goodput", rate(now.goodput)],
      ["Refused", rate(now.refused)],
      ["Waiting", number(rates.waiting)],
      ["Queue wait", time(now.wait_ms)],
      ["Run time", time(now.run_ms)],
      ...(batch_size ? [["Batch size", number(batch_size)]] : []),
    ]),
    make(
      "div.columns",
      chart(history, { load: "load", capacity: "capacity (dashed)", goodput: "goodput", refused: "refused" }, rate),
      chart(history, { wait_ms: "queue wait", run_ms: "run time" }, time),
    ),
    make(
      "div.columns",
      part("Workers now", table(["Running", "For"], shown, "All are idle.")),
      part("Clients", table(["Client", "Share", "Refused"],
        clients.slice(0, 6).map((each) => [each.client || "without an address", [percent(each.share), meter(each.share, "Share")], percent(each.refused)]),
        "None lately.")),
      part("Refusals in the last minute", table(["Reason", "Rate"], Object.entries(refusals).map(([why, value]) => [refusalNames[why] ?? why, rate(value)]), "None lately.")),
    ),
  );
}

function trafficTable(heading, rows, ifEmpty) {
  const cells = (each) => [each.name, rate(each.rate), each.errors ? make("span.bad", percent(each.errors / each.rate)) : "0%", time(each.p50_ms), time(each.p99_ms)];
  return table([heading, "Rate", "Errors", "p50", "p99"], rows.map(cells), ifEmpty);
}

function processPart({ io_lag_p99_ms, throttled, resources }) {
  const cells = ({ name, unit, used, limit }) => {
    const format = unit === "bytes" ? bytes : number;
    return [name, limit ? [`${format(used)} of ${format(limit)}`, meter(used / limit, name)] : format(used)];
  };
  return [figures([["I/O lag, p99", time(io_lag_p99_ms)], ["Throttled", percent(throttled)]]), table(["Resource", "In use"], resources.map(cells))];
}

function jobsPart(jobs) {
  if (!jobs) return faint("This service has none.");
  const ended = Object.entries(jobs.finished).map(([state, value]) => [state[0].toUpperCase() + state.slice(1), rate(value)]);
  return figures([["Queued", number(jobs.queued)], ["Running", number(jobs.running)], ["Stored", number(jobs.stored)], ...ended]);
}

function cacheTable(caches) {
  const cells = (each) => [each.route, rate(each.hits), rate(each.shared), rate(each.stale), rate(each.misses), number(each.workers_saved)];
  return table(["Route", "Hits", "Shared", "Stale", "Misses", "Workers saved"], caches.map(cells), "This service has none.");
}

function requestList(requests, ifEmpty) {
  const entry = ({ route, status, ms, parts, refusal, seconds_ago, client, request_id, trace_id }) =>
    make(
      "div",
      make("p", make("b", route), ` gave ${status} after ${time(ms)}`),
      refusal && make("p.bad", refusal),
      make("p", parts.map((each) => `${each.name} ${time(each.ms)}`).join(" · ")),
      make(
        "small",
        [`${time(Math.max(1000 * seconds_ago, 1000))} ago`, client, request_id && `request ${request_id}`, trace_id && `trace ${trace_id}`]
          .filter(Boolean)
          .join(" · "),
      ),
    );
  return requests.length ? requests.map(entry) : faint(ifEmpty);
}

// Only the contents change, so the focus and the scroll positions stay.
function show(state) {
  const findings = state.findings.map(({ problem, cure }) => make("div.finding", make("p", make("b", problem)), make("p", cure)));
  const contents = {
    findings: findings.length ? findings : make("div.finding.well", "Nothing is holding the service back."),
    executors: state.executors.map(executorCard),
    routes: trafficTable("Route", state.routes, "No request has come in the last minute."),
    upstreams: trafficTable("Upstream", state.upstreams, "This service calls none."),
    process: processPart(state),
    jobs: jobsPart(state.jobs),
    caches: cacheTable(state.caches),
    slow: requestList(state.slow_requests, "None has taken over 100 ms."),
    refused: requestList(state.refused_requests, "None has been refused."),
  };
  for (const [id, content] of Object.entries(contents)) byId(id).replaceChildren(...[content].flat());
  if (byId("settings").textContent !== state.settings) byId("settings").textContent = state.settings;
}

function say(text, isLost = false) {
  if (byId("status").textContent !== text) byId("status").textContent = text;
  document.body.classList.toggle("lost", isLost);
}

let isPaused = false;
let lastContact = new Date();

byId("pause").onclick = ({ target }) => {
  isPaused = !isPaused;
  target.setAttribute("aria-pressed", isPaused);
  say(isPaused ? "Paused." : "Connecting…");
};

// The token leaves the address bar and the history, and lasts as long as the tab.
const tokenKey = `sluice-token:${location.pathname}`;
function takeTokenFromLink() {
  if (!location.hash.startsWith("#token=")) return;
  sessionStorage.setItem(tokenKey, decodeURIComponent(location.hash.slice("#token=".length)));
  history.replaceState(null, "", location.pathname + location.search);
}
takeTokenFromLink();
addEventListener("hashchange", takeTokenFromLink);

byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem(tokenKey,  byId("token").value.replace(/[^!-~]/g, ""));
  byId("token").value = "";
  refresh();
};

async function refresh() {
  try {
    // A URL that is relative to one with a password in it cannot be fetched.
    const answer = await fetch(`${location.origin}${location.pathname}state`, {
      headers: { "X-Sluice-Token": sessionStorage.getItem(tokenKey) ?? "" },
      signal: AbortSignal.timeout(4000),
    });
    byId("login").hidden = answer.headers.get("WWW-Authenticate") !== 'Bearer realm="sluice"';
    if (!byId("login").hidden) return say("Open the link in the server's log, or enter server.dashboard_token.", true);
    if (!answer.ok) return say(`The server answers ${answer.status}. Trying again…`, true);
    const state = await answer.json();
    lastContact = new Date();
    if (isPaused) return;
    show(state);
    say("Live.");
  } catch {
    say(`Lost the server at ${lastContact.toLocaleTimeString()}. Trying again…`, true);
  }
}

for (;;) {
  if (!isPaused && !document.hidden) await refresh();
  await new Promise((resume) => setTimeout(resume, 1000));
}
