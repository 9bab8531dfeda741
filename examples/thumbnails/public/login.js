import { ask, byId, sleep } from "./common.js";

const refusals = {
  403: "The name or the password is wrong.",
  429: "There have been too many attempts. Please wait a minute.",
  503: "The server is busy. Please try again.",
};

let loggingIn = null;

async function isLoggedIn() {
  return (await ask("api/me"))?.ok;
}

// Shows the form until there is a session, which another tab may have opened.
async function showForm(reason) {
  const form = byId("login");
  byId("login-reason").textContent = reason;
  form.hidden = false;
  form.user.focus();
  while (!form.hidden) {
    await sleep(500);
    if (await isLoggedIn()) form.hidden = true;
  }
  form.reset();
  loggingIn = null;
}

byId("login").onsubmit = async (event) => {
  event.preventDefault();
  const answer = await ask("login", { method: "POST", body: new URLSearchParams(new FormData(event.target)) });
  const failure = refusals[answer?.status] ?? "The server cannot be reached. Please try again.";
  byId("login-error").textContent = answer?.ok ? "" : failure;
};

export async function requireLogin(reason) {
  if (!(await isLoggedIn())) await (loggingIn ??= showForm(reason));
}
