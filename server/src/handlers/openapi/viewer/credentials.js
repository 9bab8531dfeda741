// The editors of the security schemes, by name. Like those of parameters, they read a list of { place, name, value }.
const credentials = new Map();

const isBasic = (scheme) => scheme.type === "http" && scheme.scheme.toLowerCase() === "basic";
const schemeNamed = (name) => resolved(api.components?.securitySchemes?.[name]);

function credentialEditor(scheme) {
  const secret = textInput({ type: "password" });
  const authorization = (value) => [{ place: "header", name: "Authorization", value }];
  if (scheme.type === "mutualTLS") return { element: make("p", "The browser asks for a certificate by itself."), read: () => [] };
  if (scheme.type === "apiKey") {
    if (scheme.in === "cookie") secret.placeholder = "Empty for the cookie that the browser has";
    const read = () => (secret.value ? [{ place: scheme.in, name: scheme.name, value: secret.value, isSecret: true }] : []);
    return { element: labelled([make("code", scheme.name), make("small", ` ${scheme.in}`)], secret), read };
  }
  if (isBasic(scheme)) {
    const user = textInput();
    const encoded = () => btoa(String.fromCharCode(...new TextEncoder().encode(`${user.value}:${secret.value}`)));
    const read = () => (user.value || secret.value ? authorization(`Basic ${encoded()}`) : []);
    return { element: [labelled("User", user), labelled("Password", secret)], read };
  }
  const word = scheme.type === "http" ? scheme.scheme.replace(/^bearer$/i, "Bearer") : "Bearer";
  const token = () => secret.value.trim().replace(/^bearer +/i, "");
  return { element: labelled("Token", secret), read: () => (token() ? authorization(`${word} ${token()}`) : []) };
}

const isEntered = (name) => credentials.get(name)?.read().length > 0;

function showCredentials() {
  const panel = byId("credentials");
  for (const name of Object.keys(api.components?.securitySchemes ?? {})) {
    credentials.set(name, credentialEditor(schemeNamed(name)));
    const group = make("div", make("h3", name), prose(schemeNamed(name).description), credentials.get(name).element);
    panel.append(set(group, { role: "group", ariaLabel: name }));
  }
  panel.hidden = !credentials.size;
  panel.oninput = () => fill(byId("entered"), [...credentials.keys()].filter(isEntered).join(", ") || "none entered");
  panel.oninput();
}

function openCredentials() {
  byId("credentials").open = true;
  byId("credentials").querySelector("input")?.focus();
}

// Any one of `requirements` is enough. This gives the names in the one that is nearest to being met.
function chosenSchemes(requirements) {
  const alternatives = requirements.map(Object.keys).filter((names) => names.length);
  return alternatives.find((names) => names.every(isEntered)) ?? alternatives.find((names) => names.some(isEntered)) ?? alternatives[0] ?? [];
}

