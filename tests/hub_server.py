"""A loopback stand-in for the Hub: enough for the real client to publish and download."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

TOKEN = "hf_loopbackTestToken"


def git_oid(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Repository:
    def __init__(self, private):
        self.private, self.hardware, self.commits = private, None, {"0" * 40: {}}

    @property
    def head(self):
        return list(self.commits)[-1]

    def at(self, revision):
        revision = self.head if revision in (None, "main") else revision
        return revision, self.commits[revision]


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, repositories = unquote(urlparse(self.path).path), self.server.repositories
        self.allowed = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path.startswith("/blobs/"):
            self.server.blobs[path[7:]] = self.body
            return self.reply({})
        if self.command in ("POST", "PUT") and not self.allowed:
            return self.reply({"error": "Invalid credentials"}, 401)
        if path == "/api/validate-yaml":
            return self.reply({})
        if path == "/api/repos/create":
            return self.create(json.loads(self.body))
        match = re.fullmatch(
            r"(?:/api)?(?:/models|/spaces)?/([^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)(?:/([^/]+))?(?:/(.*))?)?",
            path,
        )
        name, action, revision, file = match.groups() if match else (None,) * 4
        if name not in repositories or (repositories[name].private and not self.allowed):
            return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        return getattr(self, f"on_{action or 'revision'}")(name, repositories[name], revision, file)

    do_GET = do_HEAD = do_POST = do_PUT = handle_any

    def create(self, wish):
        if wish["organization"] == "forbidden":
            return self.reply({"error": "No rights"}, 403)
        name = f"{wish['organization']}/{wish['name']}"
        private = wish.get("private") or wish.get("visibility") == "private"
        status = 409 if name in self.server.repositories else 200
        self.server.repositories.setdefault(name, Repository(private))
        prefix = "spaces/" * (wish.get("type") == "space")
        return self.reply({"url": f"{self.server.url}/{prefix}{name}"}, status)

    def on_revision(self, name, repository, revision, _):
        sha, files = repository.at(revision)
        siblings = [{"rfilename": path} for path in files]
        self.reply({"id": name, "sha": sha, "private": repository.private, "siblings": siblings})

    def on_tree(self, _, repository, revision, folder):
        files = {} if folder else repository.at(revision)[1]
        self.reply(
            [
                {"type": "file", "path": p, "size": len(c), "oid": git_oid(c)}
                for p, c in files.items()
            ]
        )

    def on_resolve(self, _, repository, revision, file):
        sha, files = repository.at(revision)
        if file not in files:
            return self.reply({}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        return self.reply(
            files[file], 200, {"X-Repo-Commit": sha, "ETag": f'"{git_oid(files[file])}"'}
        )

    def on_preupload(self, _, repository, revision, __):
        stored, answers = repository.at(revision)[1], []
        for file in json.loads(self.body)["files"]:
            large, content = file["size"] > 1_000_000, stored.get(file["path"])
            oid = (
                None
                if content is None
                else hashlib.sha256(content).hexdigest()
                if large
                else git_oid(content)
            )
            mode = "lfs" if large else "regular"
            answers.append(
                {"path": file["path"], "uploadMode": mode, "shouldIgnore": False, "oid": oid}
            )
        self.reply({"files": answers})

    def on_info(self, *_):
        objects = json.loads(self.body)["objects"]
        for one in objects:
            one["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{one['oid']}"}}
        self.reply({"objects": objects})

    def on_commit(self, name, repository, revision, _):
        files = dict(repository.at(revision)[1])
        for line in map(json.loads, self.body.splitlines()[1:]):
            value = line["value"]
            if line["key"] == "deletedFile":
                del files[value["path"]]
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            else:
                files[value["path"]] = base64.b64decode(value["content"])
        sha = git_oid(repository.head.encode() + self.body)
        repository.commits[sha] = files
        self.reply({"commitOid": sha, "commitUrl": f"{self.server.url}/{name}/commit/{sha}"})

    def on_hardware(self, _, repository, *__):
        repository.hardware = json.loads(self.body)["flavor"]
        self.reply({"stage": "BUILDING", "hardware": {"requested": repository.hardware}})

    def on_settings(self, _, repository, *__):
        wish = json.loads(self.body)
        repository.private = wish.get("private") or wish.get("visibility") == "private"
        self.reply({})

    def reply(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for key, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def loopback_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.repositories, server.blobs = (
            f"http://127.0.0.1:{server.server_port}",
            {},
            {},
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
