const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter(Boolean);

// Strings become text nodes, so nothing from a document or a response is ever read as markup.
function make(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...present(children));
  return made;
}

const set = Object.assign;
const fill = (element, ...children) => element.replaceChildren(...present(children));
const button = (text, onclick) => set(make("button", text), { type: "button", onclick });
const labelled = (name, control) => make("label.field", name, control);
const choice = (texts) => make("select", texts.map((text) => new Option(text, text)));
const textInput = (properties) => set(make("input"), { autocapitalize: "none", autocomplete: "off", spellcheck: false }, properties);
const fileInput = (properties) => set(make("input"), { type: "file" }, properties);

function textArea(value, minRows) {
  const rows = Math.min(Math.max(value.split("\n").length, minRows), 18);
  return set(make("textarea"), { value, rows, autocapitalize: "none", spellcheck: false });
}

// Of Markdown, only code spans get a look of their own. The rest reads well as it is.
const prose = (text) => text && make("p.prose", text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? make("code", part) : part)));

// The content is made when it is first opened, as a document may be large and a schema may contain itself.
function foldout(description, summary, makeContent) {
  const details = make(description, make("summary", summary));
  details.addEventListener("toggle", () => details.append(...present([makeContent()])), { once: true });
  return details;
}

