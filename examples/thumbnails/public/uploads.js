import { ask, byId, sleep } from "./common.js";
import { requireLogin } from "./login.js";

const maxMiB = 64;
const refusals = {
  400: "This picture is damaged.",
  413: "This picture is too large.",
  415: "This is not a JPEG, PNG, GIF or BMP picture.",
  504: "This picture took too long.",
};

// A browser opens six connections to a server, for all its tabs together. So uploads take turns in three lanes,
// which the tabs share where the browser has locks.
const lanes = [0, 1, 2].map((index) => ({ name: `upload-${index}`, isBusy: false }));
const inLane = (lane, work) => (navigator.locks ? navigator.locks.request(lane.name, work) : work());

const waiting = [];
let counts = { picked: 0, done: 0, failed: 0 };

function count(which, amount = 1) {
  counts[which] += amount;
  const { picked, done, failed } = counts;
  Object.assign(byId("bar"), { max: picked || 1, value: done + failed });
  byId("progress").value = `${done} of ${picked} done` + (failed ? `, ${failed} failed` : "");
}

// Gives the status, with the thumbnail or the seconds to wait. The status is 0 if the connection broke.
async function upload(file) {
  const body = new FormData();
  body.append("picture", file);
  const answer = await ask("api/thumbnails", { method: "POST", body });
  const thumbnail = await answer?.blob().catch(() => null);
  return thumbnail ? { status: answer.status, thumbnail, pause: Number(answer.headers.get("Retry-After")) } : { status: 0 };
}

// Tries until the server has decided. Throws what to tell the user.
async function shrink(file, lane, say) {
  if (file.size >= maxMiB * 2 ** 20) throw new Error(`This file is larger than ${maxMiB} MB.`);
  for (let mysteries = 0; mysteries < 3; ) {
    say("Shrinking…");
    const { status, thumbnail, pause } = await inLane(lane, () => upload(file));
    if (status === 200) return thumbnail;
    if (status === 429 || status === 503) {
      say("The server is busy. Trying again soon…");
      await sleep((pause || 1) * 1000);
      continue;
    }
    if (status !== 0 && status !== 403) throw new Error(refusals[status] ?? "Something went wrong on the server.");

    // A refusal that comes during a large upload can look like a broken connection, so ask what happened.
    let session = await ask("api/me");
    if (session?.ok) ++mysteries;
    for (; !session; session = await ask("api/me")) {
      say("The server cannot be reached. Trying again soon…");
      await sleep(1000);
    }
    say("Waiting for you to log in…");
    await requireLogin("You have been logged out. Log in again, and your pictures will go on.");
  }
  throw new Error("This file could not be sent.");
}

async function process({ file, figure }, lane) {
  const state = figure.querySelector(".state");
  try {
    const href = URL.createObjectURL(await shrink(file, lane, (text) => (state.textContent = text)));
    const download = `${file.name.replace(/\.[^.]*$/, "")}-thumbnail.png`;
    figure.prepend(Object.assign(new Image(), { src: href, alt: "" }));
    state.replaceWith(Object.assign(document.createElement("a"), { href, download, textContent: "Save" }));
    count("done");
  } catch (failure) {
    Object.assign(state, { textContent: failure.message, className: "error" });
    count("failed");
  }
}

async function work(lane) {
  lane.isBusy = true;
  while (waiting.length) await process(waiting.shift(), lane);
  lane.isBusy = false;
}

export function addPictures(files) {
  if (counts.done + counts.failed === counts.picked) counts = { picked: 0, done: 0, failed: 0 };
  count("picked", files.length);
  for (const file of files) {
    const figure = byId("picture").content.firstElementChild.cloneNode(true);
    figure.querySelector(".name").textContent = file.name;
    waiting.push({ file, figure: byId("gallery").appendChild(figure) });
  }
  lanes.filter((lane) => !lane.isBusy).forEach(work);
}
