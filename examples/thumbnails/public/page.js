const byId = (id) => document.getElementById(id);

async function send(url, options) {
  const answer = await fetch(url, options);
  if (!answer.ok) {
    const problem = await answer.json();
    throw new Error(problem.detail ?? problem.title);
  }
  return answer;
}

async function timeLightRoute() {
  const recent = [];
  for (;;) {
    const began = performance.now();
    try {
      await send("ping", { cache: "no-store" });
      recent.unshift(performance.now() - began);
      recent.splice(20);
      byId("latency").value = `${recent[0].toFixed(1)} ms (worst lately: ${Math.max(...recent).toFixed(1)} ms)`;
    } catch {
      byId("latency").value = "no answer";
    }
    await new Promise((resume) => setTimeout(resume, 250));
  }
}

function enterStudio() {
  byId("login").hidden = true;
  byId("studio").hidden = false;
  new EventSource("api/progress").onmessage = ({ data }) => {
    const { begun, done, failed } = JSON.parse(data);
    Object.assign(byId("bar"), { max: begun || 1, value: done + failed });
    byId("progress").value = `${done} of ${begun} done` + (failed ? `, ${failed} failed` : "");
  };
}

async function shrink(file) {
  const figure = byId("gallery").appendChild(document.createElement("figure"));
  const caption = figure.appendChild(document.createElement("figcaption"));
  caption.textContent = file.name;
  const body = new FormData();
  body.append("picture", file);
  try {
    const answer = await send("api/thumbnails", { method: "POST", body });
    figure.prepend(Object.assign(new Image(), { src: URL.createObjectURL(await answer.blob()), alt: "" }));
  } catch (failure) {
    caption.className = "error";
    caption.append(`: ${failure.message}`);
  }
}

byId("login").onsubmit = async (event) => {
  event.preventDefault();
  try {
    await send("login", { method: "POST", body: new URLSearchParams(new FormData(event.target)) });
    enterStudio();
  } catch (failure) {
    byId("login-error").textContent = failure.message;
  }
};

// Three at a time: a browser opens six connections, and the events and the timing need theirs.
byId("pictures").onchange = ({ target }) => {
  const waiting = [...target.files];
  target.value = "";
  const work = async () => {
    while (waiting.length) await shrink(waiting.shift());
  };
  work(), work(), work();
};

timeLightRoute();
send("api/me").then(enterStudio, () => (byId("login").hidden = false));
