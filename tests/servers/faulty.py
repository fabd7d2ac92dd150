"""A web server that goes wrong on demand, in ways that nginx cannot be made to.

/FAULT/FIRST-LAST/PATH serves PATH, with that fault in those requests for this URL, counted from 1.
"""

import collections
import contextlib
import re
import threading
import time

from relay import QuietHandler, WebServer, serving

S3_ERROR = b"<Error><Code>SlowDown</Code><Token>hush</Token></Error>"


class Handler(QuietHandler):
    def head(self, status, size, **headers):
        self.send_response(status)
        self.send_header("Content-Length", str(size))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def do_GET(self):
        fault, first, last, path = re.match(r"/([^/]+)/(\d+)-(\d+)/([^?]*)", self.path).groups()
        with self.server.lock:
            self.server.counts[self.path] += 1
            if not int(first) <= self.server.counts[self.path] <= int(last):
                fault = ""
        if fault.isdigit():
            self.head(int(fault), len(S3_ERROR), x_amz_bucket_region="eu-north-1")
            self.wfile.write(S3_ERROR)
        elif fault == "retry-after":
            self.head(429, 0, Retry_After="1")
        elif fault == "hang-up":
            self.close_connection = True
        elif fault == "silence":
            self.rfile.read()
        elif fault == "trickle":
            self.head(200, 1 << 20, ETag='"1"')
            while self.wfile.write(b"x"):
                time.sleep(0.02)
        else:
            self.send_range((self.server.root / path).read_bytes(), fault)

    def send_range(self, data, fault):
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not asked or fault == "whole":
            self.head(200, len(data), ETag='"1"')
            self.wfile.write(data)
            return
        begin, end = int(asked[1]), min(int(asked[2]) + 1, len(data))
        begin += fault == "late"
        end = (begin + end + 1) // 2 if fault == "short" else end
        total = "*" if fault == "no-size" else len(data)
        self.head(206, end - begin, ETag='"1"', Content_Range=f"bytes {begin}-{end - 1}/{total}")
        self.close_connection = fault == "cut"
        self.wfile.write(data[begin : (begin + end) // 2 if fault == "cut" else end])


@contextlib.contextmanager
def faulty(root):
    server = WebServer(("127.0.0.1", 0), Handler)
    server.root, server.counts, server.lock = root, collections.Counter(), threading.Lock()
    with serving(server) as port:
        yield {"FAULTY_URL": f"http://127.0.0.1:{port}"}
