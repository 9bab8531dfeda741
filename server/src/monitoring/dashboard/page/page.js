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

function executorCard({ name, backend, workers, rates, history, refusals, batch_size, running, clients, routes }) {
  const now = history.at(-1) ?? rates;
  const capacity = now.capacity || rates.capacity;
  const part = (title, content) => make("div", make("h3", title), content);
  const shown = running.slice(0, 8).map(({ what, ms }) => [what, time(ms)]);
  if (running.length > 8) shown.push([`and ${running.length - 8} more`, ""]);
  const card = make(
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
      part("Clients", table(["Client", "Asks for", "Gets", "Refused"],
        clients.slice(0, 6).map((each) => [each.client || "without an address", percent(each.load), percent(each.share), percent(each.refused)]),
        "None lately.")),
      part("Routes", table(["Route", "Asks for"], routes.slice(0, 6).map((each) => [each.route, [percent(each.load), meter(each.load, "Asks for")]]), "None lately.")),
      part("Refusals in the last minute", reasonTable(refusals, refusalNames)),
    ),
  );
  return withAttributes(card, { id: `executor-${name}` });
}

function trafficTable(heading, rows, ifEmpty) {
  const share = (each, part) => percent(each.rate ? each[part] / each.rate : 0);
  const cells = (each) => [
    each.name,
    rate(each.rate),
    each.errors ? make("span.bad", share(each, "errors")) : "0%",
    share(each, "refused"),
    share(each, "hang_ups"),
    ...[each.p50_ms, each.p99_ms].map((ms) => (ms ? time(ms) : "–")),
  ];
  return table([heading, "Rate", "Failed", "Refused", "Hung up", "p50", "p99"], rows.map(cells), ifEmpty);
}

const closeNames = {
  idle: "It was idle",
  bad_input: "Its input was malformed or too slow",
  stalled_reader: "Its client stopped reading",
  memory: "Memory was short",
  connection_limit: "The server had too many",
  client_limit: "Its client had too many",
  handshake_overload: "There was no time for its handshake",
  tls_failure: "TLS failed",
  proxy_header: "It had no valid PROXY header",
};

const reasonTable = (rates, names) =>
  table(["Reason", "Rate"], Object.entries(rates).map(([why, value]) => [names[why] ?? why, rate(value)]), "None lately.");

function processPart({ io_lag_p99_ms, throttled, resources, new_connections, closed_connections }) {
  const cells = ({ name, unit, used, limit }) => {
    const format = unit === "bytes" ? bytes : number;
    return [name, limit ? [`${format(used)} of ${format(limit)}`, meter(used / limit, name)] : format(used)];
  };
  return [
    figures([["I/O lag, p99", time(io_lag_p99_ms)], ["Throttled", percent(throttled)], ["New connections", rate(new_connections)]]),
    table(["Resource", "In use"], resources.map(cells)),
    make("h3", "Connections that the server has closed or refused"),
    reasonTable(closed_connections, closeNames),
  ];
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
      make("p", make("b", route), ` ${status === 499 ? "was given up" : `gave ${status}`} after ${time(ms)}`),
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

// The ids of the parts of the page that have the figures behind a finding.
function evidenceFor({ kind, subject }) {
  if (["overload", "stuck_worker", "crash", "killed_worker", "no_workers"].includes(kind)) return `executor-${subject}`;
  if (["job_store_full", "job_store_down", "job_backlog", "failing_jobs"].includes(kind)) return "jobs";
  if (["in_flight", "rate_limited", "light_overload"].includes(kind)) return "refused";
  if (["blocking_route", "moved_route", "hanging_requests"].includes(kind)) return "routes";
  if (kind === "upstream") return "upstreams";
  if (kind === "failed_reload") return "settings";
  return subject || kind === "slow_uploads" ? "failed" : "process";
}

function findingsPart({ findings, routes, window_s }) {
  const entry = (each) =>
    make(
      "div.finding",
      make("p", make("b", each.problem)),
      make("p", each.cure),
      each.change && make("pre", each.change),
      make("small", withAttributes(make("a", "The figures"), { href: `#${evidenceFor(each)}` }), each.manual && ` · In the manual: ${each.manual}`),
    );
  const failed = Math.round(routes.reduce((sum, each) => sum + each.errors * window_s, 0));
  const rest = failed ? ` In the last minute, ${number(failed)} of the requests failed, which is at most 1% of any route's for any one cause.` : "";
  return findings.length ? findings.map(entry) : make("div.finding.well", "Nothing is holding the service back." + rest);
}

// Only what differs is replaced, so the focus, a selection and the scroll positions stay.
function update(parent, children) {
  const shell = (node) => node.cloneNode(false);
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (shell(old).isEqualNode(shell(child))) update(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function show(state) {
  const contents = {
    findings: findingsPart(state),
    executors: state.executors.map(executorCard),
    routes: trafficTable("Route", state.routes, "No request has come in the last minute."),
    upstreams: trafficTable("Upstream", state.upstreams, "This service calls none."),
    process: processPart(state),
    jobs: jobsPart(state.jobs),
    caches: cacheTable(state.caches),
    slow: requestList(state.slow_requests, "None has taken over 100 ms."),
    failed: requestList(state.failed_requests, "None has failed."),
    refused: requestList(state.refused_requests, "None has been refused."),
    settings: document.createTextNode(state.settings),
  };
  for (const [id, content] of Object.entries(contents)) update(byId(id), [content].flat());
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
    if (!answer.ok) {
      const { detail } = await answer.json().catch(() => ({}));
      return say(`The server answers ${answer.status}${detail ? `: ${detail}` : ""}. Trying again…`, true);
    }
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
