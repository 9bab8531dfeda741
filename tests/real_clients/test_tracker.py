"""The REST example, through HTTP and through a restart."""

import json
import os
import subprocess
import tempfile
import unittest
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from programs import has_parts, serving

DRAFT = {
    "namespace": "garden",
    "title": "Plant the tulips",
    "assignee": "123e4567-e89b-12d3-a456-426614174000",
    "plan": {"start": "2026-10-01", "due": "2026-11-15", "estimate": "PT5400S"},
    "attachments": [{"kind": "snippet", "fileName": "beds.txt", "content": "bm9ydGg="}],
}


def call(method: str, url: str, body: object = None) -> tuple[int, Any]:
    data = None if body is None else json.dumps(body).encode()
    try:
        answer = urllib.request.urlopen(urllib.request.Request(url, data, {"Authorization": "Bearer key"}, method=method))
    except urllib.error.HTTPError as refusal:
        answer = refusal
    with answer:
        return answer.status, json.loads(answer.read() or "null")


@unittest.skipUnless(has_parts("RE2"), "its rules have patterns")
class Tracker(unittest.TestCase):
    def setUp(self) -> None:
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory()), "tasks.db")
        self.flags = ["--set", "tracker.token=key", "--set", f"tracker.database={self.file}"]

    def test_a_task_is_kept_changed_found_and_removed(self) -> None:
        with serving("sluice-example-tracker", *self.flags) as url:
            status, added = call("POST", f"{url}/tasks", DRAFT)
            self.assertEqual((status, added), (201, added | DRAFT))
            status, refusal = call("POST", f"{url}/tasks", DRAFT | {"namespace": "Garden", "priority": 9})
            self.assertEqual([each["pointer"] for each in refusal["errors"]], ["/namespace", "/priority"])
        with serving("sluice-example-tracker", *self.flags) as url:
            task = f"{url}/tasks/{added['key']}"
            self.assertEqual(call("GET", task), (200, added))
            status, changed = call("PATCH", task, {"status": "in-progress", "assignee": None})
            self.assertNotIn("assignee", changed)
            self.assertEqual(call("GET", f"{url}/tasks?status=in-progress"), (200, [changed]))
            self.assertEqual(call("GET", f"{url}/totals")[1], {"byStatus": {"in-progress": 1}, "byPriority": {"3": 1}})
            self.assertEqual([call("DELETE", task)[0] for _ in range(2)], [204, 404])

    def test_checking_the_settings_leaves_the_database_alone(self) -> None:
        program = Path(os.environ["SLUICE_PROGRAMS"], "sluice-example-tracker")
        printed = subprocess.check_output([program, "--print-config", *self.flags], text=True)
        self.assertIn("# token = (secret)", printed)
        self.assertFalse(self.file.exists())
