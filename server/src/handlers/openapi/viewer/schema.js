// The OpenAPI document, once it has been loaded.
let api;

// Follows references within the document. What stands beside a reference wins, and one that leads nowhere stays.
function resolved(node) {
  for (let hops = 0; node?.$ref?.startsWith("#/") && hops < 16; ++hops) {
    const { $ref, ...own } = node;
    const steps = $ref.split("/").slice(1).map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    const target = steps.reduce((parent, step) => parent?.[step], api);
    if (target === undefined) break;
    node = { ...target, ...own };
  }
  return { ...node };
}

const alternativesOf = (schema) => schema.oneOf ?? schema.anyOf ?? [];
const isNull = (schema) => schema.type === "null";

// One schema without references, `allOf` or an alternative of null.
function flattened(node, depth = 0) {
  let { allOf = [], ...schema } = resolved(node);
  const others = alternativesOf(schema).filter((each) => !isNull(each));
  if (others.length === 1) {
    allOf = [...allOf, ...others];
    delete schema.oneOf;
    delete schema.anyOf;
  }
  for (const part of depth < 8 ? allOf.map((each) => flattened(each, depth + 1)) : []) {
    const properties = (part.properties || schema.properties) && { ...part.properties, ...schema.properties };
    schema = { ...part, ...schema, properties, required: [...(part.required ?? []), ...(schema.required ?? [])] };
  }
  return schema;
}

const typeOf = (schema) => [schema.type].flat().find((each) => each !== "null") ?? (schema.properties ? "object" : undefined);
const isFile = (schema) => schema.format === "binary" || Boolean(schema.contentMediaType && !schema.contentEncoding);

const membersOf = (schema) =>
  Object.entries(schema.properties ?? {}).map(([name, node]) => ({ name, schema: node, required: schema.required?.includes(name) ?? false }));

// What the author gave for a parameter, a media type or a schema.
function exampleIn({ example, examples }) {
  return example ?? (Array.isArray(examples) ? examples[0] : resolved(Object.values(examples ?? {})[0]).value);
}

function sampleText({ format, pattern, minLength = 0, maxLength }) {
  const now = new Date().toISOString().replace(/\.\d+/, "");
  const byFormat = {
    "date-time": now, date: now.slice(0, 10), time: now.slice(11), duration: "PT60S", byte: "c2FtcGxl", email: "name@example.org",
    uuid: "123e4567-e89b-12d3-a456-426614174000", uri: "https://example.org/", hostname: "example.org", ipv4: "192.0.2.1", ipv6: "2001:db8::1",
  };
  const plain = "text".padEnd(Math.min(minLength, 1000), "x").slice(0, maxLength);
  const guesses = format ? [byFormat[format]] : [plain, "1", "A", byFormat.duration, byFormat.uri];
  try {
    return guesses.find((each) => each && new RegExp(pattern ?? "").test(each));
  } catch {
    return undefined; // The server's patterns have another dialect.
  }
}

function sampleNumber({ minimum, maximum, exclusiveMinimum, exclusiveMaximum }) {
  const bound = (value, otherwise) => (typeof value === "number" ? value : otherwise);
  const least = bound(minimum, bound(exclusiveMinimum, -Infinity) + 1);
  return Math.min(Math.max(1, least), bound(maximum, bound(exclusiveMaximum, Infinity) - 1));
}

// A value that the schema is likely to accept, or undefined if none can be guessed. `budget` bounds its size.
function sampleOf(node, budget = { left: 300, outer: [] }) {
  const schema = flattened(node);
  const given = [schema.const, exampleIn(schema), schema.default, schema.enum?.[0]].find((each) => each !== undefined);
  if (given !== undefined) return given;
  const identity = schema.properties && JSON.stringify(schema.properties);
  if (--budget.left < 0 || (identity && budget.outer.includes(identity))) return undefined;
  if (alternativesOf(schema).length) return sampleOf(alternativesOf(schema)[0], budget);

  switch (typeOf(schema)) {
    case "string":
      return sampleText(schema);
    case "integer":
    case "number":
      return sampleNumber(schema);
    case "boolean":
      return false;
    case "array": {
      const item = schema.maxItems === 0 ? undefined : sampleOf(schema.items, budget);
      return item === undefined ? [] : Array(Math.min(schema.minItems || 1, 100)).fill(item);
    }
    case "object": {
      budget.outer.push(identity);
      const members = membersOf(schema).filter((each) => !flattened(each.schema).readOnly);
      const pairs = members.map((each) => [each.name, sampleOf(each.schema, budget) ?? (each.required ? "" : undefined)]);
      budget.outer.pop();
      return Object.fromEntries(pairs);
    }
    default:
      return undefined;
  }
}

