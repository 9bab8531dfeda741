// `values` is a list of { place, name, value }.

const valuesIn = (values, place) => values.filter((each) => each.place === place);

function urlFor(server, path, values) {
  const filled = path.replace(/\{([^}]+)\}/g, (_, name) =>
    valuesIn(values, "path").filter((each) => each.name === name).map((each) => encodeURIComponent(each.value)).join(","));
  if (/\/\.\.?(\/|$)/.test(filled)) throw new Error('A browser cannot send "." or ".." as a part of a path.');
  const query = valuesIn(values, "query").map(({ name, value }) => `${encodeURIComponent(name)}=${encodeURIComponent(value)}`);
  return new URL(server + filled + (query.length ? `?${query.join("&")}` : ""));
}

// Throws what to tell the user, where the browser would drop a part of the request without a word.
function makeRequest({ method, url, values, body, type, schemes, signal }) {
  const headers = valuesIn(values, "header").map(({ name, value }) => [name, value]);
  if (type && !headers.some(([name]) => name.toLowerCase() === "content-type")) headers.push(["Content-Type", type]);
  // With its own credentials, the browser would meet a 401 for Basic with a dialog, and keep the response back.
  const needsCookies = valuesIn(values, "cookie").length || schemes.some((each) => each.in === "cookie");
  const credentials = schemes.some(isBasic) && !needsCookies ? "omit" : "same-origin";
  const request = new Request(url, { method, headers, body, credentials, signal, cache: "no-store" });
  const dropped = headers.find(([name]) => !request.headers.has(name));
  if (dropped) throw new Error(`A browser does not let a page set the header ${dropped[0]}.`);
  return request;
}

// A page cannot set the Cookie header. So the cookies are stored for this path alone, until the returned function is called.
function lendCookies(url, values) {
  const cookies = valuesIn(values, "cookie");
  if (cookies.length && url.origin !== location.origin) throw new Error("A browser cannot send cookies of your choice to another server.");
  if (cookies.some(({ name, value }) => /[;=]/.test(name) || value.includes(";"))) throw new Error("A cookie cannot contain a semicolon.");
  const store = (seconds) => {
    for (const { name, value } of cookies) document.cookie = `${name}=${value}; Path=${url.pathname}; SameSite=Strict; Max-Age=${seconds}`;
  };
  store(60);
  return () => store(0);
}

