const RULES = {
  const: "always", default: "default", minimum: "at least", maximum: "at most", exclusiveMinimum: "above", exclusiveMaximum: "below",
  multipleOf: "a multiple of", minLength: "min. length", maxLength: "max. length", minItems: "min. items", maxItems: "max. items",
  minProperties: "min. members", maxProperties: "max. members",
};
const FLAGS = { uniqueItems: "no repeats", readOnly: "read-only", writeOnly: "write-only", deprecated: "deprecated" };

// As in "array of shop.item" or "string (date) or null".
function typeName(node = {}) {
  if (node.$ref) return node.$ref.split("/").at(-1);
  if (node.allOf) return node.allOf.map(typeName).join(" and ");
  if (alternativesOf(node).length) return alternativesOf(node).map(typeName).join(" or ");
  if (node.type === "array") return `array of ${typeName(node.items).replace(/.* or .*/, "($&)")}`;
  if (typeof node.additionalProperties === "object" && !node.properties) return `map of ${typeName(node.additionalProperties)}`;
  if (isFile(node)) return "bytes";
  return [node.type ?? "anything"].flat().join(" or ") + (node.format ? ` (${node.format})` : "");
}

function rulesOf(schema) {
  const ofItems = schema.items && !schema.items.$ref && rulesOf(flattened(schema.items));
  return present([
    schema.enum && `one of ${schema.enum.map(asText).join(", ")}`,
    Object.keys(RULES).map((key) => key in schema && `${RULES[key]} ${JSON.stringify(schema[key])}`),
    Object.keys(FLAGS).map((key) => schema[key] && FLAGS[key]),
    schema.pattern && `matches ${schema.pattern}`,
    schema.additionalProperties === false && "no other members",
    exampleIn(schema) !== undefined && `such as ${JSON.stringify(exampleIn(schema)).replace(/^(.{200}).+/, "$1…")}`,
    ofItems && `each: ${ofItems}`,
  ]).join(" · ");
}

// The members or alternatives of a schema, or of the items of a container, as arguments of `schemaEntry`.
function partsOf(node, depth = 0) {
  const schema = flattened(node);
  const alternatives = alternativesOf(schema).filter((each) => !isNull(each));
  const parts = [...membersOf(schema), ...alternatives.map((each, index) => ({ note: index ? "or" : "either", schema: each }))];
  const item = schema.items ?? schema.additionalProperties;
  return parts.length || typeof item !== "object" || depth > 8 ? parts : partsOf(item, depth + 1);
}

function schemaDetails(node, description) {
  const schema = flattened(node);
  const rules = rulesOf(schema);
  return [prose(description ?? schema.description), rules && make("p", make("small", rules))];
}

const schemaParts = (node) => make("div.nested", partsOf(node).map((each) => schemaEntry(each)));

// Shows a parameter, a member, a header or a body.
function schemaEntry({ name, note, schema, required, description }, open = false) {
  const title = [name && make("code", make("b", name), " "), note && `${note} `, make("span.faint", typeName(schema)), required && make("small.required", " required")];
  const details = schemaDetails(schema, description);
  if (!partsOf(schema).length) return make("div.entry", title, details);
  return set(foldout("details.entry", title, () => [details, schemaParts(schema)]), { open });
}

