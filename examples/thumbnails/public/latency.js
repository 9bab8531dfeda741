import { ask, byId, sleep } from "./common.js";

// From sending the request to its answer. Any wait for one of the browser's connections is left out, as the
// server has no part in it.
function serverTime(url) {
  const { requestStart, responseStart } = performance.getEntriesByName(url).at(-1);
  performance.clearResourceTimings();
  return responseStart - requestStart;
}

export async function timeLightRoute() {
  const shown = byId("latency");
  const recent = [];
  performance.clearResourceTimings();
  for (; ; await sleep(250)) {
    const began = performance.now();
    const waiting = setInterval(() => {
      shown.value = `no answer for ${Math.round((performance.now() - began) / 1000)} s`;
    }, 1000);
    const answer = await ask("ping");
    const text = await answer?.text().catch(() => null);
    clearInterval(waiting);
    if (text !== "pong") {
      shown.value = "no answer";
    } else if (performance.getEntriesByName(answer.url).length) {
      recent.unshift(serverTime(answer.url));
      recent.splice(20);
      shown.value = `${recent[0].toFixed(1)} ms (worst lately: ${Math.max(...recent).toFixed(1)} ms)`;
    }
  }
}
