// Calls each route of the tracker through types that openapi-typescript has made from its document.

import assert from "node:assert/strict";

import createClient from "openapi-fetch";

import type { components, paths } from "./api.js";

const [baseUrl, token] = process.argv.slice(2);
const api = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });

function label(attachment: components["schemas"]["tracker.task"]["attachments"][number]): string {
  return attachment.kind === "link" ? attachment.url : attachment.fileName;
}

const added = await api.POST("/tasks", {
  body: {
    namespace: "garden",
    title: "Plant the tulips",
    assignee: crypto.randomUUID(),
    plan: { start: "2026-10-01", due: "2026-11-15", estimate: "PT1H30M" },
    attachments: [{ kind: "snippet", fileName: "beds.txt", content: btoa("north") }],
  },
});
assert(added.data);
const key: string = added.data.key;
const priority: number = added.data.priority; // It is optional on input, and always there on output.
assert.equal(priority, 3);
assert.equal(added.response.headers.get("Location"), `/tasks/${key}`);
assert.deepEqual(added.data.attachments.map(label), ["beds.txt"]);

const byKey = { params: { path: { key } } };
const changed = await api.PATCH("/tasks/{key}", { ...byKey, body: { status: "in-progress", assignee: null } });
assert.equal(changed.data?.assignee, undefined);
assert.equal((await api.GET("/tasks/{key}", byKey)).data?.title, "Plant the tulips");

const noted = await api.POST("/inbox", {
  body: { title: "Buy bulbs", due: "2026-09-20" },
  headers: { "Content-Type": "application/x-www-form-urlencoded" },
});
assert.equal(noted.data?.plan?.due, "2026-09-20");

const found = await api.GET("/tasks", {
  params: { query: { status: ["in-progress"], createdAfter: new Date(0).toISOString() } },
});
assert(found.data?.some((task) => task.key === key));
assert((await api.GET("/totals")).data?.byStatus["in-progress"]);

const refused = await api.POST("/tasks", { body: { namespace: "Garden", title: "", priority: 9 } });
assert.deepEqual(refused.error?.errors?.map((each) => each.pointer), ["/namespace", "/title", "/priority"]);
const stranger = await createClient<paths>({ baseUrl }).GET("/totals");
const status: number | undefined = stranger.error?.status;
assert.equal(status, 401);

assert.equal((await api.DELETE("/tasks/{key}", byKey)).response.status, 204);
console.log("every route has answered as its types say");
