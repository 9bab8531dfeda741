export const byId = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms));

// Gives the response, or null if the server could not be reached.
export const ask = (url, options) => fetch(url, { cache: "no-store", ...options }).catch(() => null);
