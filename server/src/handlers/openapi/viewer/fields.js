// An editor has an `element`, and a function `read` that gives what was entered, or throws what to tell the user.

function controlFor({ name, required }, schema, example) {
  const isList = typeOf(schema) === "array";
  const item = isList ? flattened(schema.items) : schema;
  if (isFile(item)) {
    const control = fileInput({ multiple: isList });
    return { control, values: () => [...control.files] };
  }

  // Where any text will do, a made-up one would only have to be deleted.
  const isPlainText = typeOf(item) === "string" && !item.enum && !item.format && !item.pattern && !item.minLength;
  const initial = example ?? exampleIn(schema) ?? (required && !isPlainText ? sampleOf(schema) : undefined);
  const options = (item.enum ?? (typeOf(item) === "boolean" ? [true, false] : undefined))?.map(asText);
  if (isList) {
    const control = textArea([initial ?? []].flat().map(asText).join("\n"), 2);
    control.placeholder = "One value on each line" + (options ? `: ${options.join(", ")}` : "");
    return { control, values: () => control.value.split("\n").filter(Boolean) };
  }
  const isSecret = schema.format === "password" || /^password$/i.test(name);
  const control = options ? choice(required ? options : ["", ...options]) : textInput({ type: isSecret ? "password" : "text" });
  if (!options) control.placeholder = asText(schema.default) || typeName(schema);
  if (initial !== undefined) control.value = asText(initial);
  return { control, values: () => (control.value || (required && isPlainText) ? [control.value] : []) };
}

// For a parameter or a member of a form. It reads a list of { place, name, value }, which is empty if it is left out.
function fieldEditor(field) {
  const { control, values } = controlFor(field, flattened(field.schema), exampleIn(field));
  // Any other may be left out, to see what the server says. Without this one, the request would reach another route.
  control.required = field.in === "path";
  const title = [make("code", field.name), field.in && make("small", ` ${field.in}`), field.required && make("small.required", " required")];
  return { element: labelled(title, control), read: () => values().map((value) => ({ place: field.in, name: field.name, value })) };
}

// For what the document does not name. Each of `kinds` is { title, place, isFile }.
function extrasEditor(kinds) {
  const rows = new Map();
  const buttons = make("div.row");

  function add({ title, place, isFile }, event) {
    const name = textInput({ placeholder: "Name", ariaLabel: `Name of the ${title}` });
    const value = (isFile ? fileInput : textInput)({ placeholder: "Value", ariaLabel: `Value of the ${title}` });
    const remove = () => {
      rows.delete(row);
      row.remove();
      event.target.focus();
    };
    const row = make("div.row", make("small", title), name, value, button("Remove", remove));
    rows.set(row, () => ({ place, name: name.value, value: isFile ? value.files[0] : value.value }));
    buttons.before(row);
    name.focus();
  }

  fill(buttons, kinds.map((kind) => button(`Add a ${kind.title}`, (event) => add(kind, event))));
  const read = () => [...rows.values()].map((each) => each()).filter(({ name, value }) => name && value !== undefined);
  return { element: make("div", buttons), read };
}

const joinedEditor = (editors) => ({ element: make("div", editors.map((each) => each.element)), read: () => editors.flatMap((each) => each.read()) });

