// These editors read { body, type }. Without a type, the browser names it.

function formEditor(media, isMultipart) {
  const schema = flattened(media.schema);
  const example = exampleIn(media) ?? exampleIn(schema);
  const members = membersOf(schema).map((each) => fieldEditor({ ...each, example: example?.[each.name] }));
  const extras = extrasEditor(present([{ title: "field" }, isMultipart && { title: "file", isFile: true }]));
  const fields = joinedEditor([...members, extras]);

  function read() {
    const body = isMultipart ? new FormData() : new URLSearchParams();
    for (const { name, value } of fields.read()) body.append(name, value);
    return { body };
  }
  return { element: fields.element, read };
}

function jsonEditor(media, type) {
  const text = textArea(JSON.stringify(exampleIn(media) ?? sampleOf(media.schema) ?? {}, null, 2), 3);
  return { element: labelled("JSON", text), read: () => (text.value.trim() ? { body: text.value, type } : {}) };
}

function rawEditor(media, declaredType) {
  const file = fileInput();
  const text = textArea(asText(exampleIn(media) ?? exampleIn(flattened(media.schema))), 2);
  const type = textInput({ value: declaredType.includes("*") ? "" : declaredType });
  file.onchange = () => (text.value = "");
  text.oninput = () => (file.value = "");

  function read() {
    const body = file.files[0] ?? text.value;
    return body ? { body, type: type.value } : {};
  }
  return { element: make("div", labelled("File", file), labelled("Or text", text), labelled("Content-Type", type)), read };
}

function editorForType(type, media) {
  if (type.startsWith("multipart/form-data")) return formEditor(media, true);
  if (type.startsWith("application/x-www-form-urlencoded")) return formEditor(media, false);
  return isJsonType(type) ? jsonEditor(media, type) : rawEditor(media, type);
}

// `content` maps media types to their descriptions. Each type keeps what was entered for it.
function bodyEditor(content, isOptional) {
  const editors = new Map(Object.entries(content).map(([type, media]) => [type, editorForType(type, media)]));
  if (isOptional) editors.set("None", { element: make("div"), read: () => ({}) });
  const chosen = choice([...editors.keys()]);
  const shown = make("div");
  chosen.onchange = () => fill(shown, editors.get(chosen.value).element);
  chosen.onchange();
  return { element: make("div", labelled("Body", chosen), shown), read: () => editors.get(chosen.value).read() };
}

// A handler can read a body that its types do not declare.
function undeclaredBodyEditor() {
  const raw = rawEditor({}, "*/*");
  return { element: make("details.entry", make("summary", "Add a body"), raw.element), read: raw.read };
}

