// A 64-bit integer does not fit a JavaScript number, so these keep its digits.

function parseJson(text) {
  const keepDigits = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source ? JSON.rawJSON(context.source) : value;
  return JSON.parse(text, keepDigits);
}

// Changes only white space. Text that is not JSON stays as it is.
function indentJson(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, 40));
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return (++depth, token + newLine());
    if (token === "}" || token === "]") return (--depth, newLine() + token);
    if (token === ",") return token + newLine();
    return token === ":" ? ": " : token.trim();
  });
}

const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));
const isJsonType = (mediaType) => /[/+]json\s*(;|$)/i.test(mediaType);
const isTextType = (mediaType) => isJsonType(mediaType) || /^text\/|[/+](xml|yaml|x-ndjson|javascript)\s*(;|$)/i.test(mediaType);

