const METHODS = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
const PLACES = ["path", "query", "header", "cookie"];

// Both are relative to this page, so they keep a proxy's prefix.
const documentUrl = new URL(document.querySelector("[rel=service-desc]").getAttribute("href"), location.href);
const ownRoot = new URL(document.documentElement.dataset.root, location.href);

const chosenServer = () => byId("server").querySelector("select").value;

// The app that serves the page comes first, so that a test reaches no other by accident.
function showServers() {
  const listed = (api.servers ?? []).filter(({ url }) => URL.canParse(url, documentUrl)).map(({ url }) => new URL(url, documentUrl));
  const urls = new Set([ownRoot, ...listed].map((url) => url.href.replace(/\/$/, "")));
  fill(byId("server"), labelled("Server", choice([...urls])));
  byId("server").hidden = urls.size < 2;
}

function routesOf([path, node]) {
  const item = resolved(node);
  return Object.keys(item).filter((key) => METHODS.includes(key)).map((method) => {
    const own = item[method];
    const all = [...(item.parameters ?? []), ...(own.parameters ?? [])].map((each) => resolved(each));
    const parameters = [...new Map(all.map((each) => [`${each.in} ${each.name}`, each])).values()];
    parameters.sort((a, b) => PLACES.indexOf(a.in) - PLACES.indexOf(b.in));
    return { ...own, method: method.toUpperCase(), path, parameters, security: own.security ?? api.security ?? [] };
  });
}

// The routes on the page, each with its card.
const cards = new Map();

function showRoutes() {
  const routes = Object.entries(api.paths ?? {}).flatMap(routesOf);
  const sections = new Map();
  for (const route of routes) {
    const tag = route.tags?.[0] ?? (routes.some((each) => each.tags?.length) ? "Other routes" : "Routes");
    if (!sections.has(tag)) sections.set(tag, make("section", make("h2", tag)));
    const card = sections.get(tag).appendChild(routeCard(route));
    card.addEventListener("toggle", () => card.open && history.replaceState(null, "", fragmentOf(route)));
    cards.set(route, card);
  }
  fill(byId("routes"), [...sections.values()]);
}

const fragmentOf = (route) => `#${encodeURIComponent(route.operationId ?? route.method + route.path)}`;

function openLinkedRoute() {
  const card = [...cards].find(([route]) => fragmentOf(route) === location.hash)?.[1];
  if (!card) return;
  card.open = true;
  card.firstElementChild.focus();
  card.scrollIntoView();
}

function applyFilter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const [{ method, path, summary, tags, operationId }, card] of cards) {
    const text = [method, path, summary, tags, operationId].join(" ").toLowerCase();
    card.hidden = !words.every((word) => text.includes(word));
  }
  for (const section of byId("routes").children) section.hidden = !section.querySelector(".route:not([hidden])");
  const matches = [...cards.values()].filter((card) => !card.hidden).length;
  fill(byId("count"), cards.size ? words.length && `${matches} of ${cards.size} routes` : "The document lists no routes.");
  byId("schemas").hidden = words.length > 0 || byId("schemas").children.length < 2;
}

function showDocument() {
  fill(byId("title"), document.title, " ", make("small", api.info?.version));
  fill(byId("about"), prose(api.info?.description), make("p", set(make("a", `OpenAPI ${api.openapi} document`), { href: documentUrl })));
  showServers();
  showCredentials();
  showRoutes();
  for (const [name, schema] of Object.entries(api.components?.schemas ?? {})) {
    const content = () => [make("p.faint", typeName(schema)), schemaDetails(schema), schemaParts(schema)];
    byId("schemas").append(foldout("details.card", make("code", name), content));
  }
  applyFilter();
  document.querySelector("main").hidden = false;
  openLinkedRoute();
}

// Throws what to tell the user.
async function fetchDocument() {
  const unreachable = () => Promise.reject(new Error("The server does not answer."));
  const response = await fetch(documentUrl, { cache: "no-store", signal: AbortSignal.timeout(20_000) }).catch(unreachable);
  const text = await response.text().catch(unreachable);
  if (!response.ok) throw new Error(`The server answered with the status ${response.status}.`);
  const found = await Promise.resolve(text).then(parseJson).catch(() => null);
  if (!found?.openapi) throw new Error("The answer is not an OpenAPI document.");
  return found;
}

async function load() {
  byId("retry").hidden = true;
  fill(byId("status"), "Loading the API document…");
  try {
    api = await fetchDocument();
    showDocument();
    fill(byId("status"));
  } catch (failure) {
    fill(byId("status"), make("span.bad", `The API document could not be loaded from ${documentUrl}. ${failure.message}`));
    byId("retry").hidden = false;
  }
}

fill(byId("title"), document.title);
byId("retry").onclick = load;
byId("filter").oninput = applyFilter;
addEventListener("hashchange", openLinkedRoute);
load();
