const MAX_SHOWN = 200_000;
const MAX_KEPT_MIB = 256;

const timeText = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);
const sizeText = (bytes) => (bytes < 1e4 ? `${bytes} bytes` : bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

function fileNameOf(response) {
  const disposition = response.headers.get("Content-Disposition") ?? "";
  const [, encoded] = disposition.match(/filename\*=utf-8''([^;]+)/i) ?? [];
  const [, quoted, bare] = disposition.match(/filename=(?:"([^"]*)"|([^;]+))/i) ?? [];
  const decoded = (text) => new URLSearchParams(`name=${text.replace(/[+&]/g, encodeURIComponent)}`).get("name");
  if (encoded || quoted || bare) return encoded ? decoded(encoded) : (quoted ?? bare);
  const name = decoded(new URL(response.url).pathname.split("/").at(-1)) || "response";
  const [, ending] = response.headers.get("Content-Type")?.match(/[/+]([a-z0-9]{2,4})\s*(;|$)/) ?? [];
  return ending && !name.includes(".") ? `${name}.${ending}` : name;
}

function decoderFor(type) {
  try {
    return new TextDecoder(type.match(/charset="?([\w-]+)/i)?.[1]);
  } catch {
    return new TextDecoder();
  }
}

// Shows text as it arrives: the beginning of JSON, and the end of any other, which may be a stream. A body whose type
// is not one of text counts as text until it has a byte that text does not.
function textView(type) {
  const isJson = isJsonType(type);
  const element = set(make("pre.body"), { hidden: true, tabIndex: 0, role: "group", ariaLabel: "Body of the response" });
  const note = set(make("p.faint", `Only the ${isJson ? "beginning" : "end"} is shown. Save the body to see all of it.`), { hidden: true });
  const decoder = decoderFor(type);
  let isText = !type.startsWith("image/");
  let text = "";
  let length = 0;
  let frame = 0;

  function draw(hasEnded) {
    cancelAnimationFrame(frame);
    frame = 0;
    const follows = !hasEnded && !isJson && element.scrollHeight - element.scrollTop - element.clientHeight < 8;
    element.hidden = !isText || !length;
    note.hidden = !isText || length <= MAX_SHOWN;
    element.textContent = hasEnded && isJson ? indentJson(text) : text;
    if (follows) element.scrollTop = element.scrollHeight;
  }

  function add(bytes) {
    if (!isText) return;
    const piece = decoder.decode(bytes, { stream: true });
    isText = isTextType(type) || !/[\0-\x08\x0e-\x1a\ufffd]/.test(piece);
    length += piece.length;
    text = isJson ? (text + piece).slice(0, MAX_SHOWN) : (text + piece).slice(-MAX_SHOWN);
    frame ||= requestAnimationFrame(() => draw(false));
  }
  return { element: [note, element], add, end: () => draw(true) };
}

// A data URL has no origin, so a picture that is opened on its own cannot act as this page.
function pictureOf(blob) {
  const picture = set(new Image(), { alt: "The picture in the response", onerror: () => picture.remove() });
  set(new FileReader(), { onload: ({ target }) => (picture.src = target.result) }).readAsDataURL(blob);
  return picture;
}

// For the same reason, what is saved has no type that a browser would show.
function saveLink(chunks, name) {
  const href = URL.createObjectURL(new Blob(chunks, { type: "application/octet-stream" }));
  return make("p", set(make("a.save", `Save as ${name}`), { href, download: name }));
}

function clearResponse(area) {
  for (const link of area.querySelectorAll("a.save")) URL.revokeObjectURL(link.href);
  fill(area);
}

// Fills `area` while the body arrives, and says in `outcome` how it went.
async function showResponse(response, { began, signal, outcome, area }) {
  const type = response.headers.get("Content-Type") ?? "";
  const status = make(response.status < 400 ? "b.good" : "b.bad", `${response.status} ${response.statusText}`.trim());
  const headers = [...response.headers].map(([name, value]) => `${name}: ${value}`).join("\n");
  const text = textView(type);
  const body = make("div", text.element);
  fill(outcome, status, ` after ${timeText(performance.now() - began)}, receiving…`);
  const redirect = response.redirected && make("p", "Redirected to ", make("code", response.url));
  const title = make("summary", "Headers", make("small", " except Set-Cookie, which the browser obeys but does not show"));
  fill(area, redirect, body, set(make("details.entry", title, make("pre.headers", headers)), { open: true }));

  const chunks = [];
  let size = 0;
  let remark = "";
  try {
    const reader = response.body?.getReader();
    for (let next; reader && !(next = await reader.read()).done; ) {
      chunks.push(next.value);
      text.add(next.value);
      if ((size += next.value.length) > MAX_KEPT_MIB * 2 ** 20) {
        remark = ` This page keeps at most ${MAX_KEPT_MIB} MiB, so the body is not whole.`;
        await reader.cancel();
      }
    }
  } catch {
    remark = signal.aborted ? " Stopped." : " The connection broke before the end of the body.";
  }
  text.end();
  fill(outcome, status, ` in ${timeText(performance.now() - began)}, ${size ? sizeText(size) : "no body"}.${remark}`);
  if (size && type.startsWith("image/")) body.prepend(pictureOf(new Blob(chunks, { type })));
  if (size) body.append(saveLink(chunks, fileNameOf(response)));
}

