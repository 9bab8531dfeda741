const SIDE = 28;
const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const sketch = byId("sketch");
const pen = sketch.getContext("2d", { willReadFrequently: true });

async function ask(path, body) {
  const answer = await fetch(path, body && { method: "POST", body: JSON.stringify(body) }).catch(() => null);
  const busy = answer?.status === 503 || answer?.status === 504;
  byId("trouble").hidden = Boolean(answer?.ok);
  if (!answer?.ok) {
    byId("trouble").textContent = busy
      ? "The server has more searches than it can finish in time, and has refused some."
      : "The server does not answer. Is it still running?";
    throw new Error(`${path} has failed`);
  }
  return Object.assign(await answer.json(), { isCached: answer.headers.get("Cache-Status")?.includes("hit") });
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

let latestSearch = 0;

function search() {
  const greys = pen.getImageData(0, 0, SIDE, SIDE).data.filter((_, index) => index % 4 === 0);
  showMatches("search", { pixels: btoa(String.fromCharCode(...greys)) });
}

async function showMatches(path, body) {
  const own = ++latestSearch;
  const began = performance.now();
  const found = await ask(path, body);
  const took = Math.round(performance.now() - began);
  const buttons = await Promise.all(found.ids.map(garmentButton));
  if (own === latestSearch) {
    byId("summary").textContent = `Found in ${took} ms, in ${found.isCached ? "the cache" : `a batch of ${found.batch}`}.`;
    byId("matches").replaceChildren(...buttons);
  }
}

async function showSamples() {
  const { size } = await ask("catalogue");
  const ids = Array.from({ length: 12 }, () => Math.floor(Math.random() * size));
  byId("samples").replaceChildren(...(await Promise.all(ids.map(garmentButton))));
}

function clearSketch() {
  pen.fillStyle = "black";
  pen.fillRect(0, 0, SIDE, SIDE);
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

async function keepLoading() {
  for (;;) {
    const began = performance.now();
    const sizes = crowdSize() ? await ask("crowd", { searches: crowdSize() }).catch(() => null) : null;
    if (!sizes) {
      byId("rate").textContent = crowdSize() ? "Trying again." : "No load.";
      await pause(250);
      continue;
    }
    for (let index = 0; index < sizes.length; index += sizes[index]) {
      showBatch(sizes[index]);
    }
    const rate = Math.round((1000 * sizes.length) / (performance.now() - began));
    byId("rate").textContent = `${rate} searches a second, in batches of up to ${Math.max(...sizes)}.`;
  }
}

const JOB_TEXTS = {
  queued: "Waiting for a worker.",
  running: "Rebuilding.",
  succeeded: "The index has been rebuilt.",
  failed: "The rebuild has failed. The server's log says why.",
  cancelled: "The rebuild was cancelled.",
};

async function rebuild() {
  const { id } = await ask("reindex", {});
  const changes = new EventSource(`jobs/${id}/events`);
  byId("reindex").disabled = true;
  changes.onmessage = ({ data }) => {
    const job = JSON.parse(data);
    byId("rebuilt").value = job.progress;
    byId("job").textContent = JOB_TEXTS[job.state];
    if (job.ended_at) {
      changes.close();
      byId("reindex").disabled = false;
    }
  };
  changes.onerror = () => {
    const hasGivenUp = changes.readyState === EventSource.CLOSED;
    byId("job").textContent = hasGivenUp ? "The server no longer knows the job." : "Waiting for the server to return.";
    byId("reindex").disabled = !hasGivenUp;
  };
}

Object.assign(pen, { strokeStyle: "#ccc", lineWidth: 4, lineCap: "round", lineJoin: "round" });
sketch.onpointerdown = (event) => {
  sketch.setPointerCapture(event.pointerId);
  pen.beginPath();
  draw(event);
  draw(event);
};
sketch.onpointermove = (event) => sketch.hasPointerCapture(event.pointerId) && draw(event);
sketch.onpointerup = search;
byId("clear").onclick = clearSketch;
byId("reindex").onclick = rebuild;
byId("shuffle").onclick = showSamples;
byId("load").oninput = () => (byId("crowd").value = crowdSize());
clearSketch();
showSamples();
keepLoading();
