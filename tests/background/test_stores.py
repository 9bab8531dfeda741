"""The durable stores of background jobs, with real processes that are killed."""

import collections
import contextlib
import http.client
import json
import os
import random
import resource
import shutil
import signal
import socket
import sqlite3
import stat
import subprocess
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

PATIENCE = 60
HERE = Path(__file__).resolve().parent
STORED = HERE.parent / "compatibility/v1_1/data/background"
STORED_2 = HERE.parent / "compatibility/v2_0/data/background"


def wait_until(done: Callable[[], object]) -> None:
    give_up = time.monotonic() + PATIENCE
    while not done():
        assert time.monotonic() < give_up
        time.sleep(0.005)


def lasts(folder: Path) -> bool:
    kind = subprocess.run(["stat", "--file-system", "--format=%T", folder], capture_output=True, text=True, check=True).stdout
    return kind.strip() not in ("overlayfs", "tmpfs", "ramfs")


class Server:
    """See job_server.cpp."""

    def __init__(self, folder: Path, settings: dict[str, object], is_worker: bool = False, **environment: str) -> None:
        variables = {"SLUICE_" + key.upper().replace(".", "__"): str(value) for key, value in settings.items()}
        variables |= environment | ({"AS_WORKER": "1"} if is_worker else {})
        command = [os.environ["JOB_SERVER"], "--no-skip", "--test-case=be a job server"]
        # `communicate` would miss what a buffer had read ahead.
        self.process = subprocess.Popen(
            command, bufsize=0, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self.said = ""
        for line in map(bytes.decode, self.process.stdout or ()):
            self.said += line
            if line.startswith(("listening on", "worker ready")):
                self.address = line.strip().split("//")[-1]
                break

    def end(self, how: signal.Signals = signal.SIGKILL) -> None:
        if self.process.returncode is None:
            self.process.send_signal(how)
            self.said += self.process.communicate(timeout=PATIENCE)[0].decode()
            assert "Sanitizer" not in self.said, self.said

    def ask(self, method: str, target: str, body: str = "", who: str = "ada", **fields: str) -> tuple[int, str]:
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=PATIENCE + 5)) as connection:
            named = {name.replace("_", "-"): value for name, value in fields.items()}
            connection.request(method, target, body, {"Authorization": f"Bearer secret-of-{who}", **named})
            answer = connection.getresponse()
            text = answer.read().decode()
            return answer.status, answer.headers["Location"] or text

    def submit(self, target: str, body: str, **fields: str) -> str:
        status, location = self.ask("POST", target, body, **fields)
        assert status == 202, location
        return location

    def job(self, location: str, wait: int = PATIENCE) -> Any:
        return json.loads(self.ask("GET", location, Prefer=f"wait={wait}")[1])

    def listed(self, target: str = "/jobs?limit=2", who: str = "ada") -> list[str]:
        page = json.loads(self.ask("GET", target, who=who)[1])
        return [f"/jobs/{each['id']}" for each in page["jobs"]] + (self.listed(page["next"], who) if page["next"] else [])

    def result(self, location: str, who: str = "ada") -> str:
        return self.ask("GET", location + "/result", who=who, Prefer=f"wait={PATIENCE}")[1]


class EitherStore(unittest.TestCase):
    store = "jobs.db"

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "runs").touch()

    def start(self, settings: dict[str, object] | None = None, is_worker: bool = False) -> Server:
        usual: dict[str, object] = {"jobs.store": self.store, "jobs.retry_pause_ms": 10, "jobs.lease_ms": 1000}
        server = Server(self.folder, usual | (settings or {}), is_worker)
        self.addCleanup(server.end)
        return server

    def runs(self) -> list[str]:
        return (self.folder / "runs").read_text().splitlines()

    def hold(self, server: Server, route: str, body: str = "held") -> str:
        before = self.runs().count(body)
        job = server.submit(f"/{route}?until=released", body)
        wait_until(lambda: self.runs().count(body) > before)
        return job

    def release(self) -> None:
        (self.folder / "released").touch()

    def check_stored_jobs(self, jobs: dict[str, dict[str, str]]) -> None:
        self.release()
        server = self.start()
        wait_until(lambda: set(server.listed()) == set(jobs))
        for location, expected in jobs.items():
            if expected.get("is_retried"):
                server.ask("POST", location + "/retry")
            self.assertEqual(server.job(location)["state"], expected["state"])
            self.assertIn(expected["result"], server.result(location))
            server.ask("DELETE", location)
            self.assertEqual(server.ask("GET", location)[0], 404)

    def test_no_accepted_job_is_lost_and_none_repeats_unless_it_may(self) -> None:
        chance = random.Random(18)
        accepted: dict[str, str] = {}
        seen_ended: dict[str, Any] = {}

        def keep_submitting(server: Server, name: str) -> None:
            with contextlib.suppress(OSError, http.client.HTTPException):
                for count in range(40):
                    route = ("once", "again")[count % 2]
                    body = f"{route} {name} {count}"
                    accepted[body] = server.submit(f"/{route}", body)
                    if count % 8 == 0 and (job := server.job(accepted[body], wait=0))["ended_at"]:
                        seen_ended[body] = job

        settings: dict[str, object] = {"jobs.max_attempts": 100, "executors.default.threads": 4}
        for life in range(10):
            server = self.start(settings)
            clients = [threading.Thread(target=keep_submitting, args=(server, f"{life}.{each}")) for each in range(3)]
            progress: Callable[[], int] = chance.choice([accepted.__len__, lambda: len(self.runs())])
            point = progress() + chance.randrange(1, 40)
            for client in clients:
                client.start()
            wait_until(lambda: progress() >= point)
            server.end()
            for client in clients:
                client.join()

        server = self.start(settings)
        jobs = {body: server.job(location) for body, location in accepted.items()}
        runs = collections.Counter(self.runs())
        for body, job in jobs.items():
            self.assertEqual(job, seen_ended.get(body, job))
            if job["state"] == "succeeded":
                self.assertEqual(server.result(accepted[body]), f"ada: {body}")
                self.assertLessEqual(runs[body], job["attempts"])
            else:
                self.assertEqual((job["state"], body[:4]), ("failed", "once"))
                self.assertIn("not idempotent", job["error"])
        self.assertEqual([body for body, count in runs.items() if body.startswith("once") and count > 1], [])

    def test_a_job_that_kills_its_process_runs_out_of_attempts(self) -> None:
        server = self.start()
        job = self.hold(server, "again")
        server.end()
        server = self.start()
        wait_until(lambda: len(self.runs()) == 2)
        server.end()
        self.assertIn("jobs.max_attempts", self.start({"jobs.max_attempts": 2}).job(job)["error"])

    def test_two_processes_share_it_and_a_stop_leaves_the_queue(self) -> None:
        old = self.start({"server.drain_grace_ms": 1, "executors.default.threads": 4})
        once, again = self.hold(old, "once", "first"), self.hold(old, "again", "second")
        queued = old.submit("/once?until=released", "third")
        new = self.start()
        self.assertEqual(new.job(once, wait=0)["state"], "running")
        old.end(signal.SIGTERM)
        self.assertEqual(old.process.returncode, 0, old.said)
        self.release()
        self.assertIn("the server stopped", new.job(once)["error"])
        self.assertEqual([new.result(again), new.result(queued)], ["ada: second", "ada: third"])

    def test_any_process_cancels_and_repeats(self) -> None:
        runner = self.start()
        job = self.hold(runner, "once")
        keyed = runner.submit("/once", "x", Idempotency_Key="k")
        other = self.start()
        self.assertEqual(other.submit("/once", "x", Idempotency_Key="k"), keyed)
        self.assertEqual(other.ask("POST", "/once", "y", Idempotency_Key="k")[0], 422)
        other.ask("DELETE", job)
        other.result(keyed)
        other.end()
        self.assertEqual(runner.result(runner.submit("/once", "next")), "ada: next")
        self.assertEqual(runner.job(job)["state"], "cancelled")

    def test_clients_take_turns_and_a_flood_locks_nobody_out(self) -> None:
        server = self.start({"jobs.max_queue": 10})
        self.hold(server, "once")
        flood = [server.submit("/once", f"ada {count}") for count in range(9)]
        self.assertIn("jobs.max_queue", server.ask("POST", "/once", "one more")[1])
        server.submit("/once", "bob", who="bob")
        self.release()
        server.job(flood[-1])
        self.assertLessEqual(self.runs().index("bob"), 3)
        self.assertEqual([each for each in self.runs() if "ada" in each], [f"ada {count}" for count in range(9)])

    def test_bytes_are_bounded_and_old_jobs_give_theirs_back(self) -> None:
        server = self.start({"jobs.max_bytes": 15_000, "jobs.keep_ms": 1})
        job = self.hold(server, "once", "x" * 100)
        server.submit("/once", "x" * 10_000)
        self.assertIn("jobs.max_bytes", server.ask("POST", "/once", "x" * 10_000)[1])
        self.release()
        wait_until(lambda: server.ask("POST", "/once", "x" * 14_000)[0] == 202)
        wait_until(lambda: server.ask("GET", job)[0] == 404)

    def test_any_process_lists_and_retries(self) -> None:
        first, other = self.start(), self.start()
        jobs = [first.submit(route, "again") for route in ("/second", "/once", "/once")]
        of_bob = first.submit("/once", "", who="bob")
        self.assertEqual(other.job(jobs[0])["state"], "failed")
        self.assertEqual([other.listed(), other.listed(who="bob")], [jobs[::-1], [of_bob]])
        self.assertEqual(other.listed("/jobs?state=failed"), jobs[:1])
        self.assertEqual(other.ask("POST", jobs[0] + "/retry", who="bob")[0], 404)
        self.assertEqual(other.ask("POST", jobs[0] + "/retry")[0], 202)
        self.assertEqual(other.result(jobs[0]), "again")

    def test_a_hook_that_a_crash_cuts_off_is_called_again(self) -> None:
        ends = self.folder / "ends"
        ends.touch()
        server = self.start()
        job = server.submit("/hooked", "")
        wait_until(lambda: ends.read_text())
        server.end()
        self.release()
        self.start()
        wait_until(lambda: ends.read_text().split() == [job, job])

    def test_files_outlast_a_crash_and_go_with_their_job(self) -> None:
        settings: dict[str, object] = {"jobs.max_job_bytes": 2000, "jobs.folder": self.folder / "files"}
        body = "x" * 100_000
        server = self.start(settings)
        job = server.submit("/again?until=released", body)
        wait_until(self.runs)
        server.end()
        self.release()
        server = self.start(settings)
        server.job(job)
        server.end()
        server = self.start(settings)
        self.assertEqual(server.result(job), "ada: " + body)
        server.ask("DELETE", job)
        server.end()
        self.start(settings)
        wait_until(lambda: not any((self.folder / "files").iterdir()))

    def test_a_job_whose_route_has_gone_says_so(self) -> None:
        server = self.start()
        self.hold(server, "again")
        job = server.submit("/once", "orphan")
        server.end()
        self.assertIn("route no longer exists", self.start({"test.has_once": "false"}).job(job)["error"])


class File(EitherStore):
    def test_it_is_its_owners_alone_and_has_no_credentials(self) -> None:
        server = self.start()
        self.hold(server, "once")
        server.submit("/once", "the body", Cookie="id=secret-of-cookie")
        files = list(self.folder.glob("jobs.db*"))
        self.assertEqual({stat.S_IMODE(each.stat().st_mode) for each in files}, {0o600})
        contents = b"".join(each.read_bytes() for each in files)
        self.assertIn(b"the body", contents)
        self.assertNotIn(b"secret-of", contents)

    def start_without_a_store(self, state: object = "") -> Server:
        server = Server(self.folder, {}, STATE_DIRECTORY=str(state))
        server.end(signal.SIGTERM)
        return server

    def test_the_default_is_in_the_state_directory_unless_there_is_a_file_already(self) -> None:
        state = self.folder / "state"
        state.mkdir()
        for variable, file in ((f"{state}:/other", state / "sluice-jobs.db"), ("", self.folder / "sluice-jobs.db")):
            said = self.start_without_a_store(variable).said
            self.assertTrue(file.is_file() if lasts(self.folder) else f"its default '{file}'" in said, said)
        (state / "sluice-jobs.db").unlink(missing_ok=True)
        (self.folder / "sluice-jobs.db").touch()
        self.assertIn("listening on", self.start_without_a_store(state).said)
        self.assertFalse((state / "sluice-jobs.db").exists())

    @unittest.skipUnless(os.access("/dev/shm", os.W_OK) and not lasts(Path("/dev/shm")), "no file system in memory")
    def test_a_default_that_would_not_last_fails_the_start(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm")))
        said = self.start_without_a_store().said
        self.assertIn("a file on a volume", said)
        self.assertNotIn("listening on", said)
        chosen = self.start({"jobs.store": "sluice-jobs.db"})
        chosen.end(signal.SIGTERM)
        self.assertIn("listening on", chosen.said)
        self.assertRegex(self.start_without_a_store().said, "(?s)a file on a volume.*listening on")

    def test_a_file_of_version_1_opens_whole(self) -> None:
        shutil.copy(STORED / "jobs-1.db", self.folder / "jobs.db")
        self.check_stored_jobs(json.loads((STORED / "jobs-1.json").read_text()))
        with contextlib.closing(sqlite3.connect(self.folder / "jobs.db")) as database:
            self.assertEqual(database.execute("SELECT bytes, clients FROM totals").fetchall(), [(0, 0)])

    def test_a_file_of_version_2_opens_whole(self) -> None:
        shutil.copy(STORED_2 / "jobs-2.db", self.folder / "jobs.db")
        shutil.copytree(STORED_2 / "jobs-2.db-files", self.folder / "jobs.db-files")
        self.check_stored_jobs(json.loads((STORED_2 / "jobs-2.json").read_text()))

    def test_a_file_that_cannot_be_used_fails_the_start_and_is_left_alone(self) -> None:
        self.start().end(signal.SIGTERM)
        for name, sql in (("jobs.db", "PRAGMA user_version = 3"), ("other.db", "CREATE TABLE mine(x)")):
            with contextlib.closing(sqlite3.connect(self.folder / name)) as database:
                database.execute(sql)
        (self.folder / "text.db").write_text("no database " * 100)
        for name, cause in (("jobs.db", "version 3"), ("other.db", "another program"), ("text.db", "not a database")):
            before = (self.folder / name).read_bytes()
            self.assertIn(cause, self.start({"jobs.store": name}).said)
            self.assertEqual((self.folder / name).read_bytes(), before)
        self.assertIn("No such file", self.start({"jobs.store": "missing/jobs.db"}).said)

    def test_a_locked_file_refuses_new_jobs_and_keeps_the_others(self) -> None:
        server = self.start()
        job = self.hold(server, "once")
        with contextlib.closing(sqlite3.connect(self.folder / "jobs.db")) as database:
            database.execute("BEGIN IMMEDIATE")
            self.assertEqual(server.ask("POST", "/once", "refused")[0], 503)
            self.assertEqual(server.job(job, wait=0)["state"], "running")
            self.release()
        self.assertEqual(server.result(job), "ada: held")

    def test_a_full_disk_refuses_new_jobs_and_keeps_the_others(self) -> None:
        server = self.start()
        job = self.hold(server, "once")
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1000, usual[1]))
        self.release()
        self.assertEqual(server.ask("POST", "/once", "refused")[0], 503)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
        self.assertEqual(server.result(job), "ada: held")
        self.assertEqual(self.runs(), ["held"])


@unittest.skipUnless(os.environ["REDIS_PROGRAM"], "built without Redis")
class Redis(EitherStore):
    def setUp(self) -> None:
        super().setUp()
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            self.port = placeholder.getsockname()[1]
        self.store = f"redis://127.0.0.1:{self.port}"
        self.start_redis()

    def start_redis(self) -> None:
        flags = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--appendonly", "yes", "--dir", str(self.folder)]
        self.redis = self.enterContext(subprocess.Popen([os.environ["REDIS_PROGRAM"], *flags], stdout=subprocess.PIPE))
        self.addCleanup(self.redis.kill)
        assert any(b"Ready to accept" in line for line in self.redis.stdout or ())

    def ask_redis(self, *words: str) -> str:
        """The first line of the reply. Each letter of a word is a byte."""
        with socket.create_connection(("127.0.0.1", self.port)) as connection, connection.makefile("rb") as reply:
            connection.sendall((f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)).encode("latin-1"))
            return reply.readline().decode().strip()

    def tell_redis(self, command: str) -> None:
        self.assertEqual(self.ask_redis(*command.split()), "+OK")

    def test_the_keys_of_version_1_open_whole(self) -> None:
        stored = json.loads((STORED / "redis-1.json").read_text())
        for command in stored["commands"]:
            self.assertNotEqual(self.ask_redis(*command)[0], "-")
        self.check_stored_jobs(stored["jobs"])
        self.assertEqual(self.ask_redis("EXISTS", "sluice:background:usage"), ":0")

    def test_the_keys_of_version_2_open_whole(self) -> None:
        stored = json.loads((STORED_2 / "redis-2.json").read_text())
        for command in stored["commands"]:
            self.assertNotEqual(self.ask_redis(*command)[0], "-")
        self.check_stored_jobs(stored["jobs"])

    def test_without_a_folder_a_large_job_is_refused_with_the_cure(self) -> None:
        server = self.start({"jobs.max_job_bytes": 2000})
        self.assertIn("POST /hooked has a max_body of 9000 bytes", server.said)
        status, refusal = server.ask("POST", "/hooked", Content_Length="2001", Expect="100-continue")
        self.assertEqual(status, 413)
        self.assertIn("jobs.folder", refusal)
        self.assertIn("jobs.folder", server.result(server.submit("/once", "x" * 2000)))

    def test_the_bytes_of_version_1_are_charged_to_their_clients(self) -> None:
        for command in json.loads((STORED / "redis-1.json").read_text())["commands"]:
            self.ask_redis(*command)
        self.start()
        wait_until(lambda: self.ask_redis("HLEN", "sluice:background:sizes") == ":5")

    def test_a_late_process_cannot_overwrite_a_newer_attempt(self) -> None:
        late = self.start()
        job = self.hold(late, "again")
        late.process.send_signal(signal.SIGSTOP)
        os.waitpid(late.process.pid, os.WUNTRACED)  # Its threads run on for a moment after the signal.
        self.release()
        other = self.start()
        ended = other.job(job)
        self.assertEqual((ended["state"], ended["attempts"]), ("succeeded", 2))
        late.process.send_signal(signal.SIGCONT)
        late.end(signal.SIGTERM)
        self.assertEqual(other.job(job), ended)

    def test_while_it_is_down_or_full_new_jobs_are_refused_and_the_others_kept(self) -> None:
        server = self.start()
        job = self.hold(server, "once")
        self.redis.terminate()
        self.redis.wait()
        self.assertEqual([server.ask("GET", job)[0], server.ask("POST", "/once")[0]], [503, 503])
        self.start_redis()
        self.tell_redis("CONFIG SET maxmemory 1")
        wait_until(lambda: server.ask("GET", job)[0] == 200)
        self.assertEqual(server.ask("POST", "/once")[0], 503)
        self.release()
        self.assertEqual(server.result(job), "ada: held")

    def test_one_that_may_lose_jobs_accepts_none(self) -> None:
        serving = self.start()
        for risky, safe in (("appendonly no", "appendonly yes"), ("maxmemory-policy allkeys-lru", "maxmemory-policy noeviction")):
            self.tell_redis("CONFIG SET " + risky)
            self.assertIn(f"Give it `{safe}`", self.start().said)
            wait_until(lambda: serving.ask("POST", "/once")[0] == 503)
            self.start({"jobs.allow_data_loss": "true"}).submit("/once", "at my own risk")
            self.tell_redis("CONFIG SET " + safe)
            wait_until(lambda: serving.ask("POST", "/once")[0] == 202)

    def test_one_that_does_not_tell_gets_a_warning(self) -> None:
        self.tell_redis("ACL SETUSER default -info")
        server = self.start()
        self.assertIn("+info", server.said)
        server.submit("/once", "accepted")

    def test_the_manuals_acl_is_enough(self) -> None:
        manual = (HERE.parents[1] / "docs/scaling.md").read_text()
        self.tell_redis(" ".join(manual[manual.index("ACL SETUSER") :].split("```")[0].split()))
        server = self.start({"jobs.store": self.store.replace("//", "//app:password@")})
        self.assertEqual(server.result(server.submit("/once", "allowed", Idempotency_Key="k")), "ada: allowed")

    def test_a_newer_format_is_refused_by_name(self) -> None:
        self.tell_redis("SET sluice:background:version 3")
        server = self.start()
        self.assertEqual(server.ask("POST", "/once")[0], 503)
        server.end(signal.SIGTERM)
        self.assertIn("format version 3", server.said)

    def test_worker_processes_run_the_jobs_of_either_store(self) -> None:
        for store in (self.store, "jobs.db"):
            settings: dict[str, object] = {"jobs.store": store, "executors.default.backend": "redis", "executors.default.url": self.store}
            front = self.start(settings)
            job = front.submit("/once", store)
            worker = self.start(settings, is_worker=True)
            self.assertEqual(front.result(job), f"ada: {store}")
            worker.end(signal.SIGTERM)
            self.assertEqual(worker.process.returncode, 0, worker.said)


del EitherStore  # It is run only through its two kinds.
