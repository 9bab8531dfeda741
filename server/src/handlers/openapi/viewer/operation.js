// A route is an Operation Object with its `method`, its `path`, and the parameters and security that it inherits.

const contentEntries = (content) => Object.entries(content ?? {}).map(([type, { schema }], index) => schemaEntry({ note: type, schema }, index === 0));

function securityView(route) {
  const withRoles = ([name, roles]) => name + (roles.length ? ` (${roles.join(", ")})` : "");
  const needs = route.security.map((each) => Object.entries(each).map(withRoles).join(" and ") || "none").join(", or ");
  const roles = route["x-roles"]?.join(", ");
  return (needs || roles) && [make("h3", "Security"), needs && make("p", `Credentials: ${needs}`), roles && make("p", `Roles: ${roles}`)];
}

function responseView([code, node]) {
  const { description, headers, content } = resolved(node);
  const isSuccess = code < "4";
  const headerEntries = Object.entries(headers ?? {}).map(([name, each]) => schemaEntry({ ...resolved(each), name, note: "header" }));
  const title = [make(isSuccess ? "b.good" : "b.bad", code), ` ${description ?? ""}`];
  if (!headers && !content) return make("div.entry", title);
  return set(foldout("details.entry", title, () => make("div.nested", headerEntries, contentEntries(content))), { open: isSuccess });
}

function referenceView(route) {
  const body = resolved(route.requestBody);
  // Numbers come first among an object's keys, which would put 400 before 2XX.
  const responses = Object.entries(route.responses ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
  return make(
    "div",
    prose(route.description),
    securityView(route),
    route.parameters.length && [make("h3", "Parameters"), route.parameters.map((each) => schemaEntry({ ...each, note: each.in }))],
    body.content && [make("h3", "Body", !body.required && make("small", " optional")), prose(body.description), contentEntries(body.content)],
    make("h3", "Responses"),
    responses.map(responseView),
  );
}

function editorsOf(route) {
  const extras = extrasEditor([{ title: "query value", place: "query" }, { title: "header", place: "header" }]);
  const parameters = joinedEditor([...route.parameters.map(fieldEditor), extras]);
  const { content, required } = resolved(route.requestBody);
  if (["GET", "HEAD"].includes(route.method)) return { parameters, body: content && { element: make("p", `A browser sends no body with ${route.method}.`) } };
  return { parameters, body: content ? bodyEditor(content, !required) : undeclaredBodyEditor() };
}

// Sends what was entered, and shows the exchange in new elements, so that an earlier one that ends late spoils nothing.
async function tryRoute(route, editors, signal, result) {
  const [target, outcome, area] = [make("p.target"), set(make("p.outcome"), { role: "status" }), make("div")];
  clearResponse(result);
  fill(result, target, outcome, area);
  const names = chosenSchemes(route.security);
  let request;
  let takeCookiesBack;
  try {
    const values = [...editors.parameters.read(), ...names.flatMap((name) => credentials.get(name)?.read() ?? [])];
    const url = urlFor(chosenServer(), route.path, values);
    request = makeRequest({ method: route.method, url, values, ...editors.body?.read?.(), schemes: names.map(schemeNamed), signal });
    takeCookiesBack = lendCookies(url, values);
    const masked = values.map((each) => (each.isSecret ? { ...each, value: "***" } : each));
    fill(target, make("code", `${route.method} ${urlFor(chosenServer(), route.path, masked)}`));
  } catch (mistake) {
    return fill(outcome, make("span.bad", `Not sent. ${mistake.message}`));
  }

  fill(outcome, "Waiting for the response…");
  const began = performance.now();
  const response = await fetch(request).catch(() => null);
  takeCookiesBack();
  if (!response) {
    const cause = request.url.startsWith(`${location.origin}/`) ? "has redirected to another host" : "does not allow this page (CORS)";
    return fill(outcome, signal.aborted ? "Stopped." : make("span.bad", `No response. The server cannot be reached, has closed the connection, or ${cause}.`));
  }
  if (response.status === 401 && names.length) result.insertBefore(make("p", button("Enter credentials", openCredentials)), area);
  await showResponse(response, { began, signal, outcome, area });
}

function tryView(route) {
  if (route.responses?.[101]) return make("div", make("h3", "Try it"), make("p", "This is a WebSocket, which this page cannot try."));
  const editors = editorsOf(route);
  const result = make("div.result");
  let running;
  const send = make("button.send", "Send");
  const stop = set(button("Stop", () => running.abort()), { hidden: true });
  const form = make("form", make("h3", "Try it"), editors.parameters.element, editors.body?.element, make("div.row", send, stop));

  form.onsubmit = async (event) => {
    event.preventDefault();
    running?.abort();
    const own = (running = new AbortController());
    stop.hidden = false;
    await tryRoute(route, editors, own.signal, result);
    if (own !== running) return;
    if (document.activeElement === stop) send.focus();
    stop.hidden = true;
  };
  return make("div", form, result);
}

function routeCard(route) {
  const title = [make(`span.method.${route.method.toLowerCase()}`, route.method), " ", make("code", route.path), " ", make("span.faint", route.summary)];
  const card = foldout("details.card.route", title, () => make("div.sides", referenceView(route), tryView(route)));
  card.classList.toggle("deprecated", route.deprecated === true);
  return card;
}

