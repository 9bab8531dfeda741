const SIDE = 28;
const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const sketch = byId("sketch");
const pen = sketch.getContext("2d", { willReadFrequently: true });

// Gives the response, or null if there is none.
const send = (path, options) => fetch(path, { signal: AbortSignal.timeout(10_000), ...options }).catch(() => null);

let troubleAt = 0;
let recovery = null;

// The banner stays long enough to be read, and until the server answers again.
async function awaitRecovery() {
  do {
    await pause(500);
  } while (!(await send("healthz"))?.ok || performance.now() - troubleAt < 2000);
  byId("trouble").hidden = true;
  recovery = null;
}

function troubleText(answer) {
  if (!answer || answer.ok) return "The server does not answer. Is it still running?";
  if (answer.status === 503 || answer.status === 504) return "The server has more searches than it can finish in time, and has refused some.";
  return `The server has answered with the status ${answer.status}. Its log may say why.`;
}

async function ask(path, body) {
  const answer = await send(path, body && { method: "POST", body: JSON.stringify(body) });
  const result = answer?.ok && (await answer.json().catch(() => null));
  if (result) return Object.assign(result, { isCached: answer.headers.get("Cache-Status")?.includes("hit") });
  Object.assign(byId("trouble"), { textContent: troubleText(answer), hidden: false });
  troubleAt = performance.now();
  recovery ??= awaitRecovery();
  throw new Error(`${path} has failed`);
}

const latest = new Map();

// Fills the list with the buttons that `load` gives, trying again after trouble. A later call for the list takes over.
async function fillList(id, load) {
  latest.set(id, load);
  while (latest.get(id) === load) {
    const loaded = await load().catch(() => null);
    if (loaded && latest.get(id) === load) {
      byId(id).replaceChildren(...loaded.buttons);
      return loaded;
    }
    await recovery;
  }
}

function paint(canvas, base64) {
  const image = new ImageData(SIDE, SIDE);
  [...atob(base64)].forEach((letter, index) => {
    const grey = letter.charCodeAt(0);
    image.data.set([grey, grey, grey, 255], 4 * index);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

async function garmentButton(id) {
  const garment = await ask(`garments/${id}`);
  const canvas = Object.assign(document.createElement("canvas"), { width: SIDE, height: SIDE });
  paint(canvas, garment.pixels);
  const button = document.createElement("button");
  button.append(canvas, garment.label);
  button.onclick = () => {
    paint(sketch, garment.pixels);
    showMatches(`garments/${id}/similar`);
  };
  return button;
}

function search() {
  const greys = pen.getImageData(0, 0, SIDE, SIDE).data.filter((_, index) => index % 4 === 0);
  showMatches("search", { pixels: btoa(String.fromCharCode(...greys)) });
}

function clearMatches(summary) {
  latest.delete("matches");
  if (byId("matches").contains(document.activeElement)) byId("summary").focus();
  byId("matches").replaceChildren();
  byId("summary").textContent = summary;
}

async function showMatches(path, body) {
  clearMatches("Searching…");
  const found = await fillList("matches", async () => {
    const began = performance.now();
    const answer = await ask(path, body);
    return { ...answer, took: Math.round(performance.now() - began), buttons: await Promise.all(answer.ids.map(garmentButton)) };
  });
  if (found) byId("summary").textContent = `Found in ${found.took} ms, in ${found.isCached ? "the cache" : `a batch of ${found.batch}`}.`;
}

function showSamples() {
  fillList("samples", async () => {
    const { size } = await ask("catalogue");
    byId("size").textContent = `of ${size.toLocaleString("en")}`;
    const ids = Array.from({ length: 12 }, () => Math.floor(Math.random() * size));
    return { buttons: await Promise.all(ids.map(garmentButton)) };
  });
}

function clearSketch() {
  pen.fillStyle = "black";
  pen.fillRect(0, 0, SIDE, SIDE);
  clearMatches("Nothing has been searched for yet.");
}

function draw(event) {
  const scale = SIDE / sketch.clientWidth;
  pen.lineTo(event.offsetX * scale, event.offsetY * scale);
  pen.stroke();
}

const crowdSize = () => (byId("load").valueAsNumber ? 2 ** byId("load").valueAsNumber : 0);

function showBatch(size) {
  const bar = Object.assign(document.createElement("div"), { title: `A batch of ${size}` });
  bar.style.height = `${Math.min(size, 128)}px`;
  byId("batches").replaceChildren(...[...byId("batches").children, bar].slice(-60));
}

async function serveCrowd(size) {
  const began = performance.now();
  const batches = [];
  for (let waiting = size; waiting > 0; waiting -= batches.at(-1)) {
    if (size !== crowdSize()) return;
    batches.push((await ask("crowd", { searches: waiting })).batch);
    showBatch(batches.at(-1));
  }
  const took = performance.now() - began;
  const split = batches.length === 1 ? "one batch" : `${batches.length} batches of up to ${batches[0]}`;
  byId("rate").textContent = `${size} searches in ${split} took ${Math.round(took)} ms. That is ${Math.round((1000 * size) / took)} a second.`;
}

async function keepLoading() {
  for (;;) {
    const hasWorked = crowdSize() && (await serveCrowd(crowdSize()).then(() => true, () => false));
    if (!hasWorked) {
      byId("rate").textContent = crowdSize() ? "Trying again." : "No load.";
      await pause(250);
    }
  }
}

const JOB_TEXTS = {
  queued: "Waiting for a worker.",
  running: "Rebuilding.",
  succeeded: "The index has been rebuilt.",
  failed: "The rebuild has failed. The server's log says why.",
  cancelled: "The rebuild was cancelled.",
};

// Holds the id of a rebuild until the page has shown its end, so that a reload goes on following it.
const JOB_KEY = "rebuild";

function endRebuild() {
  localStorage.removeItem(JOB_KEY);
  byId("reindex").disabled = false;
}

function followRebuild(id) {
  localStorage.setItem(JOB_KEY, id);
  byId("reindex").disabled = true;
  const changes = new EventSource(`jobs/${id}/events`);
  changes.onmessage = ({ data }) => {
    const job = JSON.parse(data);
    byId("rebuilt").value = job.progress;
    byId("job").textContent = JOB_TEXTS[job.state];
    if (job.ended_at) {
      changes.close();
      endRebuild();
    }
  };
  changes.onerror = async () => {
    changes.close(); // By itself, it would give up after a 503 too.
    byId("job").textContent = "Waiting for the server to return.";
    if ((await send(`jobs/${id}`))?.status !== 404) return setTimeout(followRebuild, 1000, id);
    byId("job").textContent = "The server no longer knows the job.";
    endRebuild();
  };
}

function rebuild() {
  byId("reindex").disabled = true;
  ask("reindex", {}).then(({ id }) => followRebuild(id), endRebuild);
}

Object.assign(pen, { strokeStyle: "#ccc", lineWidth: 4, lineCap: "round", lineJoin: "round" });
sketch.onpointerdown = (event) => {
  sketch.setPointerCapture(event.pointerId);
  clearMatches("Searching when you lift the pen.");
  pen.beginPath();
  draw(event);
  draw(event);
};
sketch.onpointermove = (event) => sketch.hasPointerCapture(event.pointerId) && draw(event);
sketch.onlostpointercapture = search;
byId("clear").onclick = clearSketch;
byId("reindex").onclick = rebuild;
byId("shuffle").onclick = showSamples;
byId("load").oninput = () => (byId("crowd").value = byId("load").ariaValueText = crowdSize());
clearSketch();
showSamples();
keepLoading();
if (localStorage.getItem(JOB_KEY)) followRebuild(localStorage.getItem(JOB_KEY));
